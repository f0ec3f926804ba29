"""Data for an SVM: svmlight (LIBSVM) rows, or a table with a column of labels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.progress import log
from phonokern.core.types import Array, StrPath
from phonokern.formats import limits
from phonokern.formats.summary_rows import without_summary_rows
from phonokern.formats.table import NumberParser, TableRow, parse_table, table_delimiter
from phonokern.formats.text import collector_paused, filled_lines, read_text, shown

_VALUE = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_PAIR = re.compile(rf"[0-9]++:{_VALUE}")
_ROW = re.compile(rf"({_VALUE})(?:[ \t]++qid:\S++)?+((?:[ \t]++{_PAIR.pattern})*+)")
_LABEL_HEADINGS = ("label", "class", "target", "y", "category")
_BLOCK_CHARACTERS = 2**22


class FeatureTable(NamedTuple):
    """The features and class labels of a CSV table.

    Attributes
    ----------
    features : float64 ndarray of shape (n_rows, n_features)
        The numbers.
    labels : ndarray of shape (n_rows,) or None
        int64 if all are whole numbers, and otherwise str. None if there is no column of labels.
    columns : list of str
        The features' headings. In a table without any they are "column 1", "column 2" and so on.
    label : str or None
        The heading of the labels.
    """

    features: Array
    labels: Array | None
    columns: list[str]
    label: str | None


def read_svmlight(path: StrPath, first_index: int | None = None) -> tuple[Any, Array]:
    """Read rows of the form `label index:value ...`.

    Parameters
    ----------
    path : str or Path
        The file, gzipped or not.
    first_index : int, optional
        The feature index that becomes column 0. By default it is 1, or 0 in a file that uses 0.

    Returns
    -------
    features : scipy.sparse.csr_matrix of shape (n_rows, n_features)
        The values, as float64.
    labels : ndarray of shape (n_rows,)
        int64 if all are whole numbers, and otherwise float64.
    """
    from scipy.sparse import csr_matrix

    path = Path(path)
    blocks = [_parse_block(block, path) for block in _blocks(path)]
    if not blocks:
        raise FileError(path, "holds no rows; each needs a label and then index:value pairs")
    lines, labels, counts, indices, values = map(np.concatenate, zip(*blocks, strict=True))
    starts = np.concatenate([[0], np.cumsum(counts)])

    def refuse(bad: Array, cause: str) -> None:
        if bad.any():
            row = np.searchsorted(starts, bad.argmax(), side="right") - 1
            raise FileError(path, cause, int(lines[row]))

    first = int(indices.min(initial=1)) if first_index is None else first_index
    refuse(indices < first, f"has a feature numbered 0, but the numbers must start at {first}")
    refuse(
        indices > limits.FEATURE_INDEX, f"an index is over the limit of {limits.FEATURE_INDEX:,}"
    )
    refuse(~np.isfinite(values), "a value is too large to be a number")
    if not np.isfinite(labels).all():
        raise FileError(path, "the label is too large", int(lines[np.isfinite(labels).argmin()]))
    shape = len(labels), int(indices.max(initial=first)) - first + 1
    matrix = csr_matrix((values, indices.astype(np.int32) - first, starts), shape=shape)
    matrix.sort_indices()
    repeated = np.append(False, np.diff(matrix.indices) == 0)
    repeated[starts[starts < len(repeated)]] = False
    refuse(repeated, "a feature index occurs twice in this row")
    return matrix, _whole_if_possible(labels)


@collector_paused()
def read_csv_rows(
    path: StrPath,
    label: str | None = None,
    columns: Sequence[str] | None = None,
    *,
    targets: Literal["classes", "numbers", "optional"] = "classes",
) -> FeatureTable:
    """Read a table of numbers with one column of class labels.

    Parameters
    ----------
    path : str or Path
        The table, as a spreadsheet saves it.
    label : str, optional
        The heading or number of the column of labels. By default it is the one headed `label`,
        `class` or the like, or the only one that can hold labels.
    columns : sequence of str, optional
        The headings or numbers of the features. By default, every other column of numbers. If they
        are given, as for prediction, labels are read only if `label` is given too and the table has
        that heading.
    targets : {"classes", "numbers", "optional"}, default "classes"
        What the labels are: classes, float64 numbers, or classes that the table may lack. The last
        two are found only by `label` or by their heading.

    Returns
    -------
    FeatureTable
        The features, the labels and their headings.
    """
    path = Path(path)
    text = read_text(path, limits.DATA_BYTES)
    headings, rows = _headed(parse_table(text, path), path)
    # Other columns may show what a point means in those that are read.
    delimiter = table_delimiter(text)
    is_plain = delimiter != ";" and not any("," in cell for row in rows for cell in row.cells)
    cells = () if is_plain else {cell for row in rows for cell in row.cells}
    numbers = None if is_plain else NumberParser(cells, path, semicolons=delimiter == ";")
    rows = without_summary_rows(rows, path)
    table = dict(zip(headings, zip(*(row.cells for row in rows), strict=True), strict=True))
    if columns is None:
        if label or targets == "classes":
            label = _named(label, table, path) if label else _label_column(table, path)
        else:
            is_plane = "x" in map(str.lower, table) or targets == "optional"
            known = [name for name in _LABEL_HEADINGS if name != "y" or not is_plane]
            label = next((name for name in table if name.lower() in known), None)
        columns = [name for name in table if name != label and _holds_features(name, table[name])]
        if others := sorted(table.keys() - {label, *columns}):
            log.warning(f"{path}: not used as features: {', '.join(others)}")
    elif headings[0] == "column 1" and len(headings) == len(columns):
        columns, label = headings, None
    else:
        columns = [_named(name, table, path) for name in columns]
        label = next((name for name in table if name.lower() == (label or "").lower()), None)
    if not columns:
        raise FileError(path, "has no columns of numbers besides its labels")
    lines = [row.line for row in rows]
    features = _numbers({name: table[name] for name in columns}, lines, numbers, path)
    labels = _labels(table[label], lines, label, path) if label else None
    if label and targets == "numbers":
        labels = _numbers({label: table[label]}, lines, numbers, path).ravel()
    return FeatureTable(features, labels, list(columns), label)


def _blocks(path: Path) -> Iterator[list[tuple[int, str]]]:
    block, size = [], 0
    for number, line in filled_lines(read_text(path, limits.DATA_BYTES)):
        if line := line.partition("#")[0].rstrip():
            block.append((number, line))
            if (size := size + len(line)) > _BLOCK_CHARACTERS:
                yield block
                block, size = [], 0
    if block:
        yield block


def _parse_block(block: list[tuple[int, str]], path: Path) -> tuple[Array, ...]:
    """Line numbers, labels, and features per row; then every index and every value."""
    labels, pairs = [], []
    for number, line in block:
        row = _ROW.fullmatch(line) or _ROW.fullmatch(" ".join(line.replace("−", "-").split()))
        if row is None:
            raise FileError(path, _fault(line.split()), number)
        labels.append(float(row[1]))
        pairs.append(row[2])
    counts = np.array([text.count(":") for text in pairs])
    text = "".join(pairs).replace(":", " ")
    numbers = np.fromstring(text, sep=" ") if text else np.empty(0)
    lines = np.array([number for number, _ in block])
    return lines, np.array(labels), counts, numbers[::2], numbers[1::2]


def _fault(fields: list[str]) -> str:
    if not re.fullmatch(_VALUE, fields[0]):
        return f"expected a number as the label, found {shown(fields[0])}"
    bad = (f for f in fields[1:] if not _PAIR.fullmatch(f) and not f.startswith("qid:"))
    found = shown(next(bad, fields[-1]))
    return f"expected index:value with a decimal point, found {found}; leave a missing value out"


def _whole_if_possible(labels: Array) -> Array:
    whole = (labels == np.floor(labels)).all() and np.abs(labels).max() < 2**53
    return labels.astype(np.int64) if whole else labels


def _headed(rows: list[TableRow], path: Path) -> tuple[list[str], list[TableRow]]:
    """The headings and data, without titles, empty columns and a data frame's row numbers."""
    heading, rows = _split_at_data(rows, path)
    header = heading.cells if heading else None
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    rows = [row for row in rows if row.cells != header]
    width = max(width, len(header or ()))
    for row in rows:
        if any(row.cells[width:]):
            raise FileError(path, f"has {len(row.cells)} cells where others have {width}", row.line)
        row.cells.extend([""] * (width - len(row.cells)))
    names = [*(header or ()), *[""] * width]
    kept = [i for i in range(width) if names[i] or any(row.cells[i] for row in rows)]
    if header and kept[0] == 0 and names[0] in ("", "Unnamed: 0"):
        del kept[0]
    if heading and any(row.cells[i] for i in kept if not names[i] for row in rows):
        raise FileError(path, "a column has no heading; add one, or remove it", heading.line)
    headings = [names[i] or f"column {n}" for n, i in enumerate(kept, 1)]
    if twice := [name for name, uses in Counter(headings).items() if uses > 1]:
        raise FileError(path, f"two columns are headed {shown(twice[0])}; rename one")
    if kept == list(range(width)):
        return headings, [TableRow(row.line, row.cells[:width]) for row in rows]
    return headings, [TableRow(row.line, [row.cells[i] for i in kept]) for row in rows]


def _numeric(cells: Sequence[str]) -> int:
    return sum(map(NumberParser.is_number, cells))


def _split_at_data(rows: list[TableRow], path: Path) -> tuple[TableRow | None, list[TableRow]]:
    """The row of headings, if there is one, and the data. Titles above them are dropped."""
    typical = rows[-1 if len(rows) < 20 else len(rows) // 2].cells if rows else []
    above = list(
        takewhile(
            lambda row: _is_heading(row) or _numeric(row.cells) < _numeric(typical), rows[:-1]
        )
    )
    wide = [row for row in above if 2 * _filled(row.cells) > _filled(typical)]
    headings = list(filter(_is_heading, wide))
    heading = max(reversed(headings), key=lambda row: _filled(row.cells), default=None)
    if heading:
        rows = [row for row in rows if row.line > heading.line]
    else:  # a wide row with too few numbers is data with a fault, which is then reported
        rows = [row for row in wide if _numeric(row.cells)] + rows[len(above) :]
    if not any(_numeric(row.cells) for row in rows):
        raise FileError(path, "has no rows of numbers with a label")
    return heading, rows


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _is_heading(row: TableRow) -> bool:
    """Headings are words, or a data frame's 0, 1, 2..., or numbers beside the word `label`."""
    numbers = [
        c for c in row.cells if NumberParser.is_number(c) or c.lower() in ("nan", "na", "n/a")
    ]
    counted = len(numbers) > 3 and numbers == [str(i) for i in range(len(numbers))]
    return not numbers or counted or any(cell.lower() in ("label", "class") for cell in row.cells)


def _named(name: str, table: dict[str, Any], path: Path) -> str:
    if name in table:
        return name
    for heading in (f"column {name}", *(h for h in table if h.lower() == name.lower())):
        if heading in table:
            return heading
    raise FileError(path, f"has no column {shown(name)}; it has {', '.join(list(table)[:20])}")


def _holds_features(name: str, cells: tuple[str, ...]) -> bool:
    return name.lower() not in ("id", "index", "row") and any(map(NumberParser.is_number, cells))


def _is_textual(cells: tuple[str, ...]) -> bool:
    return 2 * _numeric(cells[:200]) < len(cells[:200])


def _is_free_text(name: str, cells: tuple[str, ...]) -> bool:
    """Notes, or words that nearly all differ, as the names of files do."""
    if re.fullmatch(r"(remark|note|comment|description)s?", name.lower()):
        return True
    is_varied = len(cells) >= 10 and _is_textual(cells) and len(set(cells)) > 0.9 * len(cells)
    return is_varied and name.lower() not in _LABEL_HEADINGS


def _label_column(table: dict[str, tuple[str, ...]], path: Path) -> str:
    """The column that is headed as labels, or the only one that can hold them."""
    names = [name for name in table if not _is_free_text(name, table[name])] or list(table)
    headed = [name for name in names if name.lower() in _LABEL_HEADINGS]
    textual = [name for name in names if _is_textual(table[name])]
    classes = [
        name
        for name in dict.fromkeys([names[0], names[-1]])
        if all(re.fullmatch(r"[-+]?\d+([.,]0*)?", cell) for cell in set(table[name]))
        and len(set(table[name])) <= max(2, len(table[name]) // 2)
    ]
    # Beside x, a column headed y is a coordinate.
    headed = [name for name in headed if name.lower() != "y" or name in (textual or classes)]
    if len(candidates := headed or textual or classes) == 1:
        return candidates[0]
    among = ", ".join((candidates or names)[:20])
    raise FileError(path, f"which column holds the labels ({among})? Name it, or head it `label`")


def _numbers(
    table: dict[str, tuple[str, ...]], lines: list[int], numbers: NumberParser | None, path: Path
) -> Array:
    """`numbers` is None where a point can only be the decimal mark."""
    if not (
        numbers and any(numbers.is_doubtful(c) for cells in table.values() for c in set(cells))
    ):
        with suppress(ValueError):
            plain = np.array([list(map(float, cells)) for cells in table.values()])
            if np.isfinite(plain).all():
                return np.ascontiguousarray(plain.T)
    numbers = numbers or NumberParser({cell for cells in table.values() for cell in cells}, path)
    return np.array(
        [
            [numbers.read(cells[row], line, name) for name, cells in table.items()]
            for row, line in enumerate(lines)
        ]
    )


def _labels(cells: tuple[str, ...], lines: list[int], name: str, path: Path) -> Array:
    if "" in cells:
        raise FileError(path, f"{name}: the label is missing", lines[cells.index("")])
    whole = {cell: re.fullmatch(r"([-+−]?\d{1,15})(?:[.,]0*)?", cell) for cell in set(cells)}
    numbers = {cell: int(match[1].replace("−", "-")) for cell, match in whole.items() if match}
    return np.array([numbers[cell] for cell in cells] if len(numbers) == len(whole) else cells)
