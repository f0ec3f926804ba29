"""How well a back-off language model predicts a text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonokern.core.types import Array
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
    start, unknown, order = index[SENTENCE_START], index.get(UNKNOWN, _ABSENT), len(model.orders)
    tokens, count = [_ABSENT] * (order - 1), 0
    for sentence in sentences:
        tokens += [start, *(index.get(word, unknown) for word in sentence), index[SENTENCE_END]]
        count += 1
    # An n-gram that crosses a sentence boundary is in no model, so it backs off with weight 1.
    windows = sliding_window_view(np.array(tokens), order)
    windows = windows[windows[:, -1] != start]
    words = len(windows) - count
    windows = windows[windows[:, -1] != unknown]

    log10 = model.orders[0].log10[windows[:, -1]].astype(np.float64)
    for n in range(2, order + 1):
        histories, ngrams = model.orders[n - 2], model.orders[n - 1]
        history, ngram = _find(histories, windows[:, -n:-1]), _find(ngrams, windows[:, -n:])
        log10 += np.where(history == _ABSENT, 0, histories.backoff[history])
        log10 = np.where(ngram == _ABSENT, log10, ngrams.log10[ngram])
    return Perplexity(float(10 ** -log10.mean()), count, words, words + count - len(windows))


def _find(ngrams: Ngrams, wanted: Array) -> Array:
    keys, queries = _keys(ngrams.words), _keys(wanted)
    order = np.argsort(keys, kind="stable")
    places = order[np.minimum(np.searchsorted(keys, queries, sorter=order), len(keys) - 1)]
    return np.where(keys[places] == queries, places, _ABSENT)


def _keys(words: Array) -> Array:
    """Each row as one string of bytes, which sorts as the row does."""
    return np.ascontiguousarray(words, dtype=">i4").view(f"S{4 * words.shape[1]}").ravel()
