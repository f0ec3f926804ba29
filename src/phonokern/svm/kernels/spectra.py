"""What a Gram matrix's eigenvalues tell: definiteness, the Mercer map and kernel PCA."""

from dataclasses import dataclass

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel, Rows

_NEGLIGIBLE = 1e-10  # of the largest eigenvalue


@dataclass(frozen=True, eq=False)
class KernelMap:
    """A map from rows to features: called on X, it gives ``kernel(X, rows) @ matrix + offset``.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples whose kernel matrix is decomposed.
    matrix : ndarray of shape (n_rows, n_dimensions)
        The scaled eigenvectors.
    offset : ndarray of shape (n_dimensions,)
        Added to the features.
    eigenvalues : ndarray of shape (n_dimensions,)
        The eigenvalue of each feature, largest first.
    """

    kernel: Kernel
    rows: Rows
    matrix: Array
    offset: Array
    eigenvalues: Array

    def __call__(self, X: Rows) -> Array:
        return self.kernel(X, self.rows) @ self.matrix + self.offset


def is_positive_semidefinite(gram: Array, tolerance: float = _NEGLIGIBLE) -> bool:
    """Test a kernel matrix for symmetry and for negative eigenvalues.

    Parameters
    ----------
    gram : array-like of shape (n_rows, n_rows)
        A matrix such as ``kernel(X)``.
    tolerance : float, default=_NEGLIGIBLE
        The asymmetry and negativity allowed, as a share of the largest eigenvalue.

    Returns
    -------
    bool
        True if it is symmetric and positive semi-definite within the tolerance.
    """
    gram = np.asarray(gram, np.float64)
    if gram.ndim != 2 or len(gram) != gram.shape[1] or not np.isfinite(gram).all():
        raise ValueError(f"need a finite square matrix, got shape {gram.shape}")
    values = np.linalg.eigvalsh(gram)
    allowed = tolerance * abs(values).max()
    return bool(abs(gram - gram.T).max() <= allowed and values[0] >= -allowed)


def nearest_semidefinite(gram: Array) -> Array:
    """Project a matrix onto the positive semi-definite ones.

    Parameters
    ----------
    gram : ndarray of shape (n_rows, n_rows)
        A symmetric matrix.

    Returns
    -------
    ndarray of shape (n_rows, n_rows)
        The matrix with its negative eigenvalues raised to 0.
    """
    values, axes = np.linalg.eigh(gram)
    return (axes * values.clip(0)) @ axes.T


def mercer_map(kernel: Kernel, rows: Rows, dimensions: int | None = None) -> KernelMap:
    """Find explicit features whose dot products are a kernel.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples whose kernel matrix is decomposed.
    dimensions : int, optional
        The most features to keep; by default all whose eigenvalue is not negligible.

    Returns
    -------
    KernelMap
        The map from samples to features. With all dimensions it is exact on `rows`, and approximate
        near them.
    """
    values, matrix = _leading(kernel(rows), dimensions)
    return KernelMap(kernel, rows, matrix, np.zeros(len(values)), values)


def kernel_pca(kernel: Kernel, rows: Rows, dimensions: int | None = None) -> KernelMap:
    """Find the principal components of samples in a kernel's feature space.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples whose kernel matrix is decomposed.
    dimensions : int, optional
        The most features to keep; by default all whose eigenvalue is not negligible.

    Returns
    -------
    KernelMap
        The map from samples to components. There are fewer than `dimensions` if the samples span
        fewer.
    """
    gram = kernel(rows)
    means = gram.mean(axis=0)
    values, matrix = _leading(gram - means - means[:, None] + means.mean(), dimensions)
    matrix -= matrix.mean(axis=0)
    return KernelMap(kernel, rows, matrix, -means @ matrix, values)


def _leading(gram: Array, dimensions: int | None) -> tuple[Array, Array]:
    if dimensions is not None and dimensions < 1:
        raise ValueError(f"dimensions must be at least 1, not {dimensions}")
    values, axes = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > _NEGLIGIBLE * abs(values).max())[::-1][:dimensions]
    values, axes = values[kept], axes[:, kept]
    signs = np.sign(axes[abs(axes).argmax(axis=0), np.arange(len(kept))])
    return values, axes * signs / np.sqrt(values)
