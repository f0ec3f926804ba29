"""Tables as spreadsheets save them, and CSV that a spreadsheet will not run."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from phonokern.core.errors import FileError
from phonokern.formats import limits
from phonokern.formats.text import shown

TABLE_SUFFIXES = (".csv", ".tsv")
_DELIMITERS = "\t;|,"  # the earlier wins a tie; commas come last, as cells often hold them
_STATED_DELIMITER = re.compile(r'\A"?sep=(.)"?[,;]*$', re.MULTILINE)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# Numbers, and X-SAMPA's schwa and its kin, can call nothing, and R must read them as they are.
_HARMLESS = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?|@[A-Za-z\d@]?[\\:`~]*")


class TableRow(NamedTuple):
    """One row of a table.

    Attributes
    ----------
    line : int
        The line of the file on which it starts, counted from 1.
    cells : list of str
        Its cells, without the spaces around them.
    """

    line: int
    cells: list[str]


def table_delimiter(text: str) -> str:
    """The mark between the cells of the table in `text`, as `parse_table` finds it."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    if stated := _STATED_DELIMITER.match(text):
        return stated[1].replace('"', ",").replace(" ", ",")
    return max(_DELIMITERS, key=lambda mark: _delimiter_score(text[: 2**18], mark))


def parse_table(text: str, path: Path) -> list[TableRow]:
    """Split a table whose cells are separated by tabs, semicolons, bars or commas.

    Parameters
    ----------
    text : str
        The file's text. A first line such as `sep=;` states the delimiter; otherwise the one that
        gives the most even rows is used.
    path : Path
        The file, which error messages name.

    Returns
    -------
    list of TableRow
        The rows that are not empty, titles and headings included.
    """
    delimiter = table_delimiter(text)
    text = _STATED_DELIMITER.sub("", text, count=1)
    lines = text.split("\n")
    rows, number = [], 0
    while number < len(lines):
        if '"' in lines[number]:
            cells, count = _quoted_row(lines, number, delimiter, path)
        else:
            cells, count = lines[number].split(delimiter), 1
        if any(stripped := list(map(str.strip, cells))):
            rows.append(TableRow(number + 1, stripped))
        number += count
    return rows


def dump_csv(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, bom: bool = False
) -> bytes:
    """Write a CSV table in which no cell can run as a spreadsheet formula.

    Parameters
    ----------
    header : sequence of str
        The first row.
    rows : iterable of sequences
        The other rows.
    bom : bool, default False
        Whether to start with a byte-order mark, which Excel needs to show IPA. Leave it off for a
        pipe.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows(map(_escape_formula, row) for row in (header, *rows))
    return out.getvalue().encode("utf-8-sig" if bom else "utf-8", errors="replace")


def unescaped_cell(cell: str) -> str:
    """The text of a `cell` that `dump_csv` wrote, without any apostrophe that it put first."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


class NumberParser:
    """Reads a table's numbers, with a decimal point or comma and with or without thousands marks.

    Parameters
    ----------
    cells : iterable of str
        All the table's numbers. Those that are unambiguous show which mark is the decimal one.
    path : Path
        The file, which error messages name.
    semicolons : bool, default False
        Whether semicolons part the cells, as they do where the comma is the decimal mark.
    """

    _COMMA_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
    _POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
    _SPELLING = str.maketrans({"−": "-", "–": "-"})
    _GROUPING = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}(?!\d))")

    def __init__(self, cells: Iterable[str], path: Path, semicolons: bool = False) -> None:
        self._path, self._semicolons = path, semicolons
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
        """Test whether a cell looks like a number.

        Parameters
        ----------
        cell : str
            The cell's text.

        Returns
        -------
        bool
            True for digits with any sign, decimal mark, thousands marks or exponent.
        """
        return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,]*+([eE][-+]?\d+)?", cls._tidy(cell)))

    def is_doubtful(self, cell: str) -> bool:
        """Whether a point in `cell` may, in this table, be a thousands mark."""
        return self._may_group_by_points() and bool(self._POINT_GROUPS.fullmatch(cell))

    def read(self, cell: str, line: int, column: str) -> float:
        """Read one cell as a number.

        Parameters
        ----------
        cell : str
            The cell's text.
        line : int
            The line that error messages name.
        column : str
            The column that error messages name.

        Returns
        -------
        float
            The value, which is finite.

        Raises
        ------
        PhonokernError
            If the cell is not a number, or could be read as two, as `1,200` can.
        """
        text = self._tidy(cell)
        if self._COMMA_GROUPS.fullmatch(text) and self._decimal_marks != {","}:
            if self._decimal_marks != {"."} and "." not in text and text.count(",") == 1:
                cause = f"{shown(cell)} could be thousands or a decimal; use a decimal point"
                raise FileError(self._path, f"{column}: {cause}, and no thousands mark", line)
            text = text.replace(",", "")
        elif self._POINT_GROUPS.fullmatch(text) and (self._decimal_marks == {","} or "," in text):
            text = text.replace(".", "")
        elif self.is_doubtful(text):
            cause = f"{shown(cell)} could be thousands or a decimal; use one decimal mark"
            raise FileError(self._path, f"{column}: {cause}, and no thousands mark", line)
        try:
            value = float(text.replace(",", ".")) if self.is_number(cell) else float("nan")
        except ValueError:
            value = float("nan")
        if not abs(value) < float("inf"):
            found = shown(cell) if cell else "an empty cell"
            raise FileError(self._path, f"{column}: expected a number, found {found}", line)
        return value

    def _may_group_by_points(self) -> bool:
        return "," in self._decimal_marks or (self._semicolons and not self._decimal_marks)

    @classmethod
    def _tidy(cls, cell: str) -> str:
        return cls._GROUPING.sub("", cell.translate(cls._SPELLING))


def _quoted_row(lines: list[str], first: int, delimiter: str, path: Path) -> tuple[list[str], int]:
    """The cells of a row that holds quotes, and its number of lines.

    Quotes that do not enclose a whole cell are the user's own, as in `"Hello," she said`.
    """
    following = (lines[number] + "\n" for number in range(first, len(lines)))
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        cells = next(reader)
        # A cell may have several lines, but one with a tab among them has swallowed a row.
        if delimiter != "\t" or not any("\n" in cell and "\t" in cell for cell in cells):
            return cells, reader.line_num
    mark = re.escape(delimiter)
    cell = re.compile(rf'{mark}(?: *+"((?:[^"]|"")*+)" *+(?={mark}|$)|([^{mark}]*))')
    found = cell.findall(delimiter + lines[first])
    if delimiter != "\t" and any(
        bare.lstrip().startswith('"') and bare.count('"') == 1 for _, bare in found
    ):
        cause = 'a quote (") opens here and never closes with its cell; double it, or close it'
        raise FileError(path, cause, first + 1)
    return [bare or quoted.replace('""', '"') for quoted, bare in found], 1


def _delimiter_score(sample: str, delimiter: str) -> int:
    """How many rows agree on a width of two or more."""
    sample = sample.replace('"', "") if delimiter == "\t" else sample  # they may be stray
    rows = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(rows, 200) if len(row) > 1)
    return widths.total() + max(widths.values(), default=0)


def _escape_formula(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str | Path):
        cell = str(cell).replace("\r", "\n")
        if _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
            return "'" + cell
    return cell
