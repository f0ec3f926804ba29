"""Expands a phone graph into HMM states, with phonetic context across word boundaries."""

from typing import NamedTuple

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.search.hmm import (
    CHAIN,
    LEFT,
    PHONE,
    POSITION,
    RIGHT,
    SILENCE,
    STATE_INDEX,
    Hmm,
    Tying,
    tied_state,
)
from phonokern.search.phone_graph import NO_WORD, PhoneGraph

START = 0  # the one node that consumes no frame
WITHIN_PHONE = -1
NODE = np.dtype(
    [
        ("column", np.int32),  # of the score matrix
        ("arc", np.int32),
        ("state_index", np.int32),
        ("first_edge", np.int32),
        ("end_edge", np.int32),
        ("final", np.int32),
        ("stay", np.float32),
        ("leave", np.float32),
    ]
)
# `column` repeats the target's, and `arc` is the phone entered or WITHIN_PHONE. Within a phone,
# `target` counts from the source, so that copies of a phone's states can share their edges.
EDGE = np.dtype([("target", np.int32), ("column", np.int32), ("arc", np.int32)])


class Graph(NamedTuple):
    """The network of HMM states that the beam search runs on.

    Attributes
    ----------
    nodes : ndarray of NODE
        The states, with their log transition probabilities. Node 0 is the start.
    edges : ndarray of EDGE
        The transitions; each node has a range of them. Self-loops are implied.
    arcs : ndarray of ARC
        The arcs of the phone graph, which the nodes refer to.
    states : ndarray of int
        The tied state that each column of the score matrix must hold.
    first_exit : int
        The lowest state index from which a phone may be left.
    """

    nodes: Array
    edges: Array
    arcs: Array
    states: Array
    first_exit: int


class Expander:
    """Turns phone graphs into search graphs, when called.

    Parameters
    ----------
    hmm : Hmm
        The topology, tying and transition probabilities to use.
    """

    def __init__(self, hmm: Hmm) -> None:
        self.hmm = hmm
        self._left, self._right = hmm.context_classes(LEFT), hmm.context_classes(RIGHT)

    def __call__(self, phones: PhoneGraph, *, all_states: bool = False) -> Graph:
        """Expand one phone graph.

        Parameters
        ----------
        phones : PhoneGraph
            A transcript or a vocabulary.
        all_states : bool
            Whether the score matrix has a column for every state, or only for those used.

        Returns
        -------
        Graph
            The search graph.
        """
        hmm, arcs, count = self.hmm, phones.arcs, self.hmm.phone_count
        before = np.append(arcs["target"], 0).astype(np.int64) * count
        before += self._left[np.append(arcs["phone"], SILENCE)]
        after = np.append(arcs["source"], phones.end).astype(np.int64) * count
        after += self._right[np.append(arcs["phone"], SILENCE)]
        table, inner, entries, exits = _phone_models(
            arcs, np.unique(before), np.unique(after), hmm.tying, self._left, self._right
        )
        if all_states:
            states, columns = np.arange(hmm.state_count), table[:, 0]
        else:
            states, columns = np.unique(table[:, 0], return_inverse=True)
        nodes = np.zeros(len(table), NODE)
        nodes["column"], nodes["arc"], nodes["state_index"] = columns, table[:, 1], table[:, 2]
        nodes["stay"], nodes["leave"] = np.log([hmm.stay, 1 - hmm.stay])[:, table[:, 0]]
        nodes["stay"][START], nodes["leave"][START] = -np.inf, 0
        if hmm.topology == CHAIN:
            nodes["stay"][nodes["state_index"] == 0] = -np.inf
            early = exits[exits[:, 1] != START]
            exits = np.concatenate([exits, np.column_stack([early[:, 0], table[early[:, 1], 3]])])
        vertex, right = exits[:, 0] // count**2, exits[:, 0] % count
        nodes["final"][exits[(vertex == phones.end) & (right == SILENCE), 1]] = True
        edges = _edges(nodes, self._with_jumps(inner), _joined(exits, entries))
        for name in ("first_edge", "end_edge", "final"):
            nodes[name] = nodes[name][table[:, 4]]
        return Graph(nodes, edges, arcs, states.astype(np.int32), hmm.topology.first_exit)

    def _with_jumps(self, inner: Array) -> Array:
        pairs = [inner]
        if self.hmm.topology.skips:
            pairs.append(_joined(inner[:, ::-1], inner))
        if self.hmm.topology.back_jumps:
            pairs.append(inner[:, ::-1])
        return np.concatenate(pairs)


def _joined(exits: Array, entries: Array) -> Array:
    """Every (exit node, entry node) whose rows of (key, node) have the same key."""
    entries = entries[np.argsort(entries[:, 0], kind="stable")]
    low = np.searchsorted(entries[:, 0], exits[:, 0])
    counts = np.searchsorted(entries[:, 0], exits[:, 0], "right") - low
    chosen = np.repeat(low - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    return np.column_stack([np.repeat(exits[:, 1], counts), entries[chosen, 1]])


def _edges(nodes: Array, within: Array, between: Array) -> Array:
    """The edge table; also tells each node where its edges lie."""
    pairs = np.concatenate([within, between])
    order = np.argsort(pairs[:, 0], kind="stable")
    sources, targets = pairs[order].T
    edges = np.empty(len(pairs), EDGE)
    is_within = order < len(within)
    edges["target"], edges["column"] = targets - is_within * sources, nodes["column"][targets]
    edges["arc"] = np.where(is_within, WITHIN_PHONE, nodes["arc"][targets])
    bounds = np.searchsorted(sources, np.arange(len(nodes) + 1))
    nodes["first_edge"], nodes["end_edge"] = bounds[:-1], bounds[1:]
    return edges


@compiled
def _phone_models(
    arcs: Array, before: Array, after: Array, tying: Tying, left_class: Array, right_class: Array
) -> tuple[Array, Array, Array, Array]:
    """One small tree of states for each arc and left context, branching on the right context.

    `before` and `after` are sorted keys, vertex * phones + phone, of what may precede and follow
    each vertex. Returns the nodes (state, arc, state index, parent, original), the edges within
    phones, and the rows (junction, node) by which phones are entered and left. A junction is a
    vertex with the phones on each side of it.

    Most words of a large vocabulary end as some other does. Their last trees are copies, which are
    given no edges or exits of their own: otherwise each would have an edge to every first phone.
    """
    count, states_per_phone = tying.roots.shape
    spans = np.empty((len(arcs), 4), np.int64)
    chains = count  # room for the exits of START
    for a in range(len(arcs)):
        for side in range(2):
            spans[a, side] = np.searchsorted(before, (np.int64(arcs[a].source) + side) * count)
            spans[a, 2 + side] = np.searchsorted(after, (np.int64(arcs[a].target) + side) * count)
        chains += (spans[a, 1] - spans[a, 0]) * (spans[a, 3] - spans[a, 2])
    table = np.empty((chains * states_per_phone, 5), np.int32)
    inner = np.empty((chains * states_per_phone, 2), np.int64)
    endings = np.zeros((count, count, 2), np.int32)  # a range of nodes, by left context and phone
    entries, exits = np.empty((chains, 2), np.int64), np.empty((chains, 2), np.int64)
    table[START] = 0
    nodes, inner_count, entry_count, exit_count = 1, 0, 0, 0
    for key in after:
        if key < count:  # the start is a junction after silence, before anything
            exits[exit_count, 0], exits[exit_count, 1] = key, START
            exit_count += 1
    context = np.empty(5, np.int32)
    for a in range(len(arcs)):
        arc = arcs[a]
        context[PHONE], context[POSITION] = arc.phone, arc.tying_position
        for left in before[spans[a, 0] : spans[a, 1]]:
            first, latest = nodes, endings[left % count, arc.phone]
            begin, end = latest
            other = arcs[table[begin, 1]]
            if begin and other.target == arc.target and other.tying_position == arc.tying_position:
                for original in range(begin, end):
                    for column in range(5):
                        table[nodes, column] = a if column == 1 else table[original, column]
                    if not table[nodes, 2]:
                        entries[entry_count, 0] = left * count + right_class[arc.phone]
                        entries[entry_count, 1] = nodes
                        entry_count += 1
                    nodes += 1
                continue
            for right in after[spans[a, 2] : spans[a, 3]]:
                context[LEFT], context[RIGHT], parent = left % count, right % count, -1
                for state_index in range(states_per_phone):
                    context[STATE_INDEX] = state_index
                    state, node = tied_state(tying, context), first
                    while node < nodes and (table[node, 0] != state or table[node, 3] != parent):
                        node += 1
                    if node == nodes:
                        table[node, 0], table[node, 1] = state, a
                        table[node, 2], table[node, 3], table[node, 4] = state_index, parent, node
                        nodes += 1
                        if state_index:
                            inner[inner_count, 0], inner[inner_count, 1] = parent, node
                            inner_count += 1
                        else:
                            entries[entry_count, 0] = left * count + right_class[arc.phone]
                            entries[entry_count, 1] = node
                            entry_count += 1
                    parent = node
                junction = np.int64(arc.target) * count + left_class[arc.phone]
                exits[exit_count, 0] = junction * count + right % count
                exits[exit_count, 1] = parent
                exit_count += 1
            if arc.word != NO_WORD:
                latest[0], latest[1] = first, nodes
    return table[:nodes], inner[:inner_count], entries[:entry_count], exits[:exit_count]
