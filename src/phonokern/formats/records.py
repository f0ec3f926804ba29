"""The records that files are read into and written from."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Annotation:
    """The tiers of one recording."""

    tiers: tuple[Tier, ...]
    end: Seconds
    start: Seconds = 0.0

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
