"""Fitting and prediction that several studies share."""

from dataclasses import replace
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.classifier import SmeClassifier
from phonokern.sme.partition import CLASS_STATES
from phonokern.sme.phone_sets import ELEVEN
from phonokern.sme.settings import MOST_ROWS, THESIS
from phonokern.sme.windows import Windows
from phonokern.svm import SVC

_SEVEN_STATES = replace(THESIS, states=7, rows=MOST_ROWS)


def fit_sme(train: Windows, **changes: Any) -> SmeClassifier:
    """Train the thesis's classifier of eleven phones in seven states.

    Parameters
    ----------
    train : Windows
        The training windows.
    **changes
        Attributes of `SmeSettings` to change.

    Returns
    -------
    SmeClassifier
        The trained classifier.
    """
    settings = replace(_SEVEN_STATES, **changes)
    return SmeClassifier.fit(train, len(ELEVEN), settings)


def in_own_state(probabilities: Array, test: Windows) -> Array:
    """Classify each window with the classifier of its own state, which follows from times alone.

    Parameters
    ----------
    probabilities : ndarray of shape (n_windows, n_states, n_phones)
        From `SmeClassifier.probabilities`.
    test : Windows
        The windows that they are for.

    Returns
    -------
    ndarray of shape (n_windows,)
        The predicted phones.
    """
    states = CLASS_STATES[probabilities.shape[1]][test.classes]
    return probabilities[np.arange(len(test)), states].argmax(axis=1)


def svm_predictions(train: Array, labels: Array, test: Array, **parameters: Any) -> Array:
    """Train an SVM and classify the test vectors.

    Parameters
    ----------
    train : ndarray of shape (n_train, n_features)
        The training vectors.
    labels : ndarray of shape (n_train,)
        The training vectors' classes.
    test : ndarray of shape (n_test, n_features)
        The test vectors.
    **parameters
        Passed to `SVC`.

    Returns
    -------
    ndarray of shape (n_test,)
        The predicted classes. If training has only one class, it is predicted throughout.
    """
    if labels.min() == labels.max():
        return np.full(len(test), labels[0])
    return SVC(**parameters).fit(train, labels).predict(test)


def standardised(train: Array, test: Array) -> tuple[Array, Array]:
    """Standardise two sets of vectors by the mean and standard deviation of the first.

    Parameters
    ----------
    train : ndarray of shape (n_train, n_features)
        The training vectors.
    test : ndarray of shape (n_test, n_features)
        The test vectors.

    Returns
    -------
    train, test : ndarray
        Standardised copies.
    """
    mean, std = train.mean(axis=0), train.std(axis=0).clip(1e-6)
    return (train - mean) / std, (test - mean) / std


def gaussian_scores(train: Array, labels: Array, count: int, test: Array, components: int) -> Array:
    """Score the test vectors under a diagonal Gaussian mixture for each class.

    Parameters
    ----------
    train : ndarray of shape (n_train, n_features)
        The training vectors.
    labels : ndarray of shape (n_train,)
        The training vectors' classes.
    count : int
        The number of classes, including any without training vectors.
    test : ndarray of shape (n_test, n_features)
        The test vectors.
    components : int
        The greatest number of Gaussians in a mixture.

    Returns
    -------
    ndarray of shape (n_test, count)
        Log likelihoods; very low for a class without training vectors.
    """
    from sklearn.mixture import GaussianMixture

    scores = np.full((len(test), count), -1e4)
    for label in np.unique(labels):
        rows = np.repeat(train[labels == label], 1 + (np.sum(labels == label) == 1), axis=0)
        size = int(np.clip(len(rows) // 20, 1, components))  # at least 20 rows for each Gaussian
        floor = 0.05 * float(train.var(axis=0).min())
        mixture = GaussianMixture(
            size, covariance_type="diag", reg_covar=floor + 1e-6, tol=0.01, random_state=0
        )
        scores[:, label] = mixture.fit(rows.astype(np.float64)).score_samples(test)
    return scores
