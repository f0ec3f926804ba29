"""A manifest: a table with a row for each utterance, as a spreadsheet saves it."""

import re
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.listing import AudioFinder, ListedUtterance, build_corpus
from phonokern.corpus.records import Corpus, Need
from phonokern.corpus.tier_choice import TierChoice
from phonokern.formats.audio import AUDIO_SUFFIXES
from phonokern.formats.channels import channel_numbers
from phonokern.formats.table import TableRow, parse_table
from phonokern.formats.text import read_text, shown
from phonokern.formats.tiers import parse_clock

MANIFEST_NAMES = ("manifest.csv", "manifest.tsv")  # these make a folder a manifest corpus

# Headings without their case, spaces and punctuation; of two that are present, the earlier counts.
_HEADINGS = {
    "audio": "path audio audiopath audiofile audiofilepath filepath file filename wav wavfile "
    "wavpath wavfilename soundfile recording",
    "text": "text transcript transcription sentence words utterance",
    "speaker": "speaker speakerid speakername spk spkid talker participant clientid",
    "start": "start starts startsec startseconds starttime starttimes begin begintime onset tmin",
    "end": "end ends endsec endseconds endtime endtimes stop tmax",
    "channel": "channel chan",
}
_SWALLOWED_ROW = re.compile(
    rf"(?i)\n[^\n]*(?:{'|'.join(map(re.escape, AUDIO_SUFFIXES))})\s*(?:[,;|]|$)"
)


def read_manifest(path: Path, need: Need, choice: TierChoice) -> Corpus:
    """Read a corpus from a table with a row for each utterance.

    Parameters
    ----------
    path : Path
        The CSV or TSV file. It has columns for the audio's path and the text, and perhaps for the
        speaker, start, end and channel.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Corpus
        The recordings, with a problem for each row that cannot be used.
    """
    rows = parse_table(read_text(path), path)
    header = next((row for row in rows[:50] if _is_header(row, rows)), None)
    if header is None:
        raise FileError(
            path, "needs a row of headings: path and text, and perhaps speaker, start and end"
        )
    columns = _columns(header)
    if need == "text" and "text" not in columns:
        raise FileError(path, "has no column headed text or transcript", header.line)
    if ("start" in columns) != ("end" in columns) or any(
        re.search(r"^(start|end|begin).*(ms|msec|milli\w*|samples?|frames?)$", _bare(cell))
        for cell in header.cells
    ):
        raise FileError(path, "times need both a start and an end column, in seconds", header.line)
    folder = path.parent
    finder = AudioFinder([folder, *(folder / name for name in ("wav", "wavs", "audio", "clips"))])
    entries, problems = [], list[Problem]()
    column = columns.get("channel")
    channels = channel_numbers(
        row.cells[column] for row in rows if column is not None and row.cells[column:]
    )
    for row in rows:
        if row.line > header.line and row.cells != header.cells:
            try:
                entries.append(_entry(row, header, columns, channels, finder, path, need))
            except FileError as error:
                problems.append(error.problem)
    return build_corpus(entries, folder, need, choice, problems)


def _bare(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.lower()))


def _columns(header: TableRow) -> dict[str, int]:
    headings = [_bare(cell) for cell in header.cells]
    found = {
        column: next((headings.index(name) for name in names.split() if name in headings), None)
        for column, names in _HEADINGS.items()
    }
    return {column: index for column, index in found.items() if index is not None}


def _is_header(row: TableRow, rows: list[TableRow]) -> bool:
    columns = _columns(row)
    return "audio" in columns and (len(columns) > 1 or row is rows[0] or all(row.cells))


def _entry(
    row: TableRow,
    header: TableRow,
    columns: dict[str, int],
    channels: dict[str, int],
    finder: AudioFinder,
    path: Path,
    need: Need,
) -> ListedUtterance:
    if any(row.cells[len(header.cells) :]):
        cause = 'has more cells than there are headings; put text that holds commas in "quotes"'
        raise FileError(path, f"the row {cause}", row.line)
    cells = {name: "".join(row.cells[index : index + 1]) for name, index in columns.items()}
    if not cells["audio"]:
        raise FileError(path, "the row names no audio file; fill it in or remove it", row.line)
    if any(_SWALLOWED_ROW.search(cell) for cell in row.cells):
        cause = 'a quote (") opens here and takes in the rows below; double it, or close it'
        raise FileError(path, cause, row.line)
    audio = finder.find(cells["audio"], path, row.line)
    if need == "text" and not cells["text"]:
        no_transcript = Problem(
            path, f"{shown(cells['audio'])} has no transcript; type it in", row.line
        )
        return ListedUtterance(audio, path, row.line, untranscribed=no_transcript)
    start, end = (_seconds(cells.get(name, ""), path, row.line) for name in ("start", "end"))
    text = cells.get("text") if need != "audio" else None
    if (channel := cells.get("channel")) and channel not in channels:
        raise FileError(path, f"{shown(channel)} is no channel; use 1, 2, left or right", row.line)
    speaker = cells.get("speaker") or None
    entry = ListedUtterance(audio, path, row.line, text or None, speaker, start or 0.0, end)
    return entry._replace(channel=channels.get(channel or ""))


def _seconds(cell: str, path: Path, line: int) -> float | None:
    return parse_clock(cell, path, line) if cell else None
