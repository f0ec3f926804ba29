"""A bigram over the labels of neighbouring segments: a closure, say, is followed by its burst."""

from collections.abc import Iterable

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.types import Array

UNLABELLED = -1
# Smoothing: after this many pairs, a label's own followers weigh as much as the unigram.
_PRIOR_PAIRS = 10


def bigram_ratios(sequences: Iterable[Array], label_count: int) -> Array:
    """Estimate the label bigram, divided by the unigram.

    A classifier's probabilities already hold the unigram, which must not count twice.

    Parameters
    ----------
    sequences : iterable of ndarray of int
        The label numbers of each utterance. Pairs that include UNLABELLED are skipped.
    label_count : int
        The number of labels.

    Returns
    -------
    ndarray of shape (labels, labels)
        P(column's label | row's label before it) / P(column's label).
    """
    counts = np.zeros((label_count, label_count))
    for labels in sequences:
        known = (labels[:-1] != UNLABELLED) & (labels[1:] != UNLABELLED)
        np.add.at(counts, (labels[:-1][known], labels[1:][known]), 1)
    unigram = (counts.sum(axis=0) + 0.5) / (counts.sum() + 0.5 * label_count)
    bigram = (counts + _PRIOR_PAIRS * unigram) / (counts.sum(axis=1, keepdims=True) + _PRIOR_PAIRS)
    return bigram / unigram


@vectorised
def label_posteriors(probabilities: Array, ratios: Array) -> Array:
    """Each segment's label probabilities given all the segments, by forward-backward.

    Parameters
    ----------
    probabilities : ndarray of shape (segments, labels)
        Of each segment on its own. Rows need not add up to 1.
    ratios : ndarray of shape (labels, labels)
        From `bigram_ratios`.

    Returns
    -------
    ndarray of shape (segments, labels)
        Each row adds up to 1.
    """
    count, labels = probabilities.shape
    result, message, weighted = np.empty((count, labels)), np.ones(labels), np.empty(labels)
    for t in range(count):
        total = 0.0
        for a in range(labels):
            result[t, a] = probabilities[t, a] * message[a]
            total += result[t, a]
            message[a] = 0.0
        for a in range(labels):
            forward = result[t, a] / total
            for b in range(labels):
                message[b] += forward * ratios[a, b]
    for a in range(labels):
        message[a] = 1.0
    for t in range(count - 1, -1, -1):
        total = scale = 0.0
        for a in range(labels):
            result[t, a] *= message[a]
            weighted[a] = probabilities[t, a] * message[a]
            total, scale = total + result[t, a], scale + weighted[a]
        for a in range(labels):
            result[t, a] /= total
            backward = 0.0
            for b in range(labels):
                backward += ratios[a, b] * weighted[b]
            message[a] = backward / scale
    return result
