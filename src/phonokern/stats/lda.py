"""Linear discriminant analysis (LDA), from rows in memory or from streamed sums."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array


def lda(within: Array, between: Array, size: int) -> tuple[Array, Array]:
    whiten = np.linalg.inv(np.linalg.cholesky(within))
    variances, axes = np.linalg.eigh(whiten @ between @ whiten.T)
    return whiten.T @ axes[:, ::-1][:, :size], variances[::-1][:size].clip(0)


def class_covariances(vectors: Array, labels: Array) -> tuple[Array, Array]:
    counts, means = np.bincount(labels)[:, None], class_means(vectors, labels)
    residuals = vectors - means[labels].astype(np.float32)
    within = (residuals.T @ residuals).astype(np.float64) / len(vectors)
    means -= (counts * means).sum(axis=0) / len(vectors)
    return within, (counts * means).T @ means / len(vectors)


@dataclass(frozen=True)
class LdaStats:
    counts: Array
    sums: Array
    products: Array

    @classmethod
    def of(cls, frames: Array, labels: Array, classes: int) -> Self:
        products = (frames.T @ frames).astype(np.float64)
        return cls(
            np.bincount(labels, minlength=classes), row_sums(frames, labels, classes), products
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.counts + other.counts, self.sums + other.sums, self.products + other.products
        )

    def discriminants(self, size: int) -> tuple[Array, Array]:
        total, width = self.counts.sum(), len(self.products)
        means = self.sums / np.maximum(self.counts, 1)[:, None]
        explained, centre = means.T @ self.sums / total, self.sums.sum(axis=0) / total
        within = self.products / total - explained
        # The ridge matters only with few frames for each dimension, or with constant features.
        within += np.diag(np.diag(within)) * (width / total + 1e-4) + 1e-6 * np.eye(width)
        projection, variances = lda(within, explained - np.outer(centre, centre), size)
        return projection.astype(np.float32), variances


def rows_by_class(rows: Array, labels: Array) -> list[Array]:
    return np.split(rows[np.argsort(labels, kind="stable")], np.bincount(labels).cumsum()[:-1])


def class_means(vectors: Array, labels: Array) -> Array:
    return np.array([own.mean(axis=0, dtype=np.float64) for own in rows_by_class(vectors, labels)])


@compiled
def row_sums(rows: Array, labels: Array, classes: int) -> Array:
    sums = np.zeros((classes, rows.shape[1]))
    for t in range(len(rows)):
        for k in range(rows.shape[1]):
            sums[labels[t], k] += rows[t, k]
    return sums
