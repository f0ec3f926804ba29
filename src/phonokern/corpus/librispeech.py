"""LibriSpeech's transcripts: one file for a chapter, with a line for each recording."""

from collections.abc import Iterator
from pathlib import Path

from phonokern.formats.records import Annotation
from phonokern.formats.text import filled_lines, read_text

TRANSCRIPT_LIST = ".trans.txt"


def read_transcript_list(path: Path) -> Iterator[tuple[str, Annotation, int]]:
    """Each recording's name, its words and their line."""
    for number, line in filled_lines(read_text(path)):
        name, *words = line.split(None, 1)
        yield name, Annotation((), 0.0, text="".join(words)), number
