"""How often a machine will err on new rows, judged from its training rows alone."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from phonokern.core.parallel import stop_if_cancelled, workers
from phonokern.core.types import Array
from phonokern.svm.compute.points import Points, SparseWeights
from phonokern.svm.estimators.search import single_kernel_task
from phonokern.svm.estimators.svc import SVC
from phonokern.svm.fitting import TrainingTask, threads
from phonokern.svm.kernels.base import Linear, Rows
from phonokern.svm.multiclass.pairwise import majority_vote
from phonokern.svm.multiclass.subproblems import BinarySubproblem, Scheduler, TrainingRows
from phonokern.svm.multiclass.training import degenerate_result
from phonokern.svm.solver.decomposition import DualProblem
from phonokern.svm.solver.precision import embed_for_training

_SPHERE_STEPS = 200


@dataclass(frozen=True)
class Risk:
    """Measures of how well one binary machine will generalise. Errors are shares of its rows.

    Parameters
    ----------
    classes : tuple
        The pair of labels, or the one label that stands against the rest.
    rows : int
        The number of training rows.
    support_vectors : int
        The number of support vectors.
    training_error : float
        The share of rows on the wrong side.
    margin : float
        The width of the margin, 2 / |w|.
    radius : float
        That of a sphere around the rows in feature space, within about 1% of the smallest.
    vc_dimension : float
        Vapnik's bound on the VC dimension, radius² |w|² + 1.
    vc_bound : float
        The VC bound on the error. Above 1, it says nothing.
    leave_one_out_bound : float
        Joachims's bound on the leave-one-out error, which needs no further training.
    """

    classes: tuple[Any, ...]
    rows: int
    support_vectors: int
    training_error: float
    margin: float
    radius: float
    vc_dimension: float
    vc_bound: float
    leave_one_out_bound: float


def vc_bound(training_error: float, rows: int, dimension: float, eta: float = 0.05) -> float:
    """Bound the true error of a classifier by its VC dimension (Vapnik 1995).

    Parameters
    ----------
    training_error : float
        The share of training rows that it gets wrong.
    rows : int
        The number of training rows.
    dimension : float
        The VC dimension.
    eta : float, default=0.05
        The probability that the VC bound fails.

    Returns
    -------
    float
        The true error is below this with probability 1 - eta. Above 1, it says nothing.
    """
    if not (0 < eta < 1 and rows > 0 and dimension > 0):
        raise ValueError("need eta between 0 and 1, and rows and dimension above 0")
    dimension = min(dimension, 2 * rows)  # the formula would fall again from here on
    capacity = dimension * (math.log(2 * rows / dimension) + 1)
    return training_error + math.sqrt((capacity - math.log(eta / 4)) / rows)


def risks(estimator: SVC, X: Rows, y: Any, eta: float = 0.05) -> list[Risk]:
    """Train a classifier, and estimate how well each of its binary machines generalises.

    Parameters
    ----------
    estimator : SVC
        The settings to train with. It is cloned, not changed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, one in each row.
    y : array-like of shape (n_samples,)
        The class of each sample.
    eta : float, default=0.05
        The probability that the VC bound fails.

    Returns
    -------
    list of Risk
        One for each pair of classes, or for each class under one-vs-rest.
    """
    svc = clone(estimator)
    task = single_kernel_task(svc, X, y, None)
    found = _solve_in_float64(svc, task, partial(_risk, labels=svc.classes_.tolist(), eta=eta))
    return [risk for _, risk in sorted(found.items()) if risk]


def leave_one_out(estimator: SVC, X: Rows, y: Any) -> Array:
    """Predict each sample with a classifier trained on all the others.

    Only a support vector needs training anew, and that starts from the whole solution.

    Parameters
    ----------
    estimator : SVC
        The settings to train with. It is cloned, not changed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, one in each row.
    y : array-like of shape (n_samples,)
        The class of each sample.

    Returns
    -------
    ndarray of shape (n_samples,)
        The label that each sample gets by vote, or by the highest score under one-vs-rest.
    """
    svc = clone(estimator)
    task = single_kernel_task(svc, X, y, None)
    data, subproblems = task.data, task.plan[0][1]
    scores = svc._train(task, None, None).machine_.scores(data.rows)
    for number, (ids, own) in _solve_in_float64(svc, task, _left_out).items():
        scores[ids, number] = own
    is_pairwise = subproblems[0].second is not None
    return svc.classes_[
        majority_vote(scores, data.classes) if is_pairwise else scores.argmax(axis=1)
    ]


def _solve_in_float64(svc: SVC, task: TrainingTask, solve: Any) -> dict[int, Any]:
    [(kernel, subproblems)] = task.plan
    with threads(svc.n_jobs), workers():
        points, settings = embed_for_training(kernel, task.data.rows, np.float64, task.settings)
        return Scheduler(task.data, points, settings).run(solve, subproblems)


def _left_out(
    subproblem: BinarySubproblem, problem: DualProblem, signs: Array, data: TrainingRows
) -> tuple[Array, Array]:
    if degenerate_result(signs):
        return problem.ids, signs
    costs = subproblem.cost * data.weights[problem.ids]
    solution = problem.solve(signs, costs)
    scores = solution.sums + solution.bias
    for row in np.flatnonzero(solution.beta):
        stop_if_cancelled()
        others = np.arange(len(signs)) != row
        if result := degenerate_result(signs[others]):
            scores[row] = result.bias
        else:
            rest = problem.solve(signs, np.where(others, costs, 0), solution)
            scores[row] = rest.sums[row] + rest.bias
    return problem.ids, scores


def _risk(
    subproblem: BinarySubproblem,
    problem: DualProblem,
    signs: Array,
    data: TrainingRows,
    labels: Any,
    eta: float,
) -> Risk | None:
    if degenerate_result(signs):
        return None
    points, rows = problem.points, len(signs)
    beta, sums, bias, *_ = problem.solve(signs, subproblem.cost * data.weights[problem.ids])
    margins, length = signs * (sums + bias), max(float(beta @ sums), 1e-300)
    squared_radius = _squared_radius(points, problem.ids)
    dimension = squared_radius * length + 1
    if isinstance(points.kernel, Linear):
        dimension = min(dimension, data.rows.shape[1] + 1)
    error = float(np.mean(margins <= 0))
    # Leaving a row out lowers its margin by at most alpha times the squared diameter.
    may_be_wrong = 4 * squared_radius * abs(beta) >= margins
    return Risk(
        tuple(labels[side] for side in (subproblem.first, subproblem.second) if side is not None),
        rows,
        int(np.count_nonzero(beta)),
        error,
        2 / math.sqrt(length),
        math.sqrt(squared_radius),
        dimension,
        vc_bound(error, rows, dimension, eta),
        float(may_be_wrong.mean()),
    )


def _squared_radius(points: Points, ids: Array) -> float:
    """Move a centre towards the furthest row, again and again (Frank and Wolfe 1956)."""

    def products(sources: Array, weights: Array) -> Array:
        return points.sums(sources, SparseWeights.column(weights), points, ids).ravel()[: len(ids)]

    own, with_centre = points.diagonal[ids], products(ids, np.full(len(ids), 1 / len(ids)))
    centre, mean_own, least = with_centre.mean(), own.mean(), np.inf
    for _ in range(_SPHERE_STEPS):
        distances = own - 2 * with_centre + centre
        row = distances.argmax()
        least, lower_bound = min(least, distances[row]), mean_own - centre
        if least <= max(1.01 * lower_bound, 0):
            break
        step = (1 - lower_bound / distances[row]) / 2
        centre = (
            (1 - step) ** 2 * centre + 2 * step * (1 - step) * with_centre[row] + step**2 * own[row]
        )
        mean_own += step * (own[row] - mean_own)
        with_centre += step * (products(ids[[row]], np.ones(1)) - with_centre)
    return max(float(least), 0.0)
