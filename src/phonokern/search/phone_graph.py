"""Graphs whose arcs are phones: one transcript's, or a whole vocabulary's."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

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
    """Paths run from vertex 0 to the vertex `end`."""

    arcs: Array
    end: int


def transcript_graph(words: Sequence[Sequence[Variant]], pause: float | None = 0.0) -> PhoneGraph:
    """The words in turn, each by any of its variants; an arc's `word` is its index here.

    Silence may come before, between and after them at the log weight `pause`; None bars it.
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
    """Any words in any order, with common beginnings shared; and the word of each leaf."""
    leaves = sorted(
        (phones, word, probability)
        for word, variants in enumerate(words)
        for phones, probability in variants
    )
    arcs = [list(_pause(0, pause))]
    branches: dict[tuple[int, int], list[float]] = {}
    for leaf, (phones, word, probability) in enumerate(leaves):
        source, last = 0, len(phones) - 1
        for place, phone in enumerate(phones[:-1]):
            arc = branches.get((source, phone))
            if arc is None:
                arc = [source, len(arcs), phone, _position(place, last), NO_WORD, leaf, 0, 0, 0]
                branches[source, phone] = arc
                arcs.append(arc)
            arc[6] = leaf + 1
            source = int(arc[1])
        weight = math.log(probability)
        arcs.append([source, 0, phones[-1], _position(last, last), word, leaf, leaf + 1, weight, 0])
    leaf_words = np.array([word for _, word, _ in leaves], np.int32)
    return _graph([tuple(arc) for arc in arcs], 0), leaf_words


def phone_loop(phones: Sequence[int]) -> tuple[PhoneGraph, Array]:
    """A vocabulary of single phones, each sounding as it may anywhere in a word.

    Vertex 1 lies inside a word.
    """
    tree, leaf_words = vocabulary_tree([[((phone,), 1.0)] * 4 for phone in phones])
    arcs, positions = tree.arcs[1:], np.arange(len(leaf_words)) % 4
    arcs["tying_position"] = positions
    arcs["source"], arcs["target"] = positions & INITIAL == 0, positions & FINAL == 0
    return tree, leaf_words


def _graph(rows: Sequence[tuple[float, ...]], end: int) -> PhoneGraph:
    arcs = np.array(rows, ARC)
    arcs["tying_position"] = arcs["position"]
    return PhoneGraph(arcs, end)


def _position(place: int, last: int) -> int:
    return (INITIAL if place == 0 else 0) | (FINAL if place == last else 0)


def _pause(vertex: int, weight: float) -> tuple[float, ...]:
    # A loop, so that a long stretch of varied noise can pass through the model several times.
    return (vertex, vertex, SILENCE, ALONE, NO_WORD, 0, 0, weight, 0)
