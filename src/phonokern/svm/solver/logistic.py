"""Multinomial kernel logistic regression on given centres, for millions of streamed rows.

The loss is convex. It is minimised by stochastic gradient descent, preconditioned by the inverse
covariance of the kernel values, which removes the bad conditioning of a kernel matrix. A few passes
suffice, and stopping after them is the regulariser.
"""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from phonokern.core.parallel import spread, workers
from phonokern.core.types import Array
from phonokern.svm.solver.least_squares import NormalEquations, NystromBasis, NystromMachine

_DAMPING = 0.3  # the weight of the kernel's own norm beside the covariance, times the centres
_RIDGE = 2e-6  # covers float32 rounding
_BIAS_COLUMN = np.float32(0.1)  # about the size of the centred kernel values
_MOMENTUM, _WARM_UP = np.float32(0.8), 3
_PARTS = 4  # of a minibatch; fixed, so that the result does not depend on the number of threads


class LogisticSolver:
    """Fits scores whose softmax, after adding the log priors, is the classes' probability.

    The scores are therefore log likelihood ratios: the log of a class's posterior over its prior.

    Parameters
    ----------
    basis : NystromBasis
        The centres and their kernel.
    sample : float32 ndarray of shape (n_rows, n_features)
        Typical rows for the preconditioner; three times as many as centres are enough.
    priors : ndarray of shape (n_classes,)
        Each class's share of the rows, above zero.
    """

    def __init__(self, basis: NystromBasis, sample: Array, priors: Array) -> None:
        self._basis, self._log_priors = basis, np.log(priors).astype(np.float32)
        self._weights = np.zeros((len(basis.centres) + 1, len(priors)), np.float32)
        self._preconditioner = _inverse_covariance(basis, sample)

    @property
    def centre_count(self) -> int:
        """The number of centres."""
        return len(self._basis.centres)

    def descend(self, minibatches: Iterable[tuple[Array, Array]], steps: int, rate: float) -> None:
        """Go on from the present weights, with a learning rate that falls linearly to zero.

        Parameters
        ----------
        minibatches : iterable of (ndarray, ndarray)
            Random float32 rows of shape (n_rows, n_features), and the class of each. About as
            many rows as centres suit best.
        steps : int
            The number of minibatches to take.
        rate : float
            At the start, a step changes a class's scores by about this times the root of the
            number of centres.
        """
        momentum, mean_squares = np.zeros_like(self._weights), np.zeros(len(self._log_priors))
        with workers():
            for step, (rows, classes) in enumerate(islice(minibatches, steps)):
                gradient = self._gradient(rows, classes)
                direction = self._preconditioned(gradient)
                # Each class moves at the same pace, however rare it is.
                squares = np.einsum("ck,ck->k", gradient, direction).clip(0) / len(gradient)
                mean_squares += max(0.05, 1 / (step + 1)) * (squares - mean_squares)
                momentum += (1 - _MOMENTUM) * (direction - momentum)
                size = rate * min(1, (step + 1) / _WARM_UP) * (1 - step / steps)
                sizes = size / np.sqrt(mean_squares + 0.05 * mean_squares.mean() + 1e-20)
                self._weights -= sizes.astype(np.float32) * momentum

    def machine(self) -> NystromMachine:
        """The machine with the present weights."""
        weights, basis = self._weights[:-1].copy(), self._basis
        bias = _BIAS_COLUMN * self._weights[-1] - basis.mean_values @ weights
        return NystromMachine(NystromBasis(basis.centres, basis.gamma), weights, bias)

    def _gradient(self, rows: Array, classes: Array) -> Array:
        gradients: list[Array] = [self._weights] * _PARTS

        def differentiate(first: int, stop: int) -> None:
            for number in range(first, stop):
                design, own = self._basis.design(rows[number::_PARTS]), classes[number::_PARTS]
                design[:, -1] = _BIAS_COLUMN
                scores = design @ self._weights + self._log_priors
                # The floor keeps products clear of denormal numbers, which are slow.
                residuals = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-25))
                residuals /= residuals.sum(axis=1, keepdims=True)
                residuals[np.arange(len(own)), own] -= 1
                gradients[number] = design.T @ residuals

        spread(differentiate, _PARTS, 2.0 * len(rows) * self._weights.size)
        return np.asarray(sum(gradients[1:], gradients[0]))

    def _preconditioned(self, gradient: Array) -> Array:
        direction = np.empty_like(gradient)
        edges = np.linspace(0, len(gradient), _PARTS + 1).astype(int)

        def multiply(first: int, stop: int) -> None:
            for rows in map(slice, edges[first:stop], edges[first + 1 : stop + 1]):
                np.matmul(self._preconditioner[rows], gradient, out=direction[rows])

        spread(multiply, _PARTS, float(len(gradient) * gradient.size))
        return direction


def _inverse_covariance(basis: NystromBasis, sample: Array) -> Array:
    from scipy.linalg import lapack  # slow to import, and prediction does without

    equations = NormalEquations.empty(basis, 0)
    equations.add(sample, np.empty((len(sample), 0)))
    matrix = equations.products / len(sample)
    matrix[-1] *= _BIAS_COLUMN
    matrix[:, -1] *= _BIAS_COLUMN
    matrix[:-1, :-1] += _DAMPING / len(basis.centres) * basis.gram
    matrix[np.diag_indices(len(matrix))] += _RIDGE
    with workers():
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise ValueError("the rows are not all finite")
        lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].astype(np.float32)
    return np.asarray(lower + np.tril(lower, -1).T)
