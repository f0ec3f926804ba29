"""Trains the kernel model. Its sizes follow from the amount of speech."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from phonokern.asr.base import TrainingSet
from phonokern.asr.gmm import passes
from phonokern.asr.network import states as kernel_states
from phonokern.asr.network.minibatches import STEPS, Minibatch, shards
from phonokern.asr.network.mmi import STREAMS, slopes
from phonokern.asr.network.model import LAGS, OFFSETS, NetworkModel
from phonokern.asr.scorer import Scorer
from phonokern.asr.store import Chunk, frame_count
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.search.beam import SearchWeights
from phonokern.svm.network.optimiser import Optimiser
from phonokern.svm.network.residual import ResidualNetwork

_GAUSSIAN_SHARE = 0.06
_TOLERANCE = 4  # frames by which a phone may stray from its alignment
_RATE, _DECAY = 0.007, 0.05
_MILLION = 1_000_000


class NetworkTraining:
    """Descent in stages, so that some speakers can be kept out of the first."""

    def __init__(self, data: TrainingSet, first: Sequence[Chunk]) -> None:
        """`first` are the chunks that the Gaussians start from."""
        self._view = passes.AdaptedView(data.system.projection, data.transforms)
        self._brisk = kernel_states.ChainView(data.system.projection, data.transforms)
        self._hmm = kernel_states.tied_states(data.chunks, self._brisk, data.hmm.phone_count)
        self._gmm = kernel_states.gaussians(first, self._brisk, self._hmm)
        self._rivals = kernel_states.rivals(data.chunks, self._hmm)
        self._random = np.random.default_rng(0)

        size = frame_count(data.chunks) / _MILLION  # 2.8 hours
        # A small corpus is heard more often, and more distorted, than a large one.
        rows = _MILLION * min(max(2.3 * size**0.6, size / 2), 40 * size + 0.05)
        self._distortion = float(np.clip(0.15 * size**-0.7, 0.1, 0.6))
        self._shards = int(np.clip(rows / 3 / _MILLION, 2, 16))
        centres = 64 * round(np.clip(10.5 * size**0.4, 2, 16))
        rank = 64 if size < 0.1 else 128 if size < 30 else 192
        # Where tuning starts. A model of a few minutes is unsure, and would drop words.
        self._weights = SearchWeights(
            *(float(np.interp(size, (0.04, 0.2), ends)) for ends in ((1.1, 0.9), (0.5, 2.0)))
        )
        centre, spread = self._standard()
        machine = ResidualNetwork.random(
            len(centre) * len(OFFSETS), self._hmm.state_count, rank, centres, LAGS, self._random
        )
        self._model = NetworkModel(centre, spread, machine)
        steps = round(rows / (self._shards * STEPS * STREAMS))
        self._descent = Optimiser(machine, steps, _RATE, _DECAY)

    def run(self, chunks: Sequence[Chunk], until: float, title: str) -> Scorer:
        """Learn from `chunks` until that share of all steps. Later runs change the result."""
        descent = self._descent
        source = shards(chunks, self._view, self._hmm, self._model, self._random)
        steps = round(until * descent.steps) - descent.taken
        for _ in track(range(steps), title, steps):
            batch = list(islice(source, self._shards))
            descent.step(batch, self._gradients, len(batch) * STEPS * STREAMS)
        return Scorer(self._hmm, self._gmm, self._model, self._weights, _GAUSSIAN_SHARE)

    def refit_gaussians(self, chunks: Sequence[Chunk]) -> None:
        shared = (self._brisk, self._hmm, self._gmm)
        self._gmm = self._gmm.updated(passes.summed(passes.gaussian_statistics, chunks, *shared))

    def _gradients(self, shard: Minibatch) -> list[Array]:
        rows, frames = shard.drawn(self._distortion)
        trace = self._model.machine.forward(rows, STREAMS)
        scores = trace.scores.reshape(STEPS, STREAMS, -1)
        _, found = slopes(scores, self._rivals, shard.said, frames, _TOLERANCE)
        return self._model.machine.backward(trace, found.reshape(trace.scores.shape))

    def _standard(self) -> tuple[Array, Array]:
        """Halfway to unit variance, as the first dimensions are the more telling."""
        gmm = self._gmm
        weights = gmm.weights * self._rivals.priors[gmm.owners]
        centre = weights @ gmm.means
        deviation = np.sqrt(weights @ (gmm.variances + (gmm.means - centre) ** 2))
        return centre, np.sqrt(deviation * deviation.mean()).clip(2e-3)
