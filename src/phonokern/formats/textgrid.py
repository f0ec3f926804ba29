"""Praat TextGrids: the long, short and chronological text forms.

The forms share one order of values, so the file is cut into values as Praat does it: numbers,
quoted strings and <flags> count, while other words and ! comments do not.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, repeat
from operator import le
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.formats import limits
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.text import decode_text, line_at, shown
from phonokern.formats.tiers import (
    make_tier,
    overlap_tier_name,
    parse_interval,
    parse_time,
    split_overlaps,
)

_VALUE = re.compile(
    r"""[\s=]*+ (?: (?: [^\s=!"<\d.+-][^\s=]*+ | ![^\n]*+ ) [\s=]*+ )*+
        ( "[^"]*+(?:""[^"]*+)*+" | [^\s!]++ | \Z )""",
    re.VERBOSE,
)
_CHRONOLOGICAL = "Praat chronological TextGrid text file"
_new_interval = partial(tuple.__new__, Interval)  # skips the Python-level constructor
_ROUNDING = 1e-9  # seconds; boundaries this close differ only by floating-point error


def parse_textgrid(data: bytes, path: Path) -> Annotation:
    """Parse a TextGrid in the long, short or chronological text form.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.

    Returns
    -------
    Annotation
        Its interval and point tiers.
    """
    if data.startswith(b"ooBinaryFile"):
        raise FileError(path, 'is a binary Praat file; in Praat, choose "Save as text file"')
    values = _Values(decode_text(data, path), path)
    file_type = values.string() if values.at_string() else ""
    chronological = file_type == _CHRONOLOGICAL
    if not chronological:
        if not file_type.startswith("ooTextFile"):
            raise FileError(path, 'is not a TextGrid: it lacks File type = "ooTextFile"', 1)
        if (kind := values.string()).split()[:1] != ["TextGrid"]:
            raise FileError(path, f"is a Praat {shown(kind)}, not a TextGrid", values.line())
    start, end, *_ = values.interval(labelled=False)
    if chronological:
        tiers = _chronological_tiers(values)
    else:
        count = 0 if values.flag() == "<absent>" else values.count()
        tiers = [_tier(values) for _ in range(count)]
    if not values.exhausted():
        values.take()
        raise values.error("more follows than the sizes above declare; correct the sizes")
    return Annotation(tuple(tiers), end, start)


def dump_textgrid(annotation: Annotation, name: str) -> bytes:
    """Write a TextGrid in the long text form.

    Praat misreads a tier with gaps or overlaps. Gaps are therefore filled with blank intervals, and
    overlaps are resolved by `split_overlaps`.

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
    tiers = [
        lane for i, tier in enumerate(annotation.tiers, 1) for lane in _writable_tiers(tier, i)
    ]
    tiers = tiers or [Tier("labels", ())]  # Praat cannot open a grid without tiers
    rows = [row for tier in tiers for row in tier.intervals]
    start = float(min([annotation.start, *(row.start for row in rows)]))
    end = float(max([annotation.end, *(row.end for row in rows)]))
    end = end if end > start else start + 1
    parts = [
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = {start!r} \n'
        f"xmax = {end!r} \ntiers? <exists> \nsize = {len(tiers)} \nitem []: \n"
    ]
    for number, tier in enumerate(tiers, 1):
        entries = list(tier.intervals if tier.points else _tiled(tier, start, end))
        parts.append(
            f"    item [{number}]:\n"
            f'        class = "{"TextTier" if tier.points else "IntervalTier"}" \n'
            f"        name = {_quoted(tier.name or '')} \n"
            f"        xmin = {start!r} \n        xmax = {end!r} \n"
            f"        {'points' if tier.points else 'intervals'}: size = {len(entries)} \n"
        )
        parts += [
            f"        points [{i}]:\n            number = {float(first)!r} \n"
            f"            mark = {_quoted(label)} \n"
            if tier.points
            else f"        intervals [{i}]:\n            xmin = {float(first)!r} \n"
            f"            xmax = {float(last)!r} \n            text = {_quoted(label)} \n"
            for i, (first, last, label, _) in enumerate(entries, 1)
        ]
    return "".join(parts).encode(errors="replace")


class _Values:
    """The values of a file, taken in turn."""

    def __init__(self, text: str, path: Path) -> None:
        self.text, self.path, self.taken = text, path, 0
        self.values: list[str] = _VALUE.findall(text)
        while self.values and not self.values[-1]:
            self.values.pop()

    def exhausted(self) -> bool:
        return self.taken == len(self.values)

    def at_string(self) -> bool:
        return not self.exhausted() and _is_string(self.values[self.taken])

    def take(self) -> str:
        if self.exhausted():
            raise self.error("the TextGrid is truncated: it ends before all that it declares")
        self.taken += 1
        return self.values[self.taken - 1]

    def string(self) -> str:
        if not _is_string(value := self.take()):
            raise self.error(f"expected text in double quotes, found {shown(value)}")
        return value[1:-1].replace('""', '"').strip()

    def flag(self) -> str:
        if (value := self.take()) not in ("<exists>", "<absent>"):
            raise self.error(f"expected <exists>, found {shown(value)}")
        return value

    def count(self) -> int:
        if not re.fullmatch(r"\+?\d{1,12}", value := self.take()):
            raise self.error(f"expected a count, found {shown(value)}")
        return int(value)

    def interval(self, *, point: bool = False, labelled: bool = True) -> Interval:
        start = self.take()
        end = start if point else self.take()
        try:
            parse_time(start, self.path, None)
            times = parse_interval(start, end, "", self.path, None)
        except FileError as error:  # the line is counted only now, as that is slow
            raise self.error(error.problem.cause) from None
        return times._replace(label=self.string()) if labelled else times

    def intervals(self, count: int, points: bool) -> list[Interval]:
        """Take whole columns at once; one by one only if something in them is unusual."""
        width = 2 if points else 3
        block = self.values[self.taken : self.taken + count * width]
        quoted = block[width - 1 :: width]
        try:
            starts = list(map(float, block[::width]))
            ends = list(map(float, block[width - 2 :: width]))
        except ValueError:
            starts = ends = []
        labels = [
            text[1:-1].replace('""', '"').strip()
            for text in quoted
            if text[0] == text[-1] == '"' != text
        ]
        if not (
            len(starts) == len(labels) == count > 0
            and all(map(le, starts, ends))
            and -limits.LABEL_SECONDS <= min(starts) <= max(ends) <= limits.LABEL_SECONDS
        ):
            return [self.interval(point=points) for _ in range(count)]
        self.taken += len(block)
        return list(map(_new_interval, zip(starts, ends, labels, repeat(None))))

    def line(self) -> int:
        last = next(islice(_VALUE.finditer(self.text), max(0, self.taken - 1), None))
        return line_at(self.text, last.start(1))

    def error(self, cause: str) -> FileError:
        return FileError(self.path, cause, self.line())


def _is_string(value: str) -> bool:
    return value[0] == value[-1] == '"' != value


def _tier_header(values: _Values) -> tuple[str, bool]:
    kind = values.string()
    if kind not in ("IntervalTier", "TextTier"):
        raise values.error(f'expected "IntervalTier" or "TextTier", found {shown(kind)}')
    name = values.string()
    values.interval(labelled=False)
    return name, kind == "TextTier"


def _tier(values: _Values) -> Tier:
    name, points = _tier_header(values)
    return make_tier(name, values.intervals(values.count(), points), points=points)


def _chronological_tiers(values: _Values) -> list[Tier]:
    headers = [_tier_header(values) for _ in range(values.count())]
    rows: list[list[Interval]] = [[] for _ in headers]
    while not values.exhausted():
        if not 1 <= (number := values.count()) <= len(headers):
            raise values.error(f"there is no tier {number}")
        rows[number - 1].append(values.interval(point=headers[number - 1][1]))
    return [make_tier(name, rows[i], points=points) for i, (name, points) in enumerate(headers)]


def _writable_tiers(tier: Tier, number: int) -> Iterator[Tier]:
    """A tier as Praat can hold it: overlaps, and points among intervals, get tiers of their own."""
    name = f"tier {number}" if tier.name is None else tier.name
    spans = [row for row in tier.intervals if row.end - row.start > _ROUNDING]
    instants = [row for row in tier.intervals if row.end - row.start <= _ROUNDING]
    if tier.points:
        instants += tier.blanks
    if spans or not tier.points:
        for i, lane in enumerate(split_overlaps(spans)):
            yield Tier(overlap_tier_name(name, i), tuple(lane), blanks=() if i else tier.blanks)
        name += " (points)"
    if instants or tier.points:
        for i, lane in enumerate(split_overlaps(instants)):
            yield Tier(overlap_tier_name(name, i), tuple(lane), points=True)


def _tiled(tier: Tier, start: float, end: float) -> Iterator[Interval]:
    """The intervals with their gaps filled, keeping the boundaries between blank ones."""
    cuts = sorted({time for blank in tier.blanks for time in blank[:2]}, reverse=True)
    for row in (*tier.intervals, Interval(end, end, "")):
        while cuts and cuts[-1] < row.start - _ROUNDING:
            if (cut := cuts.pop()) > start + _ROUNDING:
                yield Interval(start, cut, "")
                start = cut
        if row.start > start + _ROUNDING:
            yield Interval(start, row.start, "")
            start = row.start
        if row.label:
            yield Interval(start, row.end, row.label)
            start = row.end


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
