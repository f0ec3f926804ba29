"""What a Gram matrix's eigenvalues tell: definiteness, the Mercer map and kernel PCA."""

from dataclasses import dataclass

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel, Rows

_NEGLIGIBLE = 1e-10  # of the largest eigenvalue


@dataclass(frozen=True, eq=False)
class KernelMap:
    """Called on X, it gives `kernel(X, rows) @ matrix + offset`: a column for each eigenvalue."""

    kernel: Kernel
    rows: Rows
    matrix: Array
    offset: Array
    eigenvalues: Array  # largest first

    def __call__(self, X: Rows) -> Array:
        return self.kernel(X, self.rows) @ self.matrix + self.offset


def is_positive_semidefinite(gram: Array, tolerance: float = _NEGLIGIBLE) -> bool:
    """Whether a matrix such as `kernel(X)` is symmetric and free of negative eigenvalues.

    `tolerance` is relative to the largest eigenvalue.
    """
    gram = np.asarray(gram, np.float64)
    if gram.ndim != 2 or len(gram) != gram.shape[1] or not np.isfinite(gram).all():
        raise ValueError(f"need a finite square matrix, got shape {gram.shape}")
    values = np.linalg.eigvalsh(gram)
    allowed = tolerance * abs(values).max()
    return bool(abs(gram - gram.T).max() <= allowed and values[0] >= -allowed)


def nearest_semidefinite(gram: Array) -> Array:
    """A symmetric matrix with its negative eigenvalues raised to 0."""
    values, axes = np.linalg.eigh(gram)
    return (axes * values.clip(0)) @ axes.T


def mercer_map(kernel: Kernel, rows: Rows, dimensions: int | None = None) -> KernelMap:
    """Features whose dot products are the kernel: exactly on `rows`, and roughly near them."""
    values, matrix = _leading(kernel(rows), dimensions)
    return KernelMap(kernel, rows, matrix, np.zeros(len(values)), values)


def kernel_pca(kernel: Kernel, rows: Rows, dimensions: int | None = None) -> KernelMap:
    """The principal components of `rows` in the kernel's feature space, or fewer if it is flat."""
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
