"""What a tier's labels look like, and how its times lie against those of others."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median

from phonokern.core.types import Seconds
from phonokern.corpus.words import UNSPACED, fold, is_noise, is_silence
from phonokern.formats.records import Interval, Role, Tier

_SAME_TIME: Seconds = 0.05
_LONGEST_PHONE: Seconds = 0.25
# In a script without spaces, a label that is longer than both of these is a sentence.
_LONGEST_WORD: Seconds = 1.0
_MOST_WORD_SIGNS = 4


def infer_role(tier: Tier, text: str | None = None) -> Role:
    """Infer what an unnamed tier holds, from the spelling and duration of its labels.

    Parameters
    ----------
    tier : Tier
        The tier.
    text : str, optional
        The recording's transcript. Labels that are words of it make a word tier.

    Returns
    -------
    {"phones", "words", "utterances", "notes"}
        The role; "notes" for a point tier or one with nothing to go by.
    """
    rows = spoken(tier.intervals) or tier.blanks
    if not rows or tier.points:
        return "notes"
    if any(" " in row.label for row in rows):
        return "utterances"
    if (
        text
        and are_words_of((row.label for row in rows), text)
        and len(rows) < 1.5 * len(text.split())
    ):
        return "words"
    length = median(row.end - row.start for row in rows)
    pauses = [after.start - row.end for row, after in pairwise(rows)]
    if length > 1.5 or median(pauses or [0]) > 0.3:
        return "utterances"
    short = sum(_letters(row.label) <= 2 for row in rows) >= 0.75 * len(rows)
    ideographic = any(row.label > "\u2e80" for row in rows)
    may_be_phones = length < _LONGEST_PHONE and short and not ideographic
    return "phones" if length < 0.11 or may_be_phones else "words"


def spoken(rows: Iterable[Interval]) -> list[Interval]:
    """The `rows` that are not silence."""
    return [row for row in rows if not is_silence(row.label)]


def text_of(rows: Iterable[Interval]) -> str:
    """The labels of `rows`, without silences, joined by spaces."""
    return " ".join(row.label for row in spoken(rows))


def share_of_phrases(tier: Tier, words: int = 2) -> float:
    """The share of the labels of `tier` that have at least so many `words`, spaced or not."""

    def is_phrase(row: Interval) -> bool:
        is_long = row.end - row.start > _LONGEST_WORD
        is_unspaced = is_long and len(UNSPACED.findall(row.label)) > _MOST_WORD_SIGNS
        return is_unspaced or len(row.label.split()) >= words

    rows = [row for row in spoken(tier.intervals) if not is_noise(row.label)]
    return sum(map(is_phrase, rows)) / max(len(rows), 1)


def are_longer_than_phones(rows: Sequence[Interval]) -> bool:
    """Whether most of the `rows` have more letters than a phone has, and last longer too."""
    long = (row.end - row.start > _LONGEST_PHONE and _letters(row.label) > 2 for row in rows)
    return 2 * sum(long) > len(rows)


def holds_identifiers(tier: Tier) -> bool:
    """Whether `tier` numbers its intervals, as in `story.001`, `story.002`."""
    labels = [row.label for row in tier.intervals]
    stems = {label.rstrip("0123456789.") for label in labels}
    numbered = bool(labels) and all(label[-1].isdigit() for label in labels)
    return numbered and len(stems) == 1 and len(set(labels)) == len(labels)


def is_contiguous(tier: Tier) -> bool:
    """Whether `tier` has three labels or more, most of which touch their neighbours."""
    rows = tier.intervals
    joined = sum(row.end == after.start for row, after in pairwise(rows))
    return len(rows) >= 3 and joined >= 0.7 * (len(rows) - 1)


def are_words_of(words: Iterable[str], text: str) -> bool:
    """Whether most of the `words` occur in `text`, whatever their case and punctuation."""

    def bare(word: str) -> str:
        return "".join(filter(str.isalnum, fold(word)))

    typed, labels = set(map(bare, text.split())), list(map(bare, words))
    return sum(label in typed for label in labels) >= 0.7 * len(labels) > 0


def joined_runs(rows: Iterable[Interval], pause: Seconds = 0.0) -> list[Interval]:
    """Join the `rows` that are no more than `pause` seconds apart, and their labels too."""
    runs: list[list[Interval]] = []
    ends: list[Seconds] = []
    for row in sorted(rows, key=lambda row: row.start):
        if runs and row.start - ends[-1] <= pause:
            runs[-1].append(row)
            ends[-1] = max(ends[-1], row.end)
        else:
            runs.append([row])
            ends.append(row.end)
    return [Interval(run[0].start, end, text_of(run)) for run, end in zip(runs, ends, strict=True)]


def inside(rows: Iterable[Interval], others: Iterable[Interval]) -> list[Interval]:
    """The `rows` whose middle lies in one of the `others`."""
    edges = [time for run in joined_runs(others) for time in run[:2]]
    return [row for row in rows if bisect_right(edges, (row.start + row.end) / 2) % 2]


def apart_from(rows: Iterable[Interval], others: Iterable[Interval]) -> list[Interval]:
    """The `rows` that overlap none of the `others`."""
    runs = joined_runs(others)
    ends = [run.end for run in runs]
    following = ((row, bisect_right(ends, row.start)) for row in rows)
    return [row for row, n in following if n == len(runs) or runs[n].start >= row.end]


def share_inside(rows: Sequence[Interval], others: Iterable[Interval]) -> float:
    """The share of the `rows` whose middle lies in one of the `others`."""
    return len(inside(rows, others)) / max(len(rows), 1)


def share_coinciding(rows: Sequence[Interval], others: Iterable[Interval]) -> float:
    """The share of the `rows` that start and end as one of the `others` does."""
    spans = sorted(row[:2] for row in others)
    starts = [start for start, _ in spans]

    def coincides(row: Interval) -> bool:
        first = bisect_left(starts, row.start - _SAME_TIME)
        return any(
            abs(start - row.start) <= _SAME_TIME and abs(end - row.end) <= _SAME_TIME
            for start, end in spans[first : first + 8]
        )

    return sum(map(coincides, rows)) / max(len(rows), 1)


def _letters(label: str) -> int:
    """Latin and IPA letters, without diacritics. A CJK character is a syllable, so it is two."""
    return sum(2 if c > "\u2e80" else c.isalpha() and c < "\u02b0" for c in label)
