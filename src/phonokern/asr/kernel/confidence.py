"""The probability that a recognised word is right, calibrated on speech held out of training."""

from collections.abc import Sequence

import numpy as np

from phonokern.core.types import Array

# The weights of `word_evidence`'s columns before any speech is held out.
PRIOR_WEIGHTS = np.array([-1.5, 0.4, -1.0, 0.0, 0.5])
_PRIOR_PRECISION = np.array([1.0, 30.0, 2.0, 5.0, 2.0])
_SUREST = 1e-3  # a lattice holds too few paths to measure a smaller doubt


def word_evidence(posterior: float, shortfalls: Array, phones: int, is_known: bool) -> Array:
    """Gather what tells whether a word is right.

    Parameters
    ----------
    posterior : float
        Its probability in the lattice.
    shortfalls : ndarray of shape (frames,)
        By how much its state's log score lies below the best in each of its frames. This shows a
        word that the vocabulary forces on the sound, which the lattice cannot.
    phones : int
        The number of its phones or letters.
    is_known : bool
        Whether the training text has it.

    Returns
    -------
    ndarray of shape (5,)
        A constant, the log odds, the mean shortfall, the log length and `is_known`.
    """
    log_odds = np.log((posterior + _SUREST) / (1 - min(posterior, 1) + _SUREST))
    return np.array([1, log_odds, shortfalls.mean(), np.log(phones), is_known])


def confidence(evidence: Array, weights: Array) -> Array:
    """The probability for each row of `evidence`, by logistic regression with `weights`."""
    return np.asarray((1 + np.tanh(evidence @ weights / 2)) / 2)


def fit_confidence(evidence: Sequence[Array], right: Sequence[bool]) -> Array:
    """Fit the weights by Newton's method, under a Gaussian prior around `PRIOR_WEIGHTS`.

    Parameters
    ----------
    evidence : sequence of ndarray
        The `word_evidence` of each recognised word. There may be none.
    right : sequence of bool
        Whether each was right.

    Returns
    -------
    ndarray of shape (5,)
    """
    rows, weights = np.reshape(evidence, (-1, len(PRIOR_WEIGHTS))), PRIOR_WEIGHTS.copy()
    for _ in range(40):
        found = confidence(rows, weights)
        gradient = rows.T @ (found - right) + _PRIOR_PRECISION * (weights - PRIOR_WEIGHTS)
        # The floor on the curvature keeps a step from overshooting.
        curvature = rows.T * (found * (1 - found)).clip(0.05) @ rows + np.diag(_PRIOR_PRECISION)
        weights -= np.linalg.solve(curvature, gradient)
    return weights
