"""A kernel machine that scores a moment as the boundary between two given phones.

Its kernel is a product. One factor compares the 80 ms of sound around two moments, through random
Fourier features; the other compares the two pairs of phones, through their traits. It is trained
to pick the true moment from those around it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from phonokern.alignment.features import CEPSTRA, CHANGE_SPANS, AlignerFeatures
from phonokern.core.compiled import vectorised
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.lexicon.phonology import feature_matrix
from phonokern.search.hmm import FILLER

_EDGES = (-10, -5, -2, -1, 0, 1, 2, 5, 10)  # of the bands of steps that are averaged
_BANDS = len(_EDGES) - 1
_SPECTRAL = (_BANDS + 1) * CEPSTRA
_INPUTS = _SPECTRAL + len(CHANGE_SPANS)
_WAVES = 128
_FEATURES = _INPUTS + 2 * _WAVES
_LINEAR_WEIGHT = np.float32(0.3)
_ABRUPTNESS = 1.5  # the weight of spectral change, which is all that an untrained machine knows
_RIVALS = np.arange(-10, 11)  # steps from the true boundary
_LANDMARKS, _RANK, _ITERATIONS = 250, 64, 22


class Marked(NamedTuple):
    """Boundaries to learn from."""

    sound: AlignerFeatures
    places: Array  # in steps, with fractions
    pairs: Array  # (boundaries, 2) the phones before and after


class PairKernel:
    """How alike two boundaries are, by the end of one phone and the beginning of the next."""

    def __init__(self, labels: Sequence[str]) -> None:
        traits = np.pad(feature_matrix(labels[FILLER + 1 :]), ((FILLER + 1, 0), (0, 0), (2, 0)))
        traits[[0, FILLER], :, [0, 1]] = 2.0
        self._before, self._after = (self._between(traits[:, part]) for part in (-1, 0))

    @staticmethod
    def _between(traits: Array) -> Array:
        products = traits @ traits.T
        distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
        return (0.9 * np.exp(-0.25 * distances) + 0.1 * np.eye(len(traits))).astype(np.float32)

    def __call__(self, pairs: Array, others: Array) -> Array:
        before = self._before[pairs[:, 0]][:, others[:, 0]]
        after = self._after[pairs[:, 1]][:, others[:, 1]]
        return np.asarray(1 + before + after + 2 * before * after)


@dataclass(frozen=True)
class BoundaryMachine:
    centre: Array  # (inputs,)
    scale: Array
    waves: Array  # (inputs, waves)
    landmarks: Array  # (n, 2) pairs of phones
    weights: Array  # (n, features)

    @classmethod
    def untrained(cls, sounds: Sequence[AlignerFeatures]) -> Self:
        stride = sum(len(sound.steps) for sound in sounds) // 20_000 + 1
        inputs = np.concatenate([_inputs(s, np.arange(0, len(s.steps), stride)) for s in sounds])
        spread = inputs.std(axis=0) + np.float32(1e-3)
        # Halfway to equal spreads: the low cepstra, which vary most, also matter most.
        scale = 1 / np.sqrt(spread * spread[:_SPECTRAL].sum())
        scale[_SPECTRAL:] = 0.2 / spread[_SPECTRAL:]
        waves = np.random.default_rng(0).standard_normal((_INPUTS, _WAVES), np.float32)
        nothing = np.empty((0, 2), np.int32), np.empty((0, _FEATURES), np.float32)
        return cls(inputs.mean(axis=0), scale, waves, *nothing)

    def scores(
        self, kernel: PairKernel, sound: AlignerFeatures, candidates: Array, pairs: Array
    ) -> Array:
        """The log score of each of (boundaries, n) steps as the boundary between its pair."""
        found = _ABRUPTNESS * sound.abruptness()[candidates]
        if len(self.weights):
            weights = kernel(pairs, self.landmarks) @ self.weights
            found += _products(*self._features(sound, candidates), weights)
        return found

    def taught(
        self, kernel: PairKernel, marked: Sequence[Marked], blur: float, caution: float = 1.0
    ) -> Self:
        """This machine plus a new one that corrects it.

        `blur` is the error of the marks, in steps; `caution` weighs against any change.
        """
        marked = [one for one in marked if len(one.places)]
        if not marked:
            return self
        features, rows, targets, known, count = [], [], [], [], 0
        for sound, places, _ in marked:
            rivals = np.rint(places).astype(int)[:, None] + _RIVALS
            nearness = np.exp(-0.5 * ((rivals - places[:, None]) / blur) ** 2)
            own, numbers = self._features(sound, rivals.clip(0, len(sound.steps), out=rivals))
            features.append(own)
            rows.append(numbers + count)
            targets.append((nearness / nearness.sum(axis=1, keepdims=True)).astype(np.float32))
            known.append(_ABRUPTNESS * sound.abruptness()[rivals])
            count += len(own)
        pairs = np.concatenate([one.pairs for one in marked])
        table, numbers, offsets = map(np.concatenate, (features, rows, known))
        del features
        offsets += _products(table, numbers, kernel(pairs, self.landmarks) @ self.weights)
        landmarks, basis, penalties = _pair_basis(kernel, pairs, caution)
        examples = table, numbers, offsets, np.concatenate(targets)
        weights = basis @ _fitted(examples, kernel(pairs, landmarks) @ basis, penalties)
        landmarks, places = np.unique([*self.landmarks, *landmarks], axis=0, return_inverse=True)
        merged = np.zeros((len(landmarks), _FEATURES), np.float32)
        np.add.at(merged, places.ravel(), np.concatenate([self.weights, weights]))
        return replace(self, landmarks=landmarks.astype(np.int32), weights=merged)

    def _features(self, sound: AlignerFeatures, candidates: Array) -> tuple[Array, Array]:
        """The features of each step among the candidates, once, and each candidate's row."""
        wanted = np.zeros(len(sound.steps) + 1, np.bool_)
        wanted[candidates] = True
        inputs = (_inputs(sound, np.flatnonzero(wanted)) - self.centre) * self.scale
        angles, height = inputs @ self.waves, np.float32(_WAVES**-0.5)
        parts = inputs * _LINEAR_WEIGHT, np.cos(angles) * height, np.sin(angles) * height
        return np.concatenate(parts, axis=1), wanted.cumsum()[candidates] - 1

    @classmethod
    def from_arrays(cls, arrays: Arrays, phones: int) -> Self:
        landmarks = checked(arrays, "landmarks", np.int32, (None, 2), (0, phones - 1))
        return cls(
            checked(arrays, "centre", np.float32, (_INPUTS,), (-1e4, 1e4)),
            checked(arrays, "scale", np.float32, (_INPUTS,), (0, 1e4)),
            checked(arrays, "waves", np.float32, (_INPUTS, _WAVES), (-1e2, 1e2)),
            landmarks,
            checked(arrays, "weights", np.float32, (len(landmarks), _FEATURES), (-1e4, 1e4)),
        )


def _pair_basis(kernel: PairKernel, pairs: Array, caution: float) -> tuple[Array, Array, Array]:
    """The commonest pairs, a basis of functions around them, and each function's penalty.

    The functions are scaled so that the loss curves about equally along all of them.
    """
    kinds, counts = np.unique(pairs, axis=0, return_counts=True)
    order = np.argsort(-counts - np.random.default_rng(0).random(len(counts)))
    landmarks = kinds[order[:_LANDMARKS]]
    values, axes = np.linalg.eigh(kernel(landmarks, landmarks).astype(np.float64))
    basis = axes[:, -_RANK:] / np.sqrt(values[-_RANK:])
    mapped = kernel(pairs, landmarks) @ basis
    values, axes = np.linalg.eigh(mapped.T @ mapped)
    scales = (0.01 * values + caution) ** -0.5
    return landmarks, (basis @ axes * scales).astype(np.float32), caution * scales[:, None] ** 2


def _fitted(examples: tuple[Array, ...], mapped: Array, penalties: Array) -> Array:
    from scipy.optimize import minimize  # slow to import, and `align` does without

    def objective(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(-1, _FEATURES)
        loss, slopes = _choice_loss(*examples, mapped @ weights.astype(np.float32))
        pull = penalties * weights
        return loss + 0.5 * (pull * weights).sum(), (mapped.T @ slopes + pull).ravel()

    start = np.zeros(mapped.shape[1] * _FEATURES)
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}
    )
    return np.asarray(found.x.reshape(-1, _FEATURES), np.float32)


def _inputs(sound: AlignerFeatures, places: Array) -> Array:
    return np.hstack([_bands(sound.steps, places), np.log1p(sound.change[places])])


@vectorised
def _bands(steps: Array, places: Array) -> Array:
    """The mean of each band around each place, less the mean of all bands; then that mean."""
    found = np.zeros((len(places), _BANDS + 1, CEPSTRA), np.float32)
    for row in range(len(places)):
        for band in range(_BANDS):
            share = np.float32(1 / (_EDGES[band + 1] - _EDGES[band]))
            for offset in range(_EDGES[band], _EDGES[band + 1]):
                step = min(max(places[row] + offset, 0), len(steps) - 1)
                for c in range(CEPSTRA):
                    found[row, band, c] += share * steps[step, c]
            for c in range(CEPSTRA):
                found[row, _BANDS, c] += found[row, band, c] / np.float32(_BANDS)
        for band in range(_BANDS):
            for c in range(CEPSTRA):
                found[row, band, c] -= found[row, _BANDS, c]
    return found.reshape(len(places), _SPECTRAL)


@vectorised
def _products(features: Array, rows: Array, weights: Array) -> Array:
    found = np.empty(rows.shape, np.float32)
    for boundary in range(len(rows)):
        for candidate in range(rows.shape[1]):
            total, row = np.float32(0), rows[boundary, candidate]
            for column in range(features.shape[1]):
                total += features[row, column] * weights[boundary, column]
            found[boundary, candidate] = total
    return found


@vectorised
def _choice_loss(
    features: Array, rows: Array, offsets: Array, targets: Array, weights: Array
) -> tuple[float, Array]:
    """The cross-entropy of the choice among each boundary's rivals, and its gradient."""
    slopes, loss = np.zeros_like(weights), 0.0
    for boundary in range(len(rows)):
        one = slice(boundary, boundary + 1)
        logs = _products(features, rows[one], weights[one])[0] + offsets[boundary]
        logs -= logs.max()
        logs -= np.log(np.exp(logs).sum())
        for rival in range(len(logs)):
            loss -= targets[boundary, rival] * logs[rival]
            excess, row = np.exp(logs[rival]) - targets[boundary, rival], rows[boundary, rival]
            for column in range(features.shape[1]):
                slopes[boundary, column] += excess * features[row, column]
    return loss, slopes
