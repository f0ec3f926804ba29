"""Training data on disk, in chunks of one speaker each, so that memory does not grow with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from phonokern.core.types import Array
from phonokern.formats.records import NgramModel
from phonokern.frontend.base import Segment
from phonokern.frontend.cache import save_array
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.search.hmm import FILLER, PHONE
from phonokern.search.paths import phone_starts
from phonokern.search.phone_graph import PhoneGraph

_PHONE_NGRAM_FRAMES = 2_000_000
UNALIGNED = -1  # fills the contexts of an example whose transcript did not fit


@dataclass(frozen=True)
class Example:
    """One utterance to learn from.

    Attributes
    ----------
    number : int
        Its place among all the examples.
    segment : Segment
        Its audio.
    supervision : PhoneGraph or ndarray of shape (phones, 4)
        Its transcript's graph, or its timed phones: first frame, end frame, phone and position.
    first, end : int
        Its rows in the chunk's files.
    """

    number: int
    segment: Segment
    supervision: PhoneGraph | Array
    first: int = 0
    end: int = 0

    @property
    def frame_count(self) -> int:
        """The number of its frames."""
        return self.end - self.first


@dataclass(frozen=True)
class Chunk:
    """A few minutes of one speaker's examples, with a file for each kind of data about them.

    Attributes
    ----------
    stem : Path
        The files' path without its suffix.
    speaker : int
        The speaker's number.
    examples : tuple of Example
    mean : ndarray of shape (width,)
        The mean of the speaker's speech frames.
    """

    stem: Path
    speaker: int
    examples: tuple[Example, ...]
    mean: Array

    @property
    def frame_count(self) -> int:
        """The number of its frames."""
        return sum(example.frame_count for example in self.examples)

    def save(self, kind: str, rows: Array) -> None:
        """Write `rows`, one for each frame, as the file of this `kind`."""
        save_array(self.stem.with_suffix(f".{kind}.npy"), rows)

    def whole_file(self, kind: str) -> Array:
        """The file of this `kind`, which has rows for examples that `keeping` dropped too."""
        return np.asarray(np.load(self.stem.with_suffix(f".{kind}.npy")))

    def load(self, kind: str) -> Iterator[Array]:
        """Each example's rows of the file of this `kind`."""
        rows = self.whole_file(kind)
        return (rows[example.first : example.end] for example in self.examples)

    def normalised(self) -> Iterator[Array]:
        """Each example's features, less the speaker's mean."""
        return (rows - self.mean for rows in self.load("values"))

    def aligned(self) -> Iterator[tuple[Array, Array]]:
        """The features and the latest contexts of each example that could be aligned."""
        pairs = zip(self.normalised(), self.load("contexts"), strict=True)
        return ((rows, contexts) for rows, contexts in pairs if contexts[0, 0] != UNALIGNED)

    def aligned_contexts(self) -> Array:
        """Those contexts alone, joined."""
        contexts = np.concatenate(list(self.load("contexts")))
        return contexts[contexts[:, 0] != UNALIGNED]

    def keeping(self, numbers: set[int]) -> Self:
        """The chunk with only the examples that have these `numbers`."""
        return replace(self, examples=tuple(e for e in self.examples if e.number in numbers))


def frame_count(chunks: Sequence[Chunk]) -> int:
    """The number of frames in `chunks`."""
    return sum(chunk.frame_count for chunk in chunks)


def sample(chunks: Sequence[Chunk], frames: int) -> list[Chunk]:
    """The `chunks` with examples of about `frames` frames in all: a fixed random choice."""
    examples = [example for chunk in chunks for example in chunk.examples]
    lengths = np.array([example.frame_count for example in examples])
    order = np.random.default_rng(0).permutation(len(lengths))
    count = np.searchsorted(lengths[order].cumsum(), frames) + 1
    return keeping(chunks, {examples[place].number for place in order[:count]})


def keeping(chunks: Sequence[Chunk], numbers: set[int]) -> list[Chunk]:
    """The `chunks` with only the examples that have these `numbers`, and without empty ones."""
    return [kept for chunk in chunks if (kept := chunk.keeping(numbers)).examples]


def without_unaligned(chunks: Sequence[Chunk]) -> list[Chunk]:
    """The `chunks` without the examples whose transcripts did not fit, and without empty ones."""
    fitting = {one.number for one, contexts in alignments(chunks) if contexts[0, 0] != UNALIGNED}
    return keeping(chunks, fitting)


def single_examples(chunks: Sequence[Chunk]) -> Iterator[tuple[Example, Chunk]]:
    """Yield each example of `chunks`, with a chunk that holds it alone."""
    return ((one, replace(chunk, examples=(one,))) for chunk in chunks for one in chunk.examples)


def example_numbers(chunks: Sequence[Chunk]) -> set[int]:
    """The numbers of the examples in `chunks`."""
    return {example.number for chunk in chunks for example in chunk.examples}


def alignments(chunks: Sequence[Chunk]) -> Iterator[tuple[Example, Array]]:
    """Yield each example of `chunks` with its latest contexts."""
    for chunk in chunks:
        yield from zip(chunk.examples, chunk.load("contexts"), strict=True)


def phone_ngrams(chunks: Sequence[Chunk], phones: list[str]) -> NgramModel:
    """A trigram of the aligned phones of `chunks`, whose labels are `phones`."""
    sentences = (
        [phones[phone] for phone in contexts[phone_starts(contexts), PHONE] if phone > FILLER]
        for _, contexts in alignments(sample(chunks, _PHONE_NGRAM_FRAMES))
    )
    return estimate_ngrams(sentences, 3, phones[FILLER + 1 :])
