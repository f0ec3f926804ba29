"""The kernel that a few Gaussians induce: Fisher's (Jaakkola and Haussler 1999)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel, Linear, Rows, Viewed, as_dense


@dataclass(frozen=True, eq=False)
class Fisher(Viewed):
    """A kernel on the Fisher scores of rows under a mixture of diagonal Gaussians.

    A Fisher score is the gradient of a row's log likelihood with respect to the mixture's weights,
    means and standard deviations, each divided by the root of its Fisher information.

    Parameters
    ----------
    kernel : Kernel
        The kernel on those scores.
    shares : ndarray of shape (n_gaussians,)
        The weights of the mixture.
    means : ndarray of shape (n_gaussians, n_features)
        The means.
    spreads : ndarray of shape (n_gaussians, n_features)
        The standard deviations.
    """

    shares: Array
    means: Array
    spreads: Array

    def view(self, rows: Rows) -> Rows:
        """Compute the Fisher scores, of shape (n_rows, n_gaussians * (2 n_features + 1))."""
        if rows.shape[1] != self.means.shape[1]:
            raise ValueError(
                f"the kernel's Gaussians take {self.means.shape[1]} columns, not {rows.shape[1]}"
            )
        scaled = (as_dense(rows)[:, None] - self.means) / self.spreads
        logs = np.log(self.shares) - (np.log(self.spreads) + scaled**2 / 2).sum(axis=2)
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        posteriors = (odds / odds.sum(axis=1, keepdims=True))[:, :, None]
        shares = self.shares[:, None]
        parts = posteriors - shares, posteriors * scaled, posteriors * (scaled**2 - 1) / np.sqrt(2)
        gradient = np.concatenate(parts, axis=2) / np.sqrt(shares)
        size = gradient.shape[1] * gradient.shape[2]
        return gradient.reshape(len(gradient), size) / np.sqrt(size)


def fisher_kernel(
    X: Rows, y: Any = None, gaussians: int = 1, outer: Kernel | None = None
) -> Fisher:
    """Fit a Gaussian mixture, and return its Fisher kernel.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, one in each row.
    y : array-like of shape (n_samples,), optional
        The class of each sample. If given, each class gets Gaussians of its own.
    gaussians : int, default=1
        The number of Gaussians, in all or for each class.
    outer : Kernel, optional
        The kernel on the Fisher scores, whose squared length is about 1; by default linear.

    Returns
    -------
    Fisher
        The kernel.
    """
    from sklearn.mixture import GaussianMixture

    rows = as_dense(X)
    if rows.ndim != 2 or not np.isfinite(rows).all():
        raise ValueError("X must be a matrix free of NaN and infinity")
    labels = np.zeros(len(rows)) if y is None else np.asarray(y)
    centre, spread = rows.mean(axis=0), rows.std(axis=0)
    spread[spread == 0] = 1
    shares, means, spreads = [], [], []
    for label in np.unique(labels):
        own = (rows[labels == label] - centre) / spread
        count = min(gaussians, len(np.unique(own, axis=0)))
        mixture = GaussianMixture(count, covariance_type="diag", reg_covar=0.01, random_state=0)
        mixture.fit(own if len(own) > 1 else own[[0, 0]])
        shares.append(mixture.weights_ * len(own) / len(rows))
        means.append(mixture.means_ * spread + centre)
        spreads.append(np.sqrt(mixture.covariances_) * spread)
    return Fisher(outer or Linear(), np.concatenate(shares), np.vstack(means), np.vstack(spreads))
