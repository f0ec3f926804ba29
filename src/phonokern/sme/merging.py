"""From the probabilities of each state's machine to one vector over the phones."""

import numpy as np

from phonokern.core.types import Array


def by_mean(probabilities: Array) -> Array:
    """Merge the states by averaging their probabilities.

    Parameters
    ----------
    probabilities : ndarray of shape (n_windows, n_states, n_phones)
        Each phone's probability under each state's classifier.

    Returns
    -------
    ndarray of shape (n_windows, n_phones)
        The means.
    """
    return probabilities.mean(axis=1)


def by_vote(probabilities: Array) -> Array:
    """Merge the states by letting each vote for its likeliest phone.

    Parameters
    ----------
    probabilities : ndarray of shape (n_windows, n_states, n_phones)
        Each phone's probability under each state's classifier.

    Returns
    -------
    ndarray of shape (n_windows, n_phones)
        Each phone's share of the votes. The mean probability adds half a vote, to break ties.
    """
    _, states, phones = probabilities.shape
    votes = (probabilities.argmax(axis=2)[:, :, None] == np.arange(phones)).sum(axis=1)
    return (votes + 0.5 * by_mean(probabilities)) / (states + 0.5)


MERGES = {"mean": by_mean, "vote": by_vote}
