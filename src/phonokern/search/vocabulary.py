"""A model's phones and a dictionary together: from words as typed to numbered phones."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice, product
from math import prod
from typing import NamedTuple

from phonokern.corpus.words import Speller, Word, fold, is_silence
from phonokern.formats.records import Lexicon
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.phone_graph import PhoneGraph, Variant, transcript_graph

RESERVED_PHONES = ("sil", "spn")  # the labels of SILENCE and FILLER
_MOST_VARIANTS = 16  # of a word made of several entries


class Script(NamedTuple):
    """A transcript, ready to be aligned. The graph's word numbers index `words`."""

    words: list[Word]
    graph: PhoneGraph


class Vocabulary:
    """Numbers phones as the model does. One that the model lacks is appended, with a stand-in."""

    def __init__(self, phones: Sequence[str], lexicon: Lexicon) -> None:
        self.phones, self.lexicon, self.speller = list(phones), lexicon, Speller(lexicon)
        self.stand_ins: list[int] = []
        self._known = len(phones)
        self._numbers = {label: number for number, label in enumerate(phones)}

    def number(self, label: str) -> int:
        if label not in self._numbers:
            if is_silence(label):
                return SILENCE
            if label.lower() == RESERVED_PHONES[FILLER]:
                return FILLER
            self.stand_ins.append(_most_alike(label, self.phones[: self._known]))
            self._numbers[label] = len(self.phones)
            self.phones.append(label)
        return self._numbers[label]

    def variants(self, keys: Sequence[str]) -> list[Variant]:
        """The ways to say these dictionary entries in turn, as one word."""
        choices = islice(product(*(self.lexicon[key] for key in keys)), _MOST_VARIANTS)
        return [
            (
                tuple(self.number(label) for part in parts for label in part.phones),
                max(prod(part.probability for part in parts), 1e-10),
            )
            for parts in choices
        ]

    def script(self, text: str) -> Script:
        words = self.speller.words(text)
        unknown: list[Variant] = [((FILLER,), 1.0)]
        variants = [self.variants(word.keys) if word.keys else unknown for word in words]
        return Script(words, transcript_graph(variants))


def tokens(words: Sequence[Word]) -> list[str]:
    """The words as a language model counts them."""
    return [key for word in words for key in word.keys or (fold(word.spelling),)]


def _most_alike(label: str, phones: Sequence[str]) -> int:
    """A phone with the same letters but for stress and diacritics, or else the filler."""

    def bare(phone: str) -> str:
        letters = (
            c for c in unicodedata.normalize("NFD", phone) if unicodedata.category(c) != "Lm"
        )
        return re.sub(r"[\W\d_]", "", "".join(letters)).lower()

    alike = [n for n, phone in enumerate(phones) if n > FILLER and bare(phone) == bare(label) != ""]
    return min(alike, key=lambda number: len(phones[number]), default=FILLER)
