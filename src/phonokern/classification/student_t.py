"""A soft LDA of segment vectors, and a classifier with one Student's t for each label."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.stats.lda import class_covariances, class_means, lda, rows_by_class

DIRECTIONS = 32
# These settings were chosen on 12 of the TIMIT sample's 16 speakers (docs/measurements.md).
_RIDGE = 0.3  # on the scatter within labels, as a share of its mean variance
_HALF_WEIGHT = 0.15  # the variance between labels at which a direction counts half
_PRIOR_ROWS = 400  # prior weight: with this many rows, a label's own covariance counts half
_DEGREES_OF_FREEDOM = 14  # degrees of freedom of the t distribution


def discriminants(vectors: Array, labels: Array) -> Array:
    """Fit a soft LDA, which weights each direction by how far the means differ along it.

    Directions along which no means differ keep a little weight, since a label of the user's may
    cover several sounds.

    Parameters
    ----------
    vectors : ndarray of shape (n, d)
        One row for each segment.
    labels : ndarray of shape (n,)
        Label numbers from 0, with none unused.

    Returns
    -------
    ndarray of shape (d, DIRECTIONS)
        A projection to a total variance of 1, with the best direction last.
    """
    within, between = class_covariances(vectors, labels)
    width = len(within)
    ridge = (_RIDGE * np.trace(within) + 1e-3 * np.trace(between)) / width + 1e-9
    axes, variances = lda(within + ridge * np.eye(width), between + 0.01 * within, DIRECTIONS)
    projection = (axes * np.sqrt(variances / (variances + _HALF_WEIGHT)))[:, ::-1]
    spread = np.sqrt(np.trace(projection.T @ (within + between) @ projection))
    return projection / (spread or 1)


@dataclass(frozen=True)
class StudentTClassifier:
    """A multivariate Student's t for each label.

    It learns a rare label from fewer rows than SVMs do, and is less sure of an outlier.

    Attributes
    ----------
    centres : ndarray of shape (labels, DIRECTIONS)
        Each label's mean, after its whitening.
    whitenings : ndarray of shape (DIRECTIONS, labels, DIRECTIONS)
        For each label, the inverse Cholesky factor of its covariance, transposed.
    log_weights : ndarray of shape (labels,)
        The log of each label's count, plus the log determinant of its whitening.
    degrees_of_freedom : float
        Of the t distributions; fewer give heavier tails.
    """

    centres: Array
    whitenings: Array
    log_weights: Array
    degrees_of_freedom: float = _DEGREES_OF_FREEDOM

    @classmethod
    def fit(cls, vectors: Array, labels: Array) -> Self:
        """Estimate each label's mean and smoothed covariance.

        Parameters
        ----------
        vectors : ndarray of shape (n, DIRECTIONS)
            Rows projected by `discriminants`.
        labels : ndarray of shape (n,)
            Label numbers from 0, with none unused.

        Returns
        -------
        StudentTClassifier
            The fitted classifier.
        """
        counts, means = np.bincount(labels), class_means(vectors, labels)
        residuals = vectors - means[labels]
        scatters = np.array([own.T @ own for own in rows_by_class(residuals, labels)])
        # A label's prior covariance is pooled from nearby labels, and a little from all.
        distances = ((means[:, None] - means) ** 2).sum(axis=2)
        nearness = np.exp(-5 * distances / (np.median(distances) + 1e-9)) + 20 / len(vectors)
        prior = np.tensordot(nearness, scatters, 1) / (nearness @ counts)[:, None, None]
        covariances = (scatters + _PRIOR_ROWS * prior) / (counts + _PRIOR_ROWS)[:, None, None]
        floor = 1 / len(vectors) / DIRECTIONS * np.eye(DIRECTIONS)
        whitenings = np.linalg.inv(np.linalg.cholesky(covariances + floor))
        return cls(
            np.einsum("lab,lb->la", whitenings, means).astype(np.float32),
            np.ascontiguousarray(whitenings.transpose(2, 0, 1), np.float32),
            (np.log(counts) + np.linalg.slogdet(whitenings)[1]).astype(np.float32),
        )

    def scores(self, vectors: Array) -> Array:
        """Score every label for each row.

        Parameters
        ----------
        vectors : ndarray of shape (n, DIRECTIONS)
            Rows projected as in training.

        Returns
        -------
        ndarray of shape (n, labels)
            Log probabilities, up to a constant in each row.
        """
        offsets = np.tensordot(vectors, self.whitenings, 1)
        offsets -= self.centres
        squares = np.einsum("rld,rld->rl", offsets, offsets)
        freedom = self.degrees_of_freedom
        return self.log_weights - (freedom + DIRECTIONS) / 2 * np.log1p(squares / freedom)

    def to_arrays(self) -> Arrays:
        """Return the arrays that `from_arrays` reads, by name."""
        return vars(self) | {"degrees_of_freedom": np.array([self.degrees_of_freedom], float)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, count: int) -> Self:
        """Rebuild a stored classifier, raising ValueError if it is inconsistent.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` gave.
        count : int
            The number of labels that it must have.

        Returns
        -------
        StudentTClassifier
            The classifier.
        """
        limits = (-1e9, 1e9)
        return cls(
            checked(arrays, "centres", np.float32, (count, DIRECTIONS), limits),
            checked(arrays, "whitenings", np.float32, (DIRECTIONS, count, DIRECTIONS), limits),
            checked(arrays, "log_weights", np.float32, (count,), limits),
            float(checked(arrays, "degrees_of_freedom", np.float64, (1,), (1, 1e6))[0]),
        )
