"""The kernel that a few Gaussians induce: Fisher's (Jaakkola and Haussler 1999)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel, Linear, Rows, Viewed, as_dense


@dataclass(frozen=True, eq=False)
class Fisher(Viewed):
    """`kernel` on the gradient of a row's log likelihood under a mixture of diagonal Gaussians.

    The gradient is by the shares, means and spreads, each over its Fisher information's root.
    """

    shares: Array
    means: Array  # (Gaussians, features)
    spreads: Array

    def view(self, rows: Rows) -> Rows:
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
    """Fit `gaussians` Gaussians to the rows, or given labels to each class.

    The `outer` kernel is linear by default; its input has a squared length of about 1.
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
