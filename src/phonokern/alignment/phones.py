"""How each phone sounds and how long it lasts.

Each third of a phone is a Gaussian, all with one covariance. The means are a Gaussian process
over the phones' traits, so a phone heard once, or never, leans on those that resemble it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from phonokern.alignment.features import LEVEL, WIDTH
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.lexicon.phonology import PARTS, feature_matrix, part_features
from phonokern.search.hmm import FILLER, SILENCE

_FRAMES_OF_DOUBT = 100.0  # neighbouring frames are alike, so it takes many to outweigh the kin
_VISITS_OF_DOUBT = 3.0
_PAUSE_STAY = 0.93
_BACKGROUND_STATES = 150
_BLOCK_FRAMES = 4096
_STEADY_FRAMES, _STEADY_COST = 150, 1.0
_STEADY_SWING = 3.0  # of C0; in speech it is three times that
_QUIET = 0.22  # the level of frames that show what a recording's own pauses sound like
# What phonetics expects before any audio is heard: the level, and the tilt towards low
# frequencies, of the first trait here that a phone has.
_EXPECTED = {
    "sibilant": (0.65, -12.0),
    "fricative": (0.45, -4.0),
    "closure": (0.25, 0.0),
    "release": (0.5, -4.0),
    "stop": (0.35, -1.0),
    "vowel": (0.85, 2.0),
    "sonorant": (0.65, 4.0),
}


@dataclass(frozen=True)
class SufficientStats:
    """All that is kept of the training frames. Tallies add up, so a model can learn more."""

    frames: Array  # (phones, PARTS)
    sums: Array  # (phones, PARTS, WIDTH)
    visits: Array  # (phones,)
    scatter: Array  # (WIDTH, WIDTH)

    @classmethod
    def empty(cls, phones: int) -> Self:
        shapes = (phones, PARTS), (phones, PARTS, WIDTH), (phones,), (WIDTH, WIDTH)
        return cls(*(np.zeros(shape) for shape in shapes))

    def count(self, frames: Array, phones: Array, shares: Array, visits: Array) -> None:
        """Add frames with their (frames, phones, PARTS) shares. The filler's are passed over."""
        shares = np.where((phones != FILLER)[:, None], shares, 0).reshape(len(frames), -1)
        self.frames[phones] += shares.sum(axis=0).reshape(-1, PARTS)
        self.sums[phones] += (shares.T @ frames).reshape(-1, PARTS, WIDTH)
        self.visits[phones] += visits * (phones != FILLER)
        self.scatter[:] += (frames.T * shares.sum(axis=1)) @ frames

    def __add__(self, other: "SufficientStats") -> "SufficientStats":
        return SufficientStats(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def widened(self, phones: int) -> "SufficientStats":
        """With room for further phones, which have not been heard."""
        wider = SufficientStats.empty(phones)
        for name, array in vars(self).items():
            getattr(wider, name)[: len(array)] = array
        return wider

    @classmethod
    def from_arrays(cls, arrays: Arrays, phones: int) -> Self:
        return cls(
            checked(arrays, "frames", np.float64, (phones, PARTS), (0, 1e12)),
            checked(arrays, "sums", np.float64, (phones, PARTS, WIDTH), (-1e15, 1e15)),
            checked(arrays, "visits", np.float64, (phones,), (0, 1e12)),
            checked(arrays, "scatter", np.float64, (WIDTH, WIDTH), (-1e18, 1e18)),
        )


@dataclass(frozen=True)
class PhoneModels:
    weights: Array  # (phones, PARTS, WIDTH + 1): a state's log score is linear, the bias last
    background: Array  # (states, WIDTH + 1): the commonest states, as a mixture
    durations: Array  # (phones,) mean frames
    centre: Array  # (WIDTH,)
    precision: Array  # (WIDTH, WIDTH)

    @classmethod
    def fit(cls, tally: SufficientStats, labels: Sequence[str]) -> Self:
        kernel, counts = _state_kernel(tuple(labels)), tally.frames.ravel()
        sums, total = tally.sums.reshape(-1, WIDTH), max(counts.sum(), 1.0)
        centre = sums.sum(axis=0) / total
        means = _smoothed(kernel, counts, sums, centre, _FRAMES_OF_DOUBT)
        spread = tally.scatter - means.T @ sums - sums.T @ means + (means.T * counts) @ means
        variances, axes = np.linalg.eigh(spread / total)
        precision = axes / np.maximum(variances, 1e-3) @ axes.T

        visits = np.where(np.arange(len(labels)) > FILLER, tally.visits, 0)
        logs = visits * np.log(np.maximum(tally.frames.sum(axis=1) / (visits + 1e-9), PARTS))
        usual = np.array([(logs.sum() + np.log(9)) / (visits.sum() + 1)])
        middles = kernel[1::PARTS, 1::PARTS]
        durations = np.exp(_smoothed(middles, visits, logs[:, None], usual, _VISITS_OF_DOUBT))
        return cls._of(means, centre, precision, counts, durations[:, 0])

    @classmethod
    def expected(cls, labels: Sequence[str], voice: Array) -> Self:
        """A start that knows only which kinds of phone are loud, and which hiss."""
        means, precision = np.zeros((len(labels) * PARTS, WIDTH)), np.zeros(WIDTH)
        for state, traits in enumerate(part_features(labels)):
            kinds = (place for name, place in _EXPECTED.items() if name in traits)
            means[state, [LEVEL, 1]] = next(kinds, (0.65, 0.0))
        means[:PARTS, [LEVEL, 1]] = 0.08, -2.0
        means[:, 1] += voice[1]
        precision[[LEVEL, 1]] = 0.17**-2, 5.0**-2
        counts = np.ones(len(means))
        counts[:PARTS], counts[PARTS : 2 * PARTS] = len(labels) / 5, 0
        return cls._of(means, means.mean(0), np.diag(precision), counts, np.full(len(labels), 9.0))

    @classmethod
    def _of(
        cls, means: Array, centre: Array, precision: Array, counts: Array, durations: Array
    ) -> Self:
        slopes = (means - centre) @ precision
        weights = np.column_stack([slopes, -0.5 * (slopes * (means + centre)).sum(axis=1)])
        commonest = np.argsort(-counts, kind="stable")[:_BACKGROUND_STATES]
        background, shares = weights[commonest], counts[commonest] + 1e-3
        background[:, -1] += np.log(shares / shares.sum())
        by_phone = weights.reshape(-1, PARTS, WIDTH + 1)
        return cls(
            by_phone.astype(np.float32), background.astype(np.float32), durations, centre, precision
        )

    def scores(self, frames: Array, phones: Array) -> Array:
        """(frames, phones, PARTS) log likelihoods, but for a constant in each frame."""
        weights = self.weights[phones].reshape(-1, WIDTH + 1)
        scores = frames @ weights[:, :-1].T + weights[:, -1]
        if phones[0] == SILENCE:
            quiet = frames[frames[:, LEVEL] <= max(_QUIET, frames[:, LEVEL].min())].mean(axis=0)
            slopes = (quiet - self.centre) @ self.precision
            local = frames @ slopes - 0.5 * slopes @ (quiet + self.centre)
            scores[:, :PARTS] = np.maximum(scores[:, 0] - 1, local)[:, None]
        return np.asarray(scores.reshape(len(frames), -1, PARTS))

    def anything(self, frames: Array) -> Array:
        """On the same scale, each frame's likelihood as any sound at all: the filler's."""
        found = np.empty(len(frames), np.float32)
        for first in range(0, len(frames), _BLOCK_FRAMES):
            block = slice(first, first + _BLOCK_FRAMES)
            scores = self.background[:, :-1] @ frames[block].T + self.background[:, -1:]
            top = scores.max(axis=0)
            found[block] = top + np.log(np.exp(np.maximum(scores - top, -30)).sum(axis=0))
        if len(frames) > _STEADY_FRAMES:
            # A steady noise may well resemble one phone, but it resembles itself more.
            blocks = np.arange(0, len(frames) - _STEADY_FRAMES // 2, _STEADY_FRAMES)
            sizes = np.diff(blocks, append=len(frames))
            means = np.add.reduceat(frames, blocks) / sizes[:, None]
            slopes = (means - self.centre) @ self.precision
            biases = -0.5 * (slopes * (means + self.centre)).sum(axis=1)
            swings = np.add.reduceat(frames[:, 0] ** 2, blocks) / sizes - means[:, 0] ** 2
            biases[swings > _STEADY_SWING**2] = -np.inf
            steady = (frames * slopes.repeat(sizes, axis=0)).sum(axis=1) + biases.repeat(sizes)
            np.maximum(found, steady - _STEADY_COST, out=found, casting="unsafe")
        return found

    def stay(self, phones: Array) -> Array:
        stay = np.clip(1 - PARTS / self.durations[phones], 0.1, 0.95)
        return np.where(phones > FILLER, stay, _PAUSE_STAY)


def _smoothed(kernel: Array, counts: Array, sums: Array, centre: Array, doubt: float) -> Array:
    """The Gaussian process's mean for each row, given the sums of what was seen of it."""
    seen = np.flatnonzero(counts > 1e-3)
    system = kernel[np.ix_(seen, seen)] + np.diag(doubt / counts[seen])
    pulls = np.linalg.solve(system, sums[seen] / counts[seen, None] - centre)
    return np.asarray(centre + kernel[:, seen] @ pulls)


@lru_cache(maxsize=1)
def _state_kernel(labels: tuple[str, ...]) -> Array:
    traits = feature_matrix(labels[FILLER + 1 :]).reshape((len(labels) - FILLER - 1) * PARTS, -1)
    phones, parts = np.divmod(np.arange(len(traits)), PARTS)
    spoken = (traits @ traits.T / 3 + 0.3) * (1 + 0.3 * (parts[:, None] == parts))
    spoken += 0.5 * (phones[:, None] == phones) + 0.2 * np.eye(len(traits))
    kernel = np.pad(spoken, ((FILLER + 1) * PARTS, 0))
    kernel[SILENCE:PARTS, SILENCE:PARTS] = 5  # its three states are one sound
    return kernel
