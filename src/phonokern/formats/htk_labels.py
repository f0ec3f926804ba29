"""HTK label files and master label files: `[start end] name [score] {name [score]}`."""

import re
from collections.abc import Iterable
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.formats.esps_labels import is_esps, parse_esps
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.text import decode_text, filled_lines, shown
from phonokern.formats.tiers import (
    main_intervals,
    make_annotation,
    make_tier,
    one_line,
    parse_interval,
    parse_tier_name,
)

_PER_SECOND = 10**7
_MLF_MARK = "#!MLF!#"
_MOST_LEVELS = 32
_FIELD = re.compile(
    r"""  "(?:[^"\\]|\\.)*+"(?!\S) | '(?:[^'\\\s]|\\.)++'(?!\S) | (?:[^\s\\]|\\.?)++  """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"((?:\\[0-3][0-7][0-7])+)|\\([\\\"' ])")
_NUMBER = re.compile(r"[-+]?(?:\d++[.,]?\d*+|\.\d++)(?:[eE][-+]?\d++)?")
_STATE = re.compile(r"(?:(.+)_)?s([0-9]{1,2})|(.+)\[([0-9]{1,2})\]")
_FIRST_ROW = re.compile(r"\s*+(\d++(?:[.,]\d++)?)[ \t]++(\d++(?:[.,]\d++)?)[ \t]++\S.*+\s*+(\d)?")


def is_timed(text: str) -> bool:
    """Tell HTK labels from a plain transcript, as both are named .lab.

    Parameters
    ----------
    text : str
        The file's text.

    Returns
    -------
    bool
        True if the first row holds a start, an end and a label.
    """
    row = _FIRST_ROW.match(text)
    if row is None:
        return False
    # A transcript may start with numbers too, as in "1 2 three". They count as times if they have
    # decimals, span a millisecond or more, or start at 0 with another numbered row after them.
    start, end = (float(field.replace(",", ".")) for field in row.groups()[:2])
    return not row[2].isdecimal() or end - start >= 10**4 or (start == 0 and row[3] is not None)


def parse_htk(data: bytes, path: Path) -> Annotation:
    """Parse an HTK label file, or the ESPS labels or transcript that are also named .lab.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.

    Returns
    -------
    Annotation
        An unnamed tier for each level, smallest units first; or only `text` if there are no times.
        Labels of HMM states give the tiers `phones`, `words` and `states`.
    """
    text = decode_text(data, path)
    if is_esps(text):
        return parse_esps(text, path)
    if text.strip() and not is_timed(text):
        lines = (one_line(line) for _, line in filled_lines(text))
        return Annotation((), 0.0, text="\n".join(lines))
    return _annotation(list(filled_lines(text)), path)


def parse_mlf(data: bytes, path: Path) -> dict[str, Annotation]:
    """Parse an HTK master label file.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.

    Returns
    -------
    dict of str to Annotation
        The labels of each recording, keyed by its pattern without `*/` and the suffix.
    """
    lines = filled_lines(decode_text(data, path))
    if next(lines, (1, ""))[1] != _MLF_MARK:
        raise FileError(path, f"is not a master label file: it does not start with {_MLF_MARK}", 1)
    recordings: dict[str, Annotation] = {}
    for number, line in lines:
        if line == _MLF_MARK:  # files that were joined
            continue
        if not line[0] == line[-1] == '"' or re.search(r'"\s*[-=]>', line):
            cause = f"expected a quoted file name (-> and => are not followed), found {shown(line)}"
            raise FileError(path, cause, number)
        name = re.sub(r"^(\*/)+|\.[^./]*$", "", unescaped(line[1:-1], path))
        if name in recordings:
            raise FileError(path, f"{shown(name)} has a second entry; remove one", number)
        rows = []
        for row in lines:
            if row[1] == ".":
                break
            if row[1].endswith(('.lab"', '.rec"')):
                raise FileError(path, 'the entry above lacks its closing "." line', row[0])
            rows.append(row)
        else:
            raise FileError(path, 'is truncated: this entry has no closing "." line', number)
        recordings[name] = _annotation(rows, path)
    return recordings


def dump_htk(annotation: Annotation, name: str) -> bytes:
    """Write the phones, or else the words, as an HTK label file.

    If every word starts where a phone does, each word is written beside its first phone.

    Parameters
    ----------
    annotation : Annotation
        The labels to write.
    name : str
        The recording's name, which this format does not hold.

    Returns
    -------
    bytes
        The file's content, in UTF-8, with times in units of 100 ns.
    """
    rows = main_intervals(annotation, "phones", "words")
    upper = _upper_level(annotation, rows)
    lines, in_word = [], None
    for row in rows:
        start, end = _ticks(row.start), _ticks(row.end)
        fields = [str(start), str(end), _escaped(row.label)]
        if word := upper.pop(start, None):
            fields.append(_escaped(word.label))
            in_word = word
        elif in_word and start >= _ticks(in_word.end):
            fields.append('""')  # without a name here, the word would run on
            in_word = None
        lines.append(" ".join(fields) + "\n")
    return "".join(lines).encode(errors="replace")


def dump_mlf(annotation: Annotation, name: str) -> bytes:
    """Write a master label file of one recording, whose rows are those of `dump_htk`.

    Parameters
    ----------
    annotation : Annotation
        The labels to write.
    name : str
        The recording's name, which heads its entry.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    pattern = one_line(name).replace("\\", "\\\\").replace('"', '\\"')
    head = f'{_MLF_MARK}\n"*/{pattern}.lab"\n'.encode(errors="replace")
    return head + dump_htk(annotation, name) + b".\n"


def unescaped(field: str, path: Path) -> str:
    """Undo HTK's escapes of quotes, spaces, backslashes and octal bytes.

    Parameters
    ----------
    field : str
        A label or word as the file spells it.
    path : Path
        The file, which error messages name.

    Returns
    -------
    str
        The plain text. Any other backslash is kept, as X-SAMPA uses it in phone names.
    """

    def undo(match: re.Match[str]) -> str:
        octets = bytes(int(code, 8) for code in (match[1] or "").split("\\")[1:])
        return match[2] or decode_text(octets, path)

    return _ESCAPE.sub(undo, field) if "\\" in field else field


def _annotation(lines: list[tuple[int, str]], path: Path) -> Annotation:
    rows = []
    for number, line in lines:
        if line == "///":  # alternatives follow, and the first is the best
            break
        plain = '"' not in line and "'" not in line and "\\" not in line
        rows.append((number, line.split() if plain else _FIELD.findall(line)))
    if rows and not any(fields[1:] and _NUMBER.fullmatch(fields[0]) for _, fields in rows):
        return Annotation((), 0.0, text=" ".join(_name(fields[0], path) for _, fields in rows))
    # WaveSurfer and many scripts write seconds in the same layout.
    decimals = [f[1] for _, f in rows if f[1:] and not f[1].isdecimal()]
    in_seconds = decimals and len(re.split("[.,]", decimals[-1])[0]) <= 5
    levels: list[list[Interval]] = [[]]
    for number, fields in rows:
        if len(fields) < 2:
            raise FileError(
                path, f"expected a start, an end and a label: {shown(fields[0])}", number
            )
        row = parse_interval(
            fields[0], fields[1], "", path, number, 1 if in_seconds else _PER_SECOND
        )
        if len(fields) == 3 and len(levels) == 1:  # by far the commonest row
            levels[0].append(Interval(row.start, row.end, _name(fields[2], path)))
            continue
        names = fields[2:3] + [field for field in fields[3:] if not _NUMBER.fullmatch(field)]
        if len(names) > _MOST_LEVELS:
            raise FileError(path, f"more than the limit of {_MOST_LEVELS} labels in a row", number)
        _add_row(levels, row, [_name(field, path) for field in names] or [""])
    if levels[0] and all(_STATE.fullmatch(row.label) for row in levels[0]):
        states, *upper = levels
        # The model's name is on the next level, unless the state's own name holds it.
        if len(upper) < 2 and (phones := _models(states)):
            upper = [phones] if upper and _labels(upper[0]) == _labels(phones) else [phones, *upper]
        if upper:
            named = [*zip(("phones", "words"), upper, strict=False), ("states", states)]
            return make_annotation(make_tier(name, level) for name, level in named)
    return make_annotation(make_tier(None, level) for level in levels)


def _models(states: list[Interval]) -> list[Interval]:
    """The phones of states named as `ah_s2` or `ah[2]`; none if the names are only `s2`."""
    phones, last = list[Interval](), 0
    for row in states:
        match = _STATE.fullmatch(row.label)
        if not match or not (name := match[1] or match[3]):
            return []
        number = int(match[2] or match[4])
        goes_on = phones and phones[-1].label == name and number > last
        phones.append(Interval(phones.pop().start if goes_on else row.start, row.end, name))
        last = number
    return phones


def _labels(rows: list[Interval]) -> list[str]:
    return [row.label for row in rows]


def _add_row(levels: list[list[Interval]], row: Interval, names: list[str]) -> None:
    """A higher level's label lasts until the next label on that level."""
    levels += [[] for _ in range(len(names) - len(levels))]
    for level, name in zip(levels, names, strict=False):
        level.append(Interval(row.start, row.end, name))
    for level in levels[len(names) :]:
        level[-1] = Interval(level[-1].start, max(level[-1].end, row.end), level[-1].label)


def _name(field: str, path: Path) -> str:
    quoted = len(field) > 1 and field[0] == field[-1] and field[0] in "\"'"
    return unescaped(field[1:-1] if quoted else field, path).strip()


def _escaped(label: str) -> str:
    label = one_line(label)
    escaped = label.replace("\\", "\\\\")
    if " " in label or _NUMBER.fullmatch(label) or label.endswith(('.lab"', '.rec"')):
        return '"' + escaped.replace('"', "\\042") + '"'
    return "\\" + escaped if label.startswith(("'", '"')) else escaped


def _upper_level(annotation: Annotation, lower: Iterable[Interval]) -> dict[int, Interval]:
    roles = [parse_tier_name(tier.name).role for tier in annotation.tiers]
    if "phones" in roles and "words" in roles:
        words = main_intervals(annotation, "words")
    elif [tier.name for tier in annotation.tiers] == [None, None]:  # read from such a file
        words = list(annotation.tiers[1].intervals)
    else:
        return {}
    upper = {_ticks(word.start): word for word in words}
    return upper if upper.keys() <= {_ticks(row.start) for row in lower} and words != lower else {}


def _ticks(seconds: float) -> int:
    return max(0, round(seconds * _PER_SECOND))
