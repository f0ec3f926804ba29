"""What `align` is unsure of: the rows of each recording's table, and their rank."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from phonokern.core.errors import FileError
from phonokern.core.progress import log
from phonokern.corpus.corrections import CHECK_TIER
from phonokern.formats.records import Interval, Tier
from phonokern.formats.table import dump_csv, unescaped_cell
from phonokern.formats.text import decode_text, read_bytes

MISMATCH, UNTRANSCRIBED, UNKNOWN = FAULTS = ("mismatch", "untranscribed", "unknown word")
RECORDING, WORD, PHONE, BOUNDARY = "recording", "word", "phone", "boundary"
TIMING = "timing"  # one word that may be out of place, or two with a doubtful boundary between them
_LISTED_SHARE, _FEWEST_LISTED = 0.1, 5  # of the words, for their timing
_MARKED = 0.25  # the least risk of timing that a tier shows
_RELEASED_DOUBT = 0.5  # the tables of version 0.1.0 have no risks; a word below this was listed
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
        "recording", "word", "phone", "boundary", "timing", "mismatch", "untranscribed" or
        "unknown word".
    label : str
        The word or phone, what lies beside a boundary, or the first words of a mismatch.
    confidence : float
        From 0 to 1.
    reason : str
        Why the place may be worth opening, or "" if it is not.
    risk : float
        For a word or a place, about the probability that it is wrong or over 100 ms out.
    """

    recording: str
    speaker: str
    start: float
    end: float
    kind: str
    label: str
    confidence: float
    reason: str = ""
    risk: float = 0.0


class ConfidenceTable(NamedTuple):
    """The table that lies beside a result.

    Attributes
    ----------
    checks : list of Check
        Its rows, beginning with the recording's own.
    file : str
        The path of the audio from the folder of results, with forward slashes; "" if unknown.
    """

    checks: list[Check]
    file: str

    def places(self) -> "ConfidenceTable":
        """The table with only the rows that the list of places depends on."""
        return self._replace(checks=[c for c in self.checks if c.kind not in (PHONE, BOUNDARY)])

    def dump(self) -> bytes:
        """The contents of the CSV file."""
        rows = [(*check[:-1], check.risk or "", "") for check in self.checks]
        rows[0] = *rows[0][:-1], self.file
        return dump_csv([*Check._fields, "file"], rows, bom=True)


def read_table(path: Path, recording: str) -> ConfidenceTable:
    """Read the confidences of `recording` from `path`, raising FileError if they are damaged."""
    try:
        rows = list(csv.DictReader(io.StringIO(decode_text(read_bytes(path), path)), restval=""))
        checks = [_check(row, recording) for row in rows]
        return ConfidenceTable(checks, unescaped_cell(rows[0].get("file", "")))
    except (csv.Error, LookupError, ValueError):
        raise FileError(path, "is not a table of confidences as `align` wrote it") from None


def _check(row: dict[str, str], recording: str) -> Check:
    speaker, label = unescaped_cell(row["speaker"]), unescaped_cell(row["label"])
    start, end, confidence = float(row["start"]), float(row["end"]), float(row["confidence"])
    check = Check(recording, speaker, start, end, row["kind"], label, confidence)
    if "risk" in row:
        return check._replace(reason=row["reason"], risk=float(row["risk"] or 0))
    if check.kind in FAULTS or (check.kind == WORD and confidence < _RELEASED_DOUBT):
        return check._replace(reason="version 0.1.0 doubted it", risk=round(1 - confidence, 3))
    return check


def confidence_lookup(checks: Iterable[Check], kind: str | None) -> Callable[[Interval], Interval]:
    """A function that gives a label its confidence from the `checks` of that `kind`.

    Times are compared to the millisecond, which is all that ELAN keeps. A label that the user has
    since moved or changed gets none.
    """

    def key(one: Interval | Check) -> tuple[int, int, str]:
        return round(one.start * 1000), round(one.end * 1000), one.label

    known = {key(check): check.confidence for check in checks if check.kind == kind}
    return lambda row: row._replace(confidence=known.get(key(row), row.confidence))


def ranked(checks: Iterable[Check]) -> list[Check]:
    """The places worth opening, the worst first, among the `checks` of any number of recordings."""
    checks = list(checks)
    words = sum(check.kind == WORD for check in checks)
    room, places = max(_LISTED_SHARE * words, _FEWEST_LISTED), []
    for check in sorted((check for check in checks if check.reason), key=lambda c: (-c.risk, c)):
        if check.kind != TIMING or room > 0:
            places.append(check)
            room -= (check.kind == TIMING) * (1 + check.label.count(" | "))
    return places


def check_tier(checks: list[Check]) -> Tier:
    """A point tier that marks the middle of each place among `checks`, as they may overlap."""
    labels: dict[float, list[str]] = {}
    for check in ranked(checks):
        if check.kind != TIMING or check.risk >= _MARKED:
            time = (check.start + check.end) / 2
            labels.setdefault(time, []).append(f"{check.kind} {check.risk:.2f}")
    points = (Interval(time, time, ", ".join(labels[time])) for time in sorted(labels))
    return Tier(CHECK_TIER, tuple(points), points=True)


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
