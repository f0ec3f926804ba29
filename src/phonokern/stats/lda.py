"""Linear discriminant analysis (LDA), from rows in memory or from streamed sums."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array


def lda(within: Array, between: Array, size: int) -> tuple[Array, Array]:
    """Find the directions with the most variance between classes for their variance within.

    Parameters
    ----------
    within : ndarray of shape (d, d)
        The covariance within classes. It must be positive definite, so add any ridge first.
    between : ndarray of shape (d, d)
        The covariance of the class means.
    size : int
        The most directions to keep.

    Returns
    -------
    projection : ndarray of shape (d, min(size, d))
        The directions, best first, each scaled to unit variance within classes.
    variances : ndarray of shape (min(size, d),)
        The variance between classes along each.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(within))
    variances, axes = np.linalg.eigh(whiten @ between @ whiten.T)
    return whiten.T @ axes[:, ::-1][:, :size], variances[::-1][:size].clip(0)


def class_covariances(vectors: Array, labels: Array) -> tuple[Array, Array]:
    """Compute the two covariances that `lda` takes, from rows in memory.

    Parameters
    ----------
    vectors : ndarray of shape (n, d)
        The rows.
    labels : ndarray of shape (n,)
        Class numbers from 0, with no class empty.

    Returns
    -------
    within, between : ndarray of shape (d, d)
        The covariance about the class means, and that of the means. They sum to the total.
    """
    counts, means = np.bincount(labels)[:, None], class_means(vectors, labels)
    residuals = vectors - means[labels].astype(np.float32)
    within = (residuals.T @ residuals).astype(np.float64) / len(vectors)
    means -= (counts * means).sum(axis=0) / len(vectors)
    return within, (counts * means).T @ means / len(vectors)


@dataclass(frozen=True)
class LdaStats:
    """Sufficient statistics for LDA. Those of separate blocks of frames add up with `+`.

    Attributes
    ----------
    counts : ndarray of shape (classes,)
        The frames of each class.
    sums : ndarray of shape (classes, d)
        The sum of each class's frames.
    products : ndarray of shape (d, d)
        The sum of all frames' outer products.
    """

    counts: Array
    sums: Array
    products: Array

    @classmethod
    def of(cls, frames: Array, labels: Array, classes: int) -> Self:
        """Accumulate one block of frames.

        Parameters
        ----------
        frames : ndarray of shape (n, d)
            The features.
        labels : ndarray of shape (n,)
            Each frame's class, below `classes`.
        classes : int
            The number of classes; some may be empty.

        Returns
        -------
        LdaStats
            The block's statistics.
        """
        products = (frames.T @ frames).astype(np.float64)
        return cls(
            np.bincount(labels, minlength=classes), row_sums(frames, labels, classes), products
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.counts + other.counts, self.sums + other.sums, self.products + other.products
        )

    def discriminants(self, size: int) -> tuple[Array, Array]:
        """Solve the LDA, with a small ridge.

        Parameters
        ----------
        size : int
            The most directions to keep.

        Returns
        -------
        projection, variances : ndarray
            As `lda` returns them, with the projection in float32.
        """
        total, width = self.counts.sum(), len(self.products)
        means = self.sums / np.maximum(self.counts, 1)[:, None]
        explained, centre = means.T @ self.sums / total, self.sums.sum(axis=0) / total
        within = self.products / total - explained
        # The ridge matters only with few frames for each dimension, or with constant features.
        within += np.diag(np.diag(within)) * (width / total + 1e-4) + 1e-6 * np.eye(width)
        projection, variances = lda(within, explained - np.outer(centre, centre), size)
        return projection.astype(np.float32), variances


def rows_by_class(rows: Array, labels: Array) -> list[Array]:
    """Group rows by their class.

    Parameters
    ----------
    rows : ndarray of shape (n, d)
        The rows.
    labels : ndarray of shape (n,)
        Class numbers from 0.

    Returns
    -------
    list of ndarray
        The rows of each class, in their original order.
    """
    return np.split(rows[np.argsort(labels, kind="stable")], np.bincount(labels).cumsum()[:-1])


def class_means(vectors: Array, labels: Array) -> Array:
    """Average the rows of each class.

    Parameters
    ----------
    vectors : ndarray of shape (n, d)
        The rows.
    labels : ndarray of shape (n,)
        Class numbers from 0, with no class empty.

    Returns
    -------
    ndarray of shape (classes, d)
        The means, in float64.
    """
    return np.array([own.mean(axis=0, dtype=np.float64) for own in rows_by_class(vectors, labels)])


@compiled
def row_sums(rows: Array, labels: Array, classes: int) -> Array:
    """Sum the rows of each class.

    Parameters
    ----------
    rows : ndarray of shape (n, d)
        The rows.
    labels : ndarray of shape (n,)
        Class numbers below `classes`. This is not checked.
    classes : int
        The number of classes.

    Returns
    -------
    ndarray of shape (classes, d)
        The sums, in float64.
    """
    sums = np.zeros((classes, rows.shape[1]))
    for t in range(len(rows)):
        for k in range(rows.shape[1]):
            sums[labels[t], k] += rows[t, k]
    return sums
