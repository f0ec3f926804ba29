"""Platt's sigmoid, which turns a decision value into a probability (Lin, Lin and Weng 2007)."""

import math

import numpy as np

from phonokern.core.compiled import compiled, vectorised
from phonokern.core.fastmath import exp32, log32
from phonokern.core.types import Array
from phonokern.svm.kernels.base import Rows, is_sparse
from phonokern.svm.multiclass.pairwise import SMALL_CLASS
from phonokern.svm.multiclass.subproblems import TrainingRows

NEVER_HELD_OUT = -1
# What calibration knows of a row: its fold, the number of rows that it stands for, and 1 over
# the number of equal rows in its class.
FOLD = np.dtype(
    [("number", np.int64), ("repeats", np.float64), ("distinct", np.float64)], align=True
)
_FEWEST_TO_HOLD_OUT = 5  # distinct rows of a class
_EVIDENCE_TO_SHIFT = 6.6  # the chi-square that chance exceeds once in a hundred times
_LEAST_SLOPE = 0.05  # the logit of the largest score, where held-out rows show no skill


def calibration_folds(data: TrainingRows, method: str, random: np.random.RandomState) -> Array:
    """Assign rows to folds, class by class. Equal rows share a fold, whatever their order.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    method : {"cv", "holdout"}
        Five folds, or one fold of 30%.
    random : np.random.RandomState
        The source of the shuffling.

    Returns
    -------
    ndarray of shape (n_rows,)
        A record of type `FOLD` for each row. Its number is `NEVER_HELD_OUT` in a class of fewer
        than five distinct rows.
    """
    folds, keys = np.zeros(len(data.labels), FOLD), _fingerprints(data.rows)
    folds["number"], folds["repeats"] = NEVER_HELD_OUT, data.repeats
    for members in data.members:
        _, kinds, copies = np.unique(keys[members], return_inverse=True, return_counts=True)
        folds["distinct"][members] = 1 / copies[kinds]
        if len(copies) >= _FEWEST_TO_HOLD_OUT:
            places = random.permutation(len(copies))[kinds]
            is_held = places < round(0.3 * len(copies))
            folds["number"][members] = (
                places % 5 if method == "cv" else np.where(is_held, 0, NEVER_HELD_OUT)
            )
    return folds


def held_out_masks(folds: Array) -> list[Array]:
    """Return, for each fold that `calibration_folds` made, a mask of the rows that it holds out."""
    numbers = folds["number"]
    return [numbers == fold for fold in range(numbers.max() + 1)]


def _fingerprints(rows: Rows) -> Array:
    """A projection that is equal for equal rows. BLAS would round by a row's position."""
    if not is_sparse(rows):
        direction = np.sin(np.arange(1.0, rows.shape[1] + 1) ** 2)
        return np.einsum("ij,j->i", np.ascontiguousarray(rows), direction)
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    return np.bincount(owners, rows.data * np.sin((rows.indices + 1.0) ** 2), rows.shape[0])


@compiled
def held_out_sigmoid(
    scores: Array, signs: Array, weights: Array, folds: Array
) -> tuple[float, float]:
    """Fit a rising sigmoid to the held-out rows. A class that has none uses its training rows.

    It crosses 1/2 where the score is 0, and so decides as the SVM does, unless both classes are
    large and their rows clearly call for another threshold.

    Parameters
    ----------
    scores : ndarray of shape (n_rows,)
        Each row's decision value, from the fold that held it out if any did.
    signs : ndarray of shape (n_rows,)
        The label of each row, +1 or -1.
    weights : ndarray of shape (n_rows,)
        The weight of each row.
    folds : ndarray of shape (n_rows,)
        What `calibration_folds` gave for these rows.

    Returns
    -------
    a, b : float
        As `fit_sigmoid` gives them.
    """
    held, distinct, counts = np.zeros(2), np.zeros(2), np.zeros(2)
    for t in range(len(scores)):
        held[int(signs[t] > 0)] += folds[t]["number"] != NEVER_HELD_OUT
        distinct[int(signs[t] > 0)] += folds[t]["distinct"]
    kept, count, largest = np.empty((3, len(scores))), 0, 0.0
    for t in range(len(scores)):
        if folds[t]["number"] != NEVER_HELD_OUT or not held[int(signs[t] > 0)]:
            kept[0, count], kept[1, count], kept[2, count] = scores[t], signs[t], weights[t]
            counts[int(signs[t] > 0)] += folds[t]["repeats"]
            count, largest = count + 1, max(largest, abs(scores[t]))
    scores, signs, weights = kept[0, :count], kept[1, :count], kept[2, :count]
    a, b, evidence = _platt(scores, signs, weights, counts, False)
    if min(distinct[0], distinct[1]) > SMALL_CLASS - 0.5 and evidence > _EVIDENCE_TO_SHIFT:
        a, b, _ = _platt(scores, signs, weights, counts, True)
    return min(a, -_LEAST_SLOPE / (largest or 1.0)), b


def pooled(sigmoids: Array, folds: Array, data: TrainingRows, is_pairwise: bool) -> Array:
    """Share the sigmoids of small classes, as their own noisy slopes would cost accuracy.

    Parameters
    ----------
    sigmoids : ndarray of shape (n_scores, 2)
        The (a, b) of each score.
    folds : ndarray of shape (n_rows,)
        What `calibration_folds` gave.
    data : TrainingRows
        The training rows, with their classes and weights.
    is_pairwise : bool
        Whether the scores are those of pairs, and not of each class against the rest.

    Returns
    -------
    ndarray of shape (n_scores, 2)
        The sigmoids. Each pair with a small class has the median of such pairs. Scores against the
        rest compete with each other, so all of them have their median if any class is small.
    """
    distinct, shared = np.bincount(data.labels, folds["distinct"], data.classes), data.sizes > 0
    is_small = shared & (distinct < SMALL_CLASS - 0.5)
    if not is_small.any():
        return sigmoids
    if is_pairwise:
        first, second = np.triu_indices(data.classes, 1)
        shared = shared[first] & shared[second] & (is_small[first] | is_small[second])
    return np.where(shared[:, None], np.median(sigmoids[shared], axis=0), sigmoids)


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
    if not np.isfinite(scores).all():
        raise ValueError("the scores hold NaN or infinity")
    weights = np.ones(len(scores)) if weights is None else np.array(weights, np.float64)
    counts = np.bincount(is_positive, minlength=2).astype(np.float64)
    return _platt(scores.copy(), np.where(is_positive, 1.0, -1.0), weights, counts, True)[:2]


@compiled
def _platt(
    scores: Array, signs: Array, weights: Array, counts: Array, may_shift: bool
) -> tuple[float, float, float]:
    """Return a, b and the chi-square of a further shift. `counts` is (negatives, positives)."""
    low, high, above, below, squares = np.inf, -np.inf, 0.0, 0.0, 0.0
    for t in range(len(scores)):
        low, high = min(low, scores[t]), max(high, scores[t])
        above, below = above + weights[t] * (signs[t] > 0), below + weights[t] * (signs[t] < 0)
        squares += weights[t] * weights[t]
    unit = (counts[0] + counts[1]) / (above + below) if len(scores) else 1.0
    prior = math.log((below * unit + 1) / (above * unit + 1)) if may_shift else 0.0
    middle = (low + high) / 2 if may_shift else 0.0
    half_range = max(high - middle, middle - low)
    if not half_range > 0:
        return 0.0, prior, 0.0
    rows = np.empty((3, len(scores)))
    for t in range(len(scores)):
        rows[0, t], rows[2, t] = (scores[t] - middle) / half_range, weights[t] * unit
        rows[1, t] = (counts[1] + 1) / (counts[1] + 2) if signs[t] > 0 else 1 / (counts[0] + 2)
    a, b, decrement = _newton(rows[0], rows[1], rows[2], prior, may_shift)
    evidence = decrement / unit * (above + below) / squares  # uneven weights count as fewer rows
    return a / half_range, b - a * middle / half_range, evidence


@compiled
def _newton(
    scores: Array, targets: Array, weights: Array, prior: float, may_shift: bool
) -> tuple[float, float, float]:
    """Return a, b and twice the loss that freeing b would still save."""
    a, b, length, step_a, step_b = 0.0, prior, 0.0, 0.0, 0.0
    best, decrement, saving = np.inf, 0.0, 0.0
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
        saving = -(grad_a * step_a + grad_b * step_b)
        if not may_shift:
            step_a, step_b = -grad_a / (aa + 1e-12), 0.0
        decrement = -(grad_a * step_a + grad_b * step_b)
        if decrement < 1e-5 * (1 + loss):  # the next step lands within rounding of the optimum
            return a + step_a, b + step_b, saving
    return a, b, saving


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
