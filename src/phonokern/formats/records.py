"""The records that files are read into and written from."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from phonokern.core.types import Array, Seconds


class Interval(NamedTuple):
    """A labelled stretch of time; a point has start == end."""

    start: Seconds
    end: Seconds
    label: str
    confidence: float | None = None


@dataclass(frozen=True)
class Tier:
    """Labelled intervals or points in time order. Unlabelled stretches are left out."""

    name: str | None
    intervals: tuple[Interval, ...]
    points: bool = False
    # Intervals that the file spells out but leaves unlabelled: their boundaries are work too.
    blanks: tuple[Interval, ...] = field(default=(), compare=False)
    dependent: bool = field(default=False, compare=False)  # ELAN: it annotates another tier


@dataclass(frozen=True)
class Annotation:
    """The tiers of one recording."""

    tiers: tuple[Tier, ...]
    end: Seconds
    start: Seconds = 0.0
    text: str | None = None  # the words of a label file that gives no times
    rate: int = field(default=16000, compare=False)  # for formats that count in samples
    media: str | None = field(default=None, compare=False)  # the audio's absolute path, if known

    def tier(self, name: str) -> Tier | None:
        return next((tier for tier in self.tiers if tier.name == name), None)


class Pronunciation(NamedTuple):
    phones: tuple[str, ...]
    probability: float = 1.0


Lexicon: TypeAlias = dict[str, list[Pronunciation]]


@dataclass(frozen=True)
class Ngrams:
    """All n-grams of one order."""

    words: Array  # (count, n) int32 indices into the vocabulary, oldest word first
    log10: Array  # (count,) float32
    backoff: Array  # (count,) float32 log10; 0 where the file gives none


@dataclass(frozen=True)
class NgramModel:
    """A back-off language model. `orders[0]` holds the unigrams, in vocabulary order."""

    vocabulary: list[str]
    orders: list[Ngrams]


@dataclass(frozen=True)
class Audio:
    samples: Array  # (n,) float32, full scale 1, channels averaged
    rate: int

    @property
    def duration(self) -> Seconds:
        return len(self.samples) / self.rate


class AudioInfo(NamedTuple):
    seconds: Seconds
    rate: int
    channels: int
