"""From an utterance's aligned pieces to its words, phones and boundaries, with confidences."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Self

from phonokern.alignment.anchored import TimedPiece
from phonokern.alignment.anchors import Anchoring
from phonokern.core.types import Seconds
from phonokern.corpus.records import Corrections, Recording, Utterance
from phonokern.corpus.words import is_noise
from phonokern.formats.records import Interval
from phonokern.formats.watermark import retimed, watermark
from phonokern.lexicon.tokens import Word
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.phone_graph import NO_WORD

_SHORTEST_NOTED: Seconds = 0.3  # of untranscribed sound
_QUOTED_WORDS = 8
MOST_EXPLAINING = 2  # wrong words, which can account for a mismatch by themselves


class WordDoubts(NamedTuple):
    """What may be wrong with a word.

    Attributes
    ----------
    start, end : float
        The probability that each is far out.
    wrong : float
        The probability that another word was said.
    """

    start: float
    end: float
    wrong: float

    @property
    def sounds_wrong(self) -> bool:
        """Whether another word is the likelier."""
        return self.wrong > 0.5


class _TimedPhone(NamedTuple):
    """A phone or pause, with the confidences of its two boundaries and of its sound."""

    start: Seconds
    end: Seconds
    phone: int
    word: int
    label: str
    opening: float
    closing: float
    support: float
    doubts: list[float]


@dataclass(frozen=True)
class Timeline:
    """One utterance's alignment, in seconds from the start of the recording.

    Attributes
    ----------
    words, phones, boundaries : list of Interval
        Each has a confidence. A boundary is labelled with the phones beside it.
    unknown : list of Interval
        The words that the dictionary lacks.
    untranscribed, mismatches : list of Interval
        Sound that the transcript lacks, and stretches that do not fit their words.
    doubts : list of WordDoubts
        Those of each word.
    """

    words: list[Interval]
    phones: list[Interval]
    boundaries: list[Interval]
    unknown: list[Interval]
    untranscribed: list[Interval]
    mismatches: list[Interval]
    doubts: list[WordDoubts]

    def tiers(self) -> dict[str, list[Interval]]:
        """The rows of the word tier and the phone tier, by the tier's name."""
        return {"words": self.words, "phones": self.phones}

    def retimed(self, moved: Mapping[Seconds, Seconds]) -> Self:
        """A copy with each time that is a key of `moved` replaced by its value."""
        timed = {name: rows for name, rows in vars(self).items() if name != "doubts"}
        changes: dict[str, Any] = {name: retimed(rows, moved) for name, rows in timed.items()}
        return replace(self, **changes)


def timeline_of(
    pieces: Sequence[TimedPiece],
    anchoring: Anchoring,
    words: Sequence[Word],
    labels: Sequence[str],
    given: Corrections,
    place: tuple[Recording, Utterance],
) -> Timeline:
    """Turn an utterance's alignment into labelled intervals, with the watermark in our own times.

    Parameters
    ----------
    pieces : sequence of TimedPiece
        The alignment.
    anchoring : Anchoring
        What the user had fixed in it.
    words : sequence of Word
        The transcript that the pieces' word numbers refer to.
    labels : sequence of str
        The label of each phone number.
    given : Corrections
        The user's tiers. Their boundaries have a confidence of 1.
    place : (Recording, Utterance)
        Gives the starts and the ends.

    Returns
    -------
    Timeline
    """
    fixed, (recording, utterance) = given.times, place
    timed_phones = [one for piece in pieces for one in _timed_phones(piece, labels, fixed)]
    spelled = (one for one in timed_phones if one.word != NO_WORD and words[one.word].spelling)
    by_word = {word: list(own) for word, own in groupby(spelled, lambda one: one.word)}
    doubts = {word: _doubts(own, anchoring, fixed) for word, own in by_word.items()}
    rows = {
        word: _word_row(by_word[word], words[word].spelling, anchoring)._replace(
            confidence=round(confidence, 3)
        )
        for word, confidence in _word_confidences(doubts, pieces).items()
    }
    timeline = Timeline(
        words=list(rows.values()),
        phones=[
            Interval(one.start, one.end, one.label, round(_confidence(one, fixed), 3))
            for one in timed_phones
            if one.label
        ],
        boundaries=list(_boundaries(timed_phones)),
        unknown=[r for word, r in rows.items() if not (words[word].keys or is_noise(r.label))],
        untranscribed=[
            Interval(one.start, one.end, "", 0.0)
            for one in timed_phones
            if one.phone == FILLER and not one.label and one.end - one.start > _SHORTEST_NOTED
        ],
        mismatches=[_mismatch(one, words) for one in pieces if one.piece.is_mismatch],
        doubts=list(doubts.values()),
    )
    places = {word: place for place, word in enumerate([*rows, len(words)])}
    moved = watermark(
        timeline.words,
        timeline.phones,
        utterance.start,
        utterance.end,
        keep=fixed | {0.0, recording.duration},
        users_phones={one.start for one in timed_phones if one.word in anchoring.users_words},
        transcript={places[n]: (a, b) for n, a, b in given.retyped if n in places},
    )
    return timeline.retimed(moved)


def _timed_phones(
    timed: TimedPiece, labels: Sequence[str], fixed: Collection[Seconds]
) -> Iterator[_TimedPhone]:
    piece, times = timed
    sure = [
        1.0 if time in fixed else confidence
        for time, confidence in zip(times, piece.confidences.tolist(), strict=True)
    ]
    columns = (one.tolist() for one in (piece.phones, piece.words, piece.support, piece.doubts))
    for n, (phone, word, support, doubts) in enumerate(zip(*columns, strict=True)):
        is_blank = phone == SILENCE or (phone == FILLER and word == NO_WORD)
        if times[n] < times[n + 1]:
            what = phone, word, "" if is_blank else labels[phone]
            yield _TimedPhone(times[n], times[n + 1], *what, sure[n], sure[n + 1], support, doubts)


def _confidence(phone: _TimedPhone, fixed: Collection[Seconds]) -> float:
    is_users = phone.start in fixed and phone.end in fixed
    return 1.0 if is_users else min(phone.opening, phone.closing) * phone.support


def _word_row(own: list[_TimedPhone], spelling: str, anchoring: Anchoring) -> Interval:
    """The user's times on the words tier hold even where those on the phones tier differ."""
    start, end = anchoring.word_edges.get(own[0].word, (None, None))
    start, end = own[0].start if start is None else start, own[-1].end if end is None else end
    if start >= end:
        start, end = own[0].start, own[-1].end
    return Interval(start, end, spelling)


def _doubts(own: list[_TimedPhone], anchoring: Anchoring, fixed: Collection[Seconds]) -> WordDoubts:
    first, last = own[0], own[-1]
    return WordDoubts(
        start=0.0 if first.start in fixed else first.doubts[0],
        end=0.0 if last.end in fixed else last.doubts[1],
        wrong=0.0 if first.word in anchoring.users_words else first.doubts[2],
    )


def _word_confidences(
    doubts: dict[int, WordDoubts], pieces: Sequence[TimedPiece]
) -> dict[int, float]:
    """No word of a mismatch is to be trusted, unless a wrong word or two explain it."""
    found = {word: 1 - own.wrong for word, own in doubts.items()}
    for piece in (timed.piece for timed in pieces if timed.piece.is_mismatch):
        inside = doubts.keys() & piece.words.tolist()
        if not 0 < sum(doubts[word].sounds_wrong for word in inside) <= MOST_EXPLAINING:
            found |= {word: min(found[word], piece.match) for word in inside}
    return found


def _boundaries(timed_phones: Sequence[_TimedPhone]) -> Iterator[Interval]:
    first, last = timed_phones[0], timed_phones[-1]
    before = first._replace(end=first.start, label="", closing=1.0)
    for one, after in pairwise([before, *timed_phones, last._replace(label="", opening=1.0)]):
        if one.label or after.label:
            label = f"{one.label} | {after.label}".strip()
            yield Interval(one.end, one.end, label, round(min(one.closing, after.opening), 3))


def _mismatch(timed: TimedPiece, words: Sequence[Word]) -> Interval:
    said = [words[n].spelling for n in dict.fromkeys(timed.piece.words.tolist()) if n != NO_WORD]
    quote = " ".join(said[:_QUOTED_WORDS]) + " …" * (len(said) > _QUOTED_WORDS)
    return Interval(timed.times[0], timed.times[-1], quote, round(timed.piece.match, 3))
