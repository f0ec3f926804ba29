"""A least-squares SVM with an RBF kernel, restricted to given centres (the Nyström method).

It minimises the weighted squared error of `k(x, centres) @ weights + bias`, plus a penalty on the
norm of that function. Rows stream through `NormalEquations.add`, so memory depends on the number
of centres and not on the number of rows. Products are float32; sums and the solve are float64.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Self

import numpy as np

from phonokern.core.parallel import spread, workers
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.svm.kernels.base import squared_norms

# These sizes are fixed, so that the results do not depend on the number of threads.
_KERNEL_ROWS = 500  # whose kernel values are computed at once
_PRODUCT_ROWS = 4608  # summed in float32 before the sum joins the float64 one
_TILE_COLUMNS = 512
_LOWEST_EXPONENT = -40  # keeps products clear of denormal numbers, which are slow


@dataclass(frozen=True, eq=False)
class NystromBasis:
    """An RBF kernel function on each of some centres.

    Parameters
    ----------
    centres : float32 ndarray of shape (n_centres, n_features)
        Usually a random sample of the training rows. Rows should lie near the origin, as distances
        are computed from dot products.
    gamma : float
        The kernel is exp(-gamma |x - centre|²).
    """

    centres: Array
    gamma: float

    def values(self, rows: Array) -> Array:
        """Evaluate the kernel between rows and the centres.

        Parameters
        ----------
        rows : float32 ndarray of shape (n_rows, n_features)
            The samples, which must be finite.

        Returns
        -------
        float32 ndarray of shape (n_rows, n_centres)
            The kernel values.
        """
        exponents = rows @ self.centres.T
        exponents *= 2 * self.gamma
        exponents -= self.gamma * squared_norms(rows)[:, None]
        exponents -= self.gamma * squared_norms(self.centres)
        return np.exp(np.clip(exponents, _LOWEST_EXPONENT, 0, out=exponents), out=exponents)

    @cached_property
    def gram(self) -> Array:
        """The kernel among the centres, of shape (n_centres, n_centres)."""
        with workers():
            return self.values(self.centres)

    @cached_property
    def mean_values(self) -> Array:
        """Each centre's mean kernel value with all centres, of shape (n_centres,)."""
        return self.gram.mean(axis=0)

    def design(self, rows: Array) -> Array:
        """Compute the design matrix of the regression.

        Parameters
        ----------
        rows : float32 ndarray of shape (n_rows, n_features)
            The samples, which must be finite.

        Returns
        -------
        float32 ndarray of shape (n_rows, n_centres + 1)
            The kernel values less `mean_values`, and then a column of ones for the bias. Centring
            keeps float32 products of the columns precise.
        """
        design, means = np.empty((len(rows), len(self.centres) + 1), np.float32), self.mean_values
        design[:, -1] = 1

        def fill(first: int, stop: int) -> None:
            for number in range(first, stop):
                block = slice(number * _KERNEL_ROWS, (number + 1) * _KERNEL_ROWS)
                np.subtract(self.values(rows[block]), means, out=design[block, :-1])

        with workers():
            spread(fill, -(-len(rows) // _KERNEL_ROWS), design.size * (rows.shape[1] + 100))
        return design


@dataclass(frozen=True, eq=False)
class NystromMachine:
    """A fitted machine, from `NormalEquations.solve` or from `LogisticSolver.machine`.

    Parameters
    ----------
    basis : NystromBasis
        The centres and their kernel.
    weights : float32 ndarray of shape (n_centres, n_outputs)
        The weight of each centre in each output.
    bias : float32 ndarray of shape (n_outputs,)
        Added to each output.
    """

    basis: NystromBasis
    weights: Array
    bias: Array

    def scores(self, rows: Array) -> Array:
        """Compute the outputs.

        Parameters
        ----------
        rows : float32 ndarray of shape (n_rows, n_features)
            The samples, which must be finite.

        Returns
        -------
        float32 ndarray of shape (n_rows, n_outputs)
            The estimates of the targets, or the scores of the classes.
        """
        blocks = np.split(rows, range(_KERNEL_ROWS, len(rows), _KERNEL_ROWS))
        return np.vstack([self.basis.values(block) @ self.weights for block in blocks]) + self.bias

    def to_arrays(self) -> Arrays:
        """Return the centres, weights and bias by name. The caller keeps `gamma`."""
        return {"centres": self.basis.centres, "weights": self.weights, "bias": self.bias}

    @classmethod
    def from_arrays(cls, arrays: Arrays, gamma: float, features: int, outputs: int) -> Self:
        """Rebuild a stored machine.

        Parameters
        ----------
        arrays : dict of str to ndarray
            What `to_arrays` gave.
        gamma : float
            That of the basis with which it was trained.
        features : int
            The number of features in a row.
        outputs : int
            The number of outputs.

        Returns
        -------
        NystromMachine
            The machine.

        Raises
        ------
        ValueError
            If an array is missing or damaged.
        """
        centres = checked(arrays, "centres", np.float32, (None, features))
        weights = checked(arrays, "weights", np.float32, (len(centres), outputs))
        bias = checked(arrays, "bias", np.float32, (outputs,))
        return cls(NystromBasis(centres, gamma), weights, bias)


@dataclass(eq=False)
class NormalEquations:
    """The sufficient statistics of a least-squares fit. Start with `empty`.

    Parameters
    ----------
    basis : NystromBasis
        The centres and their kernel.
    products : ndarray of shape (n_centres + 1, n_centres + 1)
        D'WD, for the design matrix D and the row weights W.
    target_products : ndarray of shape (n_centres + 1, n_outputs)
        D'WT, for the targets T.
    """

    basis: NystromBasis
    products: Array
    target_products: Array

    @classmethod
    def empty(cls, basis: NystromBasis, outputs: int) -> Self:
        """Make the equations of no rows.

        Parameters
        ----------
        basis : NystromBasis
            The centres and their kernel.
        outputs : int
            The number of outputs.

        Returns
        -------
        NormalEquations
            Zeros, to which `add` adds.
        """
        size = len(basis.centres) + 1
        return cls(basis, np.zeros((size, size)), np.zeros((size, outputs)))

    def add(self, rows: Array, targets: Array, weights: Array | None = None) -> None:
        """Add any number of rows in place, on all local threads.

        Parameters
        ----------
        rows : float32 ndarray of shape (n_rows, n_features)
            The samples, which must be finite.
        targets : ndarray of shape (n_rows, n_outputs)
            The wanted outputs, such as one-hot classes.
        weights : ndarray of shape (n_rows,), optional
            Multiplies each row's squared error; by default 1.

        Raises
        ------
        ValueError
            If a shape is wrong, or a weight is negative or not finite.
        """
        if targets.shape != (wanted := (len(rows), self.target_products.shape[1])):
            raise ValueError(f"need targets of shape {wanted}, got {targets.shape}")
        weights = np.ones(len(rows)) if weights is None else weights
        if weights.shape != (len(rows),) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"need {len(rows)} finite weights, none below zero")
        roots = np.sqrt(weights).astype(np.float32)[:, None]
        with workers():
            for start in range(0, len(rows), _PRODUCT_ROWS):
                block = slice(start, start + _PRODUCT_ROWS)
                design = self.basis.design(rows[block])
                design *= roots[block]
                scaled_targets = targets[block].astype(np.float32) * roots[block]
                self.add_design(design, design.T @ scaled_targets)

    def add_design(self, design: Array, target_products: Array) -> None:
        """Add rows of a design matrix in place, for a loss that `add` cannot express.

        Parameters
        ----------
        design : float32 ndarray of shape (n_rows, n_centres + 1)
            Rows of `basis.design`, or combinations of them, each times the root of its weight. Give
            a few thousand at most, as their products are summed in float32.
        target_products : ndarray of shape (n_centres + 1, n_outputs)
            ``design.T`` times the targets, which are scaled by the same roots.
        """
        self.target_products += target_products
        size = len(self.products)
        edges = np.linspace(0, size, -(-size // _TILE_COLUMNS) + 1).astype(int)
        # The product is symmetric, so only the tiles on and above the diagonal are computed.
        tiles = list(combinations_with_replacement([slice(*ends) for ends in pairwise(edges)], 2))

        def multiply(first: int, stop: int) -> None:
            for left, right in tiles[first:stop]:
                tile = design[:, left].T @ design[:, right]
                self.products[left, right] += tile
                if left != right:
                    self.products[right, left] += tile.T

        with workers():
            spread(multiply, len(tiles), design.size * size / 2)

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        """The equations of both sets of rows, which must share their basis."""
        if other.basis is not self.basis:
            raise ValueError("only equations on the same basis can be added")
        return NormalEquations(
            self.basis, self.products + other.products, self.target_products + other.target_products
        )

    def solve(self, penalty: float, ridge: float) -> NystromMachine:
        """Fit the machine. The equations stay as they are, and the bias is not penalised.

        Parameters
        ----------
        penalty : float
            Multiplies the function's squared norm in the kernel's space, w'Kw.
        ridge : float
            Multiplies w'w. It must cover the rounding of the float32 products, which grows with the
            rows: the speaker model takes 5e-7 for each row.

        Returns
        -------
        NystromMachine
            The machine of least penalised error.
        """
        matrix, centres = self.products.copy(), np.arange(len(self.basis.centres))
        matrix[:-1, :-1] += penalty * self.basis.gram
        matrix[centres, centres] += ridge
        with workers():
            solution = np.linalg.solve(matrix, self.target_products).astype(np.float32)
        weights = solution[:-1]
        bias = solution[-1] - self.basis.mean_values @ weights
        # A new basis, so that the machine does not keep the Gram matrix in memory.
        return NystromMachine(NystromBasis(self.basis.centres, self.basis.gamma), weights, bias)
