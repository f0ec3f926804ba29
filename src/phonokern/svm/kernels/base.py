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
    POWER = 0
    DECAY = 1
    TANH = 2


@dataclass(frozen=True)
class Factor:
    """A function of `scale * u.v + shift`, or for DECAY exp(-scale |u - v|²), of viewed rows."""

    link: Link
    scale: float
    shift: float = 0.0
    degree: int = 1
    views: tuple[Callable[[Rows], Rows], ...] = ()

    def view(self, rows: Rows) -> Rows:
        for view in self.views:
            rows = view(rows)
        return rows


Terms = list[tuple[float, tuple[Factor, ...]]]  # a sum of weighted products


def is_sparse(rows: Rows) -> bool:
    return hasattr(rows, "tocsr")


def as_dense(rows: Rows) -> Array:
    return np.asarray(rows.toarray() if is_sparse(rows) else rows, np.float64)


def squared_norms(rows: Rows) -> Array:
    if is_sparse(rows):
        return np.asarray(rows.multiply(rows).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", rows, rows)


def require_positive(name: str, value: Any, *, or_zero: bool = False) -> None:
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
    """Call one as `kernel(X, Y)`. A subclass need only define `values`."""

    __array_ufunc__ = None  # a NumPy scalar on the left must defer to __rmul__

    def __call__(self, X: Rows, Y: Rows = None) -> Array:
        """The float64 matrix of the kernel between the rows of X and of Y (default: X)."""
        left = _as_rows(X)
        right = left if Y is None else _as_rows(Y)
        if left.shape[1] != right.shape[1]:
            raise ValueError(f"X has {left.shape[1]} columns but Y has {right.shape[1]}")
        return self.values(left, right)

    def values(self, X: Rows, Y: Rows) -> Array:
        """What a call returns, for float64 rows of equal width."""
        raise NotImplementedError

    def terms(self) -> Terms | None:
        """The kernel as compiled code can run it, if it can."""
        return None

    def diagonal(self, X: Rows) -> Array:
        """k(x, x) for each row."""
        blocks = (X[start : start + 32] for start in range(0, X.shape[0], 32))
        return np.concatenate([self(block).diagonal() for block in blocks])

    def on(self, columns: slice | Iterable[int]) -> "Kernel":
        """This kernel on some of the columns only."""
        if isinstance(columns, slice):
            return OnSlice(self, columns.start, columns.stop, columns.step)
        chosen = np.asarray(list(columns))
        if chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        if chosen.ndim != 1 or chosen.dtype.kind not in "iu":
            raise ValueError(f"columns must be a slice, a mask or some integers, not {columns!r}")
        return OnColumns(self, tuple(chosen.tolist()))

    def after(self, transform: Callable[[Rows], Rows] | Array) -> "Kernel":
        """k(T x, T z) for a matrix T, or k(f(x), f(z)) for a function f from rows to rows."""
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
    return as_dense(X @ Y.T)


def squared_distances(X: Rows, Y: Rows) -> Array:
    """By dot products, but by differences for the pairs so close that those would cancel."""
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
    """x.z"""

    def values(self, X: Rows, Y: Rows) -> Array:
        return dot_products(X, Y)

    def terms(self) -> Terms:
        return [(1.0, (Factor(Link.POWER, 1.0),))]


@dataclass(frozen=True)
class Constant(Kernel):
    value: float = 1.0

    def __post_init__(self) -> None:
        require_positive("a constant kernel", self.value, or_zero=True)

    def values(self, X: Rows, Y: Rows) -> Array:
        return np.full((X.shape[0], Y.shape[0]), float(self.value))

    def terms(self) -> Terms:
        return [(self.value, (Factor(Link.POWER, 0.0, 1.0, views=(_no_columns,)),))]


def _no_columns(rows: Rows) -> Rows:
    return rows[:, :0]


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma x.z + coef0) ** degree"""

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
        return (self.gamma * dot_products(X, Y) + self.coef0) ** self.degree

    def terms(self) -> Terms:
        if self.degree == 0:
            return Constant().terms()
        return [(1.0, (Factor(Link.POWER, self.gamma, self.coef0, self.degree),))]


@dataclass(frozen=True)
class RBF(Kernel):
    """exp(-gamma |x - z|²)"""

    gamma: float = 1.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma, or_zero=True)

    def values(self, X: Rows, Y: Rows) -> Array:
        return np.exp(-self.gamma * squared_distances(X, Y))

    def terms(self) -> Terms:
        return [(1.0, (Factor(Link.DECAY, self.gamma),))]


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """tanh(gamma x.z + coef0), which is not positive semi-definite in general."""

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma, or_zero=True)
        _require_finite("coef0", self.coef0)

    def values(self, X: Rows, Y: Rows) -> Array:
        return np.tanh(self.gamma * dot_products(X, Y) + self.coef0)

    def terms(self) -> Terms:
        return [(1.0, (Factor(Link.TANH, self.gamma, self.coef0),))]


@dataclass(frozen=True)
class FromFunction(Kernel):
    """`function(X, Y)`, which returns the matrix of values between two sets of rows."""

    function: Callable[[Rows, Rows], Array]

    def values(self, X: Rows, Y: Rows) -> Array:
        values = as_dense(self.function(X, Y))
        if values.shape != (wanted := (X.shape[0], Y.shape[0])):
            raise ValueError(f"the kernel function returned shape {values.shape}, not {wanted}")
        return values


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Each row of X already holds its kernel values with all training rows."""


@dataclass(frozen=True)
class Sum(Kernel):
    left: Kernel
    right: Kernel

    def values(self, X: Rows, Y: Rows) -> Array:
        return self.left.values(X, Y) + self.right.values(X, Y)

    def terms(self) -> Terms | None:
        left, right = self.left.terms(), self.right.terms()
        return left + right if left and right else None


@dataclass(frozen=True)
class Product(Kernel):
    left: Kernel
    right: Kernel

    def values(self, X: Rows, Y: Rows) -> Array:
        return self.left.values(X, Y) * self.right.values(X, Y)

    def terms(self) -> Terms | None:
        left, right = self.left.terms(), self.right.terms()
        if not left or not right or len(left) * len(right) > _MOST_TERMS:
            return None
        return [(a * b, first + second) for a, first in left for b, second in right]


@dataclass(frozen=True)
class Scaled(Kernel):
    kernel: Kernel
    weight: float

    def __post_init__(self) -> None:
        require_positive("a kernel's weight", self.weight, or_zero=True)

    def values(self, X: Rows, Y: Rows) -> Array:
        return self.weight * self.kernel.values(X, Y)

    def terms(self) -> Terms | None:
        terms = self.kernel.terms()
        return terms and [(self.weight * weight, factors) for weight, factors in terms]


@dataclass(frozen=True, eq=False)
class Viewed(Kernel):
    """`kernel`, applied to what `view` makes of the rows."""

    kernel: Kernel

    def view(self, rows: Rows) -> Rows:
        raise NotImplementedError

    def values(self, X: Rows, Y: Rows) -> Array:
        return self.kernel.values(self.view(X), self.view(Y))

    def terms(self) -> Terms | None:
        terms = self.kernel.terms()
        return terms and [
            (weight, tuple(replace(f, views=(self.view, *f.views)) for f in factors))
            for weight, factors in terms
        ]


@dataclass(frozen=True)
class OnColumns(Viewed):
    columns: tuple[int, ...]

    def view(self, rows: Rows) -> Rows:
        width = rows.shape[1]
        if outside := [column for column in self.columns if not -width <= column < width]:
            raise ValueError(f"the kernel reads column {outside[0]}, but X has only {width}")
        return rows[:, list(self.columns)]


@dataclass(frozen=True)
class OnSlice(Viewed):
    start: int | None
    stop: int | None
    step: int | None

    def view(self, rows: Rows) -> Rows:
        chosen = rows[:, self.start : self.stop : self.step]
        if not chosen.shape[1]:
            raise ValueError(f"the kernel's slice holds none of X's {rows.shape[1]} columns")
        return chosen


@dataclass(frozen=True, eq=False)
class AfterMatrix(Viewed):
    matrix: Array

    def view(self, rows: Rows) -> Rows:
        if rows.shape[1] != self.matrix.shape[1]:
            raise ValueError(
                f"the kernel's matrix takes {self.matrix.shape[1]} columns, not {rows.shape[1]}"
            )
        return dot_products(rows, self.matrix)


@dataclass(frozen=True)
class AfterFunction(Viewed):
    function: Callable[[Rows], Rows]

    def view(self, rows: Rows) -> Rows:
        return _as_rows(self.function(rows))
