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
    """How acoustic scores are weighed against the language model.

    Attributes
    ----------
    scale : float
        The acoustic scale, which multiplies acoustic and transition scores.
    penalty : float
        The word insertion penalty, subtracted for each word, as a natural log.
    """

    scale: float = 0.1
    penalty: float = 0.0


class Search:
    """Viterbi beam search. Scores may come in blocks, so memory stays bounded.

    Parameters
    ----------
    graph : Graph
        The HMM states to search.
    weights : SearchWeights
        The acoustic scale and the word penalty.
    pruning : Pruning
        The beams.
    grammar : Grammar, optional
        The language model over the leaves of a vocabulary tree. A transcript needs none.
    """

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
        """Advance the search over the next frames.

        Parameters
        ----------
        scores : ndarray of shape (frames, len(graph.states))
            Finite log scores.
        """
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
        """Trace back the best path over the frames so far.

        Returns
        -------
        StatePath
            The best that reaches the end of the graph or, if none does, the best of all.
        """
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
        """List the material for a lattice.

        Returns
        -------
        ndarray of WORD_END
            Every word or pause that ended within the lattice beam.
        """
        return self._buffers.word_ends[: self._buffers.counts[WORD_ENDS]]


def force_align(graph: Graph, score_blocks: Callable[[], Iterable[Array]]) -> StatePath | None:
    """Find the best path through a transcript's graph, widening the beam until one is found.

    Parameters
    ----------
    graph : Graph
        The transcript's HMM states.
    score_blocks : callable
        Gives the score matrix in blocks of rows. It is called again for each wider beam.

    Returns
    -------
    StatePath or None
        None if there are too few frames for the transcript.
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
