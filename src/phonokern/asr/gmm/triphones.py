"""From monophones to tied, speaker-adapted triphones. Sizes follow from the amount of speech."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phonokern.asr.gmm import passes
from phonokern.asr.gmm.passes import AdaptedView, DeltaView, SplicedView, summed
from phonokern.asr.gmm.system import GaussianSystem
from phonokern.asr.gmm.tree import tie_states
from phonokern.asr.store import Chunk, frame_count, sample
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.search.hmm import Hmm
from phonokern.stats.fmllr import no_adaptation
from phonokern.stats.gmm import Gmm
from phonokern.stats.lda import LdaStats

DIMENSIONS = 40
_MOST_STATES, _MOST_GAUSSIANS = 2000, 14_000
_FIRST_ROUND_FRAMES = 500_000
_MOST_CONDITION = 1e4  # above it, too few different frames to span the space; speech gives about 3


def train_triphones(chunks: Sequence[Chunk], hmm: Hmm, gmm: Gmm) -> tuple[GaussianSystem, Array]:
    """The system and each speaker's transform. Leaves the final alignments with the chunks."""
    speakers = max(chunk.speaker for chunk in chunks) + 1
    identity = np.tile(no_adaptation(DIMENSIONS), (speakers, 1, 1))
    part = sample(chunks, _FIRST_ROUND_FRAMES)
    hmm = passes.realign(part, DeltaView(), hmm, gmm)
    state = _Training(part, _discriminant_view(part, hmm, identity), hmm, gmm)

    def first_round() -> None:
        state.tie(share=0.5)

    def second_round() -> None:
        state.adapt()
        state.realign()
        state.view = _discriminant_view(part, state.hmm, identity)
        state.tie(share=0.5)
        state.adapt()
        state.reestimate()

    def on_all_speech() -> None:
        state.chunks = chunks
        state.realign()
        state.adapt()

    def final_tree() -> None:
        state.tie(share=1.0)
        state.adapt()
        state.reestimate()

    def final_alignment() -> None:
        state.realign()
        state.reestimate()
        state.adapt()
        state.reestimate()

    steps = (first_round, second_round, on_all_speech, final_tree, final_alignment)
    for step in track(steps, "Tying and adapting states", len(steps)):
        step()
    view, hmm, gmm = state.view, state.hmm, state.gmm
    unadapted = gmm.updated(summed(passes.unadapted_statistics, chunks, view, hmm, gmm))
    return GaussianSystem(view.projection, hmm, gmm, unadapted), view.transforms


@dataclass
class _Training:
    """The models so far; each method is one step of the recipe."""

    chunks: Sequence[Chunk]
    view: AdaptedView
    hmm: Hmm
    gmm: Gmm

    def realign(self) -> None:
        self.hmm = passes.realign(self.chunks, self.view, self.hmm, self.gmm)

    def tie(self, share: float) -> None:
        """A new tree and new Gaussians, `share` of the size that the speech allows."""
        frames = frame_count(self.chunks)
        states = share * min(frames / 300, 1.7 * frames**0.5, _MOST_STATES)
        gaussians = share * min(frames / 60, _MOST_GAUSSIANS)
        moments = summed(passes.context_moments, self.chunks, self.view)
        hmm = tie_states(moments, self.hmm.phone_count, self.hmm.topology, int(states))
        durations = summed(passes.chunk_durations, self.chunks, hmm)
        self.hmm, self.gmm = hmm.with_durations(*durations), Gmm.flat(hmm.state_count, DIMENSIONS)
        self.reestimate()
        for growth in (0.25, 0.5, 0.75, 1.0):
            self.rotate()
            self.gmm = self.gmm.grown(round(growth * gaussians), durations[0])
            self.reestimate(self._stride(400_000))
            self.reestimate(self._stride(400_000))
        self.reestimate()

    def reestimate(self, stride: int = 1) -> None:
        shared = (self.view, self.hmm, self.gmm, stride)
        self.gmm = self.gmm.updated(summed(passes.gaussian_statistics, self.chunks, *shared))

    def rotate(self) -> None:
        """MLLT: turn the features so that diagonal Gaussians fit them better."""
        gmm, shared = self.gmm, (self.view, self.hmm, self.gmm, self._stride(60_000))
        moments = summed(passes.rotation_moments, self.chunks, *shared)
        if np.linalg.cond(moments.scatters).max() > _MOST_CONDITION:
            return
        turn = moments.best_map()
        transforms = turn @ self.view.transforms
        transforms[..., :-1] = transforms[..., :-1] @ np.linalg.inv(turn)
        self.view = AdaptedView(self.view.projection @ turn.T, transforms)
        self.gmm = Gmm(gmm.first, gmm.weights, gmm.means @ turn.T, gmm.variances)

    def adapt(self) -> None:
        self.view = passes.adapt_speakers(self.chunks, self.view, self.hmm, self.gmm, stride=2)

    def _stride(self, enough: int) -> int:
        return max(1, frame_count(self.chunks) // enough)


def _discriminant_view(chunks: Sequence[Chunk], hmm: Hmm, identity: Array) -> AdaptedView:
    """LDA on the present states. Earlier Gaussians do not fit the new view."""
    return AdaptedView(summed(_spliced_moments, chunks, hmm).discriminants(DIMENSIONS)[0], identity)


def _spliced_moments(chunk: Chunk, hmm: Hmm) -> LdaStats:
    spliced, contexts = SplicedView().labelled(chunk)
    return LdaStats.of(spliced, hmm.states(contexts), hmm.state_count)
