"""The kernel rows of one block of a problem, computed when SMO first asks for them."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.parallel import is_worth_threads, stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.compute.dense import DensePoints
from phonokern.svm.compute.lanes import LANES, aligned_empty, load, padded, splat, store
from phonokern.svm.compute.points import Points
from phonokern.svm.solver import smo
from phonokern.svm.solver.duals import Dual

_THREADED_BATCH = 48
_WORK_BETWEEN_CHECKS = 4e9  # multiply-adds, after which Python gets a chance to see Ctrl-C
Tables = tuple[Array | None, Array | None]  # the kernel among the first rows, and among the last


class CacheMemory(threading.local):
    """Each thread's buffer for kernel rows, reused because new pages cost more than the rows."""

    def __init__(self) -> None:
        self.release()

    def release(self) -> None:
        """Free this thread's buffer."""
        self.buffer = np.empty(0, np.uint8)

    def take(self, size: int, dtype: Any) -> Array:
        """Lend this thread's buffer. Whatever the thread kept in it will be overwritten.

        Parameters
        ----------
        size : int
            The number of values.
        dtype : dtype
            Their type.

        Returns
        -------
        ndarray of shape (size,)
            Aligned, uninitialised memory.
        """
        length = size * dtype.itemsize
        if len(self.buffer) < length:
            self.release()
            self.buffer = aligned_empty(length, np.uint8)
        return self.buffer[:length].view(dtype)

    def __reduce__(self) -> Any:
        return CacheMemory, ()


class RowCache:
    """A cache of kernel rows that drops the oldest first, and the SMO state that uses it.

    Parameters
    ----------
    points : Points
        The rows, prepared for their kernel.
    ids : ndarray of shape (n_rows,)
        The numbers of the rows in the block.
    buffer : ndarray
        Flat memory for the cache. If it cannot hold two batches of rows, more is allocated.
    tables : (ndarray or None, ndarray or None)
        The kernel matrices among the first rows and among the last, where known.
    """

    def __init__(self, points: Points, ids: Array, buffer: Array, tables: Tables) -> None:
        self.points, self.ids, size = points, ids, padded(len(ids))
        batch_work = size * points.cost
        batch = points.batch(size)
        if is_threaded := is_worth_threads(batch_work * _THREADED_BATCH / 2):
            batch = max(batch, _THREADED_BATCH)
        capacity = min(len(ids), len(buffer) // size)
        if capacity < min(len(ids), 2 * batch):
            capacity = min(len(ids), 2 * batch)
            buffer = aligned_empty(capacity * size, points.dtype)
        self.values = buffer[: capacity * size]
        self.state = aligned_empty(smo.STATE_ROWS * size, points.dtype).reshape(-1, size)
        self.state[smo.UNCACHED] = 0
        self.slots, self.owners = np.full(size, -1), np.full(capacity, -1)
        self.counters, self.wanted = np.zeros(5, np.int64), np.empty(batch, np.int64)
        self.diagonal = points.diagonal[ids]
        self._advance: Callable[[Any, float], bool]
        if isinstance(points, DensePoints) and not is_threaded:
            known = tuple(self.state[:0] if table is None else table for table in tables)
            self.counters[smo.SPLIT] = len(known[0]) or len(ids) - len(known[1])
            fetches = int(_WORK_BETWEEN_CHECKS / (batch * batch_work)) + 1
            panels, work = points.panels(ids), points.workspace()
            dense = points.rows, ids, panels, points.program, work, known, fetches
            self._advance = lambda block, tolerance: smo.advance_dense(block, tolerance, *dense)
        else:
            self._advance = _fetching(points, ids)

    def optimise(
        self, dual: Dual, residual: Array, bias: float, tolerance: float, steps: int
    ) -> int:
        """Run SMO in place.

        Parameters
        ----------
        dual : Dual
            The problem on these rows.
        residual : ndarray of shape (n_rows,)
            Each row's target less its decision value without the bias.
        bias : float
            Roughly the bias. Residuals are measured from it, so that float32 keeps their digits.
        tolerance : float
            The optimality gap at which to stop.
        steps : int
            The most iterations.

        Returns
        -------
        int
            The iterations taken.
        """
        variables, counters = dual.variables, self.counters
        counters[smo.STEPS_LEFT] = steps
        counters[smo.SIDE], counters[smo.SIDES] = dual.sides[0], len(dual.sides)
        smo.load_state(variables, residual, bias, self.diagonal, self.state, counters)
        block = self.state, variables, self.values, self.slots, self.owners, counters, self.wanted
        while not self._advance(block, tolerance):
            stop_if_cancelled()
        residual[:] = self.state[smo.RESIDUAL, : len(residual)]
        residual += bias
        return steps - int(self.counters[smo.STEPS_LEFT])

    def sums(self, rows: Array, weights: Array) -> Array | None:
        """Sum cached kernel rows, to the same bits as `Points.sums`.

        Parameters
        ----------
        rows : ndarray of shape (n_summed,)
            Their positions in the block.
        weights : ndarray of shape (n_summed,)
            The weight of each.

        Returns
        -------
        ndarray of shape (n_rows,) or None
            The weighted sum, or None if one of the rows is not cached.
        """
        slots = self.slots[rows]
        if slots.min(initial=0) < 0:
            return None
        sums = np.zeros(self.state.shape[1])
        _add_rows(self.values, slots, weights, sums)
        return sums[: len(self.ids)]


def _fetching(points: Points, ids: Array) -> Callable[[Any, float], bool]:
    fill = points.filler(ids)

    def advance(block: Any, tolerance: float) -> bool:
        state, _, values, slots, _, _, wanted = block
        missing = wanted[: smo.advance(*block, tolerance)]
        if len(missing):
            fill(ids[missing], values, slots[missing] * state.shape[1])
        return not len(missing)

    return advance


@compiled
def _add_rows(values: Array, slots: Array, weights: Array, sums: Array) -> None:
    for row in range(len(slots)):
        start, weight = slots[row] * len(sums), weights[row]
        for t in range(0, len(sums), LANES):
            store(sums, t, load(sums, t) + splat(sums, load(values, start + t)) * weight)
