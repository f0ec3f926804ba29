"""What every corpus layout is read into."""

from dataclasses import dataclass
from pathlib import Path

from phonokern.core.errors import Problem
from phonokern.core.types import Seconds
from phonokern.formats.records import Annotation, Interval, Lexicon


@dataclass(frozen=True)
class Utterance:
    """One speaker's stretch of a recording; the whole of it unless the layout gives times."""

    speaker: str
    start: Seconds
    end: Seconds
    text: str | None = None  # the transcript as typed; None where there is none
    # Times count from the start of the recording. Silence keeps the label that the file gave it.
    phones: tuple[Interval, ...] = ()
    words: tuple[Interval, ...] = ()


@dataclass(frozen=True)
class Recording:
    path: Path
    name: str  # unique in its corpus: the audio's relative path, with / and without its suffix
    duration: Seconds
    rate: int
    utterances: tuple[Utterance, ...]  # at least one
    annotation: Annotation | None = None  # every tier of the user's own label file
    speaker_tiers: bool = False  # results go on `<speaker> - words` and `<speaker> - phones`


@dataclass(frozen=True)
class Corpus:
    root: Path
    recordings: tuple[Recording, ...]
    lexicon: Lexicon | None = None  # where the layout brings one
    problems: tuple[Problem, ...] = ()  # one for each file that was left out
