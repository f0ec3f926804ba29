"""LibriSpeech's transcripts: one file for a chapter, with a line for each recording."""

from collections.abc import Iterator
from pathlib import Path

from phonokern.formats.records import Annotation
from phonokern.formats.text import filled_lines, read_text

TRANSCRIPT_LIST = ".trans.txt"


def read_transcript_list(path: Path) -> Iterator[tuple[str, Annotation, int]]:
    """Read a LibriSpeech chapter's transcripts.

    Parameters
    ----------
    path : Path
        The .trans.txt file.

    Yields
    ------
    name : str
        A recording's name.
    labels : Annotation
        Its words as `text`, with no tiers.
    line : int
        The line that gave them.
    """
    for number, line in filled_lines(read_text(path)):
        name, *words = line.split(None, 1)
        yield name, Annotation((), 0.0, text="".join(words)), number
