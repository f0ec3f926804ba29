"""The CSV file that `measure` writes, and to which `classify` adds columns."""

import codecs
import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from phonokern.core.errors import FileError
from phonokern.core.output import check_output, stamped, write_output, written_stamp
from phonokern.core.progress import log
from phonokern.corpus.context import label_over
from phonokern.formats.records import Interval, Tier
from phonokern.formats.table import dump_csv, unescaped_cell
from phonokern.lexicon.phone_types import is_phone

_STAMP = "measure"


def check_table(path: Path) -> None:
    """Raise FileError unless `path` is free, or holds an unchanged table of `measure`'s."""
    check_output(path, replaceable=stamped(_STAMP))


def write_table(path: Path, columns: Mapping[str, Sequence[object]]) -> None:
    """Write `columns` at `path`, with the blanks and truth values that R and pandas both read."""
    rows = zip(*(map(_cell, column) for column in columns.values()), strict=True)
    data = dump_csv(list(columns), rows)
    # Excel needs a byte-order mark to show IPA, and ASCII is better off without.
    data = data if data.isascii() else codecs.BOM_UTF8 + data
    write_output(path, data, replaceable=stamped(_STAMP), stamp=_STAMP)


def read_columns(path: Path) -> dict[str, list[str]]:
    """The columns of the table at `path`. Raises FileError unless it is as we wrote it."""
    if written_stamp(path) != _STAMP:
        cause = (
            "is not an unchanged table of `phonokern measure`" if path.exists() else "is missing"
        )
        raise FileError(path, f"{cause}; run that command to write one")
    header, *rows = csv.reader(io.StringIO(path.read_text("utf-8-sig")))
    return {
        unescaped_cell(name): [unescaped_cell(row[n]) for row in rows]
        for n, name in enumerate(header)
    }


def add_labels(path: Path, name: str, labels: Mapping[tuple[str, str], list[Interval]]) -> None:
    """Add the columns `name` and `name`_probability to a table, or renew them.

    Parameters
    ----------
    path : Path
        The table.
    name : str
        The name of the column of labels.
    labels : dict of (str, str) to list of Interval
        By recording and speaker. Each phone gets the label over it. The rows of other recordings
        keep what they have.
    """
    columns: dict[str, list[Any]] = read_columns(path)
    tiers = {key: Tier(name, tuple(sorted(rows))) for key, rows in labels.items()}
    cells, probabilities = (
        columns.setdefault(one, [""] * len(columns["phone"]))
        for one in (name, f"{name}_probability")
    )
    places = zip(*(columns[one] for one in ("recording", "speaker", "start", "end")), strict=True)
    unused = {
        (key, row) for key, tier in tiers.items() for row in tier.intervals if is_phone(row.label)
    }
    for number, (recording, speaker, start, end) in enumerate(places):
        if tier := tiers.get((recording, speaker)):
            row = label_over(tier, Interval(float(start), float(end), ""))
            cells[number], probabilities[number] = row[2:] if row else ("", "")
            unused -= {((recording, speaker), row)}
    if unused:
        (recording, _), row = min(unused)
        log.warning(
            f"{len(unused):,} label(s) have no row in {path}, "
            f"such as in {recording} at {row.start:.2f} s"
        )
    write_table(path, columns)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return "" if value != value else int(value) if value.is_integer() else value
    return value
