"""When float32 is good enough. It is twice as fast, so it is tried wherever it might be."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.compute.embed import embed
from phonokern.svm.compute.points import GramPoints, Points
from phonokern.svm.kernels.base import Kernel, Linear, Link, Precomputed, Rows
from phonokern.svm.solver.decomposition import (
    POLISH_ROWS,
    DualProblem,
    Solution,
    SolverSettings,
    rounding_error,
)

_FINEST_TOLERANCE = 5e-5
# C times the kernel's contrast. Smaller scores are lost when float32 subtracts them from a label.
_MIN_SCORE_SCALE = 1e-3
_LARGEST_VALUE = 1e15
_SAMPLE = 16


def embed_for_training(
    kernel: Kernel, rows: Rows, dtype: Any, settings: SolverSettings
) -> tuple[Points, SolverSettings]:
    """Prepare rows for the solver. A kernel that does not compile is precomputed if it fits.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.
    dtype : {np.float32, np.float64}
        The precision of the kernel values.
    settings : SolverSettings
        The solver's tolerance and limits.

    Returns
    -------
    points : Points
        The prepared rows.
    settings : SolverSettings
        The settings, with the cache smaller by the size of any precomputed matrix.
    """
    points = embed(kernel, rows, dtype)
    left = settings.cache_bytes - np.dtype(dtype).itemsize * points.count**2
    if type(points) is not Points or left < settings.cache_bytes // 4:
        return points, settings
    return GramPoints(kernel, points.matrix(dtype), dtype), replace(settings, cache_bytes=left)


def fastest_points(
    kernel: Kernel, rows: Rows, least_cost: float, settings: SolverSettings
) -> tuple[Points, SolverSettings]:
    """Prepare rows for the solver in float32, unless that is sure to be too coarse.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.
    least_cost : float
        The smallest C of any subproblem, times the largest row weight.
    settings : SolverSettings
        The solver's tolerance and limits.

    Returns
    -------
    points : Points
        The prepared rows.
    settings : SolverSettings
        As `embed_for_training` gives them.
    """
    if rows.shape[0] > POLISH_ROWS and settings.tolerance >= _FINEST_TOLERANCE:
        points, left = embed_for_training(kernel, rows, np.float32, settings)
        is_in_range = points.magnitude < _LARGEST_VALUE
        if points.dtype == np.float64 or (
            is_in_range and min(least_cost, 1) * points.contrast >= _MIN_SCORE_SCALE
        ):
            return points, left
        del points
    return embed_for_training(kernel, rows, np.float64, settings)


def is_accurate(problem: DualProblem, solution: Solution, rows: Rows) -> bool:
    """Check the rounding of a solution: by a bound, or failing that by recomputing a sample.

    Parameters
    ----------
    problem : DualProblem
        The problem that was solved.
    solution : Solution
        Its solution.
    rows : ndarray or sparse matrix
        The original rows, to recompute kernel values from.

    Returns
    -------
    bool
        True if rounding errors stayed within the tolerance.
    """
    points, tolerance, beta = problem.points, problem.settings.tolerance, solution.beta
    bound = rounding_error(points.dtype, points.magnitude, beta)
    if not math.isfinite(solution.sums @ solution.sums):
        return False
    if points.dtype == np.float64:
        if bound < 100 * tolerance:
            return True
        # Only a radial kernel has a more precise formula, by differences, to check against.
        if not _is_radial(points.kernel) or rounding_error(points.dtype, 1, beta) > tolerance:
            return False
        return _largest_error(problem, solution, rows, len(beta)) < 10 * tolerance
    if is_surely_accurate(bound, solution.steps, solution.travel, tolerance):
        return True
    if not solution.converged:
        return bound < tolerance
    # A sample shows errors that add up everywhere, but would miss a large one between two rows.
    single = rounding_error(points.dtype, points.magnitude, abs(beta).max(keepdims=True))
    return (
        single < 4 * tolerance and _largest_error(problem, solution, rows, _SAMPLE) < tolerance / 2
    )


def is_surely_accurate(bound: Any, steps: Any, travel: Any, tolerance: float) -> Any:
    """Tell from bounds alone that float32 was good enough, for one solution or an array of them.

    Parameters
    ----------
    bound : float or ndarray
        The `rounding_error` of the kernel values.
    steps : int or ndarray
        The iterations, each of which rounded the residuals.
    travel : float or ndarray
        How far the residuals had to move.
    tolerance : float
        The solver's tolerance.

    Returns
    -------
    bool or ndarray
        True where the errors are well within the tolerance.
    """
    return (bound < tolerance / 4) & (2.0**-24 * travel * steps**0.5 < tolerance / 25)


def _is_radial(kernel: Kernel) -> bool:
    links = {factor.link for _, product in kernel.terms() or () for factor in product}
    return links == {Link.DECAY}


def _largest_error(problem: DualProblem, solution: Solution, rows: Rows, count: int) -> float:
    """The largest error in the decision values of about `count` support vectors."""
    origin, support = linear_origin(problem.points), np.flatnonzero(solution.beta)
    sample = support[:: len(support) // count + 1]

    def take(places: Array) -> Rows:
        return rows[problem.ids[places]] if origin is None else rows[problem.ids[places]] - origin

    kernel, is_table = problem.points.kernel, isinstance(problem.points.kernel, Precomputed)
    errors, targets = solution.sums[sample], take(sample)
    for part in np.array_split(support, len(support) * max(len(sample), 256) // 2**18 + 1):
        stop_if_cancelled()
        values = targets[:, problem.ids[part]] if is_table else kernel(targets, take(part))
        errors -= values @ solution.beta[part]
    return float(abs(errors).max(initial=0))


def linear_origin(points: Points) -> Array | None:
    """Find where rows were centred under the linear kernel, which shifts the bias.

    Parameters
    ----------
    points : Points
        The rows, prepared for their kernel.

    Returns
    -------
    ndarray of shape (n_features,) or None
        The point that was subtracted, or None for sparse rows and other kernels.
    """
    origins = getattr(points, "origins", None)
    return origins[0] if origins and isinstance(points.kernel, Linear) else None
