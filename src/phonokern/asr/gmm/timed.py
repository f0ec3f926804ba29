"""Frame labels from phone times, or from a first guess at them."""

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.vad import EnergyVad
from phonokern.search.hmm import ALONE, SILENCE
from phonokern.search.phone_graph import PhoneGraph


def contexts_from_spans(spans: Array, frames: int, states_per_phone: int) -> Array:
    """Label frames from phone times, dividing each phone evenly among its states.

    Parameters
    ----------
    spans : ndarray of shape (phones, 4)
        Rows of first frame, end frame, phone and position in the word, in time order.
    frames : int
        The length of the utterance. Frames outside every span are silence.
    states_per_phone : int
        The number of states in a phone's HMM.

    Returns
    -------
    ndarray of shape (frames, 5)
        Each frame's context; see `search.hmm`.
    """
    rows, reached = [], 0
    for first, end, phone, position in spans.astype(int).tolist():
        first, end = min(max(first, reached), frames), min(end, frames)
        if phone != SILENCE:
            if first > reached:
                rows.append((first - reached, SILENCE, ALONE))
            rows.append((max(end - first, 0), phone, position))  # an empty span still gives context
            reached = max(first, end)
    rows.append((frames - reached, SILENCE, ALONE))
    lengths, phones, positions = np.array(rows).T
    padded = np.concatenate([[SILENCE], phones, [SILENCE]])
    owner = np.repeat(np.arange(len(rows)), lengths)
    into = np.arange(frames) - (lengths.cumsum() - lengths)[owner]
    state_index = (2 * into + 1) * states_per_phone // (2 * lengths[owner])
    columns = [padded[owner], padded[owner + 2], positions[owner], phones[owner], state_index]
    return np.column_stack(columns).astype(np.int16)


def evenly_spread(graph: PhoneGraph, energy: Array) -> Array:
    """Guess phone times for a flat start, by spreading the phones evenly over the loud frames.

    Parameters
    ----------
    graph : PhoneGraph
        A transcript. Each word's first pronunciation is taken.
    energy : ndarray of shape (frames,)
        Each frame's log energy.

    Returns
    -------
    ndarray of shape (phones, 4)
        Spans for `contexts_from_spans`.
    """
    arcs, word = [], 0
    for arc in graph.arcs[graph.arcs["source"] != graph.arcs["target"]].tolist():
        source, target, phone, position = arc[:4]
        if source == word:
            arcs.append((phone, position))
            word = target
    spoken = np.flatnonzero(EnergyVad(threshold=0.25, loud_percentile=95).is_speech(energy))
    cuts = np.linspace(0, len(spoken), len(arcs) + 1).astype(int)
    firsts, lengths = spoken[cuts[:-1].clip(max=len(spoken) - 1)], np.diff(cuts)
    # A phone that would straddle a pause keeps its length and leaves the pause to silence.
    return np.column_stack([firsts, firsts + lengths, np.array(arcs).reshape(-1, 2)])
