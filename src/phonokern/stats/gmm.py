"""Diagonal Gaussian mixtures, one for each HMM state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.fastmath import exp32, log32
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array

_BLOCK = 128  # frames scored at once, so that the products stay in cache
_FEWEST_FRAMES = 20  # for each Gaussian that splitting makes
_MEAN_PRIOR, _VARIANCE_PRIOR = 1.0, 5.0  # prior weights, in frames
_OCCUPANCY_POWER = 0.25  # a state's Gaussians grow with this power of its frames
_LEAST_POSTERIOR = 1e-3  # a Gaussian with less takes no part in a frame's statistics


@dataclass(frozen=True)
class Gmm:
    """A mixture of diagonal Gaussians for each state, stored one state after another.

    Attributes
    ----------
    first : ndarray of shape (states + 1,)
        Where each state's Gaussians begin.
    weights : ndarray of shape (gaussians,)
        The mixture weights, which sum to 1 in each state.
    means, variances : ndarray of shape (gaussians, d)
        The parameters of each Gaussian.
    """

    first: Array
    weights: Array
    means: Array
    variances: Array

    @classmethod
    def flat(cls, states: int, dimensions: int) -> Self:
        """Make the model of a flat start, which is enough to gather the first statistics.

        Parameters
        ----------
        states : int
            The number of states.
        dimensions : int
            The width of the features.

        Returns
        -------
        Gmm
            One standard Gaussian for each state.
        """
        zeros = np.zeros((states, dimensions), np.float32)
        return cls(np.arange(states + 1, dtype=np.int32), zeros[:, 0] + 1, zeros, zeros + 1)

    @cached_property
    def gaussian_states(self) -> Array:
        """The state of each Gaussian."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    @cached_property
    def _linear(self) -> Array:
        """A Gaussian's weighted log density is its row's product with (x, x², 1)."""
        scaled_means = self.means / self.variances
        log_normaliser = np.log(2 * np.pi * self.variances) + scaled_means * self.means
        constant = np.log(self.weights) - 0.5 * log_normaliser.sum(axis=1)
        return np.column_stack([scaled_means, -0.5 / self.variances, constant]).astype(np.float32)

    def scores(self, frames: Array, states: Array | None = None) -> Array:
        """Compute the log likelihood of each frame in each state.

        Parameters
        ----------
        frames : ndarray of shape (n, d)
            The features.
        states : ndarray of int, optional
            The states to score; by default, all.

        Returns
        -------
        ndarray of shape (n, states)
            Natural logs, in float32.
        """
        linear, first = self._linear, self.first
        if states is not None:
            sizes = first[states + 1] - first[states]
            starts = np.append(0, sizes.cumsum()).astype(np.int32)
            linear = linear[np.repeat(first[states] - starts[:-1], sizes) + np.arange(starts[-1])]
            first = starts
        moments = _moments(frames)
        scores = np.empty((len(frames), len(first) - 1), np.float32)
        block = _BLOCK * max(1, 2048 // len(linear))
        for start in range(0, len(frames), block):
            _log_sum_exp(
                linear @ moments[start : start + block].T, first, scores[start : start + block]
            )
        return scores

    def statistics(self, frames: Array, states: Array, features: Array | None = None) -> Array:
        """Accumulate sufficient statistics over aligned frames: the E step.

        Parameters
        ----------
        frames : ndarray of shape (n, d)
            The features, which give the Gaussians' posteriors.
        states : ndarray of shape (n,)
            The state that each frame is aligned to.
        features : ndarray of shape (n, d), optional
            Other features of the same frames, to be summed in place of `frames`.

        Returns
        -------
        ndarray of shape (gaussians, 2d + 1)
            The sums of x, x² and 1, weighted by the posteriors.
        """
        moments = _moments(frames)
        summed = moments if features is None else _moments(features)
        sums = np.zeros(self._linear.shape, np.float32)
        _accumulate(self._linear, self.first, moments, states, summed, sums)
        return sums.astype(np.float64)

    def natural_parameters(self, frames: Array, states: Array) -> tuple[Array, Array]:
        """Average each frame's Gaussians by their posteriors, as fMLLR and MLLT need.

        Parameters
        ----------
        frames : ndarray of shape (n, d)
            The features.
        states : ndarray of shape (n,)
            The state that each frame is aligned to.

        Returns
        -------
        scaled_means, precisions : ndarray of shape (n, d)
            The averages of mean / variance and of 1 / variance.
        """
        rows = _posterior_averages(self._linear, self.first, _moments(frames), states)
        return rows[:, : frames.shape[1]], -2 * rows[:, frames.shape[1] : -1]

    def updated(self, statistics: Array) -> Self:
        """Estimate the parameters again: the M step.

        Weak priors keep rare Gaussians usable: a mean shrinks towards its state's, and a variance
        towards the pooled one.

        Parameters
        ----------
        statistics : ndarray of shape (gaussians, 2d + 1)
            A sum of results of `statistics`.

        Returns
        -------
        Gmm
            New mixtures of the same sizes.
        """
        size = self.means.shape[1]
        sums, squares, counts = statistics[:, :size], statistics[:, size:-1], statistics[:, -1:]
        total = max(counts.sum(), 1e-3)
        global_mean = sums.sum(axis=0) / total
        global_variance = np.maximum(squares.sum(axis=0) / total - global_mean**2, 1e-4)
        by_state = np.add.reduceat(statistics, self.first[:-1])[self.gaussian_states]
        state_counts = by_state[:, -1:]
        state_means = (by_state[:, :size] + 0.01 * global_mean) / (state_counts + 0.01)
        means = (sums + _MEAN_PRIOR * state_means) / (counts + _MEAN_PRIOR)
        scatter = np.maximum(squares - 2 * means * sums + counts * means**2, 0)
        pooled_variance = np.where(state_counts > 0, scatter.sum(axis=0) / total, global_variance)
        variances = (scatter + _VARIANCE_PRIOR * pooled_variance) / (counts + _VARIANCE_PRIOR)
        weights = (counts[:, 0] + 0.1) / (
            state_counts[:, 0] + 0.1 * np.diff(self.first)[self.gaussian_states]
        )
        parts = (weights, means, np.maximum(variances, 0.01 * global_variance))
        return type(self)(self.first, *(part.astype(np.float32) for part in parts))

    def split(self, total: int, state_frames: Array) -> Self:
        """Split each state's heaviest Gaussians in two. A state at most doubles.

        Parameters
        ----------
        total : int
            The number of Gaussians to aim for, over all states.
        state_frames : ndarray of shape (states,)
            The frames in each state, which decide and limit its part of `total`.

        Returns
        -------
        Gmm
            The larger mixtures. The halves of a Gaussian lie 0.2 deviations to either side of it.
        """
        share = state_frames**_OCCUPANCY_POWER
        sizes = np.diff(self.first)
        wanted = np.minimum(np.rint(total * share / share.sum()), state_frames // _FEWEST_FRAMES)
        extra = (wanted - sizes).clip(0, sizes)
        order = np.lexsort((-self.weights, self.gaussian_states))
        copies = 1 + (
            np.arange(len(order)) - self.first[self.gaussian_states] < extra[self.gaussian_states]
        )
        chosen, pieces = np.repeat(order, copies), np.repeat(copies, copies)
        random = np.random.default_rng(len(order))
        directions = np.repeat(random.choice([-0.2, 0.2], self.means.shape), copies, axis=0)
        signs = np.where(np.append(False, chosen[1:] == chosen[:-1]), -1, pieces - 1)
        means = self.means[chosen] + signs[:, None] * directions * np.sqrt(self.variances[chosen])
        return type(self)(
            np.append(0, (sizes + extra).cumsum()).astype(np.int32),
            (self.weights[chosen] / pieces).astype(np.float32),
            means.astype(np.float32),
            self.variances[chosen],
        )

    def to_arrays(self) -> Arrays:
        """Return the arrays that `from_arrays` reads, by name."""
        return {name: getattr(self, name) for name in ("first", "weights", "means", "variances")}

    @classmethod
    def from_arrays(cls, arrays: Arrays, states: int, dimensions: int) -> Self:
        """Rebuild stored mixtures, raising ValueError if they are inconsistent.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` gave.
        states, dimensions : int
            The number of states and the feature width that they must have.

        Returns
        -------
        Gmm
            The mixtures.
        """
        weights = checked(arrays, "weights", np.float32, (None,), (1e-20, 1.001))
        first = checked(arrays, "first", np.int32, (states + 1,), (0, len(weights)))
        if first[0] != 0 or first[-1] != len(weights) or (np.diff(first) < 1).any():
            raise ValueError("a state has no Gaussians of its own")
        means = checked(arrays, "means", np.float32, (len(weights), dimensions), (-1e6, 1e6))
        variances = checked(arrays, "variances", np.float32, means.shape, (1e-12, 1e12))
        return cls(first, weights, means, variances)


def _moments(frames: Array) -> Array:
    size = frames.shape[1]
    moments = np.empty((len(frames), 2 * size + 1), np.float32)
    moments[:, :size], moments[:, -1] = frames, 1
    np.square(frames, out=moments[:, size:-1])
    return moments


@vectorised
def _log_sum_exp(densities: Array, first: Array, scores: Array) -> None:
    """Log-sum-exp of (gaussians, frames) over each state's rows, into (frames, states)."""
    frames = densities.shape[1]
    tops, total = np.empty((16, frames), np.float32), np.empty(frames, np.float32)
    for base in range(0, len(first) - 1, 16):  # a tile of states fills whole cache lines
        tile = min(16, len(first) - 1 - base)
        for place in range(tile):
            low, high, top = first[base + place], first[base + place + 1], tops[place]
            for t in range(frames):
                top[t], total[t] = densities[low, t], 0
            if high - low == 1:
                continue
            for gaussian in range(low + 1, high):
                row = densities[gaussian]
                for t in range(frames):
                    top[t] = max(top[t], row[t])
            for gaussian in range(low, high):
                row = densities[gaussian]
                for t in range(frames):
                    total[t] += exp32(row[t] - top[t])
            for t in range(frames):
                top[t] += log32(total[t])
        for t in range(frames):
            out = scores[t, base : base + tile]
            for place in range(tile):
                out[place] = tops[place, t]


@vectorised
def _posteriors(linear: Array, moments: Array, posteriors: Array) -> None:
    """The posterior of each of one state's Gaussians, for one frame."""
    top, total = np.float32(-1e30), np.float32(0)
    for gaussian in range(len(linear)):
        density = np.float32(0)
        for k in range(len(moments)):
            density += linear[gaussian, k] * moments[k]
        posteriors[gaussian], top = density, max(top, density)
    for gaussian in range(len(linear)):
        posteriors[gaussian] = exp32(posteriors[gaussian] - top)
        total += posteriors[gaussian]
    for gaussian in range(len(linear)):
        posteriors[gaussian] /= total


@vectorised
def _accumulate(
    linear: Array, first: Array, moments: Array, states: Array, summed: Array, sums: Array
) -> None:
    posteriors = np.empty(len(linear), np.float32)
    for t in range(len(moments)):
        low, high = first[states[t]], first[states[t] + 1]
        _posteriors(linear[low:high], moments[t], posteriors)
        for gaussian in range(high - low):
            posterior = posteriors[gaussian]
            if posterior > _LEAST_POSTERIOR:
                row = sums[low + gaussian]
                for k in range(len(row)):
                    row[k] += posterior * summed[t, k]


@vectorised
def _posterior_averages(linear: Array, first: Array, moments: Array, states: Array) -> Array:
    """For each frame, the rows of `linear` of its state's Gaussians, weighted by posterior."""
    posteriors, averages = np.empty(len(linear), np.float32), np.zeros_like(moments)
    for t in range(len(moments)):
        low, high, row = first[states[t]], first[states[t] + 1], averages[t]
        _posteriors(linear[low:high], moments[t], posteriors)
        for gaussian in range(high - low):
            posterior, source = posteriors[gaussian], linear[low + gaussian]
            if posterior > _LEAST_POSTERIOR:
                for k in range(len(row)):
                    row[k] += posterior * source[k]
    return averages
