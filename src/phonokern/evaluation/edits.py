"""Minimum-edit alignment of two token sequences, with ties broken as sclite breaks them.

For a distance alone, use RapidFuzz. Its alignments do not serve here: with sclite's weights it
breaks ties differently, which changes the error counts, and its weighted alignment needs memory
for every pair of tokens (about 800 MB for 10,000 against 10,000).
"""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array

GAP = -1  # stands for the missing side of a deletion or insertion

_SCLITE_COSTS = (4, 3)  # of a substitution, and of a deletion or insertion
_MIN_BLOCK = 128


def align_tokens(
    reference: Sequence[str], hypothesis: Sequence[str], sclite: bool = False
) -> Array:
    """Align a hypothesis with its reference by weighted edit distance.

    Parameters
    ----------
    reference : sequence of str
        The words or phones that were said.
    hypothesis : sequence of str
        The words or phones that a system gave.
    sclite : bool, default=False
        By default the alignment has the fewest edits, and is the one among those that sclite
        prefers. If True it is sclite's own, whose weights now and then spend an extra edit to gain
        matches.

    Returns
    -------
    ndarray of shape (n_pairs, 2)
        Indices into `reference` and `hypothesis`, in order, with GAP for a missing side.
    """
    numbers: dict[str, int] = {}
    ref, hyp = (
        np.array([numbers.setdefault(label, len(numbers)) for label in side], dtype=np.int32)
        for side in (reference, hypothesis)
    )
    # Without `sclite`, the weights put fewest edits first, and fewest substitutions second.
    substitution, gap = _SCLITE_COSTS if sclite else (len(ref) + 2, len(ref) + 1)

    # Checkpointing: only each block's first row of costs is kept, and the block is computed again
    # for the traceback. An hour of phones then needs megabytes.
    size = max(_MIN_BLOCK, isqrt(len(ref)))
    starts = range(0, len(ref), size)
    checkpoints = [np.arange(len(hyp) + 1, dtype=np.int64) * gap]
    for start in starts[:-1]:
        costs = _costs(checkpoints[-1], ref[start : start + size], hyp, substitution, gap)
        checkpoints.append(costs[-1].copy())

    pairs = np.empty((len(ref) + len(hyp), 2), dtype=np.int64)
    column, free = len(hyp), len(pairs)
    for start in reversed(starts):
        block = ref[start : start + size]
        costs = _costs(checkpoints.pop(), block, hyp[:column], substitution, gap)
        column, free = _trace_back(costs, block, hyp, substitution, gap, start, pairs, free)
    leading = np.column_stack([np.full(column, GAP), np.arange(column)])
    return np.concatenate([leading, pairs[free:]])


@compiled
def _costs(top: Array, ref: Array, hyp: Array, substitution: int, gap: int) -> Array:
    costs = np.empty((len(ref) + 1, len(hyp) + 1), dtype=np.int64)
    for j in range(len(hyp) + 1):
        costs[0, j] = top[j]
    for i in range(len(ref)):
        above, row = costs[i], costs[i + 1]
        best = row[0] = above[0] + gap
        for j in range(len(hyp)):
            paired = above[j] + substitution * (ref[i] != hyp[j])
            best = row[j + 1] = min(min(paired, above[j + 1] + gap), best + gap)
    return costs


@compiled
def _trace_back(
    costs: Array,
    ref: Array,
    hyp: Array,
    substitution: int,
    gap: int,
    offset: int,
    pairs: Array,
    free: int,
) -> tuple[int, int]:
    """Fill `pairs` backwards from row `free`; return the column reached and the new `free`."""
    i, j = len(ref), costs.shape[1] - 1
    while i:
        free -= 1
        if j and costs[i, j] == costs[i - 1, j - 1] + substitution * (ref[i - 1] != hyp[j - 1]):
            i, j = i - 1, j - 1
            pairs[free, 0], pairs[free, 1] = offset + i, j
        elif j and costs[i, j] == costs[i, j - 1] + gap:
            j -= 1
            pairs[free, 0], pairs[free, 1] = GAP, j
        else:
            i -= 1
            pairs[free, 0], pairs[free, 1] = offset + i, GAP
    return j, free
