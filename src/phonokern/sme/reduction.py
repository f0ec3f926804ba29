"""Maps that come before a state's machine: LDA, kernel PCA, and a forest's kernel values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.sme.kernels import scale_gamma
from phonokern.sme.settings import SmeSettings
from phonokern.stats.lda import class_covariances, lda
from phonokern.svm.kernels.base import RBF
from phonokern.svm.kernels.spectra import kernel_pca

_PCA_LANDMARKS, _FOREST_LANDMARKS = 500, 200


@dataclass(frozen=True)
class Reduction:
    """An affine map of vectors or, given landmarks, of their RBF kernel values with those.

    Attributes
    ----------
    matrix : ndarray of shape (inputs, outputs)
        The linear part.
    offset : ndarray of shape (outputs,)
        What is added afterwards.
    landmarks : ndarray of shape (inputs, d) or None
        The points of kernel PCA.
    gamma : float
        The RBF kernel's parameter, where there are landmarks.
    """

    matrix: Array
    offset: Array
    landmarks: Array | None = None
    gamma: float = 0.0

    def apply(self, vectors: Array) -> Array:
        """Map some vectors.

        Parameters
        ----------
        vectors : ndarray of shape (n, d)
            Windows of frames.

        Returns
        -------
        ndarray of shape (n, outputs)
            The mapped vectors, in float32.
        """
        values = vectors if self.landmarks is None else RBF(self.gamma)(vectors, self.landmarks)
        return np.asarray(values @ self.matrix + self.offset, np.float32)

    def to_arrays(self) -> Arrays:
        """Return the arrays that `from_arrays` reads, by name."""
        arrays = {name: value for name, value in vars(self).items() if value is not None}
        return {
            name: np.array(value, np.float32, ndmin=1, order="C") for name, value in arrays.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, features: int) -> Self:
        """Rebuild a stored map, raising ValueError if it is inconsistent.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` gave.
        features : int
            The width of the vectors that it must take.

        Returns
        -------
        Reduction
            The map.
        """
        landmarks = None
        if "landmarks" in arrays:
            landmarks = checked(arrays, "landmarks", np.float32, (None, features))
            features = len(landmarks)
        matrix = checked(arrays, "matrix", np.float32, (features, None))
        offset = checked(arrays, "offset", np.float32, matrix.shape[1:])
        gamma = float(checked(arrays, "gamma", np.float32, (1,), (0, np.inf))[0])
        return cls(matrix, offset, landmarks, gamma)


def reduction_for(vectors: Array, labels: Array, settings: SmeSettings) -> Reduction | None:
    """Fit the map that the settings ask for.

    Parameters
    ----------
    vectors : ndarray of shape (n, d)
        The training windows.
    labels : ndarray of shape (n,)
        Class numbers from 0, with no class empty.
    settings : SmeSettings
        Its `reduction`, `dimensions` and `learner` are read.

    Returns
    -------
    Reduction or None
        None if no map is asked for, or the vectors are too few to fit one.
    """
    reduction = None
    if settings.reduction == "lda":
        reduction = _discriminants(vectors, labels, settings.dimensions)
    elif settings.reduction == "kpca":
        reduction = _kernel_components(vectors, settings.dimensions)
    if settings.learner != "kernel_forest":
        return reduction
    # The trees split on the graph kernel's values, which are dot products of mapped windows.
    reduction = reduction or Reduction(np.eye(vectors.shape[1]), np.zeros(vectors.shape[1]))
    anchors = reduction.apply(_sample(vectors, _FOREST_LANDMARKS)).T
    matrix, offset = reduction.matrix @ anchors, reduction.offset @ anchors
    return Reduction(matrix, offset, reduction.landmarks, reduction.gamma)


def _discriminants(vectors: Array, labels: Array, dimensions: int) -> Reduction | None:
    (rows, width), classes = vectors.shape, labels.max() + 1
    if rows <= classes + 1:  # nothing varies within the classes
        return None
    within, between = class_covariances(vectors.astype(np.float64), labels)
    # With fewer rows than dimensions the covariance is singular, and needs a real ridge.
    ridge = 1e-6 if rows - classes > width else width / rows
    within += np.diag(ridge * np.diag(within) + 1e-12)
    matrix, variances = lda(within, between, min(dimensions, classes - 1))
    matrix = matrix[:, variances > 1e-8 * variances.max(initial=0)]  # where the means differ
    return Reduction(matrix, -vectors.mean(axis=0) @ matrix) if matrix.size else None


def _kernel_components(vectors: Array, dimensions: int) -> Reduction | None:
    landmarks, gamma = _sample(vectors, _PCA_LANDMARKS), 0.5 * scale_gamma(vectors)
    components = kernel_pca(RBF(gamma), landmarks, dimensions)
    if not components.matrix.size:
        return None
    return Reduction(components.matrix, components.offset, landmarks, gamma)


def _sample(vectors: Array, count: int) -> Array:
    return vectors[np.random.default_rng(0).permutation(len(vectors))[:count]]
