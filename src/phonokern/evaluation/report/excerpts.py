"""Choosing the utterances most worth a look, and laying out their tiers."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.types import Seconds
from phonokern.corpus.words import is_silence
from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.figures import count_within, edit_counts
from phonokern.evaluation.references import has_audio
from phonokern.evaluation.report.media import Media, media
from phonokern.formats.records import Interval

# Together these keep the page under 20 MB.
_MOST_EXCERPTS = 16
_LONGEST_SECONDS = 8.0
_MOST_CELLS = 300

_DOUBTFUL = 0.5
_MARGIN_SECONDS = 0.2


class Cell(NamedTuple):
    start: Seconds  # from the start of the excerpt
    end: Seconds
    label: str
    mark: str
    confidence: float | None


class Excerpt(NamedTuple):
    name: str
    speaker: str
    verdict: str
    start: Seconds
    seconds: Seconds
    tiers: dict[str, list[Cell]]
    transcript: str | None  # only where the reference has no word times to show
    media: Media | None
    fault: str  # why there is no audio


def confidences(one: Comparison) -> list[float]:
    """Those of the phones, or else of the words."""
    for rows in (one.found_phones, one.found_words):
        spoken = (row for row in rows if not is_silence(row.label))
        if values := [row.confidence for row in spoken if row.confidence is not None]:
            return values
    return []


def galleries(found: Sequence[Comparison]) -> dict[str, list[Excerpt]]:
    """The worst of the utterances that have a reference, and the least certain of the others."""
    judged = [one for one in found if _faults(one)]
    rated = [one for one in found if not _faults(one) and confidences(one)]
    ranked = {
        "Worst recordings": sorted(judged, key=_badness, reverse=True),
        "Least certain recordings": sorted(rated, key=lambda one: fmean(confidences(one))),
    }
    ranked = {title: own for title, own in ranked.items() if own}
    ranked = ranked or {"Some recordings": list(found[:: max(1, len(found) // _MOST_EXCERPTS)])}
    each = _MOST_EXCERPTS // len(ranked)
    return {title: list(map(_excerpt, own[:each])) for title, own in ranked.items() if own}


def _faults(one: Comparison) -> dict[str, tuple[int, int]]:
    """How many things of each kind are wrong, and out of how many."""
    faults = {}
    for kind, pairs in (("word errors", one.words), ("phone errors", one.phones)):
        if pairs:
            total, *edits = edit_counts(pairs)
            faults[kind] = sum(edits), total
    if (shifts := one.matched_boundaries or one.word_boundaries) and shifts.total:
        faults["boundaries over 20 ms off"] = shifts.total - count_within(shifts, 20), shifts.total
    return faults


def _badness(one: Comparison) -> float:
    # The constant keeps one slip in a single word from outranking a sentence gone astray.
    return sum(wrong / (total + 3) for wrong, total in _faults(one).values())


def _excerpt(one: Comparison) -> Excerpt:
    start, end = _window(one)
    sound, fault = None, "The reference has no audio."
    if has_audio(one.recording):
        try:
            sound = media(one.recording.path, start, end)
        except FileError as error:
            fault = f"The audio {error.problem.cause}."
    verdicts = [f"{kind}: {wrong} of {total}" for kind, (wrong, total) in _faults(one).items()]
    if values := confidences(one):
        verdicts.append(f"mean confidence {fmean(values):.2f}")
    tiers = {
        "words": _cells(one.found_words, start, end, one),
        "phones": _cells(one.found_phones, start, end, one),
        "reference phones": _cells(one.utterance.phones, start, end),
        "reference words": _cells(one.utterance.words, start, end),
    }
    return Excerpt(
        one.recording.name,
        one.utterance.speaker,
        " · ".join(verdicts),
        start,
        end - start,
        {name: cells for name, cells in tiers.items() if cells},
        one.utterance.text if one.words and not one.utterance.words else None,
        sound,
        fault,
    )


def _window(one: Comparison) -> tuple[Seconds, Seconds]:
    """The whole utterance, or the part of a long one that has the most trouble."""
    start, end = one.utterance.start, one.utterance.end
    rows = sorted([*one.found_words, *one.found_phones], key=lambda row: row.start)
    if not has_audio(one.recording):  # so its length is not known
        end = min(end, max((row.end for row in rows), default=start) + _MARGIN_SECONDS)
    if end - start <= _LONGEST_SECONDS or not rows:
        return start, min(end, start + _LONGEST_SECONDS)
    starts = np.array([row.start for row in rows])
    trouble = np.cumsum([0, *(_trouble(row, one) for row in rows)])
    inside = trouble[np.searchsorted(starts, starts + _LONGEST_SECONDS - 1)] - trouble[:-1]
    first = float(np.clip(starts[inside.argmax()] - _MARGIN_SECONDS, start, end - _LONGEST_SECONDS))
    return first, first + _LONGEST_SECONDS


def _trouble(row: Interval, one: Comparison) -> float:
    if one.wrong or one.misplaced:
        return row in one.wrong or row in one.misplaced
    return 0 if row.confidence is None else (1 - row.confidence) ** 2


def _cells(
    rows: Sequence[Interval], start: Seconds, end: Seconds, judged: Comparison | None = None
) -> list[Cell]:
    seen = [row for row in rows if row.label and row.start < end and row.end > start]
    return [
        Cell(
            max(row.start, start) - start,
            min(row.end, end) - start,
            row.label,
            _mark(row, judged) if judged else "",
            row.confidence,
        )
        for row in seen[:_MOST_CELLS]
    ]


def _mark(row: Interval, one: Comparison) -> str:
    is_doubtful = row.confidence is not None and row.confidence < _DOUBTFUL
    return "wrong" if row in one.wrong else "doubt" if is_doubtful or row in one.misplaced else ""
