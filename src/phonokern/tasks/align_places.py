"""Which places of an alignment may be worth opening, why, and how urgently."""

from collections.abc import Iterator
from math import prod
from statistics import fmean

from phonokern.alignment.matching import MISMATCH_BELOW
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
from phonokern.tasks.align_tiers import MOST_EXPLAINING, Timeline, WordDoubts

# A word's doubt assumes one wrong word in eight. Real transcripts have odds this much lower.
_WRONG_ODDS_RATIO = 0.03
_LEAST_RISK = 0.03  # of timing
# What each of these adds to the risk of the words there. In noisy speech a poor match is weak
# evidence, and a wrong transcript shows more in how freely its words move.
_UNTRANSCRIBED_RISK, _UNKNOWN_RISK, _MISMATCH_RISK = 0.1, 0.1, 0.25
_LIKELY = 0.5  # a mismatch with more risk stands for the doubts of timing within it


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
        hiding = {TIMING: likely, UNTRANSCRIBED: likely, WORD: hopeless}.get(kind, [])
        is_hidden = any(_holds(one, row) for one in hiding)
        return is_checked or is_placed or is_hidden

    def check(kind: str, row: Interval, risk: float = 0.0, reason: str = "") -> Check:
        reason = "" if reason and is_settled(kind, row) else reason
        what = kind, row.label, row.confidence or 0.0, reason, round(risk, 3)
        return Check(recording, speaker, row.start, row.end, *what)

    fixed, unknown = given.times, set(timeline.unknown)
    likely, hopeless = list[Interval](), list[Interval]()
    words = dict(zip(timeline.words, timeline.doubts, strict=True))
    checks = [check(BOUNDARY, row) for row in timeline.boundaries]
    for row in timeline.mismatches:
        inside = [_risk(doubts) for word, doubts in words.items() if _holds(row, word)]
        if sum(d.sounds_wrong for w, d in words.items() if _holds(row, w)) > MOST_EXPLAINING:
            hopeless.append(row)
        misfit = 1 - (row.confidence or 0.0) / MISMATCH_BELOW
        risk = _either(fmean(inside or [0]), _MISMATCH_RISK * misfit)
        if risk > _LIKELY or row in hopeless:
            likely.append(row)
            risk = max([risk, *inside])
        checks.append(check(MISMATCH, row, risk, "the transcript does not fit the audio"))
    for word, doubts in words.items():
        is_wrong = doubts.sounds_wrong and word not in unknown
        checks.append(
            check(WORD, word, _risk(doubts), "it does not sound like this word" * is_wrong)
        )
        if word in unknown:
            risk = _either(_risk(doubts), _UNKNOWN_RISK)
            checks.append(check(UNKNOWN, word, risk, "it is not in the dictionary"))
    ends = {word.end: doubts.end for word, doubts in words.items()}
    starts = {word.start: doubts.start for word, doubts in words.items()}
    for row in timeline.untranscribed:
        risk = _either(fmean([ends.get(row.start, 0), starts.get(row.end, 0)]), _UNTRANSCRIBED_RISK)
        checks.append(check(UNTRANSCRIBED, row, risk, "there is sound that the transcript lacks"))
    unlisted = [(w, d) for w, d in words.items() if not (d.sounds_wrong or w in unknown)]
    checks += [check(TIMING, *place) for place in _timing_places(unlisted)]
    return checks + [check(PHONE, row) for row in timeline.phones]


def _timing_places(
    words: list[tuple[Interval, WordDoubts]],
) -> Iterator[tuple[Interval, float, str]]:
    """Two words make one place if the boundary between them is the worse edge of both."""
    waiting = words[::-1]
    while waiting:
        word, doubts = waiting.pop()
        edge = "start" if doubts.start > doubts.end else "end"
        risk, reason = _risk(doubts), f"its {edge} may be far out"
        if waiting and edge == "end":
            after, own = waiting[-1]
            if after.start == word.end and own.start >= own.end:
                waiting.pop()
                word = Interval(word.start, after.end, f"{word.label} | {after.label}")
                risk, reason = (risk + _risk(own)) / 2, "the boundary between them may be far out"
        if risk >= _LEAST_RISK:
            yield word._replace(confidence=round(1 - risk, 3)), risk, reason


def _holds(stretch: Interval, row: Interval) -> bool:
    return stretch.start <= row.start < stretch.end


def _risk(doubts: WordDoubts) -> float:
    odds = _WRONG_ODDS_RATIO * doubts.wrong
    return _either(doubts.start, doubts.end, odds / (odds + 1 - doubts.wrong))


def _either(*probabilities: float) -> float:
    return 1 - prod(1 - one for one in probabilities)
