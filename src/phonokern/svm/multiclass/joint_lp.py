"""Weston and Watkins's joint machine as a linear programme (1998), which has few support vectors.

A class's score is its bias plus a weighted sum over its own rows. The weights, none below zero,
take the place of |w|² in the objective; the constraints are those of `joint`.
"""

import numpy as np

from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel, Precomputed, as_dense
from phonokern.svm.multiclass.calibration import held_out_masks
from phonokern.svm.multiclass.joint import MARGIN, results_by_class, with_sigmoids
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.results import ResultTable
from phonokern.svm.multiclass.subproblems import TrainingRows
from phonokern.svm.multiclass.training import KernelGroup, TrainingResult, assemble

_MOST_ROWS = 3000
_SLACK = 1e-6
_NEW_ROWS = 100  # that may join the support in one round


def train_joint_lp(
    data: TrainingRows, kernel: Kernel, cost: float, folds: Array | None
) -> TrainingResult:
    """Train the joint machine as a linear programme, on 3,000 rows at most.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    kernel : Kernel
        The kernel.
    cost : float
        The penalty C.
    folds : ndarray of shape (n_rows,) or None
        What `calibration_folds` gave; None fits no sigmoids.

    Returns
    -------
    TrainingResult
        A machine with one score for each class.
    """
    if len(data.labels) > _MOST_ROWS:
        raise ValueError(f"joint_lp takes at most {_MOST_ROWS:,} rows, not {len(data.labels):,}")
    gram = as_dense(data.rows) if isinstance(kernel, Precomputed) else kernel(data.rows)
    costs = np.where(data.weights > 0, cost, 0) * data.weights.clip(0)
    beta, bias = _solve(gram, data, costs)
    results = results_by_class(beta, bias, 1, converged=True)
    if folds is not None:
        scores = gram @ beta + bias
        for held in held_out_masks(folds):
            beta, bias = _solve(gram, data, np.where(held, 0, costs))
            scores[held] = gram[held] @ beta + bias
        results = with_sigmoids(results, scores, data, folds)
    return assemble(Machine, data, [KernelGroup(kernel, ResultTable.of(results.items()))], folds)


def _solve(gram: Array, data: TrainingRows, costs: Array) -> tuple[Array, Array]:
    """Return beta and the biases, by generating constraints and columns as they prove needed."""
    from scipy.optimize import linprog

    is_own = data.labels[:, None] == np.arange(data.classes)
    possible = ~is_own & (costs > 0)[:, None] & (data.sizes > 0)
    similarity = np.where(possible, gram @ (is_own / data.sizes.clip(1)), -np.inf)
    constrained = possible & (similarity == similarity.max(axis=1, keepdims=True))
    weighted = np.zeros(len(costs), bool)
    while True:
        stop_if_cancelled()
        rows, wrong_classes = np.nonzero(constrained)
        support, owners = np.flatnonzero(weighted), data.labels[weighted]
        sides = is_own[rows] - np.eye(data.classes)[wrong_classes]  # (constraint, class)
        # The dual has a variable for each constraint, and the weights are its multipliers.
        found = linprog(
            np.full(len(rows), -MARGIN),
            A_ub=(gram[np.ix_(rows, support)] * sides[:, owners]).T,
            b_ub=np.ones(len(support)),
            A_eq=sides.T,
            b_eq=np.zeros(data.classes),
            bounds=np.column_stack([np.zeros(len(rows)), costs[rows].clip(0, 1e8)]),
            options={"presolve": False},
        )
        if not found.success:
            raise ValueError(f"the linear programme failed; scale the features: {found.message}")
        beta, bias = np.zeros(is_own.shape), -found.eqlin.marginals
        beta[support, owners] = -found.ineqlin.marginals
        scores = gram[:, support] @ beta[support] + bias
        violations = np.where(possible & ~constrained, scores + MARGIN - scores[is_own][:, None], 0)
        violated = (violations > _SLACK) & (violations == violations.max(axis=1, keepdims=True))
        multipliers = np.zeros(is_own.shape)
        np.add.at(multipliers, rows, sides * found.x[:, None])
        gains = np.where((costs > 0) & ~weighted, (gram @ multipliers)[is_own] - 1, 0)
        joining = _best_of_each_class(gains, data)
        if not violated.any() and not len(joining):
            return beta, np.where(data.sizes > 0, bias, -1e9)
        constrained |= violated
        weighted[joining] = True


def _best_of_each_class(gains: Array, data: TrainingRows) -> Array:
    each = -(-_NEW_ROWS // data.classes)
    best = np.concatenate([own[np.argsort(-gains[own])[:each]] for own in data.members])
    return best[gains[best] > _SLACK]
