"""Stacked kernel expansions over learned centres, with one basis shared by all classes.

A row is mapped linearly to a point. Each layer puts the point on a sphere, evaluates the kernel
max(0, z·c + b)² against its centres, and moves the point by a weighted sum of the values. On the
sphere that kernel is a bump about the direction of c, with a radius set by b. The classes are
linear in the last point, so the cost is that of a few matrix products whatever their number.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array

f32 = np.float32
_LARGEST = (-1e4, 1e4)


class _Layer(NamedTuple):
    """What the gradient needs to know of one layer's work."""

    points: Array
    on_sphere: Array
    shrinkage: Array
    kernel: Array


class Trace(NamedTuple):
    rows: Array
    streams: int
    layers: list[_Layer]
    on_sphere: Array
    shrinkage: Array
    scores: Array


@dataclass(frozen=True)
class ResidualNetwork:
    """Rows may be time steps of several streams, interleaved; see `taps`."""

    metric: Array  # (rank, features + 1); the last column is an offset
    centres: Array  # (layers, rank + 1, centres); the last row is b
    expansions: Array  # (layers, rank, centres)
    outputs: Array  # (rank + 1, classes)
    taps: Array  # (layers, 3, rank): a layer's weights for the points a lag before, now and after
    lags: Array  # (layers,) in time steps; 0 where rows are independent

    @classmethod
    def random(
        cls,
        features: int,
        classes: int,
        rank: int,
        centres: int,
        lags: tuple[int, ...],
        random: np.random.Generator,
    ) -> Self:
        """For features of about unit variance."""

        def normal(spread: float, *shape: int) -> Array:
            return random.standard_normal(shape, f32) * f32(spread)

        taps = normal(0.5, len(lags), 3, rank)
        taps[:, 1] = 0.7
        return cls(
            normal(features**-0.5, rank, features + 1),
            normal(rank**-0.5, len(lags), rank + 1, centres),
            normal(0.3 * centres**-0.5, len(lags), rank, centres),
            normal(0.01, rank + 1, classes),
            taps,
            np.array(lags, np.int32),
        )

    def matrices(self) -> list[Array]:
        """Views of everything that is learned, in the order of `gradients`."""
        taps = self.taps.reshape(-1, self.taps.shape[-1])
        return [self.metric, *self.centres, *self.expansions, self.outputs, taps]

    def scores(self, rows: Array) -> Array:
        """(rows, classes) for the float32 rows of one stream."""
        return self.trace(rows).scores

    def trace(self, rows: Array, streams: int = 1) -> Trace:
        points, layers = rows @ self.metric[:, :-1].T + self.metric[:, -1], []
        for number, lag in enumerate(self.lags.tolist()):
            mixed = _mixed(points, self.taps[number], lag * streams) if lag else points
            on_sphere, shrinkage = _onto_sphere(mixed)
            kernel = on_sphere @ self.centres[number]
            _bump(kernel.ravel())
            layers.append(_Layer(points, on_sphere, shrinkage, kernel))
            points = points + kernel @ self.expansions[number].T
        on_sphere, shrinkage = _onto_sphere(points)
        return Trace(rows, streams, layers, on_sphere, shrinkage, on_sphere @ self.outputs)

    def gradients(self, trace: Trace, slopes: Array) -> list[Array]:
        """Of a loss whose derivatives by `trace.scores` are `slopes`."""
        by_points = _off_sphere(slopes @ self.outputs[:-1].T, trace.on_sphere, trace.shrinkage)
        centres: list[Array] = []
        expansions: list[Array] = []
        taps = np.zeros_like(self.taps)
        for number, layer in reversed(list(enumerate(trace.layers))):
            expansions.insert(0, by_points.T @ layer.kernel)
            by_kernel = by_points @ self.expansions[number]
            _through_bump(by_kernel.ravel(), layer.kernel.ravel())
            centres.insert(0, layer.on_sphere.T @ by_kernel)
            by_sphere = by_kernel @ self.centres[number, :-1].T
            by_mixed = _off_sphere(by_sphere, layer.on_sphere, layer.shrinkage)
            if shift := int(self.lags[number]) * trace.streams:
                _tap_gradients(by_mixed, layer.points, shift, taps[number])
                by_mixed = _mixed(by_mixed, self.taps[number, ::-1].copy(), shift)
            by_points += by_mixed
        metric = np.column_stack([by_points.T @ trace.rows, by_points.sum(axis=0)])
        outputs = trace.on_sphere.T @ slopes
        return [metric, *centres, *expansions, outputs, taps.reshape(-1, taps.shape[-1])]

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, features: int, classes: int) -> Self:
        metric = checked(arrays, "metric", f32, (None, features + 1), _LARGEST)
        lags, rank = checked(arrays, "lags", np.int32, (None,), (0, 16)), len(metric)
        centres = checked(arrays, "centres", f32, (len(lags), rank + 1, None), _LARGEST)
        return cls(
            metric,
            centres,
            checked(arrays, "expansions", f32, (len(lags), rank, centres.shape[2]), _LARGEST),
            checked(arrays, "outputs", f32, (rank + 1, classes), _LARGEST),
            checked(arrays, "taps", f32, (len(lags), 3, rank), _LARGEST),
            lags,
        )


@vectorised
def _mixed(points: Array, taps: Array, shift: int) -> Array:
    count, rank = points.shape
    mixed = np.empty_like(points)
    for t in range(count):
        out = mixed[t]
        out[:] = 0
        for tap in range(3):
            source = t + (tap - 1) * shift
            if 0 <= source < count:
                point, weights = points[source], taps[tap]
                for k in range(rank):
                    out[k] += weights[k] * point[k]
    return mixed


@vectorised
def _tap_gradients(slopes: Array, points: Array, shift: int, sums: Array) -> None:
    count, rank = points.shape
    for t in range(count):
        for tap in range(3):
            source = t + (tap - 1) * shift
            if 0 <= source < count:
                out, slope, point = sums[tap], slopes[t], points[source]
                for k in range(rank):
                    out[k] += slope[k] * point[k]


@vectorised
def _onto_sphere(points: Array) -> tuple[Array, Array]:
    """The points scaled to a mean square of 1 and followed by a 1, and each one's factor."""
    count, rank = points.shape
    on_sphere, shrinkage = np.empty((count, rank + 1), f32), np.empty(count, f32)
    for t in range(count):
        point, out, square = points[t], on_sphere[t], f32(1e-6)
        for k in range(rank):
            square += point[k] * point[k]
        shrinkage[t] = factor = np.sqrt(f32(rank) / square)
        for k in range(rank):
            out[k] = point[k] * factor
        out[rank] = 1
    return on_sphere, shrinkage


@vectorised
def _off_sphere(slopes: Array, on_sphere: Array, shrinkage: Array) -> Array:
    """Turns slopes by the points on the sphere, in place, into slopes by the points."""
    count, rank = slopes.shape
    for t in range(count):
        slope, point, outward = slopes[t], on_sphere[t], f32(0)
        for k in range(rank):
            outward += slope[k] * point[k]
        outward, factor = outward / f32(rank), shrinkage[t]
        for k in range(rank):
            slope[k] = factor * (slope[k] - outward * point[k])
    return slopes


@vectorised
def _bump(products: Array) -> None:
    for k in range(len(products)):
        height = max(products[k], f32(0))
        products[k] = height * height


@vectorised
def _through_bump(slopes: Array, kernel: Array) -> None:
    for k in range(len(slopes)):
        slopes[k] *= f32(2) * np.sqrt(kernel[k])
