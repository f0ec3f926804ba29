"""`check.csv`: the places to check in a whole folder of results, with the user's notes on them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.resources import files
from itertools import count, zip_longest
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.core.output import check_output, is_edited, write_output, written_stamp
from phonokern.core.progress import log
from phonokern.core.types import Seconds
from phonokern.corpus.corrections import checked_stretches, times_of
from phonokern.corpus.records import Recording
from phonokern.corpus.walk import composed_name
from phonokern.formats.labels import LABEL_FORMATS, read_labels
from phonokern.formats.table import NumberParser, dump_csv, parse_table, unescaped_cell
from phonokern.formats.text import decode_text, read_bytes
from phonokern.formats.tiers import parse_tier_name
from phonokern.formats.watermark import is_marked
from phonokern.tasks.align_checks import (
    MISMATCH,
    UNTRANSCRIBED,
    Check,
    ConfidenceTable,
    ranked,
    read_table,
)
from phonokern.tasks.results import CONFIDENCE_TABLE

LIST_NAME, SCRIPT_NAME = "check.csv", "check.praat"
_COLUMNS, _NOTE = (*Check._fields, "file"), "note"
_TEXT_COLUMNS = ("recording", "speaker", "kind", "label")
_NUMBER_COLUMNS = ("start", "end", "confidence")
_SAME_PLACE: Seconds = 0.1  # a note follows a place that has moved this far
_NEAR: Seconds = 0.5  # a boundary that the user has moved is this near to where it was
_SETTLED = "settled"  # the kind of a row that stays only for its note

_Row = dict[str, str]


class CheckList:
    """The list in a folder of results. It is read before any of them changes, and written last.

    Parameters
    ----------
    out : Path
        The folder.

    Attributes
    ----------
    path : Path
        The list.

    Raises
    ------
    FileError
        If a file of that name is there which is no such list.
    """

    def __init__(self, out: Path) -> None:
        self.path, self._out = out / LIST_NAME, out
        self._notes: list[_Row] = []
        self._edited: bytes | None = None  # the list as it was read
        self._needs_copy = False
        check_output(self.path, replaceable=lambda path: True)
        self._read()

    def write(self, tables: Mapping[str, ConfidenceTable], *, script: bool) -> None:
        """Write the list for every result in the folder.

        Parameters
        ----------
        tables : mapping of str to ConfidenceTable
            Those that are at hand, by the recording's name; the others are read.
        script : bool
            Whether to write the Praat script beside it.
        """
        if self.path.is_file() and read_bytes(self.path) != self._edited:
            self._read()  # the user has typed meanwhile, or there was nothing to read
        every = [*tables.values(), *self._tables(skip=set(map(composed_name, tables)))]
        audio = {table.checks[0].recording: table.file for table in every}
        places = ranked(check for table in every for check in table.checks)
        rows = [_row(check, audio[check.recording]) for check in places]
        rows += _attach(self._notes, rows)
        header = list(dict.fromkeys([*_COLUMNS, _NOTE, *(k for row in self._notes for k in row)]))
        if self._needs_copy and self._edited:
            copies = (self._out / f"check.edited{n if n > 1 else ''}.csv" for n in count(1))
            copy = next(path for path in copies if not path.exists())
            write_output(copy, self._edited)
            log.warning(f"{self.path} had changes besides notes, so it is kept as {copy.name}")
        cells = ([row.get(name, "") for name in header] for row in rows)
        data = dump_csv(header, cells, bom=True)
        write_output(self.path, data, replaceable=lambda path: True, stamp="")
        path = self._out / SCRIPT_NAME
        if script and (written_stamp(path) is not None or not path.exists()):
            write_output(path, (files("phonokern.tasks") / SCRIPT_NAME).read_bytes())

    def _read(self) -> None:
        if not self.path.is_file() or not (data := read_bytes(self.path)):
            return
        edited, self._edited = written_stamp(self.path) is None, data
        try:
            header, *lines = (
                row.cells for row in parse_table(decode_text(data, self.path), self.path)
            )
        except (FileError, ValueError):
            header, lines = [], []
        is_list = {"recording", "start", "end", "kind"} <= set(header)
        if not (is_list or is_edited(self.path)):
            check_output(self.path)  # refuses a file that is not ours
        rows = [_parsed(header, cells) for cells in lines] if is_list else []
        self._notes = [row for row in rows if _notes_of(row)]
        if edited:
            ours = {
                _texts(_row(check, "")) for table in self._tables(set()) for check in table.checks
            }
            places = (row for row in rows if row["kind"] != _SETTLED)
            self._needs_copy = not is_list or not all(
                _texts(row) in ours and all(NumberParser.is_number(row[k]) for k in _NUMBER_COLUMNS)
                for row in places
            )

    def _tables(self, skip: set[str]) -> Iterator[ConfidenceTable]:
        """The places of each result in the folder, less those that the user has seen to since."""
        for path in sorted(self._out.rglob(f"[!.]*{CONFIDENCE_TABLE}")):
            name = path.relative_to(self._out).as_posix().removesuffix(CONFIDENCE_TABLE)
            results = [self._out / (name + form.suffix) for form in LABEL_FORMATS.values()]
            if composed_name(name) in skip or not any(map(Path.exists, results)):
                continue
            try:
                table = read_table(path, name).places()
                yield _without_corrected(table, next(filter(is_edited, results), None))
            except FileError as error:
                log.warning(f"{error}; its places are not in {LIST_NAME}")


def audio_path(recording: Recording, out: Path) -> str:
    """The path of the audio of `recording` from the folder `out`; "" for samples in memory."""
    if recording.audio:
        return ""
    path = recording.path.parent.resolve() / recording.path.name
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        path = Path(os.path.relpath(path, out.resolve()))
    return path.as_posix()


def _without_corrected(table: ConfidenceTable, edited: Path | None) -> ConfidenceTable:
    """A result that was corrected where it lies is not written again, so its table is older."""
    try:
        tiers = read_labels(edited).tiers if edited else ()
    except FileError:
        tiers = ()
    if not tiers:
        return table
    words, phones = (
        times_of([r for t in tiers if parse_tier_name(t.name).role == role for r in t.intervals])
        for role in ("words", "phones")
    )
    moved = [time for time in words if not is_marked(time)]

    def has_moved(time: Seconds) -> bool:
        on_words_tier = time not in words and any(abs(time - t) < _NEAR for t in moved)
        return time not in (phones or words) or on_words_tier

    def is_done(place: Check) -> bool:
        checked = checked_stretches(tiers, place.speaker)
        if any(row.start <= place.start and place.end <= row.end for row in checked):
            return True
        is_timed = place.kind not in (MISMATCH, UNTRANSCRIBED)
        return is_timed and (has_moved(place.start) or has_moved(place.end))

    first, *places = table.checks
    return table._replace(
        checks=[first, *(c._replace(reason="") if c.reason and is_done(c) else c for c in places)]
    )


def _row(check: Check, audio: str) -> _Row:
    return dict(zip(_COLUMNS, map(str, (*check, audio)), strict=True))


def _parsed(header: list[str], cells: list[str]) -> _Row:
    """Cells under no heading are notes too."""
    row: _Row = dict.fromkeys(_COLUMNS, "")
    for name, cell in zip_longest(header, map(unescaped_cell, cells), fillvalue=""):
        row[name or _NOTE] = _joined(row.get(name or _NOTE, ""), cell)
    return row


def _notes_of(row: _Row) -> _Row:
    return {name: cell for name, cell in row.items() if cell and name not in _COLUMNS}


def _texts(row: _Row) -> tuple[str, ...]:
    return tuple(composed_name(row[name]) for name in _TEXT_COLUMNS)


def _attach(noted: list[_Row], rows: list[_Row]) -> list[_Row]:
    """Copy each note to the row of its place, and return the notes whose place is gone."""
    by_recording, left = defaultdict(list), []
    for row in rows:
        by_recording[composed_name(row["recording"]), row["speaker"]].append(row)
    for old in noted:
        near = by_recording[composed_name(old["recording"]), old["speaker"]]
        nearest = min(near, key=lambda row: _distance(old, row), default=None)
        if nearest and _distance(old, nearest) <= _SAME_PLACE:
            nearest |= {k: _joined(nearest.get(k, ""), v) for k, v in _notes_of(old).items()}
        else:
            left.append(old | {"kind": _SETTLED, "reason": "", "risk": "", "confidence": ""})
    return left


def _distance(one: _Row, other: _Row) -> Seconds:
    try:
        times = [
            [float(row[k].replace(",", ".")) for k in ("start", "end")] for row in (one, other)
        ]
    except ValueError:
        return float("inf")
    return max(abs(a - b) for a, b in zip(*times, strict=True))


def _joined(*notes: str) -> str:
    return "; ".join(filter(None, notes))
