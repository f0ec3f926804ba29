"""Rows prepared for a kernel: the interface between kernels and training or prediction.

A panel is a group of `LANES` rows that are computed together, one in each SIMD lane. Sums come
back as (panel, output, lane): target t is lane t % LANES of panel t // LANES.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.parallel import spread, stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.compute import tiles
from phonokern.svm.compute.lanes import LANES, aligned_empty, padded
from phonokern.svm.kernels.base import Kernel, Link, Rows, Terms

Filler = Callable[[Array, Array, Array], None]  # (row ids, flat cache, their places in it)
_BLOCK_VALUES = 2**19


@dataclass(eq=False)
class SparseWeights:
    """A (n_sources, n_outputs) matrix in CSR form, which compiled code can read.

    Parameters
    ----------
    starts : ndarray of shape (n_sources + 1,)
        Where each source's entries begin.
    outputs : ndarray of shape (n_entries,)
        The column of each entry.
    values : ndarray of shape (n_entries,)
        The value of each entry.
    width : int
        The number of outputs.
    """

    starts: Array
    outputs: Array
    values: Array
    width: int

    @classmethod
    def of_entries(
        cls, sources: Array, outputs: Array, values: Array, shape: tuple[int, int]
    ) -> "SparseWeights":
        """Build the matrix from entries in any order.

        Parameters
        ----------
        sources : ndarray of shape (n_entries,)
            The row of each entry.
        outputs : ndarray of shape (n_entries,)
            The column of each entry.
        values : ndarray of shape (n_entries,)
            The value of each entry.
        shape : tuple[int, int]
            The numbers of sources and outputs.

        Returns
        -------
        SparseWeights
            The matrix.
        """
        starts = np.zeros(shape[0] + 1, np.int64)
        np.cumsum(np.bincount(sources, minlength=shape[0]), out=starts[1:])
        matrix = cls(starts, np.empty(len(values), np.int64), np.empty(len(values)), shape[1])
        entries = tuple(map(np.ascontiguousarray, (sources, outputs, values)))
        _distribute(entries, starts.copy(), matrix.outputs, matrix.values)
        return matrix

    @classmethod
    def column(cls, values: Array) -> "SparseWeights":
        """Build a matrix with one output.

        Parameters
        ----------
        values : ndarray of shape (n_sources,)
            The weight of each source.

        Returns
        -------
        SparseWeights
            The matrix.
        """
        return cls(np.arange(len(values) + 1), np.zeros(len(values), np.int64), values, 1)

    def __reduce__(self) -> Any:
        return SparseWeights, (*self.arrays, self.width)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        """The starts, outputs and values."""
        return self.starts, self.outputs, self.values

    @cached_property
    def runs(self) -> tiles.Runs:
        """The matrix in the layout that `tiles.add_sums` reads."""
        return tiles.runs_of(*self.arrays, self.width)

    @property
    def sources(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def as_sparse(self) -> Any:
        """Return the matrix as a SciPy `csr_array`."""
        from scipy.sparse import csr_array

        shape = len(self.starts) - 1, self.width
        return csr_array((self.values, self.outputs, self.starts), shape)


def by_row(sums: Array, count: int) -> Array:
    """Rearrange sums from panels into rows.

    Parameters
    ----------
    sums : ndarray of shape (n_panels, n_outputs, LANES)
        What `Points.sums` gave.
    count : int
        The number of targets, without the padding.

    Returns
    -------
    ndarray of shape (count, n_outputs)
        A row for each target.
    """
    return sums.transpose(0, 2, 1).reshape(-1, sums.shape[1])[:count]


class Points:
    """Rows prepared for a kernel. This base calls the kernel on blocks; subclasses are faster.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.

    Attributes
    ----------
    count : int
        The number of rows.
    """

    dtype: Any = np.dtype(np.float64)
    cost = 1000.0  # of one value, in multiply-adds
    magnitude = 1.0  # a value's rounding error, in multiples of the machine epsilon
    contrast = 1.0  # how much values can differ from each other, roughly
    sums_are_cheap = False  # whether `sums` is faster than adding up cached rows

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self.kernel, self.rows = kernel, rows
        self.count = rows.shape[0]

    def like(self, rows: Rows) -> "Points":
        """Prepare other rows in the same way as these.

        Parameters
        ----------
        rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        Points
            The rows, ready to be the targets of `values` and `sums`.
        """
        return Points(self.kernel, rows)

    @cached_property
    def diagonal(self) -> Array:
        """k(x, x) for each row."""
        return _finite(self.kernel.diagonal(self.rows))

    def values(self, ids: Array, targets: "Points", target_ids: Array) -> Array:
        """Compute a block of the kernel matrix.

        Parameters
        ----------
        ids : ndarray of shape (n_sources,)
            The numbers of some of these rows: the sources.
        targets : Points
            The other side of the kernel: these rows themselves, or what `like` made.
        target_ids : ndarray of shape (n_targets,)
            The numbers of some rows of `targets`.

        Returns
        -------
        ndarray of shape (n_targets, n_sources)
            The kernel values.
        """
        return _finite(self.kernel(targets.rows[target_ids], self.rows[ids]))

    def batch(self, columns: int) -> int:
        """Choose how many rows of the kernel matrix to compute at once.

        Parameters
        ----------
        columns : int
            The length of such a row.

        Returns
        -------
        int
            The number of rows.
        """
        return 64

    def matrix(self, dtype: Any) -> Array:
        """Compute the whole kernel matrix, of which one half is a copy of the other.

        Parameters
        ----------
        dtype : {np.float32, np.float64}
            The precision of the kernel values.

        Returns
        -------
        ndarray of shape (count, count)
            The kernel among these rows.
        """
        matrix, ids = np.empty((self.count, self.count), dtype), np.arange(self.count)
        step = max(_BLOCK_VALUES // self.count, 1)
        for start in range(0, self.count, step):
            stop_if_cancelled()
            block = self.values(ids[start:], self, ids[start : start + step])
            with np.errstate(over="ignore"):  # overflow shows later, in `magnitude`
                block = block.astype(dtype, copy=False)
            matrix[start:, start : start + step] = block.T
            matrix[start : start + step, start:] = block
        return matrix

    def filler(self, columns: Array) -> Filler:
        """Make a function that writes rows of the kernel matrix into a cache.

        Parameters
        ----------
        columns : ndarray of shape (n_columns,)
            The numbers of the columns that a row is to hold.

        Returns
        -------
        callable
            ``fill(ids, cache, places)`` writes row ``ids[r]``, padded to whole vectors, into the
            flat array `cache` from ``places[r]`` on.
        """

        def fill(ids: Array, cache: Array, places: Array) -> None:
            for place, row in zip(places, self.values(columns, self, ids), strict=True):
                cache[place : place + len(columns)] = row
                cache[place + len(columns) : place + padded(len(columns))] = 0

        return fill

    def sums(
        self, ids: Array, weights: SparseWeights, targets: "Points", target_ids: Array
    ) -> Array:
        """Sum weighted kernel values over the sources, for each target and output.

        Parameters
        ----------
        ids : ndarray of shape (n_sources,)
            The numbers of some of these rows: the sources.
        weights : SparseWeights
            The weight of each source in each output.
        targets : Points
            The other side of the kernel: these rows themselves, or what `like` made.
        target_ids : ndarray of shape (n_targets,)
            The numbers of some rows of `targets`.

        Returns
        -------
        ndarray of shape (n_panels, n_outputs, LANES)
            The sums; see `by_row`.
        """
        shape = padded(len(target_ids)) // LANES, weights.width, LANES
        sums = aligned_empty(shape[0] * shape[1] * LANES, np.float64).reshape(shape)

        def add(start: int, stop: int) -> None:
            sums[start:stop] = 0
            part = target_ids[start * LANES : stop * LANES]
            self._add_sums(ids, weights, targets, part, sums[start:stop])

        self._spread(add, len(sums), len(ids) * len(target_ids))
        return sums

    def _spread(self, add: Callable[[int, int], None], panels: int, values: int) -> None:
        # A user's function need not be safe in threads, nor give the same bits in other blocks.
        step = max(1, _BLOCK_VALUES * panels // max(values, 1))
        for start in range(0, panels, step):
            stop_if_cancelled()
            add(start, start + step)

    def _add_sums(
        self, ids: Array, weights: SparseWeights, targets: Any, target_ids: Array, sums: Array
    ) -> None:
        if len(ids):
            _add_block(
                np.ascontiguousarray(self.values(ids, targets, target_ids)), weights.arrays, sums
            )


class CompiledPoints(Points):
    """Rows whose kernel runs as compiled code, and so may run on several threads."""

    def _spread(self, add: Callable[[int, int], None], panels: int, values: int) -> None:
        # Panels go in twos, as `tiles.add_sums` takes them.
        spread(lambda start, stop: add(2 * start, 2 * stop), -(-panels // 2), values * self.cost)


class FactoredPoints(CompiledPoints):
    """Rows under a sum of products of factors."""

    terms: Terms
    norms: Array  # (factor, row): the squared length of the scaled features

    @cached_property
    def diagonal(self) -> Array:
        """k(x, x) for each row."""
        total, norms = np.zeros(self.count), iter(self.norms)
        for weight, product in self.terms:
            value: Any = weight
            for factor in product:
                inner = next(norms) + factor.shift
                if factor.link != Link.DECAY:
                    value *= np.tanh(inner) if factor.link == Link.TANH else inner**factor.degree
            total += value
        return total

    @cached_property
    def magnitude(self) -> float:  # type: ignore[override]
        """A bound on a value's rounding error, in multiples of the machine epsilon."""
        total, norms = 0.0, iter(self.norms.max(axis=1, initial=0))
        with np.errstate(over="ignore", invalid="ignore"):
            for weight, product in self.terms:
                size, roundings = weight, 0.0
                for factor in product:
                    inner = next(norms) + abs(factor.shift)
                    size *= inner**factor.degree if factor.link == Link.POWER else 1
                    roundings += factor.degree if factor.link == Link.POWER else 1 + inner
                total += size * roundings
        return float(total)

    @cached_property
    def contrast(self) -> float:  # type: ignore[override]
        """Roughly how much the kernel's values differ from each other."""
        return float(min(self.norms.max(initial=0), abs(self.diagonal).max(initial=0)))


class GramPoints(CompiledPoints):
    """Rows of a precomputed kernel matrix.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    rows : ndarray of shape (n_rows, n_training_rows)
        Each row's kernel values with the training rows.
    dtype : {np.float32, np.float64}
        The precision of the kernel values.
    columns : ndarray of shape (n_sources,), optional
        The column that stands for each source; by default source i has column i.
    """

    cost = 50.0

    def __init__(
        self, kernel: Kernel, rows: Array, dtype: Any, columns: Array | None = None
    ) -> None:
        super().__init__(kernel, np.ascontiguousarray(rows))
        self.dtype = np.dtype(dtype)
        self.columns = np.arange(self.count) if columns is None else columns

    @cached_property
    def diagonal(self) -> Array:
        """k(x, x) for each row."""
        return self.rows.diagonal().astype(np.float64)

    @cached_property
    def magnitude(self) -> float:  # type: ignore[override]
        """A bound on a value's rounding error, in multiples of the machine epsilon."""
        some = self.rows[:: self.count // 8 + 1]
        return float(max(abs(self.diagonal).max(initial=0), abs(some).max(initial=0)))

    @cached_property
    def contrast(self) -> float:  # type: ignore[override]
        """Roughly how much the kernel's values differ from each other."""
        return float(np.ptp(self.rows[:: self.count // 8 + 1], axis=1).min())

    def values(self, ids: Array, targets: Points, target_ids: Array) -> Array:
        """Read a block of kernel values from the matrix; see `Points.values`."""
        block = np.empty((len(target_ids), len(ids)))
        places = np.arange(len(target_ids)) * len(ids)
        _gather(targets.rows, target_ids, self.columns[ids], block.ravel(), places)
        return block

    def like(self, rows: Rows) -> "GramPoints":
        """Prepare other rows as targets; see `Points.like`."""
        return GramPoints(self.kernel, rows, self.dtype)

    def batch(self, columns: int) -> int:
        """Choose how many kernel rows to compute at once; see `Points.batch`."""
        return 8

    def filler(self, columns: Array) -> Filler:
        """Make a function that writes kernel rows; see `Points.filler`."""
        whole = np.resize(self.columns[columns], padded(len(columns)))
        return lambda ids, cache, places: _gather(self.rows, ids, whole, cache, places)

    def _add_sums(
        self, ids: Array, weights: SparseWeights, targets: Any, target_ids: Array, sums: Array
    ) -> None:
        for panel in range(len(sums)):
            part = target_ids[panel * LANES : (panel + 1) * LANES]
            super()._add_sums(ids, weights, targets, part, sums[panel : panel + 1])


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError("the kernel gave NaN or infinity: check it, or scale the features")
    return values


@compiled
def _distribute(
    entries: tuple[Array, Array, Array], places: Array, outputs: Array, values: Array
) -> None:
    for entry, source in enumerate(entries[0]):
        outputs[places[source]], values[places[source]] = entries[1][entry], entries[2][entry]
        places[source] += 1


@compiled
def _gather(matrix: Array, ids: Array, columns: Array, out: Array, places: Array) -> None:
    for number in range(len(ids)):
        row, copy = matrix[ids[number]], out[places[number] :]
        for column in range(len(columns)):
            copy[column] = row[np.uint64(columns[column])]


@compiled
def _add_block(block: Array, weights: tuple[Array, Array, Array], sums: Array) -> None:
    starts, outputs, values = weights
    for source in range(block.shape[1]):
        for entry in range(starts[source], starts[source + 1]):
            for target in range(len(block)):
                sums[target // LANES, outputs[entry], target % LANES] += (
                    block[target, source] * values[entry]
                )
