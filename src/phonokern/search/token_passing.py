"""The compiled core of the beam search: passes tokens through a graph, frame by frame."""

from typing import NamedTuple

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.search.grammar import Grammar, narrow
from phonokern.search.graph import Graph
from phonokern.search.hmm import FINAL, INITIAL, SILENCE

TOKEN = np.dtype(
    [
        ("node", np.int32),
        ("history", np.int32),  # the grammar's state
        ("score", np.float32),  # relative to the last frame's best, look-ahead included
        ("look_ahead", np.float32),
        ("trace", np.int32),
        ("moved", np.int32),  # it has just changed node, and has no trace of that yet
        ("word_start", np.int32),
        ("word_sound", np.float32),  # the acoustic score since word_start
    ]
)
TRACE = np.dtype([("node", np.int32), ("frame", np.int32), ("previous", np.int32)])
WORD_END = np.dtype(
    [("start", np.int32), ("end", np.int32), ("arc", np.int32), ("sound", np.float32)]
)
MEMO = np.dtype(
    [
        ("history", np.int32),
        ("arc", np.int32),
        ("narrowed", np.int32),
        ("certain", np.float32),
        ("look_ahead", np.float32),
    ]
)
# Places in Buffers.counts.
FRAME, TOKENS, TRACES, WORD_ENDS = range(4)
_BINS = 128
_SLACK, _WIDENING = 0.7, 1.15


class Pruning(NamedTuple):
    """Beams are in units of the language model's natural log."""

    beam: float
    max_active: int
    lattice_beam: float = 0.0  # word ends within this of the best are kept for a lattice


class Buffers(NamedTuple):
    tokens: Array
    fresh: Array
    slots: Array  # hash table into `fresh`; -1 is free
    used_slots: Array
    memo: Array  # recent answers of `narrow`
    traces: Array
    word_ends: Array
    counts: Array
    total: Array  # (1,) the score that the tokens' own are relative to
    beam: Array  # (1,) the next frame's; it narrows while there are too many tokens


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
    """Consume rows of `scores` until they end or a buffer may overflow; return how many."""
    counts = buffers.counts
    for row in range(len(scores)):
        if counts[TRACES] + pruning.max_active > len(buffers.traces) or counts[
            WORD_ENDS
        ] + pruning.max_active > len(buffers.word_ends):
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
    """Move every token along every edge into `fresh`; their number is -1 if they overflow."""
    nodes, edges, arcs = graph.nodes, graph.edges, graph.arcs
    tokens, fresh, slots, memo = buffers.tokens, buffers.fresh, buffers.slots, buffers.memo
    used_slots, frame = buffers.used_slots, buffers.counts[FRAME]
    made, best, overflow = 0, -1e30, False
    for index in range(buffers.counts[TOKENS]):
        token = tokens[index]
        node = nodes[token.node]
        for e in range(node.first_edge - 1, node.end_edge):
            moved = e >= node.first_edge  # the self-loop comes first
            if moved:
                target, entered = edges[e].target, edges[e].arc
                sound = scale * (node.leave + scores[edges[e].column])
            else:
                target, entered = token.node, -1
                sound = scale * (node.stay + scores[node.column])
            score = token.score + sound
            if score < best - beam:
                continue
            history, look_ahead = token.history, token.look_ahead
            word_start, word_sound = token.word_start, token.word_sound + sound
            if entered >= 0:
                arc = arcs[entered]
                score += arc.weight
                if arc.position & INITIAL:
                    word_start, word_sound = frame, sound
                    score -= 0.0 if arc.phone == SILENCE else penalty
                if arc.high > arc.low:
                    known = memo[(history * 40503 + entered) & (len(memo) - 1)]
                    if known.history != history or known.arc != entered:
                        known.history, known.arc = history, entered
                        known.narrowed, known.certain, known.look_ahead = narrow(
                            grammar, history, arc.low, arc.high, arc.word >= 0
                        )
                    score += known.certain + known.look_ahead - look_ahead
                    history, look_ahead = known.narrowed, known.look_ahead
                if score < best - beam:
                    continue
            best = max(best, score)
            slot = ((target * 2654435761 + history * 2246822519) >> 13) & (len(slots) - 1)
            place = slots[slot]
            while place >= 0 and (fresh[place].node != target or fresh[place].history != history):
                slot = (slot + 1) & (len(slots) - 1)
                place = slots[slot]
            if place < 0:
                if made == len(fresh):
                    overflow = beam > 1e-3  # beyond that they are ties, and any of them will do
                    continue
                place, slots[slot], used_slots[made] = made, made, slot
                made += 1
            elif fresh[place].score >= score:
                continue
            new = fresh[place]
            new.node, new.history, new.score, new.look_ahead = target, history, score, look_ahead
            new.trace, new.moved = token.trace, moved
            new.word_start, new.word_sound = word_start, word_sound
    for place in range(made):
        slots[used_slots[place]] = -1
    return (-1 if overflow else made), best


@compiled
def _keep_best(graph: Graph, made: int, best: float, pruning: Pruning, buffers: Buffers) -> None:
    """Copy the survivors back to `tokens`, the best first, and record where they have been."""
    nodes, arcs, fresh, tokens = graph.nodes, graph.arcs, buffers.fresh, buffers.tokens
    traces, word_ends, counts = buffers.traces, buffers.word_ends, buffers.counts
    leader, worst = 0, best
    for place in range(made):
        worst = min(worst, fresh[place].score)
        if fresh[place].score > fresh[leader].score:
            leader = place
    width = min(pruning.beam, best - worst + 1e-3)
    buffers.beam[0] = min(pruning.beam, buffers.beam[0] * _WIDENING + _SLACK)
    if made > pruning.max_active:
        width = _width_holding(fresh[:made], best, width, pruning.max_active)
        buffers.beam[0] = min(pruning.beam, width + _SLACK)
    kept = 0
    for turn in range(made):
        # The leader goes first so that the next frame has a tight bound from the outset.
        place = leader if turn == 0 else (0 if turn == leader else turn)
        if fresh[place].score < best - width or kept == pruning.max_active:
            continue
        tokens[kept] = fresh[place]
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
                end.sound = token.word_sound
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
    """Compact the traces to those that a living token leads back to."""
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
    """The places of the traces that lead to `last`, in time order."""
    chain, place = np.empty(frames, np.int32), frames
    while last >= 0:
        place -= 1
        chain[place], last = last, traces[last].previous
    return chain[place:]
