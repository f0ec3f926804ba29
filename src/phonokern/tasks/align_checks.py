"""What `align` is unsure of: a table for each recording, and one ranked list of what to check."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from phonokern.core.progress import log
from phonokern.formats.records import Interval, Tier
from phonokern.formats.table import dump_csv

LIST_NAME, TIER_NAME = "check.csv", "check"
# The kinds of row that are always worth a look, from the gravest.
MISMATCH, UNTRANSCRIBED, UNKNOWN = FAULTS = ("mismatch", "untranscribed", "unknown word")
RECORDING, WORD, PHONE, BOUNDARY = "recording", "word", "phone", "boundary"
_DOUBTFUL = 0.5


class Check(NamedTuple):
    """A confidence, from 0 to 1, in something between two times."""

    recording: str
    speaker: str
    start: float
    end: float
    kind: str
    label: str
    confidence: float

    @property
    def is_doubtful(self) -> bool:
        return self.kind in FAULTS or (
            self.kind in (WORD, BOUNDARY) and self.confidence < _DOUBTFUL
        )


def doubtful(checks: list[Check]) -> list[Check]:
    """One recording's rows for the list. A stretch that does not match stands for all in it."""
    wrong = [check for check in checks if check.kind == MISMATCH]
    return [
        check
        for check in checks
        if check.is_doubtful
        and (
            check.kind in (MISMATCH, UNKNOWN)
            or not any(
                w.speaker == check.speaker and w.start <= check.start <= w.end for w in wrong
            )
        )
    ]


def ranked(checks: Iterable[Check]) -> list[Check]:
    def rank(check: Check) -> tuple[object, ...]:
        gravity = FAULTS.index(check.kind) if check.kind in FAULTS else len(FAULTS)
        return gravity, check.confidence, check

    return sorted(checks, key=rank)


def dump_checks(checks: Iterable[Check]) -> bytes:
    return dump_csv(Check._fields, checks, bom=True)


def read_checks(path: Path, recording: str) -> Iterator[Check]:
    """Of a table that is just as `dump_checks` wrote it."""
    _, *rows = csv.reader(io.StringIO(path.read_text("utf-8-sig")))
    for _, speaker, start, end, kind, label, confidence in rows:
        times = float(start), float(end)
        yield Check(recording, speaker, *times, kind, label, float(confidence))


def check_tier(checks: list[Check]) -> Tier:
    """A point at each, since they may overlap. Those at one time share a point."""
    labels: dict[float, list[str]] = {}
    for check in ranked(checks):
        time = (check.start + check.end) / 2
        labels.setdefault(time, []).append(f"{check.kind} {check.confidence:.2f}")
    points = (Interval(time, time, ", ".join(labels[time])) for time in sorted(labels))
    return Tier(TIER_NAME, tuple(points), points=True)


def tell(checks: list[Check], listing: Path | None) -> None:
    where = f"; see {listing}" if listing else ""
    if names := list(dict.fromkeys(check.recording for check in checks if check.kind == MISMATCH)):
        log.warning(
            f"in {len(names):,} recording(s), such as {', '.join(names[:3])}, all or part of the "
            f"transcript does not seem to match the audio{where}"
        )
    if words := Counter(check.label for check in checks if check.kind == UNKNOWN):
        examples = ", ".join(word for word, _ in words.most_common(5))
        log.warning(
            f"{len(words):,} word(s) are not in the dictionary, such as {examples}, so their "
            f"phones are a guess or spn{where}"
        )
