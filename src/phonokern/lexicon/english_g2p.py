"""Pronunciations, with stress, for English words that CMUdict lacks.

This is a joint-sequence model (Bisani and Ney 2008): a Kneser-Ney n-gram over graphones, which are
letters paired with their phones. It reads from right to left, as suffixes decide the stress.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from phonokern.core.caches import cache_folder
from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.formats.model_file import read_model, write_model
from phonokern.lexicon.cmudict import cmudict_lines

_KIND = "English G2P 1"  # names the cache; change the number with the model
_ORDER, _BITS = 6, 10  # an n-gram is packed into one integer, and graphone 0 is the word's edge
_DISCOUNT = 0.9
_BEAM, _MOST_GUESSES, _LEAST_RELATIVE_PROBABILITY = 40, 3, 0.1
_WRONG_STRESS = 5.0  # the log penalty for each primary stress more or fewer than one
_MAX_LETTERS = 40

Entry = tuple[str, tuple[str, ...]]


def guess_english(word: str) -> list[tuple[str, ...]]:
    """Pronounce a word by a model of CMUdict, which is trained at first use and then cached.

    Parameters
    ----------
    word : str
        The word in lower case, without accents.

    Returns
    -------
    list of tuple of str
        Up to three pronunciations in ARPAbet, the likeliest first. Empty if the word is very long,
        or has a digit or a letter that English lacks.
    """
    return _cmudict_model().pronounce(word)


def cmudict_entries() -> list[Entry]:
    """Each of CMUdict's pronunciations with its word, but for abbreviations with full stops."""
    rows = (line.partition("#")[0].split() for line in cmudict_lines())
    entries = ((word.partition("(")[0], tuple(phones)) for word, *phones in rows)
    return [(word, phones) for word, phones in entries if phones and "." not in word]


@dataclass(frozen=True)
class JointSequenceModel:
    """An n-gram model of graphones.

    Attributes
    ----------
    graphones : list of str
        Each is a letter and then its phones, with spaces between those. The first is empty.
    ngrams : list of ndarray of int64
        For each order, the n-grams that were seen, packed and sorted.
    totals : list of ndarray of int32
        For each order, the running total of their counts, from 0.
    """

    graphones: list[str]
    ngrams: list[Array]
    totals: list[Array]

    @classmethod
    def train(cls, entries: Iterable[Entry]) -> Self:
        """Estimate the model from `entries`, each a word and its phones in ARPAbet."""
        words = _as_graphones(entries)
        commonest = Counter(one for word in words for one in word).most_common(2**_BITS - 1)
        graphones = ["", *(name for name, _ in commonest)]
        numbers = {name: number for number, name in enumerate(graphones)}
        padding = [""] * (_ORDER - 1)
        kept = (word for word in words if all(map(numbers.get, word)))
        text = np.array([numbers[one] for word in kept for one in (*padding, *word[::-1])] + [0])
        places = np.flatnonzero(text | np.roll(text, 1))  # every graphone, and each word's end
        packed = sum(text[places - back] << _BITS * back for back in range(_ORDER))
        seen, raw = np.unique(packed, return_counts=True)
        ngrams, counts = [seen], [raw]
        for order in range(_ORDER - 1, 0, -1):
            seen, shorter = np.unique(seen % (1 << _BITS * order), return_inverse=True)
            raw = np.bincount(shorter, raw).astype(np.int64)
            # Kneser-Ney counts the contexts of an n-gram, but one at a word's edge has only one.
            at_edge = seen >> _BITS * (order - 1) == 0
            ngrams.insert(0, seen)
            counts.insert(0, np.where(at_edge & (order > 1), raw, np.bincount(shorter)))
        return cls(graphones, ngrams, [np.r_[0, one.cumsum()].astype(np.int32) for one in counts])

    def pronounce(self, word: str) -> list[tuple[str, ...]]:
        """Search for the likeliest pronunciations of `word`; see `guess_english`."""
        letters = [letter for letter in word if letter.isalnum() or letter in self._by_letter]
        if not 0 < len(letters) <= _MAX_LETTERS or not self._by_letter.keys() >= set(letters):
            return []
        paths, scores = np.zeros((1, 0), np.int64), np.zeros(1)
        histories = np.zeros(1, np.int64)
        for letter in reversed(letters):
            choices = self._by_letter[letter]
            extended = scores[:, None] + self._log_probabilities(histories, choices)
            stresses = self._stresses[paths].sum(axis=1)[:, None] + self._stresses[choices]
            ranking = extended - _WRONG_STRESS * np.maximum(stresses - 1, 0)
            rows, columns = np.divmod(np.argsort(-ranking, axis=None)[:_BEAM], len(choices))
            paths, scores = (
                np.column_stack([choices[columns], paths[rows]]),
                extended[rows, columns],
            )
            histories = (histories[rows] << _BITS | paths[:, 0]) % (1 << _BITS * (_ORDER - 1))
        scores += self._log_probabilities(histories, np.zeros(1, np.int64))[:, 0]
        scores -= _WRONG_STRESS * np.abs(self._stresses[paths].sum(axis=1) - 1)
        found: Counter[tuple[str, ...]] = Counter()
        for path, weight in zip(paths.tolist(), np.exp(scores - scores.max()), strict=True):
            found[tuple(p for one in path for p in self.graphones[one][1:].split())] += weight
        best = found.most_common(_MOST_GUESSES)
        least = _LEAST_RELATIVE_PROBABILITY * best[0][1]
        return [phones for phones, weight in best if phones and weight >= least]

    def _log_probabilities(self, histories: Array, choices: Array) -> Array:
        probabilities = np.full((len(histories), len(choices)), 1 / len(self.graphones))
        for length, (ngrams, totals) in enumerate(zip(self.ngrams, self.totals, strict=True)):
            context = (histories[:, None] % (1 << _BITS * length)) << _BITS
            first, end = ngrams.searchsorted(context), ngrams.searchsorted(context + (1 << _BITS))
            place = np.minimum(ngrams.searchsorted(context | choices), len(ngrams) - 1)
            seen = ngrams[place] == context | choices
            own = seen * (totals[place + 1] - totals[place] - _DISCOUNT)
            mass = own + _DISCOUNT * (end - first) * probabilities
            np.divide(mass, totals[end] - totals[first], out=probabilities, where=end > first)
        return np.log(probabilities)

    @cached_property
    def _by_letter(self) -> dict[str, Array]:
        letters = np.array([name[:1] for name in self.graphones])
        return {
            letter: np.flatnonzero(letters == letter) for letter in set(letters.tolist()) - {""}
        }

    @cached_property
    def _stresses(self) -> Array:
        return np.array([name[1:].count("1") for name in self.graphones])


def _as_graphones(entries: Iterable[Entry]) -> list[Sequence[str]]:
    from phonokern.lexicon.g2p import phones_per_letter  # Numba is slow to import

    usable = [e for e in entries if len(e[1]) <= 2 * len(e[0]) <= 2 * _MAX_LETTERS]
    unstressed = [(word, tuple(phone[:2] for phone in phones)) for word, phones in usable]
    text = "".join(word for word, _ in usable)
    ends = phones_per_letter(unstressed, np.array(list(map(ord, text)))).cumsum().tolist()
    phones = [phone for _, own in usable for phone in own]
    spans = zip(text, [0, *ends], ends, strict=False)
    graphones = iter([letter + " ".join(phones[first:end]) for letter, first, end in spans])
    return [[next(graphones) for _ in word] for word, _ in usable]


@cache
def _cmudict_model() -> JointSequenceModel:
    digest = hashlib.sha256("".join([_KIND, *cmudict_lines()]).encode()).hexdigest()
    path, orders = cache_folder() / f"english-{digest[:16]}.g2p", range(_ORDER)
    with suppress(FileError, KeyError):  # absent or damaged: train it again
        metadata, arrays = read_model(path, _KIND)
        ngrams, totals = ([arrays[f"{name}{n}"] for n in orders] for name in ("ngrams", "totals"))
        return JointSequenceModel(metadata["graphones"], ngrams, totals)
    model = JointSequenceModel.train(cmudict_entries())
    arrays = {f"ngrams{n}": model.ngrams[n] for n in orders}
    arrays |= {f"totals{n}": model.totals[n] for n in orders}
    with suppress(FileError, OSError):  # without a cache the next run is slower, no more
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_model(path, _KIND, {"graphones": model.graphones}, arrays)
    return model
