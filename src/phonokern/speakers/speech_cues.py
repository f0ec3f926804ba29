"""Measures of each 20 ms frame that tell speech from silence, noise and music.

Speech stands out of a steady background, rises and falls with its syllables, and has harmonics that
glide. Noise has no harmonics, and those of an instrument stay in place for the length of a note.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import grey_opening, maximum_filter1d, uniform_filter1d

from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import resample

FRAME_RATE = 50
# Two of the columns: log power over the background's, and under the peak of the nearest 2 s.
PROMINENCE, LEVEL = 0, 3

_RATE, _WINDOW = 8000, 512
_HOP = _RATE // FRAME_RATE
_HERTZ = np.fft.rfftfreq(_WINDOW, 1 / _RATE)
_BAND_EDGES = np.array([90, 250, 450, 700, 1000, 1400, 1900, 2600, 3600])
_LOG_HERTZ = np.geomspace(150, 2000, 128)  # a step is 2% in pitch
_PERIODS = np.arange(_RATE // 450, _RATE // 60)  # of a voice, in samples
_RANGE = 1e-6  # of power, under the loudest band: digital silence is no quieter than that
_BACKGROUND_FRAMES, _NOTE_FRAMES = 150, 15


def frame_cues(audio: Audio) -> Array:
    """Measure a block of audio.

    Parameters
    ----------
    audio : Audio
        At any rate and gain. Only the band up to 3.6 kHz is used.

    Returns
    -------
    ndarray of shape (frames, 11)
        float32. Frame i is centred on i / FRAME_RATE seconds.
    """
    samples = resample(audio, _RATE).samples
    count = len(samples) // _HOP
    frames = sliding_window_view(np.pad(samples, _WINDOW // 2), _WINDOW)[::_HOP][: max(count, 1)]
    spectra = np.square(np.abs(np.fft.rfft(frames * _taper(), norm="forward")))
    bands = spectra @ _bands()
    least = np.float32(_RANGE * bands.max() + 1e-20)
    levels, total = np.log(bands + least), np.log(bands.sum(axis=1) + least)

    smoothed = uniform_filter1d(levels, 5, axis=0)
    over_background = (levels - grey_opening(smoothed, (_BACKGROUND_FRAMES, 1))).clip(0, 6)
    over_notes = (levels - grey_opening(levels, (_NOTE_FRAMES, 1))).clip(0, 6)
    shapes = smoothed - smoothed.mean(axis=1, keepdims=True)

    # Dividing by the envelope leaves the harmonics, whatever the vowel and the microphone.
    amplitudes = np.sqrt(spectra + least / 100)
    harmonics = amplitudes / (amplitudes @ _smoother()) - 1
    stretched = _unit_rows(harmonics @ _onto_log_hertz())
    steady = _similarity(stretched, 2)
    gliding = np.max([_similarity(stretched, 2, shift) for shift in (-3, -2, -1, 1, 2, 3)], axis=0)
    cues = [
        over_background.mean(axis=1),
        over_background[:, 1:4].mean(axis=1),
        over_notes.mean(axis=1),
        (total - maximum_filter1d(total, 2 * FRAME_RATE + 1)).clip(-8),
        np.abs(_later(shapes, 2) - _later(shapes, -2)).mean(axis=1),
        np.abs(_later(total, 1) - _later(total, -1)).clip(0, 3),
        (harmonics @ _combs()).max(axis=1),
        steady,
        gliding,
        (gliding - steady).clip(0),
        np.maximum(_similarity(stretched, 8), _similarity(stretched, -8)),
    ]
    return np.stack(cues, axis=1)[:count]


def state_changes(states: Array) -> Array:
    """How far an encoder's (frames, width) `states` move in 20, 60 and 160 ms: (frames, 3).

    In speech they rest on a phone and then move far. In noise and music they only flicker.
    """
    units = _unit_rows(states)
    both_ways = [_similarity(units, lag) + _similarity(units, -lag) for lag in (1, 3, 8)]
    return np.asarray(1 - np.stack(both_ways, axis=1) / 2)


def _later(values: Array, lag: int) -> Array:
    return values[(np.arange(len(values)) + lag).clip(0, len(values) - 1)]


def _unit_rows(rows: Array) -> Array:
    return rows / np.sqrt(np.einsum("fb,fb->f", rows, rows) + 0.01)[:, None]


def _similarity(rows: Array, lag: int, shift: int = 0) -> Array:
    """The cosine between each row and the row `lag` later, moved by `shift` columns."""
    later = _later(rows, lag)
    first, second = (later, rows) if shift < 0 else (rows, later)
    return np.einsum("fb,fb->f", first[:, : rows.shape[1] - abs(shift)], second[:, abs(shift) :])


@cache
def _taper() -> Array:
    return np.hanning(_WINDOW).astype(np.float32)


@cache
def _bands() -> Array:
    band = np.digitize(_HERTZ, _BAND_EDGES)
    return (band[:, None] == np.arange(1, len(_BAND_EDGES))).astype(np.float32)


@cache
def _smoother() -> Array:
    weights = (1 - np.abs(_HERTZ[:, None] - _HERTZ) / 300).clip(0)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


@cache
def _onto_log_hertz() -> Array:
    return np.array([np.interp(_LOG_HERTZ, _HERTZ, bin) for bin in np.eye(len(_HERTZ))], np.float32)


@cache
def _combs() -> Array:
    """(bins, periods): peaks at the harmonics, up to 1.5 kHz, of each pitch that a voice has."""
    inside = (_HERTZ > 90) & (_HERTZ < 1500)
    combs = np.cos(2 * np.pi * np.outer(_HERTZ, _PERIODS) / _RATE) * inside[:, None]
    return np.asarray(combs / inside.sum(), np.float32)
