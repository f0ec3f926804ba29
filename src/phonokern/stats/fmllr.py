"""Linear transforms of features that fit them to a GMM: fMLLR for a speaker, MLLT for all."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.types import Array
from phonokern.stats.gmm import Gmm

_PRIOR_FRAMES = 300  # prior weight: a speaker with this many frames is adapted about halfway
_SWEEPS = 20  # over the rows of a transform


@dataclass(frozen=True)
class FmllrStats:
    """Sufficient statistics for fMLLR or MLLT (Gales 1998). They add up with `+`.

    Attributes
    ----------
    frames : float
        The number of frames, Gales's beta.
    linear : ndarray of shape (outputs, inputs)
        Sums of mean / variance times the input, Gales's k.
    quadratic : ndarray of shape (outputs, inputs, inputs)
        Sums of the input's outer product / variance, Gales's G.
    """

    frames: float
    linear: Array
    quadratic: Array

    @classmethod
    def for_speaker(cls, gmm: Gmm, frames: Array, adapted: Array, states: Array) -> Self:
        """Accumulate one speaker's fMLLR statistics.

        Parameters
        ----------
        gmm : Gmm
            The model of adapted frames.
        frames : ndarray of shape (n, d)
            The frames before adaptation.
        adapted : ndarray of shape (n, d)
            The same under the present transform. They give the Gaussians' posteriors.
        states : ndarray of shape (n,)
            The state that each frame is aligned to.

        Returns
        -------
        FmllrStats
            Statistics for a (d, d + 1) affine transform of `frames`.
        """
        scaled_means, precisions = gmm.natural_parameters(adapted, states)
        inputs = np.column_stack([frames, np.ones(len(frames), np.float32)])
        return cls(
            len(frames),
            (scaled_means.T @ inputs).astype(float),
            _weighted_scatters(inputs, precisions),
        )

    @classmethod
    def for_mllt(cls, gmm: Gmm, frames: Array, states: Array) -> Self:
        """Accumulate MLLT statistics, which are scatters about the Gaussians' means.

        Parameters
        ----------
        gmm : Gmm
            The model of the frames.
        frames : ndarray of shape (n, d)
            The features.
        states : ndarray of shape (n,)
            The state that each frame is aligned to.

        Returns
        -------
        FmllrStats
            Statistics for a (d, d) transform of both the frames and the means.
        """
        scaled_means, precisions = gmm.natural_parameters(frames, states)
        quadratic = _weighted_scatters(frames - scaled_means / precisions, precisions)
        return cls(len(frames), np.zeros(quadratic.shape[:2]), quadratic)

    @classmethod
    def prior(cls, gmm: Gmm) -> Self:
        """Make statistics whose best transform is the identity, to add to a speaker's own.

        With them, a speaker with seconds of audio is adapted only a little.

        Parameters
        ----------
        gmm : Gmm
            The model of adapted frames.

        Returns
        -------
        FmllrStats
            The expected statistics of 300 frames drawn from `gmm`.
        """
        mass = (gmm.weights * _PRIOR_FRAMES / gmm.weights.sum())[:, None]
        inputs, precisions = np.column_stack([gmm.means, np.ones_like(mass)]), mass / gmm.variances
        quadratic, diagonal = _weighted_scatters(inputs, precisions), np.arange(gmm.means.shape[1])
        quadratic[:, diagonal, diagonal] += precisions.T @ gmm.variances
        return cls(_PRIOR_FRAMES, ((precisions * gmm.means).T @ inputs).astype(float), quadratic)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.frames + other.frames, self.linear + other.linear, self.quadratic + other.quadratic
        )

    def estimate(self) -> Array:
        """Estimate the transform of greatest likelihood, its Jacobian included.

        Returns
        -------
        ndarray of shape (outputs, inputs)
            The transform, in float32.
        """
        inverses = np.linalg.inv(self.quadratic + 1e-6 * self.frames * np.eye(self.linear.shape[1]))
        return _row_updates(inverses, self.linear, float(self.frames), _SWEEPS).astype(np.float32)


def adapt(frames: Array, transform: Array) -> Array:
    """Apply a speaker's fMLLR transform.

    Parameters
    ----------
    frames : ndarray of shape (n, d)
        The features.
    transform : ndarray of shape (d, d + 1)
        A matrix, with the offset as its last column.

    Returns
    -------
    ndarray of shape (n, d)
        The adapted features.
    """
    return frames @ transform[:, :-1].T + transform[:, -1]


def no_adaptation(size: int) -> Array:
    """Make the fMLLR transform that changes nothing.

    Parameters
    ----------
    size : int
        The width of the features.

    Returns
    -------
    ndarray of shape (size, size + 1)
        The identity, with an offset of zero.
    """
    return np.eye(size, size + 1, dtype=np.float32)


def _weighted_scatters(inputs: Array, weights: Array) -> Array:
    """For each column of `weights`, the weighted sum of the rows' outer products."""
    size = inputs.shape[1]
    rows, columns = np.triu_indices(size)
    packed = np.zeros((len(rows), weights.shape[1]))
    for start in range(0, len(inputs), 512):
        block = np.ascontiguousarray(inputs[start : start + 512].T, np.float32)
        packed += _pair_products(block) @ weights[start : start + 512].astype(np.float32)
    quadratic = np.empty((weights.shape[1], size, size))
    quadratic[:, rows, columns] = quadratic[:, columns, rows] = packed.T
    return quadratic


@vectorised
def _pair_products(columns: Array) -> Array:
    size, frames = columns.shape
    products, pair = np.empty((size * (size + 1) // 2, frames), np.float32), 0
    for i in range(size):
        for j in range(i, size):
            for t in range(frames):
                products[pair, t] = columns[i, t] * columns[j, t]
            pair += 1
    return products


@vectorised
def _row_updates(inverses: Array, linear: Array, frames: float, sweeps: int) -> Array:
    """Update the transform row by row: each has a closed form, given the others."""
    size, width = linear.shape
    matrix, inverse = np.zeros((size, width)), np.zeros((size, size))
    for i in range(size):
        matrix[i, i] = inverse[i, i] = 1.0
    along, base, change = np.empty(width), np.empty(width), np.empty(size)
    for update in range(sweeps * size):
        i = update % size
        cofactors, a, b = inverse[:, i].copy(), 0.0, 0.0
        for j in range(width):
            along[j] = base[j] = 0.0
            for k in range(width):
                base[j] += inverses[i, j, k] * linear[i, k]
                along[j] += inverses[i, j, k] * cofactors[k] if k < size else 0.0
        for j in range(size):
            a, b = a + cofactors[j] * along[j], b + cofactors[j] * base[j]
        root = (np.sqrt(b * b + 4 * a * frames) - b) / (2 * a)  # keeps the determinant positive
        for k in range(size):
            change[k] = 0.0
        for j in range(width):
            new = root * along[j] + base[j]
            for k in range(size if j < size else 0):
                change[k] += (new - matrix[i, j]) * inverse[j, k]
            matrix[i, j] = new
        for j in range(size):  # Sherman-Morrison keeps the inverse current
            for k in range(size):
                inverse[j, k] -= cofactors[j] * change[k] / (1 + change[i])
    return matrix
