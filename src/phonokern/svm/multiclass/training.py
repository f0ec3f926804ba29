"""Trains a one-vs-one or one-vs-rest machine, with its sigmoids if they are wanted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.compute.points import SparseWeights
from phonokern.svm.kernels.base import Kernel, Precomputed, Rows
from phonokern.svm.multiclass.calibration import held_out_masks, held_out_sigmoid, pooled
from phonokern.svm.multiclass.expansion import Expansion
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine
from phonokern.svm.multiclass.results import ResultTable, SubproblemResult
from phonokern.svm.multiclass.small_pairs import solve_small_pairs
from phonokern.svm.multiclass.subproblems import (
    BinarySubproblem,
    Scheduler,
    Subproblems,
    SubproblemSolver,
    TrainingRows,
)
from phonokern.svm.solver.decomposition import DualProblem, SolverSettings
from phonokern.svm.solver.precision import (
    embed_for_training,
    fastest_points,
    linear_origin,
)

Plan = Sequence[tuple[Kernel, Subproblems]]
WarmStart = tuple[Array, Array]  # row numbers, and a guess at their beta
_MOST_WARM_STARTS = 100  # among more, the small pairs are sooner solved afresh, in bulk


@dataclass(eq=False)
class TrainingResult:
    """A trained machine, with the facts about its training that `SVC` reports.

    Parameters
    ----------
    machine : Machine
        The predictor.
    support : ndarray of shape (n_SV,)
        The training rows that any score uses, class by class.
    labels : ndarray of shape (n_SV,)
        Their class numbers.
    vectors : {ndarray, sparse matrix} of shape (n_SV, n_features)
        The rows themselves.
    weights : SparseWeights
        Their dual coefficients, of shape (n_SV, n_scores).
    steps : ndarray of shape (n_scores,)
        The iterations that each score took.
    converged : ndarray of shape (n_scores,)
        Whether each reached the tolerance.
    accurate : ndarray of shape (n_scores,)
        Whether its rounding errors stayed within the tolerance.
    """

    machine: Machine
    support: Array
    labels: Array
    vectors: Rows
    weights: SparseWeights
    steps: Array
    converged: Array
    accurate: Array

    @property
    def is_solved(self) -> bool:
        """Whether every score reached the tolerance, rounding errors included."""
        return bool((self.converged & self.accurate).all())

    def starts(self, rows: int) -> list[WarmStart]:
        """Turn the solution into a warm start for another training.

        Parameters
        ----------
        rows : int
            The number of rows in that training. Support vectors beyond them are left out.

        Returns
        -------
        list of (ndarray, ndarray)
            For each score, the row numbers and their dual coefficients.
        """
        sources = self.support[self.weights.sources]
        kept = np.flatnonzero(sources < rows)
        order = kept[np.argsort(self.weights.outputs[kept], kind="stable")]
        ends = np.searchsorted(self.weights.outputs[order], np.arange(1, self.weights.width))
        return [(sources[part], self.weights.values[part]) for part in np.split(order, ends)]


def train(
    data: TrainingRows,
    plan: Plan,
    settings: SolverSettings,
    folds: Array | None = None,
    starts: Sequence[WarmStart] | None = None,
) -> TrainingResult:
    """Train a one-vs-one or one-vs-rest machine.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    plan : sequence of (Kernel, Subproblems)
        The binary subproblems, grouped by kernel.
    settings : SolverSettings
        The solver's tolerance and limits.
    folds : ndarray of shape (n_rows,), optional
        What `calibration_folds` gave; None fits no sigmoids.
    starts : sequence of WarmStart, optional
        For each score, the row numbers and dual coefficients to start from.

    Returns
    -------
    TrainingResult
        The machine, with a score for each subproblem.
    """
    solve = partial(solve_binary, folds=folds, starts=starts)
    is_warm = starts is not None and len(starts) <= _MOST_WARM_STARTS
    small = None if is_warm else partial(solve_small_pairs, folds=folds)
    parts = [solve_subproblems(data, *group, settings, solve, small) for group in plan]
    kind = Machine if plan[0][1][0].second is None else PairwiseMachine
    return assemble(kind, data, parts, folds)


class KernelGroup(NamedTuple):
    """The scores of a machine that share a kernel.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    results : ResultTable
        The result behind each score.
    precision : {np.float32, np.float64}, default=np.float64
        The precision of the kernel values.
    origin : ndarray of shape (n_features,), optional
        The point on which the rows were centred, under the linear kernel.
    """

    kernel: Kernel
    results: ResultTable
    precision: Any = np.float64
    origin: Array | None = None


def solve_subproblems(
    data: TrainingRows,
    kernel: Kernel,
    subproblems: Subproblems,
    settings: SolverSettings,
    solve: SubproblemSolver[list[SubproblemResult]],
    solve_small: Callable[[Scheduler, Subproblems], list[ResultTable]] | None = None,
) -> KernelGroup:
    """Solve in float32 where that may suffice, and again in float64 where it did not.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    kernel : Kernel
        The kernel.
    subproblems : Subproblems
        The binary subproblems to solve.
    settings : SolverSettings
        The solver's tolerance and limits.
    solve : callable
        Solves one subproblem, as `Scheduler.run` calls it, and returns one result or more.
    solve_small : callable, optional
        Solves those that it can in bulk, first; see `solve_small_pairs`.

    Returns
    -------
    KernelGroup
        The results, and the precision that a machine made of them needs. Those of one subproblem
        are adjacent, and in the order that `solve` gave.
    """

    def solved(scheduler: Scheduler, wanted: Subproblems) -> ResultTable:
        tables = solve_small(scheduler, wanted) if solve_small else []
        if tables:
            done = np.concatenate([table.numbers for table in tables])
            wanted = wanted.select(~np.isin(wanted.numbers, done))
        if len(wanted):
            found = scheduler.run(solve, wanted)
            tables.append(ResultTable.of((n, own) for n in sorted(found) for own in found[n]))
        return ResultTable.joined(tables)

    least_cost = subproblems.costs.min() * data.weights.max()
    points, left = fastest_points(kernel, data.rows, least_cost, settings)
    results = solved(Scheduler(data, points, left), subproblems)
    if points.dtype == np.float32 and not results.accurate.all():
        del points
        points, left = embed_for_training(kernel, data.rows, np.float64, settings)
        inaccurate = results.numbers[~results.accurate]
        again = subproblems.select(np.isin(subproblems.numbers, inaccurate))
        kept = results.select(~np.isin(results.numbers, inaccurate))
        results = ResultTable.joined([kept, solved(Scheduler(data, points, left), again)])
    return KernelGroup(kernel, results, points.dtype, linear_origin(points))


def assemble(
    kind: type[Machine], data: TrainingRows, parts: list[KernelGroup], folds: Array | None = None
) -> TrainingResult:
    """Join the results of subproblems into one machine.

    Parameters
    ----------
    kind : type
        `Machine` or a subclass.
    data : TrainingRows
        The training rows, with their classes and weights.
    parts : list of KernelGroup
        The results, grouped by kernel.
    folds : ndarray of shape (n_rows,), optional
        The folds on which their sigmoids were fitted, if they were.

    Returns
    -------
    TrainingResult
        The machine, and the facts about its training.
    """
    results = ResultTable.joined([part.results for part in parts])
    width, expansions = len(results.numbers), []
    order = np.empty(width, np.int64)
    order[results.numbers] = np.arange(width)
    bias = results.bias[order].astype(np.float64)
    for part in parts:
        support, vectors, weights = _support_vectors(data, part.kernel, part.results, width)
        expansions.append(Expansion(part.kernel, vectors, weights, part.precision))
        if part.origin is not None:
            bias -= part.origin @ expansions[-1].normals
    if len(parts) > 1:
        support, vectors, weights = _support_vectors(data, parts[0].kernel, results, width)
    sigmoids = None
    if folds is not None:
        sigmoids = pooled(results.sigmoids[order], folds, data, kind is PairwiseMachine)
    machine = kind(data.sizes, data.rows.shape[1], expansions, bias, sigmoids)
    reports = results.steps[order], results.converged[order], results.accurate[order]
    return TrainingResult(machine, support, data.labels[support], vectors, weights, *reports)


def _support_vectors(
    data: TrainingRows, kernel: Kernel, results: ResultTable, width: int
) -> tuple[Array, Rows, SparseWeights]:
    used = np.zeros(len(data.labels), bool)
    used[results.support] = True
    ordered = np.concatenate(data.members)
    support = ordered[used[ordered]]
    position = np.empty(len(data.labels), np.int64)
    position[support] = np.arange(len(support))
    outputs = np.repeat(results.numbers, results.counts)
    weights = SparseWeights.of_entries(
        position[results.support], outputs, results.beta, (len(support), width)
    )
    vectors = support[:, None] if isinstance(kernel, Precomputed) else data.rows[support]
    return support, vectors, weights


def degenerate_result(signs: Array) -> SubproblemResult | None:
    """Answer a degenerate problem, in which one side has no rows.

    Parameters
    ----------
    signs : ndarray of shape (n_rows,)
        The label of each row, +1 or -1.

    Returns
    -------
    SubproblemResult or None
        A constant decision for the side that has rows, or None if both have some.
    """
    if abs(signs.sum()) < len(signs):
        return None
    return SubproblemResult(
        np.empty(0, np.int64), signs[:0], np.sign(signs.sum()), sigmoid=(-20.0, 0.0)
    )


def _start_on_rows(start: WarmStart, ids: Array, rows: int) -> Array:
    """The coefficient of each of a subproblem's rows, or 0 where `start` has none."""
    beta = np.zeros(rows)
    beta[start[0]] = start[1]
    return beta[ids]


def solve_binary(
    subproblem: BinarySubproblem,
    problem: DualProblem,
    signs: Array,
    data: TrainingRows,
    folds: Array | None = None,
    starts: Sequence[WarmStart] | None = None,
) -> list[SubproblemResult]:
    """Solve one subproblem for `Scheduler.run`; `folds` and `starts` are those of `train`."""
    if result := degenerate_result(signs):
        return [result]
    ids, costs = problem.ids, subproblem.cost * data.weights[problem.ids]
    initial_beta = (
        _start_on_rows(starts[subproblem.number], ids, len(data.labels)) if starts else None
    )
    solution = problem.solve(signs, costs, initial_beta, subproblem.nu)
    result = SubproblemResult.of(problem, solution, data.rows)
    if folds is None or (not result.accurate and problem.points.dtype == np.float32):
        return [result]
    scores, folds = solution.sums + solution.bias, folds[ids]
    for held in held_out_masks(folds):
        rest = problem.solve(signs, np.where(held, 0, costs), solution, subproblem.nu)
        scores[held] = rest.sums[held] + rest.bias
    return [result._replace(sigmoid=held_out_sigmoid(scores, signs, data.weights[ids], folds))]
