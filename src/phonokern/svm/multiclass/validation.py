"""Cross-validation of one-vs-one or one-vs-rest machines at several values of C.

Within a contest, all folds and all values share one cache of kernel rows: a held-out row merely
has cost 0. Each value starts from the solution for the one below it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import winners
from phonokern.svm.multiclass.subproblems import BinarySubproblem, LabelledRows
from phonokern.svm.multiclass.training import Outcome, Part, assemble, solve_contests, walkover
from phonokern.svm.solver.decomposition import DualProblem, Solution, SolverSettings

Split = tuple[Array, Array]  # the row numbers for training and for testing
Metric = Callable[[Array, Array], float]  # of true and guessed class numbers


def splits_of(cv: Any, data: LabelledRows, groups: Any) -> list[Split]:
    """`cv` as scikit-learn takes it: a number of stratified folds, a splitter, or the splits."""
    from sklearn.model_selection import check_cv

    splitter, everyone = check_cv(cv, data.labels, classifier=True), np.arange(len(data.labels))
    splits = splitter.split(everyone[:, None], data.labels, groups)
    return [(everyone[train], everyone[test]) for train, test in splits]


def accuracy(truth: Array, guesses: Array) -> float:
    return float(np.mean(truth == guesses))


def cross_validate(
    data: LabelledRows,
    kernel: Kernel,
    contests: list[BinarySubproblem],
    settings: SolverSettings,
    costs: Sequence[float],
    splits: list[Split],
    metric: Metric = accuracy,
) -> tuple[Array, bool]:
    """The (cost, split) scores for rising `costs`, and whether every solution is to be trusted."""
    uses = [np.bincount(train, minlength=len(data.labels)) for train, _ in splits]
    contests = [contest._replace(cost=costs[0]) for contest in contests]
    play = partial(_play, uses=uses, costs=costs)
    solved = solve_contests(data, kernel, contests, settings, play)
    scores, is_pairwise = np.empty((len(costs), len(splits))), contests[0].second is not None
    for fold, (_, test) in enumerate(splits):
        outcomes = {
            place * len(contests) + number: own[fold * len(costs) + place]
            for number, own in solved.outcomes.items()
            for place in range(len(costs))
        }
        part = Part(kernel, outcomes, solved.precision, solved.origin)
        machine = assemble(Machine, data, [part], calibrated=False).machine
        guesses = []
        for rows in np.array_split(test, len(test) * len(outcomes) // 2**20 + 1):
            found = machine.scores(data.rows[rows]).reshape(-1, len(contests))
            guesses.append(winners(found, data.classes) if is_pairwise else found.argmax(axis=1))
        by_cost = np.concatenate(guesses).reshape(len(test), len(costs)).T
        scores[:, fold] = [metric(data.labels[test], own) for own in by_cost]
    everything = (outcome for own in solved.outcomes.values() for outcome in own)
    return scores, all(outcome.converged and outcome.sound for outcome in everything)


def _play(
    _contest: BinarySubproblem,
    problem: DualProblem,
    signs: Array,
    data: LabelledRows,
    uses: list[Array],
    costs: Sequence[float],
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for use in uses:
        weights = data.weights[problem.ids] * use[problem.ids]
        if outcome := walkover(signs[weights > 0]):
            outcomes += [outcome] * len(costs)
            continue
        solution: Solution | None = None
        for place, cost in enumerate(costs):
            start = _stretched(solution, cost / costs[place - 1]) if solution else None
            solution = problem.solve(signs, np.where(weights > 0, cost, 0) * weights, start)
            outcomes.append(Outcome.of(problem, solution, data.rows))
    return outcomes


def _stretched(solution: Solution, most: float) -> Solution:
    """The multiple of a solution that is best under a cost `most` times as large."""
    beta, sums = solution.beta, solution.sums
    factor = min(abs(beta).sum() / max(beta @ sums, 1e-300), most)
    return solution._replace(beta=beta * factor, sums=sums * factor)
