"""A small residual network as a classifier, for data too large for SMO."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, check_scalar, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from phonokern.core.parallel import workers
from phonokern.core.types import Array
from phonokern.svm.fitting import threads
from phonokern.svm.network.optimiser import Optimiser
from phonokern.svm.network.residual import ResidualNetwork

_MINIBATCHES, _MINIBATCH_ROWS = 2, 256
_FEWEST_STEPS = 300
_BLOCK = 4096  # rows read at once


class BasisClassifier(ClassifierMixin, BaseEstimator):
    """A small residual network, fitted to the cross-entropy loss.

    It has RMS normalisation and squared ReLU units. Time grows in proportion to the rows, and
    hardly with the classes. X may be a memory map, as it is read in blocks. Features are
    standardised.

    Parameters
    ----------
    n_centres : int, default=256
        The number of units in each residual layer.
    n_layers : int, default=2
        The number of residual layers.
    rank : int, default=64
        The size of the hidden vector that passes from layer to layer.
    epochs : float, default=8
        The number of passes over the rows. Small data gets more, for at least 300 updates.
    noise : float, default=0.2
        The standard deviation of noise added to the standardised rows in training. More of it gives
        a smoother boundary.
    random_state : int or RandomState, optional
        Seeds the first weights, the order of the rows and the noise.
    n_jobs : int, optional
        The number of threads; by default all cores. Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    mean_, scale_ : ndarray of shape (n_features,)
        Each feature's mean and standard deviation. A constant feature has an infinite scale.
    network_ : ResidualNetwork
        The trained network.
    n_features_in_ : int
        The number of features seen in `fit`.
    """

    _LEAST: ClassVar = {"n_centres": 1, "n_layers": 1, "rank": 2}

    def __init__(
        self,
        *,
        n_centres: int = 256,
        n_layers: int = 2,
        rank: int = 64,
        epochs: float = 8,
        noise: float = 0.2,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_centres, self.n_layers, self.rank, self.epochs = n_centres, n_layers, rank, epochs
        self.noise, self.random_state, self.n_jobs = noise, random_state, n_jobs

    def fit(self, X: Array, y: Any) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, one in each row.
        y : array-like of shape (n_samples,)
            The class of each sample.

        Returns
        -------
        BasisClassifier
            This estimator, fitted.
        """
        for name, least in self._LEAST.items():
            check_scalar(getattr(self, name), name, Integral, min_val=least)
        for name in ("epochs", "noise"):
            check_scalar(getattr(self, name), name, Real, min_val=0, max_val=1e6)
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has one class; at least two are needed")
        blocks = list(gen_batches(len(X), _BLOCK))
        self.mean_ = sum(X[block].sum(axis=0, dtype=float) for block in blocks) / len(X)
        variance = sum(np.square(X[block] - self.mean_).sum(axis=0) for block in blocks) / len(X)
        varies = variance > np.square(1e-12 * self.mean_)
        self.scale_ = np.where(varies, np.sqrt(variance), np.inf)

        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        shape = self.rank, self.n_centres, (0,) * self.n_layers
        network = ResidualNetwork.random(X.shape[1], len(self.classes_), *shape, random)
        # Without a large bias, RMS normalisation would discard the length of a row.
        network.input_weights[:, -1] = random.standard_normal(self.rank)
        size = min(_MINIBATCHES * _MINIBATCH_ROWS, len(X))
        steps = max(round(self.epochs * len(X) / size), _FEWEST_STEPS)
        optimiser, batches = Optimiser(network, steps, 0.02, 0.05), _batches(len(X), size, random)
        gradients = partial(self._gradients, network, X, labels)
        with threads(self.n_jobs), workers():
            for _ in range(steps):
                rows = np.array_split(next(batches), _MINIBATCHES)
                optimiser.step(
                    list(zip(rows, random.spawn(_MINIBATCHES), strict=True)), gradients, size
                )
        self.network_ = network
        return self

    def predict_log_proba(self, X: Array) -> Array:
        """Compute the log probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Natural logarithms, in the order of `classes_`.
        """
        check_is_fitted(self, "network_")
        X = validate_data(self, X, reset=False)
        blocks = (self._standardised(X[block]) for block in gen_batches(len(X), _BLOCK))
        return np.vstack([log_softmax(self.network_.scores(b).astype(float), 1) for b in blocks])

    def predict_proba(self, X: Array) -> Array:
        """Compute the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Array) -> Array:
        """Classify samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            The most probable class of each.
        """
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _standardised(self, rows: Array) -> Array:
        return np.ascontiguousarray(((rows - self.mean_) / self.scale_).clip(-1e6, 1e6), np.float32)

    def _gradients(
        self, network: ResidualNetwork, X: Array, labels: Array, minibatch: tuple[Array, Any]
    ) -> list[Array]:
        chosen, random = minibatch
        rows = self._standardised(X[chosen])
        rows += np.float32(self.noise) * random.standard_normal(rows.shape, np.float32)
        activations = network.forward(rows)
        gradient = np.exp(log_softmax(activations.scores, axis=1).clip(-40))  # denormals are slow
        gradient[np.arange(len(rows)), labels[chosen]] -= 1
        return network.backward(activations, gradient)


def _batches(count: int, size: int, random: np.random.Generator) -> Iterator[Array]:
    while True:
        order = random.permutation(count)
        yield from (order[start : start + size] for start in range(0, count - size + 1, size))
