"""One utterance's result beside its reference: edits, boundary errors and segment labels."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.words import fold, is_silence
from phonokern.evaluation.confusion import NOTHING
from phonokern.evaluation.edits import GAP, pair_up
from phonokern.evaluation.found import share_out
from phonokern.evaluation.tokens import tokeniser
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.tiers import parse_tier_name
from phonokern.sme.phone_sets import SILENCE, fold_39

Pairs = list[tuple[str, str]]  # (reference, found), either of which may be NOTHING

MISPLACED_SECONDS = 0.05

_CLOSURES = frozenset(["bcl", "dcl", "gcl", "pcl", "tcl", "kcl"])
_KALDI_CLOSURES = ("cl", "vcl")  # of the 48 classes that systems are often trained on
_SAID_BY_ALL = ("sa1", "sa2")  # TIMIT's two dialect sentences, which are never scored


class Shifts(NamedTuple):
    """Boundary errors in ms, positive where late, out of the `total` that should have one."""

    milliseconds: list[float]
    total: int


@dataclass
class Comparison:
    """A measure is None where the reference, or every result, lacks what it needs."""

    recording: Recording
    utterance: Utterance
    found_words: Sequence[Interval] = field(default=(), repr=False)
    found_phones: Sequence[Interval] = field(default=(), repr=False)
    words: Pairs | None = None
    phones: Pairs | None = None
    segments: Pairs | None = None
    boundaries: Shifts | None = None  # phones paired in order; none if their numbers differ
    matched_boundaries: Shifts | None = None  # only of phones whose labels were found
    word_boundaries: Shifts | None = None  # likewise, but all are missed if no word was found
    wrong: set[Interval] = field(default_factory=set)  # found, but not in the reference
    misplaced: set[Interval] = field(default_factory=set)


def is_timit(recordings: Sequence[Recording]) -> bool:
    labels = {row.label.lower() for r in recordings for one in r.utterances for row in one.phones}
    return "h#" in labels or len(labels & _CLOSURES) > 2


def without_dialect_sentences(recordings: Sequence[Recording]) -> list[Recording]:
    kept = [r for r in recordings if r.name.rpartition("/")[2].lower() not in _SAID_BY_ALL]
    return kept or list(recordings)


def compare(
    recordings: Sequence[Recording],
    results: Mapping[str, Annotation],
    *,
    word_errors: bool = True,
    sclite: bool = False,
) -> list[Comparison]:
    """Compare every utterance. A recording that has no result is compared with an empty one."""
    roles = {parse_tier_name(tier.name).role for found in results.values() for tier in found.tiers}
    has_text = "words" in roles or any(found.text is not None for found in results.values())
    judge = _Judge(_timit_class if is_timit(recordings) else _own_class, tokeniser(), sclite)
    comparisons = []
    for recording in recordings:
        found = results.get(recording.name, Annotation((), 0.0))
        if found.text is not None and not found.tiers:
            recording = _as_one_utterance(recording)
        words, phones = share_out(recording, found, "words"), share_out(recording, found, "phones")
        for utterance, heard, timed in zip(recording.utterances, words, phones, strict=True):
            one = Comparison(recording, utterance, heard or (), timed or ())
            if utterance.text is not None and has_text and word_errors:
                judge.words(one, found.text if heard is None else None)
            if utterance.words and "words" in roles:
                judge.word_times(one)
            if "phones" in roles and any(row.label for row in utterance.phones):
                judge.phones(one, has_result=timed is not None)
            comparisons.append(one)
    return comparisons


@dataclass(frozen=True)
class _Judge:
    phone_class: Callable[[str], str | None]  # None: the phone is not scored
    tokens: Callable[[str], list[str]]
    sclite: bool

    def words(self, one: Comparison, found_text: str | None) -> None:
        said = self._words(one.utterance.text or "")
        # `pau` and `sp` mark pauses, except in a language where they are words.
        rows = [row for row in one.found_words if not is_silence(row.label) or row.label in said]
        heard = [(word, row) for row in rows for word in self._words(row.label)]
        one.words = self._edits(said, self._words(found_text or "") or [word for word, _ in heard])
        verdicts = (pair[0] != pair[1] for pair in one.words if pair[1] != NOTHING)
        one.wrong |= {row for (_, row), wrong in zip(heard, verdicts, strict=False) if wrong}

    def word_times(self, one: Comparison) -> None:
        said, heard = _spoken(one.utterance.words), _spoken(one.found_words)
        shifts = _shifts(said, self._partners(said, heard, fold))
        one.word_boundaries = shifts._replace(total=len(shifts.milliseconds)) if heard else shifts

    def phones(self, one: Comparison, has_result: bool) -> None:
        said, heard = _spoken(one.utterance.phones), _spoken(one.found_phones)
        one.phones = self._edits(self._classes(said), self._classes(heard))
        one.boundaries = _shifts(said, dict(enumerate(heard)) if len(said) == len(heard) else {})
        partners = self._partners(said, heard, lambda label: self.phone_class(label) or label)
        shifts = _shifts(said, partners)
        one.matched_boundaries = shifts._replace(total=len(shifts.milliseconds))
        one.wrong |= set(heard) - set(partners.values())
        one.misplaced = {
            row
            for i, row in partners.items()
            if max(abs(row.start - said[i].start), abs(row.end - said[i].end)) > MISPLACED_SECONDS
        }
        one.segments = self._segments(one, has_result)

    def _words(self, text: str) -> list[str]:
        """Whether a compound is hyphenated is the dictionary's choice, not an error."""
        words = self.tokens(text)
        return words if self.sclite else [part for w in words for part in w.split("-") if part]

    def _segments(self, one: Comparison, has_result: bool) -> Pairs:
        """The label found at the middle of each reference segment."""
        pairs = []
        starts = [row.start for row in one.found_phones]
        for row in one.utterance.phones:
            if (label := self.phone_class(row.label)) is not None:
                middle = (row.start + row.end) / 2
                place = bisect_right(starts, middle) - 1
                covered = place >= 0 and middle < one.found_phones[place].end
                guess = self.phone_class(one.found_phones[place].label if covered else "")
                pairs.append((label, (guess or NOTHING) if has_result else NOTHING))
        return pairs

    def _classes(self, rows: list[Interval]) -> list[str]:
        classes = (self.phone_class(row.label) for row in rows)
        return [label for label in classes if label is not None and label != SILENCE]

    def _edits(self, said: list[str], heard: list[str]) -> Pairs:
        pairs = pair_up(said, heard, self.sclite).tolist()
        return [
            (NOTHING if i == GAP else said[i], NOTHING if j == GAP else heard[j]) for i, j in pairs
        ]

    def _partners(
        self, said: list[Interval], heard: list[Interval], key: Callable[[str], str]
    ) -> dict[int, Interval]:
        """For each reference row whose label was found, the row that has it."""
        left, right = [key(row.label) for row in said], [key(row.label) for row in heard]
        pairs = pair_up(left, right, self.sclite).tolist()
        return {i: heard[j] for i, j in pairs if GAP not in (i, j) and left[i] == right[j]}


def _own_class(label: str) -> str:
    return SILENCE if is_silence(label) else "".join(label.split())


def _timit_class(label: str) -> str | None:
    label = _own_class(label).lower()
    return SILENCE if label in _KALDI_CLOSURES else fold_39(label)


def _spoken(rows: Sequence[Interval]) -> list[Interval]:
    return [row for row in rows if not is_silence(row.label)]


def _shifts(said: list[Interval], partners: dict[int, Interval]) -> Shifts:
    """Every start is a boundary, and so is an end where no other row starts."""
    starts = {row.start for row in said}
    shifts = [found.start - said[i].start for i, found in partners.items()]
    shifts += [
        found.end - said[i].end for i, found in partners.items() if said[i].end not in starts
    ]
    total = len(said) + sum(row.end not in starts for row in said)
    return Shifts([1000 * shift for shift in shifts], total)


def _as_one_utterance(recording: Recording) -> Recording:
    """Plain text has no times by which to share it out."""
    first, *_ = utterances = recording.utterances
    if len(utterances) == 1:
        return recording
    text = " ".join(one.text or "" for one in utterances)
    return replace(recording, utterances=(Utterance(first.speaker, 0.0, recording.duration, text),))
