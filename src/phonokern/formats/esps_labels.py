"""ESPS (xwaves, Festival) labels: a header up to a line `#`, then rows of `end colour label`."""

import re
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.text import filled_lines, line_at, shown
from phonokern.formats.tiers import make_annotation, make_tier, parse_time

_HEADER_END = re.compile(r"^[ \t]*#[ \t]*\n(?=\s*+\d[\d.,eE+-]*+[ \t]++-?\d++(?!\S))", re.MULTILINE)
# Without a header, the rows are told from HTK's by a colour that stays the same.
_BARE_ROWS = re.compile(r"\s*+\d++\.\d++[ \t]++(\d++)[ \t]++\S.*+\s*+\d++\.\d++[ \t]++\1[ \t]")
_SEPARATOR = re.compile(r"^[ \t]*separator[ \t]+(\S)", re.MULTILINE)


def has_esps_header(text: str) -> bool:
    """Whether `text` begins with a header of ESPS labels, which no other format has."""
    return bool(_HEADER_END.search(text, 0, 4000))


def is_esps(text: str) -> bool:
    """Whether `text` holds ESPS labels, and not HTK's or a transcript."""
    return has_esps_header(text) or bool(_BARE_ROWS.match(text))


def parse_esps(text: str, path: Path) -> Annotation:
    """Parse ESPS labels.

    Parameters
    ----------
    text : str
        The file's text.
    path : Path
        The file, which error messages name.

    Returns
    -------
    Annotation
        One tier, without a name. A label lasts from the row before it to its own time. Of a row's
        fields, the first is the label.
    """
    header = text[: end.end()] if (end := _HEADER_END.search(text, 0, 4000)) else ""
    separator = _SEPARATOR.search(header)
    rows, start = [], 0.0
    for number, line in filled_lines(text[len(header) :], line_at(text, len(header))):
        time, *rest = line.split(None, 2)
        stop = parse_time(time, path, number)
        if stop < start:
            cause = f"the time {shown(time)} is before that of the row above; correct it"
            raise FileError(path, cause, number)
        label = "".join(rest[1:])
        label = label.partition(separator[1])[0].strip() if separator else label
        rows.append(Interval(start, stop, label))
        start = stop
    return make_annotation([make_tier(None, rows)])
