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
    TILE,
    exp,
    half_tile_products,
    load,
    splat,
    store,
    tile_products,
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
# Offsets into the scratch values of `add_sums`: 128 vectors, which fit in the first-level cache.
VALUE_PLACES = np.arange(128) * LANES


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
    for panel in range(len(panels)):
        for block in range(0, rows.shape[1], 64):
            width = np.uint64(min(64, rows.shape[1] - block))
            for lane in range(LANES):
                row = np.uint64(ids[min(panel * LANES + lane, len(ids) - 1)])
                for feature in range(np.uint64(block), np.uint64(block) + width):
                    panels[np.uint64(panel), feature, np.uint64(lane)] = rows[row, feature]


@compiled
def fill(
    rows: Array, ids: Array, panels: Array, program: Array, out: Array, places: Array, work: Array
) -> None:
    """Write the kernel between `rows[ids[r]]` and all of `panels` at flat `out[places[r]:]`.

    `work` is scratch space for two tiles.
    """
    width = rows.shape[1]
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
                    tile_products(work, rows, starts, panels, at, (factor["start"], stop))
                else:
                    half_tile_products(work, rows, starts, panels, at, (factor["start"], stop))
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
def add_weighted(values: Array, starts: Array, outputs: Array, weights: Array, sums: Array) -> None:
    """Add each vector of `values`, times each of its weights, to that weight's vector of `sums`."""
    for source in range(len(starts) - 1):
        value = splat(sums, load(values, source * LANES))
        for entry in range(starts[source], starts[source + 1]):
            place = outputs[np.uint64(entry)] * LANES
            store(sums, place, load(sums, place) + value * weights[np.uint64(entry)])


@compiled
def add_sums(
    rows: Array,
    ids: Array,
    weights: tuple[Array, Array, Array],
    targets: Array,
    target_ids: Array,
    program: Array,
    sums: Array,
    scratch: tuple[Array, Array, Array, Array],
) -> None:
    """Add weighted kernel values from `rows[ids]` to `sums[panel, output, lane]` of the targets."""
    panel, values, places, work = scratch
    for number in range(len(sums)):
        pack(targets, target_ids[number * LANES :], panel)
        for first in range(0, len(ids), len(places)):
            stop = first + len(places)
            fill(rows, ids[first:stop], panel, program, values, places, work)
            add_weighted(values, weights[0][first : stop + 1], weights[1], weights[2], sums[number])
