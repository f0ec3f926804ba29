"""Decodes with the kernel machine: words from a dictionary, words letter by letter, or phones."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod
from typing import NamedTuple, Self

import numpy as np

from phonokern.asr.hypotheses import (
    Hypothesis,
    RecognisedWord,
    labelled_posteriors,
    phones_of_words,
)
from phonokern.asr.kernel.confidence import confidence, word_evidence
from phonokern.asr.kernel.features import ProjectedEncoder
from phonokern.asr.kernel.model import KernelRecognizer
from phonokern.asr.kernel.steady import steady_frames
from phonokern.asr.language import Language
from phonokern.asr.spelling import WORD_START, text_of
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.frontend.base import Clock, Features, Segment
from phonokern.frontend.sampling import Sampling, usable_features
from phonokern.frontend.vad import split_at_pauses
from phonokern.search.beam import Search, SearchWeights
from phonokern.search.graph import Expander, Graph
from phonokern.search.hmm import SILENCE, Hmm
from phonokern.search.lattice import Lattice
from phonokern.search.token_passing import Pruning

# Chosen on utterances held out of Mboshi's training split, and speakers held out of LibriSpeech's.
LETTER_WEIGHTS, WORD_WEIGHTS = SearchWeights(0.55, 0.4), SearchWeights(0.3, 1.0)
_LETTER_PRUNING, _WORD_PRUNING = Pruning(10.0, 400, 7.0), Pruning(14.0, 4000, 7.0)
# A phone trigram says less than a long n-gram of letters. Chosen on three of TIMIT's speakers.
_PHONE_WEIGHTS = SearchWeights(0.9, 0.1)
_SPEAKER_SAMPLE = Sampling(40, piece_seconds=20)
_MOST_KEPT_SPEAKERS = 200  # whose samples' features stay in memory, about a megabyte each
_RULED_OUT = np.float32(-40)  # a log score that no beam keeps for long


class SpeakerMean(NamedTuple):
    """What is known of a speaker before decoding.

    Attributes
    ----------
    mean : ndarray of shape (width,)
        Of their speech frames.
    features : dict of Segment to Features
        Those that it came from, kept so that the encoder need not run on them again.
    """

    mean: Array
    features: dict[Segment, Features]

    def read(self, front_end: ProjectedEncoder, segment: Segment) -> Features:
        """The features that `front_end` gives for one `segment` of theirs, less the mean."""
        features = self.features.get(segment) or front_end.read(segment)
        return replace(features, values=features.values - self.mean.astype(np.float16))


def speaker_means(
    front_end: ProjectedEncoder, speakers: Mapping[str, Sequence[Segment]]
) -> dict[str, SpeakerMean]:
    """Measure each of the `speakers`, given all their audio, on a sample of it by `front_end`."""
    front_end.encoder.load()  # a missing encoder is no fault of any one recording
    keep = len(speakers) <= _MOST_KEPT_SPEAKERS
    shared, title = (front_end, keep), "Adapting to the speakers"
    found = parallel_map(_speaker_mean, list(speakers.values()), *shared, title=title)
    return dict(zip(speakers, found, strict=True))


def _speaker_mean(
    segments: Sequence[Segment], front_end: ProjectedEncoder, keep: bool
) -> SpeakerMean:
    features = usable_features(_SPEAKER_SAMPLE.choose(segments), front_end)
    return SpeakerMean(front_end.speaker_mean(features.values()), features if keep else {})


@dataclass(frozen=True)
class KernelDecoder:
    """A `SpeakerAdaptedDecoder` for the kernel recogniser.

    Attributes
    ----------
    recognizer : KernelRecognizer
    language : Language
        What may be said.
    hmm : Hmm
        The recogniser's, with stand-ins for the language's other phones.
    graph : Graph
        The language expanded for that HMM.
    weights : SearchWeights
    known_words : container of str
        Those of the training text.
    speakers : mapping of str to SpeakerMean
    """

    recognizer: KernelRecognizer
    language: Language
    hmm: Hmm
    graph: Graph
    weights: SearchWeights
    known_words: Container[str]
    speakers: Mapping[str, SpeakerMean]

    @classmethod
    def of(
        cls,
        recognizer: KernelRecognizer,
        language: Language,
        stand_ins: Sequence[int],
        known_words: Container[str],
        speakers: Mapping[str, SpeakerMean],
    ) -> Self:
        """Build the graph, and choose the weights that suit the language.

        Parameters
        ----------
        recognizer, language, known_words, speakers
            As the attributes.
        stand_ins : sequence of int
            For each phone of the language that the recogniser lacks, one that it has.

        Returns
        -------
        KernelDecoder
        """
        hmm = recognizer.model.hmm.with_stand_ins(stand_ins)
        graph = Expander(hmm)(language.phones, all_states=True)
        weights = recognizer.weights
        if language.is_phones:
            weights = _PHONE_WEIGHTS
        elif recognizer.letter_ngrams and not language.is_open:
            weights = WORD_WEIGHTS
        return cls(recognizer, language, hmm, graph, weights, known_words, speakers)

    @property
    def clock(self) -> Clock:
        """The times of its frames."""
        return self.recognizer.model.front_end.clock

    def transcribe(self, segment: Segment, speaker: str, nbest: int) -> list[Hypothesis]:
        """Recognise one utterance of any length; see `SpeakerAdaptedDecoder.transcribe`."""
        features = self.speakers[speaker].read(self.recognizer.model.front_end, segment)
        pieces = split_at_pauses(features.energy, features.clock)
        jobs = [(piece, features[piece]) for piece in pieces]
        return list(parallel_map(_decode_piece, jobs, self, segment, nbest))

    def decode(self, scores: Array, nbest: int = 0) -> tuple[Hypothesis, list[Array]]:
        """Search one piece.

        Parameters
        ----------
        scores : ndarray of shape (frames, states)
            The machine's scores.
        nbest : int, default=0
            How many sentences to list.

        Returns
        -------
        hypothesis : Hypothesis
        evidence : list of ndarray
            The `word_evidence` of each of its words.
        """
        labels, is_open = self.language.words, self.language.is_open
        pruning = _LETTER_PRUNING if is_open or self.language.is_phones else _WORD_PRUNING
        search = Search(self.graph, self.weights, pruning, self.language.grammar)
        search.feed(scores)
        path, lattice = search.best_path(), Lattice(search, len(scores))
        tokens, phones = path.words(), phones_of_words(path)
        posteriors = [labelled_posteriors(own, labels) for own in lattice.word_posteriors(tokens)]
        along = scores[np.arange(len(scores)), self.hmm.states(path.contexts())]
        shortfalls, phone_ends = scores.max(axis=1) - along, [phone.end for phone in phones]
        names = [labels[token.number] for token in tokens]
        firsts = [n for n, name in enumerate(names) if not is_open or name[0] == WORD_START]
        words, evidence = [], []
        for first, stop in pairwise([*firsts, len(tokens)]):
            start, end = tokens[first].start, tokens[stop - 1].end
            label = self._text(names[first:stop])
            # A spelled word is also wrong if the next one does not begin where it ends.
            own = range(first, min(stop + is_open, len(tokens)))
            posterior = prod(_token_posterior(posteriors[n], names[n], n < stop) for n in own)
            length = int(np.diff(np.searchsorted(phone_ends, [start, end], "right"))[0])
            known = label in self.known_words
            evidence.append(word_evidence(posterior, shortfalls[start:end], max(length, 1), known))
            sure = float(confidence(evidence[-1], self.recognizer.calibration))
            others = {label: posterior} if is_open else posteriors[first]
            sure = posterior if self.language.is_phones else sure
            words.append(RecognisedWord(start, end, label, sure, others))
        found = [names, *([labels[n] for n in numbers] for numbers in lattice.sentences(nbest))]
        sentences = list(dict.fromkeys(map(self._text, found)))[:nbest]
        return Hypothesis(slice(0, len(scores)), words, phones, sentences), evidence

    def _text(self, tokens: list[str]) -> str:
        return text_of(tokens) if self.language.is_open else " ".join(tokens)


def _token_posterior(posteriors: dict[str, float], name: str, is_own: bool) -> float:
    """Of a token of the word itself, or of a word's beginning in the place after it."""
    if is_own:
        return posteriors.get(name, 0.0)
    return 1 - min(sum(p for other, p in posteriors.items() if other[0] != WORD_START), 1.0)


def _decode_piece(
    job: tuple[slice, Features], decoder: KernelDecoder, segment: Segment, nbest: int
) -> Hypothesis:
    (piece, features), model = job, decoder.recognizer.model
    scores = model.scores(features.values)
    steady = steady_frames(segment, features.energy, features.clock, piece)
    scores[steady] = _RULED_OUT * (model.hmm.state_phones != SILENCE)
    return decoder.decode(scores, nbest)[0]._replace(piece=piece)
