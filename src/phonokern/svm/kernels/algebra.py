"""More ways to build a kernel from others, beyond the operators of `Kernel`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Constant, Kernel, Linear, Rows


@dataclass(frozen=True)
class Exponential(Kernel):
    """The kernel exp(k(x, z)).

    Parameters
    ----------
    kernel : Kernel
        The kernel k.
    """

    kernel: Kernel

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        with np.errstate(over="ignore"):  # training and prediction refuse infinity
            return np.exp(self.kernel.values(X, Y))


@dataclass(frozen=True)
class Normalised(Kernel):
    """The kernel k(x, z) / sqrt(k(x, x) k(z, z)), and 0 for a row whose k(x, x) is 0.

    Parameters
    ----------
    kernel : Kernel
        The kernel k.
    """

    kernel: Kernel

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return self._factors(X)[:, None] * self.kernel.values(X, Y) * self._factors(Y)

    def _factors(self, rows: Rows) -> Array:
        own = self.kernel.diagonal(rows)
        if (own < 0).any():
            raise ValueError("cannot normalise a kernel whose k(x, x) is negative")
        return 1 / np.sqrt(np.where(own > 0, own, np.inf))


@dataclass(frozen=True)
class Conformal(Kernel):
    """The conformal transform f(x) k(x, z) f(z) of a kernel.

    Parameters
    ----------
    kernel : Kernel
        The kernel k.
    function : callable
        The function f, which takes a matrix of rows and gives one number for each.
    """

    kernel: Kernel
    function: Callable[[Rows], Array]

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        left, right = (np.reshape(self.function(rows), rows.shape[0]) for rows in (X, Y))
        return left[:, None] * self.kernel.values(X, Y) * right


def weighted_sum(kernels: Sequence[Kernel], weights: Sequence[float] | Array) -> Kernel:
    """Add kernels with weights.

    Parameters
    ----------
    kernels : sequence of Kernel
        The kernels.
    weights : array-like of shape (n_kernels,)
        A weight from 0 for each.

    Returns
    -------
    Kernel
        The sum. Kernels of weight 0 are left out of it.
    """
    terms = [kernel * float(w) for kernel, w in zip(kernels, weights, strict=True) if w]
    return reduce(add, terms) if terms else Constant(0.0)


def polynomial_in(kernel: Kernel, coefficients: Sequence[float]) -> Kernel:
    """Build a polynomial in a kernel.

    Parameters
    ----------
    kernel : Kernel
        The kernel k.
    coefficients : sequence of float
        c0, c1, c2 and so on, none below zero.

    Returns
    -------
    Kernel
        c0 + c1 k + c2 k² and so on.
    """
    powers = [kernel**degree if degree else Constant() for degree in range(len(coefficients))]
    return weighted_sum(powers, coefficients)


def quadratic_form(matrix: Array) -> Kernel:
    """Build the kernel of a quadratic form.

    Parameters
    ----------
    matrix : ndarray of shape (n_features, n_features)
        A symmetric, positive semi-definite matrix A.

    Returns
    -------
    Kernel
        x'Az.
    """
    return Linear().after(square_root(matrix))


def square_root(matrix: Array) -> Array:
    """Factorise a positive semi-definite matrix.

    Parameters
    ----------
    matrix : ndarray of shape (n_features, n_features)
        A symmetric, positive semi-definite matrix A.

    Returns
    -------
    ndarray of shape (n_features, n_features)
        An R with R'R = A.

    Raises
    ------
    ValueError
        If the matrix is not symmetric and positive semi-definite.
    """
    matrix = np.asarray(matrix, np.float64)
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not np.allclose(matrix, matrix.T):
        raise ValueError(f"need a finite symmetric matrix, got one of shape {matrix.shape}")
    values, axes = np.linalg.eigh(matrix)
    if values[0] < -1e-10 * abs(values).max():
        raise ValueError(f"the matrix is not positive semi-definite: eigenvalue {values[0]:.3g}")
    return (axes * np.sqrt(values.clip(0))).T
