"""The two-class solver: SMO on blocks that fit in memory, and matrix products between them.

A block is improved in one of three ways, until no gap is wider than the tolerance:
by SMO on all of it; by solving only the rows that can still move (shrinking); or, if it is
large, by solving a working set of the worst violators. After the last two, the residuals of the
other rows are updated in one pass that needs no cache and runs on all cores.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.compute.points import Points, SparseWeights
from phonokern.svm.solver.row_cache import RowCache, Tables
from phonokern.svm.solver.smo import BETA, LOWER, RIDGE, UPPER, gap_and_bias, new_dual

_WORKING_SET = 2048
_SHRUNK_GAP, _WORKING_GAP = 0.03, 0.25  # a part is solved to this share of the overall gap
_VALUES_PER_SLICE = 4e8  # SMO returns to Python after scanning so many, about 0.1 s
_DEFAULT_MAX_STEPS = 20_000_000  # steps, where no limit is set
_MAX_ROUNDING = 100  # give up when the rounding error is this many times the tolerance
POLISH_ROWS = 64  # problems this small are solved on to POLISH_TOLERANCE, as that costs little
POLISH_TOLERANCE, POLISH_STEPS = 1e-11, 20_000


@dataclass(frozen=True)
class SolverSettings:
    """The tolerance and limits of the solver.

    Parameters
    ----------
    tolerance : float, default=0.001
        It stops when the optimality conditions are violated by no more than this.
    cache_bytes : int, default=200 * 2 ** 20
        The memory for kernel values.
    max_steps : int, optional
        The most iterations; by default it gives up only after millions.
    shrinking : bool, default=True
        Whether to set aside, for a time, the rows that cannot move.
    squared_slack : bool, default=False
        Whether the loss is the squared hinge.
    """

    tolerance: float = 1e-3
    cache_bytes: int = 200 * 2**20
    max_steps: int | None = None
    shrinking: bool = True
    squared_slack: bool = False


class Solution(NamedTuple):
    """The solution of a `DualProblem`.

    Parameters
    ----------
    beta : ndarray of shape (n_rows,)
        The dual coefficients, y * alpha.
    sums : ndarray of shape (n_rows,)
        Each row's decision value without the bias.
    bias : float
        The bias of the decision function.
    steps : int
        The number of iterations.
    converged : bool
        Whether the tolerance was reached.
    """

    beta: Array
    sums: Array
    bias: float
    steps: int
    converged: bool


class _RowSubset:
    """Some rows of a problem, with their own copy of the variables."""

    def __init__(self, ids: Array, buffer: Array, tables: Tables = (None, None)) -> None:
        self.ids, self.buffer, self.tables = ids, buffer, tables
        self.cache: RowCache | None = None


class DualProblem:
    """The SVM dual on some rows, to be solved for one or more sets of signs and costs.

    Parameters
    ----------
    points : Points
        The rows, prepared for their kernel.
    ids : ndarray of shape (n_rows,)
        The numbers of the rows that take part.
    settings : SolverSettings
        The solver's tolerance and limits.
    buffer : ndarray
        Flat memory for kernel rows, which stay cached from one solution to the next.
    tables : (ndarray or None, ndarray or None)
        The kernel matrices among the first rows and among the last, where known.
    """

    def __init__(
        self, points: Points, ids: Array, settings: SolverSettings, buffer: Array, tables: Tables
    ) -> None:
        self.points, self.ids, self.settings = points, ids, settings
        self._whole = _RowSubset(ids, buffer, tables)
        self._steps_left = 0

    def solve(self, signs: Array, costs: Array, start: Solution | Array | None = None) -> Solution:
        """Solve the dual.

        Parameters
        ----------
        signs : ndarray of shape (n_rows,)
            The label of each row, +1 or -1.
        costs : ndarray of shape (n_rows,)
            The penalty C of each row. A row of cost 0 is held out, but still gets its decision
            value.
        start : Solution or ndarray, optional
            A solution for the same signs and other costs, or any estimate of beta.

        Returns
        -------
        Solution
            The dual coefficients, the decision values and the bias.
        """
        dual = new_dual(signs, costs, self.settings.squared_slack)
        if start is None:
            residual = signs.copy()
        else:
            residual = signs - self._resume(dual, signs, start) - dual[RIDGE] * dual[BETA]
        limit, tolerance = self.settings.max_steps, self.settings.tolerance
        self._steps_left = allowed = (
            max(_DEFAULT_MAX_STEPS, 200 * len(costs)) if limit is None else limit
        )
        gap, bias = self._optimise(self._whole, dual, residual, tolerance)
        steps = allowed - self._steps_left
        if self.points.count <= POLISH_ROWS and limit is None:
            self._steps_left = POLISH_STEPS
            _, bias = self._optimise(self._whole, dual, residual, min(tolerance, POLISH_TOLERANCE))
        sums = signs - residual - dual[RIDGE] * dual[BETA]
        return Solution(dual[BETA], sums, bias, steps, converged=not gap > tolerance)

    def _resume(self, dual: Array, signs: Array, start: Solution | Array) -> Array:
        """Set beta as near to `start` as is allowed, and return its kernel sums."""
        initial_beta, before, sums = (
            (start.beta, *start[:2]) if isinstance(start, Solution) else (start, 0, 0)
        )
        allowed = np.minimum(np.maximum(initial_beta, dual[LOWER]), dual[UPPER])
        dual[BETA] = beta = _balanced(allowed, signs - sums)
        change = beta - before
        (moved,) = change.nonzero()
        cache = None if self.points.sums_are_cheap else self._whole.cache
        shift = cache.sums(moved, change[moved]) if cache else None
        if shift is None:
            shift = self._sums(self.ids[moved], change[moved], self.ids)
        return sums + shift

    def _sums(self, sources: Array, weights: Array, targets: Array) -> Array:
        sums = self.points.sums(sources, SparseWeights.column(weights), self.points, targets)
        return sums.ravel()[: len(targets)]

    def _optimise(
        self, block: _RowSubset, dual: Array, residual: Array, tolerance: float
    ) -> tuple[float, float]:
        """Improve `dual` and `residual` in place; return the gap that is left and the bias."""
        size, held = len(residual), self.settings.cache_bytes // self.points.dtype.itemsize
        fits = size <= _WORKING_SET or (size <= 4 * _WORKING_SET and size * size <= held)
        if fits:
            self._smo(block, dual, residual, tolerance)
        recent = np.empty(0, np.int64)
        while True:
            top, bottom, bias = gap_and_bias(dual, residual)
            if (
                not top - bottom > tolerance
                or self._steps_left <= 0
                or self._rounding_dominates(dual[BETA])
            ):
                return top - bottom, bias
            stop_if_cancelled()
            rising = (dual[BETA] < dual[UPPER]) & (residual >= bottom)
            falling = (dual[BETA] > dual[LOWER]) & (residual <= top)
            chosen, share = np.flatnonzero(rising | falling), _SHRUNK_GAP
            if len(chosen) > size // 2 or not self.settings.shrinking:
                if fits:
                    self._smo(block, dual, residual, tolerance)
                    continue
                chosen, recent = _working_set(residual, rising, falling, recent)
                share = _WORKING_GAP
            self._solve_part(block, dual, residual, chosen, max(tolerance, share * (top - bottom)))

    def _rounding_dominates(self, beta: Array) -> bool:
        """Whether rounding has grown so far past the tolerance that more steps are useless."""
        # In float64 there is no finer precision to retry in, so use the less pessimistic scale.
        finest = self.points.dtype == np.float64
        scale = abs(self.points.diagonal).max() if finest else self.points.magnitude
        return (
            rounding_error(self.points.dtype, scale, beta) > _MAX_ROUNDING * self.settings.tolerance
        )

    def _smo(self, block: _RowSubset, dual: Array, residual: Array, tolerance: float) -> None:
        """Run SMO for a while: long enough to repay the kernel values that shrinking recomputes."""
        size = len(residual)
        steps = max(int(size * max(2, self.points.cost / 30)), 5000)
        block.cache = block.cache or RowCache(
            self.points, block.ids, block.buffer[: len(block.buffer) * 7 // 8], block.tables
        )
        steps = min(steps, self._steps_left, int(_VALUES_PER_SLICE / size) + 1)
        self._steps_left -= block.cache.optimise(dual, residual, tolerance, steps)

    def _solve_part(
        self, block: _RowSubset, dual: Array, residual: Array, chosen: Array, tolerance: float
    ) -> None:
        buffer = block.buffer[len(block.cache.values) :] if block.cache else block.buffer
        part, part_residual = dual.take(chosen, axis=1), residual[chosen]
        self._optimise(_RowSubset(block.ids[chosen], buffer), part, part_residual, tolerance)
        change = part[BETA] - dual[BETA, chosen]
        dual[BETA, chosen], residual[chosen] = part[BETA], part_residual
        moved, others = np.flatnonzero(change), np.ones(len(residual), bool)
        others[chosen] = False
        residual[others] -= self._sums(block.ids[chosen[moved]], change[moved], block.ids[others])


def rounding_error(dtype: Any, magnitude: float, beta: Array) -> float:
    """Estimate, generously, the rounding error of a decision value.

    Parameters
    ----------
    dtype : dtype
        The precision of the kernel values.
    magnitude : float
        A kernel value's rounding error, in multiples of the machine epsilon.
    beta : ndarray of shape (n_rows,)
        The dual coefficients.

    Returns
    -------
    float
        The absolute error.
    """
    return (2.0**-24 if dtype.itemsize == 4 else 2.0**-53) * magnitude * math.sqrt(beta @ beta)


def _working_set(
    residual: Array, rising: Array, falling: Array, recent: Array
) -> tuple[Array, Array]:
    """Choose the rows that most violate optimality, and keep those new to the last set.

    Returns the working set, and its new rows to pass as `recent` next time.
    """
    taken = np.zeros(len(residual), bool)
    taken[recent] = True
    each = (_WORKING_SET - len(recent)) // 2
    fresh = []
    for able, sign in ((rising, -1), (falling, 1)):
        rows = np.flatnonzero(able & ~taken)
        if len(rows) > each:
            rows = rows[np.argpartition(sign * residual[rows], each)[:each]]
        taken[rows] = True
        fresh.append(rows)
    half = _WORKING_SET // 4
    return np.flatnonzero(taken), np.concatenate([rows[:half] for rows in fresh])


def _balanced(beta: Array, residual: Array) -> Array:
    """Bring the sum of beta to 0, by shrinking first the rows whose gradient most favours it."""
    excess = beta.sum()
    sign = np.sign(excess)
    (rows,) = (sign * beta > 0).nonzero()
    rows = rows[(sign * residual[rows]).argsort(kind="stable")]
    sizes = sign * beta[rows]
    beta[rows] -= sign * np.minimum(np.maximum(abs(excess) - (sizes.cumsum() - sizes), 0), sizes)
    return beta
