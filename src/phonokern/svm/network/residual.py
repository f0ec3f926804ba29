"""A small residual network with RMS normalisation and squared ReLU units.

A linear layer maps each input row to a hidden vector of `rank` numbers. Each residual layer may
convolve the hidden vectors over time. It then applies RMS normalisation, a linear layer up to its
units, a squared ReLU and a linear layer back down, and adds the result to the hidden vector. The
class scores are linear in the last hidden vector, after one more normalisation.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array

f32 = np.float32
_WEIGHT_RANGE = (-1e4, 1e4)


class _LayerActivations(NamedTuple):
    """What the backward pass needs of one residual layer."""

    hidden: Array
    normalised: Array
    inverse_rms: Array
    units: Array


class Activations(NamedTuple):
    """The result of a forward pass, with all that the backward pass needs.

    Parameters
    ----------
    rows : float32 ndarray of shape (n_rows, n_features)
        The inputs, in order of time.
    streams : int
        The number of interleaved sequences in `rows`.
    layers : list
        The activations of each residual layer.
    normalised : ndarray of shape (n_rows, rank + 1)
        The last hidden vectors after RMS normalisation, and a column of ones.
    inverse_rms : ndarray of shape (n_rows,)
        The factors of that normalisation.
    scores : ndarray of shape (n_rows, n_classes)
        The logits.
    """

    rows: Array
    streams: int
    layers: list[_LayerActivations]
    normalised: Array
    inverse_rms: Array
    scores: Array


@dataclass(frozen=True)
class ResidualNetwork:
    """The float32 weights of the network, and its forward and backward passes.

    Parameters
    ----------
    input_weights : ndarray of shape (rank, n_features + 1)
        The input layer. The last column is the bias.
    up_weights : ndarray of shape (n_layers, rank + 1, n_units)
        From the normalised hidden vector to the units. The last row is the bias.
    down_weights : ndarray of shape (n_layers, rank, n_units)
        From the units back to the hidden vector.
    output_weights : ndarray of shape (rank + 1, n_classes)
        The output layer. The last row is the bias.
    taps : ndarray of shape (n_layers, 3, rank)
        A depthwise convolution: the weights of the hidden vectors one lag before, now and one lag
        after.
    lags : int32 ndarray of shape (n_layers,)
        The dilation of each convolution, in rows of one sequence. A layer of lag 0 has none.
    """

    input_weights: Array
    up_weights: Array
    down_weights: Array
    output_weights: Array
    taps: Array
    lags: Array

    @classmethod
    def random(
        cls,
        features: int,
        classes: int,
        rank: int,
        units: int,
        lags: tuple[int, ...],
        random: np.random.Generator,
    ) -> Self:
        """Initialise a network for features of about unit variance.

        Parameters
        ----------
        features : int
            The number of input features.
        classes : int
            The number of classes.
        rank : int
            The size of the hidden vector.
        units : int
            The number of squared ReLU units in each layer.
        lags : tuple of int
            The lag of each layer; 0 where rows are independent.
        random : np.random.Generator
            The source of the weights.

        Returns
        -------
        ResidualNetwork
            The untrained network.
        """

        def normal(deviation: float, *shape: int) -> Array:
            return random.standard_normal(shape, f32) * f32(deviation)

        taps = normal(0.5, len(lags), 3, rank)
        taps[:, 1] = 0.7
        return cls(
            normal(features**-0.5, rank, features + 1),
            normal(rank**-0.5, len(lags), rank + 1, units),
            normal(0.3 * units**-0.5, len(lags), rank, units),
            normal(0.01, rank + 1, classes),
            taps,
            np.array(lags, np.int32),
        )

    def matrices(self) -> list[Array]:
        """Return views of all learned weights, in the order of `backward`'s gradients."""
        taps = self.taps.reshape(-1, self.taps.shape[-1])
        return [self.input_weights, *self.up_weights, *self.down_weights, self.output_weights, taps]

    def scores(self, rows: Array) -> Array:
        """Score one sequence.

        Parameters
        ----------
        rows : float32 ndarray of shape (n_rows, n_features)
            The inputs, in order of time.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The logits.
        """
        return self.forward(rows).scores

    def forward(self, rows: Array, streams: int = 1) -> Activations:
        """Run the forward pass.

        Parameters
        ----------
        rows : float32 ndarray of shape (n_rows, n_features)
            The inputs, in order of time.
        streams : int, default=1
            The number of interleaved sequences: row r belongs to sequence ``r % streams``.

        Returns
        -------
        Activations
            The logits, and what `backward` needs.
        """
        hidden, layers = rows @ self.input_weights[:, :-1].T + self.input_weights[:, -1], []
        for number, lag in enumerate(self.lags.tolist()):
            convolved = _convolve(hidden, self.taps[number], lag * streams) if lag else hidden
            normalised, inverse_rms = _rms_norm(convolved)
            units = normalised @ self.up_weights[number]
            _squared_relu(units.ravel())
            layers.append(_LayerActivations(hidden, normalised, inverse_rms, units))
            hidden = hidden + units @ self.down_weights[number].T
        normalised, inverse_rms = _rms_norm(hidden)
        return Activations(
            rows, streams, layers, normalised, inverse_rms, normalised @ self.output_weights
        )

    def backward(self, activations: Activations, gradient: Array) -> list[Array]:
        """Backpropagate the gradient of a loss.

        Parameters
        ----------
        activations : Activations
            What `forward` returned.
        gradient : float32 ndarray of shape (n_rows, n_classes)
            The gradient of the loss with respect to `activations.scores`.

        Returns
        -------
        list of ndarray
            Its gradient with respect to each of `matrices()`.
        """
        hidden_gradient = _rms_norm_backward(
            gradient @ self.output_weights[:-1].T, activations.normalised, activations.inverse_rms
        )
        up_weights: list[Array] = []
        down_weights: list[Array] = []
        taps = np.zeros_like(self.taps)
        for number, layer in reversed(list(enumerate(activations.layers))):
            down_weights.insert(0, hidden_gradient.T @ layer.units)
            unit_gradient = hidden_gradient @ self.down_weights[number]
            _squared_relu_backward(unit_gradient.ravel(), layer.units.ravel())
            up_weights.insert(0, layer.normalised.T @ unit_gradient)
            normalised_gradient = unit_gradient @ self.up_weights[number, :-1].T
            branch_gradient = _rms_norm_backward(
                normalised_gradient, layer.normalised, layer.inverse_rms
            )
            if shift := int(self.lags[number]) * activations.streams:
                _tap_gradients(branch_gradient, layer.hidden, shift, taps[number])
                branch_gradient = _convolve(branch_gradient, self.taps[number, ::-1].copy(), shift)
            hidden_gradient += branch_gradient
        input_weights = np.column_stack(
            [hidden_gradient.T @ activations.rows, hidden_gradient.sum(axis=0)]
        )
        output_weights = activations.normalised.T @ gradient
        return [
            input_weights,
            *up_weights,
            *down_weights,
            output_weights,
            taps.reshape(-1, taps.shape[-1]),
        ]

    def to_arrays(self) -> Arrays:
        """Return the weights under their names in model files, for `from_arrays`."""
        return {
            "metric": self.input_weights,
            "centres": self.up_weights,
            "expansions": self.down_weights,
            "outputs": self.output_weights,
            "taps": self.taps,
            "lags": self.lags,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, features: int, classes: int) -> Self:
        """Rebuild a stored network.

        Parameters
        ----------
        arrays : dict of str to ndarray
            What `to_arrays` gave.
        features : int
            The number of input features.
        classes : int
            The number of classes.

        Returns
        -------
        ResidualNetwork
            The network.

        Raises
        ------
        ValueError
            If an array is missing or damaged.
        """
        input_weights = checked(arrays, "metric", f32, (None, features + 1), _WEIGHT_RANGE)
        lags, rank = checked(arrays, "lags", np.int32, (None,), (0, 16)), len(input_weights)
        up_weights = checked(arrays, "centres", f32, (len(lags), rank + 1, None), _WEIGHT_RANGE)
        return cls(
            input_weights,
            up_weights,
            checked(
                arrays, "expansions", f32, (len(lags), rank, up_weights.shape[2]), _WEIGHT_RANGE
            ),
            checked(arrays, "outputs", f32, (rank + 1, classes), _WEIGHT_RANGE),
            checked(arrays, "taps", f32, (len(lags), 3, rank), _WEIGHT_RANGE),
            lags,
        )


@vectorised
def _convolve(hidden: Array, taps: Array, shift: int) -> Array:
    """A depthwise convolution over the rows `shift` before, here and `shift` after."""
    count, rank = hidden.shape
    convolved = np.empty_like(hidden)
    for t in range(count):
        out = convolved[t]
        out[:] = 0
        for tap in range(3):
            source = t + (tap - 1) * shift
            if 0 <= source < count:
                row, weights = hidden[source], taps[tap]
                for k in range(rank):
                    out[k] += weights[k] * row[k]
    return convolved


@vectorised
def _tap_gradients(gradient: Array, hidden: Array, shift: int, sums: Array) -> None:
    count, rank = hidden.shape
    for t in range(count):
        for tap in range(3):
            source = t + (tap - 1) * shift
            if 0 <= source < count:
                out, row_gradient, row = sums[tap], gradient[t], hidden[source]
                for k in range(rank):
                    out[k] += row_gradient[k] * row[k]


@vectorised
def _rms_norm(hidden: Array) -> tuple[Array, Array]:
    """Each row scaled to a mean square of 1, with a 1 appended for the bias, and its factor."""
    count, rank = hidden.shape
    normalised, inverse_rms = np.empty((count, rank + 1), f32), np.empty(count, f32)
    for t in range(count):
        row, out, square = hidden[t], normalised[t], f32(1e-6)
        for k in range(rank):
            square += row[k] * row[k]
        inverse_rms[t] = factor = np.sqrt(f32(rank) / square)
        for k in range(rank):
            out[k] = row[k] * factor
        out[rank] = 1
    return normalised, inverse_rms


@vectorised
def _rms_norm_backward(gradient: Array, normalised: Array, inverse_rms: Array) -> Array:
    """Turn the gradient at the output of `_rms_norm` into that at its input, in place."""
    count, rank = gradient.shape
    for t in range(count):
        row_gradient, row, radial = gradient[t], normalised[t], f32(0)
        for k in range(rank):
            radial += row_gradient[k] * row[k]
        radial, factor = radial / f32(rank), inverse_rms[t]
        for k in range(rank):
            row_gradient[k] = factor * (row_gradient[k] - radial * row[k])
    return gradient


@vectorised
def _squared_relu(products: Array) -> None:
    for k in range(len(products)):
        positive = max(products[k], f32(0))
        products[k] = positive * positive


@vectorised
def _squared_relu_backward(gradient: Array, units: Array) -> None:
    for k in range(len(gradient)):
        gradient[k] *= f32(2) * np.sqrt(units[k])
