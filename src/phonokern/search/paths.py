"""A path through a graph, read as states, phones or words."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.search.hmm import INITIAL, PHONE, SILENCE, STATE_INDEX
from phonokern.search.phone_graph import PhoneGraph


class Span(NamedTuple):
    """A phone or word on a path.

    Attributes
    ----------
    start, end : int
        It covers the frames start..end-1.
    number : int
        The number of the phone or word.
    """

    start: int
    end: int
    number: int


@dataclass(frozen=True)
class StatePath:
    """A path through a search graph, with one entry for each visit to an HMM state.

    Attributes
    ----------
    arcs : ndarray of ARC, of shape (visits,)
        The phone graph's arc for each visit.
    state_indices : ndarray of shape (visits,)
        The state's index within its phone.
    bounds : ndarray of shape (visits + 1,)
        The first frame of each visit, and then the end.
    begins_phone : ndarray of bool, of shape (visits,)
        Whether the visit is the first of its phone.
    score : float
        The path's log score, under the search weights.
    complete : bool
        Whether it reaches the end of the graph.
    """

    arcs: Array
    state_indices: Array
    bounds: Array
    begins_phone: Array
    score: float
    complete: bool

    @cached_property
    def _phone_arcs(self) -> Array:
        return self.arcs[self.begins_phone]

    @cached_property
    def _phone_bounds(self) -> list[int]:
        return self.bounds[np.append(self.begins_phone, True)].tolist()

    def phones(self) -> list[Span]:
        """Return the span of every phone but silence."""
        bounds, numbers = self._phone_bounds, self._phone_arcs["phone"].tolist()
        spans = map(Span, bounds, bounds[1:], numbers)
        return [span for span in spans if span.number != SILENCE]

    def words(self) -> list[Span]:
        """Return the span of every finished word, numbered as in the phone graph."""
        bounds, spans, start = self._phone_bounds, [], 0
        for place, (position, word) in enumerate(self._phone_arcs[["position", "word"]].tolist()):
            if position & INITIAL:
                start = bounds[place]
            if word >= 0:
                spans.append(Span(start, bounds[place + 1], word))
        return spans

    def phone_graph(self) -> PhoneGraph:
        """Return a graph of these phones alone, in this order, to align them again."""
        arcs = self._phone_arcs.copy()
        arcs["source"], arcs["target"] = np.arange(len(arcs)), np.arange(len(arcs)) + 1
        arcs["low"] = arcs["high"] = 0
        return PhoneGraph(arcs, len(arcs))

    def contexts(self) -> Array:
        """Return the (frames, 5) context of each frame; see `search.hmm`."""
        phones = np.concatenate([[SILENCE], self._phone_arcs["phone"], [SILENCE]])
        place = self.begins_phone.cumsum()
        columns = [phones[place - 1], phones[place + 1], self.arcs["tying_position"], phones[place]]
        visits = np.column_stack([*columns, self.state_indices]).astype(np.int16)
        return np.repeat(visits, np.diff(self.bounds), axis=0)


def visit_starts(contexts: Array) -> Array:
    """Find where each pass through a phone's HMM begins.

    Parameters
    ----------
    contexts : ndarray of shape (frames, 5)
        An alignment.

    Returns
    -------
    ndarray of int
        The first frame of each pass. A long silence may have several.
    """
    changes = np.diff(contexts, axis=0, prepend=-1)
    # A back jump lowers the state index by one; a repeat of the phone lowers it by more.
    return np.flatnonzero(changes[:, :STATE_INDEX].any(axis=1) | (changes[:, STATE_INDEX] < -1))


def phone_starts(contexts: Array) -> Array:
    """Find where each phone begins.

    Parameters
    ----------
    contexts : ndarray of shape (frames, 5)
        An alignment.

    Returns
    -------
    ndarray of int
        The first frame of each phone. Repeats of silence are one phone.
    """
    starts = visit_starts(contexts)
    phones = contexts[starts, PHONE]
    return starts[(phones != SILENCE) | (np.diff(phones, prepend=-1) != 0)]
