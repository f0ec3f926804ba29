"""What a corpus's transcripts and phone times teach: phones, pronunciations and examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from phonokern.asr.store import Example
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.corpus.phone_times import is_timed, timed_words
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.segments import segment_of
from phonokern.corpus.words import is_silence
from phonokern.formats.records import Lexicon
from phonokern.frontend.base import Clock
from phonokern.lexicon.tokens import Tokeniser
from phonokern.search.hmm import FILLER, FINAL, INITIAL, INNER
from phonokern.search.vocabulary import RESERVED_PHONES, Vocabulary, tokens


@dataclass(frozen=True)
class TrainingData:
    """A corpus as the recogniser's training sees it.

    Attributes
    ----------
    phones : list of str
        The label of each phone number.
    lexicon : Lexicon
        The folded dictionary.
    examples : list of Example
        In the order of their numbers.
    utterances : list of Utterance
        That of each example.
    sentences : list of list of str
        The words of each example by its number, as a language model counts them.
    """

    phones: list[str]
    lexicon: Lexicon
    examples: list[Example]
    utterances: list[Utterance]
    sentences: list[list[str]]

    @classmethod
    def of(cls, corpus: Corpus, lexicon: Lexicon, clock: Clock) -> Self:
        """Number the phones and make the examples.

        Parameters
        ----------
        corpus : Corpus
        lexicon : Lexicon
            Both as `prepare_for_training` gives them.
        clock : Clock
            Turns the user's phone times into frames.

        Returns
        -------
        TrainingData
        """
        pairs = [(r, utterance) for r in corpus.recordings for utterance in r.utterances]
        utterances = [utterance for _, utterance in pairs]
        tokeniser = Tokeniser(lexicon)
        transcripts = [tokeniser.words(utterance.text or "") for utterance in utterances]
        labels = {phone.label for utterance in utterances for phone in utterance.phones}
        for utterance, words in zip(utterances, transcripts, strict=True):
            if not is_timed(utterance):
                entries = (entry for word in words for key in word.keys for entry in lexicon[key])
                labels.update(label for entry in entries for label in entry.phones)
        spoken = sorted(
            label for label in labels if not is_silence(label) and label.lower() != "spn"
        )
        vocabulary = Vocabulary([*RESERVED_PHONES, *spoken], lexicon)
        examples = []
        for number, (recording, utterance) in enumerate(pairs):
            segment = segment_of(recording, utterance)
            if is_timed(utterance):
                examples.append(Example(number, segment, _spans(utterance, vocabulary, clock)))
            else:
                graph = vocabulary.graph(utterance.text or "")
                examples.append(Example(number, segment, graph))
        return cls(vocabulary.phones, lexicon, examples, utterances, list(map(tokens, transcripts)))

    def within(self, hours: float, learner: str) -> Self:
        """Keep evenly spaced examples, where there is more speech than is worth its time.

        Parameters
        ----------
        hours : float
            About how much speech to keep at most.
        learner : str
            Names what learns from it, in the message that says so.

        Returns
        -------
        TrainingData
            It has every phone and sentence still, and the examples keep their numbers.
        """
        share = hours * 3600 / sum(example.segment.duration for example in self.examples)
        if share >= 1:
            return self
        log.info(f"Training {learner} on {hours:g} hours, spread over the corpus")
        # Steps of the golden ratio fall in with no period that the corpus may have.
        kept = np.arange(len(self.examples)) * (5**0.5 - 1) / 2 % 1 < share
        examples, utterances = compress(self.examples, kept), compress(self.utterances, kept)
        return replace(self, examples=list(examples), utterances=list(utterances))

    def first_spans(self, aligned: Sequence[Recording], clock: Clock) -> dict[int, Array]:
        """Match an aligner's phones with the examples.

        Parameters
        ----------
        aligned : sequence of Recording
            Some of the corpus's utterances, with phone times.
        clock : Clock
            Turns those times into frames.

        Returns
        -------
        dict of int to ndarray
            The timed phones, as in `Example.supervision`, by the example's number.
        """
        numbers = {example.segment[:4]: example.number for example in self.examples}
        vocabulary = Vocabulary(self.phones, self.lexicon)
        found = {
            numbers[key]: _spans(one, vocabulary, clock)
            for recording in aligned
            for one in recording.utterances
            if (key := segment_of(recording, one)[:4]) in numbers and is_timed(one)
        }
        for spans in found.values():  # an aligner may guess phones that no known word has
            spans[spans[:, 2] >= len(self.phones), 2] = FILLER
        return found


def _spans(utterance: Utterance, vocabulary: Vocabulary, clock: Clock) -> Array:
    rows = []
    for word, phones in timed_words(utterance):
        for place, phone in enumerate(phones):
            position = INITIAL * (place == 0) + FINAL * (place == len(phones) - 1)
            times = clock.frame_positions(np.array(phone[:2]) - utterance.start)
            number = vocabulary.number(phone.label)
            rows.append((*np.rint(times), number, position if word else INNER))
    return np.array(rows, np.int32)
