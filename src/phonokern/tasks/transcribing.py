"""The last pass over one recording: its words, phones, confidences and next-best sentences."""

from dataclasses import dataclass
from typing import NamedTuple

from phonokern.asr.hypotheses import SpeakerAdaptedDecoder
from phonokern.core.types import Seconds
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.formats.records import Annotation, Interval
from phonokern.tasks.labelling import annotation_of, watermarked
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
    decoder : SpeakerAdaptedDecoder
    phones : list of str or None
        The labels of a second tier; None where the decoder's words are themselves phones.
    nbest : int
        How many sentences to list.
    second_pass : SecondPass or None
        Revises the words.
    """

    decoder: SpeakerAdaptedDecoder
    phones: list[str] | None
    nbest: int
    second_pass: SecondPass | None


def transcribe(recording: Recording, how: Transcriber) -> tuple[Annotation, list[Alternative]]:
    """The tiers and the n-best list of `recording`, recognised as `how` says."""
    tiers, alternatives = [], []
    for one in recording.utterances:
        found = how.decoder.transcribe(segment_of(recording, one), one.speaker, how.nbest)
        inner = one.start + how.decoder.clock.boundary_seconds(range(1, found[-1].piece.stop))
        times = [one.start, *inner.round(6).tolist(), one.end]  # of the boundary before each frame
        words, phones, posteriors = [], [], []
        for piece, own_words, own_phones, sentences in found:
            at = times[piece.start : piece.stop + 1]
            words += [Interval(at[w.start], at[w.end], w.label, w.confidence) for w in own_words]
            posteriors += [word.posteriors for word in own_words]
            if how.phones is not None:
                phones += [Interval(at[a], at[b], how.phones[n]) for a, b, n in own_phones]
            ranked = enumerate(sentences, 1)
            alternatives += [Alternative(at[0], at[-1], rank, text) for rank, text in ranked]
        if how.second_pass:
            words, phones = how.second_pass.revised(recording, one, words, phones, posteriors)
        own = {"phones": words} if how.phones is None else {"words": words, "phones": phones}
        tiers.append(watermarked(own, recording, one))
    return annotation_of(recording, tiers), alternatives
