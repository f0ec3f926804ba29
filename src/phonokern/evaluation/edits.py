"""Minimum-edit alignment of two token sequences, with ties broken as sclite breaks them.

RapidFuzz breaks ties differently, which changes the counts of each kind of error. So it only finds
where long sequences can be cut, and the pieces are aligned here.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import isqrt

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonokern.core.compiled import compiled
from phonokern.core.types import Array

GAP = -1  # stands for the missing side of a deletion or insertion

_SCLITE_COSTS = (4, 3)  # of a substitution, and of a deletion or insertion
_MIN_BLOCK = 128
_MOST_CELLS = 10**7  # pairs of tokens, up to which sequences are aligned whole
_PIECE, _WINDOW = 500, 20_000  # in tokens
_IN_STEP = 0.4  # the share of matches in a piece, above what unrelated speech reaches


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
        matches. Sequences of thousands of tokens are first cut inside long runs of matches, so that
        the time is linear.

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
    if len(ref) * len(hyp) <= _MOST_CELLS:
        return _aligned(ref, hyp, sclite)
    pieces = []
    for (i, j), (end_i, end_j) in pairwise(_cuts(ref, hyp)):
        pairs = _aligned(ref[i:end_i], hyp[j:end_j], sclite)
        pieces.append(np.where(pairs == GAP, GAP, pairs + np.array([i, j])))
    return np.concatenate(pieces)


def _cuts(ref: Array, hyp: Array) -> list[tuple[int, int]]:
    """Pairs of indices on a path of fewest edits, from (0, 0) to the ends.

    A window is trusted as far as the last piece of its first half in which the two sides are in
    step. If there is none, as where one side lacks a long stretch, the window is doubled.
    """
    cuts, window = [(0, 0)], _WINDOW
    while True:
        i, j = cuts[-1]
        places, depths = _path(ref[i : i + window], hyp[j : j + window])
        pieces = depths[: len(depths) // _PIECE * _PIECE].reshape(-1, _PIECE)
        deepest = pieces.argmax(axis=1) + _PIECE * np.arange(len(pieces))
        found = list(zip((i + deepest).tolist(), (j + places[deepest]).tolist(), strict=True))
        if window >= max(len(ref) - i, len(hyp) - j):
            return [*cuts, *found, (len(ref), len(hyp))]
        in_step = np.flatnonzero((pieces[: len(pieces) // 2] > 0).mean(axis=1) > _IN_STEP)
        if len(in_step) and in_step[-1]:
            cuts, window = cuts + found[: in_step[-1] + 1], _WINDOW
        else:
            window *= 2


def _path(ref: Array, hyp: Array) -> tuple[Array, Array]:
    """Each reference token's place in `hyp`, and how deep it lies in a run of matches, if any."""
    blocks = Levenshtein.editops(ref.tolist(), hyp.tolist()).as_matching_blocks()
    starts, partners, sizes = np.array([tuple(block) for block in blocks]).T
    corners = np.append(0, np.column_stack([starts, starts + sizes]))
    shifts = np.append(0, np.repeat(partners - starts, 2))
    tokens = np.arange(len(ref))
    block = np.searchsorted(starts + sizes, tokens, side="right")
    depths = np.minimum(tokens + 1 - starts[block], (starts + sizes)[block] - tokens)
    return tokens + np.rint(np.interp(tokens, corners, shifts)).astype(int), depths.clip(0)


def _aligned(ref: Array, hyp: Array, sclite: bool) -> Array:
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
