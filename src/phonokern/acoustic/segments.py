"""The segment classifier: pairwise SVMs on whole segments, helped by the order of labels."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self, cast

import numpy as np

from phonokern.acoustic.linear import row_sums
from phonokern.acoustic.segment_examples import LOWEST_RATE, Examples, gather_examples
from phonokern.acoustic.segment_features import CEPSTRA, WIDTH, Measurements, speaker_mean
from phonokern.acoustic.segment_order import UNLABELLED, affinities, in_context
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array
from phonokern.corpus.records import Recording
from phonokern.frontend.normalise import Moments
from phonokern.svm.pairwise import PairwiseMachine

_BUDGET = 30_000  # segments
_PENALTY, _GAMMA = 3.0, 1.5  # for vectors of total variance 1
_RIDGE = 0.3  # on the scatter within labels, as a share of its mean variance
_HALF_WEIGHT = 0.15  # the variance between labels at which a direction counts half
_MOST_DIRECTIONS = 48
# All pairs share one sigmoid, as a label seen once could not have its own.
_SLOPE = -4.0
_SHARPNESSES, _USUAL_SHARPNESS = np.geomspace(0.4, 2.5, 13), 1.0
_ORDER_WEIGHTS, _USUAL_ORDER_WEIGHT = (0.0, 0.25, 0.5, 0.75), 0.25
_MOST_HELD_OUT = 3000


@dataclass(frozen=True)
class SegmentClassifier:
    labels: tuple[str, ...]
    rate: int  # that audio is brought to
    usual_mean: Array  # of the training speakers' cepstra
    projection: Array  # (WIDTH, directions)
    machine: PairwiseMachine
    affinity: Array  # (labels, labels), for neighbouring segments
    sharpness: float = 1.0  # the power that calibrates the machine's probabilities

    @classmethod
    def fit(cls, recordings: Sequence[Recording], budget: int = _BUDGET) -> Self | None:
        """Learn from the utterances' `phones`. None if they hold fewer than two labels."""
        examples = gather_examples(recordings, budget)
        classifier = examples and cls._fit(examples)
        if not examples or not classifier:
            return None
        count = len(examples.labels)
        split = count - min(count // 4, _MOST_HELD_OUT)
        trial = cls._fit(examples[:split])
        sharpness, order_weight = (
            trial._calibration(examples[split:])
            if trial and split < count
            else (_USUAL_SHARPNESS, _USUAL_ORDER_WEIGHT)
        )
        return replace(classifier, affinity=classifier.affinity**order_weight, sharpness=sharpness)

    def probabilities(self, segments: Measurements, speaker_speech: Moments) -> Array:
        """(segments, labels) for one utterance. `speaker_speech` sums all of its speaker's."""
        vectors = segments.vectors(speaker_mean(speaker_speech, self.usual_mean))[0]
        return in_context(self._each_alone(vectors) ** self.sharpness, self.affinity)

    def _each_alone(self, vectors: Array) -> Array:
        return np.maximum(self.machine.probabilities(vectors @ self.projection), 1e-12)

    @classmethod
    def _fit(cls, examples: Examples) -> Self | None:
        from phonokern.svm import SVC

        coded = examples.labels != UNLABELLED
        present, labels = np.unique(examples.labels[coded], return_inverse=True)
        if len(present) < 2:
            return None
        warps = len(examples.vectors)
        vectors = examples.vectors[:, coded].reshape(-1, WIDTH)
        labels = np.tile(labels, warps)
        projection = _discriminants(vectors, labels, len(present))
        svm = SVC(C=_PENALTY / warps**0.5, gamma=_GAMMA).fit(vectors @ projection, labels)
        sigmoids = np.tile([_SLOPE, 0.0], (len(svm.machine_.bias), 1))
        affinity = affinities(examples.by_utterance(examples.labels), len(examples.names))
        return cls(
            tuple(examples.names[number] for number in present),
            examples.rate,
            examples.usual_mean,
            projection,
            replace(cast(PairwiseMachine, svm.machine_), sigmoids=sigmoids),
            affinity[np.ix_(present, present)],
        )

    def _calibration(self, held_out: Examples) -> tuple[float, float]:
        """The sharpness and order weight that best predict `held_out`, drawn to the usual."""
        numbers = {name: number for number, name in enumerate(self.labels)}
        renumbered = [numbers.get(name, UNLABELLED) for name in held_out.names] + [UNLABELLED]
        truth = np.array(renumbered)[held_out.labels]
        known = np.flatnonzero(truth != UNLABELLED)
        utterances = held_out.by_utterance(self._each_alone(held_out.vectors[0]))

        def loss(setting: tuple[float, float]) -> float:
            sharpness, weight = setting
            affinity = self.affinity**weight
            found = np.vstack([in_context(alone**sharpness, affinity) for alone in utterances])
            doubt = np.log(sharpness / _USUAL_SHARPNESS) ** 2 + (weight - _USUAL_ORDER_WEIGHT) ** 2
            return float(10 * doubt - np.log(found[known, truth[known]] + 1e-6).sum())

        return min(product(_SHARPNESSES.tolist(), _ORDER_WEIGHTS), key=loss)

    def to_arrays(self) -> Arrays:
        return {
            "labels": np.frombuffer(json.dumps(self.labels).encode(), np.uint8),
            "rate": np.array([self.rate], np.int32),
            "usual_mean": self.usual_mean,
            "projection": self.projection,
            "affinity": self.affinity,
            "sharpness": np.array([self.sharpness]),
        } | nested(machine=self.machine.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Raises ValueError unless the arrays make a sound classifier."""
        machine = PairwiseMachine.from_arrays(part(arrays, "machine"))
        labels, count = (
            json.loads(checked(arrays, "labels", np.uint8, (None,)).tobytes()),
            machine.classes,
        )
        texts = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
        if not texts or len(labels) != count or machine.sigmoids is None:
            raise ValueError("the segment classifier's labels do not match its machine")
        return cls(
            tuple(labels),
            int(checked(arrays, "rate", np.int32, (1,), (LOWEST_RATE, CEPSTRA.rate))[0]),
            checked(arrays, "usual_mean", np.float64, (CEPSTRA.coefficients,)),
            checked(arrays, "projection", np.float32, (WIDTH, machine.features)),
            machine,
            checked(arrays, "affinity", np.float64, (count, count), (1e-12, 1e12)),
            float(checked(arrays, "sharpness", np.float64, (1,), (0.1, 10))[0]),
        )


def _discriminants(vectors: Array, labels: Array, label_count: int) -> Array:
    """A soft LDA: each direction is weighted by how far the labels' means differ along it.

    Directions along which no means differ keep a little weight, since a label of the user's may
    cover several sounds.
    """
    counts = np.bincount(labels)[:, None]
    means = row_sums(vectors, labels, label_count) / counts
    residuals = vectors - means[labels].astype(np.float32)
    within = (residuals.T @ residuals).astype(np.float64) / len(vectors)
    means -= (counts * means).sum(axis=0) / len(vectors)
    between = (counts * means).T @ means / len(vectors)
    ridge = _RIDGE * np.trace(within) / WIDTH + 1e-3 * np.trace(between) / WIDTH + 1e-9
    whiten = np.linalg.inv(np.linalg.cholesky(within + ridge * np.eye(WIDTH)))
    variances, axes = np.linalg.eigh(whiten @ (between + 0.01 * within) @ whiten.T)
    variances, axes = variances[-_MOST_DIRECTIONS:].clip(0), axes[:, -_MOST_DIRECTIONS:]
    projection = whiten.T @ axes * np.sqrt(variances / (variances + _HALF_WEIGHT))
    spread = np.sqrt(np.trace(projection.T @ (within + between) @ projection))
    return np.ascontiguousarray(projection / (spread or 1), np.float32)
