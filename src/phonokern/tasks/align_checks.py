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
_DOUBTFUL = 0.5  # a word or boundary with less confidence is listed
_RECORDINGS_NAMED, _WORDS_NAMED = 3, 5  # as examples in a warning


class Check(NamedTuple):
    """A confidence, from 0 to 1, in something between two times.

    Attributes
    ----------
    recording, speaker : str
        Their names.
    start, end : float
        Seconds from the start of the recording; equal for a boundary.
    kind : str
        "recording", "word", "phone", "boundary", "mismatch", "untranscribed" or "unknown word".
    label : str
        The word or phone, the phones beside a boundary, or the first words of a mismatch.
    confidence : float
        From 0 to 1.
    """

    recording: str
    speaker: str
    start: float
    end: float
    kind: str
    label: str
    confidence: float

    @property
    def is_doubtful(self) -> bool:
        """Whether it belongs on the list of places to check."""
        return self.kind in FAULTS or (
            self.kind in (WORD, BOUNDARY) and self.confidence < _DOUBTFUL
        )


def doubtful(checks: list[Check]) -> list[Check]:
    """Those of one recording's `checks` to list. A mismatch hides the doubts that lie within it."""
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
    """Sort `checks`: faults first, from the gravest, and then the least confident."""

    def rank(check: Check) -> tuple[object, ...]:
        gravity = FAULTS.index(check.kind) if check.kind in FAULTS else len(FAULTS)
        return gravity, check.confidence, check

    return sorted(checks, key=rank)


def dump_checks(checks: Iterable[Check]) -> bytes:
    """The contents of a CSV file with a row for each of `checks`."""
    return dump_csv(Check._fields, checks, bom=True)


def read_checks(path: Path, recording: str) -> Iterator[Check]:
    """Yield the rows of `recording`'s table at `path`, which is just as `dump_checks` wrote it."""
    _, *rows = csv.reader(io.StringIO(path.read_text("utf-8-sig")))
    for _, speaker, start, end, kind, label, confidence in rows:
        times = float(start), float(end)
        yield Check(recording, speaker, *times, kind, label, float(confidence))


def check_tier(checks: list[Check]) -> Tier:
    """A point tier that marks the middle of each of `checks`, since their spans may overlap."""
    labels: dict[float, list[str]] = {}
    for check in ranked(checks):
        time = (check.start + check.end) / 2
        labels.setdefault(time, []).append(f"{check.kind} {check.confidence:.2f}")
    points = (Interval(time, time, ", ".join(labels[time])) for time in sorted(labels))
    return Tier(TIER_NAME, tuple(points), points=True)


def warn(checks: list[Check], listing: Path | None) -> None:
    """Log the mismatches and unknown words among `checks`, and point to the file `listing`."""
    where = f"; see {listing}" if listing else ""
    if names := list(dict.fromkeys(check.recording for check in checks if check.kind == MISMATCH)):
        examples = ", ".join(names[:_RECORDINGS_NAMED])
        log.warning(
            f"in {len(names):,} recording(s), such as {examples}, all or part of the "
            f"transcript does not seem to match the audio{where}"
        )
    if words := Counter(check.label for check in checks if check.kind == UNKNOWN):
        examples = ", ".join(word for word, _ in words.most_common(_WORDS_NAMED))
        log.warning(
            f"{len(words):,} word(s) are not in the dictionary, such as {examples}, so their "
            f"phones are a guess or spn{where}"
        )
