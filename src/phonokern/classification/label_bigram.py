"""What the order of labels says about each of them: a closure is followed by its burst."""

from collections.abc import Iterable

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.types import Array

UNLABELLED = -1
_PRIOR_PAIRS = 10  # how often a label must be seen before its followers are half believed


def affinities(sequences: Iterable[Array], label_count: int) -> Array:
    """(labels, labels): how much likelier than usual the column's label is after the row's."""
    counts = np.zeros((label_count, label_count))
    for labels in sequences:
        known = (labels[:-1] != UNLABELLED) & (labels[1:] != UNLABELLED)
        np.add.at(counts, (labels[:-1][known], labels[1:][known]), 1)
    usual = (counts.sum(axis=0) + 0.5) / (counts.sum() + 0.5 * label_count)
    after = (counts + _PRIOR_PAIRS * usual) / (counts.sum(axis=1, keepdims=True) + _PRIOR_PAIRS)
    return after / usual


@vectorised
def in_context(probabilities: Array, affinity: Array) -> Array:
    """The probabilities of each segment given all of them, by the forward-backward algorithm."""
    count, labels = probabilities.shape
    result, message, weighed = np.empty((count, labels)), np.ones(labels), np.empty(labels)
    for t in range(count):
        total = 0.0
        for a in range(labels):
            result[t, a] = probabilities[t, a] * message[a]
            total += result[t, a]
            message[a] = 0.0
        for a in range(labels):
            share = result[t, a] / total
            for b in range(labels):
                message[b] += share * affinity[a, b]
    for a in range(labels):
        message[a] = 1.0
    for t in range(count - 1, -1, -1):
        total = onward = 0.0
        for a in range(labels):
            result[t, a] *= message[a]
            weighed[a] = probabilities[t, a] * message[a]
            total, onward = total + result[t, a], onward + weighed[a]
        for a in range(labels):
            result[t, a] /= total
            pull = 0.0
            for b in range(labels):
                pull += affinity[a, b] * weighed[b]
            message[a] = pull / onward
    return result
