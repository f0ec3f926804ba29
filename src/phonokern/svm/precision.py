"""When float32 is good enough. It is twice as fast, so it is tried wherever it might be."""

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.embed import embed
from phonokern.svm.kernels import Kernel, Linear, Rows
from phonokern.svm.points import Points
from phonokern.svm.solver import TINY, Problem, Solution, rounding_error

_FINEST_TOLERANCE = 5e-5
_FAINTEST = 1e-3  # C times the kernel's contrast: scores below it would drown in labels of 1
_LARGEST_VALUE = 1e15
_SAMPLE = 16


def first_points(kernel: Kernel, rows: Rows, least_cost: float, tolerance: float) -> Points:
    """The rows in float32, unless that is sure to fail."""
    if rows.shape[0] > TINY and tolerance >= _FINEST_TOLERANCE:
        points = embed(kernel, rows, np.float32)
        is_faint = min(least_cost, 1) * points.contrast < _FAINTEST
        if points.dtype == np.float64 or not (is_faint or points.magnitude > _LARGEST_VALUE):
            return points
        del points
    return embed(kernel, rows, np.float64)


def is_sound(problem: Problem, solution: Solution, rows: Rows) -> bool:
    """Whether rounding stayed within the tolerance: by a bound, or failing that by a sample."""
    points, tolerance = problem.points, problem.settings.tolerance
    bound = rounding_error(points.dtype, points.magnitude, solution.beta)
    if points.dtype == np.float64:
        return bound < 100 * tolerance
    if not np.isfinite(solution.sums).all():
        return False
    if bound < tolerance / 4 and solution.steps < 100_000:  # each step rounds the residuals
        return True
    if not solution.converged:
        return bound < tolerance
    support = np.flatnonzero(solution.beta)
    sample = support[:: len(support) // _SAMPLE + 1]
    errors = solution.sums[sample] - _exact_sums(
        points, rows, problem.ids[sample], problem.ids[support], solution.beta[support]
    )
    return bool(abs(errors).max(initial=0) < tolerance / 2)


def _exact_sums(points: Points, rows: Rows, targets: Array, sources: Array, beta: Array) -> Array:
    origin = linear_origin(points)

    def take(ids: Array) -> Rows:
        return rows[ids] if origin is None else rows[ids] - origin

    parts = (slice(start, start + 1024) for start in range(0, len(sources), 1024))
    return np.sum([points.kernel(take(targets), take(sources[p])) @ beta[p] for p in parts], axis=0)


def linear_origin(points: Points) -> Array | None:
    """Where the linear kernel's rows were centred, if they were."""
    origins = getattr(points, "origins", None)
    return origins[0] if origins and isinstance(points.kernel, Linear) else None
