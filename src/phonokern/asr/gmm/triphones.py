"""From monophones to tied, speaker-adapted triphones. Sizes follow from the amount of speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from phonokern.asr.gmm import passes
from phonokern.asr.gmm.passes import AdaptedView, DeltaView, SplicedView, summed
from phonokern.asr.gmm.size_rules import PowerLaw, SizeRule
from phonokern.asr.gmm.system import GaussianSystem
from phonokern.asr.gmm.tree import tie_states
from phonokern.asr.store import Chunk, frame_count, sample
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.search.hmm import Hmm
from phonokern.stats.em import even_schedule, split_and_fit
from phonokern.stats.fmllr import no_adaptation
from phonokern.stats.gmm import Gmm
from phonokern.stats.lda import LdaStats

DIMENSIONS = 40
_FIRST_ROUND_FRAMES = 500_000
_EM_FRAMES, _MLLT_FRAMES = 400_000, 60_000  # are enough; beyond twice as many, frames are skipped
# MLLT is skipped where its statistics have a larger condition number. Speech gives about 3.
_MOST_CONDITION = 1e4


class TriphoneRules(NamedTuple):
    """The sizes of the triphone model, from the frames of training speech.

    They were chosen on speakers held out of the LibriSpeech and AN4 training sets.

    Attributes
    ----------
    states : SizeRule
        The most tied states.
    gaussians : SizeRule
        The total number of Gaussians to split towards.
    """

    states: SizeRule = PowerLaw(1.7, 0.5, most=PowerLaw(per=300, most=2000))
    gaussians: SizeRule = PowerLaw(per=60, most=14_000)


RULES = TriphoneRules()


def train_triphones(chunks: Sequence[Chunk], hmm: Hmm, gmm: Gmm) -> tuple[GaussianSystem, Array]:
    """Train tied triphones with LDA, MLLT and fMLLR, and save the alignments with the chunks.

    Parameters
    ----------
    chunks : sequence of Chunk
        The training data, with each speaker's chunks adjacent.
    hmm, gmm : Hmm, Gmm
        The result of `train_monophones`.

    Returns
    -------
    system : GaussianSystem
        The trained system.
    transforms : ndarray of shape (speakers, DIMENSIONS, DIMENSIONS + 1)
        Each training speaker's fMLLR transform.
    """
    speakers = max(chunk.speaker for chunk in chunks) + 1
    identity = np.tile(no_adaptation(DIMENSIONS), (speakers, 1, 1))
    part = sample(chunks, _FIRST_ROUND_FRAMES)
    hmm = passes.realign(part, DeltaView(), hmm, gmm)
    trainer = _TriphoneTrainer(part, _lda_view(part, hmm, identity), hmm, gmm)

    def first_round() -> None:
        trainer.tie(share=0.5)

    def second_round() -> None:
        trainer.adapt()
        trainer.realign()
        trainer.view = _lda_view(part, trainer.hmm, identity)
        trainer.tie(share=0.5)
        trainer.adapt()
        trainer.reestimate()

    def on_all_speech() -> None:
        trainer.chunks = chunks
        trainer.realign()
        trainer.adapt()

    def final_tree() -> None:
        trainer.tie(share=1.0)
        trainer.adapt()
        trainer.reestimate()

    def final_alignment() -> None:
        trainer.realign()
        trainer.reestimate()
        trainer.adapt()
        trainer.reestimate()

    stages = (first_round, second_round, on_all_speech, final_tree, final_alignment)
    for stage in track(stages, "Tying and adapting states", len(stages)):
        stage()
    view, hmm, gmm = trainer.view, trainer.hmm, trainer.gmm
    unadapted = gmm.updated(summed(passes.unadapted_statistics, chunks, view, hmm, gmm))
    return GaussianSystem(view.projection, hmm, gmm, unadapted), view.transforms


@dataclass
class _TriphoneTrainer:
    """The models so far; each method is one operation of the recipe."""

    chunks: Sequence[Chunk]
    view: AdaptedView
    hmm: Hmm
    gmm: Gmm

    def realign(self) -> None:
        """Align the chunks again with the present models."""
        self.hmm = passes.realign(self.chunks, self.view, self.hmm, self.gmm)

    def tie(self, share: float) -> None:
        """A new tree and new Gaussians, `share` of the size that the speech allows."""
        frames = frame_count(self.chunks)
        states = share * RULES.states(frames)
        gaussians = share * RULES.gaussians(frames)
        statistics = summed(passes.context_statistics, self.chunks, self.view)
        hmm = tie_states(statistics, self.hmm.phone_count, self.hmm.topology, int(states))
        durations = summed(passes.chunk_durations, self.chunks, hmm)
        self.hmm, self.gmm = hmm.with_durations(*durations), Gmm.flat(hmm.state_count, DIMENSIONS)
        self.reestimate()
        statistics = partial(self._statistics, stride=self._stride(_EM_FRAMES))
        schedule = even_schedule(gaussians, splits=4, iterations=2)
        self.gmm = split_and_fit(self.gmm, statistics, schedule, lambda: durations[0], self._mllt)
        self.reestimate()

    def reestimate(self) -> None:
        """One EM iteration on every frame."""
        self.gmm = self.gmm.updated(self._statistics(self.gmm))

    def _statistics(self, gmm: Gmm, stride: int = 1) -> Array:
        return summed(passes.gaussian_statistics, self.chunks, self.view, self.hmm, gmm, stride)

    def _mllt(self, gmm: Gmm) -> Gmm:
        """Transform the view so that diagonal Gaussians fit better; return `gmm` in that view."""
        shared = (self.view, self.hmm, gmm, self._stride(_MLLT_FRAMES))
        statistics = summed(passes.mllt_statistics, self.chunks, *shared)
        if np.linalg.cond(statistics.quadratic).max() > _MOST_CONDITION:
            return gmm
        mllt = statistics.estimate()
        transforms = mllt @ self.view.transforms
        transforms[..., :-1] = transforms[..., :-1] @ np.linalg.inv(mllt)
        self.view = AdaptedView(self.view.projection @ mllt.T, transforms)
        return Gmm(gmm.first, gmm.weights, gmm.means @ mllt.T, gmm.variances)

    def adapt(self) -> None:
        """Estimate each speaker's fMLLR transform again."""
        self.view = passes.adapt_speakers(self.chunks, self.view, self.hmm, self.gmm, stride=2)

    def _stride(self, enough: int) -> int:
        return max(1, frame_count(self.chunks) // enough)


def _lda_view(chunks: Sequence[Chunk], hmm: Hmm, identity: Array) -> AdaptedView:
    """LDA on the present states. Earlier Gaussians do not fit the new view."""
    return AdaptedView(summed(_lda_statistics, chunks, hmm).discriminants(DIMENSIONS)[0], identity)


def _lda_statistics(chunk: Chunk, hmm: Hmm) -> LdaStats:
    spliced, contexts = SplicedView().labelled(chunk)
    return LdaStats.of(spliced, hmm.states(contexts), hmm.state_count)
