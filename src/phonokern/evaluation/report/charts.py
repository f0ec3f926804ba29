"""The numbers behind the page's histograms and confusion matrices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phonokern.evaluation.compare import Comparison, Pairs
from phonokern.evaluation.confusion import NOTHING, Confusions

_MOST_PHONES, _MOST_WORDS, _MOST_ERRORS = 60, 24, 15
_REACH_MS, _STEP_MS = 100, 5


class Bar(NamedTuple):
    span: str
    occurrences: int
    height: float  # percent of the tallest
    good: bool


class Histogram(NamedTuple):
    title: str
    caption: str
    bars: list[Bar]
    ticks: list[str]  # evenly spaced, from the left edge to the right


class Matrix(NamedTuple):
    title: str
    caption: str
    labels: list[str]
    rows: list[list[tuple[int, float]]]  # each cell's count and shade
    errors: list[tuple[str, str, int]]


def boundary_histogram(comparisons: Sequence[Comparison]) -> Histogram | None:
    unit = "phone" if any(one.boundaries for one in comparisons) else "word"
    choices = (
        (one.boundaries, one.matched_boundaries) if unit == "phone" else (one.word_boundaries,)
        for one in comparisons
    )
    lists = (next((s.milliseconds for s in own if s and s.milliseconds), []) for own in choices)
    shifts = np.array([shift for own in lists for shift in own])
    if not len(shifts):
        return None
    centres = np.arange(-_REACH_MS, _REACH_MS + 1, _STEP_MS)
    places = np.round((shifts.clip(-_REACH_MS, _REACH_MS) + _REACH_MS) / _STEP_MS).astype(int)
    counts = np.bincount(places, minlength=len(centres))
    return Histogram(
        "Boundary errors",
        f"{len(shifts):,} paired {unit} boundaries, in ms: early on the left, late on the right. "
        f"The median is {np.median(shifts):+.1f} ms. The outer bars hold all that lie beyond.",
        _bars(
            [f"about {ms:+} ms" for ms in centres], counts.tolist(), (abs(centres) <= 20).tolist()
        ),
        ["−100", "−50", "0", "+50", "+100"],
    )


def confidence_histogram(confidences: Sequence[float]) -> Histogram | None:
    if not confidences:
        return None
    counts, edges = np.histogram(np.clip(confidences, 0, 1), 20, (0, 1))
    spans = [f"{low:.2f} to {low + 0.05:.2f}" for low in edges[:-1]]
    return Histogram(
        "Confidence",
        f"How sure the model is of {len(confidences):,} labels.",
        _bars(spans, counts.tolist(), (edges[:-1] >= 0.5).tolist()),
        ["0", "0.25", "0.5", "0.75", "1"],
    )


def confusion_matrices(comparisons: Sequence[Comparison]) -> list[Matrix]:
    words = [pair for one in comparisons for pair in one.words or ()]
    phones = [pair for one in comparisons for pair in one.phones or ()]
    segments = [pair for one in comparisons for pair in one.segments or ()]
    caption = "Rows are the reference's labels and columns those found; ∅ is none."
    matrices = []
    if errors := _errors(words):
        labels = Confusions.of(errors).labels(_MOST_WORDS)
        note = f"{caption} Shown are the words most often in error."
        matrices.append(_matrix("Word confusions", note, words, labels))
    if segments:
        if not _errors(phones):  # an aligner was given the phones, so only their places can err
            phones, caption = segments, f"{caption} Each segment is judged at its middle."
        confusions = Confusions.of(phones)
        if len(confusions.labels()) > _MOST_PHONES:
            caption += f" Shown are the {_MOST_PHONES} commonest phones."
        matrices.append(
            _matrix("Phone confusions", caption, phones, confusions.labels(_MOST_PHONES))
        )
    return matrices


def _errors(pairs: Pairs) -> Pairs:
    return [pair for pair in pairs if pair[0] != pair[1]]


def _bars(spans: list[str], counts: list[int], good: list[bool]) -> list[Bar]:
    heights = [100 * count / max(counts) for count in counts]
    return list(map(Bar, spans, counts, heights, good))


def _matrix(title: str, caption: str, pairs: Pairs, labels: list[str]) -> Matrix:
    confusions = Confusions.of(pairs)
    if any(NOTHING in pair for pair in confusions.counts):
        labels = [*labels, NOTHING]
    counts = confusions.matrix(labels)
    shades = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    rows = [
        list(zip(*row, strict=True)) for row in zip(counts.tolist(), shades.tolist(), strict=True)
    ]
    return Matrix(title, caption, labels, rows, confusions.commonest_errors(_MOST_ERRORS))
