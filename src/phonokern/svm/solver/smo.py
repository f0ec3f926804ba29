"""Sequential minimal optimisation on one block of a problem (Fan, Chen and Lin 2005).

The variables are beta = y * alpha, with lower <= beta <= upper and a fixed sum. The residual of
a row is y minus its decision value without the bias. A row that can rise must not have a larger
residual than one that can fall; the widest such gap measures what is left to do.

Which kernel rows happen to be cached never changes a step, only the time that it takes.
"""

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.svm.compute import tiles
from phonokern.svm.compute.lanes import (
    LANES,
    TILE,
    lane_numbers,
    largest,
    load,
    splat,
    store,
    where,
)

# Rows of `state`. The three masks hold 0, or -inf where a row must not be chosen.
RESIDUAL, CAN_RISE, CAN_FALL, DIAGONAL, UNCACHED = range(5)
# Rows of `dual`.
BETA, LOWER, UPPER, RIDGE = range(4)
# Entries of `counters`.
STEPS_LEFT, NEXT_SLOT, SPLIT = range(3)  # rows fetched together lie on one side of SPLIT
_MIN_CURVATURE = 1e-12  # stands in for the curvature between identical rows
_OVER_RELAXATION = 1.3  # any factor below 2 converges; this one saves a fifth of the steps


@compiled
def advance(
    state: Array,
    dual: Array,
    cache: Array,
    slots: Array,
    owners: Array,
    counters: Array,
    wanted: Array,
    tolerance: float,
) -> int:
    """Take steps until the gap closes, the steps run out or a kernel row is missing.

    In the last case, claim slots for that row and for others likely to be needed soon, list
    them in `wanted` and return their number: the caller fills them and calls again.
    """
    size = state.shape[1]
    rise, fall, diagonal = CAN_RISE * size, CAN_FALL * size, DIAGONAL * size
    step, at_i, at_j = 0.0, 0, 0
    while True:
        best, best_at, low_residual = splat(state, -np.inf), splat(state, 0), splat(state, -np.inf)
        numbers, steps = lane_numbers(state), splat(state, step)
        for t in range(0, size, LANES):
            residual = load(state, t)
            if step:
                residual -= steps * (load(cache, at_i + t) - load(cache, at_j + t))
                store(state, t, residual)
            up_residual = residual + load(state, rise + t)
            best_at = where(up_residual > best, numbers, best_at)
            best = np.maximum(up_residual, best)
            low_residual = np.maximum(load(state, fall + t) - residual, low_residual)
            numbers += LANES
        top, bottom = largest(best), -largest(low_residual)
        if not np.float64(top) - bottom > tolerance or counters[STEPS_LEFT] <= 0:
            return 0
        missing = i = int(largest(where(best == top, best_at, 0)))
        if slots[i] < 0:
            break

        at_i = slots[i] * size
        best, numbers = splat(state, 0), lane_numbers(state)
        own = state[DIAGONAL, i]
        for t in range(0, size, LANES):
            gap = np.maximum(top - load(state, t) + load(state, fall + t), 0)
            curvature = load(state, diagonal + t) + own - 2 * load(cache, at_i + t)
            gain = gap * gap / np.maximum(curvature, _MIN_CURVATURE)
            best_at = where(gain > best, numbers, best_at)
            best = np.maximum(gain, best)
            numbers += LANES
        missing = j = int(largest(where(best == largest(best), best_at, 0)))
        if slots[j] < 0:
            break

        at_j = slots[j] * size
        pair_curvature = np.float64(own) + state[DIAGONAL, j] - 2.0 * cache[at_i + j]
        room_i, room_j = dual[UPPER, i] - dual[BETA, i], dual[BETA, j] - dual[LOWER, j]
        step = (
            _OVER_RELAXATION
            * (top - state[RESIDUAL, j])
            / (pair_curvature if pair_curvature > 0 else _MIN_CURVATURE)
        )
        step = min(step, min(room_i, room_j))
        dual[BETA, i] = dual[UPPER, i] if step == room_i else dual[BETA, i] + step
        dual[BETA, j] = dual[LOWER, j] if step == room_j else dual[BETA, j] - step
        state[RESIDUAL, i] -= step * dual[RIDGE, i]
        state[RESIDUAL, j] += step * dual[RIDGE, j]
        for t in (i, j):
            state[CAN_RISE, t] = 0 if dual[BETA, t] < dual[UPPER, t] else -np.inf
            state[CAN_FALL, t] = 0 if dual[BETA, t] > dual[LOWER, t] else -np.inf
        counters[STEPS_LEFT] -= 1

    split = counters[SPLIT]
    span = (0, split) if missing < split else (split, size)
    count = _likely_rows(state, missing, (top + bottom) / 2, span, wanted)
    for number in range(count):
        slot = counters[NEXT_SLOT] % len(owners)
        if owners[slot] == i:
            slot = (slot + 1) % len(owners)
        if owners[slot] >= 0:
            slots[owners[slot]], state[UNCACHED, owners[slot]] = -1, 0
        slots[wanted[number]], owners[slot], counters[NEXT_SLOT] = slot, wanted[number], slot + 1
    return count


@compiled
def _likely_rows(
    state: Array, missing: int, middle: float, span: tuple[int, int], wanted: Array
) -> int:
    """List `missing`, then the uncached rows that lie furthest on the wrong side of `middle`."""
    size, first = state.shape[1], span[0] // LANES * LANES
    wanted[0], state[UNCACHED, missing], count = missing, -np.inf, 1
    while count < len(wanted):
        best, best_at, numbers = splat(state, -np.inf), splat(state, 0), lane_numbers(state) + first
        for t in range(first, span[1], LANES):
            above = load(state, t) - middle
            violation = np.maximum(
                load(state, CAN_RISE * size + t) + above, load(state, CAN_FALL * size + t) - above
            ) + load(state, UNCACHED * size + t)
            violation = where(
                numbers < span[0], -np.inf, where(numbers < span[1], violation, -np.inf)
            )
            best_at = where(violation > best, numbers, best_at)
            best = np.maximum(violation, best)
            numbers += LANES
        if not largest(best) > -np.inf:
            break
        for _ in range(min(TILE, len(wanted) - count)):
            worst = largest(best)
            if worst > -np.inf:
                row = int(largest(where(best == worst, best_at, 0)))
                wanted[count], state[UNCACHED, row] = row, -np.inf
                best = where(best_at == row, -np.inf, best)
                count += 1
    return count


@compiled
def advance_dense(
    block: tuple[Array, Array, Array, Array, Array, Array, Array],
    tolerance: float,
    rows: Array,
    ids: Array,
    panels: Array,
    program: Array,
    work: Array,
    tables: tuple[Array, Array],
    fetches: int,
) -> bool:
    """`advance`, computing the missing rows without a return to Python. False: call again.

    `tables` holds the kernel among the block's first rows and among its last; either may be empty.
    """
    state, dual, cache, slots, owners, counters, wanted = block
    fetched, places = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.int64)
    head, tail, size = len(tables[0]), len(ids) - len(tables[1]), state.shape[1]
    for _ in range(fetches):
        missing = wanted[: advance(state, dual, cache, slots, owners, counters, wanted, tolerance)]
        if not len(missing):
            return True
        for low, high, first, stop in (
            (0, head, head // LANES, len(panels)),
            (head, tail, 0, len(panels)),
            (tail, len(ids), 0, -(-tail // LANES)),
        ):
            count = 0
            for row in missing:
                if low <= row < high:
                    fetched[count], places[count] = ids[row], slots[row] * size + first * LANES
                    count += 1
            if count:
                tiles.fill(rows, fetched[:count], panels[first:stop], program, cache, places, work)
        for row in missing:
            if row < head:
                _copy(tables[0][row], cache[slots[row] * size :], head)
            elif row >= tail:
                _copy(tables[1][row - tail], cache[slots[row] * size + tail :], len(ids) - tail)
                for spare in range(len(ids), size):
                    cache[slots[row] * size + spare] = 0
    return False


@compiled
def _copy(source: Array, target: Array, count: int) -> None:
    for at in range(np.uint64(count)):
        target[at] = source[at]


@compiled
def new_dual(signs: Array, costs: Array, squared_slack: bool) -> Array:
    """Return the (4, n_rows) array of BETA, LOWER, UPPER and RIDGE, with beta at 0.

    Squared slack is solved as a hard margin, with RIDGE = 1 / 2C added to the kernel's diagonal.
    """
    dual = np.empty((4, len(signs)))
    for t, cost in enumerate(costs):
        is_soft = squared_slack and cost > 0
        limit = signs[t] * (np.inf if is_soft else cost)
        dual[BETA, t], dual[RIDGE, t] = 0, 0.5 / cost if is_soft else 0
        dual[LOWER, t], dual[UPPER, t] = min(limit, 0), max(limit, 0)
    return dual


@compiled
def empty_cache(state: Array, slots: Array, owners: Array) -> None:
    """Mark every row as not cached, and keep the padding lanes from ever being chosen."""
    for t in range(len(slots)):
        state[RESIDUAL, t] = state[DIAGONAL, t] = state[UNCACHED, t] = 0
        state[CAN_RISE, t] = state[CAN_FALL, t] = -np.inf
        slots[t] = -1
    for slot in range(len(owners)):
        owners[slot] = -1


@compiled
def load_state(dual: Array, residual: Array, diagonal: Array, state: Array) -> None:
    """Set `state` for a new problem on the same rows."""
    for t in range(len(residual)):
        state[RESIDUAL, t], state[DIAGONAL, t] = residual[t], diagonal[t] + dual[RIDGE, t]
        state[CAN_RISE, t] = 0 if dual[BETA, t] < dual[UPPER, t] else -np.inf
        state[CAN_FALL, t] = 0 if dual[BETA, t] > dual[LOWER, t] else -np.inf


@compiled
def gap_and_bias(dual: Array, residual: Array) -> tuple[float, float, float]:
    """Return the top residual that can rise, the bottom one that can fall, and the bias."""
    top, bottom, total, free = -np.inf, np.inf, 0.0, 0
    for t in range(len(residual)):
        rises, falls = dual[BETA, t] < dual[UPPER, t], dual[BETA, t] > dual[LOWER, t]
        top = max(top, residual[t] if rises else -np.inf)
        bottom = min(bottom, residual[t] if falls else np.inf)
        total += residual[t] if rises & falls else 0.0
        free += rises & falls
    return top, bottom, total / free if free else (top + bottom) / 2
