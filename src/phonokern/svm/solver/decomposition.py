"""The two-class solver: SMO on blocks that fit in memory, and matrix products between them.

A block is improved in one of three ways, until no gap is wider than the tolerance:
by SMO on all of it; by solving only the rows that can still move (shrinking); or, if it is
large, by solving a working set of the worst rows. After the last two, the other rows catch up
in one pass that needs no cache and runs on all cores.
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
_SHRUNK_GAP, _WORKING_GAP = 0.03, 0.25  # a part is solved to this share of the whole's gap
_VALUES_PER_SLICE = 4e8  # SMO returns to Python after scanning so many, about 0.1 s
_DEFAULT_MAX_STEPS = 20_000_000  # steps, where no limit is set
_MAX_ROUNDING = 100  # tolerances
POLISH_ROWS = 64  # so few rows are solved to the last digits, which costs nothing
POLISH_TOLERANCE, POLISH_STEPS = 1e-11, 20_000


@dataclass(frozen=True)
class SolverSettings:
    tolerance: float = 1e-3
    cache_bytes: int = 200 * 2**20
    max_steps: int | None = None
    shrinking: bool = True
    squared_slack: bool = False


class Solution(NamedTuple):
    beta: Array  # y * alpha
    sums: Array  # each row's decision value, less the bias
    bias: float
    steps: int
    converged: bool


class _RowSubset:
    """Some rows of a problem, with their own copy of the variables."""

    def __init__(self, ids: Array, buffer: Array, tables: Tables = (None, None)) -> None:
        self.ids, self.buffer, self.tables = ids, buffer, tables
        self.cache: RowCache | None = None


class DualProblem:
    """Rows `ids` of `points`, to be solved for one or more sets of signs and costs.

    Kernel rows stay in `buffer` from one solution to the next.
    """

    def __init__(
        self, points: Points, ids: Array, settings: SolverSettings, buffer: Array, tables: Tables
    ) -> None:
        self.points, self.ids, self.settings = points, ids, settings
        self._whole = _RowSubset(ids, buffer, tables)
        self._steps_left = 0

    def solve(self, signs: Array, costs: Array, start: Solution | Array | None = None) -> Solution:
        """A row of cost 0 is held out, and its score is had for nothing.

        `start` is a solution for the same signs and other costs, or any guess at beta.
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
        # The bound is too gloomy to give up on where no finer precision remains to be tried.
        finest = self.points.dtype == np.float64
        scale = abs(self.points.diagonal).max() if finest else self.points.magnitude
        return (
            rounding_error(self.points.dtype, scale, beta) > _MAX_ROUNDING * self.settings.tolerance
        )

    def _smo(self, block: _RowSubset, dual: Array, residual: Array, tolerance: float) -> None:
        """One slice: long enough to be worth the kernel values that shrinking would recompute."""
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
    """A generous estimate of what rounding does to a decision value."""
    return (2.0**-24 if dtype.itemsize == 4 else 2.0**-53) * magnitude * math.sqrt(beta @ beta)


def _working_set(
    residual: Array, rising: Array, falling: Array, recent: Array
) -> tuple[Array, Array]:
    """The worst rows of each direction, joined by the newcomers of the last working set."""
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
    """Bring the sum of beta to 0, by moving the rows that are keenest to go towards 0."""
    excess = beta.sum()
    sign = np.sign(excess)
    (rows,) = (sign * beta > 0).nonzero()
    rows = rows[(sign * residual[rows]).argsort(kind="stable")]
    sizes = sign * beta[rows]
    beta[rows] -= sign * np.minimum(np.maximum(abs(excess) - (sizes.cumsum() - sizes), 0), sizes)
    return beta
