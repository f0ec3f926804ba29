"""Frames with their context: deltas, splices and autocorrelations. Edge frames are repeated."""

from collections.abc import Sequence

import numpy as np

from phonokern.core.types import Array


def splice(frames: Array, offsets: Sequence[int], rows: Array | None = None) -> Array:
    """Put each frame's neighbours side by side.

    Parameters
    ----------
    frames : ndarray of shape (frames, width)
    offsets : sequence of int
        The neighbours to take, in frames from the one in the middle.
    rows : ndarray of int, optional
        The frames to splice, so that a long recording can be done in blocks. By default, all.

    Returns
    -------
    ndarray of shape (rows, offsets * width)
    """
    frames = np.asarray(frames, dtype=np.float32)
    centres = np.arange(len(frames)) if rows is None else np.asarray(rows)
    taken = np.take(frames, centres[:, None] + np.asarray(offsets), axis=0, mode="clip")
    return taken.reshape(len(centres), len(offsets) * frames.shape[1])


def add_deltas(frames: Array) -> Array:
    """Append deltas and delta-deltas, as HTK does.

    Parameters
    ----------
    frames : ndarray of shape (frames, width)

    Returns
    -------
    ndarray of shape (frames, 3 * width)
    """
    frames = np.asarray(frames, dtype=np.float32)
    first = deltas(frames)
    return np.hstack([frames, first, deltas(first)])


def stack(frames: Array) -> Array:
    """The thesis's stacked MFCC: each frame between its two neighbours.

    Parameters
    ----------
    frames : ndarray of shape (frames, width)

    Returns
    -------
    ndarray of shape (frames, 3 * width)
    """
    return splice(frames, (-1, 0, 1))


def add_autocorrelation(frames: Array, *, all_lags: bool = False) -> Array:
    """The frames, then for each lag the correlation of every coefficient's track with itself.

    The track over frames n-1..n+1 is correlated with that over n..n+2, at lags -1, 0 and 1 (or
    all five), and divided by the norms of both.

    Parameters
    ----------
    frames : ndarray of shape (frames, width)
    all_lags : bool, default=False
        Use the five lags from -2 to 2.

    Returns
    -------
    ndarray of shape (frames, 4 * width), or 6 * width with all lags
    """
    count, width = frames.shape
    tracks = splice(frames, (-1, 0, 1, 2)).reshape(count, 4, width)
    early, late = tracks[:, :3], tracks[:, 1:]
    norms = np.linalg.norm(early, axis=1) * np.linalg.norm(late, axis=1)
    columns = [tracks[:, 1]]
    for lag in range(-2, 3) if all_lags else range(-1, 2):
        overlap = np.arange(max(0, -lag), min(3, 3 - lag))
        products = (early[:, overlap + lag] * late[:, overlap]).sum(axis=1)
        columns.append(np.divide(products, norms, out=np.zeros_like(norms), where=norms > 0))
    return np.hstack(columns)


def running_sums(frames: Array) -> Array:
    """The sum of the rows of `frames` before each one, and lastly of all, in float64."""
    sums = np.zeros((len(frames) + 1, *frames.shape[1:]))
    np.cumsum(frames, axis=0, dtype=np.float64, out=sums[1:])
    return sums


def deltas(frames: Array) -> Array:
    """The regression slope of each column of `frames`, over two frames on either side."""
    padded = np.concatenate([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
