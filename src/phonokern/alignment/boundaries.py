"""The boundary model: a kernel machine that scores a moment as the boundary between two phones.

Its kernel is a product. One factor compares the audio around two moments, through random Fourier
features; the other compares the two pairs of phones, through their phonological features. It is
trained by cross-entropy to pick the true moment from the candidates around it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from phonokern.alignment.features import AlignerFeatures, AlignerTransform, band_means
from phonokern.alignment.phone_stats import PhonePrior
from phonokern.alignment.settings import AlignerSettings
from phonokern.core.compiled import vectorised
from phonokern.core.parallel import workers
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array, Seconds
from phonokern.lexicon.phonology import feature_matrix
from phonokern.search.hmm import FILLER

_FREQUENCIES = 128  # each gives two random Fourier features
_SCALING_FRAMES = 20_000  # about how many the inputs' means and deviations are taken from
_DEVIATION_FLOOR = np.float32(1e-3)
_CHANGE_DEVIATION = 0.2  # of each spectral-change input, once scaled
_NON_SPEECH_FEATURE = 2.0  # silence and garbage each have one feature of their own, of this size
_CANDIDATE_REACH: Seconds = 0.05  # on each side of a training boundary
_LANDMARKS, _RANK = 250, 64  # of the Nyström approximation to the kernel on pairs
_CURVATURE = 0.01  # roughly that of one boundary's loss, for preconditioning
_ITERATIONS = 22


class BoundaryExamples(NamedTuple):
    """The boundaries of one segment, to learn from.

    Attributes
    ----------
    features : AlignerFeatures
        The audio.
    positions : ndarray of shape (boundaries,)
        In fine frames, with fractions.
    pairs : ndarray of shape (boundaries, 2)
        The phones before and after each.
    """

    features: AlignerFeatures
    positions: Array
    pairs: Array


class PairKernel:
    """How alike two boundaries are, by the end of one phone and the beginning of the next.

    Parameters
    ----------
    labels : sequence of str
        The phones, beginning with silence and the garbage phone.
    settings : AlignerSettings
        They hold the kernel's parameters.
    prior : PhonePrior, optional
        A starter's phones. The kernel numbers those first, and `labels` after them.
    """

    def __init__(
        self, labels: Sequence[str], settings: AlignerSettings, prior: PhonePrior | None = None
    ) -> None:
        heard = prior.labels[FILLER + 1 :] if prior else []
        features = feature_matrix(heard, settings.feature_version, labels[FILLER + 1 :])
        features = np.pad(features, ((FILLER + 1, 0), (0, 0), (2, 0)))
        features[[0, FILLER], :, [0, 1]] = _NON_SPEECH_FEATURE
        self._before, self._after = (_phone_kernel(features[:, n], settings) for n in (-1, 0))
        self._offset = len(heard)

    def numbered(self, pairs: Array) -> Array:
        """`pairs` of the phones in `labels`, as the kernel and the landmarks number them."""
        return np.asarray(pairs + self._offset * (pairs > FILLER))

    def __call__(self, pairs: Array, others: Array) -> Array:
        """The (n, m) kernel matrix between `pairs` and `others`, of shapes (n, 2) and (m, 2)."""
        before = self._before[pairs[:, 0]][:, others[:, 0]]
        after = self._after[pairs[:, 1]][:, others[:, 1]]
        return np.asarray(1 + before + after + 2 * before * after)


@dataclass(frozen=True)
class BoundaryModel:
    """Scores candidate boundaries. Its inputs are band means of cepstra, and spectral change.

    Attributes
    ----------
    centre, scale : ndarray of shape (inputs,)
        The inputs are centred on the first and multiplied by the second.
    frequencies : ndarray of shape (inputs, frequencies)
        Those of the random Fourier features.
    landmarks : ndarray of shape (n, 2)
        Pairs of phones; none if the model is untrained.
    weights : ndarray of shape (n, inputs + 2 * frequencies)
        Each landmark's weights on the scaled inputs, the cosines and the sines.
    """

    centre: Array
    scale: Array
    frequencies: Array
    landmarks: Array
    weights: Array

    @classmethod
    def untrained(cls, segments: Sequence[AlignerFeatures]) -> Self:
        """A model that scores by abruptness alone, with its inputs scaled to suit `segments`."""
        stride = sum(one.frame_count for one in segments) // _SCALING_FRAMES + 1
        inputs = np.concatenate([_inputs(s, np.arange(0, s.frame_count, stride)) for s in segments])
        deviations, count = inputs.std(axis=0) + _DEVIATION_FLOOR, inputs.shape[1]
        spectral = count - segments[0].change.shape[1]
        # Only halfway to equal variances: the low cepstra, which vary most, also matter most.
        scale = 1 / np.sqrt(deviations * deviations[:spectral].sum())
        scale[spectral:] = _CHANGE_DEVIATION / deviations[spectral:]
        frequencies = np.random.default_rng(0).standard_normal((count, _FREQUENCIES), np.float32)
        weights = np.empty((0, count + 2 * _FREQUENCIES), np.float32)
        return cls(inputs.mean(axis=0), scale, frequencies, np.empty((0, 2), np.int32), weights)

    def scores(
        self, kernel: PairKernel, features: AlignerFeatures, candidates: Array, pairs: Array
    ) -> Array:
        """Score the candidates for each boundary.

        Parameters
        ----------
        kernel : PairKernel
            Compares `pairs` with the landmarks.
        features : AlignerFeatures
            The audio.
        candidates : ndarray of shape (boundaries, n)
            The fine frames before which each boundary may lie.
        pairs : ndarray of shape (boundaries, 2)
            The phones before and after each boundary.

        Returns
        -------
        ndarray of shape (boundaries, n)
            Log probabilities, but for a constant in each row.
        """
        found = _untrained_scores(features, candidates)
        if len(self.weights):
            weights = kernel(kernel.numbered(pairs), self.landmarks) @ self.weights
            found += _dot_products(*self._feature_map(features, candidates), weights)
        return found

    def updated(
        self,
        kernel: PairKernel,
        examples: Sequence[BoundaryExamples],
        label_smoothing: Seconds,
        l2_penalty: float = 1.0,
    ) -> Self:
        """Train a correction to this model, and add it.

        Parameters
        ----------
        kernel : PairKernel
            Compares pairs of phones.
        examples : sequence of BoundaryExamples
            The boundaries to learn.
        label_smoothing : float
            The standard deviation of the Gaussian target around each boundary, in seconds.
        l2_penalty : float, default=1
            The penalty on the size of the correction.

        Returns
        -------
        BoundaryModel
        """
        examples = [one for one in examples if len(one.positions)]
        if not examples:
            return self
        frame_rate = examples[0].features.frame_rate
        reach, deviation = round(_CANDIDATE_REACH * frame_rate), label_smoothing * frame_rate
        tables, rows, targets, untrained, count = [], [], [], [], 0
        for features, positions, _ in examples:
            candidates = np.rint(positions).astype(int)[:, None] + np.arange(-reach, reach + 1)
            nearness = np.exp(-0.5 * ((candidates - positions[:, None]) / deviation) ** 2)
            candidates = candidates.clip(0, features.frame_count)
            table, numbers = self._feature_map(features, candidates)
            tables.append(table)
            rows.append(numbers + count)
            targets.append((nearness / nearness.sum(axis=1, keepdims=True)).astype(np.float32))
            untrained.append(_untrained_scores(features, candidates))
            count += len(table)
        pairs = kernel.numbered(np.concatenate([one.pairs for one in examples]))
        table, numbers, offsets = map(np.concatenate, (tables, rows, untrained))
        del tables
        offsets += _dot_products(table, numbers, kernel(pairs, self.landmarks) @ self.weights)
        landmarks, basis, penalties = _pair_basis(kernel, pairs, l2_penalty)
        data = table, numbers, offsets, np.concatenate(targets)
        weights = basis @ _fit_weights(data, kernel(pairs, landmarks) @ basis, penalties)
        landmarks, places = np.unique([*self.landmarks, *landmarks], axis=0, return_inverse=True)
        merged = np.zeros((len(landmarks), weights.shape[1]), np.float32)
        np.add.at(merged, places.ravel(), np.concatenate([self.weights, weights]))
        return replace(self, landmarks=landmarks.astype(np.int32), weights=merged)

    def _feature_map(self, features: AlignerFeatures, candidates: Array) -> tuple[Array, Array]:
        """A table with a row for each distinct candidate, and each candidate's row in it."""
        wanted = np.zeros(features.frame_count + 1, np.bool_)
        wanted[candidates] = True
        inputs = (_inputs(features, np.flatnonzero(wanted)) - self.centre) * self.scale
        angles, height = inputs @ self.frequencies, np.float32(self.frequencies.shape[1] ** -0.5)
        linear = inputs * np.float32(features.settings.linear_weight)
        parts = linear, np.cos(angles) * height, np.sin(angles) * height
        return np.concatenate(parts, axis=1), wanted.cumsum()[candidates] - 1

    @classmethod
    def from_arrays(cls, arrays: Arrays, phones: int, transform: AlignerTransform) -> Self:
        """Read stored `arrays`. Raises ValueError unless they suit `phones` and `transform`."""
        settings = transform.settings
        inputs = len(settings.band_edges) * transform.front_end.width + len(settings.change_spans)
        landmarks = checked(arrays, "landmarks", np.int32, (None, 2), (0, phones - 1))
        frequencies = checked(arrays, "frequencies", np.float32, (inputs, None), (-1e2, 1e2))
        if not frequencies.size:
            raise ValueError("the boundary model has no Fourier features")
        shape = len(landmarks), inputs + 2 * frequencies.shape[1]
        return cls(
            checked(arrays, "centre", np.float32, (inputs,), (-1e4, 1e4)),
            checked(arrays, "scale", np.float32, (inputs,), (0, 1e4)),
            frequencies,
            landmarks,
            checked(arrays, "weights", np.float32, shape, (-1e4, 1e4)),
        )


def _phone_kernel(features: Array, settings: AlignerSettings) -> Array:
    products = features @ features.T
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    rbf, identity = np.exp(-settings.pair_gamma * distances), settings.pair_identity
    return np.asarray((1 - identity) * rbf + identity * np.eye(len(features)), np.float32)


def _untrained_scores(features: AlignerFeatures, candidates: Array) -> Array:
    return np.asarray(features.settings.abruptness_weight * features.abruptness()[candidates])


def _pair_basis(kernel: PairKernel, pairs: Array, l2_penalty: float) -> tuple[Array, Array, Array]:
    """The commonest pairs as landmarks, a Nyström basis on them, and each function's penalty.

    The functions are scaled so that the loss curves about equally along all of them.
    """
    kinds, counts = np.unique(pairs, axis=0, return_counts=True)
    order = np.argsort(-counts - np.random.default_rng(0).random(len(counts)))
    landmarks = kinds[order[:_LANDMARKS]]
    values, axes = np.linalg.eigh(kernel(landmarks, landmarks).astype(np.float64))
    basis = axes[:, -_RANK:] / np.sqrt(values[-_RANK:])
    mapped = kernel(pairs, landmarks) @ basis
    values, axes = np.linalg.eigh(mapped.T @ mapped)
    scales = (_CURVATURE * values + l2_penalty) ** -0.5
    return landmarks, (basis @ axes * scales).astype(np.float32), l2_penalty * scales[:, None] ** 2


def _fit_weights(data: tuple[Array, ...], mapped: Array, penalties: Array) -> Array:
    """Minimise the penalised loss. `mapped` holds each boundary's pair in the Nyström basis."""
    from scipy.optimize import minimize  # slow to import, and `align` does without

    shape = mapped.shape[1], data[0].shape[1]

    def objective(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(shape)
        loss, gradient = _cross_entropy(*data, mapped @ weights.astype(np.float32))
        decay = penalties * weights
        return loss + 0.5 * (decay * weights).sum(), (mapped.T @ gradient + decay).ravel()

    start, options = np.zeros(shape).ravel(), {"maxiter": _ITERATIONS}
    with workers():  # the import has brought a BLAS of its own, which must keep to one thread
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(shape), np.float32)


def _inputs(features: AlignerFeatures, candidates: Array) -> Array:
    bands = band_means(features.cepstra, candidates, np.array(features.settings.band_edges))
    return np.hstack([bands, np.log1p(features.change[candidates])])


@vectorised
def _dot_products(table: Array, rows: Array, weights: Array) -> Array:
    """Each candidate's row of `table` times the weights of its boundary."""
    found = np.empty(rows.shape, np.float32)
    for boundary in range(len(rows)):
        for candidate in range(rows.shape[1]):
            total, row = np.float32(0), rows[boundary, candidate]
            for column in range(table.shape[1]):
                total += table[row, column] * weights[boundary, column]
            found[boundary, candidate] = total
    return found


@vectorised
def _cross_entropy(
    table: Array, rows: Array, offsets: Array, targets: Array, weights: Array
) -> tuple[float, Array]:
    """The loss of the softmax over each boundary's candidates, and its gradient in `weights`."""
    gradient, loss = np.zeros_like(weights), 0.0
    for boundary in range(len(rows)):
        one = slice(boundary, boundary + 1)
        logs = _dot_products(table, rows[one], weights[one])[0] + offsets[boundary]
        logs -= logs.max()
        logs -= np.log(np.exp(logs).sum())
        for candidate in range(len(logs)):
            target, row = targets[boundary, candidate], rows[boundary, candidate]
            loss -= target * logs[candidate]
            error = np.exp(logs[candidate]) - target
            for column in range(table.shape[1]):
                gradient[boundary, column] += error * table[row, column]
    return loss, gradient
