"""The phone models: how each phone sounds and how long it lasts.

Each third of a phone is a Gaussian, all with one covariance. The means are a Gaussian process over
phonological features, so a phone that was heard once, or never, borrows from similar phones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from phonokern.alignment.features import LEVEL, AlignerTransform
from phonokern.alignment.phone_stats import PhonePrior, SufficientStats
from phonokern.alignment.settings import AlignerSettings
from phonokern.core.types import Array
from phonokern.lexicon.ipa import as_ipa, base_label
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
# From the starter's phones to others: an RBF kernel stands in for the terms of identity.
_BACKOFF_GAMMA = 1.0
_TRANSFER_GAMMA, _TRANSFER_THIRD_GAIN = 0.7, 1.0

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
class PhoneModels:
    """Gaussians with a shared covariance, whose log likelihoods are therefore linear.

    Attributes
    ----------
    weights : ndarray of shape (phones, 3, width + 1)
        The linear score of each state, with the bias last.
    garbage_weights : ndarray of shape (states, width + 1)
        The same for the garbage model's components, with their log priors in the bias.
    backoff : ndarray of shape (phones, 3, states), or None
        With these weights, each state may also sound like the garbage model's similar components.
        A vowel of an unexpected quality is then still a vowel.
    durations : ndarray of shape (phones,)
        The mean length of each phone in coarse frames.
    silence, centre : ndarray of shape (width,)
        The mean of the pauses, and that of all frames.
    precision : ndarray of shape (width, width)
        The inverse of the shared covariance.
    transform : AlignerTransform
        Makes the features that the models score.
    """

    weights: Array
    garbage_weights: Array
    backoff: Array | None
    durations: Array
    silence: Array
    centre: Array
    precision: Array
    transform: AlignerTransform

    @classmethod
    def fit(
        cls,
        stats: SufficientStats,
        labels: Sequence[str],
        transform: AlignerTransform,
        prior: PhonePrior | None = None,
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
        prior : PhonePrior, optional
            A starter's phones. The models are what it predicts, corrected by `stats`.

        Returns
        -------
        PhoneModels
        """
        settings, groups = transform.settings, shared_models(labels) if prior else None
        if groups is not None:
            stats, firsts = stats.pooled(groups), np.unique(groups, return_index=True)[1]
            labels = [labels[first] for first in firsts]
        kernel = _state_kernel(tuple(labels), settings.feature_version)
        counts = stats.occupancy.ravel()
        said, logs = _log_durations(stats)
        expected = _predicted(prior, labels, settings) if prior else _uninformed(stats)
        sums = stats.sums.reshape(len(counts), -1)
        means = _posterior_means(kernel, counts, sums, expected.means, settings.mean_noise_variance)
        scatter = stats.scatter_about(means) + expected.scatter
        covariance = scatter / max(counts.sum() + expected.counts.sum(), 1.0) + expected.mismatch
        variances, axes = np.linalg.eigh(covariance)
        precision = axes / np.maximum(variances, _VARIANCE_FLOOR) @ axes.T

        middles, noise = kernel[1::PARTS, 1::PARTS], settings.duration_noise_variance
        durations = np.exp(_posterior_means(middles, said, logs, expected.log_durations, noise))
        centre, components = expected.centre, np.vstack([means, expected.components])
        weights = _linear_scores(means, centre, precision).reshape(len(labels), PARTS, -1)
        chosen, priors = _commonest(np.append(counts, expected.counts))
        garbage = _linear_scores(components[chosen], centre, precision, priors)
        own, backoff = slice(None) if groups is None else groups, None
        if prior and settings.backoff_share:
            features = _state_features(tuple(prior.labels), tuple(labels), settings.feature_version)
            backoff = _backoff(np.roll(features, len(counts), axis=0), len(counts), chosen, priors)
            backoff = settings.backoff_share * backoff[own]
        parts = weights[own], garbage, backoff, durations[own, 0], means[SILENCE]
        return cls(*parts, centre, precision, transform)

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
        means = np.zeros((len(labels) * PARTS, transform.width))
        precisions = np.zeros(transform.width)
        for state, features in enumerate(part_features(labels)):
            kinds = (mean for name, mean in _FLAT_MEANS.items() if name in features)
            means[state, [LEVEL, tilt]] = next(kinds, _FLAT_OTHER)
        means[:PARTS, [LEVEL, tilt]] = _FLAT_SILENCE
        means[:, tilt] += transform.speaker_prior[tilt]
        precisions[[LEVEL, tilt]] = np.power(_FLAT_DEVIATIONS, -2)
        counts = np.ones(len(means))
        counts[:PARTS], counts[PARTS : 2 * PARTS] = len(labels) / _FLAT_PHONES_PER_PAUSE, 0
        centre, precision = means.mean(axis=0), np.diag(precisions)
        weights = _linear_scores(means, centre, precision).reshape(len(labels), PARTS, -1)
        chosen, priors = _commonest(counts)
        garbage = _linear_scores(means[chosen], centre, precision, priors)
        durations = np.full(len(labels), _PRIOR_DURATION)
        return cls(weights, garbage, None, durations, means[SILENCE], centre, precision, transform)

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
        if self.backoff is not None:
            top, likelihoods = self._components(frames)
            similar = likelihoods.T @ self.backoff[phones].reshape(len(weights), -1).T
            similar = np.log(similar + np.float32(1e-30)) + top[:, None]
            np.maximum(scores, similar, out=scores)
        if phones[0] == SILENCE:
            level = frames[:, LEVEL]
            quiet = frames[level <= max(_QUIET_LEVEL, level.min())].mean(axis=0)
            # The quietest frames of a tightly cut word are speech, as the embedding can tell.
            quiet[self.transform.embedding_columns] = self.silence[self.transform.embedding_columns]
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
        found = np.empty(len(frames), np.float32)
        for first in range(0, len(frames), _GARBAGE_BLOCK):
            block = slice(first, first + _GARBAGE_BLOCK)
            top, likelihoods = self._components(frames[block])
            found[block] = top + np.log(likelihoods.sum(axis=0))
        if len(frames) > _STEADY_FRAMES:
            steady = self._steady_scores(frames) - _STEADY_COST
            np.maximum(found, steady, out=found, casting="unsafe")
        return found

    def self_loops(self, phones: Array) -> Array:
        """The probability of staying in a state for another coarse frame, for each of `phones`."""
        stay = np.clip(1 - PARTS / self.durations[phones], *_SELF_LOOP_RANGE)
        return np.where(phones > FILLER, stay, _PAUSE_SELF_LOOP)

    def _components(self, frames: Array) -> tuple[Array, Array]:
        """Each frame's best garbage score, and the (states, frames) likelihoods relative to it."""
        scores = self.garbage_weights[:, :-1] @ frames.T + self.garbage_weights[:, -1:]
        top = scores.max(axis=0)
        return top, np.exp(np.maximum(scores - top, _EXP_FLOOR))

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


def shared_models(labels: Sequence[str]) -> Array:
    """Number the model of each of `labels`: those that differ only in tone or stress share one."""
    spoken, numbers = labels[FILLER + 1 :], dict[object, int]()
    # Only sonorants bear tone, so labels such as p1 and p2 stay apart. So do AH0 and AH1, whose
    # IPA differs.
    middles = part_features(spoken, version=2)[1::PARTS]
    keys = [
        (base_label(label), ipa) if "sonorant" in features else label
        for label, ipa, features in zip(spoken, as_ipa(spoken), middles, strict=True)
    ]
    return np.array([numbers.setdefault(key, len(numbers)) for key in (SILENCE, FILLER, *keys)])


class _Expectation(NamedTuple):
    """What is expected of some phones before any of their own frames are counted."""

    means: Array  # of each state, or one row for all
    log_durations: Array  # of each phone in a column, or one for all
    centre: Array
    components: Array  # the means of other states, for the garbage model
    counts: Array  # the frames that each of those stands for
    scatter: Array | float  # of those frames
    mismatch: Array | float  # the covariance that other speakers and languages add


def _uninformed(stats: SufficientStats) -> _Expectation:
    centre = stats.centre
    others = np.empty((0, len(centre))), np.empty(0)
    return _Expectation(centre, _usual_duration(stats), centre, *others, 0.0, 0.0)


def _predicted(prior: PhonePrior, labels: Sequence[str], settings: AlignerSettings) -> _Expectation:
    """Regress the starter's states and durations on their phonological features."""
    stats, size = prior.stats, len(prior.labels) * PARTS
    kernel = _transfer_kernel(tuple(prior.labels), tuple(labels), settings.feature_version)
    counts, centre = stats.occupancy.ravel(), stats.centre
    sums = stats.sums.reshape(size, -1)
    means = _posterior_means(kernel, counts, sums, centre, settings.mean_noise_variance)
    middles, usual = kernel[1::PARTS, 1::PARTS], _usual_duration(stats)
    noise = settings.duration_noise_variance
    log_durations = _posterior_means(middles, *_log_durations(stats), usual, noise)
    share, spoken = settings.prior_frames / counts.sum(), slice((FILLER + 1) * PARTS, size)
    between = np.cov(means[spoken].T, aweights=counts[spoken])
    return _Expectation(
        means[size:],
        log_durations[len(prior.labels) :],
        centre,
        means[:size],
        share * counts,
        share * stats.scatter_about(means[:size]),
        settings.mismatch_variance * between,
    )


def _log_durations(stats: SufficientStats) -> tuple[Array, Array]:
    """How often each phone was said, and a column of that times the log of its mean duration."""
    said = np.where(np.arange(len(stats.occurrences)) > FILLER, stats.occurrences, 0)
    logs = said * np.log(np.maximum(stats.occupancy.sum(axis=1) / (said + 1e-9), PARTS))
    return said, logs[:, None]


def _usual_duration(stats: SufficientStats) -> Array:
    said, logs = _log_durations(stats)
    return np.array([(logs.sum() + np.log(_PRIOR_DURATION)) / (said.sum() + 1)])


def _linear_scores(means: Array, centre: Array, precision: Array, priors: ArrayLike = 1) -> Array:
    """The weights of the log likelihood of each of `means`, and last the bias with its prior."""
    linear = (means - centre) @ precision
    biases = -0.5 * (linear * (means + centre)).sum(axis=1) + np.log(priors)
    return np.column_stack([linear, biases]).astype(np.float32)


def _commonest(counts: Array) -> tuple[Array, Array]:
    """The states that make up the garbage model, and their priors."""
    chosen = np.argsort(-counts, kind="stable")[:_GARBAGE_STATES]
    return chosen, (counts[chosen] + _LEAST_COUNT) / (counts[chosen] + _LEAST_COUNT).sum()


def _backoff(features: Array, states: int, chosen: Array, priors: Array) -> Array:
    """For each of the first `states`, a mixture of the `chosen` ones that resemble it."""
    own, others = features[:states], features[chosen]
    distances = np.square(own).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    similarity = np.exp(-_BACKOFF_GAMMA * (distances - 2 * own @ others.T)) * others.any(axis=1)
    weights = similarity / (similarity @ priors + 1e-30)[:, None]
    weights[: (FILLER + 1) * PARTS] = 0
    return np.asarray(weights.reshape(-1, PARTS, len(chosen)), np.float32)


def _posterior_means(
    kernel: Array, counts: Array, sums: Array, prior_mean: Array, noise_variance: float
) -> Array:
    """The Gaussian process's mean for each row, given the count and sum of its observations."""
    seen = np.flatnonzero(counts > _LEAST_COUNT)
    system = kernel[np.ix_(seen, seen)] + np.diag(noise_variance / counts[seen])
    expected = prior_mean[seen] if prior_mean.ndim == 2 else prior_mean
    dual = np.linalg.solve(system, sums[seen] / counts[seen, None] - expected)
    return np.asarray(prior_mean + kernel[:, seen] @ dual)


@lru_cache(maxsize=1)
def _state_kernel(labels: tuple[str, ...], version: int) -> Array:
    """The prior covariance between the means of every two states."""
    features = feature_matrix(labels[FILLER + 1 :], version)
    features = features.reshape(len(features) * PARTS, features.shape[2])
    phones, thirds = np.divmod(np.arange(len(features)), PARTS)
    spoken = features @ features.T / _FEATURES_PER_UNIT + _ANY_PHONE
    spoken = spoken * (1 + _SAME_THIRD_GAIN * (thirds[:, None] == thirds))
    spoken += _SAME_PHONE * (phones[:, None] == phones) + _SAME_STATE * np.eye(len(features))
    kernel = np.pad(spoken, ((FILLER + 1) * PARTS, 0))
    kernel[SILENCE:PARTS, SILENCE:PARTS] = _SILENCE_COVARIANCE
    return kernel


@lru_cache(maxsize=1)
def _state_features(heard: tuple[str, ...], wanted: tuple[str, ...], version: int) -> Array:
    """The phonological features of the states of `heard`, and then of those of `wanted`."""
    features = feature_matrix(heard[FILLER + 1 :], version, wanted[FILLER + 1 :])
    reserved = np.repeat([0, len(heard) - FILLER - 1], FILLER + 1)
    return np.insert(features, reserved, 0, axis=0).reshape(-1, features.shape[2])


@lru_cache(maxsize=1)
def _transfer_kernel(heard: tuple[str, ...], wanted: tuple[str, ...], version: int) -> Array:
    """The covariance of the states of `heard` and then of `wanted`, with those of `heard`.

    The two sets may be in different alphabets, so only their features are compared.
    """
    features = _state_features(heard, wanted, version)
    size, norms = len(heard) * PARTS, np.square(features).sum(axis=1)
    products = features @ features[:size].T
    distances = norms[:, None] + norms[:size] - 2 * products
    phones, thirds = np.divmod(np.append(np.arange(size), np.arange(len(wanted) * PARTS)), PARTS)
    kernel = products / _FEATURES_PER_UNIT + _ANY_PHONE + np.exp(-_TRANSFER_GAMMA * distances)
    kernel *= 1 + _TRANSFER_THIRD_GAIN * (thirds[:, None] == thirds[:size])
    kernel[phones <= FILLER] = kernel[:, phones[:size] <= FILLER] = 0
    kernel[phones == SILENCE, :PARTS] = _SILENCE_COVARIANCE
    return np.asarray(kernel)
