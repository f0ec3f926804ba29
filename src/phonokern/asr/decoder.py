"""The decoder: one pass of recognition over frames, for their words or to adapt to a speaker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phonokern.asr.adaptation import AdaptationPass, SpeakerTransform, speaker_transforms
from phonokern.asr.gmm.system import Frames
from phonokern.asr.hypotheses import (
    Hypothesis,
    RecognisedWord,
    labelled_posteriors,
    phones_of_words,
)
from phonokern.asr.language import FINAL_PRUNING, FIRST_PRUNING, SECOND_PRUNING, Language
from phonokern.asr.recognizer import Recognizer
from phonokern.asr.scorer import Scorer
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.frontend.base import Clock, Segment
from phonokern.frontend.vad import split_at_pauses
from phonokern.search.beam import Search, force_align
from phonokern.search.graph import Expander, Graph
from phonokern.search.lattice import Lattice
from phonokern.search.paths import StatePath
from phonokern.search.token_passing import Pruning

# Seconds of each speaker that the passes of adaptation decode.
_FIRST_PASS_SECONDS, _SECOND_PASS_SECONDS, _PHONE_LOOP_SECONDS = 100, 400, 150


@dataclass(frozen=True)
class Decoder:
    """An acoustic model and a decoding graph, ready to search.

    Attributes
    ----------
    scorer : Scorer
        Scores the frames.
    language : Language
        What may be said.
    graph : Graph
        The language expanded for the scorer's HMM.
    pruning : Pruning
        The beams of the search.
    aligner : Scorer
        The GMMs, which time the phones frame by frame when `scorer` skips frames.
    expand : Expander
        Makes graphs for `aligner`.
    """

    scorer: Scorer
    language: Language
    graph: Graph
    pruning: Pruning
    aligner: Scorer
    expand: Expander

    @classmethod
    def first_pass(
        cls, recognizer: Recognizer, language: Language, stand_ins: Sequence[int] = ()
    ) -> Self:
        """A decoder for use before anything is known of the speaker.

        Parameters
        ----------
        recognizer : Recognizer
        language : Language
            What may be said.
        stand_ins : sequence of int, optional
            For each phone of the language that the recogniser lacks, one that it has.

        Returns
        -------
        Decoder
        """
        system = recognizer.system
        expand = Expander(system.hmm.with_stand_ins(stand_ins))
        graph, aligner = expand(language.phones, all_states=True), recognizer.scorer_for("gmm")
        unadapted = Scorer(system.hmm, system.unadapted)
        return cls(unadapted, language, graph, FIRST_PRUNING, aligner, expand)

    def decode(self, utterance: Frames, piece: slice, nbest: int = 0) -> Hypothesis:
        """Recognise one piece of an utterance.

        Parameters
        ----------
        utterance : Frames
            Adapted to the speaker.
        piece : slice
            The frames to decode.
        nbest : int, default=0
            How many sentences to list.

        Returns
        -------
        Hypothesis
        """
        frames = Frames(*(rows[piece] for rows in utterance))
        search = self._search(frames)
        path = search.best_path()
        lattice = Lattice(search, int(path.bounds[-1]))
        posteriors = lattice.word_posteriors(path.words())
        labels, best = self.language.words, tuple(word.number for word in path.words())
        sentences = list(dict.fromkeys([best, *lattice.sentences(nbest)]))[:nbest]
        bounds = np.minimum(self.scorer.hmm.topology.stride * path.bounds, len(frames.adapted))
        path = self._frame_aligned(path, frames) or replace(path, bounds=bounds)
        words = []
        for (start, end, number), own in zip(path.words(), posteriors, strict=True):
            label, others = labels[number], labelled_posteriors(own, labels)
            words.append(RecognisedWord(start, end, label, others.get(label, 0.0), others))
        texts = [" ".join(labels[number] for number in sentence) for sentence in sentences]
        return Hypothesis(piece, words, phones_of_words(path), texts)

    def contexts(self, frames: Frames) -> Array | None:
        """The (frames, 5) contexts of the best path through `frames`; None if none fits."""
        path = self._frame_aligned(self._search(frames).best_path(), frames)
        return path.contexts() if path else None

    def _search(self, frames: Frames) -> Search:
        blocks = self.scorer.blocks(frames, self.graph.states)
        return self.language.search(self.graph, blocks, self.scorer.weights, self.pruning)

    def _frame_aligned(self, path: StatePath, frames: Frames) -> StatePath | None:
        """The same phones frame by frame; None if there are too few frames for the GMMs' HMM."""
        if self.scorer.hmm.topology.stride == 1:
            return path
        graph = self.expand(path.phone_graph())
        return force_align(graph, lambda: self.aligner.blocks(frames, graph.states))


@dataclass(frozen=True)
class FmllrDecoder:
    """A `SpeakerAdaptedDecoder` for the acoustic models over the GMM system's features.

    Attributes
    ----------
    recognizer : Recognizer
    decoder : Decoder
        That of the last pass.
    transforms : dict of str to SpeakerTransform
        By speaker.
    """

    recognizer: Recognizer
    decoder: Decoder
    transforms: dict[str, SpeakerTransform]

    @property
    def clock(self) -> Clock:
        """The times of its frames."""
        return self.recognizer.front_end.clock

    def transcribe(self, segment: Segment, speaker: str, nbest: int) -> list[Hypothesis]:
        """Recognise one utterance of any length; see `SpeakerAdaptedDecoder.transcribe`."""
        features = self.recognizer.front_end.read(segment)
        frames = self.transforms[speaker].frames(features, self.recognizer.system)
        pieces = split_at_pauses(features.energy, features.clock)
        return list(parallel_map(_decode_piece, pieces, frames, self.decoder, nbest))


def _decode_piece(piece: slice, utterance: Frames, decoder: Decoder, nbest: int) -> Hypothesis:
    return decoder.decode(utterance, piece, nbest)


def adapted_decoder(
    recognizer: Recognizer,
    scorer: Scorer,
    language: Language,
    stand_ins: Sequence[int],
    speakers: Mapping[str, Sequence[Segment]],
) -> FmllrDecoder:
    """Adapt to each speaker in two passes, and make the decoder for the last pass.

    Parameters
    ----------
    recognizer : Recognizer
    scorer : Scorer
        The acoustic model of the last pass.
    language : Language
        What may be said.
    stand_ins : sequence of int
        For each phone of the language that the recogniser lacks, one that it has.
    speakers : mapping of str to sequence of Segment
        All the audio of each speaker.

    Returns
    -------
    FmllrDecoder
    """
    first = Decoder.first_pass(recognizer, language, stand_ins)
    final = replace(first, scorer=scorer, pruning=FINAL_PRUNING)
    if scorer.model:
        expand = Expander(scorer.hmm.with_stand_ins(stand_ins))
        final = replace(final, graph=expand(language.phones, all_states=True))
    # Models that score every frame by SVMs are slow, and no better at this than the Gaussians.
    second = final if scorer.gmm else replace(first, scorer=first.aligner)
    passes = [
        AdaptationPass(first.contexts, _FIRST_PASS_SECONDS),
        AdaptationPass(replace(second, pruning=SECOND_PRUNING).contexts, _SECOND_PASS_SECONDS),
    ]
    transforms = speaker_transforms(recognizer, speakers, first.expand.hmm, passes)
    return FmllrDecoder(recognizer, final, transforms)


def phone_loop_transforms(
    recognizer: Recognizer, speakers: Mapping[str, Sequence[Segment]]
) -> dict[str, SpeakerTransform]:
    """Adapt with neither transcript nor dictionary, from one pass of phone recognition.

    Parameters
    ----------
    recognizer : Recognizer
    speakers : mapping of str to sequence of Segment
        All the audio of each speaker.

    Returns
    -------
    dict of str to SpeakerTransform
    """
    language = Language.of_phones(recognizer.phones, recognizer.phone_ngrams)
    first = Decoder.first_pass(recognizer, language)
    passes = [AdaptationPass(first.contexts, _PHONE_LOOP_SECONDS)]
    return speaker_transforms(recognizer, speakers, first.expand.hmm, passes)
