"""Platt's sigmoid, which turns a decision value into a probability (Lin, Lin and Weng 2007)."""

import math

import numpy as np

from phonokern.core.compiled import compiled, vectorised
from phonokern.core.fastmath import exp32, log32
from phonokern.core.types import Array

NEVER_HELD_OUT = -1
_FEWEST_TO_HOLD_OUT = 5  # rows of a class


def calibration_folds(
    classes: list[Array], rows: int, method: str, random: np.random.RandomState
) -> Array:
    """Assign rows to folds, class by class.

    Parameters
    ----------
    classes : list of ndarray
        The row numbers of each class.
    rows : int
        The number of rows in all.
    method : {"cv", "holdout"}
        Five folds, or one fold of 30%.
    random : np.random.RandomState
        The source of the shuffling.

    Returns
    -------
    ndarray of shape (rows,)
        The fold of each row, or `NEVER_HELD_OUT`, as for all rows of a class of fewer than five.
    """
    folds = np.full(rows, NEVER_HELD_OUT)
    for members in classes:
        if len(members) >= _FEWEST_TO_HOLD_OUT:
            shuffled = random.permutation(members)
            if method == "cv":
                folds[shuffled] = np.arange(len(members)) % 5
            else:
                folds[shuffled[: round(0.3 * len(members))]] = 0
    return folds


def held_out_sigmoid(
    scores: Array, is_positive: Array, weights: Array, folds: Array
) -> tuple[float, float]:
    """Fit a sigmoid to the held-out rows. A class that has none uses its training rows.

    Parameters
    ----------
    scores : ndarray of shape (n_rows,)
        Each row's decision value, from the fold that held it out if any did.
    is_positive : bool ndarray of shape (n_rows,)
        Whether each row belongs to the positive class.
    weights : ndarray of shape (n_rows,)
        The weight of each row.
    folds : ndarray of shape (n_rows,)
        What `calibration_folds` gave for these rows.

    Returns
    -------
    a, b : float
        As `fit_sigmoid` gives them.
    """
    counted = folds != NEVER_HELD_OUT
    for side in (is_positive, ~is_positive):
        if not counted[side].any():
            counted |= side
    return fit_sigmoid(scores[counted], is_positive[counted], weights[counted])


def fit_sigmoid(
    scores: Array, is_positive: Array, weights: Array | None = None
) -> tuple[float, float]:
    """Fit Platt's sigmoid by Newton's method.

    Parameters
    ----------
    scores : ndarray of shape (n_rows,)
        The decision values, from machines that were not trained on these rows.
    is_positive : bool ndarray of shape (n_rows,)
        Whether each row belongs to the positive class.
    weights : ndarray of shape (n_rows,), optional
        The weight of each row.

    Returns
    -------
    a, b : float
        The positive class has the probability 1 / (1 + exp(a * score + b)).

    Raises
    ------
    ValueError
        If the shapes differ, or a score is not finite.
    """
    scores, is_positive = np.asarray(scores, np.float64), np.asarray(is_positive, bool)
    if scores.ndim != 1 or scores.shape != is_positive.shape:
        raise ValueError(
            f"need one label for each score, got {is_positive.shape} for {scores.shape}"
        )
    positives = np.count_nonzero(is_positive)
    negatives = len(scores) - positives
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    weights = np.ones(len(scores)) if weights is None else weights / np.mean(weights)
    prior = math.log((weights @ ~is_positive + 1) / (weights @ is_positive + 1))
    low, high = (scores.min(), scores.max()) if len(scores) else (0.0, 0.0)
    if not math.isfinite(high - low):
        raise ValueError("the scores hold NaN or infinity")
    if low == high:
        return 0.0, prior
    middle, half_range = (low + high) / 2, (high - low) / 2
    a, b = _newton((scores - middle) / half_range, targets, weights, prior)
    return float(a / half_range), float(b - a * middle / half_range)


@compiled
def _newton(scores: Array, targets: Array, weights: Array, prior: float) -> tuple[float, float]:
    a, b, length, step_a, step_b = 0.0, prior, 0.0, 0.0, 0.0
    best, decrement = np.inf, 0.0
    for _ in range(200):
        loss, grad_a, grad_b, aa, ab, bb = _loss(
            scores, targets, weights, a + length * step_a, b + length * step_b
        )
        if loss > best - 1e-4 * length * decrement:
            length /= 2
            if length < 1e-6:
                break
            continue
        a, b, best, length = a + length * step_a, b + length * step_b, loss, 1.0
        determinant = (aa + 1e-12) * (bb + 1e-12) - ab * ab
        step_a, step_b = (
            (ab * grad_b - bb * grad_a) / determinant,
            (ab * grad_a - aa * grad_b) / determinant,
        )
        decrement = -(grad_a * step_a + grad_b * step_b)
        if decrement < 1e-5 * (1 + loss):  # the next step lands within rounding of the optimum
            return a + step_a, b + step_b
    return a, b


@vectorised
def _loss(
    scores: Array, targets: Array, weights: Array, a: float, b: float
) -> tuple[float, float, float, float, float, float]:
    """The cross-entropy with its first and second derivatives."""
    loss = grad_a = grad_b = aa = ab = bb = 0.0
    for t in range(len(scores)):
        score, weight, logit = scores[t], weights[t], a * scores[t] + b
        tail = np.float64(exp32(np.float32(-abs(logit))))
        loss += weight * (targets[t] * logit + max(-logit, 0.0) + log32(np.float32(1 + tail)))
        share = 1 / (1 + tail)
        error = weight * (targets[t] - (tail * share if logit > 0 else share))
        curvature = weight * tail * share * share
        grad_a, grad_b = grad_a + error * score, grad_b + error
        aa, ab, bb = aa + curvature * score * score, ab + curvature * score, bb + curvature
    return loss, grad_a, grad_b, aa, ab, bb
