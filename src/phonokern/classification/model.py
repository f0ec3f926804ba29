"""The segment classifier: pairwise SVMs on whole segments, helped by the order of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self, cast

import numpy as np

from phonokern.classification.examples import Examples, gather_examples
from phonokern.classification.label_bigram import UNLABELLED, affinities, in_context
from phonokern.classification.normalisation import Vtln
from phonokern.classification.student_t import DIRECTIONS, StudentTClassifier, discriminants
from phonokern.classification.vectors import VIEWS, WIDTH
from phonokern.core.stored import Arrays, checked, json_array, json_value, nested, part
from phonokern.core.types import Array
from phonokern.corpus.records import Recording
from phonokern.svm.kernels.base import RBF
from phonokern.svm.multiclass.pairwise import PairwiseMachine

_BUDGET = 20_000  # segments
_PENALTY, _GAMMA = 3.0, 1.5  # for views of total variance 1
_SLOPE = -4.0  # of the one sigmoid that all pairs share: a label seen once could not have its own
_PROJECTED = [slice(n * DIRECTIONS, (n + 1) * DIRECTIONS) for n in range(len(VIEWS))]
_MOST_TRIAL_SEGMENTS = 8000
_BLOCK = 2048


class FusionWeights(NamedTuple):
    """The exponent of each source of evidence in a label's probability."""

    svm: float = 0.55
    clouds: float = 0.25
    order: float = 0.375


_CANDIDATES = {
    "clouds": (0.0, 0.12, 0.25, 0.4),
    "svm": (0.35, 0.55, 0.8, 1.2, 1.8),
    "order": (0.0, 0.375, 0.6),
}


@dataclass(frozen=True)
class SegmentClassifier:
    labels: tuple[str, ...]
    common: Vtln
    projection: Array  # (WIDTH, views * DIRECTIONS)
    machine: PairwiseMachine
    clouds: list[StudentTClassifier]  # of each view
    affinity: Array  # (labels, labels), for neighbouring segments
    powers: FusionWeights = FusionWeights()  # noqa: RUF009

    @classmethod
    def fit(cls, recordings: Sequence[Recording]) -> Self | None:
        """Learn from the utterances' `phones`. None if they hold fewer than two labels."""
        examples = gather_examples(recordings, _BUDGET)
        classifier = examples and cls._fit(examples)
        if not examples or not classifier:
            return None
        count = min(len(examples.labels), _MOST_TRIAL_SEGMENTS)
        split = count - count // 4
        if split < count and (trial := cls._fit(examples[:split])):
            return replace(classifier, powers=trial._best_powers(examples[split:count]))
        return classifier

    def probabilities(self, vectors: Array) -> Array:
        """(segments, labels), for the `segment_vectors` of one utterance."""
        return self._combined(self._evidence(vectors), self.powers)

    def _evidence(self, vectors: Array) -> Array:
        """(segments, labels, 2): the log probabilities of the SVMs and of the clouds."""
        found = np.zeros((len(vectors), len(self.labels), 2))
        for start in range(0, len(vectors), _BLOCK):
            rows = vectors[start : start + _BLOCK] @ self.projection
            block = found[start : start + _BLOCK]
            block[..., 0] = np.log(self.machine.probabilities(rows).clip(1e-12))
            for clouds, view in zip(self.clouds, _PROJECTED, strict=True):
                block[..., 1] += clouds.scores(rows[:, view]) / len(VIEWS)
        return found

    def _combined(self, evidence: Array, powers: FusionWeights) -> Array:
        scores = evidence @ powers[:2]
        scores -= scores.max(axis=1, keepdims=True)
        return in_context(np.exp(scores), self.affinity**powers.order)

    @classmethod
    def _fit(cls, examples: Examples) -> Self | None:
        from phonokern.svm import SVC

        coded = examples.labels != UNLABELLED
        present, labels = np.unique(examples.labels[coded], return_inverse=True)
        if len(present) < 2:
            return None
        vectors = examples.vectors[coded]
        projection = np.zeros((WIDTH, _PROJECTED[-1].stop), np.float32)
        for columns, view in zip(VIEWS, _PROJECTED, strict=True):
            projection[columns, view] = discriminants(vectors[:, columns], labels)
        rows = vectors @ projection
        kernel = sum(RBF(_GAMMA).on(view) for view in _PROJECTED) / len(VIEWS)
        machine = cast(PairwiseMachine, SVC(C=_PENALTY, kernel=kernel).fit(rows, labels).machine_)
        affinity = affinities(examples.by_utterance(examples.labels), len(examples.names))
        return cls(
            tuple(examples.names[number] for number in present),
            examples.common,
            projection,
            replace(machine, sigmoids=np.tile([_SLOPE, 0.0], (len(machine.bias), 1))),
            [StudentTClassifier.fit(rows[:, view], labels) for view in _PROJECTED],
            affinity[np.ix_(present, present)],
        )

    def _best_powers(self, held_out: Examples) -> FusionWeights:
        """Those that best predict `held_out`, drawn to the usual ones."""
        numbers = {name: number for number, name in enumerate(self.labels)}
        renumbered = [numbers.get(name, UNLABELLED) for name in held_out.names] + [UNLABELLED]
        truth = np.array(renumbered)[held_out.labels]
        known = np.flatnonzero(truth != UNLABELLED)
        evidence = self._evidence(held_out.vectors)  # as one sequence, which is quicker

        @cache
        def loss(powers: FusionWeights) -> float:
            found = self._combined(evidence, powers)[known, truth[known]]
            doubt = np.square(np.subtract(powers, FusionWeights())).sum()
            return float(10 * doubt - np.log(found + 1e-6).sum())

        best = FusionWeights()
        for name, values in [*_CANDIDATES.items()] * 2:
            best = min((best._replace(**{name: value}) for value in values), key=loss)
        return best

    def to_arrays(self) -> Arrays:
        clouds = {f"clouds{n}": own.to_arrays() for n, own in enumerate(self.clouds)}
        return {
            "labels": json_array(self.labels),
            "projection": self.projection,
            "affinity": self.affinity,
            "powers": np.array(self.powers, np.float64),
        } | nested(common=self.common.to_arrays(), machine=self.machine.to_arrays(), **clouds)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Raises ValueError unless the arrays make a sound classifier."""
        machine = PairwiseMachine.from_arrays(part(arrays, "machine"))
        labels = json_value(arrays, "labels")
        count, width = machine.classes, _PROJECTED[-1].stop
        texts = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
        if not texts or (len(labels), machine.features) != (count, width):
            raise ValueError("the segment classifier's labels do not match its machine")
        if machine.sigmoids is None:
            raise ValueError("the segment classifier's machine has no probabilities")
        return cls(
            tuple(labels),
            Vtln.from_arrays(part(arrays, "common")),
            checked(arrays, "projection", np.float32, (WIDTH, width)),
            machine,
            [
                StudentTClassifier.from_arrays(part(arrays, f"clouds{n}"), count)
                for n in range(len(VIEWS))
            ],
            checked(arrays, "affinity", np.float64, (count, count), (1e-12, 1e12)),
            FusionWeights(*checked(arrays, "powers", np.float64, (3,), (0, 4)).tolist()),
        )
