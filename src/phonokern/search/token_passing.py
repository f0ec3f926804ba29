"""The compiled core of the beam search: passes tokens through a graph, frame by frame."""

from typing import NamedTuple

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.search.grammar import Grammar, lm_look_ahead
from phonokern.search.graph import WITHIN_PHONE, Graph
from phonokern.search.hmm import FINAL, INITIAL, SILENCE

TOKEN = np.dtype(
    [
        ("node", np.int32),
        ("history", np.int32),  # the grammar's state
        ("score", np.float32),  # relative to the last frame's best, look-ahead included
        ("look_ahead", np.float32),
        ("trace", np.int32),
        ("moved", np.int32),  # it changed node at this frame, and still needs a trace record
        ("word_start", np.int32),
        ("word_acoustic", np.float32),  # the acoustic score since word_start
    ]
)
TRACE = np.dtype([("node", np.int32), ("frame", np.int32), ("previous", np.int32)])
WORD_END = np.dtype(
    [("start", np.int32), ("end", np.int32), ("arc", np.int32), ("acoustic", np.float32)]
)
LM_CACHE = np.dtype(
    [
        ("history", np.int32),
        ("arc", np.int32),
        ("next_history", np.int32),
        ("certain", np.float32),
        ("look_ahead", np.float32),
    ]
)
# Places in Buffers.counts.
FRAME, TOKENS, TRACES, WORD_ENDS = range(4)
_BINS = 128  # for histogram pruning
_SLACK, _WIDENING = 0.7, 1.15  # a narrowed beam widens by this sum and this factor a frame


class Pruning(NamedTuple):
    """The limits of a beam search. Beams are in natural logs, after the acoustic scale.

    Attributes
    ----------
    beam : float
        Tokens further than this below the best are dropped.
    max_active : int
        The most tokens kept at a frame.
    lattice_beam : float
        Word ends within this of the best are kept for a lattice; 0 keeps none.
    """

    beam: float
    max_active: int
    lattice_beam: float = 0.0


class Buffers(NamedTuple):
    """The working memory of one search, which the compiled functions change in place.

    Attributes
    ----------
    tokens, new_tokens : ndarray of TOKEN
        The active hypotheses, and the next frame's before pruning.
    slots : ndarray of int
        A hash table from node and history to a place in `new_tokens`; -1 is free.
    used_slots : ndarray of int
        The slot of each new token, so that the table is quick to clear.
    lm_cache : ndarray of LM_CACHE
        Recent results of `lm_look_ahead`.
    traces : ndarray of TRACE
        Back-pointers, one for each change of node.
    word_ends : ndarray of WORD_END
        The material for a lattice.
    counts : ndarray of shape (4,)
        The frames done, and the tokens, traces and word ends in use.
    total : ndarray of shape (1,)
        The score that the tokens' own are relative to.
    beam : ndarray of shape (1,)
        The next frame's beam, which narrows while there are too many tokens.
    """

    tokens: Array
    new_tokens: Array
    slots: Array
    used_slots: Array
    lm_cache: Array
    traces: Array
    word_ends: Array
    counts: Array
    total: Array
    beam: Array


@compiled
def advance(
    graph: Graph,
    grammar: Grammar,
    scores: Array,
    scale: float,
    penalty: float,
    pruning: Pruning,
    buffers: Buffers,
) -> int:
    """Pass the tokens over frames, until the scores end or a buffer may overflow.

    Parameters
    ----------
    graph, grammar : Graph, Grammar
        The HMM states and the language model.
    scores : ndarray of shape (frames, len(graph.states))
        Log scores, in float32.
    scale, penalty : float
        See `SearchWeights`.
    pruning : Pruning
        The beams.
    buffers : Buffers
        The state of the search, which is changed.

    Returns
    -------
    int
        The number of frames consumed.
    """
    counts = buffers.counts
    for row in range(len(scores)):
        room = min(len(buffers.traces) - counts[TRACES], len(buffers.word_ends) - counts[WORD_ENDS])
        if room < pruning.max_active:
            return row
        beam, made = buffers.beam[0], -1
        while made < 0:  # more new tokens than fit: try again with a narrower beam
            made, best = _expand(graph, grammar, scores[row], scale, penalty, beam, buffers)
            beam *= 0.7
        _keep_best(graph, made, best, pruning, buffers)
        counts[FRAME] += 1
    return len(scores)


@compiled
def _expand(
    graph: Graph,
    grammar: Grammar,
    scores: Array,
    scale: float,
    penalty: float,
    beam: float,
    buffers: Buffers,
) -> tuple[int, float]:
    """Move every token along every edge into `new_tokens`; their number is -1 if they overflow."""
    nodes, edges, arcs = graph.nodes, graph.edges, graph.arcs
    tokens, new_tokens, slots, lm_cache = (
        buffers.tokens,
        buffers.new_tokens,
        buffers.slots,
        buffers.lm_cache,
    )
    used_slots, frame = buffers.used_slots, buffers.counts[FRAME]
    made, best, overflow = 0, -1e30, False
    for index in range(buffers.counts[TOKENS]):
        token = tokens[index]
        node = nodes[token.node]
        for e in range(node.first_edge - 1, node.end_edge):
            moved = e >= node.first_edge  # the self-loop comes first
            if moved:
                target, entered = edges[e].target, edges[e].arc
                target += token.node if entered == WITHIN_PHONE else 0
                acoustic = scale * (node.leave + scores[edges[e].column])
            else:
                target, entered = token.node, WITHIN_PHONE
                acoustic = scale * (node.stay + scores[node.column])
            score = token.score + acoustic
            if score < best - beam:
                continue
            history, look_ahead = token.history, token.look_ahead
            word_start, word_acoustic = token.word_start, token.word_acoustic + acoustic
            if entered != WITHIN_PHONE:
                arc = arcs[entered]
                score += arc.weight
                if arc.position & INITIAL:
                    word_start, word_acoustic = frame, acoustic
                    score -= 0.0 if arc.phone == SILENCE else penalty
                if arc.high > arc.low:
                    cached = lm_cache[(history * 40503 + entered) & (len(lm_cache) - 1)]
                    if cached.history != history or cached.arc != entered:
                        cached.history, cached.arc = history, entered
                        cached.next_history, cached.certain, cached.look_ahead = lm_look_ahead(
                            grammar, history, arc.low, arc.high, arc.word >= 0
                        )
                    score += cached.certain + cached.look_ahead - look_ahead
                    history, look_ahead = cached.next_history, cached.look_ahead
                if score < best - beam:
                    continue
            best = max(best, score)
            slot = ((target * 2654435761 + history * 2246822519) >> 13) & (len(slots) - 1)
            place = slots[slot]
            while place >= 0 and (
                new_tokens[place].node != target or new_tokens[place].history != history
            ):
                slot = (slot + 1) & (len(slots) - 1)
                place = slots[slot]
            if place < 0:
                if made == len(new_tokens):
                    overflow = beam > 1e-3  # within a narrower beam all tie, so any may go
                    continue
                place, slots[slot], used_slots[made] = made, made, slot
                made += 1
            elif new_tokens[place].score >= score:
                continue
            new = new_tokens[place]
            new.node, new.history, new.score, new.look_ahead = target, history, score, look_ahead
            new.trace, new.moved = token.trace, moved
            new.word_start, new.word_acoustic = word_start, word_acoustic
    for place in range(made):
        slots[used_slots[place]] = -1
    return (-1 if overflow else made), best


@compiled
def _keep_best(graph: Graph, made: int, best: float, pruning: Pruning, buffers: Buffers) -> None:
    """Copy the survivors back to `tokens`, the best first, and record where they have been."""
    nodes, arcs, new_tokens, tokens = graph.nodes, graph.arcs, buffers.new_tokens, buffers.tokens
    traces, word_ends, counts = buffers.traces, buffers.word_ends, buffers.counts
    best_token, worst = 0, best
    for place in range(made):
        worst = min(worst, new_tokens[place].score)
        if new_tokens[place].score > new_tokens[best_token].score:
            best_token = place
    width = min(pruning.beam, best - worst + 1e-3)
    buffers.beam[0] = min(pruning.beam, buffers.beam[0] * _WIDENING + _SLACK)
    if made > pruning.max_active:
        width = _width_holding(new_tokens[:made], best, width, pruning.max_active)
        buffers.beam[0] = min(pruning.beam, width + _SLACK)
    kept = 0
    for rank in range(made):
        # The best goes first so that the next frame has a tight bound from the outset.
        place = best_token if rank == 0 else (0 if rank == best_token else rank)
        if new_tokens[place].score < best - width or kept == pruning.max_active:
            continue
        tokens[kept] = new_tokens[place]
        token = tokens[kept]
        kept += 1
        token.score -= best
        if token.moved:
            trace = traces[counts[TRACES]]
            trace.node, trace.frame, trace.previous = token.node, counts[FRAME], token.trace
            token.trace = counts[TRACES]
            counts[TRACES] += 1
        if pruning.lattice_beam > 0 and token.score > -pruning.lattice_beam:
            node = nodes[token.node]
            if node.state_index >= graph.first_exit and arcs[node.arc].position & FINAL:
                end = word_ends[counts[WORD_ENDS]]
                end.start, end.end, end.arc = token.word_start, counts[FRAME] + 1, node.arc
                end.acoustic = token.word_acoustic
                counts[WORD_ENDS] += 1
    counts[TOKENS] = kept
    buffers.total[0] += best


@compiled
def _width_holding(tokens: Array, best: float, width: float, limit: int) -> float:
    """The widest beam, to one bin of a histogram, that holds at most `limit` tokens."""
    bins = np.zeros(_BINS + 1, np.int32)
    for place in range(len(tokens)):
        bins[int(min(max(best - tokens[place].score, 0.0) / width, 1.0) * _BINS)] += 1
    held = bins[0]
    for number in range(1, _BINS):
        held += bins[number]
        if held > limit:
            return width * number / _BINS
    return width


@compiled
def drop_dead_traces(buffers: Buffers) -> None:
    """Compact the traces to those that an active token leads back to.

    Parameters
    ----------
    buffers : Buffers
        The state of the search, which is changed.
    """
    traces, counts = buffers.traces, buffers.counts
    moved_to = np.full(counts[TRACES], -1, np.int32)
    for index in range(counts[TOKENS]):
        trace = buffers.tokens[index].trace
        while trace >= 0 and moved_to[trace] < 0:
            moved_to[trace] = 0
            trace = traces[trace].previous
    kept = 0
    for trace in range(counts[TRACES]):
        if moved_to[trace] >= 0:
            moved_to[trace], traces[kept] = kept, traces[trace]
            if traces[kept].previous >= 0:
                traces[kept].previous = moved_to[traces[kept].previous]
            kept += 1
    counts[TRACES] = kept
    for index in range(counts[TOKENS]):
        if buffers.tokens[index].trace >= 0:
            buffers.tokens[index].trace = moved_to[buffers.tokens[index].trace]


@compiled
def trace_back(traces: Array, last: int, frames: int) -> Array:
    """Follow back-pointers to the start.

    Parameters
    ----------
    traces : ndarray of TRACE
        The back-pointers.
    last : int
        The trace of the path's last token.
    frames : int
        The frames searched, which bound the path's length.

    Returns
    -------
    ndarray of int
        The path's places in `traces`, in time order.
    """
    chain, place = np.empty(frames, np.int32), frames
    while last >= 0:
        place -= 1
        chain[place], last = last, traces[last].previous
    return chain[place:]
