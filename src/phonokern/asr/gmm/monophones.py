"""The bootstrap: monophone Gaussians from a flat start, which needs no times."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phonokern.asr.gmm.passes import DeltaView, align_example, state_durations, summed
from phonokern.asr.gmm.size_rules import PowerLaw, SizeRule
from phonokern.asr.gmm.timed import contexts_from_spans, evenly_spread
from phonokern.asr.store import UNALIGNED, Chunk, frame_count, sample
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.search.graph import Expander
from phonokern.search.hmm import STATE_INDEX, Hmm, Topology
from phonokern.search.phone_graph import PhoneGraph
from phonokern.stats.em import even_schedule, split_and_fit
from phonokern.stats.gmm import Gmm

_MOST_FRAMES = 100_000
# EM iterations with one Gaussian a state, with a split before each, and at the final size.
_SINGLE_ITERATIONS, _SPLITS, _FINAL_ITERATIONS = 6, 6, 2


class MonophoneRules(NamedTuple):
    """The size of the monophone model, from the frames in its sample of the speech.

    They were chosen on speakers held out of the LibriSpeech and AN4 training sets.

    Attributes
    ----------
    gaussians : SizeRule
        The total number of Gaussians to split towards.
    """

    gaussians: SizeRule = PowerLaw(per=150, most=600)


RULES = MonophoneRules()


def train_monophones(
    chunks: Sequence[Chunk], phone_count: int, topology: Topology
) -> tuple[Hmm, Gmm]:
    """Train monophones by Viterbi EM on a sample of the speech, realigning at each iteration.

    Parameters
    ----------
    chunks : sequence of Chunk
        The training data. Examples that have phone times keep them.
    phone_count : int
        The number of phones, with silence and the filler.
    topology : Topology
        The shape of each phone's HMM.

    Returns
    -------
    hmm : Hmm
        The monophone states and their self-loop probabilities.
    gmm : Gmm
        Their mixtures, over the features of `DeltaView`.
    """
    chunks = sample(chunks, _MOST_FRAMES)
    hmm, state_frames = Hmm.monophones(phone_count, topology), np.empty(0)
    flat = Gmm.flat(hmm.state_count, 39)

    def realigned_statistics(gmm: Gmm) -> Array:
        nonlocal hmm, state_frames
        sums = summed(_align_and_sum, chunks, Expander(hmm), gmm, gmm is flat)
        statistics, durations = np.split(sums, [gmm.means.size * 2 + len(gmm.means)])
        state_frames, visits = durations.reshape(2, -1)
        hmm = hmm.with_durations(state_frames, visits)
        return statistics.reshape(len(gmm.means), -1)

    growth = even_schedule(int(RULES.gaussians(frame_count(chunks))), _SPLITS, iterations=1)
    schedule = [None] * _SINGLE_ITERATIONS + growth + [None] * _FINAL_ITERATIONS
    tracked = track(schedule, "Training monophones", len(schedule))
    gmm = split_and_fit(flat, realigned_statistics, tracked, lambda: state_frames)
    return hmm, gmm


def _align_and_sum(chunk: Chunk, expand: Expander, gmm: Gmm, flat: bool) -> Array:
    """The Gaussians' statistics and the states' durations, in one vector."""
    hmm, frames, contexts = expand.hmm, [], []
    stored = zip(chunk.examples, chunk.normalised(), chunk.load("energy"), strict=True)
    for example, cepstra, energy in stored:
        frames.append(DeltaView()(cepstra, chunk.speaker))
        if flat and isinstance(example.supervision, PhoneGraph):
            spans = evenly_spread(example.supervision, energy)
            contexts.append(contexts_from_spans(spans, len(cepstra), hmm.topology.states_per_phone))
        else:
            contexts.append(align_example(example, frames[-1], expand, gmm))
    labels = np.concatenate(contexts)
    aligned = labels[:, STATE_INDEX] != UNALIGNED
    statistics = gmm.statistics(np.concatenate(frames)[aligned], hmm.states(labels[aligned]))
    return np.append(statistics, state_durations(hmm, labels[aligned]))
