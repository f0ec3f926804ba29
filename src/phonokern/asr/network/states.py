"""The kernel model's own states, from the Gaussian system's alignments.

They depend on the phone before and the place in the word. The machine hears what follows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from phonokern.asr.gmm import passes
from phonokern.asr.gmm.passes import AdaptedView, summed
from phonokern.asr.gmm.tree import tie_states
from phonokern.asr.network import sizes
from phonokern.asr.network.mmi import DenominatorGraph
from phonokern.asr.store import Chunk, frame_count, sample
from phonokern.core.types import Array
from phonokern.search.hmm import CHAIN, LEFT, PHONE, RIGHT, SILENCE, STATE_INDEX, Hmm
from phonokern.search.paths import phone_starts
from phonokern.stats.em import even_schedule, split_and_fit
from phonokern.stats.gmm import Gmm

_MOST_FRAMES, _EM_FRAMES = 1_500_000, 400_000  # the Gaussians' sample, and one iteration's share


@dataclass(frozen=True)
class ChainView(AdaptedView):
    """Labels frames with the two steps of `CHAIN`."""

    def labelled(self, chunk: Chunk, stride: int = 1) -> tuple[Array, Array]:
        frames, contexts = super().labelled(chunk)
        starts, units = phone_units(contexts)
        lengths = np.diff(starts)
        contexts = np.repeat(units, lengths, axis=0)
        contexts[:, STATE_INDEX] = (
            np.arange(len(frames)) - np.repeat(starts[:-1], lengths) >= CHAIN.stride
        )
        return np.ascontiguousarray(frames[::stride]), contexts[::stride]


def phone_units(contexts: Array) -> tuple[Array, Array]:
    """Where each phone starts, and the end; and the context of its first step."""
    starts = phone_starts(contexts)
    units = contexts[starts]
    units[:, [RIGHT, STATE_INDEX]] = 0
    units[units[:, PHONE] == SILENCE, LEFT] = SILENCE
    return np.append(starts, len(contexts)), units


def unit_states(hmm: Hmm, units: Array) -> Array:
    """(units, 2): the state of the first time step, and of the rest."""
    return np.column_stack(
        [hmm.states(units + state_index * (np.arange(5) == STATE_INDEX)) for state_index in (0, 1)]
    )


def tied_states(chunks: Sequence[Chunk], view: ChainView, phone_count: int) -> Hmm:
    most = sizes.RULES.states(frame_count(chunks))
    hmm = tie_states(summed(passes.context_statistics, chunks, view), phone_count, CHAIN, int(most))
    return replace(hmm, stay=np.full_like(hmm.stay, 0.5))  # the network models durations itself


def chain_gaussians(chunks: Sequence[Chunk], view: ChainView, hmm: Hmm) -> Gmm:
    """Their errors are unlike the machine's, so a little of their score helps."""
    chunks = sample(chunks, _MOST_FRAMES)
    frames, gmm = frame_count(chunks), Gmm.flat(hmm.state_count, view.projection.shape[1])
    stride = 1 + frames // _EM_FRAMES

    def statistics(current: Gmm) -> Array:
        return summed(passes.gaussian_statistics, chunks, view, hmm, current, stride)

    first = statistics(gmm)
    schedule = even_schedule(sizes.RULES.gaussians(frames), splits=4, iterations=2)
    return split_and_fit(gmm.updated(first), statistics, schedule, lambda: stride * first[:, -1])


def denominator_graph(chunks: Sequence[Chunk], hmm: Hmm) -> DenominatorGraph:
    """Every sequence of three phones that the chunks hold, with its chance."""
    counts = summed(_count_units, chunks)
    frames = {key[0]: count for key, count in counts.items() if len(key) == 1}
    numbers = {unit: number for number, unit in enumerate(sorted(frames))}
    arcs = sorted((*map(numbers.get, key), n) for key, n in counts.items() if len(key) == 2)
    sources, targets, followed = np.array(arcs, np.int32).reshape(-1, 3).T.copy()
    states = unit_states(hmm, np.array(list(numbers)))
    unit_frames = np.array([frames[unit] for unit in numbers], float)
    visits = np.bincount(sources, followed, len(numbers))
    first = np.minimum(CHAIN.stride * visits, unit_frames)
    state_frames = 1 + np.bincount(
        states.ravel(), np.c_[first, unit_frames - first].ravel(), hmm.state_count
    )
    unit_priors, probabilities, priors = (
        values.astype(np.float32)
        for values in (
            unit_frames / unit_frames.sum(),
            followed / visits[sources],
            state_frames / state_frames.sum(),
        )
    )
    return DenominatorGraph(states, unit_priors, sources, targets, probabilities, priors)


def _count_units(chunk: Chunk) -> Counter[tuple[tuple[int, ...], ...]]:
    """The frames of each unit, and how often each pair of them occurs."""
    starts, rows = phone_units(chunk.aligned_contexts())
    units = list(map(tuple, rows.tolist()))
    counts = Counter[tuple[tuple[int, ...], ...]](pairwise(units))
    for unit, length in zip(units, np.diff(starts).tolist(), strict=True):
        counts[unit,] += length
    return counts
