"""Trains a one-vs-one or one-vs-rest machine, with its sigmoids if they are wanted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.compute.points import SparseWeights
from phonokern.svm.kernels.base import Kernel, Precomputed, Rows
from phonokern.svm.multiclass.calibration import held_out_sigmoid
from phonokern.svm.multiclass.expansion import Expansion
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine
from phonokern.svm.multiclass.subproblems import BinarySubproblem, Scheduler, TrainingRows
from phonokern.svm.solver.decomposition import DualProblem, Solution, SolverSettings
from phonokern.svm.solver.precision import (
    embed_for_training,
    fastest_points,
    is_accurate,
    linear_origin,
)

Plan = Sequence[tuple[Kernel, list[BinarySubproblem]]]
WarmStart = tuple[Array, Array]  # row numbers, and a guess at their beta


class SubproblemResult(NamedTuple):
    """The solution of one binary subproblem, reduced to its support vectors.

    Parameters
    ----------
    support : ndarray of shape (n_SV,)
        Their training row numbers.
    beta : ndarray of shape (n_SV,)
        Their dual coefficients, y * alpha.
    bias : float
        The bias of the decision function.
    steps : int, default=0
        The number of iterations.
    converged : bool, default=True
        Whether the solver reached the tolerance.
    accurate : bool, default=True
        Whether rounding errors stayed within the tolerance.
    sigmoid : (float, float), default=(0.0, 0.0)
        The (a, b) of Platt's sigmoid, if one was fitted.
    """

    support: Array
    beta: Array
    bias: float
    steps: int = 0
    converged: bool = True
    accurate: bool = True
    sigmoid: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, problem: DualProblem, solution: Solution, rows: Rows) -> "SubproblemResult":
        """Keep the support vectors of a solution, and check its rounding.

        Parameters
        ----------
        problem : DualProblem
            The problem that was solved.
        solution : Solution
            Its solution.
        rows : ndarray or sparse matrix
            The original rows, to check the kernel values against.

        Returns
        -------
        SubproblemResult
            The result, without a sigmoid.
        """
        (support,) = solution.beta.nonzero()
        figures = solution.bias, solution.steps, solution.converged
        accurate = is_accurate(problem, solution, rows)
        return cls(problem.ids[support], solution.beta[support], *figures, accurate)


class SolvedSubproblems(NamedTuple):
    """What `solve_subproblems` returns.

    Parameters
    ----------
    results : dict[int, list[SubproblemResult]]
        The results of each subproblem, by its number.
    precision : {np.float32, np.float64}
        The precision of the kernel values.
    origin : ndarray of shape (n_features,) or None
        The point on which the rows were centred, under the linear kernel.
    """

    results: dict[int, list[SubproblemResult]]
    precision: Any
    origin: Array | None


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
    plan : sequence of (Kernel, list of BinarySubproblem)
        The binary subproblems, grouped by kernel.
    settings : SolverSettings
        The solver's tolerance and limits.
    folds : ndarray of shape (n_rows,), optional
        The fold in which each row is held out to fit the sigmoids; None fits no sigmoids.
    starts : sequence of WarmStart, optional
        For each score, the row numbers and dual coefficients to start from.

    Returns
    -------
    TrainingResult
        The machine, with a score for each subproblem.
    """
    solve = partial(_solve_subproblem, folds=folds, starts=starts)
    parts = []
    for kernel, subproblems in plan:
        solved = solve_subproblems(data, kernel, subproblems, settings, solve)
        results = {number: result for number, (result,) in solved.results.items()}
        parts.append(KernelGroup(kernel, results, solved.precision, solved.origin))
    kind = Machine if plan[0][1][0].second is None else PairwiseMachine
    return assemble(kind, data, parts, calibrated=folds is not None)


def solve_subproblems(
    data: TrainingRows,
    kernel: Kernel,
    subproblems: list[BinarySubproblem],
    settings: SolverSettings,
    solve: Callable[[BinarySubproblem, DualProblem, Array, TrainingRows], list[SubproblemResult]],
) -> SolvedSubproblems:
    """Solve in float32 where that may suffice, and again in float64 where it did not.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    kernel : Kernel
        The kernel.
    subproblems : list of BinarySubproblem
        The binary subproblems to solve.
    settings : SolverSettings
        The solver's tolerance and limits.
    solve : callable
        Solves one subproblem, as `Scheduler.run` calls it, and returns one result or more.

    Returns
    -------
    SolvedSubproblems
        The results, and the precision that a machine made of them needs.
    """
    least_cost = min(subproblem.cost for subproblem in subproblems) * data.weights.max()
    points, solver_settings = fastest_points(kernel, data.rows, least_cost, settings)
    results = Scheduler(data, points, solver_settings).run(solve, subproblems)
    inaccurate = [
        c for c in subproblems if not all(result.accurate for result in results[c.number])
    ]
    if inaccurate and points.dtype == np.float32:
        del points
        points, solver_settings = embed_for_training(kernel, data.rows, np.float64, settings)
        results |= Scheduler(data, points, solver_settings).run(solve, inaccurate)
    return SolvedSubproblems(results, points.dtype, linear_origin(points))


class KernelGroup(NamedTuple):
    """The scores of a machine that share a kernel.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    results : dict[int, SubproblemResult]
        The result behind each score, by the number of the score.
    precision : {np.float32, np.float64}, default=np.float64
        The precision of the kernel values.
    origin : ndarray of shape (n_features,), optional
        The point on which the rows were centred, under the linear kernel.
    """

    kernel: Kernel
    results: dict[int, SubproblemResult]
    precision: Any = np.float64
    origin: Array | None = None


def assemble(
    kind: type[Machine], data: TrainingRows, parts: list[KernelGroup], calibrated: bool
) -> TrainingResult:
    """Join the results of subproblems into one machine.

    Parameters
    ----------
    kind : type
        `Machine` or `PairwiseMachine`.
    data : TrainingRows
        The training rows, with their classes and weights.
    parts : list of KernelGroup
        The results, grouped by kernel.
    calibrated : bool
        Whether their sigmoids have been fitted.

    Returns
    -------
    TrainingResult
        The machine, and the facts about its training.
    """
    by_number = {n: result for part in parts for n, result in part.results.items()}
    results = [by_number[number] for number in range(len(by_number))]
    bias, expansions = np.array([result.bias for result in results]), []
    for part in parts:
        support, vectors, weights = _support_vectors(data, part.kernel, part.results, len(results))
        expansions.append(Expansion(part.kernel, vectors, weights, part.precision))
        if part.origin is not None:
            bias -= part.origin @ expansions[-1].normals
    if len(parts) > 1:
        support, vectors, weights = _support_vectors(data, parts[0].kernel, by_number, len(results))
    sigmoids = np.array([result.sigmoid for result in results]) if calibrated else None
    machine = kind(data.sizes, data.rows.shape[1], expansions, bias, sigmoids)
    reports = zip(*((o.steps, o.converged, o.accurate) for o in results), strict=True)
    return TrainingResult(
        machine, support, data.labels[support], vectors, weights, *map(np.array, reports)
    )


def _support_vectors(
    data: TrainingRows, kernel: Kernel, results: dict[int, SubproblemResult], width: int
) -> tuple[Array, Rows, SparseWeights]:
    numbers = sorted(results)
    rows = np.concatenate([results[number].support for number in numbers])
    used = np.zeros(len(data.labels), bool)
    used[rows] = True
    ordered = np.concatenate(data.members)
    support = ordered[used[ordered]]
    position = np.empty(len(data.labels), np.int64)
    position[support] = np.arange(len(support))
    weights = SparseWeights.of_entries(
        position[rows],
        np.repeat(numbers, [len(results[number].support) for number in numbers]),
        np.concatenate([results[number].beta for number in numbers]),
        (len(support), width),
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


def start_on_rows(start: WarmStart, ids: Array, rows: int) -> Array:
    """Expand a warm start to the rows of one subproblem.

    Parameters
    ----------
    start : (ndarray, ndarray)
        Row numbers, and their dual coefficients.
    ids : ndarray of shape (n_ids,)
        The row numbers of the subproblem.
    rows : int
        The number of training rows in all.

    Returns
    -------
    ndarray of shape (n_ids,)
        The coefficient of each, which is 0 where `start` has none.
    """
    beta = np.zeros(rows)
    beta[start[0]] = start[1]
    return beta[ids]


def _solve_subproblem(
    subproblem: BinarySubproblem,
    problem: DualProblem,
    signs: Array,
    data: TrainingRows,
    folds: Array | None,
    starts: Sequence[WarmStart] | None,
) -> list[SubproblemResult]:
    if result := degenerate_result(signs):
        return [result]
    ids, costs = problem.ids, subproblem.cost * data.weights[problem.ids]
    initial_beta = (
        start_on_rows(starts[subproblem.number], ids, len(data.labels)) if starts else None
    )
    solution = problem.solve(signs, costs, initial_beta)
    result = SubproblemResult.of(problem, solution, data.rows)
    if folds is None or (not result.accurate and problem.points.dtype == np.float32):
        return [result]
    scores, folds = solution.sums + solution.bias, folds[ids]
    for fold in range(folds.max() + 1):
        held = folds == fold
        rest = problem.solve(signs, np.where(held, 0, costs), solution)
        scores[held] = rest.sums[held] + rest.bias
    return [result._replace(sigmoid=held_out_sigmoid(scores, signs > 0, data.weights[ids], folds))]
