"""What every corpus layout is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self, TypeAlias

from phonokern.core.errors import Problem
from phonokern.core.types import Seconds
from phonokern.formats.records import Annotation, Interval, Lexicon

Need: TypeAlias = Literal["audio", "text", "phone_times"]  # what a task needs of a recording


@dataclass(frozen=True)
class Utterance:
    """One speaker's stretch of a recording; the whole of it unless the layout gives times."""

    speaker: str
    start: Seconds
    end: Seconds
    text: str | None = None  # the transcript as typed; None where there is none
    # Times count from the start of the recording. Silence keeps the label that the file gave it,
    # which for a blank interval of a phone tier is "".
    phones: tuple[Interval, ...] = ()
    words: tuple[Interval, ...] = ()
    source: Path | None = field(default=None, compare=False)  # the file that gave the text
    line: int | None = field(default=None, compare=False)  # where, if it holds several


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
    left_out: tuple[str, ...] = ()  # the names of the recordings among them

    def keeping(self, recordings: Sequence[Recording], problems: Sequence[Problem]) -> Self:
        """With these recordings alone. `problems` say why the rest are left out."""
        kept = {recording.name for recording in recordings}
        return replace(
            self,
            recordings=tuple(recordings),
            problems=(*self.problems, *problems),
            left_out=(*self.left_out, *(r.name for r in self.recordings if r.name not in kept)),
        )
