"""One utterance's result beside its reference: edits, boundary errors and segment labels."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.tier_content import spoken
from phonokern.corpus.words import fold, is_silence
from phonokern.evaluation.confusion import NOTHING
from phonokern.evaluation.edits import GAP, align_tokens
from phonokern.evaluation.hypotheses import split_by_utterance
from phonokern.evaluation.phone_classes import PhoneClass, phone_classes
from phonokern.evaluation.tokens import WordSplitter
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.tiers import parse_tier_name
from phonokern.sme.phone_sets import SILENCE

Pairs = list[tuple[str, str]]  # (reference, hypothesis), either of which may be NOTHING

MISPLACED_SECONDS = 0.05

_DIALECT_SENTENCES = ("sa1", "sa2")  # TIMIT's two dialect sentences, which are never scored


class BoundaryOffsets(NamedTuple):
    """The boundary errors of one utterance.

    Attributes
    ----------
    milliseconds : list of float
        Hypothesis time minus reference time for each paired boundary, so positive where late.
    total : int
        The number of boundaries that count, including those that could not be paired.
    unmatched : int
        The number of further boundaries, which do not count as their labels were not found.
    """

    milliseconds: list[float]
    total: int
    unmatched: int = 0


@dataclass
class Comparison:
    """One utterance's hypothesis beside its reference.

    A measure is None where the reference, or every hypothesis, lacks what it needs.

    Attributes
    ----------
    recording : Recording
        The reference's recording.
    utterance : Utterance
        The reference's utterance within it.
    hypothesis_words : sequence of Interval
        The system's words in this utterance.
    hypothesis_phones : sequence of Interval
        The system's phones in this utterance.
    words : Pairs, optional
        The aligned (reference, hypothesis) words.
    phones : Pairs, optional
        The aligned (reference, hypothesis) phones, without silence.
    segments : Pairs, optional
        Each reference phone, with the hypothesis label at its middle.
    boundaries : BoundaryOffsets, optional
        With phones paired in order. None are paired if the numbers of phones differ.
    matched_boundaries : BoundaryOffsets, optional
        Of the correctly recognised phones. All count as missed if the hypothesis has no phones.
    word_boundaries : BoundaryOffsets, optional
        Of the correctly recognised words. All count as missed if the hypothesis has no words.
    wrong : set[Interval]
        The hypothesis intervals that are substitutions or insertions.
    misplaced : dict[Interval, float]
        The correct words and phones that have a boundary over `MISPLACED_SECONDS` off, and by how
        many seconds.
    """

    recording: Recording
    utterance: Utterance
    hypothesis_words: Sequence[Interval] = field(default=(), repr=False)
    hypothesis_phones: Sequence[Interval] = field(default=(), repr=False)
    words: Pairs | None = None
    phones: Pairs | None = None
    segments: Pairs | None = None
    boundaries: BoundaryOffsets | None = None
    matched_boundaries: BoundaryOffsets | None = None
    word_boundaries: BoundaryOffsets | None = None
    wrong: set[Interval] = field(default_factory=set)
    misplaced: dict[Interval, float] = field(default_factory=dict)


def without_dialect_sentences(recordings: Sequence[Recording]) -> list[Recording]:
    """Leave out sa1 and sa2, which every TIMIT speaker reads.

    Parameters
    ----------
    recordings : sequence of Recording
        The reference's recordings.

    Returns
    -------
    list of Recording
        The other recordings, or all of them if there are no others.
    """
    kept = [r for r in recordings if r.name.rpartition("/")[2].lower() not in _DIALECT_SENTENCES]
    return kept or list(recordings)


def compare(
    recordings: Sequence[Recording],
    results: Mapping[str, Annotation],
    *,
    word_errors: bool = True,
    sclite: bool = False,
    phone_class: PhoneClass | None = None,
) -> list[Comparison]:
    """Compare every utterance of the reference with its hypothesis.

    Parameters
    ----------
    recordings : sequence of Recording
        The reference's recordings.
    results : Mapping[str, Annotation]
        The hypotheses by recording name. A recording that has none is compared with an empty one.
    word_errors : bool, default=True
        Whether to count word errors, which mean nothing for an aligner.
    sclite : bool, default=False
        Align with sclite's weights and keep hyphens, so that the counts equal sclite's.
    phone_class : callable, optional
        From `phone_classes`; by default, that of `recordings` with no map.

    Returns
    -------
    list of Comparison
        One for each utterance, in order. A recording whose hypothesis is plain text counts as one
        utterance.
    """
    roles = {
        parse_tier_name(tier.name).role for result in results.values() for tier in result.tiers
    }
    has_text = "words" in roles or any(result.text is not None for result in results.values())
    comparer = _Comparer(phone_class or phone_classes(recordings), WordSplitter(), sclite)
    comparisons = []
    for recording in recordings:
        result = results.get(recording.name, Annotation((), 0.0))
        if result.text is not None and not result.tiers:
            recording = _as_one_utterance(recording)
        words = split_by_utterance(recording, result, "words")
        phones = split_by_utterance(recording, result, "phones")
        for utterance, own_words, own_phones in zip(
            recording.utterances, words, phones, strict=True
        ):
            comparison = Comparison(recording, utterance, own_words or (), own_phones or ())
            if utterance.text is not None and has_text and word_errors:
                comparer.words(comparison, result.text if own_words is None else None)
            if utterance.words and "words" in roles:
                comparer.word_times(comparison)
            if "phones" in roles and any(row.label for row in utterance.phones):
                comparer.phones(comparison, has_result=own_phones is not None)
            comparisons.append(comparison)
    return comparisons


@dataclass(frozen=True)
class _Comparer:
    phone_class: PhoneClass
    splitter: WordSplitter
    sclite: bool

    def words(self, one: Comparison, hypothesis_text: str | None) -> None:
        reference = one.utterance.text or ""
        words_of = partial(self.splitter.scored, reference=reference, keep_hyphens=self.sclite)
        ref = words_of(reference)
        # `pau` and `sp` mark pauses, except in a language where they are words.
        said = set(ref)
        rows = [r for r in one.hypothesis_words if not is_silence(r.label) or r.label in said]
        hyp = [(word, row) for row in rows for word in words_of(row.label)]
        one.words = self._edits(ref, words_of(hypothesis_text or "") or [word for word, _ in hyp])
        is_error = (pair[0] != pair[1] for pair in one.words if pair[1] != NOTHING)
        one.wrong |= {row for (_, row), wrong in zip(hyp, is_error, strict=False) if wrong}

    def word_times(self, one: Comparison) -> None:
        ref, hyp = (spoken(one.utterance.words), spoken(one.hypothesis_words))
        matches = self._matches(ref, hyp, fold)
        one.word_boundaries = _matched_offsets(ref, matches, bool(hyp))
        one.misplaced |= _misplaced(ref, matches)

    def phones(self, one: Comparison, has_result: bool) -> None:
        ref, hyp = (spoken(one.utterance.phones), spoken(one.hypothesis_phones))
        one.phones = self._edits(self._classes(ref), self._classes(hyp))
        one.boundaries = _offsets(ref, dict(enumerate(hyp)) if len(ref) == len(hyp) else {})
        matches = self._matches(ref, hyp, lambda label: self.phone_class(label) or label)
        one.matched_boundaries = _matched_offsets(ref, matches, bool(hyp))
        scored = (row for row in hyp if self.phone_class(row.label) not in (None, SILENCE))
        one.wrong |= set(scored) - set(matches.values())
        one.misplaced |= _misplaced(ref, matches)
        one.segments = self._segments(one, has_result)

    def _segments(self, one: Comparison, has_result: bool) -> Pairs:
        """The hypothesis label at the middle of each reference segment."""
        pairs = []
        starts = [row.start for row in one.hypothesis_phones]
        for row in one.utterance.phones:
            if (label := self.phone_class(row.label)) is not None:
                middle = (row.start + row.end) / 2
                place = bisect_right(starts, middle) - 1
                covered = place >= 0 and middle < one.hypothesis_phones[place].end
                predicted = self.phone_class(one.hypothesis_phones[place].label if covered else "")
                pairs.append((label, (predicted or NOTHING) if has_result else NOTHING))
        return pairs

    def _classes(self, rows: list[Interval]) -> list[str]:
        classes = (self.phone_class(row.label) for row in rows)
        return [label for label in classes if label is not None and label != SILENCE]

    def _edits(self, ref: list[str], hyp: list[str]) -> Pairs:
        pairs = align_tokens(ref, hyp, self.sclite).tolist()
        return [
            (NOTHING if i == GAP else ref[i], NOTHING if j == GAP else hyp[j]) for i, j in pairs
        ]

    def _matches(
        self, ref: list[Interval], hyp: list[Interval], key: Callable[[str], str]
    ) -> dict[int, Interval]:
        """Map each correctly recognised reference interval's index to its hypothesis interval."""
        left, right = [key(row.label) for row in ref], [key(row.label) for row in hyp]
        pairs = align_tokens(left, right, self.sclite).tolist()
        return {i: hyp[j] for i, j in pairs if GAP not in (i, j) and left[i] == right[j]}


def _offsets(ref: list[Interval], matches: dict[int, Interval]) -> BoundaryOffsets:
    """Offsets of the matched boundaries: every start, and each end where no interval starts."""
    starts = {row.start for row in ref}
    offsets = [row.start - ref[i].start for i, row in matches.items()]
    offsets += [row.end - ref[i].end for i, row in matches.items() if ref[i].end not in starts]
    total = len(ref) + sum(row.end not in starts for row in ref)
    return BoundaryOffsets([1000 * offset for offset in offsets], total)


def _matched_offsets(
    ref: list[Interval], matches: dict[int, Interval], has_hypothesis: bool
) -> BoundaryOffsets:
    milliseconds, total, _ = _offsets(ref, matches)
    counted = len(milliseconds) if has_hypothesis else total
    return BoundaryOffsets(milliseconds, counted, total - counted)


def _misplaced(ref: list[Interval], matches: dict[int, Interval]) -> dict[Interval, float]:
    return {
        row: seconds
        for i, row in matches.items()
        if (seconds := max(abs(row.start - ref[i].start), abs(row.end - ref[i].end)))
        > MISPLACED_SECONDS + 1e-9
    }


def _as_one_utterance(recording: Recording) -> Recording:
    """Join the utterances, as a plain-text hypothesis has no times by which to split it."""
    first, *_ = utterances = recording.utterances
    if len(utterances) == 1:
        return recording
    text = " ".join(one.text or "" for one in utterances)
    return replace(recording, utterances=(Utterance(first.speaker, 0.0, recording.duration, text),))
