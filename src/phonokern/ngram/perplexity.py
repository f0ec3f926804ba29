"""How well a back-off language model predicts a text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonokern.core.types import Array
from phonokern.formats.arpa import NEVER
from phonokern.formats.records import NgramModel, Ngrams
from phonokern.ngram.kneser_ney import SENTENCE_END, SENTENCE_START, UNKNOWN

_ABSENT = -1


@dataclass(frozen=True)
class Perplexity:
    """A model's perplexity on a text.

    Attributes
    ----------
    value : float
        Over the in-vocabulary words and the ends of sentences.
    sentences : int
        The number of sentences.
    words : int
        The number of running words, including the unknown ones.
    unknown_words : int
        The number of out-of-vocabulary words, which `value` leaves out.
    """

    value: float
    sentences: int
    words: int
    unknown_words: int


def perplexity(model: NgramModel, sentences: Iterable[Sequence[str]]) -> Perplexity:
    """Measure a back-off model's perplexity.

    Parameters
    ----------
    model : NgramModel
        A model that has <s> and </s>.
    sentences : Iterable[Sequence[str]]
        The words of each sentence, without <s> and </s>.

    Returns
    -------
    Perplexity
        The perplexity, and the counts behind it.
    """
    index = {word: place for place, word in enumerate(model.vocabulary)}
    unknown = index.get(UNKNOWN, _ABSENT)
    windows, lengths = _windows(sentences, index, unknown, len(model.orders))
    known, count = windows[windows[:, -1] != unknown], len(lengths)
    value = float(10 ** -_log10(model, known).mean())
    return Perplexity(value, count, len(windows) - count, len(windows) - len(known))


def sentence_log10s(model: NgramModel, sentences: Sequence[Sequence[str]]) -> list[float]:
    """Score each of some sentences.

    Parameters
    ----------
    model : NgramModel
        The back-off model.
    sentences : sequence of sequence of str
        The words of each, without <s> and </s>. A word outside the vocabulary counts as `<unk>`.

    Returns
    -------
    list of float
        The log10 probability of each, with its <s> and </s>.
    """
    if not sentences:
        return []
    index = {word: place for place, word in enumerate(model.vocabulary)}
    unknown = index.get(UNKNOWN, index.get(UNKNOWN.upper(), _ABSENT))
    windows, lengths = _windows(sentences, index, unknown, len(model.orders))
    return np.bincount(np.repeat(range(len(lengths)), lengths), _log10(model, windows)).tolist()


def _windows(
    sentences: Iterable[Sequence[str]], index: dict[str, int], unknown: int, order: int
) -> tuple[Array, list[int]]:
    """Each word and each </s> after its history, as (n, order) indices; and each sentence's n."""
    opening = [*[_ABSENT] * order, index.get(SENTENCE_START, _ABSENT)]
    tokens, is_scored, lengths = [], [], []
    for sentence in sentences:
        scored = [index.get(word, unknown) for word in (*sentence, SENTENCE_END)]
        tokens += opening + scored
        is_scored += [False] * len(opening) + [True] * len(scored)
        lengths.append(len(scored))
    return sliding_window_view(np.array(tokens), order)[is_scored[order - 1 :]], lengths


def _log10(model: NgramModel, windows: Array) -> Array:
    """The log10 probability of the last word of each window, given those before it."""
    words = windows[:, -1]
    log10 = np.where(words == _ABSENT, NEVER, model.orders[0].log10[words]).astype(np.float64)
    for n, (histories, ngrams) in enumerate(pairwise(model.orders), 2):
        rows, places = _find(histories, windows[:, -n:-1])
        log10[rows] += histories.backoff[places]
        rows, places = _find(ngrams, windows[:, -n:])
        log10[rows] = ngrams.log10[places]
    return log10


def _find(ngrams: Ngrams, wanted: Array) -> tuple[Array, Array]:
    """The numbers of the `wanted` rows that are among the n-grams, and their places there."""
    keys, queries = _keys(ngrams.words), _keys(wanted)
    order = np.argsort(keys, kind="stable")
    ranks = np.searchsorted(keys, queries, sorter=order)
    rows = np.flatnonzero(ranks < len(keys))
    rows = rows[keys[order[ranks[rows]]] == queries[rows]]
    return rows, order[ranks[rows]]


def _keys(words: Array) -> Array:
    """Each row as one string of bytes, which sorts as the row does."""
    return np.ascontiguousarray(words, dtype=">i4").view(f"S{4 * words.shape[1]}").ravel()
