"""The rows of totals and averages that people add to a spreadsheet of data."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.progress import log
from phonokern.formats.table import NumberParser, TableRow

_TOTAL = (
    r"(sub|grand |sous-)?tota(a?l[es]?|ux)|"
    r"(gesamt|zwischen)?(summe|ergebnis)|gesamt|итого?|合计|合計|总计|小計|小计|всего"
)
_SUBTOTAL = re.compile(rf"(.+ )?({_TOTAL})( .+)?:?", re.IGNORECASE)
_SUMMARY = re.compile(
    rf"({_TOTAL}|sum|mean|average|avg|median|s\.?d|st(d|dev|d\.? ?dev)|"
    r"min(imum)?|max(imum)?|count)[.:]?",
    re.IGNORECASE,
)
_MOST_CLOSING_ROWS = 8
_FEWEST_SUMMED = 3


def without_summary_rows(rows: list[TableRow], path: Path) -> list[TableRow]:
    """Leave out the rows that sum up the others, with a warning that names them.

    Such a row has a word that no other row has, or an empty cell. That word is one such as `Total`,
    or else, in any language, the row closes the table with the sums or means of its columns.

    Parameters
    ----------
    rows : list of TableRow
        The table's data, all of one width.
    path : Path
        The file, which the warning names.

    Returns
    -------
    list of TableRow
        The other rows.
    """
    columns = zip(*(row.cells for row in rows), strict=True)
    oddities = {n: odd for n, column in enumerate(columns) if (odd := _odd_cells(column))}
    if not oddities:
        return rows

    def marks(row: TableRow) -> list[str]:
        return [row.cells[n] for n, odd in oddities.items() if row.cells[n] in odd]

    end = len(rows)
    while end > max(1, len(rows) - _MOST_CLOSING_ROWS) and marks(rows[end - 1]):
        end -= 1
    data, closing = rows[:end], rows[end:]
    left_out = [row for row in data if any(map(_SUBTOTAL.fullmatch, marks(row)))]
    for row in closing:
        is_named = any(_SUMMARY.fullmatch(mark) or _SUBTOTAL.fullmatch(mark) for mark in marks(row))
        if is_named or _sums_up(row, data, path):
            left_out.append(row)
        else:
            data.append(row)
    if not left_out:
        return rows
    named = (f"line {row.line} ({' '.join(marks(row)).strip() or 'no label'})" for row in left_out)
    log.warning(f"{path}: not used, as they sum up other rows: {', '.join(named)}")
    lines = {row.line for row in left_out}
    return [row for row in rows if row.line not in lines]


def _odd_cells(column: Sequence[str]) -> set[str]:
    """The words that occur once in a column of numbers or of classes, and its blanks."""
    if all(map(NumberParser.is_number, column[-1:])) and len(set(column[:50])) > 25:
        return set()  # measurements
    uses, is_total = Counter(column), re.compile(f"({_TOTAL}):?", re.IGNORECASE).fullmatch
    once = {cell for cell, count in uses.items() if count == 1 and not NumberParser.is_number(cell)}
    if 2 * len(once) > len(column):  # a column of names, in which being the only one says nothing
        once = {cell for cell in once if is_total(cell)}
    rare = max(2, np.median(list(uses.values())) / 4)  # the word is a class if it is as common
    once |= {cell for cell in uses if uses[cell] <= rare and is_total(cell)}
    return once | ({""} if 0 < uses[""] <= _MOST_CLOSING_ROWS else set())


def _sums_up(row: TableRow, above: list[TableRow], path: Path) -> bool:
    """Whether each number of the row is the sum or the mean of its column, as it is rounded."""
    filled = [n for n, cell in enumerate(row.cells) if NumberParser.is_number(cell)]
    if len(above) < _FEWEST_SUMMED or not filled:
        return False
    numbers = NumberParser({one.cells[n] for one in (*above, row) for n in filled}, path)
    for n in filled:
        try:
            *values, own = (
                numbers.read(one.cells[n] or "0", one.line, "") for one in (*above, row)
            )
        except FileError:
            return False
        decimals = re.search(r"[.,](\d+)$", row.cells[n])
        rounding = 0.51 * 10.0 ** -len(decimals[1] if decimals else "")
        if min(abs(own - np.sum(values)), abs(own - np.mean(values))) > rounding + 1e-6 * abs(own):
            return False
    return True
