"""Candidate tracks of F1 to F3 for each phone: one for each of several formant ceilings."""

from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.lpc import resonances
from phonokern.frontend.mfcc import resample

# Five formants are sought below each ceiling. They suit the tallest men to small children.
CEILINGS = np.geomspace(4000, 8000, 11).round(-1)
PERCENTS = (20, 35, 50, 65, 80)  # of a phone's length, at which its tracks are reported
MIDDLE = PERCENTS.index(50)

_FRAMES = np.linspace(0.2, 0.8, 2 * len(PERCENTS) - 1)
_ORDER = 10
_LOWEST_FORMANT, _WIDEST_FORMANT = 150, 2500  # Hz; other poles only shape the source's spectrum
# From the first f0 to the second, harmonics grow sparse and robust LPC takes over. For lower
# voices it is no nearer the truth on synthetic vowels than it is noisier on real ones.
_SPARSE_F0, _ROBUSTNESS = (200, 280), 10


class FormantTracks(NamedTuple):
    """The candidates of several phones.

    Attributes
    ----------
    log_hertz : ndarray of shape (phones, ceilings, len(PERCENTS), 3)
        The natural logs of F1 to F3. A formant that was not found stands at the ceiling.
    bandwidths : ndarray of shape (phones, ceilings, 3)
        The median of each formant's, in Hz.
    roughness : ndarray of shape (phones, ceilings, 3)
        The mean distance of each raw log track from the parabola that fits it.
    """

    log_hertz: Array
    bandwidths: Array
    roughness: Array


def formant_tracks(audio: Audio, times: Array, f0: Array, band: float) -> FormantTracks:
    """Track formants under every one of CEILINGS.

    Parameters
    ----------
    audio : Audio
        Holds the phones.
    times : ndarray of shape (phones, 2)
        Their starts and ends, in seconds from the start of `audio`.
    f0 : ndarray of shape (phones,)
        Their f0 in Hz, or NaN.
    band : float
        The highest frequency that the audio holds, in Hz. A higher ceiling is met by seeking fewer
        formants within the band.

    Returns
    -------
    FormantTracks
    """
    moments = (times[:, :1] + np.diff(times) * _FRAMES).ravel()
    sparseness = np.interp(np.nan_to_num(f0), _SPARSE_F0, (0, 1))
    robustness = np.repeat(_ROBUSTNESS * sparseness**2, len(_FRAMES))
    if audio.rate > 2 * CEILINGS[-1]:
        audio = resample(audio, round(2 * CEILINGS[-1]))
    found, analyses = [], {}
    for ceiling in CEILINGS:
        top = min(ceiling, band)
        order = max(round(_ORDER * top / ceiling), 2)
        if (top, order) not in analyses:
            narrowed = resample(audio, round(2 * top))
            poles = resonances(narrowed, moments, order, robustness=robustness)
            analyses[top, order] = _first_three(*poles, top)
        found.append(np.nan_to_num(analyses[top, order], nan=ceiling))
    shape = len(CEILINGS), 2, len(times), len(_FRAMES), 3
    hertz, bandwidths = np.reshape(found, shape).transpose(1, 2, 0, 3, 4).astype(np.float32)
    logs = np.log(hertz)
    parabolas = np.linalg.qr(np.vander(_FRAMES, 3))[0].astype(np.float32)
    roughness = np.abs(logs - parabolas @ (parabolas.T @ logs)).mean(axis=2)
    smooth = np.mean(_neighbours(np.median(_neighbours(logs), axis=0)), axis=0)
    return FormantTracks(smooth[:, :, ::2].copy(), np.median(bandwidths, axis=2), roughness)


def _first_three(hertz: Array, bandwidths: Array, top: float) -> Array:
    """(2, frames, 3): the frequencies and bandwidths of the lowest poles that can be formants."""
    fits = (
        (hertz > _LOWEST_FORMANT)
        & (hertz < top - 50)
        & (bandwidths < _WIDEST_FORMANT + 0.15 * hertz)
    )
    found = np.full((2, len(hertz), 3), np.nan)
    ranks = fits.cumsum(axis=1) - 1
    frames, poles = np.nonzero(fits & (ranks < 3))
    found[:, frames, ranks[frames, poles]] = hertz[frames, poles], bandwidths[frames, poles]
    return found


def _neighbours(tracks: Array) -> list[Array]:
    frames = np.arange(len(_FRAMES))
    return [tracks.take(frames + shift, axis=2, mode="clip") for shift in (-1, 0, 1)]
