"""Pairs of small classes, solved by the thousand without a return to Python.

The small classes are laid end to end and cut into blocks. One call computes the kernel between
two blocks, and solves every pair that has a class in each.
"""

from typing import Any, NamedTuple

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.parallel import parallel_map, stop_if_cancelled
from phonokern.core.types import Array
from phonokern.svm.compute.lanes import LANES, aligned_empty, padded
from phonokern.svm.compute.points import CompiledPoints, Points
from phonokern.svm.multiclass.calibration import FOLD, held_out_sigmoid
from phonokern.svm.multiclass.results import ResultTable
from phonokern.svm.multiclass.subproblems import ALL_OTHERS, Scheduler, Subproblems, TrainingRows
from phonokern.svm.solver import duals, smo
from phonokern.svm.solver.decomposition import LEAST_MARGIN, POLISH_ROWS, SolverSettings
from phonokern.svm.solver.precision import is_surely_accurate

_LARGEST_CLASS = 256  # rows; a larger pair gains more from computing only the rows that it needs
_FEWEST_PAIRS = 6
_BLOCK_ROWS = 512
_STEPS_PER_ROW = 50  # a pair that needs more is left to the general solver, which shrinks
_TINY, _TINY_STEPS = 64, 2_000_000  # but one of so few rows gets so many steps in float64
_VALUES_PER_CALL = 1e8  # Python gets a chance to see Ctrl-C after SMO has scanned so many
# Columns of the figures that `_solve_pairs` reports.
_BIAS, _STEPS, _CONVERGED, _TRAVEL, _NORM, _SLOPE, _OFFSET = range(7)


class _Classes(NamedTuple):
    """The rows of the small classes, class after class."""

    starts: Array  # where each class begins; a large class has no rows here
    ids: Array
    weights: Array
    diagonal: Array
    folds: Array  # empty if no sigmoids are wanted
    within: Array  # each row's kernel values with its own class,
    places: Array  # which begin here


def is_small_pair(data: TrainingRows, subproblems: Subproblems) -> Array:
    """Return a mask of the subproblems that `solve_small_pairs` tries, of shape (n,)."""
    is_small = _is_small_class(data)
    mask = is_small[subproblems.firsts] & is_small[subproblems.seconds]
    mask &= subproblems.seconds != ALL_OTHERS
    return mask & (mask.sum() >= _FEWEST_PAIRS and len(data.labels) > POLISH_ROWS)


def solve_small_pairs(
    scheduler: Scheduler, subproblems: Subproblems, folds: Array | None = None
) -> list[ResultTable]:
    """Solve the pairs of small classes among some subproblems.

    Parameters
    ----------
    scheduler : Scheduler
        The training rows, their kernel and the solver's settings.
    subproblems : Subproblems
        Any binary subproblems.
    folds : ndarray of shape (n_rows,), optional
        What `calibration_folds` gave; None fits no sigmoids.

    Returns
    -------
    list of ResultTable
        The results of those that were small, and that converged soon.
    """
    data, points = scheduler.data, scheduler.points
    if len(subproblems) < _FEWEST_PAIRS:
        return []
    (small,) = is_small_pair(data, subproblems).nonzero()
    if not len(small):
        return []
    classes = _lay_out(data, points, folds)
    blocks = classes.starts // _BLOCK_ROWS
    keys = blocks[subproblems.firsts[small]] * len(blocks) + blocks[subproblems.seconds[small]]
    order = np.argsort(keys, kind="stable")
    jobs = np.split(small[order], np.flatnonzero(np.diff(keys[order])) + 1)
    shared = subproblems, classes, points, scheduler.settings
    if not isinstance(points, CompiledPoints):  # a user's function need not be safe in threads
        return [_solve_block(job, *shared) for job in jobs]
    return list(parallel_map(_solve_block, jobs, *shared, title="Training SVMs"))


def _is_small_class(data: TrainingRows) -> Array:
    return (data.sizes > 0) & (data.sizes <= _LARGEST_CLASS)


def _lay_out(data: TrainingRows, points: Points, folds: Array | None) -> _Classes:
    sizes = np.where(_is_small_class(data), data.sizes, 0)
    members = [data.members[k] for k in np.flatnonzero(sizes)]
    ids, starts = np.concatenate(members), np.append(0, np.cumsum(sizes))
    widths = np.repeat(-(-sizes // LANES) * LANES, sizes)
    places, within = np.cumsum(widths) - widths, aligned_empty(widths.sum(), points.dtype)
    for own, start in zip(members, starts[:-1][sizes > 0], strict=True):
        points.filler(own)(own, within, places[start : start + len(own)])
    own_folds = np.empty(0, FOLD) if folds is None else folds[ids]
    return _Classes(starts, ids, data.weights[ids], points.diagonal[ids], own_folds, within, places)


def _solve_block(
    chosen: Array,
    subproblems: Subproblems,
    classes: _Classes,
    points: Points,
    settings: SolverSettings,
) -> ResultTable:
    pairs, starts = subproblems.select(chosen), classes.starts
    top, left = starts[pairs.firsts.min()], starts[pairs.seconds.min()]
    rows = classes.ids[top : starts[pairs.firsts.max() + 1]]
    columns = classes.ids[left : starts[pairs.seconds.max() + 1]]
    width = padded(len(columns)) + LANES  # no power of two, whose columns would crowd the cache
    between = aligned_empty(len(rows) * width, points.dtype)
    points.filler(columns)(rows, between, np.arange(len(rows)) * width)

    sizes = starts[pairs.firsts + 1] - starts[pairs.firsts]
    sizes += starts[pairs.seconds + 1] - starts[pairs.seconds]
    support, beta = np.empty(sizes.sum(), np.int64), np.empty(sizes.sum())
    counts, figures = np.zeros(len(pairs), np.int64), np.zeros((len(pairs), 7))
    matrix = aligned_empty(padded(sizes.max()) ** 2, points.dtype)
    limit = np.iinfo(np.int64).max if settings.max_steps is None else settings.max_steps
    is_single, done, used = points.dtype == np.float32, 0, 0
    allowed = np.where(is_single | (sizes > _TINY), _STEPS_PER_ROW * (sizes + _TINY), _TINY_STEPS)
    while done < len(pairs):
        stop_if_cancelled()
        done, used = _solve_pairs(
            (pairs.firsts, pairs.seconds, pairs.costs, pairs.nus, np.minimum(allowed, limit)),
            classes,
            (between.reshape(-1, width), top, left),
            (settings.tolerance, settings.squared_slack),
            matrix,
            (support, beta, counts, figures),
            (done, used),
        )
    steps, converged = figures[:, _STEPS].astype(np.int64), figures[:, _CONVERGED] > 0
    bound = np.finfo(points.dtype).epsneg * points.magnitude * figures[:, _NORM]
    accurate = is_surely_accurate(bound, steps, figures[:, _TRAVEL], settings.tolerance)
    is_finished = converged | (steps == limit)
    accurate = accurate & is_finished if is_single else bound < settings.tolerance
    table = ResultTable(
        *(support[:used], beta[:used], counts, pairs.numbers, figures[:, _BIAS]),
        *(steps, converged, accurate, figures[:, _SLOPE:]),
    )
    # What is kept though not accurate comes back in float64.
    return table.select(is_finished | (sizes <= _TINY) if is_single else is_finished & accurate)


@compiled
def _solve_pairs(
    pairs: tuple[Array, Array, Array, Array, Array],
    classes: _Classes,
    between: tuple[Array, int, int],
    settings: tuple[float, bool],
    matrix: Array,
    out: tuple[Array, Array, Array, Array],
    progress: tuple[int, int],
) -> tuple[int, int]:
    """Solve pairs and any folds for a while. `progress` counts pairs and support vectors."""
    firsts, seconds, costs, nus, limits = pairs
    support, coefficients, counts, figures = out
    used, starts, scanned = progress[1], classes.starts, 0.0
    for pair in range(progress[0], len(firsts)):
        if scanned > _VALUES_PER_CALL:
            return pair, used
        own = settings[0], limits[pair], settings[1]
        first, second = starts[firsts[pair]], starts[seconds[pair]]
        split = starts[firsts[pair] + 1] - first
        count = split + starts[seconds[pair] + 1] - second
        _gather_matrix(classes, between, first, second, split, count, matrix)
        rows, work = np.empty(count, np.int64), np.empty((7, count))
        signs, weights, diagonal, bounds = work[0], work[1], work[2], work[3]
        beta, values, scores = work[4], work[5], work[6]
        folds, last_fold = np.empty(count if len(classes.folds) else 0, FOLD), -1
        for t in range(count):
            rows[t], signs[t] = (first + t, 1) if t < split else (second + t - split, -1)
            weights[t], diagonal[t] = classes.weights[rows[t]], classes.diagonal[rows[t]]
        for t in range(len(folds)):
            folds[t] = classes.folds[rows[t]]
            last_fold = max(last_fold, folds[t]["number"])

        for fold in range(-1, last_fold + 1):  # the first round holds nothing out
            for t in range(count):
                is_held = fold >= 0 and folds[t]["number"] == fold
                bounds[t] = 0 if is_held else costs[pair] * weights[t]
            found = _solve_pair(matrix, diagonal, signs, bounds, nus[pair], own, beta, values)
            scanned += found[_STEPS] * (count + _TINY)
            for t in range(count):
                if fold < 0 or folds[t]["number"] == fold:
                    scores[t] = values[t]
            if fold < 0:
                for column in range(len(found)):
                    figures[pair, column] = found[column]
                for t in range(count):
                    support[used], coefficients[used] = classes.ids[rows[t]], beta[t]
                    used += beta[t] != 0
                    counts[pair] += beta[t] != 0
        if len(folds):
            sigmoid = held_out_sigmoid(scores, signs, weights, folds)
            figures[pair, _SLOPE], figures[pair, _OFFSET] = sigmoid
    return len(firsts), used


@compiled
def _gather_matrix(
    classes: _Classes,
    between: tuple[Array, int, int],
    first: int,
    second: int,
    split: int,
    count: int,
    matrix: Array,
) -> None:
    """Write a pair's kernel matrix, in rows of whole vectors."""
    within, (block, top, left) = classes.within, between
    index: Any = np.uint64  # spares the checks for negative indices, which stop vectorising
    size, head, tail = -(-count // LANES) * LANES, index(split), index(count - split)
    down, across = index(first - top), index(second - left)
    for r in range(head):
        at, own = index(r * index(size)), index(classes.places[index(first) + r])
        for c in range(head):
            matrix[at + c] = within[own + c]
        for c in range(tail):
            matrix[at + head + c] = block[down + r, across + c]
    for r in range(tail):
        at, own = index((head + r) * index(size)), index(classes.places[index(second) + r])
        for c in range(head):
            matrix[at + c] = block[down + c, across + r]
        for c in range(tail):
            matrix[at + head + c] = within[own + c]
    for r in range(count):
        for c in range(index(r * size + count), index(r * size + size)):
            matrix[c] = 0


@compiled
def _solve_pair(
    matrix: Array,
    diagonal: Array,
    signs: Array,
    costs: Array,
    nu: float,
    settings: tuple[float, int, bool],
    beta: Array,
    scores: Array,
) -> tuple[float, float, float, float, float]:
    """Write beta and the decision values; return the figures up to `_NORM`."""
    tolerance, limit, squared_slack = settings
    count, size = len(signs), -(-len(signs) // LANES) * LANES
    variables = duals.class_variables(signs, costs, squared_slack, nu)
    residual, target = scores, 0.0 if nu else 1.0
    for t in range(count):
        residual[t] = target * signs[t]
    for r in range(count if nu else 0):
        start = variables[duals.POSITIVE, r] + variables[duals.NEGATIVE, r]
        for t in range(count if start else 0):
            residual[t] -= start * matrix[r * size + t]

    state, counters = np.empty((smo.STATE_ROWS, size), matrix.dtype), np.zeros(5, np.int64)
    counters[smo.STEPS_LEFT] = limit
    counters[smo.SIDE], counters[smo.SIDES] = (duals.POSITIVE, 2) if nu else (duals.BOTH, 1)
    side, slots = counters[smo.SIDE], np.arange(size)
    smo.load_state(variables, residual, 0.0, diagonal, state, counters)
    smo.advance(state, variables, matrix, slots, slots, counters, slots, tolerance)

    travel = 0.0
    for t in range(count):
        travel = max(travel, 2 * abs(residual[t] - state[smo.RESIDUAL, t]))
        residual[t] = state[smo.RESIDUAL, t]
    top, bottom, bias = duals.gap_and_bias(variables, residual, side)
    scale, converged = 1.0, counters[smo.STEPS_LEFT] > 0
    if nu:
        other = duals.gap_and_bias(variables, residual, side + 1)[2]
        scale, bias = max((other - bias) / 2, LEAST_MARGIN), (other + bias) / 2
        converged &= scale > max(top - bottom, LEAST_MARGIN)
    squares = 0.0
    for t in range(count):
        beta[t] = (variables[duals.POSITIVE, t] + variables[duals.NEGATIVE, t]) / scale
        scores[t] = (target * signs[t] - residual[t] + bias) / scale
        scores[t] -= variables[duals.RIDGE, t] * beta[t]
        squares += beta[t] * beta[t]
    steps = float(limit - counters[smo.STEPS_LEFT])
    return bias / scale, steps, 1.0 if converged else 0.0, travel / scale, np.sqrt(squares)
