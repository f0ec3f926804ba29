"""Platt's sigmoid, which turns a decision value into a probability (Lin, Lin and Weng 2007)."""

import math

import numpy as np

from phonokern.core.compiled import compiled, vectorised
from phonokern.core.fastmath import exp32
from phonokern.core.types import Array

_RUN = 512  # factors of at most 2 whose product cannot overflow


def fit_sigmoid(scores: Array, is_positive: Array) -> tuple[float, float]:
    """The (a, b) for which 1 / (1 + exp(a * score + b)) best predicts `is_positive`.

    The scores should come from rows that the machine was not trained on.
    """
    scores, is_positive = np.asarray(scores, np.float64), np.asarray(is_positive, bool)
    if scores.ndim != 1 or scores.shape != is_positive.shape:
        raise ValueError(
            f"need one label for each score, got {is_positive.shape} for {scores.shape}"
        )
    positives = np.count_nonzero(is_positive)
    negatives = len(scores) - positives
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    prior = math.log((negatives + 1) / (positives + 1))
    low, high = (scores.min(), scores.max()) if len(scores) else (0.0, 0.0)
    if not math.isfinite(high - low):
        raise ValueError("the scores hold NaN or infinity")
    if low == high:
        return 0.0, prior
    middle, spread = (low + high) / 2, (high - low) / 2
    a, b = _newton((scores - middle) / spread, targets, prior)
    return float(a / spread), float(b - a * middle / spread)


@compiled
def _newton(scores: Array, targets: Array, prior: float) -> tuple[float, float]:
    a, b, length, step_a, step_b = 0.0, prior, 0.0, 0.0, 0.0
    best, promised = np.inf, 0.0
    for _ in range(200):
        loss, by_a, by_b, aa, ab, bb = _loss(
            scores, targets, a + length * step_a, b + length * step_b
        )
        if loss > best - 1e-4 * length * promised:
            length /= 2
            if length < 1e-6:
                break
            continue
        a, b, best, length = a + length * step_a, b + length * step_b, loss, 1.0
        determinant = (aa + 1e-12) * (bb + 1e-12) - ab * ab
        step_a, step_b = (
            (ab * by_b - bb * by_a) / determinant,
            (ab * by_a - aa * by_b) / determinant,
        )
        promised = -(by_a * step_a + by_b * step_b)
        if promised < 1e-5 * (1 + loss):  # the next step lands within rounding of the optimum
            return a + step_a, b + step_b
    return a, b


@vectorised
def _loss(
    scores: Array, targets: Array, a: float, b: float
) -> tuple[float, float, float, float, float, float]:
    """The cross-entropy with its first and second derivatives."""
    loss = by_a = by_b = aa = ab = bb = 0.0
    for start in range(0, len(scores), _RUN):
        product = 1.0  # one logarithm serves a whole run
        for t in range(np.uint64(start), np.uint64(min(start + _RUN, len(scores)))):
            score, logit = scores[t], a * scores[t] + b
            tail = np.float64(exp32(np.float32(-abs(logit))))
            product *= 1 + tail
            loss += targets[t] * logit + max(-logit, 0.0)
            share = 1 / (1 + tail)
            error = targets[t] - (tail * share if logit > 0 else share)
            slope = tail * share * share
            by_a, by_b = by_a + error * score, by_b + error
            aa, ab, bb = aa + slope * score * score, ab + slope * score, bb + slope
        loss += math.log(product)
    return loss, by_a, by_b, aa, ab, bb
