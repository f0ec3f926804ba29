"""The network's tied states and denominator graph, from the Gaussian system's alignments.

A state depends on the phone before and on the position in the word. It need not depend on the phone
after, as the network sees the frames that follow.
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
    """Adapted frames, labelled with the two states of the chain topology."""

    def labelled(self, chunk: Chunk, stride: int = 1) -> tuple[Array, Array]:
        """As `View.labelled`, with state index 0 for a phone's first three frames and 1 after."""
        frames, contexts = super().labelled(chunk)
        starts, units = phone_units(contexts)
        lengths = np.diff(starts)
        contexts = np.repeat(units, lengths, axis=0)
        contexts[:, STATE_INDEX] = (
            np.arange(len(frames)) - np.repeat(starts[:-1], lengths) >= CHAIN.stride
        )
        return np.ascontiguousarray(frames[::stride]), contexts[::stride]


def phone_units(contexts: Array) -> tuple[Array, Array]:
    """Read the sequence of units, which are phones with their left context, from an alignment.

    Parameters
    ----------
    contexts : ndarray of shape (frames, 5)
        Each frame's context; see `search.hmm`.

    Returns
    -------
    starts : ndarray of shape (phones + 1,)
        The first frame of each phone, and then the end.
    units : ndarray of shape (phones, 5)
        Each phone's context, with RIGHT and STATE_INDEX set to 0.
    """
    starts = phone_starts(contexts)
    units = contexts[starts]
    units[:, [RIGHT, STATE_INDEX]] = 0
    units[units[:, PHONE] == SILENCE, LEFT] = SILENCE
    return np.append(starts, len(contexts)), units


def unit_states(hmm: Hmm, units: Array) -> Array:
    """Look up the two states of each unit.

    Parameters
    ----------
    hmm : Hmm
        The network's tied states.
    units : ndarray of shape (n, 5)
        Contexts from `phone_units`.

    Returns
    -------
    ndarray of shape (n, 2)
        The state of the first output frame, and that of the rest.
    """
    return np.column_stack(
        [hmm.states(units + state_index * (np.arange(5) == STATE_INDEX)) for state_index in (0, 1)]
    )


def tied_states(chunks: Sequence[Chunk], view: ChainView, phone_count: int) -> Hmm:
    """Build the network's decision tree.

    Parameters
    ----------
    chunks : sequence of Chunk
        Aligned examples. Their length decides the number of states.
    view : ChainView
        The features and labels.
    phone_count : int
        The number of phones, with silence and the filler.

    Returns
    -------
    Hmm
        Tied states in the chain topology, with self-loop probabilities of one half.
    """
    most = sizes.RULES.states(frame_count(chunks))
    hmm = tie_states(summed(passes.context_statistics, chunks, view), phone_count, CHAIN, int(most))
    return replace(hmm, stay=np.full_like(hmm.stay, 0.5))  # the network models durations itself


def chain_gaussians(chunks: Sequence[Chunk], view: ChainView, hmm: Hmm) -> Gmm:
    """Train mixtures for the network's states.

    Their errors are unlike the network's, so adding a little of their score helps.

    Parameters
    ----------
    chunks : sequence of Chunk
        Aligned examples.
    view : ChainView
        The features and labels.
    hmm : Hmm
        The result of `tied_states`.

    Returns
    -------
    Gmm
        A mixture over adapted frames for each state.
    """
    chunks = sample(chunks, _MOST_FRAMES)
    frames, gmm = frame_count(chunks), Gmm.flat(hmm.state_count, view.projection.shape[1])
    stride = 1 + frames // _EM_FRAMES

    def statistics(current: Gmm) -> Array:
        return summed(passes.gaussian_statistics, chunks, view, hmm, current, stride)

    first = statistics(gmm)
    schedule = even_schedule(sizes.RULES.gaussians(frames), splits=4, iterations=2)
    return split_and_fit(gmm.updated(first), statistics, schedule, lambda: stride * first[:, -1])


def denominator_graph(chunks: Sequence[Chunk], hmm: Hmm) -> DenominatorGraph:
    """Estimate the denominator graph from the alignments, without smoothing.

    Parameters
    ----------
    chunks : sequence of Chunk
        Aligned examples.
    hmm : Hmm
        The result of `tied_states`.

    Returns
    -------
    DenominatorGraph
        Every sequence of three phones that the chunks hold, with its probability.
    """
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
