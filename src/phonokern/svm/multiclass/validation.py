"""Cross-validation of one-vs-one or one-vs-rest machines at several values of C.

Within a subproblem, all folds and all values share one cache of kernel rows: a held-out row
merely has cost 0. Each value starts from the solution for the one below it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import majority_vote
from phonokern.svm.multiclass.results import SubproblemResult
from phonokern.svm.multiclass.small_pairs import is_small_pair, solve_small_pairs
from phonokern.svm.multiclass.subproblems import BinarySubproblem, Subproblems, TrainingRows
from phonokern.svm.multiclass.training import (
    KernelGroup,
    assemble,
    degenerate_result,
    solve_binary,
    solve_subproblems,
)
from phonokern.svm.solver.decomposition import DualProblem, Solution, SolverSettings

Split = tuple[Array, Array]  # the row numbers for training and for testing
Metric = Callable[[Array, Array], float]  # of true and guessed class numbers
_MOSTLY_SMALL = 0.8  # of the pairs


def splits_of(cv: Any, data: TrainingRows, groups: Any) -> list[Split]:
    """List the folds of a cross-validation.

    Parameters
    ----------
    cv : int, splitter or iterable of splits
        As in scikit-learn. A number means so many stratified folds.
    data : TrainingRows
        The training rows, with their classes and weights.
    groups : array-like of shape (n_rows,) or None
        The group of each row, for a splitter like `GroupKFold`.

    Returns
    -------
    list of (ndarray, ndarray)
        The training and test row numbers of each fold.
    """
    from sklearn.model_selection import check_cv

    splitter, all_rows = check_cv(cv, data.labels, classifier=True), np.arange(len(data.labels))
    splits = splitter.split(all_rows[:, None], data.labels, groups)
    return [(all_rows[train], all_rows[test]) for train, test in splits]


def accuracy(truth: Array, predicted: Array) -> float:
    """Score predictions.

    Parameters
    ----------
    truth : ndarray of shape (n_rows,)
        The true classes.
    predicted : ndarray of shape (n_rows,)
        The predicted classes.

    Returns
    -------
    float
        The share that agree.
    """
    return float(np.mean(truth == predicted))


def cross_validate(
    data: TrainingRows,
    kernel: Kernel,
    subproblems: Subproblems,
    settings: SolverSettings,
    costs: Sequence[float],
    splits: list[Split],
    metric: Metric = accuracy,
) -> tuple[Array, bool]:
    """Score one kernel at several values of C.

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
    costs : sequence of float
        The values of C, in rising order.
    splits : list of (ndarray, ndarray)
        The training and test row numbers of each fold.
    metric : callable, default=accuracy
        Scores the true and the predicted class numbers of a fold.

    Returns
    -------
    scores : ndarray of shape (n_costs, n_splits)
        The metric of each value in each fold.
    trusted : bool
        Whether every solution converged, with rounding errors within the tolerance.
    """
    repeats_by_fold = [np.bincount(train, minlength=len(data.labels)) for train, _ in splits]
    machines = _warm_machines
    if is_small_pair(data, subproblems).mean() > _MOSTLY_SMALL:
        machines = _cold_machines
    scores, trusted = np.empty((len(costs), len(splits))), True
    found = machines(data, kernel, subproblems, settings, costs, repeats_by_fold)
    for fold, (part, (_, test)) in enumerate(zip(found, splits, strict=True)):
        trusted &= bool((part.results.converged & part.results.accurate).all())
        machine, predicted = assemble(Machine, data, [part]).machine, []
        for rows in np.array_split(
            test, min(len(test) * len(machine.bias) // 2**20 + 1, len(test))
        ):
            values = machine.scores(data.rows[rows]).reshape(-1, len(subproblems))
            is_pairwise = subproblems[0].second is not None
            predicted.append(
                majority_vote(values, data.classes) if is_pairwise else values.argmax(axis=1)
            )
        by_cost = np.concatenate(predicted).reshape(len(test), len(costs)).T
        scores[:, fold] = [metric(data.labels[test], own) for own in by_cost]
    return scores, trusted


def _warm_machines(
    data: TrainingRows,
    kernel: Kernel,
    subproblems: Subproblems,
    settings: SolverSettings,
    costs: Sequence[float],
    repeats_by_fold: list[Array],
) -> Iterator[KernelGroup]:
    """For each fold, the scores of all costs in turn. A subproblem's solutions share a cache."""
    solve = partial(_solve_subproblem, repeats_by_fold=repeats_by_fold, costs=costs)
    solved = solve_subproblems(data, kernel, _at_cost(subproblems, costs[0]), settings, solve)
    runs = np.arange(len(solved.results.numbers)) % (len(repeats_by_fold) * len(costs))
    folds, places = np.divmod(runs, len(costs))
    results = solved.results._replace(numbers=solved.results.numbers + places * len(subproblems))
    for fold in range(len(repeats_by_fold)):
        yield solved._replace(results=results.select(folds == fold))


def _cold_machines(
    data: TrainingRows,
    kernel: Kernel,
    subproblems: Subproblems,
    settings: SolverSettings,
    costs: Sequence[float],
    repeats_by_fold: list[Array],
) -> Iterator[KernelGroup]:
    """The same, with each solved afresh, which is quicker for pairs that are solved in bulk."""
    places = np.repeat(np.arange(len(costs)), len(subproblems))
    tiled = subproblems.select(np.tile(np.arange(len(subproblems)), len(costs)))
    tiled = replace(tiled, numbers=np.arange(len(tiled)), costs=np.array(costs, float)[places])
    for repeats in repeats_by_fold:
        part = replace(data, weights=data.weights * repeats)
        yield solve_subproblems(part, kernel, tiled, settings, solve_binary, solve_small_pairs)


def _at_cost(subproblems: Subproblems, cost: float) -> Subproblems:
    return replace(subproblems, costs=np.full(len(subproblems), float(cost)))


def _solve_subproblem(
    _subproblem: BinarySubproblem,
    problem: DualProblem,
    signs: Array,
    data: TrainingRows,
    repeats_by_fold: list[Array],
    costs: Sequence[float],
) -> list[SubproblemResult]:
    results: list[SubproblemResult] = []
    for repeats in repeats_by_fold:
        weights = data.weights[problem.ids] * repeats[problem.ids]
        if result := degenerate_result(signs[weights > 0]):
            results += [result] * len(costs)
            continue
        solution: Solution | None = None
        for place, cost in enumerate(costs):
            start = _rescaled(solution, cost / costs[place - 1]) if solution else None
            solution = problem.solve(signs, np.where(weights > 0, cost, 0) * weights, start)
            results.append(SubproblemResult.of(problem, solution, data.rows))
    return results


def _rescaled(solution: Solution, cost_ratio: float) -> Solution:
    """The best multiple of a solution as a warm start for a C `cost_ratio` times as large."""
    beta, sums = solution.beta, solution.sums
    factor = min(abs(beta).sum() / max(beta @ sums, 1e-300), cost_ratio)
    return solution._replace(beta=beta * factor, sums=sums * factor)
