"""Trains the residual network. Its sizes follow from the amount of speech; see `sizes`."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from phonokern.asr.base import TrainingSet
from phonokern.asr.gmm import passes
from phonokern.asr.gmm.size_rules import MILLION
from phonokern.asr.network import sizes, states
from phonokern.asr.network.minibatches import OUTPUT_FRAMES, Minibatch, minibatch_stream
from phonokern.asr.network.mmi import STREAMS, loss_and_gradient
from phonokern.asr.network.model import LAGS, OFFSETS, NetworkModel
from phonokern.asr.scorer import Scorer
from phonokern.asr.store import Chunk, frame_count
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.search.beam import SearchWeights
from phonokern.svm.network.optimiser import Optimiser
from phonokern.svm.network.residual import ResidualNetwork

# Chosen on the same speech as `NetworkRules`.
_GAUSSIAN_SHARE = 0.06  # the factor on the Gaussians' scores where tuning starts
_TOLERANCE = 4  # frames by which a phone may stray from its alignment
_RATE, _DECAY = 0.007, 0.05  # learning rate and weight decay
# An optimiser step takes one minibatch for each three million rows of the whole run.
_ROWS_PER_MINIBATCH, _MINIBATCH_RANGE = 3 * MILLION, (2, 16)
_UNIT_BLOCK = 64


class NetworkTraining:
    """Trains the network in stages, so that some speakers can be held out of the first.

    Parameters
    ----------
    data : TrainingSet
        All the speech. It gives the sizes, the tied states and the denominator graph.
    first : sequence of Chunk
        The chunks of the first stage, on which the Gaussians are trained.
    """

    def __init__(self, data: TrainingSet, first: Sequence[Chunk]) -> None:
        self._view = passes.AdaptedView(data.system.projection, data.transforms)
        self._chain_view = states.ChainView(data.system.projection, data.transforms)
        self._hmm = states.tied_states(data.chunks, self._chain_view, data.hmm.phone_count)
        self._gmm = states.chain_gaussians(first, self._chain_view, self._hmm)
        self._denominator = states.denominator_graph(data.chunks, self._hmm)
        self._random = np.random.default_rng(0)

        rules, frames = sizes.RULES, frame_count(data.chunks)
        rows = MILLION * rules.million_rows(frames)
        self._distortion = rules.distortion(frames)
        self._minibatches_per_step = int(np.clip(rows / _ROWS_PER_MINIBATCH, *_MINIBATCH_RANGE))
        units = _UNIT_BLOCK * round(rules.unit_blocks(frames))
        rank = round(rules.rank(frames))
        self._weights = SearchWeights(rules.acoustic_scale(frames), rules.word_penalty(frames))
        centre, spread = self._standardisation()
        network = ResidualNetwork.random(
            len(centre) * len(OFFSETS), self._hmm.state_count, rank, units, LAGS, self._random
        )
        self._model = NetworkModel(centre, spread, network)
        steps = round(rows / (self._minibatches_per_step * OUTPUT_FRAMES * STREAMS))
        self._optimiser = Optimiser(network, steps, _RATE, _DECAY)

    def run(self, chunks: Sequence[Chunk], until: float, title: str) -> Scorer:
        """Take optimiser steps, from where the last call stopped.

        Parameters
        ----------
        chunks : sequence of Chunk
            The speech to learn from.
        until : float
            The share of all steps at which to stop, from 0 to 1.
        title : str
            The title of the progress bar.

        Returns
        -------
        Scorer
            The model with its starting weights. It shares the network, which later calls change.
        """
        optimiser = self._optimiser
        source = minibatch_stream(chunks, self._view, self._hmm, self._model, self._random)
        steps = round(until * optimiser.steps) - optimiser.taken
        for _ in track(range(steps), title, steps):
            batch = list(islice(source, self._minibatches_per_step))
            optimiser.step(batch, self._gradients, len(batch) * OUTPUT_FRAMES * STREAMS)
        return Scorer(self._hmm, self._gmm, self._model, self._weights, _GAUSSIAN_SHARE)

    def refit_gaussians(self, chunks: Sequence[Chunk]) -> None:
        """Update the Gaussians by one EM iteration.

        Parameters
        ----------
        chunks : sequence of Chunk
            The speech to learn from, usually with the held-out speakers.
        """
        shared = (self._chain_view, self._hmm, self._gmm)
        self._gmm = self._gmm.updated(passes.summed(passes.gaussian_statistics, chunks, *shared))

    def _gradients(self, minibatch: Minibatch) -> list[Array]:
        rows, frames = minibatch.augmented(self._distortion)
        trace = self._model.network.forward(rows, STREAMS)
        scores = trace.scores.reshape(OUTPUT_FRAMES, STREAMS, -1)
        _, gradient = loss_and_gradient(
            scores, self._denominator, minibatch.numerator, frames, _TOLERANCE
        )
        return self._model.network.backward(trace, gradient.reshape(trace.scores.shape))

    def _standardisation(self) -> tuple[Array, Array]:
        """The mean, and a scale only halfway to unit variance: LDA's first columns matter most."""
        gmm = self._gmm
        weights = gmm.weights * self._denominator.priors[gmm.gaussian_states]
        centre = weights @ gmm.means
        deviation = np.sqrt(weights @ (gmm.variances + (gmm.means - centre) ** 2))
        return centre, np.sqrt(deviation * deviation.mean()).clip(2e-3)
