"""Each label's vectors as a cloud: their discriminants, and a Student's t for each label."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.stats.lda import class_covariances, class_means, lda, rows_by_class

DIRECTIONS = 32
# The classifier's settings were chosen on 12 of the TIMIT sample's 16 speakers (docs/classify.md).
_RIDGE = 0.3  # on the scatter within labels, as a share of its mean variance
_HALF_WEIGHT = 0.15  # the variance between labels at which a direction counts half
_PRIOR_ROWS = 400  # prior weight: with this many rows, a label's own covariance counts half
_FREEDOM = 14  # degrees of freedom of the t distribution


def discriminants(vectors: Array, labels: Array) -> Array:
    """A soft LDA to total variance 1: each direction weighs as far as the means differ along it.

    Directions along which no means differ keep a little weight, since a label of the user's may
    cover several sounds.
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
    """They know a rare label from few rows, and doubt a stray segment, better than SVMs do."""

    centres: Array  # (labels, DIRECTIONS), after whitening
    whitenings: Array  # (DIRECTIONS, labels, DIRECTIONS)
    log_weights: Array

    @classmethod
    def fit(cls, vectors: Array, labels: Array) -> Self:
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
        """(rows, labels) log probabilities, up to a constant in each row."""
        offsets = np.tensordot(vectors, self.whitenings, 1)
        offsets -= self.centres
        squares = np.einsum("rld,rld->rl", offsets, offsets)
        return self.log_weights - (_FREEDOM + DIRECTIONS) / 2 * np.log1p(squares / _FREEDOM)

    def to_arrays(self) -> Arrays:
        return vars(self).copy()

    @classmethod
    def from_arrays(cls, arrays: Arrays, count: int) -> Self:
        limits = (-1e9, 1e9)
        return cls(
            checked(arrays, "centres", np.float32, (count, DIRECTIONS), limits),
            checked(arrays, "whitenings", np.float32, (DIRECTIONS, count, DIRECTIONS), limits),
            checked(arrays, "log_weights", np.float32, (count,), limits),
        )
