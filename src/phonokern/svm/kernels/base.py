"""Kernels as objects, and the algebra that builds new ones from them.

    0.9 * RBF(0.1).on(range(13)) + 0.1 * Polynomial(2).on(range(13, 39))

Sums and products of `Linear`, `Polynomial`, `RBF`, `Sigmoid` and `Constant`, on any columns and
after any map, run as compiled code. Every other kernel is computed in blocks by NumPy.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from numbers import Integral, Real
from typing import Any

import numpy as np

from phonokern.core.types import Array

Rows = Any  # a NumPy array or a SciPy sparse matrix, one sample in each row
_CANCELLING = 1e-8
_HIGHEST_DEGREE = 1000
_MOST_TERMS = 32  # a product of sums that expands to more is cheaper left unexpanded


class Link(IntEnum):
    """The function that a `Factor` applies: a power, an exponential decay or tanh."""

    POWER = 0
    DECAY = 1
    TANH = 2


@dataclass(frozen=True)
class Factor:
    """One polynomial, RBF or sigmoid kernel, in the form that compiled code runs.

    Parameters
    ----------
    link : Link
        POWER gives (scale u.v + shift) ** degree, TANH gives tanh(scale u.v + shift), and DECAY
        gives exp(-scale |u - v|²).
    scale : float
        The kernel's gamma.
    shift : float, default=0.0
        The kernel's coef0.
    degree : int, default=1
        The exponent of POWER.
    views : tuple of callable, default=()
        Applied in turn to the rows, to give u and v.
    """

    link: Link
    scale: float
    shift: float = 0.0
    degree: int = 1
    views: tuple[Callable[[Rows], Rows], ...] = ()

    def view(self, rows: Rows) -> Rows:
        """Apply all of `views`.

        Parameters
        ----------
        rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray or sparse matrix
            The rows that the factor works on.
        """
        for view in self.views:
            rows = view(rows)
        return rows


Terms = list[tuple[float, tuple[Factor, ...]]]  # a sum of weighted products


def is_sparse(rows: Rows) -> bool:
    """Tell sparse rows from dense ones, without importing SciPy.

    Parameters
    ----------
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.

    Returns
    -------
    bool
        True for a SciPy sparse matrix or array.
    """
    return hasattr(rows, "tocsr")


def as_dense(rows: Rows) -> Array:
    """Convert rows to a dense array.

    Parameters
    ----------
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.

    Returns
    -------
    float64 ndarray of shape (n_rows, n_features)
        The same values; not a copy if they are dense float64 already.
    """
    return np.asarray(rows.toarray() if is_sparse(rows) else rows, np.float64)


def squared_norms(rows: Rows) -> Array:
    """Compute the squared length of each row.

    Parameters
    ----------
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.

    Returns
    -------
    ndarray of shape (n_rows,)
        The sums of squares.
    """
    if is_sparse(rows):
        return np.asarray(rows.multiply(rows).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", rows, rows)


def require_positive(name: str, value: Any, *, or_zero: bool = False) -> None:
    """Check that a parameter is a finite number above zero.

    Parameters
    ----------
    name : str
        What to call it in the message.
    value : object
        Its value.
    or_zero : bool, default=False
        Whether zero is allowed too.

    Raises
    ------
    ValueError
        If it is not.
    """
    if not (
        isinstance(value, Real)
        and math.isfinite(value)
        and (float(value) > 0 or (or_zero and value == 0))
    ):
        wanted = "zero or more" if or_zero else "above zero"
        raise ValueError(f"{name} must be a finite number, {wanted}, not {value!r}")


def _require_finite(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise ValueError(f"{name} must be a finite number, not {value!r}")


class Kernel:
    """The base class of kernels. Call one as ``kernel(X, Y)``.

    Kernels combine with ``+``, ``*`` and ``**``, with each other and with numbers from zero up. A
    subclass need only define `values`.
    """

    __array_ufunc__ = None  # a NumPy scalar on the left must defer to __rmul__

    def __call__(self, X: Rows, Y: Rows = None) -> Array:
        """Compute the kernel matrix.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_X, n_features)
            The first set of rows.
        Y : {array-like, sparse matrix} of shape (n_Y, n_features), optional
            The second set of rows; by default X.

        Returns
        -------
        float64 ndarray of shape (n_X, n_Y)
            k(x, z) for each row x of X and z of Y.
        """
        left = _as_rows(X)
        right = left if Y is None else _as_rows(Y)
        if left.shape[1] != right.shape[1]:
            raise ValueError(f"X has {left.shape[1]} columns but Y has {right.shape[1]}")
        return self.values(left, right)

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the kernel matrix of float64 rows that a call has already checked.

        Parameters
        ----------
        X : {ndarray, sparse matrix} of shape (n_X, n_features)
            The first set of rows.
        Y : {ndarray, sparse matrix} of shape (n_Y, n_features)
            The second set of rows.

        Returns
        -------
        float64 ndarray of shape (n_X, n_Y)
            k(x, z) for each row x of X and z of Y.
        """
        raise NotImplementedError

    def terms(self) -> Terms | None:
        """Describe the kernel as a sum of weighted products, which compiled code can run.

        Returns
        -------
        list of (float, tuple of Factor) or None
            The weight and factors of each product, or None if the kernel has no such form.
        """
        return None

    def diagonal(self, X: Rows) -> Array:
        """Compute the diagonal of the kernel matrix.

        Parameters
        ----------
        X : {ndarray, sparse matrix} of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            k(x, x) for each row.
        """
        blocks = (X[start : start + 32] for start in range(0, X.shape[0], 32))
        return np.concatenate([self(block).diagonal() for block in blocks])

    def on(self, columns: slice | Iterable[int]) -> "Kernel":
        """Restrict the kernel to some columns.

        Parameters
        ----------
        columns : slice, iterable of int or boolean mask
            The columns to keep.

        Returns
        -------
        Kernel
            A kernel that ignores all others.
        """
        if isinstance(columns, slice):
            return OnSlice(self, columns.start, columns.stop, columns.step)
        chosen = np.asarray(list(columns))
        if chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        if chosen.ndim != 1 or chosen.dtype.kind not in "iu":
            raise ValueError(f"columns must be a slice, a mask or some integers, not {columns!r}")
        return OnColumns(self, tuple(chosen.tolist()))

    def after(self, transform: Callable[[Rows], Rows] | Array) -> "Kernel":
        """Apply the kernel to transformed rows.

        Parameters
        ----------
        transform : callable or ndarray of shape (n_outputs, n_features)
            A function f from rows to rows, or a matrix T.

        Returns
        -------
        Kernel
            k(f(x), f(z)) or k(Tx, Tz).
        """
        if callable(transform):
            return AfterFunction(self, transform)
        matrix = np.array(transform, np.float64)
        if matrix.ndim != 2 or not np.isfinite(matrix).all():
            raise ValueError(f"need a finite matrix or a function, got shape {matrix.shape}")
        return AfterMatrix(self, matrix)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return Sum(self, other)
        return Sum(self, Constant(other)) if other else self

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product(self, other) if isinstance(other, Kernel) else Scaled(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, divisor: float) -> "Kernel":
        return Scaled(self, 1 / divisor)

    def __pow__(self, degree: int) -> "Kernel":
        if not isinstance(degree, Integral) or degree < 1:
            raise ValueError(f"a kernel's power must be a whole number from 1, not {degree!r}")
        return self if degree == 1 else Product(self ** (degree - 1), self)


def _as_rows(X: Rows) -> Rows:
    rows = X.tocsr().astype(np.float64, copy=False) if is_sparse(X) else np.asarray(X, np.float64)
    if rows.ndim != 2:
        raise ValueError(f"need one sample in each row of a matrix, got shape {rows.shape}")
    return rows


def dot_products(X: Rows, Y: Rows) -> Array:
    """Compute the dot product of every pair of rows.

    Parameters
    ----------
    X : {ndarray, sparse matrix} of shape (n_X, n_features)
        The first set of rows.
    Y : {ndarray, sparse matrix} of shape (n_Y, n_features)
        The second set of rows.

    Returns
    -------
    float64 ndarray of shape (n_X, n_Y)
        X Y'.
    """
    return as_dense(X @ Y.T)


def squared_distances(X: Rows, Y: Rows) -> Array:
    """Compute the squared Euclidean distance of every pair of rows.

    Dot products give most of them. Pairs so close that those would cancel are subtracted instead.

    Parameters
    ----------
    X : {ndarray, sparse matrix} of shape (n_X, n_features)
        The first set of rows.
    Y : {ndarray, sparse matrix} of shape (n_Y, n_features)
        The second set of rows.

    Returns
    -------
    ndarray of shape (n_X, n_Y)
        The squared distances.
    """
    is_dense = not is_sparse(X) and not is_sparse(Y) and len(Y)
    centre = Y.mean(axis=0) if is_dense else None
    left, right = (X - centre, Y - centre) if is_dense else (X, Y)
    norms = squared_norms(left)[:, None] + squared_norms(right)
    distances = norms - 2 * dot_products(left, right)
    close = np.argwhere(distances < _CANCELLING * norms)
    for start in range(0, len(close), 1024):
        rows, columns = close[start : start + 1024].T
        gaps = X[rows] - Y[columns]
        distances[rows, columns] = squared_norms(gaps if is_sparse(gaps) else np.asarray(gaps))
    return distances


@dataclass(frozen=True)
class Linear(Kernel):
    """The linear kernel x.z, which has no parameters."""

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return dot_products(X, Y)

    def terms(self) -> Terms:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        return [(1.0, (Factor(Link.POWER, 1.0),))]


@dataclass(frozen=True)
class Constant(Kernel):
    """The kernel that has one value for all rows.

    Parameters
    ----------
    value : float, default=1.0
        That value, from 0.
    """

    value: float = 1.0

    def __post_init__(self) -> None:
        require_positive("a constant kernel", self.value, or_zero=True)

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return np.full((X.shape[0], Y.shape[0]), float(self.value))

    def terms(self) -> Terms:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        return [(self.value, (Factor(Link.POWER, 0.0, 1.0, views=(_no_columns,)),))]


def _no_columns(rows: Rows) -> Rows:
    return rows[:, :0]


@dataclass(frozen=True)
class Polynomial(Kernel):
    """The polynomial kernel (gamma x.z + coef0) ** degree.

    Parameters
    ----------
    degree : int, default=3
        The exponent, from 0 to 1000.
    gamma : float, default=1.0
        The factor on the dot product, from 0.
    coef0 : float, default=1.0
        The constant term. It is 1 by default here, but 0 in `SVC`.
    """

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.degree, Integral) or not 0 <= int(self.degree) <= _HIGHEST_DEGREE:
            raise ValueError(
                f"degree must be whole, from 0 to {_HIGHEST_DEGREE}, not {self.degree!r}"
            )
        _require_finite("coef0", self.coef0)
        require_positive("gamma", self.gamma, or_zero=True)

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return (self.gamma * dot_products(X, Y) + self.coef0) ** self.degree

    def terms(self) -> Terms:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        if self.degree == 0:
            return Constant().terms()
        return [(1.0, (Factor(Link.POWER, self.gamma, self.coef0, self.degree),))]


@dataclass(frozen=True)
class RBF(Kernel):
    """The radial basis function kernel exp(-gamma |x - z|²).

    Parameters
    ----------
    gamma : float, default=1.0
        The factor on the squared distance, from 0. A larger value gives a narrower kernel.
    """

    gamma: float = 1.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma, or_zero=True)

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return np.exp(-self.gamma * squared_distances(X, Y))

    def terms(self) -> Terms:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        return [(1.0, (Factor(Link.DECAY, self.gamma),))]


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """The kernel tanh(gamma x.z + coef0), which is not positive semi-definite in general.

    Parameters
    ----------
    gamma : float, default=1.0
        The factor on the dot product, from 0.
    coef0 : float, default=0.0
        The constant term.
    """

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma, or_zero=True)
        _require_finite("coef0", self.coef0)

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return np.tanh(self.gamma * dot_products(X, Y) + self.coef0)

    def terms(self) -> Terms:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        return [(1.0, (Factor(Link.TANH, self.gamma, self.coef0),))]


@dataclass(frozen=True)
class FromFunction(Kernel):
    """A kernel that a Python function computes. It cannot be stored in a model file.

    Parameters
    ----------
    function : callable
        ``function(X, Y)`` returns the (n_X, n_Y) matrix of values between two sets of rows.
    """

    function: Callable[[Rows, Rows], Array]

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        values = as_dense(self.function(X, Y))
        if values.shape != (wanted := (X.shape[0], Y.shape[0])):
            raise ValueError(f"the kernel function returned shape {values.shape}, not {wanted}")
        return values


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Each row of X already holds its kernel values with all training rows."""


@dataclass(frozen=True)
class Sum(Kernel):
    """The sum of two kernels, as ``left + right`` makes it.

    Parameters
    ----------
    left : Kernel
        The first term.
    right : Kernel
        The second term.
    """

    left: Kernel
    right: Kernel

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return self.left.values(X, Y) + self.right.values(X, Y)

    def terms(self) -> Terms | None:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        left, right = self.left.terms(), self.right.terms()
        return left + right if left and right else None


@dataclass(frozen=True)
class Product(Kernel):
    """The elementwise product of two kernels, as ``left * right`` makes it.

    Parameters
    ----------
    left : Kernel
        The first factor.
    right : Kernel
        The second factor.
    """

    left: Kernel
    right: Kernel

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return self.left.values(X, Y) * self.right.values(X, Y)

    def terms(self) -> Terms | None:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        left, right = self.left.terms(), self.right.terms()
        if not left or not right or len(left) * len(right) > _MOST_TERMS:
            return None
        return [(a * b, first + second) for a, first in left for b, second in right]


@dataclass(frozen=True)
class Scaled(Kernel):
    """A multiple of a kernel, as ``weight * kernel`` makes it.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    weight : float
        The factor, from 0.
    """

    kernel: Kernel
    weight: float

    def __post_init__(self) -> None:
        require_positive("a kernel's weight", self.weight, or_zero=True)

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return self.weight * self.kernel.values(X, Y)

    def terms(self) -> Terms | None:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        terms = self.kernel.terms()
        return terms and [(self.weight * weight, factors) for weight, factors in terms]


@dataclass(frozen=True, eq=False)
class Viewed(Kernel):
    """The base class of kernels that transform the rows first, by `view`.

    Parameters
    ----------
    kernel : Kernel
        The kernel to apply to the result.
    """

    kernel: Kernel

    def view(self, rows: Rows) -> Rows:
        """Transform rows.

        Parameters
        ----------
        rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_rows, n_outputs)
            The input of `kernel`.
        """
        raise NotImplementedError

    def values(self, X: Rows, Y: Rows) -> Array:
        """Compute the (n_X, n_Y) kernel matrix; see `Kernel.values`."""
        return self.kernel.values(self.view(X), self.view(Y))

    def terms(self) -> Terms | None:
        """Describe the kernel to compiled code; see `Kernel.terms`."""
        terms = self.kernel.terms()
        return terms and [
            (weight, tuple(replace(f, views=(self.view, *f.views)) for f in factors))
            for weight, factors in terms
        ]


@dataclass(frozen=True)
class OnColumns(Viewed):
    """A kernel on listed columns, as `Kernel.on` makes it.

    Parameters
    ----------
    kernel : Kernel
        The kernel to apply to the result.
    columns : tuple of int
        The numbers of the columns.
    """

    columns: tuple[int, ...]

    def view(self, rows: Rows) -> Rows:
        """Map rows to the input of `kernel`; see `Viewed.view`."""
        width = rows.shape[1]
        if outside := [column for column in self.columns if not -width <= column < width]:
            raise ValueError(f"the kernel reads column {outside[0]}, but X has only {width}")
        return rows[:, list(self.columns)]


@dataclass(frozen=True)
class OnSlice(Viewed):
    """A kernel on a slice of the columns, as `Kernel.on` makes it.

    Parameters
    ----------
    kernel : Kernel
        The kernel to apply to the result.
    start : int or None
        The first column.
    stop : int or None
        The column before which the slice ends.
    step : int or None
        The stride.
    """

    start: int | None
    stop: int | None
    step: int | None

    def view(self, rows: Rows) -> Rows:
        """Map rows to the input of `kernel`; see `Viewed.view`."""
        chosen = rows[:, self.start : self.stop : self.step]
        if not chosen.shape[1]:
            raise ValueError(f"the kernel's slice holds none of X's {rows.shape[1]} columns")
        return chosen


@dataclass(frozen=True, eq=False)
class AfterMatrix(Viewed):
    """A kernel on linearly transformed rows, as `Kernel.after` makes it.

    Parameters
    ----------
    kernel : Kernel
        The kernel to apply to the result.
    matrix : ndarray of shape (n_outputs, n_features)
        The transform.
    """

    matrix: Array

    def view(self, rows: Rows) -> Rows:
        """Map rows to the input of `kernel`; see `Viewed.view`."""
        if rows.shape[1] != self.matrix.shape[1]:
            raise ValueError(
                f"the kernel's matrix takes {self.matrix.shape[1]} columns, not {rows.shape[1]}"
            )
        return dot_products(rows, self.matrix)


@dataclass(frozen=True)
class AfterFunction(Viewed):
    """A kernel on rows that a function has transformed, as `Kernel.after` makes it.

    Parameters
    ----------
    kernel : Kernel
        The kernel to apply to the result.
    function : callable
        Maps a matrix of rows to one with as many rows.
    """

    function: Callable[[Rows], Rows]

    def view(self, rows: Rows) -> Rows:
        """Map rows to the input of `kernel`; see `Viewed.view`."""
        return _as_rows(self.function(rows))
