"""One machine for all classes at once (Weston and Watkins 1999).

It minimises the sum of |w_k|² / 2 plus C times the slack in f_own(x) >= f_k(x) + 2, for every
row and every other class k. Each of those constraints has a variable alpha from 0 to C. A row's
beta is -alpha for the other classes and their sum for its own, and a class's betas must sum to 0.

Rows are improved one at a time. That needs independent variables, so the sums are kept at 0 by
an augmented Lagrangian: its penalty adds a constant to the kernel, and the biases are its
multipliers.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phonokern.core.compiled import compiled, vectorised
from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.compute.lanes import padded
from phonokern.svm.compute.points import Points, SparseWeights, by_row
from phonokern.svm.kernels.base import Kernel
from phonokern.svm.multiclass.calibration import held_out_masks, held_out_sigmoid
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.results import ResultTable, SubproblemResult
from phonokern.svm.multiclass.subproblems import TrainingRows
from phonokern.svm.multiclass.training import (
    KernelGroup,
    TrainingResult,
    WarmStart,
    assemble,
)
from phonokern.svm.solver.decomposition import (
    POLISH_ROWS,
    POLISH_STEPS,
    POLISH_TOLERANCE,
    SolverSettings,
)
from phonokern.svm.solver.precision import embed_for_training, linear_origin

MARGIN = 2.0
_WORKING_SET = 512
_WORKING_GAP = 0.3  # a working set is solved to this share of the largest violation
_SWEEPS = 30  # over one working set
_DEFAULT_MAX_STEPS = 5_000_000  # steps, where no limit is set


def train_joint(
    data: TrainingRows,
    kernel: Kernel,
    cost: float,
    settings: SolverSettings,
    folds: Array | None = None,
    starts: Sequence[WarmStart] | None = None,
) -> TrainingResult:
    """Train the joint machine by coordinate ascent on its dual.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    kernel : Kernel
        The kernel.
    cost : float
        The penalty C.
    settings : SolverSettings
        The solver's tolerance and limits.
    folds : ndarray of shape (n_rows,), optional
        What `calibration_folds` gave; None fits no sigmoids.
    starts : sequence of WarmStart, optional
        For each score, the row numbers and dual coefficients to start from.

    Returns
    -------
    TrainingResult
        A machine with one score for each class.
    """
    points, settings = embed_for_training(kernel, data.rows, np.float64, settings)
    costs = np.where(data.weights > 0, cost, 0) * data.weights.clip(0)
    alpha = np.zeros((len(costs), data.classes))
    for number, (rows, beta) in enumerate(starts or ()):
        alpha[rows, number] = -beta
    dual = _JointDual(points, data, settings)
    alpha, scores, bias, steps, converged = dual.solve(costs, alpha, np.zeros(data.classes))
    if points.count <= POLISH_ROWS and settings.max_steps is None:
        finer = replace(settings, tolerance=POLISH_TOLERANCE, max_steps=10 * POLISH_STEPS)
        alpha, scores, bias, *_ = _JointDual(points, data, finer).solve(costs, alpha, bias)
    # Make the sums exactly 0: far from the origin, a linear machine would magnify what is left.
    beta, gains = (
        _beta(alpha, data.labels),
        np.bincount(data.labels, alpha.sum(axis=1), data.classes),
    )
    beta = np.where(beta > 0, beta * alpha.sum(axis=0) / gains.clip(1e-300), beta)
    results = results_by_class(beta, bias, steps, converged)
    if folds is not None:
        for held in held_out_masks(folds):
            scores[held] = dual.solve(np.where(held, 0, costs), alpha, bias)[1][held]
        results = with_sigmoids(results, scores, data, folds)
    part = KernelGroup(kernel, ResultTable.of(results.items()), np.float64, linear_origin(points))
    return assemble(Machine, data, [part], folds)


def results_by_class(
    beta: Array, bias: Array, steps: int, converged: bool
) -> dict[int, SubproblemResult]:
    """Split a joint solution into one result for each class.

    Parameters
    ----------
    beta : ndarray of shape (n_rows, n_classes)
        The weight of each row in each class's score.
    bias : ndarray of shape (n_classes,)
        The bias of each score.
    steps : int
        The iterations that the solution took.
    converged : bool
        Whether it reached the tolerance.

    Returns
    -------
    dict[int, SubproblemResult]
        The results, by class number.
    """
    return {
        number: SubproblemResult(np.flatnonzero(own), own[own != 0], bias[number], steps, converged)
        for number, own in enumerate(beta.T)
    }


def with_sigmoids(
    results: dict[int, SubproblemResult], scores: Array, data: TrainingRows, folds: Array
) -> dict[int, SubproblemResult]:
    """Fit a sigmoid to each class's score.

    Parameters
    ----------
    results : dict[int, SubproblemResult]
        The results, by class number.
    scores : ndarray of shape (n_rows, n_classes)
        Each row's scores, from the fold that held it out.
    data : TrainingRows
        The training rows, with their classes and weights.
    folds : ndarray of shape (n_rows,)
        What `calibration_folds` gave.

    Returns
    -------
    dict[int, SubproblemResult]
        The same results, with their sigmoids.
    """
    used = data.weights > 0
    scores, labels, folds = scores[used], data.labels[used], folds[used]
    weights = data.weights[used]
    return {
        k: result._replace(
            sigmoid=held_out_sigmoid(
                scores[:, k].copy(), np.where(labels == k, 1.0, -1.0), weights, folds
            )
        )
        for k, result in results.items()
    }


def _beta(alpha: Array, labels: Array) -> Array:
    beta = -alpha
    beta[np.arange(len(labels)), labels] = alpha.sum(axis=1)
    return beta


class _JointDual:
    def __init__(self, points: Points, data: TrainingRows, settings: SolverSettings) -> None:
        self.points, self.labels, self.settings = points, data.labels, settings
        self.is_empty = data.sizes == 0
        self.gram = np.empty((_WORKING_SET, _WORKING_SET))

    def solve(
        self, costs: Array, alpha: Array, bias: Array
    ) -> tuple[Array, Array, Array, int, bool]:
        """Optimise from given alpha and biases. Return alpha, scores, bias, steps, converged."""
        labels, all_rows, tolerance = self.labels, np.arange(len(costs)), self.settings.tolerance
        alpha = alpha.clip(0, costs[:, None])
        alpha[all_rows, labels] = alpha[:, self.is_empty] = 0
        # The penalty: a larger one moves the biases faster, but shortens each coordinate step.
        constant = max(0.2 * abs(self.points.diagonal).mean(), 0.02 / costs.max(), 1e-12)
        bias = np.where(self.is_empty, -1e9, bias)
        scores = self._sums(all_rows, _beta(alpha, labels)) + bias
        excess = _beta(alpha, labels).sum(axis=0)
        steps, limit = 0, self.settings.max_steps
        limit = max(_DEFAULT_MAX_STEPS, 200 * len(costs)) if limit is None else limit
        while True:
            violations, penalty_term = (
                _kkt_violations(alpha, scores, labels, costs),
                constant * excess,
            )
            worst = max(violations.max(), 10 * abs(penalty_term).max())
            if not worst > tolerance or steps >= limit:
                return alpha, scores, bias, steps, not worst > tolerance
            stop_if_cancelled()
            is_free = ((alpha > 0) & (alpha < costs[:, None])).any(axis=1)
            priority = (
                _kkt_violations(alpha, scores + penalty_term, labels, costs) + is_free * tolerance
            )
            ids = np.sort(
                np.argsort(-priority, kind="stable")[: min(_WORKING_SET, (priority > 0).sum())]
            )
            part, own = alpha[ids], np.ascontiguousarray((scores[ids] + penalty_term).T)
            block = self._block(ids), constant, labels[ids], costs[ids]
            steps += (
                _coordinate_ascent(*block, part, own, _WORKING_GAP * worst / 10, limit - steps) or 1
            )
            change = _beta(part - alpha[ids], labels[ids])
            alpha[ids], excess = part, excess + change.sum(axis=0)
            bias += constant * excess
            scores += self._sums(ids, change) + constant * excess

    def _block(self, ids: Array) -> Array:
        size = padded(len(ids))
        gram = self.gram.ravel()[: len(ids) * size]
        if len(ids):
            self.points.filler(ids)(ids, gram, np.arange(len(ids)) * size)
        return gram.reshape(len(ids), size)

    def _sums(self, ids: Array, beta: Array) -> Array:
        moved = beta.any(axis=1)
        beta, count = beta[moved], self.points.count
        rows, classes = np.nonzero(beta)
        weights = SparseWeights.of_entries(rows, classes, beta[rows, classes], beta.shape)
        return by_row(self.points.sums(ids[moved], weights, self.points, np.arange(count)), count)


@compiled
def _kkt_violations(alpha: Array, scores: Array, labels: Array, costs: Array) -> Array:
    """For each row, the largest gradient along which one of its variables can still move."""
    violations = np.zeros(len(alpha))
    for row in range(len(alpha)):
        for k in range(alpha.shape[1]):
            gradient = MARGIN - scores[row, labels[row]] + scores[row, k]
            if k != labels[row] and (
                alpha[row, k] < costs[row] if gradient > 0 else alpha[row, k] > 0
            ):
                violations[row] = max(violations[row], abs(gradient))
    return violations


@compiled
def _coordinate_ascent(
    gram: Array,
    constant: float,
    labels: Array,
    costs: Array,
    alpha: Array,
    scores: Array,
    tolerance: float,
    limit: int,
) -> int:
    """Sweep over the rows in shuffled order; `scores` is (class, row). Returns the steps."""
    count, classes = alpha.shape
    order, change, steps, seed = np.arange(count), np.zeros(classes), 0, 1
    for _ in range(_SWEEPS):
        before = steps
        for place in range(count):
            seed = seed * 48271 % 2147483647
            other = place + seed % (count - place)
            order[place], order[other] = order[other], order[place]
            row = order[place]
            own, curvature = labels[row], max(gram[row, row] + constant, 1e-12)
            total = 0.0
            for k in range(classes):
                gradient = MARGIN - scores[own, row] + scores[k, row] - curvature * total
                change[k] = 0
                if k != own and abs(gradient) > tolerance:
                    new = min(max(alpha[row, k] + gradient / (2 * curvature), 0), costs[row])
                    change[k], alpha[row, k] = alpha[row, k] - new, new
                    total -= change[k]
            change[own], moved = total, False
            for k in range(classes):
                if change[k]:
                    _add(scores[k], gram[row], constant, change[k])
                    moved = True
            steps += moved
            if steps >= limit:
                return steps
        if steps == before:
            break
    return steps


@vectorised
def _add(scores: Array, values: Array, constant: float, weight: float) -> None:
    for row in range(len(scores)):
        scores[row] += weight * (values[row] + constant)
