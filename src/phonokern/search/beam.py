"""The one beam search, for training, alignment and recognition."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.search import token_passing as tokens
from phonokern.search.grammar import Grammar, no_grammar
from phonokern.search.graph import START, Graph
from phonokern.search.paths import StatePath
from phonokern.search.token_passing import FRAME, TOKENS, TRACES, WORD_ENDS, Buffers, Pruning

_RETRIES = (Pruning(12.0, 400), Pruning(50.0, 2000), Pruning(1e4, 20_000))


class SearchWeights(NamedTuple):
    """How sound weighs against the language model."""

    scale: float = 0.1  # multiplies acoustic and transition scores
    penalty: float = 0.0  # subtracted for each word


class Search:
    """Viterbi search with pruning. Scores may come in blocks, so memory stays bounded."""

    def __init__(
        self, graph: Graph, weights: SearchWeights, pruning: Pruning, grammar: Grammar | None = None
    ) -> None:
        self.graph, self.weights, self.grammar = graph, weights, grammar or no_grammar()
        most = len(graph.nodes) * len(self.grammar.backoff)
        active = min(pruning.max_active, most)
        self._pruning = Pruning(float(pruning.beam), active, float(pruning.lattice_beam))
        room = min(6 * active, most)
        first = np.zeros(active, tokens.TOKEN)
        first[0] = (START, self.grammar.start, 0, 0, -1, 0, 0, 0)
        self._buffers = Buffers(
            tokens=first,
            new_tokens=np.empty(room, tokens.TOKEN),
            slots=np.full(2 << room.bit_length(), -1, np.int32),
            used_slots=np.empty(room, np.int32),
            lm_cache=np.full(5 << 16 if grammar else 5, -1, np.int32).view(tokens.LM_CACHE),
            traces=np.empty(max(64 * active, 1 << 15), tokens.TRACE),
            word_ends=np.empty(2 * active, tokens.WORD_END),
            counts=np.array([0, 1, 0, 0]),
            total=np.zeros(1),
            beam=np.array([self._pruning.beam]),
        )

    def feed(self, scores: Array) -> None:
        """Take the next (frames, len(graph.states)) finite log scores."""
        scores = np.ascontiguousarray(scores, np.float32)
        if scores.ndim != 2 or scores.shape[1] != len(self.graph.states):
            raise ValueError(f"need {len(self.graph.states)} columns, got shape {scores.shape}")
        scale, penalty = map(float, self.weights)
        while len(scores):
            done = tokens.advance(
                self.graph, self.grammar, scores, scale, penalty, self._pruning, self._buffers
            )
            scores = scores[done:]
            if len(scores):
                self._make_room()

    def _make_room(self) -> None:
        buffers, active = self._buffers, self._pruning.max_active
        if buffers.counts[WORD_ENDS] + active > len(buffers.word_ends):
            self._buffers = buffers._replace(word_ends=_doubled(buffers.word_ends))
            return
        tokens.drop_dead_traces(buffers)
        if 2 * buffers.counts[TRACES] > len(buffers.traces):
            self._buffers = buffers._replace(traces=_doubled(buffers.traces))

    def best_path(self) -> StatePath:
        """The best path that reaches the end of the graph, or failing that the best of all."""
        buffers, graph = self._buffers, self.graph
        alive = buffers.tokens[: buffers.counts[TOKENS]]
        final = graph.nodes["final"][alive["node"]] > 0
        ended = alive["score"] + self.grammar.ending[alive["history"]]
        scores = np.where(final, ended, -np.inf) if final.any() else alive["score"]
        winner, frames = scores.argmax(), buffers.counts[FRAME]
        traces = buffers.traces[tokens.trace_back(buffers.traces, alive["trace"][winner], frames)]
        nodes = graph.nodes[traces["node"]]
        state_indices = nodes["state_index"]
        return StatePath(
            arcs=graph.arcs[nodes["arc"]],
            state_indices=state_indices,
            bounds=np.append(traces["frame"], frames),
            begins_phone=(state_indices == 0)
            & (np.append(graph.first_exit, state_indices)[:-1] >= graph.first_exit),
            score=float(buffers.total[0] + scores[winner]),
            complete=bool(final.any()),
        )

    def word_ends(self) -> Array:
        """Every word or pause that ended within the lattice beam."""
        return self._buffers.word_ends[: self._buffers.counts[WORD_ENDS]]


def force_align(graph: Graph, score_blocks: Callable[[], Iterable[Array]]) -> StatePath | None:
    """The best path through a transcript's graph, widening the beam until one is found.

    None means that there are too few frames for the transcript.
    """
    for pruning in _RETRIES:
        search = Search(graph, SearchWeights(), pruning)
        for block in score_blocks():
            search.feed(block)
        path = search.best_path()
        if path.complete:
            return path
    return None


def _doubled(records: Array) -> Array:
    return np.concatenate([records, np.empty_like(records)])
