"""`speakers diarize`: who speaks when. `recognize` and `align` find their speakers here too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self

from phonokern.asr.language_cache import file_digest
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import workers
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.checks import is_narrowband
from phonokern.corpus.read import CorpusSource, read_corpus
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.rttm import TURN_LABEL
from phonokern.speakers.features import NARROWEST_RATE, WIDEST_RATE
from phonokern.speakers.turns import MOST_SPEAKERS, Turn
from phonokern.tasks.labelling import Labelling
from phonokern.tasks.tier_results import Results

if TYPE_CHECKING:
    from phonokern.speakers.model import SpeakerModel

FORMATS = ("textgrid", "eaf", "rttm")


@dataclass(frozen=True)
class Diarizer:
    """Finds and names the speakers of one recording at a time.

    Attributes
    ----------
    speakers : int or None
        How many each recording has, if that is known.
    voices : SpeakerModel or None
        Gives its names to those whom it knows.
    stamp : str
        A fingerprint of both.
    """

    speakers: int | None
    voices: "SpeakerModel | None"
    stamp: str

    @classmethod
    def of(cls, speakers: int | None, voices: StrPath | None) -> Self:
        """Check the number of `speakers`, and load the model at the path `voices`."""
        if speakers is not None and speakers not in range(1, MOST_SPEAKERS + 1):
            raise PhonokernError(f"speakers must be from 1 to {MOST_SPEAKERS}, not {speakers}")
        if voices is None:
            return cls(speakers, None, ascii(speakers))
        from phonokern.tasks.speakers import load_voices  # slow to import

        return cls(speakers, load_voices(voices), ascii((speakers, file_digest(Path(voices)))))

    def find(self, recording: Recording, fewest: int = 1) -> tuple[list[Turn], dict[int, str]]:
        """Diarise a recording, with its channels mixed.

        Parameters
        ----------
        recording : Recording
        fewest : int, default=1
            How many people are known to speak in it.

        Returns
        -------
        turns : list of Turn
        names : dict of int to str
            Of the speakers whom `voices` knows.
        """
        # Slow to import, and `recognize` needs neither for short recordings.
        from phonokern.speakers.diarization import turns_in
        from phonokern.tasks.speakers import known_speakers

        whole = segment_of(recording)
        turns = turns_in(whole, min(recording.rate, WIDEST_RATE), self.speakers, fewest)
        found = sorted({turn.speaker for turn in turns})
        if turns and len(found) < (self.speakers or 0):
            log.warning(f"{recording.path}: only {len(found)} speaker(s) could be told apart")
        if not self.voices:
            return turns, {}
        if is_narrowband(recording, self.voices.front_end.rate):
            log.warning(f"{recording.path}: its band is too narrow for the voices to be named")
            return turns, {}
        return turns, known_speakers(self.voices, whole, turns)

    def named_turns(self, recording: Recording) -> list[Interval]:
        """The turns of `recording`, each labelled with its speaker's name."""
        return labelled(*self.find(recording))


def labelled(turns: list[Turn], names: dict[int, str], taken: Sequence[str] = ()) -> list[Interval]:
    """Label `turns` by `names`. Others become Speaker 1 and so on, passing over names `taken`."""
    names, used = dict(names), {*names.values(), *taken}
    numbered = (name for n in count(1) if (name := f"Speaker {n}") not in used)
    for turn in turns:
        if turn.speaker not in names:
            names[turn.speaker] = next(numbered)
    return [Interval(turn.start, turn.end, names[turn.speaker]) for turn in turns]


@takes_encoding
def diarize(
    corpus: CorpusSource,
    out: StrPath | None = None,
    *,
    speakers: int | None = None,
    voices: StrPath | None = None,
    format: str = "textgrid",
    keep: bool = True,
    rate: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
) -> Results:
    """Find who speaks when in each recording. No transcript or tier is used.

    Parameters
    ----------
    corpus : path, Corpus, Audio or ndarray
        One recording, or several in any corpus layout.
    out : str or path, optional
        A folder for one label file for each recording.
    speakers : int, optional
        How many people speak in each recording. By default the number is found.
    voices : str or path, optional
        A speaker model that `enroll` wrote. Those whom it knows get their names.
    format : {"textgrid", "eaf", "rttm"}, default="textgrid"
        The format of the label files.
    keep : bool, default=True
        If false, only paths and problems are returned, and results that are up to date are skipped.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The cores to use. By default, all.

    Returns
    -------
    Results
        Each recording has a tier of turns for each speaker, in the order in which they first speak.

    Raises
    ------
    PhonokernError
        If an option is out of range, or `voices` is damaged or is no speaker model.
    """
    if format.lower() not in FORMATS:
        raise PhonokernError(f"turns are written as {', '.join(FORMATS)}, not as {format!r}")
    diarizer, results = Diarizer.of(speakers, voices), Results()
    with workers(jobs):
        found = read_corpus(corpus, need="audio", rate=rate, warn=False)
        bare = tuple(replace(one, annotation=None) for one in found.recordings)
        options = out, format, diarizer.stamp, keep
        run = Labelling(
            replace(found, recordings=bare),
            NARROWEST_RATE,
            results,
            *options,
            task="diarize",
            adapts=False,
        )
        for recording, annotation in run.each(_tiers_of, diarizer, title="Finding the speakers"):
            run.deliver(recording, annotation)
    return results


def _tiers_of(recording: Recording, diarizer: Diarizer) -> Annotation:
    tiers: dict[str | None, list[Interval]] = {}
    for turn in diarizer.named_turns(recording):
        tiers.setdefault(turn.label, []).append(turn._replace(label=TURN_LABEL))
    if not tiers:
        log.warning(f"{recording.path}: no speech was found")
    found = tuple(Tier(name, tuple(rows)) for name, rows in tiers.items())
    return Annotation(found or (Tier("Speaker 1", ()),), recording.duration)
