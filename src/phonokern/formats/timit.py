"""TIMIT label files (.phn, .wrd): `start end label`, in samples."""

import re
from dataclasses import replace
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.formats.records import Annotation, AudioInfo, Interval
from phonokern.formats.text import decode_text, filled_lines, shown
from phonokern.formats.tiers import Role, main_intervals, make_annotation, make_tier, one_line

RATE = 16000

_SENTENCE = re.compile(r"\s*+(\d{1,9})\s++(\d{1,9})\s++(\S.*+)\s*+")


def parse_timit(data: bytes, path: Path, audio: AudioInfo | None = None) -> Annotation:
    """Parse a TIMIT .phn or .wrd file.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.
    audio : AudioInfo, optional
        The header of the recording, at whose rate samples are counted. TIMIT's own 16 kHz is used
        without it, and for a resampled copy whose labels fit the audio at 16 kHz.

    Returns
    -------
    Annotation
        One tier, without a name.
    """
    rows = []
    for number, line in filled_lines(decode_text(data, path)):
        fields = line.split(None, 2)
        try:
            start, end = int(fields[0]), int(fields[1])
        except (ValueError, IndexError):
            cause = f"expected a first sample, a last sample and a label, found {shown(line)}"
            raise FileError(path, cause, number) from None
        if not 0 <= start <= end < 10**13:
            raise FileError(path, f"samples {shown(line)} are negative, reversed or huge", number)
        rows.append((start, end, fields[2] if len(fields) > 2 else ""))
    rate = _label_rate(max((row[1] for row in rows), default=0), audio)
    tier = make_tier(None, [Interval(a / rate, b / rate, label) for a, b, label in rows])
    return replace(make_annotation([tier]), rate=rate)


def dump_timit(annotation: Annotation, name: str, role: Role = "phones") -> bytes:
    """Write a TIMIT .phn or .wrd file.

    Parameters
    ----------
    annotation : Annotation
        The labels to write. Samples are counted at its `rate`.
    name : str
        The recording's name, which this format does not hold.
    role : str, default "phones"
        Which tier to write: "phones" or "words".

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    rate = annotation.rate
    lines = (
        f"{max(0, round(row.start * rate))} {max(0, round(row.end * rate))} {one_line(row.label)}\n"
        for row in main_intervals(annotation, role)
    )
    return "".join(lines).encode(errors="replace")


def sentence_text(text: str, audio: AudioInfo) -> str:
    """Drop the two sample numbers that open a TIMIT .txt file.

    Parameters
    ----------
    text : str
        The text of any transcript.
    audio : AudioInfo
        The header of the recording. Leading numbers count as samples only if they span its middle,
        so numbers that were spoken stay.

    Returns
    -------
    str
        The transcript.
    """
    match = _SENTENCE.fullmatch(text)
    samples = audio.seconds * min(audio.rate, RATE)
    if match and int(match[1]) < samples / 2 < int(match[2]):
        return match[3]
    return text


def _label_rate(last_sample: int, audio: AudioInfo | None) -> int:
    """Resampled copies of TIMIT keep their labels, which then end with the audio at 16 kHz."""
    if audio is None or abs(last_sample / RATE - audio.seconds) < 0.02 * audio.seconds:
        return RATE
    return audio.rate
