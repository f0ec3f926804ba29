"""Finds steady sound, which cannot be speech: digital silence, a hum, a test tone.

The encoder ignores gain and hears such sound unlike any pause, so it may be taken for words.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonokern.core.types import Array, Seconds
from phonokern.frontend.base import Clock, Segment
from phonokern.frontend.blocks import resampled
from phonokern.frontend.encoder.log_mel import HOP, RATE, log_mel

_SHORTEST: Seconds = 1.5  # longer than any one sound of running speech
_LEVEL_RANGE, _BAND_RANGE = 3.0, 6.0  # dB
_BANDS = 8
_BLOCK: Seconds = 0.1  # holds whole cycles of a hum of 50 or 60 Hz
_DECIBELS = 40  # in one unit of `log_mel`


def steady_frames(segment: Segment, energy: Array, clock: Clock, piece: slice) -> Array:
    """Find the stretches of 1.5 s or more in which neither the level nor the spectrum changes.

    The audio is read again only where the level is steady, which is rare.

    Parameters
    ----------
    segment : Segment
        An utterance's audio.
    energy : ndarray of shape (frames,)
        The level of each frame of the piece, in dB.
    clock : Clock
        The times of the utterance's frames.
    piece : slice
        The piece's frames in the utterance.

    Returns
    -------
    ndarray of bool, of shape (frames,)
    """
    steady = _in_steady_run(energy[:, None], round(_SHORTEST * clock.frame_rate), _LEVEL_RANGE)
    for first, stop in np.flatnonzero(np.diff(steady, prepend=0, append=0)).reshape(-1, 2):
        times = segment.start + clock.boundary_seconds(piece.start + np.array([first, stop]))
        # A hum that is louder than the speech keeps the level steady, but not the other bands.
        bands = _band_levels(segment._replace(start=times[0], end=min(times[1], segment.end)))
        blocks = _in_steady_run(bands, round(_SHORTEST / _BLOCK) - 1, _BAND_RANGE)
        steady[first:stop] = blocks[np.arange(stop - first) * len(blocks) // (stop - first)]
    return steady


def _band_levels(segment: Segment) -> Array:
    """The (blocks, bands) levels in dB."""
    samples = np.concatenate(list(resampled(segment.blocks(), RATE)))
    levels = _DECIBELS * log_mel(samples, _BANDS).T[2:-2]  # the outer windows reach past the ends
    size = round(_BLOCK * RATE / HOP)
    return np.asarray(levels[: len(levels) // size * size].reshape(-1, size, _BANDS).mean(axis=1))


def _in_steady_run(levels: Array, length: int, most: float) -> Array:
    """Whether each row is among `length` in a row over which no column varies by over `most`."""
    if len(levels) < length:
        return np.zeros(len(levels), np.bool_)
    ranges = np.ptp(sliding_window_view(levels, length, axis=0), axis=2).max(axis=1)
    return np.convolve(ranges <= most, np.ones(length)) > 0
