"""Which places of an alignment are worth opening, why, and how urgently."""

from collections.abc import Iterator

from phonokern.corpus.records import Corrections
from phonokern.formats.records import Interval
from phonokern.tasks.align_checks import (
    BOUNDARY,
    MISMATCH,
    PHONE,
    UNKNOWN,
    UNTRANSCRIBED,
    WORD,
    Check,
)
from phonokern.tasks.align_tiers import Timeline

_REASONS = {
    MISMATCH: "the transcript does not fit the audio",
    UNTRANSCRIBED: "there is sound that the transcript lacks",
    UNKNOWN: "the word is not in the dictionary",
    WORD: "the audio does not sound like this word",
    BOUNDARY: "the boundary may be far out",
}


def checks_of(timeline: Timeline, given: Corrections, recording: str, speaker: str) -> list[Check]:
    """List every confidence of an utterance, and give the places worth opening a reason.

    Parameters
    ----------
    timeline : Timeline
        The utterance's alignment.
    given : Corrections
        The user's tiers. What the user has placed or checked is not worth opening.
    recording, speaker : str
        Their names.

    Returns
    -------
    list of Check
    """
    risks = {(kind, row): risk for kind, row, risk in _places(timeline)}
    fixed = given.times

    def check(kind: str, row: Interval) -> Check:
        found = Check(
            recording, speaker, row.start, row.end, kind, row.label, row.confidence or 0.0
        )
        is_checked = any(one.start <= row.start and row.end <= one.end for one in given.checked)
        is_fixed = kind != MISMATCH and row.start in fixed and row.end in fixed
        if (kind, row) not in risks or is_checked or is_fixed:
            return found
        return found._replace(reason=_REASONS[kind], risk=round(risks[kind, row], 3))

    kinds = {
        MISMATCH: timeline.mismatches,
        UNTRANSCRIBED: timeline.untranscribed,
        BOUNDARY: timeline.boundaries,
        WORD: timeline.words,
        UNKNOWN: timeline.unknown,
        PHONE: timeline.phones,
    }
    return [check(kind, row) for kind, rows in kinds.items() for row in rows]


def _places(timeline: Timeline) -> Iterator[tuple[str, Interval, float]]:
    def is_hidden(row: Interval) -> bool:
        return any(wrong.start <= row.start <= wrong.end for wrong in timeline.mismatches)

    yield from ((MISMATCH, row, 1.0) for row in timeline.mismatches)
    yield from ((UNKNOWN, row, 0.9) for row in timeline.unknown)
    yield from ((UNTRANSCRIBED, row, 0.95) for row in timeline.untranscribed if not is_hidden(row))
    for row in set(timeline.words) - set(timeline.unknown):
        if (confidence := row.confidence or 0.0) < 0.5 and not is_hidden(row):
            yield WORD, row, 0.8 - confidence
