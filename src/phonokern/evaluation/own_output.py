"""Keeps phonokern's own output out of a reference, where it would score as perfect."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from phonokern.core.errors import Problem
from phonokern.corpus.corrections import CHECKED_TIER, times_of
from phonokern.corpus.records import Corpus, Corrections, Recording, Utterance
from phonokern.evaluation.result_files import is_result
from phonokern.evaluation.tokens import WordSplitter
from phonokern.formats.records import Interval
from phonokern.formats.watermark import began_word

_ADVICE = f"mark what you have found right on a tier named {CHECKED_TIER}"


def without_own_output(reference: Corpus) -> tuple[Corpus, list[str]]:
    """Keep only what a person typed, placed or checked.

    Parameters
    ----------
    reference : Corpus
        From `read_reference`.

    Returns
    -------
    corpus : Corpus
        Without the recordings whose labels are all ours; each is among its problems.
    notes : list of str
        Sentences on the times that were left out of the others.
    """
    recordings, problems, untimed = [], [], []
    for recording in reference.recordings:
        has_own_words = _has_own_words(recording)
        kept = [part for one in recording.utterances for part in _users(one, has_own_words)]
        if not kept:
            cause = f"is phonokern's own uncorrected output, so it is no reference; {_ADVICE}"
            problems.append(Problem(recording.utterances[0].source or recording.path, cause))
            continue
        recordings.append(replace(recording, utterances=tuple(kept)))
        if any(one.corrections and not (one.words or one.phones) for one in kept):
            untimed.append(recording.name)
    note = (
        f"In {len(untimed):,} recording(s) of the reference, such as {''.join(untimed[:1])}, some "
        f"times are phonokern's own, so only the words are scored there; {_ADVICE}."
    )
    return reference.keeping(recordings, problems), [note] if untimed else []


def _has_own_words(recording: Recording) -> bool:
    """Whether the transcript is a result in which the user has changed no word."""
    sources = {one.source for one in recording.utterances}
    if all(path and is_result(path) for path in sources):
        return True
    from_tiers = [(one, one.corrections) for one in recording.utterances if one.corrections]
    if not from_tiers or any(one.source != one.times_source for one, _ in from_tiers):
        return False
    tokens = WordSplitter()
    for one, tiers in from_tiers:
        if tokens(one.text or "") != tokens(" ".join(word.label for word in tiers.words)):
            return False
    unchanged = [found for _, tiers in from_tiers for found in _unchanged_words(tiers)]
    return all(unchanged) or not any(unchanged)  # rounded times tell nothing of their words


def _unchanged_words(tiers: Corrections) -> Iterator[bool]:
    for before, word in pairwise([Interval(0, 0, ""), *tiers.words]):
        if word.start > 0 and word.start not in tiers.word_times:
            yield any(began_word(word.start, label, word.label) for label in (before.label, ""))


def _users(one: Utterance, has_own_words: bool) -> list[Utterance]:
    """The parts of an utterance that can serve as a reference."""
    if (tiers := one.corrections) is None:
        return [] if has_own_words else [one]
    inner = {time for time in times_of(tiers.phones) if one.start < time < one.end}
    if one.phones and inner <= tiers.phone_times:
        return [one]
    if parts := [part for stretch in tiers.checked if (part := _checked(one, tiers, stretch))]:
        return parts
    return [replace(one, words=(), phones=())] if one.text and not has_own_words else []


def _checked(one: Utterance, tiers: Corrections, stretch: Interval) -> Utterance | None:
    def within(rows: Sequence[Interval], start: float, end: float) -> tuple[Interval, ...]:
        first, last = (bisect_left(rows, (time,)) for time in (start, end))
        return tuple(row for row in rows[first:last] if row.end <= end)

    start, end = max(stretch.start, one.start), min(stretch.end, one.end)
    words = within(tiers.words, start, end)
    if not (rows := words or within(tiers.phones, start, end)):
        return None
    if rows[0] != (tiers.words or tiers.phones)[0]:
        start = rows[0].start  # or half of the word before would count as an insertion
    if rows[-1] != (tiers.words or tiers.phones)[-1]:
        end = rows[-1].end
    text = " ".join(word.label for word in words) or None
    phones = within(tiers.phones, start, end)
    return replace(one, start=start, end=end, text=text, words=words, phones=phones)
