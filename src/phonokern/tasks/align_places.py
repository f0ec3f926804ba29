"""Which places of an alignment may be worth opening, why, and how urgently."""

from collections.abc import Iterator
from math import prod
from statistics import fmean

from phonokern.corpus.records import Corrections
from phonokern.formats.records import Interval
from phonokern.tasks.align_checks import (
    BOUNDARY,
    MISMATCH,
    PHONE,
    TIMING,
    UNKNOWN,
    UNTRANSCRIBED,
    WORD,
    Check,
)
from phonokern.tasks.align_tiers import Timeline

_WRONG_BELOW = 0.5  # a word with less confidence is listed
# A word's confidence assumes one wrong word in eight. Transcripts have odds this much lower.
_WRONG_ODDS_RATIO = 0.03
_MOST_EXPLAINING = 2
_LEAST_RISK = 0.05  # of timing
_UNTRANSCRIBED_RISK = _UNKNOWN_RISK = 0.1  # added to that of the words there


def checks_of(timeline: Timeline, given: Corrections, recording: str, speaker: str) -> list[Check]:
    """List every confidence of an utterance, and give each doubtful place one row with a reason.

    Parameters
    ----------
    timeline : Timeline
        The utterance's alignment.
    given : Corrections
        The user's tiers. What the user has placed or checked is not doubtful.
    recording, speaker : str
        Their names.

    Returns
    -------
    list of Check
    """

    def is_settled(kind: str, row: Interval) -> bool:
        is_checked = any(one.start <= row.start and row.end <= one.end for one in given.checked)
        is_placed = kind != MISMATCH and row.start in fixed and row.end in fixed
        hiding = hopeless if kind == WORD else timeline.mismatches
        is_hidden = kind not in (MISMATCH, UNKNOWN) and any(_holds(one, row) for one in hiding)
        return is_checked or is_placed or is_hidden

    def check(kind: str, row: Interval, risk: float = 0.0, reason: str = "") -> Check:
        reason = "" if reason and is_settled(kind, row) else reason
        what = kind, row.label, row.confidence or 0.0, reason, round(risk, 3)
        return Check(recording, speaker, row.start, row.end, *what)

    fixed, words, unknown = given.times, timeline.words, set(timeline.unknown)
    risks = [
        _either(*own, _wrong(word)) for word, own in zip(words, timeline.edge_risks, strict=True)
    ]
    wrong = [word for word in words if (word.confidence or 0.0) < _WRONG_BELOW]
    # A mismatch stands for all that is in it, unless a word or two explain it.
    hopeless = [
        one
        for one in timeline.mismatches
        if sum(_holds(one, word) for word in wrong) > _MOST_EXPLAINING
    ]
    checks = [check(BOUNDARY, row) for row in timeline.boundaries]
    explained = set()  # the words that have a row for another reason than timing
    for row in timeline.mismatches:
        reason = "the transcript does not fit the audio"
        checks.append(check(MISMATCH, row, 1 - (row.confidence or 0.0), reason))
    for word, risk in zip(words, risks, strict=True):
        is_wrong = (word.confidence or 0.0) < _WRONG_BELOW and word not in unknown
        checks.append(check(WORD, word, risk, "it does not sound like this word" * is_wrong))
        if word in unknown:
            reason = "it is not in the dictionary"
            checks.append(check(UNKNOWN, word, _either(risk, _UNKNOWN_RISK), reason))
        if is_wrong or word in unknown:
            explained.add(word)
    ends = {word.end: own[1] for word, own in zip(words, timeline.edge_risks, strict=True)}
    starts = {word.start: own[0] for word, own in zip(words, timeline.edge_risks, strict=True)}
    for row in timeline.untranscribed:
        risk = _either(fmean([ends.get(row.start, 0), starts.get(row.end, 0)]), _UNTRANSCRIBED_RISK)
        checks.append(check(UNTRANSCRIBED, row, risk, "there is sound that the transcript lacks"))
    checks += [check(TIMING, *place) for place in _timing_places(timeline, risks, explained)]
    return checks + [check(PHONE, row) for row in timeline.phones]


def _timing_places(
    timeline: Timeline, risks: list[float], explained: set[Interval]
) -> Iterator[tuple[Interval, float, str]]:
    """Two words make one place if the boundary between them is the worse edge of both."""
    words, edges, place = timeline.words, timeline.edge_risks, 0
    while place < len(words):
        word, (start, end), count = words[place], edges[place], 1
        if word not in explained:
            reason = f"its {'start' if start > end else 'end'} may be far out"
            after = words[place + 1 : place + 2]
            joins = after and after[0].start == word.end and after[0] not in explained
            if joins and end >= start and edges[place + 1][0] >= edges[place + 1][1]:
                word = Interval(word.start, after[0].end, f"{word.label} | {after[0].label}")
                reason, count = "the boundary between them may be far out", 2
            if (risk := fmean(risks[place : place + count])) >= _LEAST_RISK:
                yield word._replace(confidence=round(1 - risk, 3)), risk, reason
        place += count


def _holds(stretch: Interval, row: Interval) -> bool:
    return stretch.start <= row.start < stretch.end


def _wrong(word: Interval) -> float:
    doubt = _WRONG_ODDS_RATIO * (1 - (confidence := word.confidence or 0.0))
    return doubt / (doubt + confidence)


def _either(*probabilities: float) -> float:
    return 1 - prod(1 - one for one in probabilities)
