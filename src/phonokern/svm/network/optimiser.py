"""Fits a `ResidualNetwork` to any loss by preconditioned mini-batch descent."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.parallel import spread
from phonokern.core.types import Array
from phonokern.svm.network.residual import ResidualNetwork

f32 = np.float32
_MOMENTUM = 0.9
_WARM_UP = 30  # steps
_COVARIANCE_EVERY, _WHITENING_EVERY = 4, 24


class Optimiser:
    """Momentum descent with a whitening preconditioner and decoupled weight decay.

    Parameters
    ----------
    network : ResidualNetwork
        The network, whose weights change in place.
    steps : int
        The number of updates in all. After a warm-up, the learning rate falls linearly to zero over
        them.
    rate : float
        The learning rate before that schedule.
    decay : float
        The weight decay, as a multiple of the learning rate.

    Attributes
    ----------
    taken : int
        The number of updates so far.
    """

    def __init__(self, network: ResidualNetwork, steps: int, rate: float, decay: float) -> None:
        self.network, self.steps, self.taken = network, steps, 0
        self._rate, self._decay = rate, decay
        self._states = [_OptimiserState(matrix) for matrix in network.matrices()]
        layers = len(network.lags)
        # Learning rate factors for the input, up, down and output weights, and for the taps.
        self._rate_factors = [0.5, *[1.0] * layers, *[0.5] * layers, 0.5, 2.0]
        self._size = sum(matrix.size for matrix in network.matrices())

    def step(
        self, minibatches: Sequence[Any], gradients: Callable[[Any], list[Array]], rows: int
    ) -> None:
        """Update the weights once, along the summed gradients of some minibatches.

        A thread takes whole minibatches and whole matrices, so the number of threads does not
        change the result.

        Parameters
        ----------
        minibatches : sequence
            Whatever `gradients` takes.
        gradients : callable
            Gives the gradients of one minibatch, as `ResidualNetwork.backward` does.
        rows : int
            The number of rows in all minibatches, which decides whether threads pay.
        """
        found: list[list[Array]] = [[] for _ in minibatches]

        def differentiate(start: int, stop: int) -> None:
            found[start:stop] = map(gradients, minibatches[start:stop])

        def update(start: int, stop: int) -> None:
            for number in range(start, stop):
                parts = [own[number] for own in found]
                self._states[number].update(parts, rate * self._rate_factors[number], self._decay)

        rate = self._rate * min(1, (self.taken + 1) / _WARM_UP) * (1 - self.taken / self.steps)
        spread(differentiate, len(minibatches), 3.0 * rows * self._size)
        spread(update, len(self._states), 400.0 * self._size)
        self.taken += 1


class _OptimiserState:
    """The momentum and preconditioner of one weight matrix.

    The momentum is whitened across the rows and divided by each column's RMS. The rows are the
    short side, so this costs little, and it about halves the number of updates needed.
    """

    def __init__(self, matrix: Array) -> None:
        self._matrix, self._momentum, self._updates = matrix, np.zeros_like(matrix), 0
        self._covariance = np.zeros((len(matrix), len(matrix)))
        self._whitening = np.eye(len(matrix), dtype=f32)
        self._column_squares = np.zeros(matrix.shape[1], f32)

    def update(self, gradients: list[Array], rate: float, decay: float) -> None:
        momentum, early = self._momentum, self._updates < 8
        momentum *= f32(_MOMENTUM)
        for gradient in gradients:
            momentum += gradient
        if early or self._updates % _COVARIANCE_EVERY == 0:
            self._covariance = 0.9 * self._covariance + momentum @ momentum.T
        if early or self._updates % _WHITENING_EVERY == 0:
            values, axes = np.linalg.eigh(self._covariance)
            typical = values.mean() + 1e-30
            self._whitening = ((axes * (values / typical + 1e-4) ** -0.5) @ axes.T).astype(f32)
        self._updates += 1
        averaging_rate, direction = max(0.05, 1 / self._updates), self._whitening @ momentum
        _apply(
            self._matrix,
            direction,
            self._column_squares,
            averaging_rate,
            0.2 * rate,
            1 - rate * decay,
        )


@vectorised
def _apply(
    matrix: Array,
    direction: Array,
    squares: Array,
    averaging_rate: float,
    step_size: float,
    decay_factor: float,
) -> None:
    """Multiply the matrix by `decay_factor`, and move each entry by about `step_size`.

    `squares` is the running mean square of each column of `direction`, and is updated here.
    """
    rows, columns = matrix.shape
    for k in range(columns):
        squares[k] *= f32(1 - averaging_rate)
    for row in range(rows):
        for k in range(columns):
            squares[k] += f32(averaging_rate / rows) * direction[row, k] * direction[row, k]
    floor, factors = f32(1e-20), np.empty(columns, f32)
    for k in range(columns):
        floor += f32(0.01 / columns) * squares[k]
    for k in range(columns):
        factors[k] = f32(step_size) / np.sqrt(squares[k] + floor)
    for row in range(rows):
        for k in range(columns):
            matrix[row, k] = f32(decay_factor) * matrix[row, k] - factors[k] * direction[row, k]
