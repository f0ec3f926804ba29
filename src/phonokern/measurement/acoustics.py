"""Everything that is measured on the audio of a run of phones."""

from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array, Seconds
from phonokern.frontend.base import Segment
from phonokern.frontend.pitch import Pitch, track_pitch
from phonokern.lexicon.phone_types import OBSTRUENTS, OTHER
from phonokern.measurement.formant_tracks import MIDDLE, PERCENTS, FormantTracks, formant_tracks
from phonokern.measurement.spectra import band_limit, intensities, spectral_moments

_VOICING_POINTS = np.arange(0.025, 1, 0.05)
_LONGEST_READ: Seconds = 60  # of one phone; of a longer interval, only the middle is measured


class Acoustics(NamedTuple):
    """The measures of several phones, with NaN for what a phone lacks.

    Attributes
    ----------
    f0 : ndarray of shape (phones, len(PERCENTS))
        In Hz.
    voicing : ndarray of shape (phones,)
        The share of each that is voiced.
    intensity : ndarray of shape (phones,)
        In dB, at the middle.
    moments : ndarray of shape (phones, 4)
        The `spectral_moments` of obstruents and of phones of no known type.
    tracked : ndarray of shape (phones,)
        Whether each has formant tracks, as all but obstruents do.
    tracks : FormantTracks
        Those of the tracked phones alone.
    """

    f0: Array
    voicing: Array
    intensity: Array
    moments: Array
    tracked: Array
    tracks: FormantTracks


def measure_acoustics(segment: Segment, times: Array, types: Array) -> Acoustics:
    """Measure some phones that lie close together.

    Parameters
    ----------
    segment : Segment
        Their audio, with a margin.
    times : ndarray of shape (phones, 2)
        Their starts and ends, in seconds from the start of the recording.
    types : ndarray of str of shape (phones,)
        Their types, from `PhoneSet`.

    Returns
    -------
    Acoustics

    Raises
    ------
    FileError
        If the audio is damaged.
    """
    if (excess := segment.duration - _LONGEST_READ) > 0:
        segment = segment._replace(start=segment.start + excess / 2, end=segment.end - excess / 2)
    audio, times = segment.read(), times.clip(segment.start, segment.end) - segment.start
    pitch, durations = track_pitch(audio), np.diff(times)
    f0 = _f0_at(pitch, times[:, :1] + durations * np.divide(PERCENTS, 100))
    voicing = np.isfinite(_f0_at(pitch, times[:, :1] + durations * _VOICING_POINTS)).mean(axis=1)
    intensity = intensities(audio, times.mean(axis=1))
    moments, noisy = np.full((len(times), 4), np.nan), np.isin(types, (*OBSTRUENTS, OTHER))
    if noisy.any():
        moments[noisy] = spectral_moments(audio, times[noisy])
    tracked = ~np.isin(types, OBSTRUENTS) & np.isfinite(intensity)
    tracks = formant_tracks(audio, times[tracked], f0[tracked, MIDDLE], band_limit(audio))
    return Acoustics(f0, voicing, intensity, moments, tracked, tracks)


def _f0_at(pitch: Pitch, times: Array) -> Array:
    """Interpolated between voiced frames, and NaN where the nearest frame is unvoiced."""
    if not len(voiced := np.flatnonzero(np.isfinite(pitch.f0))):
        return np.full(times.shape, np.nan)
    nearest = pitch.f0.take(pitch.clock.frame_positions(times).astype(int), mode="clip")
    between = np.interp(times, pitch.clock.centre_seconds(voiced), pitch.f0[voiced])
    return np.where(np.abs(between / nearest - 1) < 0.1, between, nearest)
