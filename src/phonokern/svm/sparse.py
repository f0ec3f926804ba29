"""Sparse rows under a kernel of one factor.

A few rows at a time are spread into a dense panel, with one vector for each feature that any of
them has. Every other row then meets them all in one pass over its own entries.
"""

from typing import Any

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.svm import tiles
from phonokern.svm.kernels import Kernel, Link, Rows, squared_norms
from phonokern.svm.lanes import LANES, load, padded, splat, store
from phonokern.svm.points import FactoredPoints, Filler, Weights
from phonokern.svm.threads import spread

Entries = tuple[Array, Array, Array, Array]  # row starts, features, scaled values, row offsets
Formula = tuple[int, int, float]  # link, degree, weight
_ROWS_AT_ONCE = 128


class SparsePoints(FactoredPoints):
    batch = LANES

    def __init__(self, kernel: Kernel, rows: Rows, dtype: Any, known: Array | None = None) -> None:
        from scipy.sparse import csr_array

        self.kernel, self.count, self.dtype = kernel, rows.shape[0], np.dtype(dtype)
        self.terms = kernel.terms() or []
        [(weight, (factor,))] = self.terms
        decays = factor.link == Link.DECAY
        scaled = csr_array(factor.view(rows), dtype=np.float64) * np.sqrt(
            factor.scale * (2 if decays else 1)
        )
        self.norms = squared_norms(scaled)[None]
        offsets = -self.norms[0] / 2 if decays else np.full(self.count, factor.shift / 2)
        # Features are renumbered, so that hashed ones cost no more than the entries do.
        self.known = np.unique(scaled.indices) if known is None else known
        features = np.searchsorted(self.known, scaled.indices).astype(np.uint32)
        features[np.append(self.known, -1)[features] != scaled.indices] = len(self.known)
        with np.errstate(over="ignore"):  # `magnitude` tells
            values, offsets = scaled.data.astype(dtype), offsets.astype(dtype)
        self.entries: Entries = scaled.indptr.astype(np.int64), features, values, offsets
        self.formula: Formula = int(factor.link), int(factor.degree), float(weight)
        self.cost = (4 * scaled.nnz / max(self.count, 1) + 40) * self.dtype.itemsize / 4

    def like(self, rows: Rows) -> "SparsePoints":
        return SparsePoints(self.kernel, rows, self.dtype, self.known)

    def filler(self, columns: Array) -> Filler:
        whole = np.resize(columns, padded(len(columns)))

        def fill(ids: Array, cache: Array, places: Array) -> None:
            def part(start: int, stop: int) -> None:
                lookup = np.zeros(len(self.known) + 1, np.uint32)
                _fill(
                    self.entries,
                    ids,
                    whole[start:stop],
                    self.formula,
                    lookup,
                    cache,
                    places + start,
                )

            spread(part, len(whole), padded(len(ids)) * len(whole) * self.cost)

        return fill

    def _add_sums(
        self, ids: Array, weights: Weights, targets: Any, target_ids: Array, sums: Array
    ) -> None:
        lookup = np.zeros(len(self.known) + 1, np.uint32)
        _add_sums(
            self.entries, ids, weights[:3], targets.entries, target_ids, self.formula, lookup, sums
        )


@compiled
def _panel(entries: Entries, ids: Array, lookup: Array) -> Array:
    """Vector 0 is zero, vector 1 the offsets, and vector `lookup[f]` holds feature f."""
    starts, features, values, offsets = entries
    used = 2
    for row in ids:
        for entry in range(starts[row], starts[row + 1]):
            if lookup[features[entry]] == 0:
                lookup[features[entry]], used = used, used + 1
    panel = np.zeros(used * LANES, values.dtype)
    for lane in range(len(ids)):
        panel[LANES + lane] = offsets[ids[lane]]
        for entry in range(starts[ids[lane]], starts[ids[lane] + 1]):
            panel[lookup[features[entry]] * LANES + lane] += values[entry]
    return panel


@compiled
def _forget(entries: Entries, ids: Array, lookup: Array) -> None:
    for row in ids:
        for entry in range(entries[0][row], entries[0][row + 1]):
            lookup[entries[1][entry]] = 0


@compiled
def _values(
    entries: Entries, ids: Array, panel: Array, lookup: Array, formula: Formula, out: Array
) -> None:
    starts, features, values, offsets = entries
    link, degree, weight = formula
    for number in range(len(ids)):
        row, total = ids[number], splat(values, 0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += load(panel, lookup[features[entry]] * LANES) * values[entry]
        total += load(panel, LANES) + offsets[row]
        store(out, number * LANES, tiles.apply_link(total, link, degree) * weight)


@compiled
def _fill(
    entries: Entries,
    ids: Array,
    columns: Array,
    formula: Formula,
    lookup: Array,
    cache: Array,
    places: Array,
) -> None:
    values = np.empty(_ROWS_AT_ONCE * LANES, cache.dtype)
    for first in range(0, len(ids), LANES):
        group = ids[first : first + LANES]
        panel = _panel(entries, group, lookup)
        for start in range(0, len(columns), _ROWS_AT_ONCE):
            part = columns[start : start + _ROWS_AT_ONCE]
            _values(entries, part, panel, lookup, formula, values)
            for lane in range(len(group)):
                row = cache[places[first + lane] + start :]
                for column in range(len(part)):
                    row[column] = values[column * LANES + lane]
        _forget(entries, group, lookup)


@compiled
def _add_sums(
    entries: Entries,
    ids: Array,
    weights: tuple[Array, Array, Array],
    targets: Entries,
    target_ids: Array,
    formula: Formula,
    lookup: Array,
    sums: Array,
) -> None:
    values = np.empty(_ROWS_AT_ONCE * LANES, entries[2].dtype)
    for number in range(len(sums)):
        group = target_ids[number * LANES : (number + 1) * LANES]
        panel = _panel(targets, group, lookup)
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            stop = start + _ROWS_AT_ONCE
            _values(entries, ids[start:stop], panel, lookup, formula, values)
            tiles.add_weighted(
                values, weights[0][start : stop + 1], weights[1], weights[2], sums[number]
            )
        _forget(targets, group, lookup)
