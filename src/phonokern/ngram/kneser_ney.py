"""Interpolated modified Kneser-Ney n-grams (Chen and Goodman, 1998), stored in back-off form."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import PhonokernError
from phonokern.core.types import Array
from phonokern.formats.arpa import NEVER
from phonokern.formats.records import NgramModel, Ngrams

SENTENCE_START, SENTENCE_END, UNKNOWN = "<s>", "</s>", "<unk>"

_START, _END = 0, 1  # their indices in the vocabulary
# For counts of 0, 1, 2 and more, where a text is too small or too repetitive to estimate them.
_DEFAULT_DISCOUNTS = np.array([0.0, 0.7, 1.1, 1.5])
_MIN_COUNT_OF_COUNTS = 10


class _NgramCounts(NamedTuple):
    """The distinct n-grams of one order, sorted, with their links to the order below."""

    words: Array  # (count, n)
    counts: Array
    history: Array  # the n-gram less its last word
    suffix: Array  # the n-gram less its first word


def estimate_ngrams(
    sentences: Iterable[Sequence[str]], order: int = 3, vocabulary: Iterable[str] = ()
) -> NgramModel:
    """Estimate an interpolated modified Kneser-Ney model.

    Parameters
    ----------
    sentences : Iterable[Sequence[str]]
        The words of each sentence. <s> and </s> are added.
    order : int, default=3
        The number of words in the longest n-gram. The model has fewer orders if no sentence is long
        enough to fill them.
    vocabulary : iterable of str, default=()
        Words that get some probability even if no sentence has them.

    Returns
    -------
    NgramModel
        Log10 probabilities and back-off weights, as an ARPA file holds them.
    """
    if order < 1:
        raise PhonokernError(f"the order of an n-gram must be at least 1, not {order}")
    words, tokens = _numbered(sentences, vocabulary)
    levels = _count(tokens, len(words), order)

    probabilities, backoffs = [], []
    lower_order = np.array([1 / (len(words) - 1)])  # uniform over every word but <s>
    for level, higher_order in zip(levels, [*levels[1:], None], strict=True):
        counts = _adjusted_counts(level, higher_order)
        discounts = _discounts(counts)[np.minimum(counts, 3)]
        totals = np.bincount(level.history, counts, len(lower_order))
        discounted_mass = np.bincount(level.history, discounts, len(lower_order))
        backoff = np.divide(
            discounted_mass, totals, out=np.ones(len(lower_order)), where=totals > 0
        )
        discounted = (counts - discounts) / np.maximum(totals, 1)[level.history]
        lower_order = discounted + backoff[level.history] * lower_order[level.suffix]
        probabilities.append(lower_order)
        backoffs.append(backoff)

    orders = [
        Ngrams(level.words, _log10(probability), _log10(backoff))
        for level, probability, backoff in zip(
            levels, probabilities, [*backoffs[1:], np.ones(len(lower_order))], strict=True
        )
    ]
    orders[0].log10[_START] = NEVER
    return NgramModel(words, orders)


def with_words(model: NgramModel, words: Iterable[str]) -> NgramModel:
    """Add the words that a model lacks, as unigrams no likelier than its rarest.

    Parameters
    ----------
    model : NgramModel
        The model to extend.
    words : iterable of str
        The distinct words that it should have.

    Returns
    -------
    NgramModel
        A copy that is not renormalised, or `model` itself if it has them all.
    """
    known, (unigrams, *longer) = set(model.vocabulary), model.orders
    if not (new := [word for word in words if word not in known]):
        return model
    vocabulary = [*model.vocabulary, *new]
    rarest = unigrams.log10[unigrams.log10 > NEVER].min(initial=-np.log10(len(vocabulary)))
    unigrams = Ngrams(
        np.arange(len(vocabulary), dtype=np.int32)[:, None],
        np.pad(unigrams.log10, (0, len(new)), constant_values=rarest),
        np.pad(unigrams.backoff, (0, len(new))),
    )
    return NgramModel(vocabulary, [unigrams, *longer])


def _numbered(
    sentences: Iterable[Sequence[str]], vocabulary: Iterable[str]
) -> tuple[list[str], Array]:
    """The sorted vocabulary, and all sentences as one array of indices, with <s> and </s>."""
    sentence_markers = (SENTENCE_START, SENTENCE_END)
    first_words = dict.fromkeys((*sentence_markers, *vocabulary))
    numbers = defaultdict(count(len(first_words)).__next__, zip(first_words, count()))
    tokens = array("i")
    for sentence in sentences:
        tokens.append(_START)
        tokens.extend([numbers[word] for word in sentence if word not in sentence_markers])
        tokens.append(_END)
    words = [*sentence_markers, *sorted(numbers.keys() - sentence_markers)]
    ranks = np.argsort([numbers[word] for word in words]).astype(np.int32)
    return words, ranks[np.asarray(tokens, dtype=np.int32)]


def _count(tokens: Array, size: int, order: int) -> list[_NgramCounts]:
    root = np.zeros(size, dtype=np.int32)
    unigrams = np.arange(size, dtype=np.int32)[:, None]
    levels = [
        _NgramCounts(unigrams, np.bincount(tokens[tokens != _START], minlength=size), root, root)
    ]
    ending = tokens  # the longest n-gram so far that ends at each token; -1 where none fits
    while len(levels) < order:
        positions = np.flatnonzero((ending[:-1] >= 0) & (tokens[1:] != _START)) + 1
        if not len(positions):
            break
        keys = ending[positions - 1].astype(np.int64) * size + tokens[positions]
        keys, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        history, last = np.divmod(keys, size)
        suffix = np.empty(len(keys), dtype=np.int32)
        suffix[inverse] = ending[positions]
        words = np.column_stack([levels[-1].words[history], last.astype(np.int32)])
        levels.append(_NgramCounts(words, counts, history, suffix))
        ending = np.full(len(tokens), -1, dtype=np.int32)
        ending[positions] = inverse
    return levels


def _adjusted_counts(level: _NgramCounts, higher_order: _NgramCounts | None) -> Array:
    """Continuation counts: below the top order, how many different words precede an n-gram."""
    if higher_order is None:
        return level.counts
    contexts = np.bincount(higher_order.suffix, minlength=len(level.counts))
    return np.where(level.words[:, 0] == _START, level.counts, contexts)


def _discounts(counts: Array) -> Array:
    counts_of_counts = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if counts_of_counts.min() < _MIN_COUNT_OF_COUNTS:
        return _DEFAULT_DISCOUNTS
    times = np.arange(1, 4)
    once, twice = counts_of_counts[:2]
    ratios = counts_of_counts[1:] / counts_of_counts[:3]
    discounts = times - (times + 1) * once / (once + 2 * twice) * ratios
    return np.r_[0.0, discounts] if discounts.min() > 0.1 else _DEFAULT_DISCOUNTS


def _log10(values: Array) -> Array:
    return np.log10(values).astype(np.float32)
