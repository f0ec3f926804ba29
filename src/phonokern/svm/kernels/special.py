"""Kernels that are no function of one dot product or Euclidean distance. NumPy computes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.algebra import quadratic_form
from phonokern.svm.kernels.base import Kernel, Rows, as_dense, require_positive

# SciPy's other metrics rescale by the rows at hand, or take parameters.
_METRICS = ("euclidean", "cityblock", "chebyshev", "hamming", "cosine", "canberra", "jaccard")


@dataclass(frozen=True)
class DistanceDecay(Kernel):
    """The kernel exp(-gamma d(x, z)) for a distance d.

    Not every metric gives a positive semi-definite kernel: see `is_positive_semidefinite`.

    Parameters
    ----------
    gamma : float, default=1.0
        The factor on the distance, from 0.
    metric : str or callable, default="euclidean"
        "euclidean", "cityblock", "chebyshev", "hamming", "cosine", "canberra" or "jaccard", as in
        SciPy's `cdist`, or a function of two rows.
    """

    gamma: float = 1.0
    metric: str | Callable[[Array, Array], float] = "euclidean"

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma, or_zero=True)
        if not callable(self.metric) and self.metric not in _METRICS:
            raise ValueError(f"metric must be a function or in {_METRICS}, not {self.metric!r}")

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        from scipy.spatial.distance import cdist

        return np.exp(-self.gamma * cdist(as_dense(X), as_dense(Y), self.metric))


def _by_column(operation: np.ufunc, X: Rows, Y: Rows) -> Iterator[Array]:
    return (operation.outer(x, z) for x, z in zip(as_dense(X).T, as_dense(Y).T, strict=True))


def _product(factors: Iterator[Array], X: Rows, Y: Rows) -> Array:
    total = np.ones((X.shape[0], Y.shape[0]))
    for factor in factors:
        total *= factor
    return total


@dataclass(frozen=True)
class AllSubsets(Kernel):
    """The product of 1 + x_i z_i: one feature for each subset of the columns."""

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return _product((1 + products for products in _by_column(np.multiply, X, Y)), X, Y)


@dataclass(frozen=True)
class Anova(Kernel):
    """The ANOVA kernel, whose features are the products of all subsets of a given size.

    Parameters
    ----------
    degree : int, default=2
        The number of columns in a subset, from 1.
    """

    degree: int = 2

    def __post_init__(self) -> None:
        if not isinstance(self.degree, Integral) or self.degree < 1:
            raise ValueError(f"degree must be a whole number from 1, not {self.degree!r}")

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        by_degree = np.zeros((min(self.degree, X.shape[1] + 1) + 1, X.shape[0], Y.shape[0]))
        by_degree[0] = 1
        for products in _by_column(np.multiply, X, Y):
            by_degree[1:] += products * by_degree[:-1]
        return by_degree[-1]


@dataclass(frozen=True)
class Kronecker(Kernel):
    """The Kronecker delta: 1 for equal rows, and else 0."""

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return _product(_by_column(np.equal, X, Y), X, Y)


@dataclass(frozen=True)
class Sinc(Kernel):
    """The kernel of band-limited signals: the product of sinc(b (x_i - z_i)) over the columns.

    Parameters
    ----------
    bandwidth : float, default=1.0
        The b above, where sinc(t) is sin(pi t) / (pi t). It must be above 0.
    """

    bandwidth: float = 1.0

    def __post_init__(self) -> None:
        require_positive("bandwidth", self.bandwidth)

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return _product((np.sinc(self.bandwidth * d) for d in _by_column(np.subtract, X, Y)), X, Y)


@dataclass(frozen=True)
class Bergman(Kernel):
    """The real part of 1 / (pi (1 - x conj(z))²) on the open unit disc.

    A row is a real number, or the real and imaginary parts of a complex one.
    """

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return (1 / (np.pi * (1 - np.outer(_in_disc(X), _in_disc(Y).conj())) ** 2)).real


def _in_disc(rows: Rows) -> Array:
    if rows.shape[1] > 2:
        raise ValueError(f"the Bergman kernel takes one or two columns, not {rows.shape[1]}")
    numbers = as_dense(rows) @ np.array([1, 1j])[: rows.shape[1]]
    if not (abs(numbers) < 1).all():
        raise ValueError("the Bergman kernel needs rows shorter than 1")
    return numbers


def basis_kernel(basis: Callable[[Rows], Array], inner_products: Array) -> Kernel:
    """Build the reproducing kernel of the span of some functions.

    Parameters
    ----------
    basis : callable
        ``basis(X)`` gives their values, of shape (n_rows, n_functions).
    inner_products : ndarray of shape (n_functions, n_functions)
        The Gram matrix G of the functions.

    Returns
    -------
    Kernel
        basis(x)' G⁺ basis(z), with the pseudo-inverse of G.
    """
    return quadratic_form(np.linalg.pinv(inner_products)).after(basis)
