"""The segment classifier: pairwise SVMs, fused with Student-t classifiers and a label bigram."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self, cast

import numpy as np

from phonokern.classification.encoder_views import EncoderViews
from phonokern.classification.examples import SegmentExamples, gather_examples
from phonokern.classification.label_bigram import UNLABELLED, bigram_ratios, label_posteriors
from phonokern.classification.normalisation import SpeakerWarp, Vtln, speech_sample
from phonokern.classification.student_t import DIRECTIONS, StudentTClassifier, discriminants
from phonokern.classification.vectors import SegmentLayout, segment_vectors
from phonokern.core.parallel import parallel_map
from phonokern.core.stored import (
    Arrays,
    checked,
    json_array,
    json_strings,
    json_value,
    nested,
    part,
)
from phonokern.core.types import Array
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import segments_by_speaker
from phonokern.frontend.base import Segment
from phonokern.frontend.cache import NO_CACHE, FeatureCache
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.storage import front_end_arrays, stored_cepstral
from phonokern.svm.kernels.base import RBF
from phonokern.svm.multiclass.pairwise import PairwiseMachine

BUDGET = 20_000  # segments
_PENALTY, _GAMMA = 3.0, 1.5  # the SVMs' C and RBF width, for views of total variance 1
# All pairs share one Platt sigmoid, since a label seen once gives too little to fit its own.
_SIGMOID_SLOPE = -4.0
_MOST_TUNING_SEGMENTS = 8000
_BLOCK_SEGMENTS = 2048


class FusionWeights(NamedTuple):
    """The weight of each model's log probabilities in the fused ones.

    Attributes
    ----------
    svm : float
        That of the pairwise SVMs.
    student_t : float
        That of the Student-t classifiers, averaged over the views.
    bigram : float
        That of the label bigram.
    """

    svm: float = 0.55
    student_t: float = 0.25
    bigram: float = 0.375


_FUSION_GRID = {
    "student_t": (0.0, 0.12, 0.25, 0.4),
    "svm": (0.35, 0.55, 0.8, 1.2, 1.8),
    "bigram": (0.0, 0.375, 0.6),
}
_FUSION_L2_PENALTY = 10  # on the distance from the default weights


@dataclass(frozen=True)
class SegmentClassifier:
    """Labels segments whose times are given.

    Attributes
    ----------
    labels : tuple of str
        The labels that it knows, in the order of its probabilities.
    layout : SegmentLayout
        What a segment vector holds, and its views.
    vtln : Vtln
        The speaker normalisation.
    projection : ndarray of shape (vector width, views * directions)
        The LDA of each view, side by side.
    machine : PairwiseMachine
        The SVMs, with their kernel, over all projected views.
    student_t : list of StudentTClassifier
        One for each projected view.
    bigram : ndarray of shape (labels, labels)
        The label bigram, as `bigram_ratios` gives it.
    fusion_weights : FusionWeights
        How much each of those three counts.
    encoder : EncoderViews or None
        The views of a pretrained encoder, which follow those of `layout`.
    """

    labels: tuple[str, ...]
    layout: SegmentLayout
    vtln: Vtln
    projection: Array
    machine: PairwiseMachine
    student_t: list[StudentTClassifier]
    bigram: Array
    fusion_weights: FusionWeights = FusionWeights()  # noqa: RUF009
    encoder: EncoderViews | None = None

    @property
    def front_end(self) -> CepstralFrontEnd:
        """The front end that computes its frames."""
        return self.vtln.warps.front_end

    @classmethod
    def fit(
        cls,
        recordings: Sequence[Recording],
        cache: FeatureCache = NO_CACHE,
        encoder: EncoderFrontEnd | None = None,
    ) -> Self | None:
        """Learn from labelled segments.

        Parameters
        ----------
        recordings : sequence of Recording
            Their utterances' `phones` are the segments.
        cache : FeatureCache, optional
            With one, no cepstra are computed twice.
        encoder : EncoderFrontEnd, optional
            Each of its layers becomes a view, beside the cepstral ones.

        Returns
        -------
        SegmentClassifier or None
            None if the segments have fewer than two labels.
        """
        examples = gather_examples(recordings, BUDGET, cache, encoder)
        if not examples or not (classifier := cls.untuned(examples)):
            return None
        # The fusion weights are tuned on segments that a second, smaller classifier has not seen.
        count = min(len(examples.labels), _MOST_TUNING_SEGMENTS)
        split = count - count // 4
        if split < count and (smaller := cls.untuned(examples[:split])):
            return replace(classifier, fusion_weights=smaller._tuned_weights(examples[split:count]))
        return classifier

    def speaker_warps(
        self, recordings: Iterable[Recording], cache: FeatureCache = NO_CACHE
    ) -> dict[str, SpeakerWarp]:
        """Estimate each speaker's normalisation, from their audio alone.

        Parameters
        ----------
        recordings : iterable of Recording
            All that there are of these speakers. Audio that cannot be read is skipped.
        cache : FeatureCache, optional
            Keeps the features for `measure`.

        Returns
        -------
        dict of SpeakerWarp
            By the speaker's name.
        """
        segments = segments_by_speaker(recordings)
        found = parallel_map(
            _speaker_warp, list(segments.values()), self.vtln, cache, title="Adapting"
        )
        return dict(zip(segments, found, strict=True))

    def measure(
        self,
        recording: Recording,
        utterance: Utterance,
        warp: SpeakerWarp,
        chosen: Sequence[int] | None = None,
        cache: FeatureCache = NO_CACHE,
    ) -> Array:
        """The projected vector of each segment of an utterance, which `probabilities` takes.

        Parameters
        ----------
        recording : Recording
            Holds the audio.
        utterance : Utterance
            Its `phones` give the times of the segments. Their labels are not looked at.
        warp : SpeakerWarp
            That of its speaker, from `speaker_warps`.
        chosen : sequence of int, optional
            Which of the phones to measure, in rising order. By default, all.
        cache : FeatureCache, optional
            Where features are kept.

        Returns
        -------
        ndarray of shape (segments, views * directions)

        Raises
        ------
        FileError
            If the audio is damaged, or shorter than a frame.
        """
        vectors = segment_vectors(recording, utterance, self.layout, self.vtln, warp, cache)
        numbers = np.arange(len(vectors)) if chosen is None else np.array(chosen, int)
        found = np.zeros((len(numbers), self.projection.shape[1]), np.float32)
        for block in _blocks(len(numbers)):
            rows = vectors[numbers[block]]
            if self.encoder:
                rows = np.hstack([rows, self.encoder.vectors(recording, utterance, numbers[block])])
            found[block] = rows @ self.projection
        return found

    def probabilities(self, utterances: Sequence[Array]) -> list[Array]:
        """The probability of each label for each segment. Short utterances are quicker together.

        Parameters
        ----------
        utterances : sequence of ndarray
            What `measure` gave for each of one or more utterances.

        Returns
        -------
        list of ndarray of shape (segments, labels)
            One for each utterance. Each row adds up to 1.
        """
        ends = np.cumsum([len(rows) for rows in utterances])
        found = np.split(self._log_probabilities(np.concatenate(utterances)), ends[:-1])
        ratios = self.bigram**self.fusion_weights.bigram
        return [_fused(own, self.fusion_weights, ratios) for own in found]

    def classify(self, recording: Recording, utterance: Utterance, warp: SpeakerWarp) -> Array:
        """The `probabilities` of one utterance, given the same arguments as `measure`."""
        return self.probabilities([self.measure(recording, utterance, warp)])[0]

    def _log_probabilities(self, projected: Array) -> Array:
        """(segments, labels, 2): those of the SVMs, and of the Student-t classifiers."""
        found = np.zeros((len(projected), len(self.labels), 2))
        for block in _blocks(len(projected)):
            rows = projected[block]
            found[block, :, 0] = np.log(self.machine.probabilities(rows).clip(1e-12))
            views = np.split(rows, len(self.student_t), axis=1)
            for student_t, view in zip(self.student_t, views, strict=True):
                found[block, :, 1] += student_t.scores(view) / len(views)
        return found

    @classmethod
    def untuned(cls, examples: SegmentExamples) -> Self | None:
        """Learn from `examples` with the default fusion weights; None if they have one label."""
        from phonokern.svm import SVC

        coded = examples.labels != UNLABELLED
        present, labels = np.unique(examples.labels[coded], return_inverse=True)
        if len(present) < 2:
            return None
        vectors = examples.vectors[coded]
        view_columns = examples.view_columns()
        views = [slice(n * DIRECTIONS, (n + 1) * DIRECTIONS) for n in range(len(view_columns))]
        projection = np.zeros((vectors.shape[1], views[-1].stop), np.float32)
        for columns, view in zip(view_columns, views, strict=True):
            projection[columns, view] = discriminants(vectors[:, columns], labels)
        rows = vectors @ projection
        kernel = sum(RBF(_GAMMA).on(view) for view in views) / len(views)
        machine = cast(PairwiseMachine, SVC(C=_PENALTY, kernel=kernel).fit(rows, labels).machine_)
        bigram = bigram_ratios(examples.by_utterance(examples.labels), len(examples.names))
        return cls(
            tuple(examples.names[number] for number in present),
            examples.layout,
            examples.vtln,
            projection,
            replace(machine, sigmoids=np.tile([_SIGMOID_SLOPE, 0.0], (len(machine.bias), 1))),
            [StudentTClassifier.fit(rows[:, view], labels) for view in views],
            bigram[np.ix_(present, present)],
            encoder=examples.encoder,
        )

    def _tuned_weights(self, held_out: SegmentExamples) -> FusionWeights:
        """The weights with the least penalised log loss on `held_out`, by coordinate descent."""
        numbers = {name: number for number, name in enumerate(self.labels)}
        renumbered = [numbers.get(name, UNLABELLED) for name in held_out.names] + [UNLABELLED]
        truth = np.array(renumbered)[held_out.labels]
        known = np.flatnonzero(truth != UNLABELLED)
        log_probabilities = self._log_probabilities(held_out.vectors @ self.projection)

        @lru_cache
        def loss(weights: FusionWeights) -> float:
            # The utterances are joined into one sequence, which is quicker.
            ratios = self.bigram**weights.bigram
            found = _fused(log_probabilities, weights, ratios)[known, truth[known]]
            distance = np.square(np.subtract(weights, FusionWeights())).sum()
            return float(_FUSION_L2_PENALTY * distance - np.log(found + 1e-6).sum())

        best = FusionWeights()
        for name, values in [*_FUSION_GRID.items()] * 2:
            best = min((best._replace(**{name: value}) for value in values), key=loss)
        return best

    def to_arrays(self) -> Arrays:
        """The classifier with all its settings, as named arrays."""
        student_t = {f"student_t{n}": one.to_arrays() for n, one in enumerate(self.student_t)}
        return {
            "labels": json_array(self.labels),
            "layout": json_array(self.layout.settings()),
            "projection": self.projection,
            "bigram": self.bigram,
            "fusion_weights": np.array(self.fusion_weights, np.float64),
            **front_end_arrays(self.front_end),
            **nested(vtln=self.vtln.to_arrays(), machine=self.machine.to_arrays(), **student_t),
            **nested(encoder=self.encoder.to_arrays() if self.encoder else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`. Raises ValueError unless `arrays` make a sound classifier."""
        vtln = Vtln.from_arrays(part(arrays, "vtln"), stored_cepstral(arrays))
        layout = SegmentLayout.from_settings(json_value(arrays, "layout"), vtln.warps)
        machine = PairwiseMachine.from_arrays(part(arrays, "machine"))
        labels = json_strings(arrays, "labels")
        encoder = EncoderViews.from_arrays(own) if (own := part(arrays, "encoder")) else None
        views = len(layout.views) + (len(encoder.axes) if encoder else 0)
        columns = layout.width(vtln.warps) + (encoder.width if encoder else 0)
        count, width = machine.classes, views * DIRECTIONS
        if (len(labels), machine.features) != (count, width):
            raise ValueError("the segment classifier's labels do not match its machine")
        if machine.sigmoids is None:
            raise ValueError("the segment classifier's machine has no probabilities")
        return cls(
            tuple(labels),
            layout,
            vtln,
            checked(arrays, "projection", np.float32, (columns, width)),
            machine,
            [
                StudentTClassifier.from_arrays(part(arrays, f"student_t{n}"), count)
                for n in range(views)
            ],
            checked(arrays, "bigram", np.float64, (count, count), (1e-12, 1e12)),
            FusionWeights(*checked(arrays, "fusion_weights", np.float64, (3,), (0, 4)).tolist()),
            encoder,
        )


def _fused(log_probabilities: Array, weights: FusionWeights, ratios: Array) -> Array:
    """The posteriors of consecutive segments. `ratios` is the bigram, raised to its weight."""
    scores = log_probabilities @ (weights.svm, weights.student_t)
    scores -= scores.max(axis=1, keepdims=True)
    return label_posteriors(np.exp(scores), ratios)


def _blocks(count: int) -> list[slice]:
    return [slice(first, first + _BLOCK_SEGMENTS) for first in range(0, count, _BLOCK_SEGMENTS)]


def _speaker_warp(segments: list[Segment], vtln: Vtln, cache: FeatureCache) -> SpeakerWarp:
    return vtln.speaker_warp(speech_sample(segments, vtln.warps.front_end, vtln.settings, cache))
