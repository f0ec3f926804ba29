"""Audacity label tracks: `start<tab>end<tab>label`, in seconds."""

import re
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.formats.records import Annotation
from phonokern.formats.table import parse_table
from phonokern.formats.text import decode_text, filled_lines, shown
from phonokern.formats.tiers import (
    main_intervals,
    make_annotation,
    make_tier,
    one_line,
    parse_interval,
)
from phonokern.formats.turn_table import is_turn_table, parse_turn_table

_NUMBER = r"-?\d++(?:[.,]\d*+)?(?:[eE][-+]?\d++)?"
_DECIMAL = r"-?\d++[.,]\d++"
_ROW = re.compile(rf" *+(?:{_NUMBER} *\t *{_NUMBER}|{_DECIMAL}[ ;,]++{_DECIMAL})(?:[\s;,]|\Z)")


def is_label_track(text: str) -> bool:
    """Tell an Audacity label track from a transcript or dictionary, which are also named .txt.

    Parameters
    ----------
    text : str
        The file's text.

    Returns
    -------
    bool
        True if the first line, or over a third of the early lines, starts with two times.
    """
    lines = text[:2000].replace('"', "").strip().split("\n")
    timed = [bool(_ROW.match(line)) for line in lines]
    return timed[0] or sum(timed) > max(1, len(lines) / 3)


def parse_audacity(data: bytes, path: Path) -> Annotation:
    """Parse an Audacity label track, or a table of speakers' turns, which is also named .txt.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.

    Returns
    -------
    Annotation
        One tier without a name, or one for each speaker of a table.
    """
    text, rows, columned = decode_text(data, path), [], []
    if is_turn_table(text):
        return parse_turn_table(text, path)
    for number, line in filled_lines(text):
        if line[0] == "\\":  # the frequency range of the label above
            continue
        if line[0] == '"':  # saved again by a spreadsheet
            line = "\t".join(cell for row in parse_table(line, path) for cell in row.cells) or line
        start, *rest = line.split(None, 2)
        if not rest:
            raise FileError(path, f"expected a start, an end and a label: {shown(line)}", number)
        rows.append(parse_interval(start, rest[0], rest[1] if rest[1:] else "", path, number))
        if line.count("\t") > 2 and "\t" in "".join(rest[1:]):
            columned.append(number)
    if 2 * len(columned) > len(rows):
        cause = "has several columns after its times; put a speaker before them, and remove others"
        raise FileError(path, cause, columned[0])
    return make_annotation([make_tier(None, rows)])


def dump_audacity(annotation: Annotation, name: str) -> bytes:
    """Write the words, or else the phones, as an Audacity label track.

    Parameters
    ----------
    annotation : Annotation
        The labels to write.
    name : str
        The recording's name, which this format does not hold.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    rows = main_intervals(annotation, "words", "phones")
    lines = (f"{row.start:.6f}\t{row.end:.6f}\t{one_line(row.label)}\n" for row in rows)
    return "".join(lines).encode(errors="replace")
