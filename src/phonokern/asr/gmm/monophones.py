"""The bootstrap: monophone Gaussians from a flat start, which needs no times."""

from collections.abc import Sequence

import numpy as np

from phonokern.asr.gmm.passes import DeltaView, align_example, state_durations, summed
from phonokern.asr.gmm.timed import contexts_from_spans, evenly_spread
from phonokern.asr.store import UNALIGNED, Chunk, frame_count, sample
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.search.graph import Expander
from phonokern.search.hmm import STATE_INDEX, Hmm, Topology
from phonokern.search.phone_graph import PhoneGraph
from phonokern.stats.gmm import Gmm

_MOST_FRAMES = 100_000
_ITERATIONS = 14
_SINGLE_GAUSSIAN_ITERATIONS = 5


def train_monophones(
    chunks: Sequence[Chunk], phone_count: int, topology: Topology
) -> tuple[Hmm, Gmm]:
    chunks = sample(chunks, _MOST_FRAMES)
    hmm = Hmm.monophones(phone_count, topology)
    gmm, total = Gmm.flat(hmm.state_count, 39), min(frame_count(chunks) // 150, 600)
    for iteration in track(range(_ITERATIONS), "Training monophones", _ITERATIONS):
        sums = summed(_align_and_sum, chunks, Expander(hmm), gmm, iteration == 0)
        statistics, durations = np.split(sums, [gmm.means.size * 2 + len(gmm.means)])
        frames, visits = durations.reshape(2, -1)
        gmm, hmm = (
            gmm.updated(statistics.reshape(len(gmm.means), -1)),
            hmm.with_durations(frames, visits),
        )
        growth = (iteration + 1 - _SINGLE_GAUSSIAN_ITERATIONS) / 6
        if 0 < growth <= 1:
            gmm = gmm.grown(round(growth * total), frames)
    return hmm, gmm


def _align_and_sum(chunk: Chunk, expand: Expander, gmm: Gmm, flat: bool) -> Array:
    """The Gaussians' statistics and the states' durations, in one vector."""
    hmm, frames, contexts = expand.hmm, [], []
    for example, cepstra in zip(chunk.examples, chunk.cepstra(), strict=True):
        frames.append(DeltaView()(cepstra, chunk.speaker))
        if flat and isinstance(example.said, PhoneGraph):
            spans = evenly_spread(example.said, cepstra[:, 0])
            contexts.append(contexts_from_spans(spans, len(cepstra), hmm.topology.states_per_phone))
        else:
            contexts.append(align_example(example, frames[-1], expand, gmm))
    labels = np.concatenate(contexts)
    aligned = labels[:, STATE_INDEX] != UNALIGNED
    statistics = gmm.statistics(np.concatenate(frames)[aligned], hmm.states(labels[aligned]))
    return np.append(statistics, state_durations(hmm, labels[aligned]))
