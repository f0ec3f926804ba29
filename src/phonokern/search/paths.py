"""A path through a graph, read as states, phones or words."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.search.hmm import INITIAL, PHONE, SILENCE, STATE_INDEX
from phonokern.search.phone_graph import PhoneGraph


class Span(NamedTuple):
    """Frames start..end-1, and the number of the phone or word in them."""

    start: int
    end: int
    number: int


@dataclass(frozen=True)
class StatePath:
    """One entry for each visit to an HMM state."""

    arcs: Array  # rows of the phone graph
    state_indices: Array
    bounds: Array  # (visits + 1,) frames
    begins_phone: Array  # bool
    score: float
    complete: bool  # it reaches the end of the graph

    @cached_property
    def _phone_arcs(self) -> Array:
        return self.arcs[self.begins_phone]

    @cached_property
    def _phone_bounds(self) -> list[int]:
        return self.bounds[np.append(self.begins_phone, True)].tolist()

    def phones(self) -> list[Span]:
        """Every phone but silence."""
        bounds, numbers = self._phone_bounds, self._phone_arcs["phone"].tolist()
        spans = map(Span, bounds, bounds[1:], numbers)
        return [span for span in spans if span.number != SILENCE]

    def words(self) -> list[Span]:
        """Every finished word, numbered as in the phone graph."""
        bounds, spans, start = self._phone_bounds, [], 0
        for place, (position, word) in enumerate(self._phone_arcs[["position", "word"]].tolist()):
            if position & INITIAL:
                start = bounds[place]
            if word >= 0:
                spans.append(Span(start, bounds[place + 1], word))
        return spans

    def phone_graph(self) -> PhoneGraph:
        """A graph of these phones alone, in this order."""
        arcs = self._phone_arcs.copy()
        arcs["source"], arcs["target"] = np.arange(len(arcs)), np.arange(len(arcs)) + 1
        arcs["low"] = arcs["high"] = 0
        return PhoneGraph(arcs, len(arcs))

    def contexts(self) -> Array:
        """(frames, 5): the columns LEFT, RIGHT, POSITION, PHONE and STEP of each frame."""
        phones = np.concatenate([[SILENCE], self._phone_arcs["phone"], [SILENCE]])
        place = self.begins_phone.cumsum()
        columns = [phones[place - 1], phones[place + 1], self.arcs["tying_position"], phones[place]]
        visits = np.column_stack([*columns, self.state_indices]).astype(np.int16)
        return np.repeat(visits, np.diff(self.bounds), axis=0)


def visit_starts(contexts: Array) -> Array:
    """The first frame of each pass through a phone's HMM, in (frames, 5) contexts."""
    changes = np.diff(contexts, axis=0, prepend=-1)
    # A back jump lowers the step by one; the same phone said again lowers it by more.
    return np.flatnonzero(changes[:, :STATE_INDEX].any(axis=1) | (changes[:, STATE_INDEX] < -1))


def phone_starts(contexts: Array) -> Array:
    """The first frame of each phone. Repeats of silence are one phone."""
    starts = visit_starts(contexts)
    phones = contexts[starts, PHONE]
    return starts[(phones != SILENCE) | (np.diff(phones, prepend=-1) != 0)]
