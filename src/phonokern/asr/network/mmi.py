"""The network's loss: lattice-free MMI (Povey et al., 2016).

It is the log score of every phone sequence (the denominator) less that of the transcript's (the
numerator). In the chain topology a phone has two states: one for its first output frame, and one
for the rest.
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
STREAMS = 16  # segments of speech that go through the forward-backward pass side by side
_TINY = 1e-20  # keeps sums clear of denormal numbers, which are slow
_WIDEST_SCORE = 30.0  # scores are clipped to this before they are exponentiated
# The three regularisers of Povey et al.
_LEAK = f32(0.1)  # leaky HMM: the weight of jumping to any unit, so that unseen sequences can occur
CROSS_ENTROPY_WEIGHT = 0.05  # of the loss of each output frame taken alone
_OUTPUT_L2 = 1e-4  # L2 penalty on the scores


class DenominatorGraph(NamedTuple):
    """A bigram over units. A unit is a phone with its left context, so this is a phone trigram.

    Attributes
    ----------
    states : ndarray of shape (units, 2)
        The state of each unit's first output frame, and that of the rest.
    unit_priors : ndarray of shape (units,)
        Each unit's share of the training frames.
    sources, targets : ndarray of shape (arcs,)
        The units that each arc joins.
    probabilities : ndarray of shape (arcs,)
        The probability of the target, given the source.
    priors : ndarray of shape (states,)
        Each state's share of the training frames.
    """

    states: Array
    unit_priors: Array
    sources: Array
    targets: Array
    probabilities: Array
    priors: Array


class Numerator(NamedTuple):
    """The aligned phones of some speech.

    Attributes
    ----------
    states : ndarray of shape (phones, 2)
        The state of each phone's first output frame, and that of the rest.
    starts : ndarray of shape (phones + 1,)
        The input frame at which each phone starts, and then the end.
    """

    states: Array
    starts: Array


def loss_and_gradient(
    scores: Array,
    denominator: DenominatorGraph,
    numerator: Numerator,
    frames: Array,
    tolerance: int,
) -> tuple[float, Array]:
    """Compute the MMI loss of a minibatch, and its gradient.

    A segment whose phones do not fit its output frames adds nothing to either.

    Parameters
    ----------
    scores : ndarray of shape (output frames, STREAMS, states)
        The network's outputs, in float32.
    denominator : DenominatorGraph
        All phone sequences.
    numerator : Numerator
        The phones of the speech that the segments were cut from.
    frames : ndarray of shape (output frames, STREAMS)
        The input frame of `numerator` at the middle of each output frame.
    tolerance : int
        The input frames by which a phone may stray from its alignment.

    Returns
    -------
    loss : float
        The MMI loss alone, summed over the segments.
    gradient : ndarray of the shape of `scores`
        That of the loss plus the cross-entropy and L2 regularisers.
    """
    likelihoods = np.exp(scores.clip(-_WIDEST_SCORE, _WIDEST_SCORE))
    by_state = np.ascontiguousarray(likelihoods.transpose(0, 2, 1))
    log_totals, occupancy = _denominator_occupancy(by_state, denominator)
    gradient = _with_regularisers(occupancy, scores, likelihoods, denominator.priors)
    earliest = np.searchsorted(numerator.starts, frames.T - tolerance, "right") - 1
    latest = np.searchsorted(numerator.starts, frames.T + tolerance, "right")
    bounds = earliest.clip(0), latest.clip(max=len(numerator.states))
    numerator_totals = _subtract_numerator(gradient, likelihoods, numerator.states, *bounds)
    return float((log_totals - numerator_totals)[np.isfinite(numerator_totals)].sum()), gradient


@intrinsic
def _multiply_add(_typing: Any, out: Any, x: Any, y: Any, z: Any) -> Any:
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
def _denominator_occupancy(
    likelihoods: Array, denominator: DenominatorGraph
) -> tuple[Array, Array]:
    """Forward-backward over (output frames, states, STREAMS): log totals, and posteriors."""
    states, unit_priors, sources, targets, probabilities, _ = denominator
    length, units, log_totals = len(likelihoods), len(unit_priors), np.zeros(STREAMS)
    forward, entering = np.empty((2, length + 1, units, STREAMS), f32)
    factors, one = np.zeros((length, STREAMS), f32), np.ones((1, STREAMS), f32)
    for unit in range(units):
        _multiply_add((forward[0], unit), (one, 0), unit_priors[unit], 0)
    for t in range(length):
        previous, now, entered, likelihood = forward[t], forward[t + 1], entering[t], likelihoods[t]
        for unit in range(units):
            _multiply_add((entered, unit), (one, 0), _LEAK * unit_priors[unit], 0)
        for arc in range(len(probabilities)):
            target = targets[arc]
            _multiply_add(
                (entered, target), (previous, sources[arc]), probabilities[arc], (entered, target)
            )
        for unit in range(units):
            _multiply_add((now, unit), (entered, unit), (likelihood, states[unit, 0]), 0)
            _multiply_add((now, unit), (previous, unit), (likelihood, states[unit, 1]), (now, unit))
            _multiply_add((factors, t), (now, unit), 1, (factors, t))
        for s in range(STREAMS):
            log_totals[s] += np.log(factors[t, s])
            factors[t, s] = 1 / factors[t, s]
        for unit in range(units):
            _multiply_add((now, unit), (now, unit), (factors, t), _TINY)
    occupancy, leaked = np.zeros(likelihoods.shape, f32), np.empty((1, STREAMS), f32)
    backward, via_entry = np.ones((2, units, STREAMS), f32)
    for t in range(length - 1, -1, -1):
        previous, entered, likelihood, out = forward[t], entering[t], likelihoods[t], occupancy[t]
        leaked[:] = 0
        for unit in range(units):
            first, rest = states[unit, 0], states[unit, 1]
            _multiply_add((backward, unit), (backward, unit), (factors, t), _TINY)
            _multiply_add((via_entry, unit), (backward, unit), (likelihood, first), 0)
            _multiply_add((backward, unit), (backward, unit), (likelihood, rest), 0)
            _multiply_add((out, first), (entered, unit), (via_entry, unit), (out, first))
            _multiply_add((out, rest), (previous, unit), (backward, unit), (out, rest))
            _multiply_add((leaked, 0), (via_entry, unit), _LEAK * unit_priors[unit], (leaked, 0))
        for unit in range(units):
            _multiply_add((backward, unit), (leaked, 0), 1, (backward, unit))
        for arc in range(len(probabilities)):
            source = sources[arc]
            _multiply_add(
                (backward, source),
                (via_entry, targets[arc]),
                probabilities[arc],
                (backward, source),
            )
    return log_totals, occupancy


@vectorised
def _with_regularisers(occupancy: Array, scores: Array, likelihoods: Array, priors: Array) -> Array:
    """The denominator's posteriors in the layout of `scores`, plus the regularisers' gradients.

    The part of the cross-entropy that needs labels is left to `_subtract_numerator`.
    """
    gradient = np.empty_like(scores)
    for t in range(len(scores)):
        for s in range(STREAMS):
            out, score, likelihood, total = gradient[t, s], scores[t, s], likelihoods[t, s], f32(0)
            for state in range(len(priors)):
                total += likelihood[state] * priors[state]
                out[state] = occupancy[t, state, s]
            share = f32(CROSS_ENTROPY_WEIGHT) / total
            for state in range(len(priors)):
                out[state] += (
                    share * likelihood[state] * priors[state] + f32(_OUTPUT_L2) * score[state]
                )
    return gradient


@compiled
def _subtract_numerator(
    gradient: Array, likelihoods: Array, states: Array, low: Array, high: Array
) -> Array:
    """Subtract the numerator's posteriors from `gradient`, by forward-backward.

    Each output frame may be in the phones low..high-1. Returns each stream's log score; one whose
    phones do not fit gets -inf, and a gradient of zero.
    """
    length, log_totals = len(likelihoods), np.zeros(STREAMS)
    for s in range(STREAMS):
        base = low[s, 0] - 1
        forward, sums = np.zeros((length + 1, high[s, -1] - base)), np.zeros(length)
        for phone in range(base, high[s, 0]):
            forward[0, phone - base] = 1
        for t in range(length):
            for phone in range(low[s, t], high[s, t]):
                for stays in range(2):
                    mass = (
                        forward[t, phone - base - 1 + stays]
                        * likelihoods[t, s, states[phone, stays]]
                    )
                    forward[t + 1, phone - base] += mass
                    sums[t] += mass
            log_totals[s] += np.log(sums[t])
            for phone in range(low[s, t], high[s, t]):
                forward[t + 1, phone - base] /= max(sums[t], 1e-300)
        if log_totals[s] == -np.inf:
            gradient[:, s] = 0
            continue
        backward = np.ones(forward.shape[1])
        for t in range(length - 1, -1, -1):
            previous = np.zeros(len(backward))
            for phone in range(low[s, t], high[s, t]):
                for stays in range(2):
                    state, source = states[phone, stays], phone - base - 1 + stays
                    mass = backward[phone - base] * likelihoods[t, s, state] / sums[t]
                    previous[source] += mass
                    gradient[t, s, state] -= (1 + CROSS_ENTROPY_WEIGHT) * mass * forward[t, source]
            backward = previous
    return log_totals
