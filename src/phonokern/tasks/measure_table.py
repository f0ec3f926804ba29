"""The CSV file that `measure` writes, and to which `classify` adds columns."""

import codecs
import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.core.output import check_output, write_output, written_stamp
from phonokern.formats.table import dump_csv, unescaped_cell

_STAMP = "measure"


def check_table(path: Path) -> None:
    """Raise FileError unless `path` is free, or holds an unchanged table of `measure`'s."""
    check_output(path, replaceable=_is_ours)


def write_table(path: Path, columns: Mapping[str, Sequence[object]]) -> None:
    """Write `columns` at `path`, with the blanks and truth values that R and pandas both read."""
    rows = zip(*(map(_cell, column) for column in columns.values()), strict=True)
    data = dump_csv(list(columns), rows)
    # Excel needs a byte-order mark to show IPA, and ASCII is better off without.
    data = data if data.isascii() else codecs.BOM_UTF8 + data
    write_output(path, data, replaceable=_is_ours, stamp=_STAMP)


def read_columns(path: Path) -> dict[str, list[str]]:
    """The columns of the table at `path`. Raises FileError unless it is as we wrote it."""
    if not _is_ours(path):
        cause = (
            "is not an unchanged table of `phonokern measure`" if path.exists() else "is missing"
        )
        raise FileError(path, f"{cause}; run that command to write one")
    header, *rows = csv.reader(io.StringIO(path.read_text("utf-8-sig")))
    return {
        unescaped_cell(name): [unescaped_cell(row[n]) for row in rows]
        for n, name in enumerate(header)
    }


def _is_ours(path: Path) -> bool:
    return written_stamp(path) == _STAMP


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return "" if value != value else int(value) if value.is_integer() else value
    return value
