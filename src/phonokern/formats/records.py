"""The records that files are read into and written from."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from phonokern.core.types import Array, Seconds

Role: TypeAlias = Literal["phones", "words", "utterances", "notes"]


class Interval(NamedTuple):
    """A labelled stretch of time, or a point.

    Attributes
    ----------
    start : float
        Where it starts, in seconds from the start of the recording.
    end : float
        Where it ends, in seconds. A point's end equals its start.
    label : str
        The text.
    confidence : float or None
        How far to trust the label, where the file or the model says: from 0 to 1 in our results.
    """

    start: Seconds
    end: Seconds
    label: str
    confidence: float | None = None


class TierReading(NamedTuple):
    """How a tier of a corpus was read.

    Attributes
    ----------
    role : {"phones", "words", "utterances", "notes"}
        What it holds. Notes are not used.
    speaker : str or None
        Whose it is, if the file says.
    reason : str
        Why it is not used.
    doubtful : bool
        Whether it is not used although it may hold speech.
    """

    role: Role
    speaker: str | None = None
    reason: str = ""
    doubtful: bool = False


class ElanDocument(NamedTuple):
    """An ELAN file as it was read, so that it can be written again with nothing lost.

    Attributes
    ----------
    data : bytes
        Its content.
    path : Path
        Its absolute path, from which its relative links count.
    """

    data: bytes
    path: Path


@dataclass(frozen=True)
class Tier:
    """Labelled intervals or points in time order.

    Attributes
    ----------
    name : str or None
        The tier's name, or None in a format that has no names.
    intervals : tuple of Interval
        Those that have a label.
    points : bool
        Whether this is a point tier.
    blanks : tuple of Interval
        Intervals that the file lists without a label. They are kept so that the boundaries which a
        user placed between them are written back.
    parent, participant, annotator, linguistic_type : str or None
        Its attributes in ELAN. The parent is a tier's name.
    timed : bool
        False if its times are only shares of its parent's, as in an ELAN symbolic subdivision.
    channel : int or None
        The audio channel that it labels, counted from 0, if that is known.
    reading : TierReading or None
        How it was read, if it comes from a corpus.
    """

    name: str | None
    intervals: tuple[Interval, ...]
    points: bool = False
    blanks: tuple[Interval, ...] = field(default=(), compare=False)
    parent: str | None = field(default=None, compare=False)
    participant: str | None = field(default=None, compare=False)
    annotator: str | None = field(default=None, compare=False)
    linguistic_type: str | None = field(default=None, compare=False)
    timed: bool = field(default=True, compare=False)
    channel: int | None = field(default=None, compare=False)
    reading: TierReading | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Annotation:
    """The labels of one recording.

    Attributes
    ----------
    tiers : tuple of Tier
        The tiers, in the file's order.
    end : float
        Where the annotation ends, in seconds.
    start : float
        Where it starts, in seconds.
    text : str or None
        The words of a label file that gives no times.
    rate : int
        The sample rate in Hz, for formats that count time in samples.
    media : str or None
        The audio file's absolute path, if known.
    document : ElanDocument or None
        The ELAN file that the tiers came from.
    folder : str or None
        The folder that it is to be written to, from which ELAN's relative links count.
    """

    tiers: tuple[Tier, ...]
    end: Seconds
    start: Seconds = 0.0
    text: str | None = None
    rate: int = field(default=16000, compare=False)
    media: str | None = field(default=None, compare=False)
    document: ElanDocument | None = field(default=None, compare=False, repr=False)
    folder: str | None = field(default=None, compare=False)

    def tier(self, name: str) -> Tier | None:
        """Find a tier by name.

        Parameters
        ----------
        name : str
            The exact name.

        Returns
        -------
        Tier or None
            The first tier of that name, or None.
        """
        return next((tier for tier in self.tiers if tier.name == name), None)


class Pronunciation(NamedTuple):
    """One pronunciation of a word.

    Attributes
    ----------
    phones : tuple of str
        The phones, in order.
    probability : float
        Its weight among the word's pronunciations, above 0 and at most 1. These need not sum to 1.
    """

    phones: tuple[str, ...]
    probability: float = 1.0


Lexicon: TypeAlias = dict[str, list[Pronunciation]]


@dataclass(frozen=True)
class Ngrams:
    """All the n-grams of one order.

    Attributes
    ----------
    words : int32 ndarray of shape (count, n)
        Indices into the vocabulary, earliest word first.
    log10 : float32 ndarray of shape (count,)
        The log10 probability of the last word, given those before it.
    backoff : float32 ndarray of shape (count,)
        The log10 back-off weight; 0 where the file gives none.
    """

    words: Array
    log10: Array
    backoff: Array


@dataclass(frozen=True)
class NgramModel:
    """A back-off n-gram language model.

    Attributes
    ----------
    vocabulary : list of str
        The words, sentence marks included.
    orders : list of Ngrams
        Unigrams, bigrams and so on. The unigrams are in the order of the vocabulary.
    """

    vocabulary: list[str]
    orders: list[Ngrams]


@dataclass(frozen=True, eq=False)
class Audio:
    """Decoded audio, as one channel.

    Attributes
    ----------
    samples : float32 ndarray of shape (n_samples,)
        One channel or the mix of all, with full scale at 1.
    rate : int
        The sample rate in Hz.
    channels : float32 ndarray of shape (n_samples, n_channels) or None
        The separate channels, where the user gave an array of several.
    """

    samples: Array
    rate: int
    channels: Array | None = field(default=None, repr=False)

    @property
    def duration(self) -> Seconds:
        """The length in seconds."""
        return len(self.samples) / self.rate

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the samples and the rate."""
        samples = self.samples if self.channels is None else self.channels
        return f"{self.rate}:{hashlib.sha256(samples.tobytes()).hexdigest()[:32]}"

    def channel(self, number: int | None) -> Array:
        """The samples of the channel of that `number`, counted from 0; the mix for None."""
        return self.samples if number is None or self.channels is None else self.channels[:, number]


class AudioInfo(NamedTuple):
    """What an audio file's header states.

    Attributes
    ----------
    seconds : float
        The length.
    rate : int
        The sample rate in Hz.
    channels : int
        The number of channels.
    """

    seconds: Seconds
    rate: int
    channels: int
