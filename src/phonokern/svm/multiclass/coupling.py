"""From the scores of all pairs of classes to votes and to class probabilities.

Each function works on one panel: `scores[pair, lane]` for `LANES` rows, with pairs in the order
(0, 1), (0, 2) ... and a positive score for the first class. A sweep costs one pass over the pairs.
"""

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.svm.compute.lanes import LANES, exp, largest, load, splat, store, where

_MAX_LOGIT = 16.118  # the logit of 1 - 1e-7, at which LIBSVM also clips a pair's probability
_TOLERANCE = 1e-5  # the largest relative change of a probability in the last sweep
_MOST_SWEEPS = 1000


@compiled
def vote(scores: Array, classes: int, margin_share: float, out: Array) -> None:
    """Votes into `out[panel, class, lane]`, plus up to `margin_share` for the summed scores."""
    margins = np.empty(classes * LANES)
    for panel in range(len(scores)):
        votes, pairs, at = out[panel], scores[panel], 0
        for a in range(0, classes * LANES, LANES):
            store(votes, a, 0)
            store(margins, a, 0)
        for a in range(0, classes * LANES, LANES):
            wins, margin = load(votes, a), load(margins, a)
            for b in range(a + LANES, classes * LANES, LANES):
                score = load(pairs, at)
                won = where(score > 0, splat(votes, 1), 0)
                wins, margin, at = wins + won, margin + score, at + LANES
                store(votes, b, load(votes, b) + (1 - won))
                store(margins, b, load(margins, b) - score)
            store(votes, a, wins + margin_share * margin / (np.maximum(margin, 0 - margin) + 1))


@compiled
def couple_wu(scores: Array, sigmoids: Array, classes: int, out: Array) -> None:
    """Minimise the sum of (r_ji p_i - r_ij p_j)² by Gauss-Seidel (Wu, Lin and Weng 2004).

    That is p'Qp, with Q_ii = sum of r_ji² (`diagonal`) and Q_ij = -r_ij r_ji (`cross`).
    """
    end = classes * LANES
    cross = np.empty(len(sigmoids) * LANES, np.float32)
    diagonal, lower_sums = np.empty(end), np.empty(end)
    for panel in range(len(scores)):
        p, pairs, pair = out[panel], scores[panel], 0
        for a in range(0, end, LANES):
            store(diagonal, a, 0)
            store(p, a, 1)
        for a in range(0, end, LANES):
            for b in range(a + LANES, end, LANES):
                logit = load(pairs, pair * LANES) * sigmoids[pair, 0] + sigmoids[pair, 1]
                odds_against = exp(
                    splat(cross, np.maximum(np.minimum(logit, _MAX_LOGIT), -_MAX_LOGIT))
                )
                wins = 1 / (1 + odds_against)
                loses = odds_against * wins
                store(cross, pair * LANES, wins * loses)
                store(diagonal, a, load(diagonal, a) + loses * loses)
                store(diagonal, b, load(diagonal, b) + wins * wins)
                store(p, a, load(p, a) + odds_against)
                store(p, b, load(p, b) + 1 / odds_against)
                pair += 1
        for a in range(0, end, LANES):
            store(p, a, 1 / load(p, a))  # exact already, if the pairs agree with each other
        _gauss_seidel(cross, diagonal, lower_sums, p, end)


@compiled
def _gauss_seidel(cross: Array, diagonal: Array, lower_sums: Array, p: Array, end: int) -> None:
    """Iterate on `p` in place until every lane has converged, and normalise it.

    `lower_sums[b]` collects cross * p over the classes before b, so that `cross` is read in order.
    """
    active, objective, total = splat(diagonal, 1), splat(diagonal, 0), splat(diagonal, 0)
    for sweep in range(_MOST_SWEEPS):
        change, at = splat(diagonal, 0), 0
        for a in range(0, end, LANES):
            store(lower_sums, a, 0)
        for a in range(0, end, LANES):
            off_diagonal, row = load(lower_sums, a), at
            for b in range(a + LANES, end, LANES):
                off_diagonal += load(cross, at) * load(p, b)
                at += LANES
            old, weight = load(p, a), load(diagonal, a)
            gradient = weight * old - off_diagonal
            if sweep == 0:  # only measures the starting point
                objective, total, change, new = objective + old * gradient, total + old, active, old
            else:
                step = active * (np.maximum(objective, 0) / total - gradient) / weight
                objective, total = objective + step * (step * weight + 2 * gradient), total + step
                new = old + step
                change = np.maximum(change, np.maximum(step, 0 - step) / new)
            store(p, a, new)
            for b in range(a + LANES, end, LANES):
                store(lower_sums, b, load(lower_sums, b) + load(cross, row) * new)
                row += LANES
        active = where(
            change > _TOLERANCE, active, 0
        )  # freeze a converged lane, whatever the others do
        if largest(active) == 0:
            break
    for a in range(0, end, LANES):
        store(p, a, load(p, a) / total)


@compiled
def couple_hastie(scores: Array, sigmoids: Array, sizes: Array, out: Array) -> None:
    """Make p_i / (p_i + p_j) closest to r_ij, weighted by size (Hastie and Tibshirani 1998).

    Newman's update (2023) has the same fixed point as theirs, and needs far fewer sweeps.
    """
    classes = len(sizes)
    wins = np.empty((classes, classes, LANES))
    for panel in range(len(scores)):
        p, pairs, pair = out[panel], scores[panel], 0
        for a in range(classes):
            store(p, a * LANES, 1)
            store(wins, (a * classes + a) * LANES, 0)
            for b in range(a + 1, classes):
                logit = load(pairs, pair * LANES) * sigmoids[pair, 0] + sigmoids[pair, 1]
                odds_against = exp(np.maximum(np.minimum(logit, _MAX_LOGIT), -_MAX_LOGIT))
                won = max(sizes[a] + sizes[b], 1) / (1 + odds_against)
                store(wins, (a * classes + b) * LANES, won)
                store(wins, (b * classes + a) * LANES, won * odds_against)
                pair += 1
        active, total = splat(p, 1), splat(p, 0)
        for _ in range(_MOST_SWEEPS):
            change, total = splat(p, 0), splat(p, 0)
            for a in range(classes):
                old, gained, lost = load(p, a * LANES), splat(p, 0), splat(p, 0)
                for b in range(classes):
                    share = 1 / (old + load(p, b * LANES))
                    gained += load(wins, (a * classes + b) * LANES) * load(p, b * LANES) * share
                    lost += load(wins, (b * classes + a) * LANES) * share
                step = active * (gained / lost - old)
                store(p, a * LANES, old + step)
                change, total = np.maximum(change, np.maximum(step, 0 - step)), total + old + step
            active = where(change > total * _TOLERANCE / 10, active, 0)
            if largest(active) == 0:
                break
        for a in range(classes):
            store(p, a * LANES, load(p, a * LANES) / total)
