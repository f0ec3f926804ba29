"""Dense rows under a kernel that compiles."""

from functools import cached_property
from typing import Any

import numpy as np

from phonokern.core.compiled import compiled, vectorised
from phonokern.core.parallel import spread
from phonokern.core.types import Array
from phonokern.svm.compute import tiles
from phonokern.svm.compute.lanes import LANES, TILE, aligned_empty, multiply_add, padded
from phonokern.svm.compute.points import FactoredPoints, Filler, Points, SparseWeights
from phonokern.svm.kernels.base import Factor, Kernel, Linear, Link, Rows, as_dense, squared_norms

_LINK_COST = 20  # in multiply-adds
_L2_CACHE_BYTES = 2**19  # panels of this size stay in the second-level cache
_BLOCK_VALUES = 2**16


class DensePoints(FactoredPoints):
    """Dense rows, stored as each factor's scaled features and offset; see `tiles`.

    Parameters
    ----------
    kernel : Kernel
        A kernel that has `terms`.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.
    dtype : {np.float32, np.float64}
        The precision of the kernel values.
    origins : list of ndarray, optional
        The point to subtract from each factor's features; by default it is estimated from the rows.
    """

    def __init__(
        self, kernel: Kernel, rows: Rows, dtype: Any, origins: list[Any] | None = None
    ) -> None:
        self.kernel, self.count, self.dtype = kernel, rows.shape[0], np.dtype(dtype)
        self.terms = kernel.terms() or []
        self.factors = [factor for _, product in self.terms for factor in product]
        self.origins = origins or [self._origin(factor, rows) for factor in self.factors]
        self.stops = np.cumsum([len(origin) + 1 for origin in self.origins]) - 1
        self.rows = np.empty((self.count, self.stops[-1] + 1), dtype)
        self.norms = np.empty((len(self.factors), self.count))
        step = max(1, _BLOCK_VALUES // max(rows.shape[1], 1))
        for start in range(0, self.count, step):
            self._store_block(rows[start : start + step], slice(start, start + step))
        self.cost = (self.rows.shape[1] + _LINK_COST * len(self.factors)) * self.dtype.itemsize / 4

    def _origin(self, factor: Factor, rows: Rows) -> Array:
        """Where to centre the features, as rounding errors grow with the distance from it.

        Distances do not change with the origin. A linear machine changes only in its bias.
        """
        sample = as_dense(factor.view(rows[:: self.count // 512 + 1].astype(np.float64)))
        movable = factor.link == Link.DECAY or isinstance(self.kernel, Linear)
        return _robust_mean(sample) if movable and len(sample) else np.zeros(sample.shape[1])

    def _store_block(self, block: Rows, where: slice) -> None:
        block = as_dense(block)
        for number, factor in enumerate(self.factors):
            origin, stop, decays = (
                self.origins[number],
                self.stops[number],
                factor.link == Link.DECAY,
            )
            features = as_dense(factor.view(block)) - origin
            features *= np.sqrt(factor.scale * (2 if decays else 1))
            with np.errstate(over="ignore"):  # overflow shows later, in `magnitude`
                self.norms[number, where] = squared_norms(features)
                self.rows[where, stop - len(origin) : stop] = features
                self.rows[where, stop] = factor.shift / 2
            if decays:
                _set_offsets(self.rows[where], stop - len(origin), stop)

    def like(self, rows: Rows) -> "DensePoints":
        """Prepare other rows as targets, about the same origins; see `Points.like`."""
        return DensePoints(self.kernel, rows, self.dtype, self.origins)

    @cached_property
    def program(self) -> Array:
        """The kernel's factors, as the table that `tiles` runs."""
        starts = [0, *(self.stops[:-1] + 1)]
        return tiles.program_of(self.terms, list(zip(starts, self.stops, strict=True)))

    def batch(self, columns: int) -> int:
        """See `Points.batch`. Small batches waste fewer rows; large ones read memory less often."""
        size = columns * self.rows.shape[1] * self.dtype.itemsize
        return (
            TILE // 2
            if size < _L2_CACHE_BYTES
            else TILE
            if size < 6 * _L2_CACHE_BYTES
            else 2 * TILE
        )

    def panels(self, ids: Array) -> Array:
        """Transpose rows into panels, which hold one vector for each feature.

        Parameters
        ----------
        ids : ndarray of shape (n_ids,)
            The numbers of the rows.

        Returns
        -------
        ndarray of shape (n_panels, width, LANES)
            `LANES` rows in each panel.
        """
        width = self.rows.shape[1]
        panels = aligned_empty(padded(len(ids)) * width, self.dtype).reshape(-1, width, LANES)
        tiles.pack(self.rows, ids, panels)
        return panels

    def workspace(self) -> Array:
        """Allocate the scratch space that `tiles.fill` needs."""
        return aligned_empty(2 * TILE * LANES, self.dtype)

    def filler(self, columns: Array) -> Filler:
        """Make a function that writes kernel rows; see `Points.filler`."""
        panels = self.panels(columns)

        def fill(ids: Array, cache: Array, places: Array) -> None:
            def part(start: int, stop: int) -> None:
                at = places + start * LANES
                tiles.fill(
                    self.rows, ids, panels[start:stop], self.program, cache, at, self.workspace()
                )

            spread(part, len(panels), len(ids) * len(columns) * self.cost)

        return fill

    def sums_for_few(self, weights: SparseWeights, targets: "DensePoints") -> Array:
        """Compute `sums` over all rows for a few targets, to the same bits but sooner.

        Parameters
        ----------
        weights : SparseWeights
            The weight of each row in each output.
        targets : DensePoints
            At most `LANES` rows, prepared by `like`.

        Returns
        -------
        ndarray of shape (1, n_outputs, n_targets)
            The sums, in a panel with no idle lanes.
        """
        values = np.empty((targets.count, padded(self.count)), self.dtype)
        ids, panels = np.arange(targets.count), self._all_panels
        places, work = ids * values.shape[1], self.workspace()
        tiles.fill(targets.rows, ids, panels, self.program, values.ravel(), places, work)
        sums = np.zeros((targets.count, weights.width))
        _add_by_target(values, weights.arrays, sums)
        return sums.T[None]

    @cached_property
    def _all_panels(self) -> Array:
        return self.panels(np.arange(self.count))

    def _add_sums(
        self, ids: Array, weights: SparseWeights, targets: Any, target_ids: Array, sums: Array
    ) -> None:
        size = self.rows.shape[1] * LANES
        count = 2 * min(max(_L2_CACHE_BYTES // (4 * size * self.dtype.itemsize), 1), 4)
        panels = aligned_empty(count * size, self.dtype).reshape(count, -1, LANES)
        values = aligned_empty(2 * tiles.CHUNK * LANES, self.dtype)
        values[:] = 0  # a lone panel leaves half unwritten, and denormal numbers there are slow
        scratch = panels, values, self.workspace()
        tiles.add_sums(
            self.rows, ids, weights.runs, targets.rows, target_ids, self.program, sums, scratch
        )


class LinearPoints(DensePoints):
    """Dense rows under the linear kernel, where a weighted sum of rows is itself a row."""

    sums_are_cheap = True

    def sums(self, ids: Array, weights: SparseWeights, targets: Points, target_ids: Array) -> Array:
        """Sum the sources first, and project the targets on the result; see `Points.sums`."""
        normals = _weighted_rows(self.rows, ids, weights.arrays, weights.width)
        sums = np.zeros((padded(len(target_ids)) // LANES, weights.width, LANES))

        def project(start: int, stop: int) -> None:
            part = target_ids[start * LANES : stop * LANES]
            _project(targets.rows, part, normals, sums[start:stop])

        spread(project, len(sums), 20 * len(target_ids) * normals.size)
        return sums


def _robust_mean(rows: Array) -> Array:
    """The mean of the half of the rows nearest to the plain mean, which outliers would shift."""
    distances = squared_norms(rows - rows.mean(axis=0))
    return rows[distances <= np.partition(distances, len(rows) // 2)[len(rows) // 2]].mean(axis=0)


@compiled
def _set_offsets(rows: Array, start: int, stop: int) -> None:
    """Sum the squares just as `tiles` will, so that equal rows are at distance 0 at any gamma."""
    for first in range(0, len(rows), TILE):
        rows[first : first + TILE, stop] = 0
        for feature in range(start, stop):
            for row in range(first, min(first + TILE, len(rows))):
                value = rows[row, feature]
                rows[row, stop] = multiply_add(value, value, rows[row, stop])
    for row in range(len(rows)):
        rows[row, stop] *= -0.5


@compiled
def _add_by_target(values: Array, weights: tuple[Array, Array, Array], sums: Array) -> None:
    starts, outputs, factors = weights
    for target in range(len(sums)):
        for source in range(len(starts) - 1):
            value = np.float64(values[target, source])
            for entry in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                output = np.uint64(outputs[entry])
                sums[target, output] = multiply_add(value, factors[entry], sums[target, output])


@vectorised
def _weighted_rows(
    rows: Array, ids: Array, weights: tuple[Array, Array, Array], width: int
) -> Array:
    starts, outputs, values = weights
    normals = np.zeros((width, rows.shape[1]))
    for source in range(len(ids)):
        for entry in range(starts[source], starts[source + 1]):
            normal, row, weight = normals[outputs[entry]], rows[ids[source]], values[entry]
            for feature in range(len(row)):
                normal[feature] += weight * row[feature]
    return normals


@vectorised
def _project(rows: Array, ids: Array, normals: Array, sums: Array) -> None:
    for target in range(len(ids)):
        row = np.uint64(ids[target])
        for output in range(len(normals)):
            total = 0.0
            for feature in range(rows.shape[1]):
                total += normals[output, feature] * rows[row, feature]
            sums[target // LANES, output, target % LANES] = total
