"""What a decoder gives for an utterance, whichever acoustic model it uses."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from phonokern.frontend.base import Clock, Segment
from phonokern.search.paths import Span, StatePath


class RecognisedWord(NamedTuple):
    """One word of a hypothesis.

    Attributes
    ----------
    start, end : int
        Its frames.
    label : str
        Its spelling.
    confidence : float
        From 0 to 1.
    posteriors : dict of str to float
        The probability in the lattice of every word that may be in its place.
    """

    start: int
    end: int
    label: str
    confidence: float
    posteriors: dict[str, float]


class Hypothesis(NamedTuple):
    """What was recognised in one piece of an utterance. Frames count from the piece's start.

    Attributes
    ----------
    piece : slice
        The piece's frames in the utterance.
    words : list of RecognisedWord
        The best path's words.
    phones : list of Span
        Their phones, without silence.
    sentences : list of str
        The best word sequences, the best first.
    """

    piece: slice
    words: list[RecognisedWord]
    phones: list[Span]
    sentences: list[str]


class SpeakerAdaptedDecoder(Protocol):
    """A decoder that has been adapted to some speakers."""

    @property
    def clock(self) -> Clock:
        """The times of its frames."""

    def transcribe(self, segment: Segment, speaker: str, nbest: int) -> list[Hypothesis]:
        """Recognise one utterance of any length.

        Parameters
        ----------
        segment : Segment
            Its audio.
        speaker : str
            One of the speakers that the decoder was adapted to.
        nbest : int
            How many sentences to list for each piece.

        Returns
        -------
        list of Hypothesis
            Their pieces tile the utterance.
        """


def labelled_posteriors(posteriors: dict[int, float], labels: Sequence[str]) -> dict[str, float]:
    """`posteriors` keyed by `labels`, which may hold one word twice, from `The` and `the`."""
    found: dict[str, float] = {}
    for number, probability in posteriors.items():
        found[labels[number]] = min(found.get(labels[number], 0.0) + probability, 1.0)
    return found


def phones_of_words(path: StatePath) -> list[Span]:
    """The phones of `path`, but for those of a last word in which the recording breaks off."""
    words = path.words()
    return [span for span in path.phones() if words and span.end <= words[-1].end]
