"""Ties context-dependent states by decision trees, with questions learned from the data."""

import heapq
from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.core.types import Array
from phonokern.search.hmm import (
    ALONE,
    FILLER,
    FINAL,
    INITIAL,
    INNER,
    LEFT,
    PHONE,
    POSITION,
    RIGHT,
    STATE_INDEX,
    Hmm,
    Topology,
    Tying,
)
from phonokern.stats.lda import row_sums

_FEWEST_FRAMES = 60  # on each side of a split
_POSITION_SETS = ([INITIAL, ALONE], [FINAL, ALONE], [INNER], [INITIAL], [FINAL], [ALONE])
_KEY_SHAPE = (1 << 15, 1 << 15, 4, 1 << 15, 8)


@dataclass(frozen=True)
class ContextStats:
    """Sufficient statistics of one Gaussian for each context seen. They add up with `+`.

    Attributes
    ----------
    keys : ndarray of shape (contexts,)
        Each context, packed into one integer, in rising order.
    sums : ndarray of shape (contexts, 2d + 1)
        The sums of x, x² and 1 over its frames.
    """

    keys: Array
    sums: Array

    @classmethod
    def of(cls, frames: Array, contexts: Array) -> Self:
        """Accumulate one block of frames.

        Parameters
        ----------
        frames : ndarray of shape (n, d)
            The features.
        contexts : ndarray of shape (n, 5)
            Each frame's context; see `search.hmm`.

        Returns
        -------
        ContextStats
            The block's statistics.
        """
        moments = np.column_stack([frames, frames**2, np.ones(len(frames), np.float32)])
        return cls._merged(np.ravel_multi_index(tuple(contexts.T), _KEY_SHAPE), moments)

    @classmethod
    def _merged(cls, keys: Array, rows: Array) -> Self:
        distinct, places = np.unique(keys, return_inverse=True)
        return cls(distinct, row_sums(rows, places, len(distinct)).astype(np.float32))

    def __add__(self, other: Self) -> Self:
        return self._merged(np.append(self.keys, other.keys), np.vstack([self.sums, other.sums]))


def tie_states(statistics: ContextStats, phone_count: int, topology: Topology, most: int) -> Hmm:
    """Grow a tree for each state of each phone, always splitting where the likelihood gains most.

    Silence and the filler ignore context.

    Parameters
    ----------
    statistics : ContextStats
        Those of the aligned training speech.
    phone_count : int
        The number of phones, with silence and the filler.
    topology : Topology
        The shape of each phone's HMM.
    most : int
        Splitting stops at this many tied states, or earlier if no split gains enough.

    Returns
    -------
    Hmm
        The tied states, with default self-loop probabilities.
    """
    contexts = np.column_stack(np.unravel_index(statistics.keys, _KEY_SHAPE))
    splitter = _Splitter(contexts, statistics.sums, phone_count, topology.states_per_phone)
    roots = np.empty((phone_count, topology.states_per_phone), np.int32)
    nodes: list[Array] = []
    # A leaf is the array and place that link to it, its phone, and its rows of `contexts`.
    leaves: list[tuple[Array, int, int, Array]] = []
    queue: list[tuple[float, int, int, int]] = []

    def add(number: int, holder: Array, place: int, phone: int, rows: Array) -> None:
        leaves[number : number + 1] = [(holder, place, phone, rows)]
        holder[place] = ~number
        gain, column, question = splitter.best(rows) if phone > FILLER else (0.0, 0, 0)
        if gain > splitter.least_gain:
            heapq.heappush(queue, (-gain, number, column, question))

    for phone, state_index in np.ndindex(roots.shape):
        rows = np.flatnonzero(
            (contexts[:, PHONE] == phone) & (contexts[:, STATE_INDEX] == state_index)
        )
        add(len(leaves), roots[phone], state_index, phone, rows)
    while queue and len(leaves) < most:
        _, number, column, question = heapq.heappop(queue)
        holder, place, phone, rows = leaves[number]
        holder[place] = len(nodes)
        nodes.append(np.array([column, question, 0, 0], np.int32))
        yes = splitter.questions[question, contexts[rows, column]]
        add(number, nodes[-1], 2, phone, rows[yes])
        add(len(leaves), nodes[-1], 3, phone, rows[~yes])
    tying = Tying(roots, np.array(nodes, np.int32).reshape(-1, 4), splitter.questions)
    phones = np.array([phone for _, _, phone, _ in leaves], np.int32)
    return Hmm(topology, tying, phones, np.full(len(leaves), 0.7, np.float32))


class _Splitter:
    """Finds the question that best divides a set of contexts."""

    def __init__(
        self, contexts: Array, sums: Array, phone_count: int, states_per_phone: int
    ) -> None:
        self.contexts, self.sums = contexts, sums
        self.floor = 0.02 * _variance(sums.sum(axis=0, dtype=np.float64), 1e-6)
        # A random split of correlated frames gains about this much log likelihood.
        self.least_gain = 2.0 * sums.shape[1]
        groups = row_sums(
            sums,
            contexts[:, PHONE] * states_per_phone + contexts[:, STATE_INDEX],
            phone_count * states_per_phone,
        )
        groups = groups.reshape(phone_count, states_per_phone, -1)
        # Left neighbours are also clustered by their last state, and right ones by their first.
        views = (groups, groups[:, -1:], groups[:, :1])
        whole, tails, heads = (self._clusters(view) for view in views)
        asked = {LEFT: whole + tails, RIGHT: whole + heads, POSITION: list(_POSITION_SETS)}
        sets = sorted({tuple(members) for family in asked.values() for members in family})
        self.questions = np.zeros((len(sets), max(phone_count, 4)), np.bool_)
        for number, members in enumerate(sets):
            self.questions[number, members] = True
        numbers = {members: number for number, members in enumerate(sets)}
        self.asked = {c: np.unique([numbers[tuple(m)] for m in asked[c]]) for c in asked}
        self.masks = {c: self.questions[self.asked[c]].astype(np.float64) for c in asked}

    def _likelihood(self, sums: Array) -> Array:
        spread = np.log(_variance(sums, self.floor), dtype=np.float32).sum(axis=-1, dtype=float)
        return -0.5 * sums[..., -1] * spread

    def _clusters(self, phones: Array) -> list[list[int]]:
        """Every set that arises as the most alike phones are merged, bottom up."""
        # Give each phone the same weight, or rare ones would merge first whatever their sound.
        phones = phones / np.maximum(phones[..., -1:], 1)
        sums, members = phones.copy(), [[phone] for phone in range(len(phones))]
        found, alive = list(members), phones[..., -1].sum(axis=1) > 0

        def losses(one: int) -> Array:
            apart = self._likelihood(sums) + self._likelihood(sums[one])
            loss = (apart - self._likelihood(sums + sums[one])).sum(axis=1)
            return np.where(alive & alive[one] & (np.arange(len(sums)) != one), loss, np.inf)

        table = np.array([losses(one) for one in range(len(sums))])
        while alive.sum() > 2:
            kept, gone = np.unravel_index(table.argmin(), table.shape)
            sums[kept] += sums[gone]
            members[kept], alive[gone] = sorted(members[kept] + members[gone]), False
            found.append(members[kept])
            table[gone] = table[:, gone] = np.inf
            table[kept] = table[:, kept] = losses(int(kept))
        return found

    def best(self, rows: Array) -> tuple[float, int, int]:
        """The gain in log likelihood, the column and the question."""
        sums, found = self.sums[rows], (0.0, 0, 0)
        total = sums.sum(axis=0, dtype=np.float64)
        if total[-1] < 2 * _FEWEST_FRAMES:
            return found
        before = self._likelihood(total)
        for column, masks in self.masks.items():
            yes = masks @ row_sums(sums, self.contexts[rows, column], masks.shape[1])
            fair = np.flatnonzero(np.minimum(yes[:, -1], total[-1] - yes[:, -1]) >= _FEWEST_FRAMES)
            if len(fair):
                gains = self._likelihood(yes[fair]) + self._likelihood(total - yes[fair]) - before
                question = int(self.asked[column][fair[gains.argmax()]])
                found = max(found, (float(gains.max()), column, question))
        return found


def _variance(sums: Array, floor: Array | float) -> Array:
    size, counts = sums.shape[-1] // 2, np.maximum(sums[..., -1:], 1e-9)
    return np.maximum(sums[..., size:-1] / counts - (sums[..., :size] / counts) ** 2, floor)
