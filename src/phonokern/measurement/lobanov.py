"""Lobanov's normalisation: each formant as a z-score among its speaker's vowels."""

import numpy as np

from phonokern.core.types import Array

_LEAST_SHARE_KEPT = 0.5  # of a vowel's weight, however many of its tokens are doubtful
_RARE = 0.05  # a vowel with a smaller share of the tokens can be left out with little effect


def lobanov_scores(hertz: Array, vowels: Array, is_doubtful: Array) -> Array:
    """Normalise one speaker's formants by the mean and deviation of the trusted tokens.

    Doubts gather on some vowels, such as the close ones of a high voice, and losing these would
    shift every score. So a vowel that loses over half its tokens still weighs as that half, and a
    common vowel that would lose them all keeps them.

    Parameters
    ----------
    hertz : ndarray of shape (tokens, formants)
        NaN where a formant is missing.
    vowels : ndarray of shape (tokens,)
        Equal for the tokens of one vowel.
    is_doubtful : ndarray of shape (tokens,)
        Whether to distrust each token.

    Returns
    -------
    ndarray of shape (tokens, formants)
        The z-scores of all tokens, doubtful or not. NaN if a formant does not vary.
    """
    scores = np.full(hertz.shape, np.nan)
    for number, column in enumerate(hertz.T):
        known = np.isfinite(column)
        values, weights = column[known], _weights(vowels[known], is_doubtful[known])
        if len(np.unique(values[weights > 0])) < 2:
            weights = np.ones(len(values))
        if len(np.unique(values)) > 1:
            mean = np.average(values, weights=weights)
            variance = weights @ np.square(values - mean) / (weights.sum() - 1)
            scores[:, number] = (column - mean) / np.sqrt(variance)
    return scores


def _weights(vowels: Array, is_doubtful: Array) -> Array:
    weights = np.zeros(len(vowels))
    for vowel in np.unique(vowels):
        own = vowels == vowel
        if (trusted := own & ~is_doubtful).any():
            weights[trusted] = max(1, _LEAST_SHARE_KEPT * own.sum() / trusted.sum())
        elif own.mean() >= _RARE:
            weights[own] = 1
    return weights
