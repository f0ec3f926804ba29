"""What every corpus layout is read into."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self, TypeAlias

from phonokern.core.errors import Problem
from phonokern.core.types import Seconds
from phonokern.formats.records import Annotation, Audio, Interval, Lexicon, Tier

Need: TypeAlias = Literal["audio", "text", "phone_times"]  # what a task needs of a recording

LONGEST_SENTENCE: Seconds = 40  # a recording up to this length is taken for one person's utterance
# What phonokern calls the voices that it finds, anew in each recording. RTTM has no spaces.
NUMBERED_SPEAKER = re.compile(r"(?:(?i:speaker) |Speaker_)[1-9]\d*")


@dataclass(frozen=True)
class Corrections:
    """An utterance's timed tiers as the user left them, and which of their times are the user's.

    Attributes
    ----------
    words, phones : tuple of Interval
        The tiers, without silences.
    word_times, phone_times : frozenset of float
        The boundaries on each that the user placed or checked, in seconds.
    checked : tuple of Interval
        The stretches that the user has marked as right.
    from_result : bool
        Whether the tiers began as a result of phonokern's.
    retyped : tuple of (int, str, str)
        Where the tier has changed the transcript: a place among the utterance's words, and the
        transcript's words before and at that place.
    """

    words: tuple[Interval, ...] = ()
    phones: tuple[Interval, ...] = ()
    word_times: frozenset[Seconds] = frozenset()
    phone_times: frozenset[Seconds] = frozenset()
    checked: tuple[Interval, ...] = ()
    from_result: bool = True
    retyped: tuple[tuple[int, str, str], ...] = ()

    @property
    def times(self) -> frozenset[Seconds]:
        """The user's boundaries on either tier, in seconds."""
        return self.word_times | self.phone_times


@dataclass(frozen=True)
class Utterance:
    """One speaker's stretch of a recording: the whole of it, unless the corpus gives times.

    Attributes
    ----------
    speaker : str
        The speaker's name, which is one person throughout the corpus; see `Recording.local_name`.
    start : float
        Where it starts, in seconds from the start of the recording.
    end : float
        Where it ends, in seconds.
    text : str or None
        The transcript as typed.
    phones : tuple of Interval
        The phone times that the user gave, counted from the start of the recording. Silence keeps
        its label from the file, which is "" for a blank interval.
    words : tuple of Interval
        The word times that the user gave, counted likewise.
    source : Path or None
        The file that gave the transcript.
    line : int or None
        The line in `source`, if that file holds several transcripts.
    channel : int or None
        The speaker's own channel, counted from 0; None for the mix of all.
    corrections : Corrections or None
        What the user changed, where the tiers are an earlier result.
    times_source : Path or None
        The file that gave the tiers.
    key : str or None
        Its identifier in a Kaldi data directory.
    turns : tuple of (str, str)
        Each name in the transcript with the text that follows it, where no times part the speakers.
    """

    speaker: str
    start: Seconds
    end: Seconds
    text: str | None = None
    phones: tuple[Interval, ...] = ()
    words: tuple[Interval, ...] = ()
    source: Path | None = field(default=None, compare=False)
    line: int | None = field(default=None, compare=False)
    channel: int | None = None
    corrections: Corrections | None = None
    times_source: Path | None = field(default=None, compare=False)
    key: str | None = field(default=None, compare=False)
    turns: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Recording:
    """One audio file and what is known of its content.

    Attributes
    ----------
    path : Path
        The audio file, or the name of samples in memory.
    name : str
        Its path from the corpus's root, with forward slashes and no suffix. It is unique in the
        corpus.
    duration : float
        Its length in seconds.
    rate : int
        Its sample rate in Hz.
    utterances : tuple of Utterance
        At least one utterance, in time order.
    annotation : Annotation or None
        Every tier of the user's own label files.
    speaker_tiers : bool
        Whether results go on the tiers `<speaker> - words` and `<speaker> - phones`.
    audio : Audio or None
        The samples, if they are in memory and in no file.
    channels : int
        The number of channels in the file.
    speaker_order : tuple of str
        The speakers as the user's tiers or rows list them.
    label_file : Path or None
        The file that gave its tiers; the first, if several did.
    warnings : tuple of Problem
        What was read in a way that the user should know of.
    problems : tuple of Problem
        Its utterances that were left out, until `read_corpus` lists them with the corpus's.
    """

    path: Path
    name: str
    duration: Seconds
    rate: int
    utterances: tuple[Utterance, ...]
    annotation: Annotation | None = None
    speaker_tiers: bool = False
    audio: Audio | None = field(default=None, repr=False)
    channels: int = 1
    speaker_order: tuple[str, ...] = ()
    label_file: Path | None = field(default=None, compare=False)
    warnings: tuple[Problem, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def tiers(self) -> tuple[Tier, ...]:
        """The tiers of its `annotation`; none if it has no label files."""
        return self.annotation.tiers if self.annotation else ()

    @property
    def speakers(self) -> tuple[str, ...]:
        """The names of those who have utterances, in the order of the input."""
        heard = dict.fromkeys(utterance.speaker for utterance in self.utterances)
        return tuple(name for name in dict.fromkeys([*self.speaker_order, *heard]) if name in heard)

    def local_name(self, speaker: str) -> str:
        """What its own tiers call a `speaker`: the corpus's `day1/Speaker 1` is `Speaker 1`."""
        owner, _, name = speaker.rpartition("/")
        is_own = f"{self.name}/".startswith(f"{owner}/") and NUMBERED_SPEAKER.fullmatch(name)
        return name if is_own else speaker

    def corpus_name(self, speaker: str, *, alone: bool = False) -> str:
        """Name a speaker of its tiers so that no other recording's `Speaker 1` is taken for them.

        Parameters
        ----------
        speaker : str
            As on the tiers. Only a number such as `Speaker 1` changes, and not if the recording's
            folder or a list has given it that speaker.
        alone : bool, default False
            Whether the tiers name nobody else. A short recording then shares them with its folder.

        Returns
        -------
        str
            Such as `day1/Speaker 1`.
        """
        if not NUMBERED_SPEAKER.fullmatch(speaker):
            return speaker
        is_sentence = alone and self.duration <= LONGEST_SENTENCE
        owner = self.name.rpartition("/")[0] if is_sentence else self.name
        is_given = speaker in (*self.speaker_order, *self.speakers)
        return f"{owner}/{speaker}" if owner and not is_given else speaker


@dataclass(frozen=True)
class Corpus:
    """The recordings of a corpus, and what had to be left out.

    Attributes
    ----------
    root : Path
        The folder that recordings are named from.
    recordings : tuple of Recording
        The usable recordings.
    lexicon : Lexicon or None
        The corpus's own dictionary, which a Sphinx corpus may have.
    problems : tuple of Problem
        Why each file, row or utterance was left out.
    left_out : tuple of str
        The names of the recordings that were left out whole.
    """

    root: Path
    recordings: tuple[Recording, ...]
    lexicon: Lexicon | None = None
    problems: tuple[Problem, ...] = ()
    left_out: tuple[str, ...] = ()

    def keeping(self, recordings: Sequence[Recording], problems: Sequence[Problem]) -> Self:
        """Copy the corpus with only some of its recordings.

        Parameters
        ----------
        recordings : sequence of Recording
            The recordings to keep.
        problems : sequence of Problem
            Why the rest are left out.

        Returns
        -------
        Corpus
            The copy, with `problems` and `left_out` extended.
        """
        kept = {recording.name for recording in recordings}
        return replace(
            self,
            recordings=tuple(recordings),
            problems=(*self.problems, *problems),
            left_out=(*self.left_out, *(r.name for r in self.recordings if r.name not in kept)),
        )
