"""Steps that several studies share."""

from dataclasses import replace
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.classifier import SmeClassifier
from phonokern.sme.partition import CLASS_STATES
from phonokern.sme.phone_sets import ELEVEN
from phonokern.sme.settings import THESIS
from phonokern.sme.windows import Windows
from phonokern.svm import SVC


def fit_sme(train: Windows, **changes: Any) -> SmeClassifier:
    """The thesis's classifier of eleven phones in seven states, but for `changes`."""
    settings = replace(replace(THESIS, states=7, rows=1_000_000), **changes)
    return SmeClassifier.fit(train, len(ELEVEN), settings)


def in_own_state(probabilities: Array, test: Windows) -> Array:
    """The answers of the machine of each window's state, which follows from times alone."""
    states = CLASS_STATES[probabilities.shape[1]][test.classes]
    return probabilities[np.arange(len(test)), states].argmax(axis=1)


def svm_guesses(train: Array, labels: Array, test: Array, **parameters: Any) -> Array:
    if labels.min() == labels.max():
        return np.full(len(test), labels[0])
    return SVC(**parameters).fit(train, labels).predict(test)


def standardised(train: Array, test: Array) -> tuple[Array, Array]:
    """Both, by the mean and spread of `train`."""
    mean, spread = train.mean(axis=0), train.std(axis=0).clip(1e-6)
    return (train - mean) / spread, (test - mean) / spread


def gaussian_scores(train: Array, labels: Array, count: int, test: Array, components: int) -> Array:
    """(test, count): log likelihoods under each label's diagonal mixture; very low if unseen."""
    from sklearn.mixture import GaussianMixture

    scores = np.full((len(test), count), -1e4)
    for label in np.unique(labels):
        rows = np.repeat(train[labels == label], 1 + (np.sum(labels == label) == 1), axis=0)
        size = int(np.clip(len(rows) // 20, 1, components))  # 20 rows support a Gaussian
        floor = 0.05 * float(train.var(axis=0).min())
        mixture = GaussianMixture(
            size, covariance_type="diag", reg_covar=floor + 1e-6, tol=0.01, random_state=0
        )
        scores[:, label] = mixture.fit(rows.astype(np.float64)).score_samples(test)
    return scores
