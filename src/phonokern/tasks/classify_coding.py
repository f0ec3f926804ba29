"""`classify` for a coding of the user's: learns it, and codes the tokens that are left."""

from collections.abc import Iterator

import numpy as np

from phonokern.classification.coding import CodedRecording, Coding, learn_coding
from phonokern.classification.model import SegmentClassifier
from phonokern.classification.normalisation import SpeakerWarp
from phonokern.core.errors import PhonokernError, none_usable
from phonokern.core.types import Array, StrPath
from phonokern.corpus.read import TierOption
from phonokern.corpus.records import Corpus, Recording
from phonokern.corpus.tier_choice import TierChoice
from phonokern.formats.records import Interval
from phonokern.formats.tiers import tier_meaning
from phonokern.frontend.encoder.front_end import chosen_encoder
from phonokern.tasks.classify_results import Classification
from phonokern.tasks.labelling import Labelling
from phonokern.tasks.model import SpeechModel


def with_coding_tier(tier: TierOption, coding: Coding, learning: bool) -> TierOption:
    """The tier of codes gives the times if no tokens are chosen, and is never taken for speech."""
    given = [
        n if role is None else f"{n}={role}" for n, role in TierChoice.parse(tier).roles.items()
    ]
    if not coding.tokens:
        return [*given, f"{coding.tier}=phones"]
    return [*given, f"{coding.tier}=notes"] if learning else given


def coded_recordings(coding: Coding, corpus: Corpus) -> dict[str, CodedRecording]:
    """The recordings of `corpus` under `coding`, by name. Raises PhonokernError if no tokens."""
    if not corpus.recordings:
        raise none_usable(corpus.problems)
    coded = {one.recording.name: one for one in coding.coded(corpus.recordings)}
    if not any(any(one.tokens) for one in coded.values()):
        raise PhonokernError(f"the corpus has no tokens of {coding.tokens or coding.tier!r}")
    return coded


def learned_model(
    coding: Coding,
    coded: dict[str, CodedRecording],
    encoder: StrPath | None,
    save: StrPath | None,
    results: Classification,
) -> SpeechModel:
    """Learn `coding` from the `coded` recordings, note its agreement in `results`, and save it."""
    front_end = chosen_encoder(encoder)
    classifier, results.agreement = learn_coding(
        [one.recording for one in coded.values()], front_end
    )
    parts = {"classifier": classifier.to_arrays() | coding.to_arrays()}
    model = SpeechModel(classifier.front_end.rate, [], {}, parts, front_end)
    if save is not None:
        model.save(save)
    return model


def finish_coding(
    run: Labelling,
    classifier: SegmentClassifier,
    coded: dict[str, CodedRecording],
    name: str,
    results: Classification,
) -> Iterator[tuple[Recording, list[dict[str, list[Interval]]]]]:
    """The tier `name` of each utterance has the user's own codes, and ours for the other tokens."""
    results.labels, warps = classifier.labels, classifier.speaker_warps(run.corpus.recordings)
    done = run.each(_token_probabilities, classifier, warps, coded, title="Classifying")
    for recording, found in done:
        tiers, theirs = [], coded[recording.name]
        utterances = theirs.recording.utterances
        for one, uncoded, own in zip(utterances, _uncoded(theirs), found, strict=True):
            ours = results.add(recording, one.speaker, [one.phones[n] for n in uncoded], own)
            tiers.append({name: [*ours, *(phone for phone in one.phones if phone.label)]})
        results.probabilities[recording.name] = np.vstack(found, dtype=np.float32)
        yield recording, _with_timed_tiers(recording, tiers)


def _with_timed_tiers(
    recording: Recording, tiers: list[dict[str, list[Interval]]]
) -> list[dict[str, list[Interval]]]:
    """A corpus drops the words and phones of an earlier result from its recordings' own tiers."""
    theirs = recording.annotation.tiers if recording.annotation else ()
    if any(tier_meaning(tier).role == "phones" for tier in theirs):
        return tiers
    return [
        {"words": list(one.words), "phones": [p for p in one.phones if p.label], **own}
        for one, own in zip(recording.utterances, tiers, strict=True)
    ]


def _uncoded(coded: CodedRecording) -> list[list[int]]:
    pairs = zip(coded.recording.utterances, coded.tokens, strict=True)
    return [[n for n in tokens if not one.phones[n].label] for one, tokens in pairs]


def _token_probabilities(
    recording: Recording,
    classifier: SegmentClassifier,
    warps: dict[str, SpeakerWarp],
    coded: dict[str, CodedRecording],
) -> list[Array]:
    own, none = coded[recording.name], np.empty((0, classifier.projection.shape[1]), np.float32)
    measured = [
        classifier.measure(recording, one, warps[one.speaker], chosen) if chosen else none
        for one, chosen in zip(own.recording.utterances, _uncoded(own), strict=True)
    ]
    return classifier.probabilities(measured)
