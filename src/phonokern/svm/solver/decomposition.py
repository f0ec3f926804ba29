"""The solver of every `Dual`: SMO on blocks that fit in memory, and matrix products between them.

A block is improved in one of three ways, until no gap is wider than the tolerance:
by SMO on all of it; by solving only the rows that can still move (shrinking); or, if it is
large, by solving a working set of the worst violators. After the last two, the residuals of the
other rows are updated in one pass that needs no cache and runs on all cores.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.compute.points import Points, SparseWeights
from phonokern.svm.solver import duals
from phonokern.svm.solver.duals import LOWER, RIDGE, UPPER, Dual, beta_of
from phonokern.svm.solver.row_cache import RowCache, Tables

_WORKING_SET = 2048
_LONGEST_SCAN = 16384  # rows that SMO may take all at once
_SHRUNK_GAP, _WORKING_GAP = 0.03, 0.25  # a part is solved to this share of the overall gap
_VALUES_PER_SLICE = 4e8  # SMO returns to Python after scanning so many, about 0.1 s
_DEFAULT_MAX_STEPS = 20_000_000  # steps, where no limit is set
_MAX_ROUNDING = 100  # give up when the rounding error is this many times the tolerance
_SMO_SHARE = 0.99  # of the tolerance, so that SMO's rounding does not leave the gap just above it
_IDLE_STEPS = 100_000  # what a run of SMO counts as if it finds no step to take
_LONG_TRAVEL, _RENEWED_GAP = 1e6, 1e-4
_WORTH_A_SAMPLE, _SAMPLED = 2048, 8  # from so many rows on, a nu machine first solves an eighth
_SAMPLE_TOLERANCE = 100  # times the tolerance
LEAST_MARGIN = 1e-12  # nu-SVC has none if nu is too small for the classes' overlap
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
    travel : float
        How far the residuals had to move, which bounds the rounding of each step.
    """

    beta: Array
    sums: Array
    bias: float
    steps: int
    converged: bool
    travel: float


class _Progress(NamedTuple):
    """How far a dual is from its optimum."""

    ranges: list[tuple[float, float]]  # each side's top and bottom gradients
    gap: float
    bias: float
    margin: float  # what nu-SVC's solution is divided by; 1 for the other machines

    @classmethod
    def of(cls, dual: Dual, residual: Array) -> "_Progress":
        found = [duals.gap_and_bias(dual.variables, residual, side) for side in dual.sides]
        gap, first, last = max(top - bottom for top, bottom, _ in found), found[0][2], found[-1][2]
        margin = (last - first) / 2 if dual.is_scaled else 1.0
        return cls([side[:2] for side in found], gap, (first + last) / 2, margin)


class _RowSubset:
    """Some rows of a problem, with their own copy of the variables."""

    def __init__(self, ids: Array, buffer: Array, tables: Tables = (None, None)) -> None:
        self.ids, self.buffer, self.tables = ids, buffer, tables
        self.cache: RowCache | None = None


class DualProblem:
    """The SVM dual on some rows, to be solved for one or more sets of targets and costs.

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

    def solve(
        self, signs: Array, costs: Array, start: Solution | Array | None = None, nu: float = 0.0
    ) -> Solution:
        """Solve the dual of a two-class machine.

        Parameters
        ----------
        signs : ndarray of shape (n_rows,)
            The label of each row, +1 or -1.
        costs : ndarray of shape (n_rows,)
            The penalty C of each row. A row of cost 0 is held out, but still gets its decision
            value.
        start : Solution or ndarray, optional
            A solution for the same signs and other costs, or any estimate of beta.
        nu : float, default=0.0
            The nu of nu-SVC, for which `costs` are weights; 0 asks for C-SVC.

        Returns
        -------
        Solution
            The dual coefficients, the decision values and the bias.
        """
        dual = duals.classification(signs, costs, self.settings.squared_slack, nu)
        if start is None:
            return self.solve_dual(dual)
        beta, before, sums = (
            (start.beta, *start[:2]) if isinstance(start, Solution) else (start, 0, 0)
        )
        if nu:
            _refill(dual, np.argsort(-abs(beta), kind="stable"))
            return self._solve_from(dual, self._sums_of(beta_of(dual.variables)))
        allowed = np.minimum(np.maximum(beta, dual.variables[LOWER]), dual.variables[UPPER])
        beta = _balanced(allowed, signs - sums)
        duals.set_beta(dual.variables, beta)
        return self._solve_from(dual, sums + self._sums_of(beta - before))

    def solve_dual(self, dual: Dual) -> Solution:
        """Solve the dual of any machine.

        Parameters
        ----------
        dual : Dual
            The problem on these rows. Its variables may be changed.

        Returns
        -------
        Solution
            The dual coefficients, the decision values and the bias.
        """
        candidates = [dual]
        if dual.sides != (duals.BOTH,) and len(self.ids) >= _WORTH_A_SAMPLE:
            guess = dual._replace(variables=dual.variables.copy())
            self._start_from_sample(guess)
            # A linear machine's guess can be far worse than none, and is cheap to check.
            candidates = [guess, dual] if self.points.sums_are_cheap else [guess]
        starts = [(own, self._sums_of(beta_of(own.variables))) for own in candidates]
        return self._solve_from(*max(starts, key=lambda start: _objective(*start)))

    def _start_from_sample(self, dual: Dual) -> None:
        """Let a solution on a few rows guess which rows of a nu machine end at their bounds."""
        sample = np.random.default_rng(0).permutation(len(self.ids))[: len(self.ids) // _SAMPLED]
        variables = dual.variables.take(sample, axis=1)
        for side in dual.sides:
            # Each side keeps its sum, so the bounds grow as the rows become fewer.
            capacity = variables[UPPER + side].sum()
            if not capacity:
                return
            variables[UPPER + side] *= dual.variables[UPPER + side].sum() / capacity
            duals.fill_side(
                variables, side, abs(dual.variables[side].sum()), np.arange(len(sample))
            )
        tolerance = _SAMPLE_TOLERANCE * self.settings.tolerance
        settings = replace(self.settings, tolerance=tolerance, max_steps=2 * len(sample))
        problem = DualProblem(
            self.points, self.ids[sample], settings, self._whole.buffer, (None, None)
        )
        beta = problem.solve_dual(Dual(variables, dual.targets[sample], dual.sides)).beta
        self._whole.cache = None  # its memory has been overwritten
        (support,) = beta.nonzero()
        residual = dual.targets - self._sums(problem.ids[support], beta[support], self.ids)
        order = np.argsort(residual, kind="stable")
        _refill(dual, order[::-1].copy(), order)

    def _solve_from(self, dual: Dual, sums: Array) -> Solution:
        ridge = dual.variables[RIDGE]
        residual = dual.targets - sums - ridge * beta_of(dual.variables)
        limit, tolerance = self.settings.max_steps, self.settings.tolerance
        self._steps_left = allowed = (
            max(_DEFAULT_MAX_STEPS, 200 * len(residual)) if limit is None else limit
        )
        first = _Progress.of(dual, residual)
        if self.points.dtype == np.float32 and first.gap > _LONG_TRAVEL * tolerance:
            # The first steps round away more than the tolerance, so the residuals are renewed.
            self._optimise(
                self._whole, dual, residual, first.gap * _RENEWED_GAP, first._replace(margin=1.0)
            )
            beta = beta_of(dual.variables)
            residual = dual.targets - self._sums_of(beta) - ridge * beta
            first = _Progress.of(dual, residual)
        progress = self._optimise(self._whole, dual, residual, tolerance, first)
        steps, converged = allowed - self._steps_left, _is_solved(progress, tolerance)
        if self.points.count <= POLISH_ROWS and limit is None:
            self._steps_left, tolerance = POLISH_STEPS, min(tolerance, POLISH_TOLERANCE)
            progress = self._optimise(self._whole, dual, residual, tolerance, progress)
        beta, scale = beta_of(dual.variables), 1.0
        sums = dual.targets - residual - ridge * beta
        if dual.is_scaled:
            scale = max(progress.margin, progress.gap, LEAST_MARGIN)
            converged &= scale == progress.margin
        travel = max(first.gap, 0) / scale
        return Solution(beta / scale, sums / scale, progress.bias / scale, steps, converged, travel)

    def _sums_of(self, beta: Array) -> Array:
        """The kernel sums of some coefficients, for all rows."""
        (used,) = beta.nonzero()
        if not len(used):
            return np.zeros(len(beta))
        cache = None if self.points.sums_are_cheap else self._whole.cache
        sums = cache.sums(used, beta[used]) if cache else None
        return self._sums(self.ids[used], beta[used], self.ids) if sums is None else sums

    def _sums(self, sources: Array, weights: Array, targets: Array) -> Array:
        sums = self.points.sums(sources, SparseWeights.column(weights), self.points, targets)
        return sums.ravel()[: len(targets)]

    def _optimise(
        self, block: _RowSubset, dual: Dual, residual: Array, tolerance: float, now: _Progress
    ) -> _Progress:
        """Improve `dual` and `residual` in place, from how they stand `now`."""
        size, held = len(residual), self.settings.cache_bytes // self.points.dtype.itemsize
        fits = size <= _WORKING_SET or (size <= _LONGEST_SCAN and size * _rows_needed(dual) <= held)
        if fits:
            now = self._smo(block, dual, residual, tolerance, now)
        recent = np.empty(0, np.int64)
        while not (
            _is_solved(now, tolerance)
            or self._steps_left <= 0
            or self._rounding_dominates(beta_of(dual.variables))
        ):
            stop_if_cancelled()
            violations = [
                line
                for side, (top, bottom) in zip(dual.sides, now.ranges, strict=True)
                for line in duals.violations(dual.variables, residual, side, top, bottom)
            ]
            can_move = np.logical_or.reduce([line >= 0 for line in violations])
            chosen, share = np.flatnonzero(can_move), _SHRUNK_GAP
            if len(chosen) > size // 2 or not self.settings.shrinking:
                if fits:
                    now = self._smo(block, dual, residual, tolerance, now)
                    continue
                chosen, recent = _working_set(violations, recent)
                share = _WORKING_GAP
            goal = max(tolerance * max(now.margin, 1), share * now.gap)
            self._solve_part(block, dual, residual, chosen, goal, now)
            now = _Progress.of(dual, residual)
        return now

    def _rounding_dominates(self, beta: Array) -> bool:
        """Whether rounding has grown so far past the tolerance that more steps are useless."""
        # In float64 there is no finer precision to retry in, so use the less pessimistic scale.
        finest = self.points.dtype == np.float64
        scale = abs(self.points.diagonal).max() if finest else self.points.magnitude
        return (
            rounding_error(self.points.dtype, scale, beta) > _MAX_ROUNDING * self.settings.tolerance
        )

    def _smo(
        self, block: _RowSubset, dual: Dual, residual: Array, tolerance: float, now: _Progress
    ) -> _Progress:
        """Run SMO for a while: long enough to repay the kernel values that shrinking recomputes."""
        size = len(residual)
        steps = max(int(size * max(2, self.points.cost / 30)), 5000)
        block.cache = block.cache or RowCache(
            self.points, block.ids, block.buffer[: len(block.buffer) * 7 // 8], block.tables
        )
        steps = min(steps, self._steps_left, int(_VALUES_PER_SLICE / size) + 1)
        bias = now.bias if math.isfinite(now.bias) else 0.0
        goal = _SMO_SHARE * tolerance * max(now.margin, 1)
        taken = block.cache.optimise(dual, residual, bias, goal, steps)
        # A gap that rounding hides from SMO must not make the callers loop for ever.
        self._steps_left -= taken or (0 if _is_solved(now, tolerance) else _IDLE_STEPS)
        return _Progress.of(dual, residual)

    def _solve_part(
        self,
        block: _RowSubset,
        dual: Dual,
        residual: Array,
        chosen: Array,
        tolerance: float,
        now: _Progress,
    ) -> None:
        buffer = block.buffer[len(block.cache.values) :] if block.cache else block.buffer
        variables, part_residual = dual.variables.take(chosen, axis=1), residual[chosen]
        part, before = Dual(variables, dual.targets[chosen], dual.sides), beta_of(variables)
        subset = _RowSubset(block.ids[chosen], buffer)
        self._optimise(subset, part, part_residual, tolerance, now._replace(margin=1.0))
        change = beta_of(variables) - before
        dual.variables[:2, chosen], residual[chosen] = variables[:2], part_residual
        moved, others = np.flatnonzero(change), np.ones(len(residual), bool)
        others[chosen] = False
        residual[others] -= self._sums(block.ids[chosen[moved]], change[moved], block.ids[others])


def _is_solved(progress: _Progress, tolerance: float) -> bool:
    """A margin above 1 shrinks nu-SVC's errors when the solution is divided by it."""
    return not progress.gap > tolerance * max(progress.margin, 1)


def _rows_needed(dual: Dual) -> int:
    """Guess how many kernel rows SMO will ask for: with two classes, the smaller one limits it."""
    smaller = np.count_nonzero(dual.variables[[UPPER, LOWER]], axis=1).min()
    return min(2 * smaller or len(dual.targets), len(dual.targets))


def _objective(dual: Dual, sums: Array) -> float:
    return float(beta_of(dual.variables) @ (dual.targets - sums / 2))


def _refill(dual: Dual, *orders: Array) -> None:
    """Give each side's sum to the rows that come first in its order, or in the only one."""
    for side in dual.sides:
        total = abs(dual.variables[side].sum())
        duals.fill_side(dual.variables, side, total, orders[side % len(orders)])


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


def _working_set(violations: list[Array], recent: Array) -> tuple[Array, Array]:
    """Choose the rows that most violate optimality, and keep those new to the last set.

    Returns the working set, and its new rows to pass as `recent` next time.
    """
    taken = np.zeros(len(violations[0]), bool)
    taken[recent] = True
    each = (_WORKING_SET - len(recent)) // len(violations)
    fresh = []
    for line in violations:
        rows = np.flatnonzero((line >= 0) & ~taken)
        if len(rows) > each:
            rows = rows[np.argpartition(-line[rows], each)[:each]]
        taken[rows] = True
        fresh.append(rows)
    kept = _WORKING_SET // 2 // len(violations)
    return np.flatnonzero(taken), np.concatenate([rows[:kept] for rows in fresh])


def _balanced(beta: Array, residual: Array) -> Array:
    """Bring the sum of beta to 0, by shrinking first the rows whose gradient most favours it."""
    excess = beta.sum()
    sign = np.sign(excess)
    (rows,) = (sign * beta > 0).nonzero()
    rows = rows[(sign * residual[rows]).argsort(kind="stable")]
    sizes = sign * beta[rows]
    beta[rows] -= sign * np.minimum(np.maximum(abs(excess) - (sizes.cumsum() - sizes), 0), sizes)
    return beta
