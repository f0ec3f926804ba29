"""The places worth opening, ranked: against a reference, or else by the model's confidence."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from phonokern.core.types import Seconds
from phonokern.corpus.words import is_silence
from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.figures import is_alignment
from phonokern.evaluation.metrics import edit_counts
from phonokern.formats.records import Interval

LOW_CONFIDENCE = 0.5
_WORDS_NAMED = 6
_USUAL_WORD: Seconds = 0.3
_LONGEST_PLACE: Seconds = 3.0


class Place(NamedTuple):
    """A stretch of a recording that deserves a look.

    Attributes
    ----------
    recording : str
        The recording's name.
    start, end : float
        In seconds from the start of the recording.
    label : str
        What the result has there.
    reason : str
        Why it is listed.
    speaker : str
        Whose speech it is.
    """

    recording: str
    start: Seconds
    end: Seconds
    label: str
    reason: str
    speaker: str


def ranked_places(comparisons: Sequence[Comparison]) -> list[Place]:
    """Find the places to look at.

    Parameters
    ----------
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.

    Returns
    -------
    list of Place
        First the errors against the reference, by the seconds that are wrong. Then, for utterances
        without a reference, the words of low confidence, from the lowest.
    """
    aligned = is_alignment(comparisons)
    errors = [found for one in comparisons for found in _errors(one, aligned)]
    doubts = [found for one in comparisons if not _is_scored(one) for found in _doubts(one)]
    return [place for found in (errors, doubts) for _, place in sorted(found, key=lambda f: -f[0])]


def is_doubtful(row: Interval) -> bool:
    """Whether `row` is speech with a confidence under `LOW_CONFIDENCE`."""
    is_low = row.confidence is not None and row.confidence < LOW_CONFIDENCE
    return is_low and not is_silence(row.label)


def _is_scored(one: Comparison) -> bool:
    return bool(one.words or one.phones or one.word_boundaries)


def _errors(one: Comparison, aligned: bool) -> Iterator[tuple[Seconds, Place]]:
    name, speaker = one.recording.name, one.recording.local_name(one.utterance.speaker)
    for rows in _touching(list(one.misplaced)):
        row = max(rows, key=one.misplaced.__getitem__)
        seconds = one.misplaced[row]
        yield seconds, Place(name, *row[:3], f"a boundary is {1000 * seconds:,.0f} ms off", speaker)
    if one.words is None and aligned:
        return
    unit, labels = ("word", one.hypothesis_words) if one.words else ("phone", one.hypothesis_phones)
    runs = [list(run) for wrong, run in groupby(labels, one.wrong.__contains__) if wrong]
    for run in runs:
        text = " ".join(row.label for row in run[:_WORDS_NAMED]) + " …" * (len(run) > _WORDS_NAMED)
        reason = f"{len(run):,} wrong {unit}{'s' * (len(run) > 1)}"
        place = Place(name, run[0].start, run[-1].end, text, reason, speaker)
        yield sum(row.end - row.start for row in run), place
    if one.words and not runs and (edits := sum(edit_counts(one.words)[1:])):
        whole = one.utterance.start, one.utterance.start
        reason = f"{edits:,} word(s) missed or wrong"
        yield _USUAL_WORD * edits, Place(name, *whole, "", reason, speaker)


def _touching(rows: list[Interval]) -> list[list[Interval]]:
    """The two sides of a boundary are misplaced together, as are a word and its first phone."""
    groups: list[list[Interval]] = []
    end = -float("inf")
    for row in sorted(rows, key=lambda row: (row.start, -row.end)):
        if row.start > end or row.start - groups[-1][0].start > _LONGEST_PLACE:
            groups.append([])
        groups[-1].append(row)
        end = max(end, row.end)
    return groups


def _doubts(one: Comparison) -> Iterator[tuple[float, Place]]:
    for row in one.hypothesis_words or one.hypothesis_phones:
        if row.confidence is not None and is_doubtful(row):
            reason = f"confidence {row.confidence:.2f}"
            yield (
                -row.confidence,
                Place(
                    one.recording.name,
                    *row[:3],
                    reason,
                    one.recording.local_name(one.utterance.speaker),
                ),
            )
