"""Cross-validation of one-vs-one or one-vs-rest machines at several values of C.

Within a subproblem, all folds and all values share one cache of kernel rows: a held-out row merely
has cost 0. Each value starts from the solution for the one below it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import majority_vote
from phonokern.svm.multiclass.subproblems import BinarySubproblem, TrainingRows
from phonokern.svm.multiclass.training import (
    KernelGroup,
    SubproblemResult,
    assemble,
    degenerate_result,
    solve_subproblems,
)
from phonokern.svm.solver.decomposition import DualProblem, Solution, SolverSettings

Split = tuple[Array, Array]  # the row numbers for training and for testing
Metric = Callable[[Array, Array], float]  # of true and guessed class numbers


def splits_of(cv: Any, data: TrainingRows, groups: Any) -> list[Split]:
    """`cv` as scikit-learn takes it: a number of stratified folds, a splitter, or the splits."""
    from sklearn.model_selection import check_cv

    splitter, all_rows = check_cv(cv, data.labels, classifier=True), np.arange(len(data.labels))
    splits = splitter.split(all_rows[:, None], data.labels, groups)
    return [(all_rows[train], all_rows[test]) for train, test in splits]


def accuracy(truth: Array, predicted: Array) -> float:
    return float(np.mean(truth == predicted))


def cross_validate(
    data: TrainingRows,
    kernel: Kernel,
    subproblems: list[BinarySubproblem],
    settings: SolverSettings,
    costs: Sequence[float],
    splits: list[Split],
    metric: Metric = accuracy,
) -> tuple[Array, bool]:
    """The (cost, split) scores for rising `costs`, and whether every solution is to be trusted."""
    repeats_by_fold = [np.bincount(train, minlength=len(data.labels)) for train, _ in splits]
    subproblems = [subproblem._replace(cost=costs[0]) for subproblem in subproblems]
    solve = partial(_solve_subproblem, repeats_by_fold=repeats_by_fold, costs=costs)
    solved = solve_subproblems(data, kernel, subproblems, settings, solve)
    scores, is_pairwise = np.empty((len(costs), len(splits))), subproblems[0].second is not None
    for fold, (_, test) in enumerate(splits):
        results = {
            place * len(subproblems) + number: own[fold * len(costs) + place]
            for number, own in solved.results.items()
            for place in range(len(costs))
        }
        part = KernelGroup(kernel, results, solved.precision, solved.origin)
        machine = assemble(Machine, data, [part], calibrated=False).machine
        predicted = []
        for rows in np.array_split(test, len(test) * len(results) // 2**20 + 1):
            found = machine.scores(data.rows[rows]).reshape(-1, len(subproblems))
            predicted.append(
                majority_vote(found, data.classes) if is_pairwise else found.argmax(axis=1)
            )
        by_cost = np.concatenate(predicted).reshape(len(test), len(costs)).T
        scores[:, fold] = [metric(data.labels[test], own) for own in by_cost]
    everything = (result for own in solved.results.values() for result in own)
    return scores, all(result.converged and result.accurate for result in everything)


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
    """The multiple of a solution that is best under a cost `most` times as large."""
    beta, sums = solution.beta, solution.sums
    factor = min(abs(beta).sum() / max(beta @ sums, 1e-300), cost_ratio)
    return solution._replace(beta=beta * factor, sums=sums * factor)
