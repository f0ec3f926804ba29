"""Rows as a kernel sees them: the one seam between kernels and the code that trains or predicts.

Sums come back as (panel, output, lane): target t is lane t % LANES of panel t // LANES.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.parallel import spread, stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.compute.lanes import LANES, aligned_empty, padded
from phonokern.svm.kernels.base import Kernel, Link, Rows, Terms

Filler = Callable[[Array, Array, Array], None]  # (row ids, flat cache, their places in it)
_BLOCK_VALUES = 2**19


class SparseWeights(NamedTuple):
    """A sparse (source, output) matrix, by rows."""

    starts: Array
    outputs: Array
    values: Array
    width: int

    @classmethod
    def of_entries(
        cls, sources: Array, outputs: Array, values: Array, shape: tuple[int, int]
    ) -> "SparseWeights":
        order = np.argsort(sources, kind="stable")
        starts = np.searchsorted(sources[order], np.arange(shape[0] + 1))
        return cls(starts, outputs[order].astype(np.int64), values[order], shape[1])

    @classmethod
    def column(cls, values: Array) -> "SparseWeights":
        return cls(np.arange(len(values) + 1), np.zeros(len(values), np.int64), values, 1)

    @property
    def sources(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def as_sparse(self) -> Any:
        from scipy.sparse import csr_array

        shape = len(self.starts) - 1, self.width
        return csr_array((self.values, self.outputs, self.starts), shape)


def by_row(sums: Array, count: int) -> Array:
    """(panel, output, lane) -> (row, output)"""
    return sums.transpose(0, 2, 1).reshape(-1, sums.shape[1])[:count]


class Points:
    """This base computes blocks of values by calling the kernel; its subclasses are faster."""

    dtype: Any = np.dtype(np.float64)
    cost = 1000.0  # of one value, in multiply-adds
    magnitude = 1.0  # a value's rounding error, in units of the last place of 1
    contrast = 1.0  # how much values can differ from each other, roughly
    sums_are_cheap = False  # they take less time than reading cached rows

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self.kernel, self.rows = kernel, rows
        self.count = rows.shape[0]

    def like(self, rows: Rows) -> "Points":
        """Other rows, ready to be targets of these."""
        return Points(self.kernel, rows)

    @cached_property
    def diagonal(self) -> Array:
        return _finite(self.kernel.diagonal(self.rows))

    def values(self, ids: Array, targets: "Points", target_ids: Array) -> Array:
        """The (target, source) block of kernel values."""
        return _finite(self.kernel(targets.rows[target_ids], self.rows[ids]))

    def batch(self, columns: int) -> int:
        """How many kernel rows of this length to compute at once."""
        return 64

    def matrix(self, dtype: Any) -> Array:
        """The whole kernel matrix, of which only one half is computed."""
        matrix, ids = np.empty((self.count, self.count), dtype), np.arange(self.count)
        step = max(_BLOCK_VALUES // self.count, 1)
        for start in range(0, self.count, step):
            stop_if_cancelled()
            block = self.values(ids[start:], self, ids[start : start + step])
            with np.errstate(over="ignore"):  # the table's `magnitude` tells
                block = block.astype(dtype, copy=False)
            matrix[start:, start : start + step] = block.T
            matrix[start : start + step, start:] = block
        return matrix

    def filler(self, columns: Array) -> Filler:
        """A function that writes rows of the kernel matrix, cut down to `columns`."""

        def fill(ids: Array, cache: Array, places: Array) -> None:
            for place, row in zip(places, self.values(columns, self, ids), strict=True):
                cache[place : place + len(columns)] = row
                cache[place + len(columns) : place + padded(len(columns))] = 0

        return fill

    def sums(
        self, ids: Array, weights: SparseWeights, targets: "Points", target_ids: Array
    ) -> Array:
        """For each target and output, the weighted sum of its kernel values with rows `ids`."""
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
                np.ascontiguousarray(self.values(ids, targets, target_ids)), weights[:3], sums
            )


class CompiledPoints(Points):
    def _spread(self, add: Callable[[int, int], None], panels: int, values: int) -> None:
        spread(add, panels, values * self.cost)


class FactoredPoints(CompiledPoints):
    """Rows under a sum of products of factors."""

    terms: Terms
    norms: Array  # (factor, row): the squared length of the scaled features

    @cached_property
    def diagonal(self) -> Array:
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
        return float(min(self.norms.max(initial=0), abs(self.diagonal).max(initial=0)))


class GramPoints(CompiledPoints):
    """Rows of a precomputed matrix. As a source, row i stands for its column `columns[i]`."""

    cost = 50.0

    def __init__(
        self, kernel: Kernel, rows: Array, dtype: Any, columns: Array | None = None
    ) -> None:
        super().__init__(kernel, np.ascontiguousarray(rows))
        self.dtype = np.dtype(dtype)
        self.columns = np.arange(self.count) if columns is None else columns

    @cached_property
    def diagonal(self) -> Array:
        return self.rows.diagonal().astype(np.float64)

    @cached_property
    def magnitude(self) -> float:  # type: ignore[override]
        some = self.rows[:: self.count // 8 + 1]
        return float(max(abs(self.diagonal).max(initial=0), abs(some).max(initial=0)))

    @cached_property
    def contrast(self) -> float:  # type: ignore[override]
        return float(np.ptp(self.rows[:: self.count // 8 + 1], axis=1).min())

    def values(self, ids: Array, targets: Points, target_ids: Array) -> Array:
        block = np.empty((len(target_ids), len(ids)))
        places = np.arange(len(target_ids)) * len(ids)
        _gather(targets.rows, target_ids, self.columns[ids], block.ravel(), places)
        return block

    def like(self, rows: Rows) -> "GramPoints":
        return GramPoints(self.kernel, rows, self.dtype)

    def batch(self, columns: int) -> int:
        return 8

    def filler(self, columns: Array) -> Filler:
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
