"""Sparse rows under a kernel that compiles.

A few rows at a time are spread into a dense panel, with one vector for each feature that any of
them has. One pass over the entries of any other row then gives its products with them all.
"""

from typing import Any

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.parallel import spread
from phonokern.core.types import Array
from phonokern.svm.compute import tiles
from phonokern.svm.compute.lanes import LANES, load, padded, splat, store
from phonokern.svm.compute.points import FactoredPoints, Filler, Points, SparseWeights
from phonokern.svm.kernels.base import Kernel, Link, Rows, squared_norms

# Each factor has its own features. The starts of the rows and their offsets are (factor, row).
Entries = tuple[Array, Array, Array, Array]  # starts, features, scaled values, offsets
_ROWS_AT_ONCE = 128


class SparsePoints(FactoredPoints):
    """Sparse rows, stored as each factor's scaled entries in CSR form.

    Parameters
    ----------
    kernel : Kernel
        A kernel that has `terms`.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.
    dtype : {np.float32, np.float64}
        The precision of the kernel values.
    like : SparsePoints, optional
        Rows whose numbering of the features these must share.
    """

    def __init__(self, kernel: Kernel, rows: Rows, dtype: Any, like: Any = None) -> None:
        from scipy.sparse import csr_array

        self.kernel, self.count, self.dtype = kernel, rows.shape[0], np.dtype(dtype)
        self.terms = kernel.terms() or []
        factors = [factor for _, product in self.terms for factor in product]
        self.program = tiles.program_of(self.terms, [(0, 0)] * len(factors))
        self.norms, offsets = np.empty((2, len(factors), self.count))
        self.known: list[Array | None] = []
        starts, features, values, self.width, entries = [], [], [], 0, 0
        for number, factor in enumerate(factors):
            own, decays = csr_array(factor.view(rows), dtype=np.float64), factor.link == Link.DECAY
            scale = factor.scale * (2 if decays else 1)
            self.norms[number] = scale * squared_norms(own)
            offsets[number] = -self.norms[number] / 2 if decays else factor.shift / 2
            self.known.append(like.known[number] if like else _features_to_renumber(own))
            numbers, width = _renumbered(own, self.known[-1])
            starts.append(own.indptr.astype(np.int64) + entries)
            features.append(numbers.astype(np.uint32) + np.uint32(self.width))
            with np.errstate(over="ignore"):  # overflow shows later, in `magnitude`
                values.append((own.data * np.sqrt(scale)).astype(dtype))
            self.width, entries = self.width + width, entries + len(own.data)
        with np.errstate(over="ignore"):
            offsets = offsets.astype(dtype)
        self.entries = np.array(starts), np.concatenate(features), np.concatenate(values), offsets
        per_row = 4 * entries / max(self.count, 1) + 40 * len(factors)
        self.cost = per_row * self.dtype.itemsize / 4

    def like(self, rows: Rows) -> "SparsePoints":
        """Prepare other rows as targets, with the same feature numbers; see `Points.like`."""
        return SparsePoints(self.kernel, rows, self.dtype, self)

    def batch(self, columns: int) -> int:
        """Compute a whole vector of kernel rows at once; see `Points.batch`."""
        return LANES

    def filler(self, columns: Array) -> Filler:
        """Make a function that writes kernel rows; see `Points.filler`."""
        whole = np.resize(columns, padded(len(columns)))

        def fill(ids: Array, cache: Array, places: Array) -> None:
            def part(start: int, stop: int) -> None:
                lookup, own = np.zeros(self.width, np.uint32), whole[start:stop]
                _fill(self.entries, ids, own, self.program, lookup, cache, places + start)

            spread(part, len(whole), padded(len(ids)) * len(whole) * self.cost)

        return fill

    def _add_sums(
        self, ids: Array, weights: SparseWeights, targets: Any, target_ids: Array, sums: Array
    ) -> None:
        lookup = np.zeros(self.width, np.uint32)
        _add_sums(
            self.entries,
            ids,
            weights.arrays,
            targets.entries,
            target_ids,
            self.program,
            lookup,
            sums,
        )


class SparseLinearPoints(SparsePoints):
    """Sparse rows under the linear kernel, where a weighted sum of rows is itself a row."""

    sums_are_cheap = True

    def sums(self, ids: Array, weights: SparseWeights, targets: Points, target_ids: Array) -> Array:
        """Sum the sources first, and project the targets on the result; see `Points.sums`."""
        if weights.width > 1 or targets is not self:
            return super().sums(ids, weights, targets, target_ids)
        sums, normal = np.zeros(padded(len(target_ids))), np.zeros(self.width)
        _project(self.entries, ids[weights.sources], weights.values, target_ids, normal, sums)
        return sums.reshape(-1, 1, LANES)


def _features_to_renumber(rows: Rows) -> Array | None:
    """The features in use, if there are far more features than entries, as after hashing."""
    return np.unique(rows.indices) if rows.shape[1] > 4 * rows.nnz + 2**16 else None


def _renumbered(rows: Rows, known: Array | None) -> tuple[Array, int]:
    """Each entry's feature, and how many there are. Unknown features all become the last."""
    if known is None:
        return rows.indices, rows.shape[1]
    places = np.searchsorted(known, rows.indices)
    places[np.append(known, -1)[places] != rows.indices] = len(known)
    return places, len(known) + 1


@compiled
def _project(
    entries: Entries, ids: Array, weights: Array, target_ids: Array, normal: Array, sums: Array
) -> None:
    starts, features, values, _ = entries
    for number, row in enumerate(ids):
        for entry in range(np.uint64(starts[0, row]), np.uint64(starts[0, row + 1])):
            normal[features[entry]] += weights[number] * values[entry]
    for number, row in enumerate(target_ids):
        total = 0.0
        for entry in range(np.uint64(starts[0, row]), np.uint64(starts[0, row + 1])):
            total += normal[features[entry]] * values[entry]
        sums[number] = total


@compiled
def _panel(entries: Entries, ids: Array, lookup: Array) -> Array:
    """Vector 0 is zero, each factor's offsets follow, and vector `lookup[f]` holds feature f."""
    starts, features, values, offsets = entries
    used = 1 + len(starts)
    for factor in range(len(starts)):
        for row in ids:
            for entry in range(starts[factor, row], starts[factor, row + 1]):
                if lookup[features[entry]] == 0:
                    lookup[features[entry]], used = used, used + 1
    panel = np.zeros(used * LANES, values.dtype)
    for factor in range(len(starts)):
        for lane, row in enumerate(ids):
            panel[(1 + factor) * LANES + lane] = offsets[factor, row]
            for entry in range(starts[factor, row], starts[factor, row + 1]):
                panel[lookup[features[entry]] * LANES + lane] += values[entry]
    return panel


@compiled
def _clear_lookup(entries: Entries, ids: Array, lookup: Array) -> None:
    for starts in entries[0]:
        for row in ids:
            for entry in range(starts[row], starts[row + 1]):
                lookup[entries[1][entry]] = 0


@compiled
def _values(
    entries: Entries, ids: Array, panel: Array, lookup: Array, program: Array, out: Array
) -> None:
    starts, features, values, offsets = entries
    for number, row in enumerate(ids):
        kernel, product = splat(values, 0), splat(values, 1)
        for line in range(len(program)):
            factor, total = program[line], splat(values, 0)
            for entry in range(np.uint64(starts[line, row]), np.uint64(starts[line, row + 1])):
                total += load(panel, lookup[features[entry]] * LANES) * values[entry]
            total += load(panel, (1 + line) * LANES) + offsets[line, row]
            product *= tiles.apply_link(total, factor["link"], factor["degree"])
            if not factor["continues"]:
                kernel, product = kernel + product * factor["weight"], splat(values, 1)
        store(out, number * LANES, kernel)


@compiled
def _fill(
    entries: Entries,
    ids: Array,
    columns: Array,
    program: Array,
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
            _values(entries, part, panel, lookup, program, values)
            for lane in range(len(group)):
                row = cache[places[first + lane] + start :]
                for column in range(len(part)):
                    row[column] = values[column * LANES + lane]
        _clear_lookup(entries, group, lookup)


@compiled
def _add_weighted(
    values: Array, starts: Array, outputs: Array, weights: Array, sums: Array
) -> None:
    """Add each vector of `values`, times each of its weights, to that weight's vector of `sums`."""
    for source in range(len(starts) - 1):
        value = splat(sums, load(values, source * LANES))
        for entry in range(starts[source], starts[source + 1]):
            place = outputs[np.uint64(entry)] * LANES
            store(sums, place, load(sums, place) + value * weights[np.uint64(entry)])


@compiled
def _add_sums(
    entries: Entries,
    ids: Array,
    weights: tuple[Array, Array, Array],
    targets: Entries,
    target_ids: Array,
    program: Array,
    lookup: Array,
    sums: Array,
) -> None:
    values = np.empty(_ROWS_AT_ONCE * LANES, entries[2].dtype)
    for number in range(len(sums)):
        group = target_ids[number * LANES : (number + 1) * LANES]
        panel = _panel(targets, group, lookup)
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            stop = start + _ROWS_AT_ONCE
            _values(entries, ids[start:stop], panel, lookup, program, values)
            _add_weighted(
                values, weights[0][start : stop + 1], weights[1], weights[2], sums[number]
            )
        _clear_lookup(targets, group, lookup)
