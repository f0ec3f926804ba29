"""The user's boundaries as fixed points of a transcript, and the spans of speech between them."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from phonokern.alignment.corrected_words import differences, tier_words
from phonokern.alignment.paths import Words
from phonokern.core.types import Seconds
from phonokern.corpus.corrections import times_of
from phonokern.corpus.records import Corrections, Utterance
from phonokern.corpus.words import fold
from phonokern.formats.watermark import changed_phones
from phonokern.lexicon.tokens import Word
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.phone_graph import NO_WORD, Variant
from phonokern.search.vocabulary import Vocabulary

Edges = tuple[Seconds | None, Seconds | None]  # a start and an end, where they are known
WordTimes = Mapping[int, tuple[Seconds, Seconds]]  # the start and end of words, by their numbers

_LEAST_ROOM: Seconds = 0.001  # between two fixed points that have speech between them
_SPARSE_SHARE = 0.5  # of the transcript's words, below which a tier's could be matched wrongly


class Unit(NamedTuple):
    """A word, or those of its phones that lie between two of the user's boundaries.

    Attributes
    ----------
    word : int
        Its number in the transcript, or NO_WORD for a phone that the user put outside every word.
    variants : sequence of Variant
        Its pronunciations.
    start, end : float or None
        In seconds, where the user has fixed them.
    """

    word: int
    variants: Sequence[Variant]
    start: Seconds | None = None
    end: Seconds | None = None


class AnchoredSpan(NamedTuple):
    """A stretch with none of the user's boundaries inside it.

    Attributes
    ----------
    start, end : float
        In seconds from the start of the recording.
    units : list of Unit
        What is said in it; nothing in a pause.
    """

    start: Seconds
    end: Seconds
    units: list[Unit]

    @property
    def words(self) -> Words:
        """The pronunciations of each unit in turn."""
        return [unit.variants for unit in self.units]

    @property
    def opens_with_speech(self) -> bool:
        """Whether the user has said that no pause comes before its first phone."""
        return bool(self.units) and self.units[0].start == self.start

    @property
    def closes_with_speech(self) -> bool:
        """Whether the user has said that no pause follows its last phone."""
        return bool(self.units) and self.units[-1].end == self.end


class Anchoring(NamedTuple):
    """An utterance cut at the user's boundaries.

    Attributes
    ----------
    spans : list of AnchoredSpan
        They tile the utterance.
    word_edges : dict of int to (float or None, float or None)
        The start and end of each word that is on the words tier, where they are the user's.
    users_words : set of int
        The words whose phones are the user's, and not the dictionary's.
    """

    spans: list[AnchoredSpan]
    word_edges: dict[int, Edges]
    users_words: set[int]

    def boundaries(self) -> Iterator[tuple[Seconds, int, int]]:
        """Yield each fixed time, with the phones before and after it; FILLER if one is unknown."""
        for span, after in pairwise(self.spans):
            left = self._beside(span, -1, span.closes_with_speech)
            yield span.end, left, self._beside(after, 0, after.opens_with_speech)

    def _beside(self, span: AnchoredSpan, side: int, touches: bool) -> int:
        if touches:
            return span.units[side].variants[0][0][side]
        # A blank is a pause only if the tier has the word beyond it too.
        return SILENCE if not span.units or span.units[side].word in self.word_edges else FILLER


def anchoring(
    utterance: Utterance,
    words: Sequence[Word],
    variants: Words,
    given: Corrections,
    vocabulary: Vocabulary,
    estimates: WordTimes | None = None,
) -> Anchoring:
    """Tie the user's boundaries to the words and phones of a transcript.

    Parameters
    ----------
    utterance : Utterance
        Gives the start and the end.
    words : sequence of Word
        Its transcript.
    variants : Words
        The dictionary's pronunciations of each word.
    given : Corrections
        The user's tiers.
    vocabulary : Vocabulary
        Numbers their phones.
    estimates : mapping of int to (float, float), optional
        About when each word is said, for sharing out phones that come with no words tier.

    Returns
    -------
    Anchoring
        A boundary that leaves no time for what comes before it is left out.
    """
    rows = tier_edges(words, given, vocabulary)
    edges: dict[int, Edges] = {
        word: (a if a in given.word_times else None, b if b in given.word_times else None)
        for word, (a, b) in rows.items()
    }
    located = dict(estimates or {})
    located |= {word: (a, b) for word, (a, b) in rows.items() if a is not None and b is not None}
    phones = _PhoneTier(given, vocabulary)
    shares = phones.shared_out(located, variants)
    units, users_words, used = list[Unit](), set[int](), 0
    for word, choices in enumerate(variants):
        own, pieces = shares.get(word, range(0)), [Unit(word, choices)]
        if word in shares and (not word or word - 1 in shares):
            units += phones.strays(range(used, own.start))
        if phones.are_users(own):
            pieces = phones.units(word, own)
            users_words.add(word)
        start, end = phones.edges(own)
        word_start, word_end = edges.get(word, (None, None))
        pieces[0] = pieces[0]._replace(start=word_start if start is None else start)
        pieces[-1] = pieces[-1]._replace(end=word_end if end is None else end)
        units += pieces
        used = max(used, own.stop)
    if len(variants) - 1 in shares:
        units += phones.strays(range(used, len(given.phones)))
    return Anchoring(_spans(units, utterance.start, utterance.end), edges, users_words)


def tier_edges(
    words: Sequence[Word], given: Corrections, vocabulary: Vocabulary
) -> dict[int, Edges]:
    """Find a transcript's words on the words tier.

    Parameters
    ----------
    words : sequence of Word
        The transcript.
    given : Corrections
        The user's tiers.
    vocabulary : Vocabulary
        Cuts their labels into words.

    Returns
    -------
    dict of int to (float or None, float or None)
        The start and end of each word that is found. Inside an interval they are None.
    """
    timed = tier_words(given.words, vocabulary.tokeniser)
    rows = [None, *(one.row for one in timed), None]
    sparse = len(timed) < _SPARSE_SHARE * len(words)
    text = "\n".join(["", *(fold(word.spelling) for word in words), ""])
    found = {}
    for part in differences(words, timed):
        quote = "\n".join(["", *(fold(words[n].spelling) for n in part.typed), ""])
        ambiguous = sparse and part.typed.start != part.timed.start and text.count(quote) > 1
        if len(part.typed) != len(part.timed) or ambiguous:
            continue
        for word, place in zip(part.typed, part.timed, strict=True):
            before, own, after = rows[place : place + 3]
            start, end, *_ = given.words[timed[place].row]
            found[word] = (None if own == before else start), (None if own == after else end)
    return found


class _PhoneTier:
    """The phones that the user left, by their places on the tier."""

    def __init__(self, given: Corrections, vocabulary: Vocabulary) -> None:
        self._rows = given.phones
        self._fixed = given.phone_times
        self._from_result = given.from_result
        self._numbers = tuple(vocabulary.number(row.label) for row in given.phones)
        self._times, self._ends = times_of(given.phones), [row.end for row in given.phones]
        self._changed = changed_phones(given.phones) if given.from_result else set()

    def shared_out(self, located: WordTimes, variants: Words) -> dict[int, range]:
        """The phones of each located word. The user may have moved a boundary on one tier only."""
        shares: dict[int, range] = {}
        used, count = 0, len(self._rows)
        for word, (start, end) in sorted(located.items()) if count else ():
            follows = start not in self._times and (not word or word - 1 in shares)
            first, last = used if follows else max(self._cut(start), used), self._cut(end)
            if end not in self._times:
                ends = [
                    first + len(phones)
                    for phones, _ in variants[word]
                    if self._numbers[first : first + len(phones)] == phones
                ]
                last = min(ends or [last], key=lambda place: abs(place - last))
                last = count if word == len(variants) - 1 else last
            if first < count and self._rows[first].start < end:
                last = max(last, first + 1)
            used = max(first, last)
            shares[word] = range(first, used)
        return shares

    def are_users(self, places: range) -> bool:
        """Whether the user has typed one of these phones, or placed a boundary between two."""
        rows = self._rows[places.start : places.stop]
        times = [time for row in rows for time in row[:2]]
        inner = times[1:-1] if self._from_result else times
        return not self._fixed.isdisjoint(inner) or any(r.start in self._changed for r in rows)

    def edges(self, places: range) -> Edges:
        """The start of the first phone and the end of the last, where they are the user's."""
        if not places:
            return None, None
        start, end = self._rows[places[0]].start, self._rows[places[-1]].end
        return (start if start in self._fixed else None), (end if end in self._fixed else None)

    def units(self, word: int, places: range) -> list[Unit]:
        """A word's phones, cut at the user's boundaries."""
        cuts = [
            place
            for place in places[1:]
            if not self._fixed.isdisjoint((self._rows[place - 1].end, self._rows[place].start))
        ]
        return [
            Unit(word, [(self._numbers[first:end], 1.0)], *self.edges(range(first, end)))
            for first, end in pairwise([places.start, *cuts, places.stop])
        ]

    def strays(self, places: range) -> list[Unit]:
        """Of phones outside every word, the user's own; the rest are left from a deleted word."""
        units = self.units(NO_WORD, places) if places else []
        return [unit for unit in units if None not in (unit.start, unit.end)]

    def _cut(self, time: Seconds) -> int:
        """The number of phones before a word's boundary."""
        place = bisect_right(self._ends, time)
        if place == len(self._rows) or time <= self._rows[place].start:
            return place
        start, end, *_ = self._rows[place]
        if (start in self._fixed) != (end in self._fixed):  # it was moved, and the word's was not
            return place + (end in self._fixed)
        return place + (end - time < time - start)


def _spans(units: Sequence[Unit], start: Seconds, end: Seconds) -> list[AnchoredSpan]:
    spans, waiting = [], list[Unit]()

    def cut(time: Seconds | None, more_follows: bool) -> None:
        nonlocal start, waiting
        latest = end - _LEAST_ROOM * more_follows
        if time is not None and start + _LEAST_ROOM * bool(waiting) < time <= latest:
            spans.append(AnchoredSpan(start, time, waiting))
            start, waiting = time, []

    for number, unit in enumerate(units, 1):
        cut(unit.start, True)
        waiting.append(unit)
        cut(unit.end, number < len(units))
    return [*spans, AnchoredSpan(start, end, waiting)] if start < end else spans
