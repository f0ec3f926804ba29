"""Comparisons summed up into error rates, boundary errors and accuracies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from phonokern.evaluation.bootstrap import Estimate, bootstrap_percent
from phonokern.evaluation.compare import BoundaryOffsets, Comparison, Pairs
from phonokern.evaluation.confusion import NOTHING

TOLERANCES_MS = (10, 20, 50)
_MIN_SPEAKERS = 3  # with fewer, an interval over speakers spans nearly everything


@dataclass(frozen=True)
class ErrorRate:
    """A word or phone error rate.

    Attributes
    ----------
    percent : Estimate
        All edits over the reference's tokens. It can exceed 100.
    tokens : int
        The number of words or phones in the reference.
    substitutions : int
        Reference tokens recognised as something else.
    deletions : int
        Reference tokens that the hypothesis lacks.
    insertions : int
        Hypothesis tokens that the reference lacks.
    """

    percent: Estimate
    tokens: int
    substitutions: int
    deletions: int
    insertions: int

    @property
    def detail(self) -> str:
        """The counts, as one line of text."""
        return (
            f"{self.substitutions:,} substituted, {self.deletions:,} deleted, "
            f"{self.insertions:,} inserted; {self.tokens:,} in the reference"
        )


@dataclass(frozen=True)
class BoundaryErrors:
    """How far boundaries lie from the reference's.

    Attributes
    ----------
    within_ms : dict[int, Estimate]
        The percentage of boundaries within each of `TOLERANCES_MS`.
    mean_ms : float or None
        The mean absolute error of the paired boundaries; None if there are none.
    boundaries : int
        The number of reference boundaries.
    unpaired_utterances : int
        The number of utterances whose boundaries could not be paired, and so count as outside every
        tolerance.
    unmatched : int
        The number of further reference boundaries, which do not count as the result lacks their
        word or phone.
    """

    within_ms: dict[int, Estimate]
    mean_ms: float | None
    boundaries: int
    unpaired_utterances: int
    unmatched: int = 0

    @property
    def percent(self) -> Estimate:
        """The percentage of boundaries within 20 ms."""
        return self.within_ms[20]

    @property
    def detail(self) -> str:
        """The other tolerances and the mean error, as one line of text."""
        parts = [f"{self.within_ms[ms].value:.1f}% within {ms} ms" for ms in (10, 50)]
        parts += [] if self.mean_ms is None else [f"mean error {self.mean_ms:.1f} ms"]
        share = f" of {self.boundaries + self.unmatched:,}" if self.unmatched else ""
        return f"{', '.join(parts)}; {self.boundaries:,}{share} boundaries"


@dataclass(frozen=True)
class Accuracy:
    """The classification accuracy on the reference's segments.

    Attributes
    ----------
    percent : Estimate
        The percentage of segments whose middle has the right label.
    segments : int
        The number of segments.
    """

    percent: Estimate
    segments: int

    @property
    def detail(self) -> str:
        """The number of segments, as one line of text."""
        return f"{self.segments:,} segments"


Measure = ErrorRate | BoundaryErrors | Accuracy


@dataclass(frozen=True)
class Metrics:
    """Every measure of a set of utterances. Each is None where it does not apply.

    Attributes
    ----------
    words : ErrorRate, optional
        The word error rate.
    phones : ErrorRate, optional
        The phone error rate.
    boundaries : BoundaryErrors, optional
        Of phones paired in order.
    matched_boundaries : BoundaryErrors, optional
        Of the correctly recognised phones. It is given only where `boundaries` left some unpaired.
    word_boundaries : BoundaryErrors, optional
        Of the correctly recognised words.
    segments : Accuracy, optional
        The segment accuracy.
    """

    words: ErrorRate | None = None
    phones: ErrorRate | None = None
    boundaries: BoundaryErrors | None = None
    matched_boundaries: BoundaryErrors | None = None
    word_boundaries: BoundaryErrors | None = None
    segments: Accuracy | None = None

    def measures(self) -> dict[str, Measure]:
        """Collect the measures that apply.

        Returns
        -------
        dict[str, Measure]
            Those that are not None, by attribute name.
        """
        return {f.name: measure for f in fields(self) if (measure := getattr(self, f.name))}


def resampling_unit(comparisons: Sequence[Comparison]) -> str:
    """Choose what the bootstrap resamples.

    Parameters
    ----------
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.

    Returns
    -------
    str
        "speakers", or "utterances" if there are fewer than three speakers.
    """
    speakers = {one.utterance.speaker for one in comparisons}
    return "speakers" if len(speakers) >= _MIN_SPEAKERS else "utterances"


def resampling_groups(comparisons: Sequence[Comparison]) -> list[Any]:
    """Assign each utterance to its group for the bootstrap.

    Parameters
    ----------
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.

    Returns
    -------
    list
        Each utterance's speaker or its own index, as `resampling_unit` says.
    """
    by_speaker = resampling_unit(comparisons) == "speakers"
    return [one.utterance.speaker if by_speaker else i for i, one in enumerate(comparisons)]


def overall_metrics(comparisons: Sequence[Comparison]) -> Metrics:
    """Compute the metrics of all utterances together.

    Parameters
    ----------
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.

    Returns
    -------
    Metrics
        With 95% intervals over the `resampling_unit`.
    """
    unpaired = any(one.boundaries and _is_unpaired(one.boundaries) for one in comparisons)
    return _metrics(comparisons, resampling_groups(comparisons), unpaired)


def speaker_metrics(comparisons: Sequence[Comparison], overall: Metrics) -> dict[str, Metrics]:
    """Compute the metrics of each speaker.

    Parameters
    ----------
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.
    overall : Metrics
        From `overall_metrics`. Speakers get `matched_boundaries` if this has them.

    Returns
    -------
    dict[str, Metrics]
        By speaker, in sorted order and without intervals.
    """
    by_speaker = defaultdict(list)
    for one in comparisons:
        by_speaker[one.utterance.speaker].append(one)
    return {
        speaker: _metrics(own, [0] * len(own), overall.matched_boundaries is not None)
        for speaker, own in sorted(by_speaker.items())
    }


def point_figure(comparisons: Sequence[Comparison], name: str) -> float | None:
    """Compute one measure quickly, with no interval.

    Parameters
    ----------
    comparisons : sequence of Comparison
        The utterances.
    name : str
        An attribute of `Metrics`.

    Returns
    -------
    float or None
        The measure's `percent`, or None if it does not apply.
    """
    count = total = 0
    for found in filter(None, (getattr(one, name) for one in comparisons)):
        if isinstance(found, BoundaryOffsets):
            count, total = count + _count_within(found, 20), total + found.total
        else:
            tokens, *edits = edit_counts(found)
            count += tokens - sum(edits) if name == "segments" else sum(edits)
            total += tokens
    return 100 * count / total if total else None


def edit_counts(pairs: Pairs) -> tuple[int, int, int, int]:
    """Count the edits of an alignment.

    Parameters
    ----------
    pairs : Pairs
        The aligned (reference, hypothesis) tokens.

    Returns
    -------
    tuple of int
        The numbers of reference tokens, substitutions, deletions and insertions.
    """
    errors = [pair for pair in pairs if pair[0] != pair[1]]
    deleted = sum(hypothesis == NOTHING for _, hypothesis in errors)
    inserted = sum(reference == NOTHING for reference, _ in errors)
    return len(pairs) - inserted, len(errors) - deleted - inserted, deleted, inserted


def _count_within(offsets: BoundaryOffsets, milliseconds: int) -> int:
    """Count the boundaries that lie within a tolerance.

    Parameters
    ----------
    offsets : BoundaryOffsets
        One utterance's boundary errors.
    milliseconds : int
        The tolerance. An error of exactly this size is within it.

    Returns
    -------
    int
        The number of such boundaries.
    """
    return sum(abs(offset) <= milliseconds + 1e-6 for offset in offsets.milliseconds)


def _metrics(comparisons: Sequence[Comparison], groups: list[Any], with_matched: bool) -> Metrics:
    aggregators: dict[str, Any] = {
        "words": _error_rate,
        "phones": _error_rate,
        "boundaries": _boundary_errors,
        "word_boundaries": _boundary_errors,
        "segments": _accuracy,
    }
    if with_matched:
        aggregators["matched_boundaries"] = _boundary_errors
    measures = {}
    for name, aggregate in aggregators.items():
        rows = zip((getattr(one, name) for one in comparisons), groups, strict=True)
        if present := [row for row in rows if row[0] is not None]:
            measures[name] = aggregate(*zip(*present, strict=True))
    return Metrics(**measures)


def _error_rate(pairs: Sequence[Pairs], groups: Sequence[Any]) -> ErrorRate | None:
    counts = np.array([edit_counts(own) for own in pairs])
    if not counts[:, 0].any():
        return None
    percent = bootstrap_percent(counts[:, 1:].sum(axis=1), groups, counts[:, 0], (0, np.inf))
    return ErrorRate(percent, *counts.sum(axis=0).tolist())


def _boundary_errors(
    offsets: Sequence[BoundaryOffsets], groups: Sequence[Any]
) -> BoundaryErrors | None:
    totals = [own.total for own in offsets]
    if not any(totals):
        return None
    within = {
        ms: bootstrap_percent([_count_within(own, ms) for own in offsets], groups, totals)
        for ms in TOLERANCES_MS
    }
    errors = np.abs([offset for own in offsets for offset in own.milliseconds])
    mean = float(errors.mean()) if len(errors) else None
    unpaired, unmatched = sum(map(_is_unpaired, offsets)), sum(own.unmatched for own in offsets)
    return BoundaryErrors(within, mean, sum(totals), unpaired, unmatched)


def _accuracy(pairs: Sequence[Pairs], groups: Sequence[Any]) -> Accuracy | None:
    totals = [len(own) for own in pairs]
    correct = [sum(reference == hypothesis for reference, hypothesis in own) for own in pairs]
    return (
        Accuracy(bootstrap_percent(correct, groups, totals), sum(totals)) if any(totals) else None
    )


def _is_unpaired(offsets: BoundaryOffsets) -> bool:
    return len(offsets.milliseconds) < offsets.total
