"""Exact searches through one transcript's graph, where every phone has three states in a row.

Unlike the beam search, these do not prune. Forward-backward sums over every path, which lets
training start with no knowledge of the times.
"""

from typing import NamedTuple, Self

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.types import Array
from phonokern.lexicon.phonology import PARTS
from phonokern.search.phone_graph import PhoneGraph

_NEVER = -1e30
_NEGLIGIBLE = 1e-200


class Trellis(NamedTuple):
    """A phone graph as plain arrays, for forward-backward and Viterbi.

    Attributes
    ----------
    sources, targets : ndarray of shape (arcs,)
        The vertices that each arc joins.
    columns : ndarray of shape (arcs,)
        Each arc's index in `phones`.
    weights : ndarray of shape (arcs,)
        Each arc's log weight.
    phones : ndarray of int
        The distinct phones of the graph, rising. Scores are needed for these alone.
    end : int
        The vertex at which paths end.
    """

    sources: Array
    targets: Array
    columns: Array
    weights: Array
    phones: Array
    end: int

    @classmethod
    def of(cls, graph: PhoneGraph) -> Self:
        """Convert a graph.

        Parameters
        ----------
        graph : PhoneGraph
            A transcript's graph.

        Returns
        -------
        Trellis
            The same graph.
        """
        arcs = graph.arcs
        phones = np.flatnonzero(np.bincount(arcs["phone"]))
        columns = np.searchsorted(phones, arcs["phone"])
        weights = arcs["weight"].astype(np.float64)
        return cls(
            arcs["source"].copy(), arcs["target"].copy(), columns, weights, phones, graph.end
        )

    def occupancy(self, scores: Array, stay: Array, joins: Array) -> tuple[Array, Array]:
        """Run forward-backward. Both results are zero if no path fits the frames.

        Parameters
        ----------
        scores : ndarray of shape (frames, len(phones), 3)
            The log score of each state of each phone.
        stay : ndarray of shape (len(phones),)
            Each phone's self-loop probability.
        joins : ndarray of shape (frames + 1,)
            The log bonus for ending a phone just before each frame.

        Returns
        -------
        posteriors : ndarray of the shape of `scores`
            The posterior of each state at each frame.
        visits : ndarray of shape (len(phones),)
            The expected number of times that each phone occurs.
        """
        self._check(scores, stay, joins)
        likelihoods = np.exp(np.maximum(scores - scores.max(axis=(1, 2), keepdims=True), -30))
        arcs = self.sources, self.targets, self.columns, np.exp(self.weights)
        return _forward_backward(
            *arcs, self.end, likelihoods, stay, np.exp(joins, dtype=np.float64)
        )

    def best_path(
        self, scores: Array, stay: Array, joins: Array, *, open_end: bool = False
    ) -> tuple[Array, Array]:
        """Run Viterbi. Both results are empty if no path fits the frames.

        Parameters
        ----------
        scores, stay, joins : ndarray
            As for `occupancy`.
        open_end : bool
            Whether the path may stop at any vertex.

        Returns
        -------
        arcs : ndarray of shape (n,)
            The arcs taken, in order.
        firsts : ndarray of shape (n, 3)
            The first frame of each of their states.
        """
        self._check(scores, stay, joins)
        arcs = self.sources, self.targets, self.columns, self.weights
        end = -1 if open_end else self.end
        return _viterbi(*arcs, end, scores, np.log(stay), np.log1p(-stay), joins.astype(np.float64))

    def _check(self, scores: Array, stay: Array, joins: Array) -> None:
        if scores.shape != (len(joins) - 1, len(stay), PARTS) or len(stay) != len(self.phones):
            raise ValueError(f"scores of shape {scores.shape} do not suit the graph")


@vectorised
def _forward_backward(
    sources: Array,
    targets: Array,
    columns: Array,
    weights: Array,
    end: int,
    likelihoods: Array,
    stay: Array,
    joins: Array,
) -> tuple[Array, Array]:
    frames, arcs, vertices = len(likelihoods), len(sources), targets.max() + 1
    forward, scales = np.zeros((frames + 1, arcs, PARTS)), np.ones(frames + 1)
    reached, arriving = np.zeros(vertices), np.zeros(vertices)
    reached[0] = 1
    for frame in range(frames):
        total = 1e-300
        for arc in range(arcs):
            loop, entering = stay[columns[arc]], reached[sources[arc]] * weights[arc]
            for state_index in range(PARTS):
                held = forward[frame, arc, state_index]
                value = (
                    (entering + held * loop)
                    * likelihoods[frame, columns[arc], state_index]
                    * scales[frame]
                )
                forward[frame + 1, arc, state_index] = value if value > _NEGLIGIBLE else 0.0
                total += value
                entering = held * (1 - loop)
            arriving[targets[arc]] += forward[frame + 1, arc, -1] * (1 - loop) * joins[frame + 1]
        scales[frame + 1] = 1 / total
        reached, arriving = arriving, reached
        arriving.fill(0)
    posteriors, visits = np.zeros(likelihoods.shape, np.float32), np.zeros(len(stay))
    if reached[end] == 0:
        return posteriors, visits
    backward, onward = np.zeros((arcs, PARTS)), np.zeros(vertices)
    onward[end] = 1 / reached[end]
    for frame in range(frames, 0, -1):
        for arc in range(arcs):
            column = columns[arc]
            loop, leaving = stay[column], joins[frame] * onward[targets[arc]]
            visits[column] += forward[frame, arc, -1] * (1 - loop) * leaving
            for state_index in range(PARTS - 1, -1, -1):
                held, here = backward[arc, state_index], forward[frame, arc, state_index]
                value = held * loop + leaving * (1 - loop) if here else 0.0
                posteriors[frame - 1, column, state_index] += value * here
                backward[arc, state_index] = (
                    value * likelihoods[frame - 1, column, state_index] * scales[frame - 1]
                )
                leaving = held
            arriving[sources[arc]] += backward[arc, 0] * weights[arc]
        onward, arriving = arriving, onward
        arriving.fill(0)
    return posteriors, visits


@vectorised
def _viterbi(
    sources: Array,
    targets: Array,
    columns: Array,
    weights: Array,
    end: int,
    scores: Array,
    stay: Array,
    move: Array,
    joins: Array,
) -> tuple[Array, Array]:
    frames, arcs, vertices = len(scores), len(sources), targets.max() + 1
    best = np.full((arcs, PARTS), _NEVER)
    entered = np.empty((frames, arcs), np.uint8)  # a bit for each state
    came_by = np.zeros((frames, vertices), np.int32)
    reached, arriving = np.full(vertices, _NEVER), np.full(vertices, _NEVER)
    reached[0] = 0
    for frame in range(frames):
        for arc in range(arcs):
            column, target, bits = columns[arc], targets[arc], 0
            entering = reached[sources[arc]] + weights[arc]
            for state_index in range(PARTS):
                held = best[arc, state_index]
                bits |= (entering > held + stay[column]) << state_index
                best[arc, state_index] = (
                    max(entering, held + stay[column]) + scores[frame, column, state_index]
                )
                entering = held + move[column]
            entered[frame, arc] = bits
            leaving = best[arc, PARTS - 1] + move[column] + joins[frame + 1]
            if leaving > arriving[target]:
                arriving[target], came_by[frame, target] = leaving, arc
        reached, arriving = arriving, reached
        arriving.fill(_NEVER)
    vertex = reached.argmax() if end < 0 else end
    taken, firsts = np.empty(frames, np.int64), np.empty((frames, PARTS), np.int64)
    place, frame = frames, frames - 1 if reached[vertex] > _NEVER / 2 else -1
    while frame >= 0:
        place -= 1
        taken[place] = came_by[frame, vertex]
        for state_index in range(PARTS - 1, -1, -1):
            while not entered[frame, taken[place]] >> state_index & 1:
                frame -= 1
            firsts[place, state_index] = frame
            frame -= 1
        vertex = sources[taken[place]]
    return taken[place:], firsts[place:]
