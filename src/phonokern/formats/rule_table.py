"""Tables of spelling-to-sound rules, in the layouts in which linguists keep them."""

import re
from itertools import dropwhile
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.core.types import StrPath
from phonokern.formats.table import TableRow, parse_table
from phonokern.formats.text import read_text, shown

_COMMENT_LINE = re.compile(r'"?(?:#(?!\t)|//|;;|```|[;%] |[-=|: ]{5,}$)')
_TRAILING_COMMENT = re.compile(r"\s+(?:#|//|;;|[;%] ).*")
_ARROW = re.compile(r"(?<=\S)\s*(?:--?>|==?>|[→⟶⇒➔])\s*|(?<=\S)\s+[>=:](?:\s+|$)|(?<=\w)[>=](?=\w)")
_DELIMITER = re.compile("[,;|]")
_SPELLING_HEADING = re.compile(
    r"graph|letter|spell|orth|ortho|charact|input|from$|in$|source", re.I
)
_SOUND_HEADING = re.compile(r"ipa|phon|sound|pronun|transcr|output|out$|to$|target|.*sampa", re.I)
_HEADER_ROWS = 6  # titles may stand above the headings
_SILENCE = frozenset(
    {"∅", "Ø", "0", "-", "–", "—", "_", '""', "NULL", "<eps>", "(silent)", "silent"}
)
_PAIRS = ("//", "[]", "<>", "⟨⟩", "‹›", '""')
_LONGEST_SPELLING = 40
_NOTE = re.compile(r"[a-zA-Z]{4}")  # no phone has so many plain letters
_WORD = re.compile(r"[^\W\d]{4}")


def read_rule_table(path: StrPath) -> dict[str, list[tuple[str, ...]]]:
    """Read spelling-to-sound rules.

    Parameters
    ----------
    path : str or Path
        A file with a spelling and its phones on each line, parted by a tab, spaces, an arrow, a
        comma or a semicolon. It may have headings, further columns and comments.

    Returns
    -------
    dict of str to list of tuple of str
        For each spelling, the phones of each of its rules. A silent letter has no phones.

    Raises
    ------
    PhonokernError
        If the file is unreadable, has no rules, or has a line that is not a rule.
    """
    path = Path(path)
    table: dict[str, list[tuple[str, ...]]] = {}
    for line, (spellings, sounds) in _two_columns(_rows(read_text(path), path)):
        if "/" in sounds and "_" in sounds.split("/")[-1]:
            cause = "a rule cannot have a context; spell the context out, as in `ce  s e`"
            raise FileError(path, cause, line)
        is_prose = _NOTE.search(sounds) and sounds not in _SILENCE
        if not spellings:
            raise FileError(path, f"the phones {shown(sounds)} have no spelling before them", line)
        if is_prose or len(spellings) > _LONGEST_SPELLING:
            cause = f"{shown(f'{spellings} {sounds}'.strip())} is not a spelling and its phones"
            raise FileError(path, f"{cause}; begin a comment with #", line)
        for spelling in re.split(r",? +|(?<=.),(?=.)", spellings):
            ways = table.setdefault(_unwrapped(spelling).replace("◌", ""), [])
            for way in re.split(r", *| ~ ", sounds):
                phones = tuple(_unwrapped(way).replace("◌", "").split())
                if (phones := () if _SILENCE.issuperset(phones) else phones) not in ways:
                    ways.append(phones)
    if not any(phones for ways in table.values() for phones in ways):
        raise FileError(path, "has no rules; each line needs a letter and its phones, as `sh  ʃ`")
    return table


def _rows(text: str, path: Path) -> list[TableRow]:
    lines = [
        "" if _COMMENT_LINE.match(line.lstrip()) else _TRAILING_COMMENT.sub("", line)
        for line in text.split("\n")
    ]
    filled = [line.strip() for line in lines if line.strip()]
    delimited = [
        x for x in filled if _DELIMITER.search(x) and "\t" not in x and not _ARROW.search(x)
    ]
    if 2 * len(delimited) > len(filled):
        return parse_table("\n".join(lines), path)
    rows = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            cells = _ARROW.sub("\t", line.strip(" "), count=1).split("\t")
            cells = line.split(maxsplit=1) if len(cells) == 1 else cells
            rows.append(TableRow(number, [cell.strip() for cell in cells]))
    return rows


def _two_columns(rows: list[TableRow]) -> list[TableRow]:
    """Each rule's spelling and sounds, without headings and notes."""
    while rows and not any(row.cells[0] for row in rows):  # an empty column at the left
        rows = [TableRow(line, cells[1:]) for line, cells in rows]
    for place, row in enumerate(rows[:_HEADER_ROWS]):
        names = list(map(_unwrapped, row.cells))
        spelled = [i for i, name in enumerate(names) if _SPELLING_HEADING.match(name)]
        said = [i for i, name in enumerate(names) if _SOUND_HEADING.match(name)]
        if spelled and said:
            columns = spelled[0], said[0]
            return [
                TableRow(line, ["".join(cells[i : i + 1]) for i in columns])
                for line, cells in rows[place + 1 :]
                if cells != row.cells
            ]
    rows = list(dropwhile(_is_title, rows))
    if any(_NOTE.search(cell) for row in rows for cell in row.cells[2:]):
        return [TableRow(line, [*cells, ""][:2]) for line, cells in rows]
    return [TableRow(line, [cells[0], " ".join(cells[1:]).strip()]) for line, cells in rows]


def _is_title(row: TableRow) -> bool:
    """Whether a row has a word where phones belong, as titles and other languages' headings do."""
    last = ["", *filter(None, row.cells[:2])][-1]
    return bool(_WORD.search(last)) and last not in _SILENCE


def _unwrapped(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] + text[-1] in _PAIRS else text
