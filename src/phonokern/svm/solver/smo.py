"""Sequential minimal optimisation on one block of a problem (Fan, Chen and Lin 2005).

`duals` describes the variables. On each side, a row that can rise must not have a larger gradient
than one that can fall; the widest such gap measures what is left to do. Two sides take turns.

Which kernel rows happen to be cached never changes a step, only the time that it takes.
"""

import numpy as np
from numba.extending import register_jitable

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
from phonokern.svm.solver.duals import (
    BOTH,
    LOWER,
    NEGATIVE,
    POSITIVE,
    RIDGE,
    UPPER,
    move_costs,
)

# Rows of `state`. UNCACHED is 0 or -inf. RISE and FALL hold `move_costs`, and follow once more
# for the NEGATIVE side.
RESIDUAL, DIAGONAL, UNCACHED, RISE, FALL = range(5)
STATE_ROWS = 7
# Entries of `counters`. Rows that are fetched together are all before SPLIT, or all after.
STEPS_LEFT, NEXT_SLOT, SPLIT, SIDE, SIDES = range(5)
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
    step, at_i, at_j, closed, diagonal = 0.0, 0, 0, 0, DIAGONAL * size
    while True:
        side = counters[SIDE]
        rise, fall = (RISE + 2 * (side & 1)) * size, (FALL + 2 * (side & 1)) * size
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
            step, closed = 0.0, closed + 1
            if closed == counters[SIDES]:
                return 0
            counters[SIDE] = 1 - side
            continue
        missing = i = int(largest(where(best == top, best_at, 0)))
        if slots[i] < 0:
            break

        at_i = slots[i] * size
        best, numbers = splat(state, 0), lane_numbers(state)
        own = state[DIAGONAL, i]
        for t in range(0, size, LANES):
            gap = np.maximum(top + (load(state, fall + t) - load(state, t)), 0)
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
        pair_gap = top + (state[FALL + 2 * (side & 1), j] - state[RESIDUAL, j])
        step = (
            _OVER_RELAXATION * pair_gap / (pair_curvature if pair_curvature > 0 else _MIN_CURVATURE)
        )
        step = _move(dual, i, j, side, step)
        state[RESIDUAL, i] -= step * dual[RIDGE, i]
        state[RESIDUAL, j] += step * dual[RIDGE, j]
        _mark(state, dual, i, side)
        _mark(state, dual, j, side)
        counters[STEPS_LEFT] -= 1
        counters[SIDE], closed = side if counters[SIDES] == 1 else 1 - side, 0

    split = counters[SPLIT]
    span = (0, split) if missing < split else (split, size)
    count = _likely_rows(state, (rise, fall), missing, (top + bottom) / 2, span, wanted)
    for number in range(count):
        slot = counters[NEXT_SLOT] % len(owners)
        if owners[slot] == i:
            slot = (slot + 1) % len(owners)
        if owners[slot] >= 0:
            slots[owners[slot]], state[UNCACHED, owners[slot]] = -1, 0
        slots[wanted[number]], owners[slot], counters[NEXT_SLOT] = slot, wanted[number], slot + 1
    return count


@register_jitable(forceinline=True)
def _move(dual: Array, i: int, j: int, side: int, step: float) -> float:
    """Raise row i and lower row j by `step`, or as far as they can go; return how far."""
    up = side if side != BOTH else NEGATIVE if dual[NEGATIVE, i] < 0 else POSITIVE
    down = side if side != BOTH else POSITIVE if dual[POSITIVE, j] > 0 else NEGATIVE
    ceiling = dual[UPPER, i] if up == POSITIVE else 0.0
    floor = dual[LOWER, j] if down == NEGATIVE else 0.0
    room_i, room_j = ceiling - dual[up, i], dual[down, j] - floor
    step = min(step, min(room_i, room_j))
    dual[up, i] = ceiling if step == room_i else dual[up, i] + step
    dual[down, j] = floor if step == room_j else dual[down, j] - step
    return step


@register_jitable(forceinline=True)
def _mark(state: Array, dual: Array, t: int, side: int) -> None:
    state[RISE + 2 * (side & 1), t], state[FALL + 2 * (side & 1), t] = move_costs(dual, t, side)


@compiled
def _likely_rows(
    state: Array,
    masks: tuple[int, int],
    missing: int,
    middle: float,
    span: tuple[int, int],
    wanted: Array,
) -> int:
    """List `missing`, then the uncached rows that lie furthest on the wrong side of `middle`."""
    size, first = state.shape[1], span[0] // LANES * LANES
    wanted[0], state[UNCACHED, missing], count = missing, -np.inf, 1
    while count < len(wanted):
        best, best_at, numbers = splat(state, -np.inf), splat(state, 0), lane_numbers(state) + first
        for t in range(first, span[1], LANES):
            above = load(state, t) - middle
            violation = np.maximum(
                load(state, masks[0] + t) + above, load(state, masks[1] + t) - above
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
def load_state(
    dual: Array, residual: Array, centre: float, diagonal: Array, state: Array, counters: Array
) -> None:
    """Set `state` for a new problem on the same rows, with the residuals less `centre`.

    The padding lanes are kept from ever being chosen. UNCACHED is left as it is.
    """
    for t in range(len(residual)):
        state[RESIDUAL, t], state[DIAGONAL, t] = residual[t] - centre, diagonal[t] + dual[RIDGE, t]
    for side in range(counters[SIDE], counters[SIDE] + counters[SIDES]):
        for t in range(len(residual)):
            _mark(state, dual, t, side)
    for row in range(STATE_ROWS):
        for t in range(len(residual), state.shape[1]):
            state[row, t] = 0 if row < RISE else -np.inf
