"""`classify`: label the given phone intervals of each recording, whatever they say now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonokern.asr.adaptation import SpeakerTransform
from phonokern.asr.decoder import phone_loop_transforms
from phonokern.asr.gmm.system import Frames
from phonokern.asr.scorer import Scorer
from phonokern.classification.model import SegmentClassifier
from phonokern.classification.normalisation import SpeakerWarp
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.output import check_output, write_output, written_stamp
from phonokern.core.parallel import workers
from phonokern.core.types import Array, Seconds, StrPath
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Interval
from phonokern.formats.table import dump_csv
from phonokern.frontend.base import Segment
from phonokern.search.hmm import FILLER
from phonokern.tasks.labelling import Labelling, Results, annotation_of
from phonokern.tasks.model import SpeechModel, as_model

TABLE_NAME = "segments.csv"
_STAMP = "classify"

_Found = Iterator[tuple[Recording, list[Array]]]  # (segments, labels) for each utterance


class LabelledSegment(NamedTuple):
    recording: str
    speaker: str
    start: Seconds
    end: Seconds
    label: str
    probability: float
    runner_up: str
    runner_up_probability: float


@dataclass
class Classification(Results):
    labels: Sequence[str] = ()
    segments: list[LabelledSegment] = field(default_factory=list)
    # By recording: a row for each of its `segments`, and a column for each of the `labels`.
    probabilities: dict[str, Array] = field(default_factory=dict)


def classify(
    model: StrPath | SpeechModel,
    corpus: StrPath | Corpus,
    out: StrPath | None = None,
    *,
    acoustic: str | None = None,
    format: str = "textgrid",
    jobs: int | None = None,
) -> Classification:
    """Label each interval of the `phones` tiers, of which only the times are read.

    Given `out`, it writes the tiers there, and the probabilities in segments.csv. With
    `acoustic`, that model's frame scores decide instead of the segment classifier.
    """
    source, model = model, as_model(model)
    judge = model.scorer_for(acoustic) if acoustic else stored_classifier(model, source)
    results = Classification()
    with workers(jobs):
        corpus = _times_alone(read_corpus(corpus, need="phone_times"))
        run = Labelling(
            corpus, model.settings, results, out, format, stamp="", keep=True, task=_STAMP
        )
        if out is not None:
            check_output(Path(out) / TABLE_NAME, replaceable=_is_ours)
        if isinstance(judge, SegmentClassifier):
            results.labels, found = judge.labels, _by_segments(run, judge)
        else:
            results.labels, found = ["", *model.phones[FILLER + 1 :]], _by_frames(run, model, judge)
        for recording, probabilities in found:
            utterances = [
                _segments(recording, one, own, results.labels)
                for one, own in zip(recording.utterances, probabilities, strict=True)
            ]
            tiers = [
                {
                    "phones": [
                        Interval(s.start, s.end, s.label, s.probability)
                        for s in segments
                        if s.label
                    ]
                }
                for segments in utterances
            ]
            run.deliver(recording, annotation_of(recording, tiers))
            results.segments += [segment for segments in utterances for segment in segments]
            results.probabilities[recording.name] = np.vstack(probabilities, dtype=np.float32)
    if out is not None and results.segments:
        table = dump_csv(LabelledSegment._fields, results.segments, bom=True)
        write_output(Path(out) / TABLE_NAME, table, replaceable=_is_ours, stamp=_STAMP)
    return results


def _is_ours(path: Path) -> bool:
    return written_stamp(path) == _STAMP


def stored_classifier(model: SpeechModel, source: StrPath | SpeechModel) -> SegmentClassifier:
    cause = "the model has no classifier, as its corpus had fewer than two different labels"
    try:
        if model.stored_classifier:
            return SegmentClassifier.from_arrays(model.stored_classifier)
    except ValueError as error:
        cause = f"the model is inconsistent: {error}"
    raise (
        PhonokernError(cause) if isinstance(source, SpeechModel) else FileError(Path(source), cause)
    )


def _times_alone(corpus: Corpus) -> Corpus:
    """With every label and transcript gone, none can reach a result."""

    def blank(one: Utterance) -> Utterance:
        phones = tuple(Interval(phone.start, phone.end, "") for phone in one.phones)
        return Utterance(one.speaker, one.start, one.end, phones=phones)

    recordings = (
        replace(recording, utterances=tuple(map(blank, recording.utterances)), annotation=None)
        for recording in corpus.recordings
    )
    return replace(corpus, recordings=tuple(recordings))


def _segments(
    recording: Recording, utterance: Utterance, probabilities: Array, labels: Sequence[str]
) -> list[LabelledSegment]:
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    chances = np.take_along_axis(probabilities, best, axis=1).round(4).tolist()
    return [
        LabelledSegment(
            recording.name, utterance.speaker, phone.start, phone.end, labels[a], p, labels[b], q
        )
        for phone, (a, b), (p, q) in zip(utterance.phones, best.tolist(), chances, strict=True)
    ]


def _by_segments(run: Labelling, classifier: SegmentClassifier) -> _Found:
    warps = classifier.speaker_warps(run.corpus.recordings)
    return run.each(_segment_probabilities, classifier, warps, title="Classifying")


def _segment_probabilities(
    recording: Recording, classifier: SegmentClassifier, warps: dict[str, SpeakerWarp]
) -> list[Array]:
    return [classifier.classify(recording, one, warps[one.speaker]) for one in recording.utterances]


def _by_frames(run: Labelling, model: SpeechModel, scorer: Scorer) -> _Found:
    profiles = phone_loop_transforms(model, run.corpus, run.todo)
    return run.each(_frame_probabilities, model, scorer, profiles, title="Classifying")


def _frame_probabilities(
    recording: Recording, model: SpeechModel, scorer: Scorer, profiles: dict[str, SpeakerTransform]
) -> list[Array]:
    """A phone scores the sum, over a segment's time steps, of its best state's score."""
    found = []
    for one in recording.utterances:
        stretch = Segment(recording.path, one.start, one.end)
        frames = profiles[one.speaker].frames(stretch, model.settings, model.system)
        if not len(frames.cepstra):
            raise FileError(recording.path, f"the stretch at {one.start:g} s is too short")
        best = _phone_scores(scorer, frames)
        times = np.array([phone[:2] for phone in one.phones]) - one.start
        edges = (model.settings.clock.frame_positions(times) / scorer.hmm.topology.stride).round()
        starts = edges[:, 0].astype(int).clip(0, len(best) - 1)
        spans = map(slice, starts, edges[:, 1].astype(int).clip(starts + 1))
        scores = scorer.weights.scale * np.array([best[span].sum(axis=0) for span in spans], float)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        found.append(odds / odds.sum(axis=1, keepdims=True))
    return found


def _phone_scores(scorer: Scorer, frames: Frames) -> Array:
    """(time steps, silence and the spoken phones)"""
    states = np.argsort(scorer.hmm.state_phones, kind="stable").astype(np.int32)
    firsts = scorer.hmm.state_phones[states].searchsorted(range(scorer.hmm.phone_count))
    blocks = (np.maximum.reduceat(block, firsts, axis=1) for block in scorer.blocks(frames, states))
    return np.delete(np.vstack(list(blocks)), FILLER, axis=1)
