"""The loss of the kernel model: the right phones against every other sequence of phones.

It is lattice-free MMI (Povey et al., 2016), a logistic loss over whole sequences. A phone has two
states: one for its first time step and one for the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from phonokern.core.compiled import compiled, vectorised
from phonokern.core.fastmath import intrinsic
from phonokern.core.types import Array

f32 = np.float32
STREAMS = 16  # stretches of speech that go through the sums side by side
_TINY = 1e-20  # keeps sums clear of denormal numbers, which are slow
_LEAK = f32(0.1)  # the weight of jumping anywhere, which forgives unseen sequences
_WIDEST_SCORE = 30.0
FRAME_SHARE = 0.05  # of the loss of each time step alone, which keeps scores decisive
_SCORE_DECAY = 1e-4


class DenominatorGraph(NamedTuple):
    """A bigram over units, which are phones in context; so a trigram over phones."""

    states: Array  # (units, 2)
    shares: Array  # (units,) of the time
    sources: Array  # (arcs,)
    targets: Array
    chances: Array
    priors: Array  # (states,) each state's share of the time


class Numerator(NamedTuple):
    """The phones of some speech."""

    states: Array  # (phones, 2)
    starts: Array  # (phones + 1,) frames


def slopes(
    scores: Array, rivals: DenominatorGraph, said: Numerator, frames: Array, tolerance: int
) -> tuple[float, Array]:
    """The loss of (steps, STREAMS, states) scores, and its derivatives by them.

    `frames` (steps, STREAMS) places each step in `said`. A phone may stray by `tolerance` frames.
    """
    odds = np.exp(scores.clip(-_WIDEST_SCORE, _WIDEST_SCORE))
    by_state = np.ascontiguousarray(odds.transpose(0, 2, 1))
    totals, occupancy = _rival_occupancy(by_state, rivals)
    found = _with_frame_loss(occupancy, scores, odds, rivals.priors)
    earliest = np.searchsorted(said.starts, frames.T - tolerance, "right") - 1
    latest = np.searchsorted(said.starts, frames.T + tolerance, "right")
    bounds = earliest.clip(0), latest.clip(max=len(said.states))
    right = _subtract_said(found, odds, said.states, *bounds)
    return float((totals - right)[np.isfinite(right)].sum()), found


@intrinsic
def _combine(_typing: Any, out: Any, x: Any, y: Any, z: Any) -> Any:
    """out = x * y + z for all streams at once; LLVM leaves so short a loop unvectorised.

    Each is a float32 (table, row) pair. `y` and `z` may be numbers.
    """
    vector = ir.VectorType(ir.FloatType(), STREAMS)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def address(kind: Any, pair: Any) -> Any:
            table, row = cgutils.unpack_tuple(builder, pair)
            data = context.make_array(kind[0])(context, builder, table).data
            return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])

        def read(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return builder.load(address(kind, value), align=4)
            single = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(vector(None), single, ir.IntType(32)(0))
            return builder.shuffle_vector(
                first, first, ir.VectorType(ir.IntType(32), STREAMS)(None)
            )

        product = builder.fmul(read(x, values[1]), read(y, values[2]))
        builder.store(builder.fadd(product, read(z, values[3])), address(out, values[0]), align=4)

    return types.void(out, x, y, z), generate


@compiled
def _rival_occupancy(odds: Array, rivals: DenominatorGraph) -> tuple[Array, Array]:
    """Forward-backward over (steps, states, STREAMS) odds: log totals, and posteriors."""
    states, shares, sources, targets, chances, _ = rivals
    steps, units, totals = len(odds), len(shares), np.zeros(STREAMS)
    inside, entering = np.empty((2, steps + 1, units, STREAMS), f32)
    factors, one = np.zeros((steps, STREAMS), f32), np.ones((1, STREAMS), f32)
    for unit in range(units):
        _combine((inside[0], unit), (one, 0), shares[unit], 0)
    for t in range(steps):
        before, now, entered, odd = inside[t], inside[t + 1], entering[t], odds[t]
        for unit in range(units):
            _combine((entered, unit), (one, 0), _LEAK * shares[unit], 0)
        for arc in range(len(chances)):
            target = targets[arc]
            _combine((entered, target), (before, sources[arc]), chances[arc], (entered, target))
        for unit in range(units):
            _combine((now, unit), (entered, unit), (odd, states[unit, 0]), 0)
            _combine((now, unit), (before, unit), (odd, states[unit, 1]), (now, unit))
            _combine((factors, t), (now, unit), 1, (factors, t))
        for s in range(STREAMS):
            totals[s] += np.log(factors[t, s])
            factors[t, s] = 1 / factors[t, s]
        for unit in range(units):
            _combine((now, unit), (now, unit), (factors, t), _TINY)
    occupancy, leaked = np.zeros(odds.shape, f32), np.empty((1, STREAMS), f32)
    after, via_entry = np.ones((2, units, STREAMS), f32)
    for t in range(steps - 1, -1, -1):
        before, entered, odd, out = inside[t], entering[t], odds[t], occupancy[t]
        leaked[:] = 0
        for unit in range(units):
            first, rest = states[unit, 0], states[unit, 1]
            _combine((after, unit), (after, unit), (factors, t), _TINY)
            _combine((via_entry, unit), (after, unit), (odd, first), 0)
            _combine((after, unit), (after, unit), (odd, rest), 0)
            _combine((out, first), (entered, unit), (via_entry, unit), (out, first))
            _combine((out, rest), (before, unit), (after, unit), (out, rest))
            _combine((leaked, 0), (via_entry, unit), _LEAK * shares[unit], (leaked, 0))
        for unit in range(units):
            _combine((after, unit), (leaked, 0), 1, (after, unit))
        for arc in range(len(chances)):
            source = sources[arc]
            _combine((after, source), (via_entry, targets[arc]), chances[arc], (after, source))
    return totals, occupancy


@vectorised
def _with_frame_loss(occupancy: Array, scores: Array, odds: Array, priors: Array) -> Array:
    """The rivals' occupancy in the layout of `scores`, plus the slopes that need no labels."""
    found = np.empty_like(scores)
    for t in range(len(scores)):
        for s in range(STREAMS):
            out, score, odd, total = found[t, s], scores[t, s], odds[t, s], f32(0)
            for state in range(len(priors)):
                total += odd[state] * priors[state]
                out[state] = occupancy[t, state, s]
            share = f32(FRAME_SHARE) / total
            for state in range(len(priors)):
                out[state] += share * odd[state] * priors[state] + f32(_SCORE_DECAY) * score[state]
    return found


@compiled
def _subtract_said(found: Array, odds: Array, states: Array, low: Array, high: Array) -> Array:
    """Forward-backward over the phones low..high-1 that each step may be in.

    Returns each stream's log score. One whose phones do not fit gets -inf, and slopes of zero.
    """
    steps, totals = len(odds), np.zeros(STREAMS)
    for s in range(STREAMS):
        base = low[s, 0] - 1
        inside, sums = np.zeros((steps + 1, high[s, -1] - base)), np.zeros(steps)
        for phone in range(base, high[s, 0]):
            inside[0, phone - base] = 1
        for t in range(steps):
            for phone in range(low[s, t], high[s, t]):
                for stays in range(2):
                    way = inside[t, phone - base - 1 + stays] * odds[t, s, states[phone, stays]]
                    inside[t + 1, phone - base] += way
                    sums[t] += way
            totals[s] += np.log(sums[t])
            for phone in range(low[s, t], high[s, t]):
                inside[t + 1, phone - base] /= max(sums[t], 1e-300)
        if totals[s] == -np.inf:
            found[:, s] = 0
            continue
        after = np.ones(inside.shape[1])
        for t in range(steps - 1, -1, -1):
            before = np.zeros(len(after))
            for phone in range(low[s, t], high[s, t]):
                for stays in range(2):
                    state, source = states[phone, stays], phone - base - 1 + stays
                    way = after[phone - base] * odds[t, s, state] / sums[t]
                    before[source] += way
                    found[t, s, state] -= (1 + FRAME_SHARE) * way * inside[t, source]
            after = before
    return totals
