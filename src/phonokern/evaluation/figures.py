"""Comparisons summed up into error rates, boundary errors and accuracies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from phonokern.evaluation.bootstrap import Estimate, bootstrap_percent
from phonokern.evaluation.compare import Comparison, Pairs, Shifts
from phonokern.evaluation.confusion import NOTHING

TOLERANCES_MS = (10, 20, 50)
_FEWEST_SPEAKERS = 3  # with fewer, an interval over speakers spans nearly everything


@dataclass(frozen=True)
class ErrorRate:
    percent: Estimate
    tokens: int
    substitutions: int
    deletions: int
    insertions: int

    @property
    def detail(self) -> str:
        return (
            f"{self.substitutions:,} substituted, {self.deletions:,} deleted, "
            f"{self.insertions:,} inserted; {self.tokens:,} in the reference"
        )


@dataclass(frozen=True)
class BoundaryErrors:
    within_ms: dict[int, Estimate]
    mean_ms: float | None  # None where no boundary could be paired
    boundaries: int
    unpaired_utterances: int  # their boundaries all count as outside every tolerance

    @property
    def percent(self) -> Estimate:
        return self.within_ms[20]

    @property
    def detail(self) -> str:
        parts = [f"{self.within_ms[ms].value:.1f}% within {ms} ms" for ms in (10, 50)]
        parts += [] if self.mean_ms is None else [f"mean error {self.mean_ms:.1f} ms"]
        return f"{', '.join(parts)}; {self.boundaries:,} boundaries"


@dataclass(frozen=True)
class Accuracy:
    percent: Estimate
    segments: int

    @property
    def detail(self) -> str:
        return f"{self.segments:,} segments"


Measure = ErrorRate | BoundaryErrors | Accuracy

TITLES = {
    "words": "Word error",
    "phones": "Phone error",
    "boundaries": "Phone boundaries within 20 ms",
    "matched_boundaries": "Matched phones within 20 ms",
    "word_boundaries": "Word boundaries within 20 ms",
    "segments": "Segment accuracy",
}


@dataclass(frozen=True)
class Figures:
    """Each is None where it does not apply."""

    words: ErrorRate | None = None
    phones: ErrorRate | None = None
    boundaries: BoundaryErrors | None = None
    matched_boundaries: BoundaryErrors | None = None  # only where `boundaries` left some unpaired
    word_boundaries: BoundaryErrors | None = None
    segments: Accuracy | None = None

    def measures(self) -> dict[str, Measure]:
        return {f.name: measure for f in fields(self) if (measure := getattr(self, f.name))}


def resampling_unit(comparisons: Sequence[Comparison]) -> str:
    speakers = {one.utterance.speaker for one in comparisons}
    return "speakers" if len(speakers) >= _FEWEST_SPEAKERS else "utterances"


def resampling_groups(comparisons: Sequence[Comparison]) -> list[Any]:
    by_speaker = resampling_unit(comparisons) == "speakers"
    return [one.utterance.speaker if by_speaker else i for i, one in enumerate(comparisons)]


def overall_figures(comparisons: Sequence[Comparison]) -> Figures:
    """With intervals, over `resampling_unit`."""
    unpaired = any(one.boundaries and _is_unpaired(one.boundaries) for one in comparisons)
    return _figures(comparisons, resampling_groups(comparisons), unpaired)


def speaker_figures(comparisons: Sequence[Comparison], overall: Figures) -> dict[str, Figures]:
    """Without intervals."""
    by_speaker = defaultdict(list)
    for one in comparisons:
        by_speaker[one.utterance.speaker].append(one)
    return {
        speaker: _figures(own, [0] * len(own), overall.matched_boundaries is not None)
        for speaker, own in sorted(by_speaker.items())
    }


def edit_counts(pairs: Pairs) -> tuple[int, int, int, int]:
    """Reference tokens, substitutions, deletions and insertions."""
    errors = [pair for pair in pairs if pair[0] != pair[1]]
    deleted = sum(found == NOTHING for _, found in errors)
    inserted = sum(said == NOTHING for said, _ in errors)
    return len(pairs) - inserted, len(errors) - deleted - inserted, deleted, inserted


def count_within(shifts: Shifts, milliseconds: int) -> int:
    return sum(abs(shift) <= milliseconds + 1e-6 for shift in shifts.milliseconds)


def _figures(comparisons: Sequence[Comparison], groups: list[Any], with_matched: bool) -> Figures:
    summers: dict[str, Any] = {
        "words": _error_rate,
        "phones": _error_rate,
        "boundaries": _boundary_errors,
        "word_boundaries": _boundary_errors,
        "segments": _accuracy,
    }
    if with_matched:
        summers["matched_boundaries"] = _boundary_errors
    measures = {}
    for name, summer in summers.items():
        rows = zip((getattr(one, name) for one in comparisons), groups, strict=True)
        if present := [row for row in rows if row[0] is not None]:
            measures[name] = summer(*zip(*present, strict=True))
    return Figures(**measures)


def _error_rate(pairs: Sequence[Pairs], groups: Sequence[Any]) -> ErrorRate | None:
    counts = np.array([edit_counts(own) for own in pairs])
    if not counts[:, 0].any():
        return None
    percent = bootstrap_percent(counts[:, 1:].sum(axis=1), groups, counts[:, 0], (0, np.inf))
    return ErrorRate(percent, *counts.sum(axis=0).tolist())


def _boundary_errors(shifts: Sequence[Shifts], groups: Sequence[Any]) -> BoundaryErrors | None:
    totals = [own.total for own in shifts]
    if not any(totals):
        return None
    within = {
        ms: bootstrap_percent([count_within(own, ms) for own in shifts], groups, totals)
        for ms in TOLERANCES_MS
    }
    errors = np.abs([shift for own in shifts for shift in own.milliseconds])
    mean = float(errors.mean()) if len(errors) else None
    return BoundaryErrors(within, mean, sum(totals), sum(map(_is_unpaired, shifts)))


def _accuracy(pairs: Sequence[Pairs], groups: Sequence[Any]) -> Accuracy | None:
    totals = [len(own) for own in pairs]
    hits = [sum(said == found for said, found in own) for own in pairs]
    return Accuracy(bootstrap_percent(hits, groups, totals), sum(totals)) if any(totals) else None


def _is_unpaired(shifts: Shifts) -> bool:
    return len(shifts.milliseconds) < shifts.total
