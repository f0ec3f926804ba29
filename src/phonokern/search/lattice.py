"""Word lattices, for word posteriors and n-best lists."""

import heapq

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.search.beam import Search
from phonokern.search.grammar import Grammar, lm_look_ahead
from phonokern.search.paths import Span

_BEAM = 9.0  # on the histories at one frame
_HISTORIES = 12  # kept at each frame
LINK = np.dtype(
    [("source", np.int32), ("target", np.int32), ("word_end", np.int32), ("weight", np.float32)]
)


class Lattice:
    """The word ends of a finished search, joined wherever one ends as another starts.

    Joining by time alone ignores phonetic context across the join, so scores are approximate.

    Parameters
    ----------
    search : Search
        A search that was run with a lattice beam.
    frames : int
        The number of rows of scores that it was fed.
    """

    def __init__(self, search: Search, frames: int) -> None:
        ends = search.word_ends()
        ends = ends[np.lexsort((-ends["acoustic"], ends["arc"], ends["start"], ends["end"]))]
        keys = ends[["start", "end", "arc"]]
        self._ends = ends[np.append(True, keys[1:] != keys[:-1])[: len(ends)]]
        arcs = search.graph.arcs[self._ends["arc"]]
        self._words = arcs["word"]
        self._links, self._endings = _link(
            self._ends, arcs, search.grammar, float(search.weights.penalty), frames
        )

    def word_posteriors(self, words: list[Span]) -> list[dict[int, float]]:
        """Find the words that compete at the middle of each span.

        Parameters
        ----------
        words : list of Span
            Usually the words of the best path.

        Returns
        -------
        list of dict
            For each span, the posterior of each competing word, by its number.
        """
        posteriors = _posteriors(self._links, self._endings, len(self._ends))
        likely = (posteriors > 1e-4) & (self._words >= 0)
        ends, numbers, posteriors = self._ends[likely], self._words[likely], posteriors[likely]
        found = []
        for start, end, _ in words:
            middle = (start + end) // 2
            covers = (ends["start"] <= middle) & (middle < ends["end"])
            distinct, which = np.unique(numbers[covers], return_inverse=True)
            sums = np.bincount(which, posteriors[covers]).clip(max=1)
            found.append(dict(zip(distinct.tolist(), sums.tolist(), strict=True)))
        return found

    def sentences(self, count: int) -> list[tuple[int, ...]]:
        """Find the n-best list, by A* search from the end.

        Parameters
        ----------
        count : int
            The most sentences to return.

        Returns
        -------
        list of tuple of int
            Different sequences of word numbers, the best first.
        """
        if not count or np.isinf(self._endings[-_HISTORIES:]).all():
            return []
        forward = _forward(self._links, len(self._endings), True)
        order = np.argsort(self._links["target"], kind="stable")
        bounds = np.searchsorted(self._links["target"][order], np.arange(len(forward) + 1))
        queue: list[tuple[float, float, int, tuple[int, ...]]] = [
            (-forward[node] - self._endings[node], self._endings[node], node, ())
            for node in np.flatnonzero(np.isfinite(self._endings + forward)).tolist()
        ]
        heapq.heapify(queue)
        seen, found = set(), list[tuple[int, ...]]()
        while queue and len(found) < count:
            _, backward, node, words = heapq.heappop(queue)
            if (node, words) in seen:
                continue
            seen.add((node, words))
            if node == 0:
                found.append(words)
            for source, _, end, weight in self._links[
                order[bounds[node] : bounds[node + 1]]
            ].tolist():
                word = int(self._words[end])
                longer = (word, *words) if word >= 0 else words
                entry = (-forward[source] - weight - backward, weight + backward, source, longer)
                heapq.heappush(queue, entry)
        return found


@compiled
def _link(
    ends: Array, arcs: Array, grammar: Grammar, penalty: float, frames: int
) -> tuple[Array, Array]:
    """Links between nodes (frame, history), in time order; and each node's weight as an ending."""
    histories = np.zeros((frames + 1, _HISTORIES), np.int32)
    scores = np.full((frames + 1, _HISTORIES), -np.inf)
    histories[0, 0], scores[0, 0] = grammar.start, 0.0
    links, made = np.empty(len(ends) * _HISTORIES, LINK), 0
    reached = np.empty(len(links), np.int32)
    first = 0
    while first < len(ends):
        frame, last, begun = ends[first].end, first, made
        while last < len(ends) and ends[last].end == frame:
            end, arc = ends[last], arcs[last]
            for place in range(_HISTORIES):
                if scores[end.start, place] == -np.inf:
                    continue
                history, weight = histories[end.start, place], 0.0
                if arc.word >= 0:
                    history, weight, _ = lm_look_ahead(grammar, history, arc.low, arc.high, True)
                    weight -= penalty
                weight += end.acoustic + arc.weight
                link = links[made]
                link.source, link.word_end = end.start * _HISTORIES + place, last
                link.weight, reached[made] = weight, history
                made += 1
                _offer(histories[frame], scores[frame], history, scores[end.start, place] + weight)
            last += 1
        floor, candidates, made = scores[frame].max() - _BEAM, made, begun
        for place in range(_HISTORIES):
            if scores[frame, place] < floor:
                scores[frame, place] = -np.inf
        for index in range(begun, candidates):
            for place in range(_HISTORIES):
                if scores[frame, place] > -np.inf and histories[frame, place] == reached[index]:
                    links[made] = links[index]
                    links[made].target = frame * _HISTORIES + place
                    made += 1
        first = last
    # Where the audio breaks off inside a word, the words before it still get posteriors.
    endings = np.full((frames + 1) * _HISTORIES, -np.inf)
    while scores[frames].max() == -np.inf:
        frames -= 1
    for place in range(_HISTORIES):
        if scores[frames, place] > -np.inf:
            endings[frames * _HISTORIES + place] = grammar.ending[histories[frames, place]]
    return links[:made], endings


@compiled
def _offer(histories: Array, scores: Array, history: int, score: float) -> None:
    """Keep the best score of each of the best histories."""
    chosen = 0
    for place in range(len(scores)):
        if scores[place] > -np.inf and histories[place] == history:
            chosen = place
            break
        if scores[place] < scores[chosen]:
            chosen = place
    if score > scores[chosen]:
        histories[chosen], scores[chosen] = history, score


@compiled
def _forward(links: Array, nodes: int, best_only: bool) -> Array:
    forward = np.full(nodes, -np.inf)
    forward[0] = 0.0
    for link in links:
        old, new = forward[link.target], forward[link.source] + link.weight
        forward[link.target] = max(old, new) if best_only else np.logaddexp(old, new)
    return forward


@compiled
def _posteriors(links: Array, endings: Array, word_ends: int) -> Array:
    forward, backward = _forward(links, len(endings), False), endings.copy()
    for link in links[::-1]:
        backward[link.source] = np.logaddexp(
            backward[link.source], link.weight + backward[link.target]
        )
    posteriors = np.zeros(word_ends)
    if backward[0] > -np.inf:
        for link in links:
            through = forward[link.source] + link.weight + backward[link.target]
            posteriors[link.word_end] += np.exp(through - backward[0])
    return posteriors
