"""`classify` for a tier of phones: labels each interval, whatever it says now."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from phonokern.asr.segment_scores import FrameClassifier
from phonokern.classification.examples import lone_blanks
from phonokern.classification.model import SegmentClassifier
from phonokern.classification.normalisation import SpeakerWarp
from phonokern.core.types import Array
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Annotation, Interval
from phonokern.frontend.cache import FeatureCache
from phonokern.tasks.classify_results import Classification
from phonokern.tasks.labelling import Labelling
from phonokern.tasks.model import SpeechModel

_BATCH_SEGMENTS = 512  # the SVMs take nearly as long over one word as over a dozen


def label_phones(
    run: Labelling, model: SpeechModel, acoustic: str | None, given: Corpus, results: Classification
) -> Iterator[tuple[Recording, list[dict[str, list[Interval]]]]]:
    """The gaps that the `given` corpus leaves between its labels stay blank."""
    if acoustic:
        by_frames = FrameClassifier(model.recognizer, acoustic)
        by_frames.adapt(run.speakers())
        results.labels = by_frames.labels
        done = run.each(by_frames.probabilities, title="Classifying")
    else:
        results.labels = model.classifier.labels
        done = _phone_probabilities(run, model.classifier)
    utterances = {recording.name: recording.utterances for recording in given.recordings}
    for recording, found in done:
        tiers = [
            {"phones": results.add(recording, one.speaker, one.phones, own, lone_blanks(one))}
            for one, own in zip(utterances[recording.name], found, strict=True)
        ]
        results.probabilities[recording.name] = np.vstack(found, dtype=np.float32)
        yield recording, tiers


def _phone_probabilities(
    run: Labelling, classifier: SegmentClassifier
) -> Iterator[tuple[Recording, list[Array]]]:
    cache = FeatureCache()
    warps = classifier.speaker_warps(run.corpus.recordings, cache)
    for batch in _batches(run.each(_measured, classifier, warps, cache, title="Classifying")):
        found = iter(classifier.probabilities([rows for _, own in batch for rows in own]))
        yield from ((recording, list(islice(found, len(own)))) for recording, own in batch)


def _measured(
    recording: Recording,
    classifier: SegmentClassifier,
    warps: dict[str, SpeakerWarp],
    cache: FeatureCache,
) -> list[Array]:
    return [
        classifier.measure(recording, one, warps[one.speaker], cache=cache)
        for one in recording.utterances
    ]


def _batches(
    measured: Iterator[tuple[Recording, list[Array]]],
) -> Iterator[list[tuple[Recording, list[Array]]]]:
    batch, segments = [], 0
    for recording, utterances in measured:
        batch.append((recording, utterances))
        segments += sum(map(len, utterances))
        if segments >= _BATCH_SEGMENTS:
            yield batch
            batch, segments = [], 0
    if batch:
        yield batch


def times_alone(corpus: Corpus, elan: bool) -> Corpus:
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
