"""Tables as spreadsheets save them, and CSV that a spreadsheet will not run."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from phonokern.core.errors import FileError
from phonokern.formats import limits
from phonokern.formats.text import shown

_DELIMITERS = "\t;|,"  # of two that fit equally, the comma is the likelier to be in a cell
_STATED_DELIMITER = re.compile(r'\A"?sep=(.)"?[,;]*$', re.MULTILINE)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?")


class TableRow(NamedTuple):
    line: int
    cells: list[str]


def parse_table(text: str, path: Path) -> list[TableRow]:
    """The rows that are not empty, with their cells stripped. Titles and headers are rows too."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    if stated := _STATED_DELIMITER.match(text):
        text, delimiter = text[stated.end() :], stated[1].replace('"', ",").replace(" ", ",")
    else:
        delimiter = max(_DELIMITERS, key=lambda mark: _fit(text[: 2**18], mark))
    # A closing row shows whether a stray quote has swallowed the rest of the file.
    reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=delimiter, skipinitialspace=True)
    rows, line, cells = [], 1, [""]
    try:
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))):
                rows.append(TableRow(line, stripped))
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(path, f"is not a readable table: {error}", line) from None
    if cells:
        cause = 'a quote (") opens here and never closes; double it, or close it'
        raise FileError(path, cause, rows[-1].line if rows else None)
    return rows


def dump_csv(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, bom: bool = False
) -> bytes:
    """UTF-8 CSV. With `bom`, Excel shows IPA rightly; leave it off for a pipe."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows(map(_inert, row) for row in (header, *rows))
    return out.getvalue().encode("utf-8-sig" if bom else "utf-8", errors="replace")


class NumberParser:
    """Reads a table's numbers, settling from all of them whether its comma is a decimal one."""

    _COMMA_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
    _POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
    _SPELLING = str.maketrans({"−": "-", "–": "-"})
    _GROUPING = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}(?!\d))")

    def __init__(self, cells: Iterable[str], path: Path) -> None:
        self._path = path
        self._decimal_marks: set[str] = set()
        for cell in map(self._tidy, cells):
            for mark, other, groups in (
                (",", ".", self._COMMA_GROUPS),
                (".", ",", self._POINT_GROUPS),
            ):
                if mark not in cell or not self.is_number(cell):
                    continue
                if not groups.fullmatch(cell):
                    self._decimal_marks.add(mark)
                elif other in cell or cell.count(mark) > 1:
                    self._decimal_marks.add(other)

    @classmethod
    def is_number(cls, cell: str) -> bool:
        return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,]*+([eE][-+]?\d+)?", cls._tidy(cell)))

    def read(self, cell: str, line: int, column: str) -> float:
        text = self._tidy(cell)
        if self._COMMA_GROUPS.fullmatch(text) and self._decimal_marks != {","}:
            if self._decimal_marks != {"."} and "." not in text and text.count(",") == 1:
                cause = f"{shown(cell)} could be thousands or a decimal; use a decimal point"
                raise FileError(self._path, f"{column}: {cause}, and no thousands mark", line)
            text = text.replace(",", "")
        elif self._POINT_GROUPS.fullmatch(text) and (self._decimal_marks == {","} or "," in text):
            text = text.replace(".", "")
        try:
            value = float(text.replace(",", ".")) if self.is_number(cell) else float("nan")
        except ValueError:
            value = float("nan")
        if not abs(value) < float("inf"):
            found = shown(cell) if cell else "an empty cell"
            raise FileError(self._path, f"{column}: expected a number, found {found}", line)
        return value

    @classmethod
    def _tidy(cls, cell: str) -> str:
        return cls._GROUPING.sub("", cell.translate(cls._SPELLING))


def _fit(sample: str, delimiter: str) -> int:
    """How many rows agree on a width of two or more."""
    rows = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(rows, 200) if len(row) > 1)
    return widths.total() + max(widths.values(), default=0)


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str | Path):
        cell = str(cell).replace("\r", "\n")
        if _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell):
            return "'" + cell
    return cell
