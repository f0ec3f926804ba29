"""The numbers behind the page's histograms and confusion matrices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phonokern.evaluation.compare import Comparison, Pairs
from phonokern.evaluation.confusion import NOTHING, Confusions

_MAX_PHONES, _MAX_WORDS, _MAX_ERRORS = 60, 24, 15
_RANGE_MS, _BIN_MS = 100, 5


class Bar(NamedTuple):
    """One bar of a histogram.

    Attributes
    ----------
    span : str
        The bar's range of values, as text.
    occurrences : int
        The number of values in that range.
    height : float
        In percent of the tallest bar.
    good : bool
        Whether the range is coloured as acceptable.
    """

    span: str
    occurrences: int
    height: float
    good: bool


class Histogram(NamedTuple):
    """A histogram, ready for the page's template.

    Attributes
    ----------
    title : str
        The heading.
    caption : str
        The text that explains the chart.
    bars : list of Bar
        From left to right.
    ticks : list of str
        The axis labels, evenly spaced from the left edge to the right.
    """

    title: str
    caption: str
    bars: list[Bar]
    ticks: list[str]


class ConfusionMatrix(NamedTuple):
    """A confusion matrix, ready for the page's template.

    Attributes
    ----------
    title : str
        The heading.
    caption : str
        The text that explains the chart.
    labels : list of str
        The labels of the rows (reference) and of the columns (hypothesis).
    rows : list[list[tuple[int, float]]]
        Each cell's count, and its shade from 0 to 1.
    errors : list[tuple[str, str, int]]
        The commonest errors, as (reference, hypothesis, count).
    """

    title: str
    caption: str
    labels: list[str]
    rows: list[list[tuple[int, float]]]
    errors: list[tuple[str, str, int]]


def boundary_histogram(comparisons: Sequence[Comparison]) -> Histogram | None:
    """Bin the signed errors of the phone boundaries, or else of the word boundaries.

    Parameters
    ----------
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.

    Returns
    -------
    Histogram or None
        None if no boundary could be paired.
    """
    unit = "phone" if any(one.boundaries for one in comparisons) else "word"
    choices = (
        (one.boundaries, one.matched_boundaries) if unit == "phone" else (one.word_boundaries,)
        for one in comparisons
    )
    lists = (next((s.milliseconds for s in own if s and s.milliseconds), []) for own in choices)
    offsets = np.array([offset for own in lists for offset in own])
    if not len(offsets):
        return None
    centres = np.arange(-_RANGE_MS, _RANGE_MS + 1, _BIN_MS)
    bins = np.round((offsets.clip(-_RANGE_MS, _RANGE_MS) + _RANGE_MS) / _BIN_MS).astype(int)
    counts = np.bincount(bins, minlength=len(centres))
    return Histogram(
        "Boundary errors",
        f"{len(offsets):,} paired {unit} boundaries, in ms: early on the left, late on the right. "
        f"The median is {np.median(offsets):+.1f} ms. The outer bars hold all that lie beyond.",
        _bars(
            [f"about {ms:+} ms" for ms in centres], counts.tolist(), (abs(centres) <= 20).tolist()
        ),
        ["−100", "−50", "0", "+50", "+100"],
    )


def confidence_histogram(confidences: Sequence[float]) -> Histogram | None:
    """Bin the confidences of labels.

    Parameters
    ----------
    confidences : sequence of float
        Values from 0 to 1.

    Returns
    -------
    Histogram or None
        None if there are no values.
    """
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


def confusion_matrices(comparisons: Sequence[Comparison]) -> list[ConfusionMatrix]:
    """Make the confusion matrices of words and of phones.

    Parameters
    ----------
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.

    Returns
    -------
    list of ConfusionMatrix
        One for words if there are word errors, and one for phones if they were scored.
    """
    words = [pair for one in comparisons for pair in one.words or ()]
    phones = [pair for one in comparisons for pair in one.phones or ()]
    segments = [pair for one in comparisons for pair in one.segments or ()]
    caption = "Rows are the reference's labels and columns those found; ∅ is none."
    matrices = []
    if errors := _errors(words):
        labels = Confusions.of(errors).labels(_MAX_WORDS)
        note = f"{caption} Shown are the words most often in error."
        matrices.append(_matrix("Word confusions", note, words, labels))
    if segments:
        if not _errors(phones):  # an aligner was given the phones, so only times can be wrong
            phones, caption = segments, f"{caption} Each segment is judged at its middle."
        confusions = Confusions.of(phones)
        if len(confusions.labels()) > _MAX_PHONES:
            caption += f" Shown are the {_MAX_PHONES} commonest phones."
        matrices.append(
            _matrix("Phone confusions", caption, phones, confusions.labels(_MAX_PHONES))
        )
    return matrices


def _errors(pairs: Pairs) -> Pairs:
    return [pair for pair in pairs if pair[0] != pair[1]]


def _bars(spans: list[str], counts: list[int], good: list[bool]) -> list[Bar]:
    heights = [100 * count / max(counts) for count in counts]
    return list(map(Bar, spans, counts, heights, good))


def _matrix(title: str, caption: str, pairs: Pairs, labels: list[str]) -> ConfusionMatrix:
    confusions = Confusions.of(pairs)
    if any(NOTHING in pair for pair in confusions.counts):
        labels = [*labels, NOTHING]
    counts = confusions.matrix(labels)
    shades = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    rows = [
        list(zip(*row, strict=True)) for row in zip(counts.tolist(), shades.tolist(), strict=True)
    ]
    return ConfusionMatrix(title, caption, labels, rows, confusions.commonest_errors(_MAX_ERRORS))
