"""Pronunciations for words that a dictionary lacks, by analogy with those that it has."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.formats.records import Lexicon

_MOST_ENTRIES, _LONGEST = 20_000, 40
_NEIGHBOURS = (0, 1, -1, 2, -2, 3, -3, 4)  # of a letter, from the most telling to the least
_ROUNDS = 4
_TIES = "\u0361\u035c"


def letters(word: str) -> tuple[str, ...]:
    """A word's letters as phones, each with its diacritics; none if it holds a number."""
    found: list[str] = []
    for sign in unicodedata.normalize("NFC", word):
        category = unicodedata.category(sign)
        modifies = category in ("Mn", "Me") or (category == "Lm" and sign not in "ʻˈˌ")
        if category[0] == "N":
            return ()
        if found and (modifies or found[-1][-1] in _TIES):
            found[-1] += sign
        elif category[0] in "LM" and sign not in "ˈˌ":
            found.append(sign)
    return tuple(found)


class G2P:
    """Learns from the folded dictionary only when it is first asked."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    def pronounce(self, word: str) -> tuple[str, ...]:
        """The phones of a folded word; none where nothing in the dictionary helps."""
        if self.is_graphemic or not letters(word):
            return letters(word)
        return self._analogy.phones(word) if len(word) <= _LONGEST else ()

    @cached_property
    def is_graphemic(self) -> bool:
        """Whether the dictionary mostly has letters as its phones, or is empty."""
        sample = self._entries[:: len(self._entries) // 200 + 1]
        return sum(letters(word) == phones for word, phones in sample) >= 0.7 * len(sample)

    @cached_property
    def _entries(self) -> list[tuple[str, tuple[str, ...]]]:
        words = sorted(self._lexicon)[:: len(self._lexicon) // _MOST_ENTRIES + 1]
        return [(word, self._lexicon[word][0].phones) for word in words]

    @cached_property
    def _analogy(self) -> "_Analogy":
        return _Analogy([e for e in self._entries if len(e[1]) <= 2 * len(e[0]) <= 2 * _LONGEST])


class _Analogy:
    """Each letter sounds as it most often does among the most neighbours that are the same."""

    def __init__(self, entries: Sequence[tuple[str, tuple[str, ...]]]) -> None:
        self._said = [phone for _, phones in entries for phone in phones]
        self._text = _codes([word for word, _ in entries])
        self._taken = np.zeros(len(self._text), np.int64)  # the phones that each letter spells
        self._places: dict[int, Array] = {}
        if entries:
            self._taken[self._text > 0] = _phones_per_letter(entries, self._text[self._text > 0])
        self._firsts = self._taken.cumsum() - self._taken

    def phones(self, word: str) -> tuple[str, ...]:
        text, found = _codes([word]), list[str]()
        for place in np.flatnonzero(text):
            alike = self._occurrences(int(text[place]))
            if not len(alike) and chr(text[place]).isalpha():  # try é as e
                bare = unicodedata.normalize("NFD", chr(text[place]))[0]
                if not len(alike := self._occurrences(ord(bare))):
                    return ()
            for offset in _NEIGHBOURS[1:]:
                if len(closer := alike[self._text[alike + offset] == text[place + offset]]):
                    alike = closer
                elif abs(offset) > 1:
                    break
            alike = alike[:: len(alike) // 50 + 1]
            spans = zip(self._firsts[alike].tolist(), self._taken[alike].tolist(), strict=True)
            sounds = Counter(tuple(self._said[first : first + n]) for first, n in spans)
            found += sounds.most_common(1)[0][0] if sounds else ()
        return tuple(found)

    def _occurrences(self, letter: int) -> Array:
        if letter not in self._places:
            self._places[letter] = np.flatnonzero(self._text == letter)
        return self._places[letter]


def _codes(words: Sequence[str]) -> Array:
    """The words' code points, with zeros around each."""
    gap = "\0" * max(_NEIGHBOURS)
    joined = gap.join(["", *(word.replace("\0", " ") for word in words), ""])
    return np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)


def _phones_per_letter(entries: Sequence[tuple[str, tuple[str, ...]]], text: Array) -> Array:
    """Match each letter with none, one or two phones, and learn which go together, in turn."""
    spelt = np.unique(text, return_inverse=True)[1]
    numbers: dict[str, int] = {}
    said = np.array([numbers.setdefault(p, len(numbers) + 1) for _, ps in entries for p in ps])
    sizes = np.array([(len(word), len(phones)) for word, phones in entries])
    # At first a letter goes with the phone that lies as far through the word. Column 0 is none.
    owner = np.repeat(np.arange(len(sizes)), sizes[:, 0])
    starts, own = (sizes.cumsum(axis=0) - sizes)[owner], sizes[owner]
    through = (np.arange(len(spelt)) - starts[:, 0] + 0.5) / own[:, 0]
    counts = np.zeros((spelt.max() + 1, len(numbers) + 1))
    np.add.at(counts, (spelt, said[starts[:, 1] + (through * own[:, 1]).astype(int)]), 1)
    counts[:, 0] = 0.1 * counts.sum(axis=1)
    for _ in range(_ROUNDS):
        counts += 0.01
        taken = _match(spelt, said, sizes, np.log(counts / counts.sum(axis=1, keepdims=True)))
        counts[:] = 0
        np.add.at(counts, (np.repeat(spelt, taken), said), 1)
        np.add.at(counts, (spelt[taken == 0], 0), 1)
    return np.asarray(taken)


@compiled
def _match(spelt: Array, said: Array, sizes: Array, logs: Array) -> Array:
    taken = np.empty(len(spelt), np.int64)
    best = np.full((_LONGEST + 1, 2 * _LONGEST + 1), -np.inf)
    choices = np.zeros(best.shape, np.int64)
    best[0, 0] = first_letter = first_phone = 0
    for entry in range(len(sizes)):
        length, phones = sizes[entry, 0], sizes[entry, 1]
        for i in range(length):
            chances = logs[spelt[first_letter + i]]
            for j in range(phones + 1):
                top, choice, sounded = best[i, j] + chances[0], 0, 0.0
                for count in range(1, min(j, 2) + 1):
                    sounded += chances[said[first_phone + j - count]] - (count - 1)
                    if best[i, j - count] + sounded > top:
                        top, choice = best[i, j - count] + sounded, count
                best[i + 1, j], choices[i + 1, j] = top, choice
        left = phones
        for i in range(length, 0, -1):
            taken[first_letter + i - 1] = choices[i, left]
            left -= choices[i, left]
        first_letter, first_phone = first_letter + length, first_phone + phones
    return taken
