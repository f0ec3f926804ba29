"""Compiled kernel values for dense rows: matrix products with the kernel applied in place.

A kernel here is a sum of products of factors link(u.v + offset(u) + offset(v)). Each factor
owns a range of columns, followed by one that holds the offset. A `program` has one line per
factor.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.svm.compute.lanes import (
    LANES,
    SQUARE,
    TILE,
    exp,
    half_tile_products,
    load,
    splat,
    store,
    tile_products,
    transpose,
)
from phonokern.svm.kernels.base import Link, Terms

DECAY, TANH = int(Link.DECAY), int(Link.TANH)
FACTOR = np.dtype(
    [
        ("start", np.int64),
        ("stop", np.int64),
        ("link", np.int64),
        ("degree", np.int64),
        ("weight", np.float64),
        ("multiplies", np.bool_),  # an earlier factor belongs to the same product
        ("continues", np.bool_),  # a later one does
        ("adds", np.bool_),  # an earlier product belongs to the sum
    ],
    align=True,
)
CHUNK = 128  # sources whose values with two panels fit in the first-level cache
# A sparse matrix, chunk by chunk and in each by output: where each chunk's runs begin, each
# run's output, where its entries begin, and each entry's place among the chunk's values and weight.
Runs = tuple[Array, Array, Array, Array, Array]


def program_of(terms: Terms, spans: list[tuple[int, int]]) -> Array:
    """Encode a kernel as a table that compiled code can read.

    Parameters
    ----------
    terms : list of (float, tuple of Factor)
        What `Kernel.terms` gave.
    spans : list of (int, int)
        For each factor, its first column and the column of its offset.

    Returns
    -------
    ndarray of shape (n_factors,)
        A record of type `FACTOR` for each factor.
    """
    lines: list[Any] = []
    for term, (weight, product) in enumerate(terms):
        for number, factor in enumerate(product):
            roles = number > 0, number < len(product) - 1, term > 0
            lines.append((*spans[len(lines)], factor.link, factor.degree, weight, *roles))
    return np.array(lines, FACTOR)


@register_jitable(forceinline=True)
def apply_link(value: Any, link: int, degree: int) -> Any:
    """Apply the function that `link` names (exp, tanh or a power) to a vector of values."""
    if link == DECAY:
        return exp(np.minimum(value, 0))
    if link == TANH:
        return 1 - 2 / (exp(np.minimum(value + value, 80)) + 1)
    power = value
    for _ in range(degree - 1):
        power *= value
    return power


@compiled
def pack(rows: Array, ids: Array, panels: Array) -> None:
    """Lay `rows[ids]` out as (panel, feature, lane); the last row fills the spare lanes."""
    width, starts = rows.shape[1], np.empty(LANES, np.int64)
    for panel in range(len(panels)):
        for lane in range(LANES):
            row = ids[min(panel * LANES + lane, len(ids) - 1)]
            starts[lane] = row * width
            for feature in range(width if width < SQUARE else 0):
                panels[panel, feature, lane] = rows[row, feature]
        for block in range(0, 0 if width < SQUARE else width, SQUARE):
            feature = min(block, width - SQUARE)  # the last block may overlap the one before
            transpose(panels, (panel * width + feature) * LANES, rows, starts, feature)


@compiled
def fill(
    rows: Array, ids: Array, panels: Array, program: Array, out: Array, places: Array, work: Array
) -> None:
    """Write the kernel between `rows[ids[r]]` and all of `panels` at flat `out[places[r]:]`.

    `work` is scratch space for two tiles.
    """
    width = rows.shape[1]
    if len(program) == 1 and program[0]["link"] == DECAY and program[0]["weight"] == 1:
        _fill_rbf(rows, ids, panels, out, places, work)
        return
    starts = np.empty(TILE, np.int64)
    for panel in range(len(panels)):
        at = panel * width * LANES
        for first in range(0, len(ids), TILE):
            count = min(TILE, len(ids) - first)
            for r in range(TILE):
                starts[r] = ids[first + min(r, count - 1)] * width
            for line in range(len(program)):
                factor = program[line]
                link, stop = factor["link"], factor["stop"]
                multiplies, continues = factor["multiplies"], factor["continues"]
                weight, adds = splat(rows, factor["weight"]), factor["adds"]
                if count > TILE // 2:
                    tile_products(work, rows, starts, panels, at, (factor["start"], stop), 0)
                else:
                    half_tile_products(work, rows, starts, panels, at, (factor["start"], stop), 0)
                offsets = load(panels, at + stop * LANES)
                for r in range(count):
                    value = load(work, r * LANES) + (offsets + rows[ids[first + r], stop])
                    value = apply_link(value, link, factor["degree"])
                    if multiplies:
                        value *= load(work, (TILE + r) * LANES)
                    if continues:
                        store(work, (TILE + r) * LANES, value)
                    else:
                        place = places[first + r] + panel * LANES
                        value *= weight
                        store(out, place, value + load(out, place) if adds else value)


@compiled
def _fill_rbf(
    rows: Array, ids: Array, panels: Array, out: Array, places: Array, work: Array
) -> None:
    """`fill` for a lone RBF kernel, to the same bits. Reading the program costs time."""
    index: Any = np.uint64  # spares the checks for negative indices
    half, stop, count = TILE // 2, rows.shape[1] - 1, -(-len(ids) // (TILE // 2)) * (TILE // 2)
    starts, ends, own = (
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count, rows.dtype),
    )
    for r in range(count):  # the last row fills the spare places
        last = min(r, len(ids) - 1)
        starts[r], ends[r], own[r] = ids[last] * (stop + 1), places[last], rows[ids[last], stop]
    for panel in range(len(panels)):
        at = panel * (stop + 1) * LANES
        offsets = load(panels, at + stop * LANES)
        for first in range(0, count, TILE):
            if count - first > half:
                tile_products(work, rows, starts, panels, at, (0, stop), first)
            else:
                half_tile_products(work, rows, starts, panels, at, (0, stop), first)
            for group in range(0, min(TILE, count - first), half):
                for r in range(half):
                    row = index(first + group + r)
                    value = load(work, (group + r) * LANES) + (offsets + own[row])
                    store(out, ends[row] + panel * LANES, exp(np.minimum(value, 0)))


@compiled
def runs_of(starts: Array, outputs: Array, weights: Array, width: int) -> Runs:
    """Regroup a (source, output) matrix in CSR form, keeping each output's sources in order."""
    sources, count = len(starts) - 1, 0
    chunks, cursors = np.zeros(-(-sources // CHUNK) + 1, np.int64), np.zeros(width, np.int64)
    owners, ends = np.empty(len(outputs), np.int64), np.zeros(len(outputs) + 1, np.int64)
    places, values = np.empty(len(outputs), np.uint16), np.empty(len(outputs))
    for chunk in range(len(chunks) - 1):
        first, stop = chunk * CHUNK, min((chunk + 1) * CHUNK, sources)
        for entry in range(starts[first], starts[stop]):
            if not cursors[outputs[entry]]:
                owners[count], count = outputs[entry], count + 1
            cursors[outputs[entry]] += 1
        chunks[chunk + 1] = count
        for run in range(chunks[chunk], count):
            ends[run + 1], cursors[owners[run]] = ends[run] + cursors[owners[run]], ends[run]
        for source in range(first, stop):
            for entry in range(starts[source], starts[source + 1]):
                at = cursors[outputs[entry]]
                places[at], values[at] = (source - first) * 2 * LANES, weights[entry]
                cursors[outputs[entry]] += 1
        for run in range(chunks[chunk], count):
            cursors[owners[run]] = 0
    return chunks, owners[:count].copy(), ends[: count + 1].copy(), places, values


@compiled
def add_sums(
    rows: Array,
    ids: Array,
    runs: Runs,
    targets: Array,
    target_ids: Array,
    program: Array,
    sums: Array,
    scratch: tuple[Array, Array, Array],
) -> None:
    """Add weighted kernel values from `rows[ids]` to `sums[panel, output, lane]` of the targets.

    A chunk of rows serves several panels while it is in the cache. `scratch` has room for those.
    """
    room, values, work = scratch
    starts = np.arange(CHUNK) * (2 * LANES)
    for number in range(0, len(sums), len(room)):
        panels = room[: len(sums) - number]
        pack(targets, target_ids[number * LANES :], panels)
        for chunk in range(len(runs[0]) - 1):
            part = ids[chunk * CHUNK : (chunk + 1) * CHUNK]
            for at in range(0, len(panels), 2):
                fill(rows, part, panels[at : at + 2], program, values, starts, work)
                _add_runs(values, runs, chunk, sums[number + at : number + at + 2])


@register_jitable(forceinline=True)
def _add_runs(values: Array, runs: Runs, chunk: int, sums: Array) -> None:
    """Two panels go together, so that the processor has enough independent sums."""
    chunks, outputs, ends, places, weights = runs
    for run in range(np.uint64(chunks[chunk]), np.uint64(chunks[chunk + 1])):
        at = outputs[run] * LANES
        next_at = at + (len(sums) - 1) * sums.shape[1] * LANES
        first, second = load(sums, at), load(sums, next_at)
        for entry in range(np.uint64(ends[run]), np.uint64(ends[run + np.uint64(1)])):
            first += splat(sums, load(values, places[entry])) * weights[entry]
            second += splat(sums, load(values, places[entry] + LANES)) * weights[entry]
        store(sums, next_at, second)  # a lone panel overwrites this
        store(sums, at, first)
