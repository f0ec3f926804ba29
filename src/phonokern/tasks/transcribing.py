"""The last pass over one recording: its words, phones, confidences and next-best sentences."""

from dataclasses import dataclass
from typing import NamedTuple

from phonokern.asr.adaptation import SpeakerTransform
from phonokern.asr.decoder import Decoder, Hypothesis
from phonokern.asr.gmm.system import Frames
from phonokern.asr.recognizer import Recognizer
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Seconds
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.formats.records import Annotation
from phonokern.frontend.vad import split_at_pauses
from phonokern.search.paths import Span
from phonokern.tasks.labelling import annotation_of, intervals, watermarked
from phonokern.tasks.second_pass import SecondPass


class Alternative(NamedTuple):
    """One line of an n-best list. A long recording has a list for each piece of it.

    Attributes
    ----------
    start, end : float
        The piece's times, in seconds.
    rank : int
        1 for the best sentence.
    text : str
        Its words.
    """

    start: Seconds
    end: Seconds
    rank: int
    text: str


@dataclass(frozen=True)
class Transcriber:
    """What the last pass needs for every recording.

    Attributes
    ----------
    recognizer : Recognizer
    decoder : Decoder
    transforms : dict of str to SpeakerTransform
        By speaker.
    phones : list of str or None
        The labels of a second tier; None where the decoder's words are themselves phones.
    nbest : int
        How many sentences to list.
    second_pass : SecondPass or None
        Revises the words.
    """

    recognizer: Recognizer
    decoder: Decoder
    transforms: dict[str, SpeakerTransform]
    phones: list[str] | None
    nbest: int
    second_pass: SecondPass | None


def transcribe(recording: Recording, how: Transcriber) -> tuple[Annotation, list[Alternative]]:
    """The tiers and the n-best list of `recording`, recognised as `how` says."""
    labels, tiers, alternatives = how.decoder.language.words, [], []
    for one in recording.utterances:
        features = how.recognizer.front_end.read(segment_of(recording, one))
        frames = how.transforms[one.speaker].frames(features, how.recognizer.system)
        pieces = split_at_pauses(features.energy, features.clock)
        found = list(parallel_map(_decode, pieces, frames, how.decoder, how.nbest))
        timing = one, len(features), features.clock
        posteriors = [_by_label(own, labels) for piece in found for own in piece.posteriors]
        words = intervals([span for piece in found for span in piece.words], labels, *timing)
        words = [
            word._replace(confidence=own.get(word.label, 0.0))
            for word, own in zip(words, posteriors, strict=True)
        ]
        if how.phones is None:
            tiers.append({"phones": words})
        else:
            spans = [span for piece in found for span in piece.phones]
            phones = intervals(spans, how.phones, *timing)
            if how.second_pass:
                words, phones = how.second_pass.revised(recording, one, words, phones, posteriors)
            tiers.append({"words": words, "phones": phones})
        tiers[-1] = watermarked(tiers[-1], recording, one)
        limits = intervals([Span(piece.start, piece.stop, 0) for piece in pieces], [""], *timing)
        alternatives += [
            Alternative(limit.start, limit.end, rank, " ".join(labels[word] for word in sentence))
            for limit, piece in zip(limits, found, strict=True)
            for rank, sentence in enumerate(piece.sentences, 1)
        ]
    return annotation_of(recording, tiers), alternatives


def _decode(piece: slice, utterance: Frames, decoder: Decoder, nbest: int) -> Hypothesis:
    return decoder.decode(utterance, piece, nbest)


def _by_label(posteriors: dict[int, float], labels: list[str]) -> dict[str, float]:
    """A language model may hold one word twice, as `The` and `the`."""
    found: dict[str, float] = {}
    for number, probability in posteriors.items():
        found[labels[number]] = min(found.get(labels[number], 0.0) + probability, 1.0)
    return found
