"""Interpolated modified Kneser-Ney n-grams (Chen and Goodman, 1998), stored in back-off form."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import PhonokernError
from phonokern.core.types import Array
from phonokern.formats.records import NgramModel, Ngrams

SENTENCE_START, SENTENCE_END, UNKNOWN = "<s>", "</s>", "<unk>"

_START, _END = 0, 1  # their places in the vocabulary
_NEVER = -99.0  # ARPA's log probability of zero
# For counts of 0, 1, 2 and more, where a text is too small or too repetitive to estimate them.
_PLAIN_DISCOUNTS = np.array([0.0, 0.7, 1.1, 1.5])
_FEWEST_PER_COUNT = 10


class _Level(NamedTuple):
    """The distinct n-grams of one order, sorted, with their links to the order below."""

    words: Array  # (count, n)
    counts: Array
    history: Array  # the n-gram less its last word
    shorter: Array  # the n-gram less its first word


def estimate_ngrams(
    sentences: Iterable[Sequence[str]], order: int = 3, vocabulary: Iterable[str] = ()
) -> NgramModel:
    """Smooth the n-grams of `sentences`. Words that only `vocabulary` has get some mass too.

    The model has fewer orders than asked for if no sentence is long enough to fill them.
    """
    if order < 1:
        raise PhonokernError(f"the order of an n-gram must be at least 1, not {order}")
    words, tokens = _numbered(sentences, vocabulary)
    levels = _count(tokens, len(words), order)

    probabilities, backoffs = [], []
    below = np.array([1 / (len(words) - 1)])  # uniform over every word but <s>
    for level, above in zip(levels, [*levels[1:], None], strict=True):
        counts = _adjusted_counts(level, above)
        taken = _discounts(counts)[np.minimum(counts, 3)]
        totals = np.bincount(level.history, counts, len(below))
        freed = np.bincount(level.history, taken, len(below))
        backoff = np.divide(freed, totals, out=np.ones(len(below)), where=totals > 0)
        own = (counts - taken) / np.maximum(totals, 1)[level.history]
        below = own + backoff[level.history] * below[level.shorter]
        probabilities.append(below)
        backoffs.append(backoff)

    orders = [
        Ngrams(level.words, _log10(probability), _log10(backoff))
        for level, probability, backoff in zip(
            levels, probabilities, [*backoffs[1:], np.ones(len(below))], strict=True
        )
    ]
    orders[0].log10[_START] = _NEVER
    return NgramModel(words, orders)


def with_words(model: NgramModel, words: Iterable[str]) -> NgramModel:
    """Each word that the model lacks becomes a unigram, no likelier than the rarest it has."""
    known, (unigrams, *longer) = set(model.vocabulary), model.orders
    if not (new := [word for word in words if word not in known]):
        return model
    vocabulary = [*model.vocabulary, *new]
    rarest = unigrams.log10[unigrams.log10 > _NEVER].min(initial=-np.log10(len(vocabulary)))
    unigrams = Ngrams(
        np.arange(len(vocabulary), dtype=np.int32)[:, None],
        np.pad(unigrams.log10, (0, len(new)), constant_values=rarest),
        np.pad(unigrams.backoff, (0, len(new))),
    )
    return NgramModel(vocabulary, [unigrams, *longer])


def _numbered(
    sentences: Iterable[Sequence[str]], vocabulary: Iterable[str]
) -> tuple[list[str], Array]:
    """The sorted vocabulary, and all sentences as one run of its indices, marks included."""
    marks = (SENTENCE_START, SENTENCE_END)
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    for word in (*marks, *vocabulary):
        numbers[word]
    tokens = array("i")
    for sentence in sentences:
        tokens.append(_START)
        tokens.extend([numbers[word] for word in sentence if word not in marks])
        tokens.append(_END)
    words = [*marks, *sorted(numbers.keys() - marks)]
    ranks = np.argsort([numbers[word] for word in words]).astype(np.int32)
    return words, ranks[np.asarray(tokens, dtype=np.int32)]


def _count(tokens: Array, size: int, order: int) -> list[_Level]:
    root = np.zeros(size, dtype=np.int32)
    unigrams = np.arange(size, dtype=np.int32)[:, None]
    levels = [_Level(unigrams, np.bincount(tokens[tokens != _START], minlength=size), root, root)]
    ending = tokens  # the longest n-gram so far that ends at each token; -1 where none fits
    while len(levels) < order:
        places = np.flatnonzero((ending[:-1] >= 0) & (tokens[1:] != _START)) + 1
        if not len(places):
            break
        keys = ending[places - 1].astype(np.int64) * size + tokens[places]
        keys, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        history, last = np.divmod(keys, size)
        shorter = np.empty(len(keys), dtype=np.int32)
        shorter[which] = ending[places]
        words = np.column_stack([levels[-1].words[history], last.astype(np.int32)])
        levels.append(_Level(words, counts, history, shorter))
        ending = np.full(len(tokens), -1, dtype=np.int32)
        ending[places] = which
    return levels


def _adjusted_counts(level: _Level, above: _Level | None) -> Array:
    """Below the top order, count the different words that come before an n-gram."""
    if above is None:
        return level.counts
    contexts = np.bincount(above.shorter, minlength=len(level.counts))
    return np.where(level.words[:, 0] == _START, level.counts, contexts)


def _discounts(counts: Array) -> Array:
    seen = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if seen.min() < _FEWEST_PER_COUNT:
        return _PLAIN_DISCOUNTS
    times = np.arange(1, 4)
    discounts = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:3]
    return np.r_[0.0, discounts] if discounts.min() > 0.1 else _PLAIN_DISCOUNTS


def _log10(values: Array) -> Array:
    return np.log10(values).astype(np.float32)
