"""The phone models: how each phone sounds and how long it lasts.

Each third of a phone is a Gaussian, all with one covariance. The means are a Gaussian process over
phonological features, so a phone that was heard once, or never, borrows from similar phones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from phonokern.alignment.features import LEVEL, AlignerTransform
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.lexicon.phonology import PARTS, feature_matrix, part_features
from phonokern.search.hmm import FILLER, SILENCE

_VARIANCE_FLOOR = 1e-3
_LEAST_COUNT = 1e-3  # a state or phone with less has not been heard
_PRIOR_DURATION = 9.0  # coarse frames
_SELF_LOOP_RANGE, _PAUSE_SELF_LOOP = (0.1, 0.95), 0.93
_QUIET_LEVEL = 0.22  # frames below it show what a recording's own pauses sound like
_TRAINED_SILENCE_COST = 1  # in log likelihood, against the recording's own silence model

# The garbage model is a mixture of the commonest states, or else a steady noise.
_GARBAGE_STATES = 150
_GARBAGE_BLOCK = 4096  # frames scored at once, to bound memory
_EXP_FLOOR = -30  # keeps exp() from denormal numbers, which are slow
_STEADY_FRAMES, _STEADY_COST = 150, 1.0
_STEADY_DEVIATION = 3.0  # the most for C0 in a steady noise; in speech it is three times that

# The terms of the Gaussian process's covariance between two states.
_FEATURES_PER_UNIT = 3  # shared phonological features that give a covariance of 1
_ANY_PHONE, _SAME_PHONE, _SAME_STATE = 0.3, 0.5, 0.2
_SAME_THIRD_GAIN = 0.3
_SILENCE_COVARIANCE = 5  # between all its states, which are one sound

# The flat start: the level and spectral tilt (C1) of the first of these features that a state has.
_FLAT_MEANS = {
    "sibilant": (0.65, -12.0),
    "fricative": (0.45, -4.0),
    "closure": (0.25, 0.0),
    "release": (0.5, -4.0),
    "stop": (0.35, -1.0),
    "vowel": (0.85, 2.0),
    "sonorant": (0.65, 4.0),
}
_FLAT_OTHER, _FLAT_SILENCE, _FLAT_DEVIATIONS = (0.65, 0.0), (0.08, -2.0), (0.17, 5.0)
_FLAT_PHONES_PER_PAUSE = 5


@dataclass(frozen=True)
class SufficientStats:
    """Sufficient statistics of the training frames. They add up, so a model can learn more.

    Attributes
    ----------
    occupancy : ndarray of shape (phones, 3)
        The number of coarse frames in each state.
    sums : ndarray of shape (phones, 3, width)
        The sum of those frames.
    occurrences : ndarray of shape (phones,)
        How often each phone was said.
    scatter : ndarray of shape (width, width)
        The sum of all frames' outer products.
    """

    occupancy: Array
    sums: Array
    occurrences: Array
    scatter: Array

    @classmethod
    def empty(cls, phones: int, width: int) -> Self:
        """Zeros, for so many `phones` and frames of `width` columns."""
        shapes = (phones, PARTS), (phones, PARTS, width), (phones,), (width, width)
        return cls(*(np.zeros(shape) for shape in shapes))

    def accumulate(
        self, frames: Array, phones: Array, posteriors: Array, occurrences: Array
    ) -> None:
        """Add one segment in place, leaving out what belongs to the garbage phone.

        Parameters
        ----------
        frames : ndarray of shape (coarse frames, width)
            The features.
        phones : ndarray of shape (n,)
            The distinct phones of the segment.
        posteriors : ndarray of shape (coarse frames, n, 3)
            The probability of each state in each frame.
        occurrences : ndarray of shape (n,)
            The expected number of times that each phone is said.
        """
        posteriors = np.where((phones != FILLER)[:, None], posteriors, 0).reshape(len(frames), -1)
        self.occupancy[phones] += posteriors.sum(axis=0).reshape(-1, PARTS)
        self.sums[phones] += (posteriors.T @ frames).reshape(len(phones), PARTS, -1)
        self.occurrences[phones] += occurrences * (phones != FILLER)
        self.scatter[:] += (frames.T * posteriors.sum(axis=1)) @ frames

    def __add__(self, other: "SufficientStats") -> "SufficientStats":
        return SufficientStats(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def widened(self, phones: int) -> "SufficientStats":
        """A copy for so many `phones` in all; the added ones have not been heard."""
        wider = SufficientStats.empty(phones, len(self.scatter))
        for name, array in vars(self).items():
            getattr(wider, name)[: len(array)] = array
        return wider

    @classmethod
    def from_arrays(cls, arrays: Arrays, phones: int, width: int) -> Self:
        """Read stored `arrays`. Raises ValueError unless they suit `phones` and `width`."""
        return cls(
            checked(arrays, "occupancy", np.float64, (phones, PARTS), (0, 1e12)),
            checked(arrays, "sums", np.float64, (phones, PARTS, width), (-1e15, 1e15)),
            checked(arrays, "occurrences", np.float64, (phones,), (0, 1e12)),
            checked(arrays, "scatter", np.float64, (width, width), (-1e18, 1e18)),
        )


@dataclass(frozen=True)
class PhoneModels:
    """Gaussians with a shared covariance, whose log likelihoods are therefore linear.

    Attributes
    ----------
    weights : ndarray of shape (phones, 3, width + 1)
        The linear score of each state, with the bias last.
    garbage_weights : ndarray of shape (states, width + 1)
        The same for the garbage model's components, with their log priors in the bias.
    durations : ndarray of shape (phones,)
        The mean length of each phone in coarse frames.
    centre : ndarray of shape (width,)
        The mean of all frames.
    precision : ndarray of shape (width, width)
        The inverse of the shared covariance.
    transform : AlignerTransform
        Makes the features that the models score.
    """

    weights: Array
    garbage_weights: Array
    durations: Array
    centre: Array
    precision: Array
    transform: AlignerTransform

    @classmethod
    def fit(
        cls, stats: SufficientStats, labels: Sequence[str], transform: AlignerTransform
    ) -> Self:
        """Estimate the models.

        Parameters
        ----------
        stats : SufficientStats
            What was heard of each phone.
        labels : sequence of str
            The phones, beginning with silence and the garbage phone.
        transform : AlignerTransform
            It made the features that `stats` sums.

        Returns
        -------
        PhoneModels
        """
        settings = transform.settings
        kernel, counts = _state_kernel(tuple(labels)), stats.occupancy.ravel()
        sums, total = stats.sums.reshape(len(counts), -1), max(counts.sum(), 1.0)
        centre = sums.sum(axis=0) / total
        means = _posterior_means(kernel, counts, sums, centre, settings.mean_noise_variance)
        within = stats.scatter - means.T @ sums - sums.T @ means + (means.T * counts) @ means
        variances, axes = np.linalg.eigh(within / total)
        precision = axes / np.maximum(variances, _VARIANCE_FLOOR) @ axes.T

        said = np.where(np.arange(len(labels)) > FILLER, stats.occurrences, 0)
        logs = said * np.log(np.maximum(stats.occupancy.sum(axis=1) / (said + 1e-9), PARTS))
        usual = np.array([(logs.sum() + np.log(_PRIOR_DURATION)) / (said.sum() + 1)])
        middles, noise = kernel[1::PARTS, 1::PARTS], settings.duration_noise_variance
        durations = np.exp(_posterior_means(middles, said, logs[:, None], usual, noise))[:, 0]
        weights = _state_weights(means, centre, precision, counts)
        return cls(*weights, durations, centre, precision, transform)

    @classmethod
    def flat_start(cls, labels: Sequence[str], transform: AlignerTransform) -> Self:
        """Untrained models that know only which kinds of phone are loud, and which hiss.

        Parameters
        ----------
        labels : sequence of str
            The phones, beginning with silence and the garbage phone.
        transform : AlignerTransform
            Makes the features to be scored.

        Returns
        -------
        PhoneModels
        """
        tilt = transform.tilt_column
        means, precisions = (
            np.zeros((len(labels) * PARTS, transform.width)),
            np.zeros(transform.width),
        )
        for state, features in enumerate(part_features(labels)):
            kinds = (mean for name, mean in _FLAT_MEANS.items() if name in features)
            means[state, [LEVEL, tilt]] = next(kinds, _FLAT_OTHER)
        means[:PARTS, [LEVEL, tilt]] = _FLAT_SILENCE
        means[:, tilt] += transform.speaker_prior[tilt]
        precisions[[LEVEL, tilt]] = np.power(_FLAT_DEVIATIONS, -2)
        counts = np.ones(len(means))
        counts[:PARTS], counts[PARTS : 2 * PARTS] = len(labels) / _FLAT_PHONES_PER_PAUSE, 0
        centre, precision = means.mean(axis=0), np.diag(precisions)
        weights = _state_weights(means, centre, precision, counts)
        return cls(*weights, np.full(len(labels), _PRIOR_DURATION), centre, precision, transform)

    def scores(self, frames: Array, phones: Array) -> Array:
        """Score each state of some phones. Silence also adapts to the segment's quiet frames.

        Parameters
        ----------
        frames : ndarray of shape (frames, width)
            Fine or coarse frames of one segment.
        phones : ndarray of shape (n,)
            Distinct phones in ascending order.

        Returns
        -------
        ndarray of shape (frames, n, 3)
            Log likelihoods, but for a constant in each frame.
        """
        weights = self.weights[phones].reshape(len(phones) * PARTS, -1)
        scores = frames @ weights[:, :-1].T + weights[:, -1]
        if phones[0] == SILENCE:
            level = frames[:, LEVEL]
            quiet = frames[level <= max(_QUIET_LEVEL, level.min())].mean(axis=0)
            linear = (quiet - self.centre) @ self.precision
            local = frames @ linear - 0.5 * linear @ (quiet + self.centre)
            scores[:, :PARTS] = np.maximum(scores[:, 0] - _TRAINED_SILENCE_COST, local)[:, None]
        return np.asarray(scores.reshape(len(frames), -1, PARTS))

    def garbage_scores(self, frames: Array) -> Array:
        """Score the garbage model, which stands for any sound at all.

        Parameters
        ----------
        frames : ndarray of shape (frames, width)
            Fine or coarse frames of one segment.

        Returns
        -------
        ndarray of shape (frames,)
            Log likelihoods on the scale of `scores`.
        """
        found, weights = np.empty(len(frames), np.float32), self.garbage_weights
        for first in range(0, len(frames), _GARBAGE_BLOCK):
            block = slice(first, first + _GARBAGE_BLOCK)
            scores = weights[:, :-1] @ frames[block].T + weights[:, -1:]
            top = scores.max(axis=0)
            found[block] = top + np.log(np.exp(np.maximum(scores - top, _EXP_FLOOR)).sum(axis=0))
        if len(frames) > _STEADY_FRAMES:
            steady = self._steady_scores(frames) - _STEADY_COST
            np.maximum(found, steady, out=found, casting="unsafe")
        return found

    def self_loops(self, phones: Array) -> Array:
        """The probability of staying in a state for another coarse frame, for each of `phones`."""
        stay = np.clip(1 - PARTS / self.durations[phones], *_SELF_LOOP_RANGE)
        return np.where(phones > FILLER, stay, _PAUSE_SELF_LOOP)

    def _steady_scores(self, frames: Array) -> Array:
        """Score each block of steady noise by its own mean, lest it pass for one long phone."""
        blocks = np.arange(0, len(frames) - _STEADY_FRAMES // 2, _STEADY_FRAMES)
        sizes, gain = np.diff(blocks, append=len(frames)), self.transform.gain_column
        means = np.add.reduceat(frames, blocks) / sizes[:, None]
        linear = (means - self.centre) @ self.precision
        biases = -0.5 * (linear * (means + self.centre)).sum(axis=1)
        variances = np.add.reduceat(frames[:, gain] ** 2, blocks) / sizes - means[:, gain] ** 2
        biases[variances > _STEADY_DEVIATION**2] = -np.inf
        return np.asarray(
            (frames * linear.repeat(sizes, axis=0)).sum(axis=1) + biases.repeat(sizes)
        )


def _state_weights(
    means: Array, centre: Array, precision: Array, counts: Array
) -> tuple[Array, Array]:
    """The linear scores of the phones' states, and those of the garbage model."""
    linear = (means - centre) @ precision
    weights = np.column_stack([linear, -0.5 * (linear * (means + centre)).sum(axis=1)])
    commonest = np.argsort(-counts, kind="stable")[:_GARBAGE_STATES]
    garbage, priors = weights[commonest], counts[commonest] + _LEAST_COUNT
    garbage[:, -1] += np.log(priors / priors.sum())
    by_phone = weights.reshape(-1, PARTS, weights.shape[1])
    return by_phone.astype(np.float32), garbage.astype(np.float32)


def _posterior_means(
    kernel: Array, counts: Array, sums: Array, prior_mean: Array, noise_variance: float
) -> Array:
    """The Gaussian process's mean for each row, given the count and sum of its observations."""
    seen = np.flatnonzero(counts > _LEAST_COUNT)
    system = kernel[np.ix_(seen, seen)] + np.diag(noise_variance / counts[seen])
    dual = np.linalg.solve(system, sums[seen] / counts[seen, None] - prior_mean)
    return np.asarray(prior_mean + kernel[:, seen] @ dual)


@lru_cache(maxsize=1)
def _state_kernel(labels: tuple[str, ...]) -> Array:
    """The prior covariance between the means of every two states."""
    features = feature_matrix(labels[FILLER + 1 :]).reshape((len(labels) - FILLER - 1) * PARTS, -1)
    phones, thirds = np.divmod(np.arange(len(features)), PARTS)
    spoken = features @ features.T / _FEATURES_PER_UNIT + _ANY_PHONE
    spoken = spoken * (1 + _SAME_THIRD_GAIN * (thirds[:, None] == thirds))
    spoken += _SAME_PHONE * (phones[:, None] == phones) + _SAME_STATE * np.eye(len(features))
    kernel = np.pad(spoken, ((FILLER + 1) * PARTS, 0))
    kernel[SILENCE:PARTS, SILENCE:PARTS] = _SILENCE_COVARIANCE
    return kernel
