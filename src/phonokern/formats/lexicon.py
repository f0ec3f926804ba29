"""Pronunciation dictionaries in the CMUdict, HTK, Kaldi, MFA and TIMIT layouts, or as a table."""

import re
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, Problem
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.formats.htk_labels import unescaped
from phonokern.formats.records import Lexicon, Pronunciation
from phonokern.formats.table import TableRow, parse_table
from phonokern.formats.text import collector_paused, filled_lines, read_text, shown

_COMMENT_LINE = re.compile(r";;;|(?![;#]\t)(?:;++|#++|//)(?:\s|\Z)")
_TRAILING_COMMENT = re.compile(r"\s(?:#|;;;)")
_VARIANT = re.compile(r"(?<=.)\(\d+\)\Z")
_DECIMAL = r"(?:\d*+[.,]\d++(?:[eE][-+]?\d++)?|\d++\.|\d[eE][-+]\d++)"
_IS_DECIMAL = re.compile(_DECIMAL).fullmatch
_IS_NUMBER = re.compile(rf"-?(?:{_DECIMAL}|\d++)").fullmatch
_HAS_PROBABILITIES = re.compile(rf"[ \t]{_DECIMAL}[ \t]")
_WORD_HEADING = re.compile("(word|orthography|spelling|headword|entry)s?", re.IGNORECASE)
_PHONES_HEADING = re.compile("(phone|phoneme|pronunciation|ipa|transcription)s?", re.IGNORECASE)
_WEIGHT_HEADING = re.compile("prob.*", re.IGNORECASE)
_HEADER = re.compile(rf"{_WORD_HEADING.pattern}\s+{_PHONES_HEADING.pattern}", re.IGNORECASE)
_TOP_LINES = 5  # that may be titles or headings
_PROSE = re.compile(r"\(?(?:[A-Za-zÀ-žА-я]{4}|\d{4})")  # no phone begins so
_CELLS = re.compile(r'sep=|"[^"]++"[,;\t]|[^\s,;]++[,;](?:\S| ++\S)')
_LAST_DELIMITER = re.compile(r"[,;] *+(?=[^\s,;]++\Z)")
_NON_PHONE_STARTS = frozenset("0123456789.[/")  # may open a probability or brackets
_LEAST_PROBABILITY = 1e-6
_MOST_NUMBERS = 4  # MFA's: the word's probability, and three for silence around it
_new_pronunciation = partial(tuple.__new__, Pronunciation)  # skips the Python-level constructor


@takes_encoding
@collector_paused()
def read_lexicon(
    path: StrPath, problems: list[Problem] | None = None, *, encoding: str | None = None
) -> Lexicon:
    """Read a pronunciation dictionary.

    Parameters
    ----------
    path : str or Path
        A file with a word and its phones on each line, in the CMUdict, HTK, Kaldi, MFA or TIMIT
        layout, or a table of two columns.
    problems : list of Problem, optional
        If given, each bad line is appended to this list and skipped, instead of raising.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".

    Returns
    -------
    dict of str to list of Pronunciation
        Each word in its own case, without a variant number such as `(2)`, and its distinct
        pronunciations in file order.

    Raises
    ------
    PhonokernError
        If the file is unreadable or empty, or has a bad line and `problems` is not given.
    """
    path = Path(path)
    text = read_text(path)
    lines = _entry_lines(text, path)
    if _has_phones_first(lines):
        cause = "has the phones before the word; swap the columns or head them `phones` and `word`"
        raise FileError(path, cause, lines[0][0])
    weighted = _has_probability_column(lines)
    lexicon: Lexicon = {}
    for number, line in lines:
        fields = line.split()
        word = fields[0]
        if (
            len(fields) < 2
            or fields[1][0] in _NON_PHONE_STARTS
            or "#" in line
            or "." in line
            or ";" in line
            or ("\t" in line and (line[len(word)] != "\t" or line.count("\t") > 1))
        ):
            try:
                word, pronunciation = _entry(line, weighted, path, number)
            except FileError as error:
                if problems is None:
                    raise
                problems.append(error.problem)
                continue
        else:
            pronunciation = _new_pronunciation((tuple(fields[1:]), 1.0))
        if word[-1] == ")" or "\\" in word:
            word = unescaped(_VARIANT.sub("", word), path)
        if word in lexicon:
            lexicon[word].append(pronunciation)
        else:
            lexicon[word] = [pronunciation]
    if not lexicon:
        raise FileError(path, "the dictionary is empty; each line needs a word and its phones")
    for variants in lexicon.values():
        if len(variants) > 1:
            variants[:] = unique_pronunciations(variants)
    return lexicon


def unique_pronunciations(pronunciations: list[Pronunciation]) -> list[Pronunciation]:
    """Merge pronunciations that have the same phones.

    Parameters
    ----------
    pronunciations : list of Pronunciation
        The pronunciations of one word.

    Returns
    -------
    list of Pronunciation
        Each sequence of phones once, in order, with the highest probability that it was given.
    """
    best: dict[tuple[str, ...], Pronunciation] = {}
    for entry in pronunciations:
        if entry.probability >= best.get(entry.phones, entry).probability:
            best[entry.phones] = entry
    return list(best.values())


def _entry_lines(text: str, path: Path) -> list[tuple[int, str]]:
    lines = [
        row
        for row in filled_lines(text)
        if row[1][0] not in ";#/" or not _COMMENT_LINE.match(row[1])
    ]
    if any(
        _headed_columns(re.split(r'[\s"]*[\t,;|][\s"]*', row[1].strip('"')))
        for row in lines[:_TOP_LINES]
    ):
        return _headed_lines(parse_table(text, path))
    sample = lines[:: len(lines) // 50 + 1]
    if 2 * sum(bool(_CELLS.match(line)) for _, line in sample) > len(sample):
        rows = ((row.line, "\t".join(filter(None, row.cells))) for row in parse_table(text, path))
        lines = [row for row in rows if not _COMMENT_LINE.match(row[1])]
    top = enumerate(lines[:_TOP_LINES])
    header = next((i for i, row in top if _HEADER.fullmatch(row[1])), -1)
    return _without_titles(lines[header + 1 :], path)


def _headed_columns(cells: list[str]) -> list[int]:
    """The columns of the word, any probability and the phones; none if these are no headings."""
    word, weight, phones = (
        [n for n, cell in enumerate(cells) if heading.fullmatch(cell)][:1]
        for heading in (_WORD_HEADING, _WEIGHT_HEADING, _PHONES_HEADING)
    )
    return word + weight + phones if word and phones else []


def _headed_lines(rows: list[TableRow]) -> list[tuple[int, str]]:
    """The entries of a table with headings, without its other columns, such as glosses."""
    top = next((n for n, row in enumerate(rows) if _headed_columns(row.cells)), -1)
    headings = rows[top].cells if top >= 0 else []
    columns = _headed_columns(headings)
    # Cells past the headings are more phones, unless the table has other columns.
    is_plain = sum(map(bool, headings)) == len(columns)
    lines = []
    for line, cells in rows[top + 1 :]:
        own = [cells[n] for n in columns if n < len(cells)] + cells[len(headings) :] * is_plain
        if (entry := "\t".join(filter(None, own))) and cells != headings:
            lines.append((line, entry))
    return [row for row in lines if not _COMMENT_LINE.match(row[1])]


def _without_titles(lines: list[tuple[int, str]], path: Path) -> list[tuple[int, str]]:
    """Leave out the first lines if they have words where the others have phones, and say so."""

    def is_prose(line: str) -> bool:
        word, *rest = _TRAILING_COMMENT.split(line)[0].split()
        phones = line.partition("\t")[2].split() if "\t" in line else rest
        return word[0].isalnum() and any(_PROSE.match(p) for p in phones if p in rest and p != word)

    count = sum(1 for _ in takewhile(lambda row: is_prose(row[1]), lines[:_TOP_LINES]))
    others = lines[count :: len(lines) // 1000 + 1] if count else []
    if len(others) <= count or 50 * sum(is_prose(line) for _, line in others) > len(others):
        return lines
    for number, line in lines[:count]:
        log.warning(str(Problem(path, f"{shown(line)} is taken for a title, not an entry", number)))
    return lines[count:]


def _has_phones_first(lines: list[tuple[int, str]]) -> bool:
    """Whether most entries are several phones and then a word."""
    sample = [_TRAILING_COMMENT.split(line)[0] for _, line in lines[:: len(lines) // 500 + 1]]
    sample = [line if "\t" in line else _LAST_DELIMITER.sub("\t", line) for line in sample]
    entries = [line for line in sample if len(line.split()) > 2]
    inner_phones = {phone for line in entries for phone in line.split()[1:-1]}

    def is_swapped(line: str) -> bool:
        *phones, word = line.split()
        if line.count("\t") == 1:
            return line.partition("\t")[2].strip() == word
        is_longest = len(word) > max(map(len, phones))
        return is_longest and phones[0] in inner_phones and word not in inner_phones

    return 2 * sum(map(is_swapped, entries)) > max(len(sample), 2)


def _has_probability_column(lines: list[tuple[int, str]]) -> bool:
    """Whether a bare 1 after a word is a probability, rather than the X-SAMPA phone."""
    rows = [line.split() for _, line in islice(lines, 1000)]
    if len(rows) > 1 and all(
        len(row) > 2 and (row[1] == "1" or _IS_DECIMAL(row[1])) for row in rows
    ):
        return True
    # Lines with tabs are left to `_entry`, which can see their columns.
    return any("\t" not in line and _HAS_PROBABILITIES.search(line) for _, line in lines[:1000])


def _entry(line: str, weighted: bool, path: Path, number: int) -> tuple[str, Pronunciation]:
    if comment := _TRAILING_COMMENT.search(line):
        line = line[: comment.start()].rstrip()
    word, *rest = line.split()
    columns = [column.strip() for column in line.split("\t") if column.strip()]
    head = columns[0].split()
    if columns[1:] and head[1:] and not _IS_DECIMAL(head[1]) and head[1][0] != "[":  # route 66
        word, rest = " ".join(head), rest[len(head) - 1 :]
    if any(" " in cell and cell[0] not in _NON_PHONE_STARTS for cell in columns[1:-1]):
        cause = "has a column after its phones; remove it, or head two columns `word` and `phones`"
        raise FileError(path, f"{shown(word)} {cause}", number)
    if len(rest) > 1 and rest[0][0] == "[" and rest[0][-1] == "]":  # HTK's output symbol
        del rest[0]
    probability = 1.0
    # Phones may have tabs between them too, and then a 1 alone in its column is one of them.
    numbers = sum(1 for _ in takewhile(_IS_NUMBER, columns[1:-1]))
    own_column = 1 <= numbers <= _MOST_NUMBERS and len(columns) == numbers + 2
    if rest and (
        _IS_DECIMAL(rest[0]) or (rest[0] == "1" and rest[1:] and (weighted or own_column))
    ):
        probability = float(rest[0].replace(",", "."))
        if probability > 1:
            raise FileError(path, f"the probability {rest[0]} of {shown(word)} is above 1", number)
        del rest[: numbers if own_column else _leading_numbers(rest, len(columns))]
    phones = " ".join(rest)
    if len(phones) > 1 and phones[0] + phones[-1] in ("//", "[]"):
        rest = phones[1:-1].split()
    if not rest:
        cause = f"{shown(word)} has no phones; add them after it, with spaces between, or remove it"
        if len(word) <= 2:
            cause += " (a table of letters and their sounds is given as --g2p)"
        raise FileError(path, cause, number)
    if stray := next(filter(_IS_DECIMAL, rest), None):
        cause = (
            f"{shown(stray)} stands among the phones; a word takes up to four numbers before them"
        )
        raise FileError(path, cause, number)
    return word, Pronunciation(tuple(rest), max(probability, _LEAST_PROBABILITY))


def _leading_numbers(fields: list[str], columns: int) -> int:
    """How many fields are numbers. A bare digit after the last decimal is an X-SAMPA phone."""
    numbers = list(takewhile(_IS_NUMBER, fields[: min(_MOST_NUMBERS, len(fields) - 1)]))
    if len(numbers) == _MOST_NUMBERS and (columns > 5 or any(map(_IS_DECIMAL, numbers[1:]))):
        return _MOST_NUMBERS
    return max((n for n, field in enumerate(numbers, 1) if _IS_DECIMAL(field)), default=1)
