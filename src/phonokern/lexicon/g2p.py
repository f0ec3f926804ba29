"""Grapheme-to-phoneme conversion (G2P) for words that a dictionary lacks, learnt from the rest."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array
from phonokern.formats.records import Lexicon
from phonokern.lexicon.letters import letters

_MAX_ENTRIES, _MAX_LETTERS = 20_000, 40
_CONTEXT_OFFSETS = (0, 1, -1, 2, -2, 3, -3, 4)  # from a letter, most informative first
_EM_ITERATIONS = 4


class G2P:
    """A grapheme-to-phoneme model, which is trained on a dictionary when it is first used.

    Parameters
    ----------
    lexicon : Lexicon
        A dictionary from `fold_lexicon`.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    def pronounce(self, word: str) -> tuple[str, ...]:
        """Predict a word's pronunciation.

        Parameters
        ----------
        word : str
            The word, normalised by `fold`.

        Returns
        -------
        tuple of str
            Its phones. Empty if the word is very long, or holds a number or a letter that the
            dictionary never uses.
        """
        if len(word) > _MAX_LETTERS or not letters(word) or any(map(str.isnumeric, word)):
            return ()
        return self._context_model.phones(word)

    @cached_property
    def _entries(self) -> list[tuple[str, tuple[str, ...]]]:
        words = sorted(self._lexicon)[:: len(self._lexicon) // _MAX_ENTRIES + 1]
        return [(word, self._lexicon[word][0].phones) for word in words]

    @cached_property
    def _context_model(self) -> "_ContextModel":
        return _ContextModel(
            [e for e in self._entries if len(e[1]) <= 2 * len(e[0]) <= 2 * _MAX_LETTERS]
        )


class _ContextModel:
    """Pronunciation by analogy with the dictionary's words, whose letters are aligned to phones.

    For each letter of a new word, it finds the occurrences of that letter that share the widest
    context, and takes the phones that they most often have.
    """

    def __init__(self, entries: Sequence[tuple[str, tuple[str, ...]]]) -> None:
        self._phones = [phone for _, phones in entries for phone in phones]
        self._text = _code_points([word for word, _ in entries])
        self._phone_counts = np.zeros(len(self._text), np.int64)  # phones per letter
        self._positions: dict[int, Array] = {}
        if entries:
            self._phone_counts[self._text > 0] = phones_per_letter(
                entries, self._text[self._text > 0]
            )
        self._first_phones = self._phone_counts.cumsum() - self._phone_counts

    def phones(self, word: str) -> tuple[str, ...]:
        text, found = _code_points([word]), list[str]()
        for position in np.flatnonzero(text):
            matches = self._occurrences(int(text[position]))
            if not len(matches) and chr(text[position]).isalpha():  # try é as e
                bare = unicodedata.normalize("NFD", chr(text[position]))[0]
                if not len(matches := self._occurrences(ord(bare))):
                    return ()
            for offset in _CONTEXT_OFFSETS[1:]:
                narrower = matches[self._text[matches + offset] == text[position + offset]]
                if len(narrower):
                    matches = narrower
                elif abs(offset) > 1:
                    break
            matches = matches[:: len(matches) // 50 + 1]
            firsts, counts = self._first_phones[matches], self._phone_counts[matches]
            spans = zip(firsts.tolist(), counts.tolist(), strict=True)
            votes = Counter(tuple(self._phones[first : first + n]) for first, n in spans)
            found += votes.most_common(1)[0][0] if votes else ()
        return tuple(found)

    def _occurrences(self, letter: int) -> Array:
        if letter not in self._positions:
            self._positions[letter] = np.flatnonzero(self._text == letter)
        return self._positions[letter]


def _code_points(words: Sequence[str]) -> Array:
    """The words' code points, with zeros around each."""
    gap = "\0" * max(_CONTEXT_OFFSETS)
    joined = gap.join(["", *(word.replace("\0", " ") for word in words), ""])
    return np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)


def phones_per_letter(entries: Sequence[tuple[str, tuple[str, ...]]], text: Array) -> Array:
    """Align each letter to 0, 1 or 2 phones, by Viterbi training of P(phone | letter).

    Parameters
    ----------
    entries : sequence of tuple
        Words of up to 40 letters, each with at most twice as many phones.
    text : ndarray of shape (n_letters,)
        The code points of all the words in a row.

    Returns
    -------
    ndarray of shape (n_letters,)
        The number of phones that each letter has.
    """
    letter_ids = np.unique(text, return_inverse=True)[1]
    numbers: dict[str, int] = {}
    phone_ids = np.array([numbers.setdefault(p, len(numbers) + 1) for _, ps in entries for p in ps])
    sizes = np.array([(len(word), len(phones)) for word, phones in entries])
    # Flat start: pair each letter with the phone at the same relative position in its word.
    # Column 0 of the counts stands for a silent letter.
    owner = np.repeat(np.arange(len(sizes)), sizes[:, 0])
    starts, own = (sizes.cumsum(axis=0) - sizes)[owner], sizes[owner]
    relative_position = (np.arange(len(letter_ids)) - starts[:, 0] + 0.5) / own[:, 0]
    counts = np.zeros((letter_ids.max() + 1, len(numbers) + 1))
    paired = phone_ids[starts[:, 1] + (relative_position * own[:, 1]).astype(int)]
    np.add.at(counts, (letter_ids, paired), 1)
    counts[:, 0] = 0.1 * counts.sum(axis=1)
    for _ in range(_EM_ITERATIONS):
        counts += 0.01
        log_probs = np.log(counts / counts.sum(axis=1, keepdims=True))
        phone_counts = _viterbi_align(letter_ids, phone_ids, sizes, log_probs)
        counts[:] = 0
        np.add.at(counts, (np.repeat(letter_ids, phone_counts), phone_ids), 1)
        np.add.at(counts, (letter_ids[phone_counts == 0], 0), 1)
    return np.asarray(phone_counts)


@compiled
def _viterbi_align(letter_ids: Array, phone_ids: Array, sizes: Array, log_probs: Array) -> Array:
    """The number of phones that each letter has in its word's best alignment."""
    phone_counts = np.empty(len(letter_ids), np.int64)
    best = np.full((_MAX_LETTERS + 1, 2 * _MAX_LETTERS + 1), -np.inf)
    backpointers = np.zeros(best.shape, np.int64)
    best[0, 0] = first_letter = first_phone = 0
    for entry in range(len(sizes)):
        length, phones = sizes[entry, 0], sizes[entry, 1]
        for i in range(length):
            letter_log_probs = log_probs[letter_ids[first_letter + i]]
            for j in range(phones + 1):
                top, choice, emitted = best[i, j] + letter_log_probs[0], 0, 0.0
                for count in range(1, min(j, 2) + 1):
                    emitted += letter_log_probs[phone_ids[first_phone + j - count]] - (count - 1)
                    if best[i, j - count] + emitted > top:
                        top, choice = best[i, j - count] + emitted, count
                best[i + 1, j], backpointers[i + 1, j] = top, choice
        left = phones
        for i in range(length, 0, -1):
            phone_counts[first_letter + i - 1] = backpointers[i, left]
            left -= backpointers[i, left]
        first_letter, first_phone = first_letter + length, first_phone + phones
    return phone_counts
