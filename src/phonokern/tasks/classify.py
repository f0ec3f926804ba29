"""`classify`: label the given phone intervals of each recording, whatever they say now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonokern.asr.segment_scores import FrameClassifier
from phonokern.classification.model import SegmentClassifier
from phonokern.classification.normalisation import (
    SpeakerWarp,
)
from phonokern.core.encoding import takes_encoding
from phonokern.core.output import check_output, write_output, written_stamp
from phonokern.core.parallel import workers
from phonokern.core.types import Array, Seconds, StrPath
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.table import dump_csv
from phonokern.tasks.labelling import Labelling, Results, annotation_of
from phonokern.tasks.model import SpeechModel, as_model

TABLE_NAME = "segments.csv"
_STAMP = "classify"

_Found = Iterator[tuple[Recording, list[Array]]]  # (segments, labels) for each utterance


class LabelledSegment(NamedTuple):
    """One row of segments.csv.

    Attributes
    ----------
    recording, speaker : str
        Their names.
    start, end : float
        The segment's times, in seconds.
    label, runner_up : str
        The likeliest label and the next; "" is a pause.
    probability, runner_up_probability : float
        Their probabilities.
    """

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
    """The result of `classify`.

    Attributes
    ----------
    annotations, paths, problems
        As in `Results`.
    labels : sequence of str
        The labels that the model chooses among.
    segments : list of LabelledSegment
        Every segment of every recording.
    probabilities : dict of str to ndarray of shape (segments, labels)
        By the recording's name.
    """

    labels: Sequence[str] = ()
    segments: list[LabelledSegment] = field(default_factory=list)
    probabilities: dict[str, Array] = field(default_factory=dict)


@takes_encoding
def classify(
    model: StrPath | SpeechModel,
    corpus: CorpusSource,
    out: StrPath | None = None,
    *,
    acoustic: str | None = None,
    format: str = "textgrid",
    text: str | Annotation | None = None,
    tier: TierOption = None,
    rate: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
) -> Classification:
    """Label each interval of the `phones` tiers, of which only the times are read.

    Parameters
    ----------
    model : str, path or SpeechModel
        A model with a classifier, or with a recogniser if `acoustic` is given.
    corpus : path, Corpus, Audio or ndarray
        Recordings with timed intervals.
    out : str or path, optional
        A folder for one label file for each recording, and the probabilities in segments.csv.
    acoustic : str, optional
        Let the frame scores of this acoustic model decide, in place of the segment classifier.
    format : str, default="textgrid"
        The format of the label files.
    text : str or Annotation, optional
        The transcript or tiers of a single recording.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The cores to use. By default, all.

    Returns
    -------
    Classification
    """
    model = as_model(model, encoder=False)
    by_frames = FrameClassifier(model.recognizer, acoustic) if acoustic else None
    labels = (by_frames or model.classifier).labels
    results = Classification(labels=labels)
    with workers(jobs):
        timed = read_corpus(corpus, need="phone_times", text=text, tier=tier, rate=rate)
        corpus = _times_alone(timed, elan=format.lower() == "eaf")
        run = Labelling(corpus, model.rate, results, out, format, stamp="", keep=True, task=_STAMP)
        if out is not None:
            check_output(Path(out) / TABLE_NAME, replaceable=_is_ours)
        if by_frames:
            by_frames.adapt(run.speakers())
            found = run.each(by_frames.probabilities, title="Classifying")
        else:
            found = _by_segments(run, model.classifier)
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


def _times_alone(corpus: Corpus, elan: bool) -> Corpus:
    """With every label and transcript gone, none can reach a result."""

    def blank(one: Utterance) -> Utterance:
        phones = tuple(Interval(phone.start, phone.end, "") for phone in one.phones)
        return Utterance(one.speaker, one.start, one.end, phones=phones, channel=one.channel)

    def kept(recording: Recording) -> Annotation | None:
        """An ELAN result is the user's document, which is written again and never looked at."""
        labels = recording.annotation
        return labels if elan and labels and labels.document else None

    recordings = (
        replace(
            recording,
            utterances=tuple(map(blank, recording.utterances)),
            annotation=kept(recording),
        )
        for recording in corpus.recordings
    )
    return replace(corpus, recordings=tuple(recordings))


def _segments(
    recording: Recording, utterance: Utterance, probabilities: Array, labels: Sequence[str]
) -> list[LabelledSegment]:
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    top = np.take_along_axis(probabilities, best, axis=1).round(4).tolist()
    return [
        LabelledSegment(
            recording.name, utterance.speaker, phone.start, phone.end, labels[a], p, labels[b], q
        )
        for phone, (a, b), (p, q) in zip(utterance.phones, best.tolist(), top, strict=True)
    ]


def _by_segments(run: Labelling, classifier: SegmentClassifier) -> _Found:
    warps = classifier.speaker_warps(run.corpus.recordings)
    return run.each(_segment_probabilities, classifier, warps, title="Classifying")


def _segment_probabilities(
    recording: Recording, classifier: SegmentClassifier, warps: dict[str, SpeakerWarp]
) -> list[Array]:
    return [classifier.classify(recording, one, warps[one.speaker]) for one in recording.utterances]
