"""Transcripts as tables: FAVE's `code, name, start, end, text`, and ELAN's tab-delimited export."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from phonokern.core.errors import FileError
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.table import TableRow, parse_table
from phonokern.formats.text import shown
from phonokern.formats.tiers import make_annotation, make_tier, parse_clock

_TIME = r"-?(?:\d++:){0,2}\d++(?:[.,]\d*+)?(?:[eE][-+]?\d++)?"
_IS_TIME = re.compile(_TIME)
_CELL = r' *"?{0}"? *'
_ROW = re.compile(
    "|".join(
        rf'^(?!"?\d++[.,]\d++"?{mark})(?:[^{mark}\n]*+{mark}){{1,2}}'
        rf"(?:{_CELL.format(time)}{mark}){{2}}"
        for mark, time in (("\t", _TIME), (";", _TIME), (",", r"(?:\d++:){0,2}\d++\.\d++"))
    ),
    re.MULTILINE,
)
# An editor or a mail program has turned the tabs into spaces.
_SPACED_ROW = re.compile(
    r"^ *+(?!\d++[.,]\d)([^\s,;]++) ++(?:((?:[^\s,;]++ ){0,2}?[^\s,;]++) ++)??"
    r"(\d++\.\d++) ++(\d++\.\d++) ++(?=[^\t\n]*+$)",
    re.MULTILINE,
)
_LONGEST_USUAL_TURN = 200  # whole numbers that are further apart count milliseconds


def is_turn_table(text: str) -> bool:
    """Whether the early lines of `text` give a speaker, a start, an end and words."""
    head = _with_tabs(text[:4000])
    lines = sum(bool(line.strip("\t;, ")) for line in head.split("\n"))
    return len(_ROW.findall(head)) >= max(1, (lines - 4) / 2)


def parse_turn_table(text: str, path: Path) -> Annotation:
    """Parse a table with a row for each utterance.

    Parameters
    ----------
    text : str
        The file's text. Each row has a speaker's code or name or both, a start, an end, perhaps
        more times, and the words. Headings may come first.
    path : Path
        The file, which error messages name.

    Returns
    -------
    Annotation
        A tier for each speaker, in the order of their first rows.
    """
    rows = parse_table(_with_tabs(text), path)
    top = next((n for n, row in enumerate(rows) if _time_columns(row.cells)), None)
    if top is None or not (columns := _time_columns(rows[top].cells)):
        raise FileError(path, "expected rows of a speaker, a start, an end and the words")
    start, end, words = columns
    # A row above with one good time is no heading but a faulty turn, which is then reported.
    headings = [
        r.cells for r in rows[:top] if not any(map(_IS_TIME.fullmatch, r.cells[start:words]))
    ]
    rows = [row for row in rows if row.cells not in headings]
    if headings and any(headings[-1][words + 1 :]):  # further columns, such as a translation
        rows = [TableRow(line, cells[: words + 1]) for line, cells in rows]
    turns: dict[tuple[str, str], list[Interval]] = defaultdict(list)
    spellings: dict[tuple[str, str], str] = {}  # `Ana`, `ANA` and `Ana.` of one code are one person
    for row in rows:
        code, name = row.cells[0], row.cells[1] if start > 1 and row.cells[1:] else ""
        name = spellings.setdefault((code, name.casefold().strip(" .:")), name)
        turns[code, name].append(_turn(row, start, end, words, path))
    whole = all(row.cells[start].isdecimal() and row.cells[end].isdecimal() for row in rows)
    lengths = (turn.end - turn.start for own in turns.values() for turn in own)
    if whole and median(lengths) > _LONGEST_USUAL_TURN:
        for own in turns.values():
            own[:] = [Interval(one.start / 1000, one.end / 1000, one.label) for one in own]
    return make_annotation(_tiers(turns))


def _with_tabs(text: str) -> str:
    """The text with tabs between its columns, if most of its early lines have spaces instead."""
    lines = [line for line in text[:4000].split("\n") if line.strip()]
    if 2 * sum(bool(_SPACED_ROW.match(line)) for line in lines) <= len(lines):
        return text
    return _SPACED_ROW.sub(r"\1\t\2\t\3\t\4\t", text)


def _time_columns(cells: list[str]) -> tuple[int, int, int] | None:
    """The columns of the start, the end and the words."""
    timed = [bool(_IS_TIME.fullmatch(cell)) for cell in cells]
    is_numbered = len(cells) > 4 and cells[1].isdecimal() and not cells[2].isdecimal()
    start = 1 if timed[1:2] == [True] and not is_numbered else 2
    words = next((n for n in range(start, len(cells)) if not timed[n]), len(cells) - 1)
    # ELAN may give each time in several forms, one after another.
    forms = [(":" in cell, cell.isdecimal()) for cell in cells]
    alike = [n for n in range(start + 1, words) if forms[n] == forms[start]]
    end = alike[0] if alike and words - start > 3 else start + 1
    return (start, end, words) if words > end else None


def _turn(row: TableRow, start: int, end: int, words: int, path: Path) -> Interval:
    if len(row.cells) <= end:
        cause = f"expected a speaker, a start, an end and the words: {shown(' '.join(row.cells))}"
        raise FileError(path, cause, row.line)
    first, last = (parse_clock(row.cells[n], path, row.line) for n in (start, end))
    if last < first:
        raise FileError(path, "the utterance ends before it starts; correct its times", row.line)
    return Interval(first, last, " ".join(filter(None, row.cells[words:])))


def _tiers(turns: dict[tuple[str, str], list[Interval]]) -> list[Tier]:
    """A tier is named after its speaker, or after its code if one speaker has several."""
    are_row_numbers = len(turns) > 2 and all(
        code.isdecimal() and len(own) == 1 for (code, _), own in turns.items()
    )
    names: dict[str, str] = {}
    for code, name in turns:
        names[code] = names.get(code) or name
    codes = Counter(names.values())
    joined: dict[str, list[Interval]] = defaultdict(list)
    for (code, name), own in turns.items():
        name = name or names[code]
        is_named = are_row_numbers or (name and codes[name] < 2)
        joined[(name if is_named else code) or "utterances"] += own
    return [make_tier(name, own, points=False) for name, own in joined.items()]
