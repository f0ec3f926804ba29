"""Fundamental frequency (f0), by normalised autocorrelation and a Viterbi search (Boersma 1993).

Two things take the place of Praat's settings. The steady background noise is subtracted from each
spectrum, and a second search prefers the range that the first found in the surrounding speech.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.fft
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from phonokern.core.compiled import compiled
from phonokern.core.types import Array, Seconds
from phonokern.core.viterbi import backtrace
from phonokern.formats.records import Audio
from phonokern.frontend.base import Clock

LOWEST_F0, HIGHEST_F0 = 55.0, 800.0

_RATE = 4000  # the harmonics below 2 kHz tell the period, and stand highest above noise
_WINDOW, _FFT_SIZE = 180, 256
_LAG_RATE = 12_000  # the autocorrelation is interpolated to this many lags a second
_SHORTEST_LAG = int(_LAG_RATE / HIGHEST_F0)
_RUMBLE_HZ = 60
_BLOCK: Seconds = 20  # the noise and the level of speech are estimated anew this often
_CANDIDATES = 6
_NOISE_SHARE = 0.1  # of frames, the quietest, that show the noise
_LOUDEST_NOISE, _LOUDEST_HUM = 0.2, 0.12  # of the power of loud frames
_PERIODIC = 0.6
_EDGE_FRAMES = 4  # are quiet because they reach beyond the audio
_SILENCE = 3e-4  # of the power of loud frames
_VOICING_THRESHOLD = 0.42
_OCTAVE_COST = 0.02  # for each octave down, as two periods correlate as well as one
_JUMP_COST, _VOICING_COST = 0.45, 0.2  # for an octave, and for an onset or offset, at a 10 ms hop
_RANGE_COST, _FREE_OCTAVES = 0.4, 0.6  # for each octave further than that from the local median
_RANGE_SECONDS = 1.0  # of voiced speech on each side, for that median


class Pitch(NamedTuple):
    """An f0 track. Frame i covers the time from i to i + 1 hops.

    Attributes
    ----------
    f0 : ndarray of shape (frames,)
        In Hz, and NaN where the frame is unvoiced.
    strength : ndarray of shape (frames,)
        How periodic each frame is, voiced or not, from 0 to 1.
    clock : Clock
        The times of the frames.
    """

    f0: Array
    strength: Array
    clock: Clock


def track_pitch(audio: Audio, hop: Seconds = 0.01) -> Pitch:
    """Track f0 between 55 and 800 Hz, with no settings for the speaker.

    Parameters
    ----------
    audio : Audio
        Of any length, sample rate and gain.
    hop : float, default=0.01
        Seconds from one frame to the next, rounded to a quarter of a millisecond.

    Returns
    -------
    Pitch
        One frame for each whole hop in the audio.
    """
    if not 0.001 <= hop <= 0.1:
        raise ValueError(f"hop must be from 0.001 to 0.1 seconds, not {hop!r}")
    step = round(hop * _RATE)
    clock = Clock(_RATE, step, step / 2)
    count = len(audio.samples) * _RATE // (audio.rate * step)
    if not count:
        return Pitch(np.empty(0), np.empty(0), clock)
    samples = soxr.resample(np.asarray(audio.samples, np.float32), audio.rate, _RATE, "MQ")
    padded = np.pad(samples - samples.mean(), _WINDOW + step)
    frames = sliding_window_view(padded[_WINDOW // 2 + step + step // 2 :], _WINDOW)[::step]
    edges = np.linspace(0, count, max(round(count * hop / _BLOCK), 1) + 1).astype(int)
    blocks = [_peaks(_autocorrelation(frames[first:last])) for first, last in pairwise(edges)]
    octaves, heights = (np.concatenate(part) for part in zip(*blocks, strict=True))

    scores = heights - _OCTAVE_COST * (np.log2(HIGHEST_F0) - octaves)
    scores[:, 0] = _VOICING_THRESHOLD
    costs = (_JUMP_COST * 0.01 / hop, _VOICING_COST * 0.01 / hop)
    every, path = np.arange(count), _best_path(scores, octaves, *costs)
    if len(voiced := np.flatnonzero(path)):
        medians = _running_median(octaves[voiced, path[voiced]], round(_RANGE_SECONDS / hop))
        distance = np.abs(octaves - np.interp(every, voiced, medians)[:, None])
        scores[:, 1:] -= _RANGE_COST * np.maximum(distance[:, 1:] - _FREE_OCTAVES, 0)
        path = _best_path(scores, octaves, *costs)
    strength = np.where(path > 0, heights[every, path], heights.max(axis=1))
    return Pitch(np.where(path > 0, 2 ** octaves[every, path], np.nan), strength.clip(0, 1), clock)


def _running_median(values: Array, reach: int) -> Array:
    knots = np.arange(0, len(values), max(reach // 4, 1))
    medians = [np.median(values[max(knot - reach, 0) : knot + reach + 1]) for knot in knots]
    return np.interp(np.arange(len(values)), knots, medians)


@cache
def _transforms() -> tuple[Array, Array, Array]:
    """The window, each bin's weight, and the matrix from powers to the autocorrelation."""
    window = np.hanning(_WINDOW + 2)[1:-1]
    hertz = np.fft.rfftfreq(_FFT_SIZE, 1 / _RATE)
    lags = np.arange(int(_LAG_RATE / LOWEST_F0) + 2) / _LAG_RATE
    cosines = np.cos(2 * np.pi * np.outer(hertz, lags))
    of_window = np.abs(np.fft.rfft(window, _FFT_SIZE)) ** 2
    of_window[0] /= 2
    taper = of_window @ cosines / of_window.sum()
    weights = hertz**4 / (hertz**4 + _RUMBLE_HZ**4)
    return window.astype("f4"), weights.astype("f4"), (cosines / taper).astype("f4")


def _autocorrelation(frames: Array) -> Array:
    """(frames, lags): near 1 at the period of clear speech, and near 0 in the background."""
    window, weights, to_lags = _transforms()
    spectra = scipy.fft.rfft(frames * window, _FFT_SIZE)
    powers = (spectra.real**2 + spectra.imag**2) * weights
    totals = powers.sum(axis=1)
    edge = min(len(totals) // 4, _EDGE_FRAMES)
    order = edge + np.argsort(totals[edge : len(totals) - edge])
    loud = totals[order[int(0.98 * len(order))]] + np.float32(1e-20)
    order = order[min(np.count_nonzero(totals < 1e-9 * loud), len(order) - 1) :]  # digital silence
    quiet = powers[order[: int(_NOISE_SHARE * len(order)) + 1]]
    noise = quiet.mean(axis=0)
    # In a clip with no pause, such as a held vowel, the quietest frames are the voice itself.
    periodicity = (quiet @ to_lags)[:, _SHORTEST_LAG:].max(axis=1) / (quiet.sum(axis=1) + 1e-20)
    if np.median(periodicity) > _PERIODIC and noise.sum() > _LOUDEST_HUM * loud:
        noise[:] = 0
    noise *= min(1, _LOUDEST_NOISE * loud / (noise.sum() + 1e-20))
    powers = np.maximum(powers - 2 * noise, 0.05 * powers)
    # What subtraction leaves of noise is a few tones. The floor keeps them from seeming a voice.
    floor = noise.sum() + _SILENCE * loud
    return powers @ to_lags / (powers.sum(axis=1) + floor)[:, None]


@compiled
def _peaks(correlations: Array) -> tuple[Array, Array]:
    """The log2 frequency and height of each frame's best peaks. Column 0 stands for unvoiced."""
    octaves = np.zeros((len(correlations), _CANDIDATES + 1))
    heights = np.full(octaves.shape, -1.0)
    ranks = np.empty(_CANDIDATES + 1)
    for frame, row in enumerate(correlations):
        ranks[:] = -1.0
        ranks[0] = np.inf
        for lag in range(_SHORTEST_LAG, len(row) - 1):
            before, here, after = row[lag - 1], row[lag], row[lag + 1]
            if here > 0.05 and before < here >= after:
                shift = 0.5 * (before - after) / (before - 2 * here + after)
                height = here - 0.25 * (before - after) * shift
                height = min(height, 1 / height)  # above 1 only where the level changes fast
                octave = np.log2(_LAG_RATE / (lag + shift))
                worst = ranks.argmin()
                if height + _OCTAVE_COST * octave > ranks[worst]:
                    ranks[worst] = height + _OCTAVE_COST * octave
                    octaves[frame, worst], heights[frame, worst] = octave, height
    return octaves, heights


@compiled
def _best_path(scores: Array, octaves: Array, jump_cost: float, voicing_cost: float) -> Array:
    count, width = scores.shape
    back = np.zeros((count, width), np.int8)
    totals, following = scores[0].copy(), np.empty(width)
    for frame in range(1, count):
        for now in range(width):
            best = -np.inf
            for past in range(width):
                if now and past:
                    cost = jump_cost * abs(octaves[frame, now] - octaves[frame - 1, past])
                else:
                    cost = voicing_cost if now or past else 0.0
                if totals[past] - cost > best:
                    best, back[frame, now] = totals[past] - cost, past
            following[now] = best + scores[frame, now]
        totals, following = following, totals
    return backtrace(back, totals)
