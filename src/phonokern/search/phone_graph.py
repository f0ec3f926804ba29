"""Graphs whose arcs are phones: one transcript's, or a whole vocabulary's."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.search.hmm import ALONE, FINAL, INITIAL, SILENCE

# One pronunciation of a word: phone numbers, and its probability.
Variant: TypeAlias = tuple[tuple[int, ...], float]

NO_WORD = -1
ARC = np.dtype(
    [
        ("source", np.int32),
        ("target", np.int32),
        ("phone", np.int32),
        ("position", np.int32),
        ("word", np.int32),  # set on a word's last arc
        ("low", np.int32),  # in a vocabulary tree, the arc leads to the leaves low..high-1
        ("high", np.int32),
        ("weight", np.float32),  # natural log
        ("tying_position", np.int32),  # the position that the tree sees; see `phone_loop`
    ]
)


class PhoneGraph(NamedTuple):
    """A graph with a phone on each arc.

    Attributes
    ----------
    arcs : ndarray of ARC
        The arcs.
    end : int
        The vertex at which paths end. They start at vertex 0.
    """

    arcs: Array
    end: int


def transcript_graph(words: Sequence[Sequence[Variant]], pause: float | None = 0.0) -> PhoneGraph:
    """Build the graph of some words in order, with optional silence around each.

    Parameters
    ----------
    words : sequence of sequence of Variant
        Each word's pronunciations.
    pause : float or None
        The log weight of a silence. None allows no silence.

    Returns
    -------
    PhoneGraph
        The last arc of each pronunciation holds its word's index in `words`.
    """
    arcs: list[tuple[float, ...]] = []
    spare = len(words) + 1  # vertex i lies before word i
    for index, variants in enumerate(words):
        for phones, probability in variants:
            source, last = index, len(phones) - 1
            for place, phone in enumerate(phones):
                target = index + 1 if place == last else spare + place
                word = index if place == last else NO_WORD
                weight = 0.0 if place else math.log(probability)
                arcs.append((source, target, phone, _position(place, last), word, 0, 0, weight, 0))
                source = target
            spare += last
    if pause is not None:
        arcs += [_pause(vertex, pause) for vertex in range(len(words) + 1)]
    return _graph(arcs, len(words))


def vocabulary_tree(
    words: Sequence[Sequence[Variant]], pause: float = 0.0
) -> tuple[PhoneGraph, Array]:
    """Build the prefix tree of a vocabulary, looped so that any word may follow any other.

    Parameters
    ----------
    words : sequence of sequence of Variant
        Each word's pronunciations.
    pause : float
        The log weight of a silence between words.

    Returns
    -------
    tree : PhoneGraph
        It has a leaf for each pronunciation, and starts and ends at vertex 0.
    leaf_words : ndarray of shape (leaves,)
        Each leaf's index in `words`.
    """
    leaves = sorted(
        (phones, word, probability)
        for word, variants in enumerate(words)
        for phones, probability in variants
    )
    spoken, leaf_words, probabilities = zip(*leaves, strict=True)
    bounds = np.cumsum([0, *map(len, spoken)], dtype=np.int64)
    arcs = np.zeros(bounds[-1] + 1, ARC)
    arcs[0] = _pause(0, pause)
    arcs = arcs[: _prefix_tree(np.fromiter(chain.from_iterable(spoken), np.int64), bounds, arcs)]
    ends = arcs["word"] != NO_WORD
    arcs["word"][ends], arcs["weight"][ends] = leaf_words, np.log(probabilities)
    return _graph(arcs, 0), np.array(leaf_words, np.int32)


@compiled
def _prefix_tree(phones: Array, bounds: Array, arcs: Array) -> int:
    """Add sorted pronunciations to `arcs` after the first, and return how many arcs are in use."""
    used = 1
    branches = np.zeros(len(phones), np.int64)  # the latest arc at each depth
    for leaf in range(len(bounds) - 1):
        source, last = 0, bounds[leaf + 1] - bounds[leaf] - 1
        for place in range(last + 1):
            phone, arc = phones[bounds[leaf] + place], arcs[branches[place]]
            if place == last or not branches[place] or arc.source != source or arc.phone != phone:
                arc = arcs[used]
                arc.source, arc.phone, arc.low = source, phone, leaf
                arc.position = INITIAL * (place == 0) + FINAL * (place == last)
                if place < last:
                    arc.target, arc.word, branches[place] = used, NO_WORD, used
                used += 1
            arc.high, source = leaf + 1, arc.target
    return used


def phone_loop(phones: Sequence[int]) -> tuple[PhoneGraph, Array]:
    """Build a vocabulary of single phones, for phone recognition.

    Tied states depend on the position in the word, so each phone has an arc for all four positions.
    Vertex 0 lies between words, and vertex 1 inside one.

    Parameters
    ----------
    phones : sequence of int
        The phones' numbers.

    Returns
    -------
    loop : PhoneGraph
        The graph.
    leaf_words : ndarray of shape (4 * len(phones),)
        Each leaf's index in `phones`.
    """
    tree, leaf_words = vocabulary_tree([[((phone,), 1.0)] * 4 for phone in phones])
    arcs, positions = tree.arcs[1:], np.arange(len(leaf_words)) % 4
    arcs["tying_position"] = positions
    arcs["source"], arcs["target"] = positions & INITIAL == 0, positions & FINAL == 0
    return tree, leaf_words


def _graph(rows: Sequence[tuple[float, ...]] | Array, end: int) -> PhoneGraph:
    arcs = np.array(rows, ARC)
    arcs["tying_position"] = arcs["position"]
    return PhoneGraph(arcs, end)


def _position(place: int, last: int) -> int:
    return (INITIAL if place == 0 else 0) | (FINAL if place == last else 0)


def _pause(vertex: int, weight: float) -> tuple[float, ...]:
    # A loop, so that a long stretch of varied noise can pass through the model several times.
    return (vertex, vertex, SILENCE, ALONE, NO_WORD, 0, 0, weight, 0)
