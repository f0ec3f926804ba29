"""One pass of recognition over an utterance's frames, for its words or to adapt to its speaker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.asr.adaptation import AdaptingPass, SpeakerTransform, speaker_transforms
from phonokern.asr.gmm.system import Frames
from phonokern.asr.language import FIRST_PRUNING, Language
from phonokern.asr.scorer import Scorer
from phonokern.core.types import Array
from phonokern.corpus.records import Corpus, Recording
from phonokern.search.beam import Search, force_align
from phonokern.search.graph import Expander, Graph
from phonokern.search.paths import StatePath
from phonokern.search.pieces import pieces
from phonokern.search.token_passing import Pruning
from phonokern.tasks.model import SpeechModel


@dataclass(frozen=True)
class Decoder:
    scorer: Scorer
    language: Language
    graph: Graph
    pruning: Pruning
    timer: Scorer  # Gaussians, which place the phones that a coarser `scorer` heard
    expand: Expander  # for `timer`

    @classmethod
    def unadapted(cls, model: SpeechModel, language: Language, stand_ins: Sequence[int]) -> Self:
        """For the first pass, before anything is known of the speaker."""
        system = model.system
        expand = Expander(system.hmm.with_stand_ins(stand_ins))
        graph, timer = expand(language.phones, all_states=True), model.scorer_for("gmm")
        return cls(
            Scorer(system.hmm, system.unadapted), language, graph, FIRST_PRUNING, timer, expand
        )

    def search(self, frames: Frames) -> Search:
        blocks = self.scorer.blocks(frames, self.graph.states)
        return self.language.search(self.graph, blocks, self.scorer.weights, self.pruning)

    def timed(self, path: StatePath, frames: Frames) -> StatePath | None:
        """The same phones frame by frame; None if the Gaussians' HMM is too long for them."""
        if self.scorer.hmm.topology.stride == 1:
            return path
        graph = self.expand(path.phone_graph())
        return force_align(graph, lambda: self.timer.blocks(frames, graph.states))

    def contexts(self, frames: Frames, most: int) -> tuple[Array, Array]:
        """Of about `most` frames, spread over the utterance: their numbers, and what they hold."""
        every = pieces(frames.cepstra[:, 0])
        rows, contexts = [np.empty(0, int)], [np.empty((0, 5), np.int16)]
        for cut in every[:: -(-len(frames.cepstra) // most) or 1]:
            piece = Frames(*(one[cut] for one in frames))
            if path := self.timed(self.search(piece).best_path(), piece):
                rows.append(np.r_[cut])
                contexts.append(path.contexts())
        return np.concatenate(rows), np.concatenate(contexts)


def phone_loop_transforms(
    model: SpeechModel, corpus: Corpus, wanted: Sequence[Recording]
) -> dict[str, SpeakerTransform]:
    """Adaptation with neither transcript nor dictionary, from a pass of phone recognition."""
    first = Decoder.unadapted(model, Language.of_phones(model.phones, model.phone_ngrams), ())
    passes = [AdaptingPass(first.contexts, seconds=150)]
    return speaker_transforms(
        corpus, wanted, model.settings, model.system, first.expand.hmm, passes
    )
