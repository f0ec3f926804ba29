"""From the probabilities of each state's machine to one vector over the phones."""

import numpy as np

from phonokern.core.types import Array


def by_mean(probabilities: Array) -> Array:
    """(windows, phones) from (windows, states, phones)."""
    return probabilities.mean(axis=1)


def by_vote(probabilities: Array) -> Array:
    """Each state votes for its best phone. The mean, worth less than a vote, breaks ties."""
    _, states, phones = probabilities.shape
    votes = (probabilities.argmax(axis=2)[:, :, None] == np.arange(phones)).sum(axis=1)
    return (votes + 0.5 * by_mean(probabilities)) / (states + 0.5)


MERGES = {"mean": by_mean, "vote": by_vote}
