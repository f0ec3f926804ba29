"""The cheapest way to edit one string of labels into another."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array

GAP = -1  # stands for the missing side of a deletion or insertion

_SCLITE_COSTS = (4, 3)  # of a substitution, and of a deletion or insertion
_LEAST_BLOCK = 128


def pair_up(reference: Sequence[str], found: Sequence[str], sclite: bool = False) -> Array:
    """(pairs, 2) indices into `reference` and `found`, in order, with GAP for a missing side.

    The pairing has the fewest edits, and among those the one that sclite prefers. With `sclite`
    it is sclite's own, whose weights now and then spend an extra edit to gain matches.
    """
    numbers: dict[str, int] = {}
    said, heard = (
        np.array([numbers.setdefault(label, len(numbers)) for label in side], dtype=np.int32)
        for side in (reference, found)
    )
    substitution, gap = _SCLITE_COSTS if sclite else (len(said) + 2, len(said) + 1)

    # Only each block's first row of costs is kept, so an hour of phones needs megabytes.
    size = max(_LEAST_BLOCK, isqrt(len(said)))
    starts = range(0, len(said), size)
    tops = [np.arange(len(heard) + 1, dtype=np.int64) * gap]
    for start in starts[:-1]:
        costs = _costs(tops[-1], said[start : start + size], heard, substitution, gap)
        tops.append(costs[-1].copy())

    pairs = np.empty((len(said) + len(heard), 2), dtype=np.int64)
    column, free = len(heard), len(pairs)
    for start in reversed(starts):
        block = said[start : start + size]
        costs = _costs(tops.pop(), block, heard[:column], substitution, gap)
        column, free = _trace_back(costs, block, heard, substitution, gap, start, pairs, free)
    leading = np.column_stack([np.full(column, GAP), np.arange(column)])
    return np.concatenate([leading, pairs[free:]])


def edit_count(reference: Sequence[str], found: Sequence[str]) -> int:
    pairs = pair_up(reference, found).tolist()
    return sum(GAP in (a, b) or reference[a] != found[b] for a, b in pairs)


@compiled
def _costs(top: Array, said: Array, heard: Array, substitution: int, gap: int) -> Array:
    costs = np.empty((len(said) + 1, len(heard) + 1), dtype=np.int64)
    for j in range(len(heard) + 1):
        costs[0, j] = top[j]
    for i in range(len(said)):
        above, row = costs[i], costs[i + 1]
        best = row[0] = above[0] + gap
        for j in range(len(heard)):
            paired = above[j] + substitution * (said[i] != heard[j])
            best = row[j + 1] = min(min(paired, above[j + 1] + gap), best + gap)
    return costs


@compiled
def _trace_back(
    costs: Array,
    said: Array,
    heard: Array,
    substitution: int,
    gap: int,
    offset: int,
    pairs: Array,
    free: int,
) -> tuple[int, int]:
    """Fill `pairs` backwards from `free`, breaking ties as sclite does."""
    i, j = len(said), costs.shape[1] - 1
    while i:
        free -= 1
        if j and costs[i, j] == costs[i - 1, j - 1] + substitution * (said[i - 1] != heard[j - 1]):
            i, j = i - 1, j - 1
            pairs[free, 0], pairs[free, 1] = offset + i, j
        elif j and costs[i, j] == costs[i, j - 1] + gap:
            j -= 1
            pairs[free, 0], pairs[free, 1] = GAP, j
        else:
            i -= 1
            pairs[free, 0], pairs[free, 1] = offset + i, GAP
    return j, free
