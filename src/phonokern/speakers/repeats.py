"""Finds audio that was played earlier in the same recording, in time proportional to its length.

As in audio fingerprinting, each frame is hashed by the signs of its features. An earlier frame with
the same hash is a candidate, and the second around the two decides.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from phonokern.core.types import Array

_COLUMNS = 24  # of the cepstra, that are compared
_HASHED = slice(0, 12), slice(0, 18), slice(6, 24)  # short hashes outlast noise; long ones are rare
_REACH = 24  # frames on each side
_OFFSETS = np.arange(-_REACH, _REACH + 1, 3)
_LEAST_COMPARED, _LEAST_CORRELATION = 5, 0.85
_MAJORITY_FRAMES = 501  # a frame is a copy if most of so many around it are
_BLOCK_PAIRS = 2000  # compared at once, to bound the memory


def repeated_frames(cepstra: Array, positions: Array) -> Array:
    """Flag the frames that lie in a copy of earlier audio.

    Parameters
    ----------
    cepstra : ndarray of shape (frames, width)
        Of some of a recording's frames.
    positions : ndarray of shape (frames,)
        Their numbers among all frames, in rising order.

    Returns
    -------
    bool ndarray of shape (frames,)
    """
    rows = cepstra[:, :_COLUMNS] - cepstra[:, :_COLUMNS].mean(axis=0)
    rows /= rows.std(axis=0) + 1e-6
    times = positions + _REACH
    track = np.zeros((times[-1] + _REACH + 1, _COLUMNS), np.float32)
    track[times] = rows
    is_heard, is_copy = np.zeros((2, len(track)), bool)
    is_heard[times] = True
    signs = uniform_filter1d(track, 3, axis=0)[times] > 0
    for columns in _HASHED:
        hashes = signs[:, columns] @ (1 << np.arange(columns.stop - columns.start))
        order = np.argsort(hashes, kind="stable")
        pairs = np.c_[times[order[:-1]], times[order[1:]]][np.diff(hashes[order]) == 0]
        pairs = pairs[(pairs[:, 1] - pairs[:, 0] > _REACH) & ~is_copy[pairs[:, 1]]]
        found = np.zeros(len(track), bool)
        for block in np.array_split(pairs, len(pairs) // _BLOCK_PAIRS + 1):
            found[block[_are_alike(track, is_heard, block), 1]] = True
        is_copy |= maximum_filter1d(found, 2 * _REACH + 1)
    amid_copies = uniform_filter1d(is_copy[times], _MAJORITY_FRAMES, output="f4") > 0.5
    return np.asarray(is_copy[times] | amid_copies)


def _are_alike(track: Array, is_heard: Array, pairs: Array) -> Array:
    """Whether the frames around each pair of times correlate, apart from their mean, the voice."""
    around = pairs.T[:, :, None] + _OFFSETS
    both = is_heard[around[0]] & is_heard[around[1]]
    counts = both.sum(axis=1, dtype=np.float32)
    rows = track[around] * both[:, :, None]
    sums = np.einsum("apfc->apc", rows)

    def covariance(a: int, b: int) -> Array:
        products = np.einsum("pfc,pfc->p", rows[a], rows[b])
        return np.asarray(products - np.einsum("pc,pc->p", sums[a], sums[b]) / counts)

    least = _LEAST_CORRELATION * np.sqrt(np.abs(covariance(0, 0) * covariance(1, 1)))
    return np.asarray((counts >= _LEAST_COMPARED) & (covariance(0, 1) > least))
