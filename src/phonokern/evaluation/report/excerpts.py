"""Choosing the utterances most worth a look, and laying out their tiers."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.types import Seconds
from phonokern.corpus.segments import segment_of
from phonokern.corpus.words import is_silence
from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.metrics import count_within, edit_counts
from phonokern.evaluation.references import has_audio
from phonokern.evaluation.report.media import Media, media
from phonokern.formats.records import Interval

# Together these keep the page under 20 MB.
_MAX_EXCERPTS = 16
_MAX_SECONDS = 8.0
_MAX_CELLS = 300

_LOW_CONFIDENCE = 0.5
_MARGIN_SECONDS = 0.2


class TierCell(NamedTuple):
    """One interval, as it is drawn in an excerpt's tier.

    Attributes
    ----------
    start : float
        In seconds from the start of the excerpt.
    end : float
        In seconds from the start of the excerpt.
    label : str
        The word or phone.
    mark : {"", "wrong", "doubt"}
        The CSS class. "doubt" marks a misplaced boundary or a low confidence.
    confidence : float or None
        From 0 to 1, if the system gave one.
    """

    start: Seconds
    end: Seconds
    label: str
    mark: str
    confidence: float | None


class Excerpt(NamedTuple):
    """Up to eight seconds of one utterance, ready for the page's template.

    Attributes
    ----------
    name : str
        The recording's name.
    speaker : str
        The utterance's speaker.
    summary : str
        The utterance's error counts and mean confidence, as text.
    start : float
        In seconds from the start of the recording.
    seconds : float
        The excerpt's length.
    tiers : dict[str, list[TierCell]]
        The intervals, by tier name.
    transcript : str or None
        The reference text, where there are no reference word times to show.
    media : Media or None
        The spectrogram and the audio, if it can be read.
    audio_problem : str
        The message to show if `media` is None.
    """

    name: str
    speaker: str
    summary: str
    start: Seconds
    seconds: Seconds
    tiers: dict[str, list[TierCell]]
    transcript: str | None
    media: Media | None
    audio_problem: str


def confidences(one: Comparison) -> list[float]:
    """Collect the confidences of a hypothesis's phones, or else of its words.

    Parameters
    ----------
    one : Comparison
        One utterance's comparison.

    Returns
    -------
    list of float
        The confidences, without those of silences.
    """
    for rows in (one.hypothesis_phones, one.hypothesis_words):
        spoken = (row for row in rows if not is_silence(row.label))
        if values := [row.confidence for row in spoken if row.confidence is not None]:
            return values
    return []


def galleries(comparisons: Sequence[Comparison]) -> dict[str, list[Excerpt]]:
    """Choose the worst of the scored utterances, and the least confident of the others.

    Parameters
    ----------
    comparisons : sequence of Comparison
        The utterances to choose from.

    Returns
    -------
    dict[str, list[Excerpt]]
        The excerpts, by section heading.
    """
    scored = [one for one in comparisons if _error_counts(one)]
    unscored = [one for one in comparisons if not _error_counts(one) and confidences(one)]
    ranked = {
        "Worst recordings": sorted(scored, key=_error_score, reverse=True),
        "Least certain recordings": sorted(unscored, key=lambda one: fmean(confidences(one))),
    }
    ranked = {title: own for title, own in ranked.items() if own}
    ranked = ranked or {
        "Some recordings": list(comparisons[:: max(1, len(comparisons) // _MAX_EXCERPTS)])
    }
    each = _MAX_EXCERPTS // len(ranked)
    return {title: list(map(_excerpt, own[:each])) for title, own in ranked.items() if own}


def _error_counts(one: Comparison) -> dict[str, tuple[int, int]]:
    """How many things of each kind are wrong, and out of how many."""
    counts = {}
    for kind, pairs in (("word errors", one.words), ("phone errors", one.phones)):
        if pairs:
            total, *edits = edit_counts(pairs)
            counts[kind] = sum(edits), total
    if (offsets := one.matched_boundaries or one.word_boundaries) and offsets.total:
        counts["boundaries over 20 ms off"] = (
            offsets.total - count_within(offsets, 20),
            offsets.total,
        )
    return counts


def _error_score(one: Comparison) -> float:
    # Adding 3 to each total keeps a wrong one-word utterance from outranking a bad sentence.
    return sum(wrong / (total + 3) for wrong, total in _error_counts(one).values())


def _excerpt(one: Comparison) -> Excerpt:
    start, end = _window(one)
    embedded, audio_problem = None, "The reference has no audio."
    if has_audio(one.recording):
        try:
            embedded = media(
                segment_of(one.recording, one.utterance)._replace(start=start, end=end)
            )
        except FileError as error:
            audio_problem = f"The audio {error.problem.cause}."
    remarks = [f"{kind}: {wrong} of {total}" for kind, (wrong, total) in _error_counts(one).items()]
    if values := confidences(one):
        remarks.append(f"mean confidence {fmean(values):.2f}")
    tiers = {
        "words": _cells(one.hypothesis_words, start, end, one),
        "phones": _cells(one.hypothesis_phones, start, end, one),
        "reference phones": _cells(one.utterance.phones, start, end),
        "reference words": _cells(one.utterance.words, start, end),
    }
    return Excerpt(
        one.recording.name,
        one.utterance.speaker,
        " · ".join(remarks),
        start,
        end - start,
        {name: cells for name, cells in tiers.items() if cells},
        one.utterance.text if one.words and not one.utterance.words else None,
        embedded,
        audio_problem,
    )


def _window(one: Comparison) -> tuple[Seconds, Seconds]:
    """The whole utterance, or the part of a long one with most errors or lowest confidence."""
    start, end = one.utterance.start, one.utterance.end
    rows = sorted([*one.hypothesis_words, *one.hypothesis_phones], key=lambda row: row.start)
    if not has_audio(one.recording):  # so its length is not known
        end = min(end, max((row.end for row in rows), default=start) + _MARGIN_SECONDS)
    if end - start <= _MAX_SECONDS or not rows:
        return start, min(end, start + _MAX_SECONDS)
    starts = np.array([row.start for row in rows])
    cumulative_weight = np.cumsum([0, *(_error_weight(row, one) for row in rows)])
    inside = (
        cumulative_weight[np.searchsorted(starts, starts + _MAX_SECONDS - 1)]
        - cumulative_weight[:-1]
    )
    first = float(np.clip(starts[inside.argmax()] - _MARGIN_SECONDS, start, end - _MAX_SECONDS))
    return first, first + _MAX_SECONDS


def _error_weight(row: Interval, one: Comparison) -> float:
    if one.wrong or one.misplaced:
        return row in one.wrong or row in one.misplaced
    return 0 if row.confidence is None else (1 - row.confidence) ** 2


def _cells(
    rows: Sequence[Interval], start: Seconds, end: Seconds, scored: Comparison | None = None
) -> list[TierCell]:
    visible = [row for row in rows if row.label and row.start < end and row.end > start]
    return [
        TierCell(
            max(row.start, start) - start,
            min(row.end, end) - start,
            row.label,
            _mark(row, scored) if scored else "",
            row.confidence,
        )
        for row in visible[:_MAX_CELLS]
    ]


def _mark(row: Interval, one: Comparison) -> str:
    is_uncertain = row.confidence is not None and row.confidence < _LOW_CONFIDENCE
    return "wrong" if row in one.wrong else "doubt" if is_uncertain or row in one.misplaced else ""
