"""An n-gram model as an automaton over the leaves of a vocabulary tree."""

from typing import NamedTuple

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.formats.records import NgramModel

_EMPTY_HISTORY = 0
_RUN = 16  # look-ahead takes the best weight of this many arcs at once
_IMPOSSIBLE = -230.0  # ARPA's conventional -99, as a natural log


class Grammar(NamedTuple):
    """A back-off n-gram model. A state is a history, and its arcs are the n-grams that extend it.

    All weights are natural logs. State 0 is the empty history.

    Attributes
    ----------
    first_arc : ndarray of shape (states + 1,)
        Where each state's arcs begin. They are sorted by leaf.
    leaves, weights, targets : ndarray of shape (arcs,)
        Each arc's pronunciation in the vocabulary tree, its weight, and the state after it.
    shorter, backoff : ndarray of shape (states,)
        The state to back off to, and the weight of doing so.
    ending : ndarray of shape (states,)
        The weight of ending the sentence.
    peaks : ndarray of shape (arcs // 16,)
        The best weight in each run of 16 arcs, for look-ahead.
    start : int
        The state at the start of a sentence.
    """

    first_arc: Array
    leaves: Array
    weights: Array
    targets: Array
    shorter: Array
    backoff: Array
    ending: Array
    peaks: Array
    start: int


def no_grammar() -> Grammar:
    """Return a grammar of one state and no words, for graphs that hold a transcript."""
    whole, real = np.zeros(1, np.int32), np.zeros(1, np.float32)
    return Grammar(
        np.zeros(2, np.int32), whole[:0], real[:0], whole[:0], whole, real, real, real[:0], 0
    )


class _Index:
    """Numbers every n-gram of a model from 1, order by order, and finds them again."""

    def __init__(self, model: NgramModel) -> None:
        self.size = len(model.vocabulary)
        self.bounds = np.cumsum([1] + [len(ngrams.log10) for ngrams in model.orders])
        self.tables: list[tuple[Array, Array]] = []
        self.histories = []
        for first, ngrams in zip(self.bounds, model.orders, strict=False):
            history = self.find(ngrams.words[:, :-1])
            keys = history * self.size + ngrams.words[:, -1]
            order = np.argsort(keys, kind="stable")
            # The last key is never matched, and keeps every search in bounds.
            self.tables.append((np.append(keys[order], 2**62), np.append(first + order, -1)))
            self.histories.append(history)

    def find(self, words: Array) -> Array:
        """The number of each row of words; -1 where the model lacks it."""
        found = np.full(len(words), _EMPTY_HISTORY, np.int64)
        for (keys, numbers), column in zip(self.tables, words.T, strict=False):
            wanted = found * self.size + column
            place = np.searchsorted(keys, wanted)
            found = np.where((keys[place] == wanted) & (found >= 0), numbers[place], -1)
        return found

    def longest_suffix(self, words: Array) -> Array:
        """The number of the longest n-gram that ends each row and is shorter than it."""
        found = np.full(len(words), -1, np.int64)
        for skipped in range(1, words.shape[1] + 1):
            missing = found < 0
            found[missing] = self.find(words[missing, skipped:])
        return found


def build_grammar(model: NgramModel, leaf_words: Array) -> Grammar:
    """Turn an n-gram model into an automaton over pronunciations.

    Parameters
    ----------
    model : NgramModel
        The language model.
    leaf_words : ndarray of shape (leaves,)
        For each leaf of the vocabulary tree, its word's index in `model.vocabulary`.

    Returns
    -------
    Grammar
        The automaton.
    """
    index = _Index(model)
    states = int(index.bounds[-2])  # n-grams of the highest order are never a history
    sources = np.concatenate(index.histories)
    words = np.concatenate([ngrams.words[:, -1] for ngrams in model.orders])
    weights = _natural(np.concatenate([ngrams.log10 for ngrams in model.orders]))
    suffixes = np.concatenate([[0], *(index.longest_suffix(n.words) for n in model.orders)])
    numbers = np.arange(1, len(words) + 1)
    targets = np.where(numbers < states, numbers, suffixes[1:])
    shorter = suffixes[:states].astype(np.int32)
    backoff = _natural(np.concatenate([[0], *(n.backoff for n in model.orders)])[:states])
    if (sources < 0).any():
        log.warning("%d n-grams are unused: their histories are not listed", (sources < 0).sum())

    known = {word.lower(): number for number, word in enumerate(model.vocabulary)}
    ending = np.full(states, np.nan, np.float32)
    ending[_EMPTY_HISTORY] = 0  # the default, for a model with no </s>
    closes = (words == known.get("</s>", -1)) & (sources >= 0)
    ending[sources[closes]] = weights[closes]
    for _ in model.orders:
        ending = np.where(np.isnan(ending), backoff + ending[shorter], ending)

    # An n-gram becomes one arc for each pronunciation of its last word.
    by_word = np.argsort(leaf_words, kind="stable")
    first_leaf = np.searchsorted(leaf_words[by_word], np.arange(index.size + 1))
    copies = np.diff(first_leaf)[words] * (sources >= 0)
    ngram = np.repeat(np.arange(len(words)), copies)
    nth = np.arange(len(ngram)) - (copies.cumsum() - copies)[ngram]
    leaves = by_word[first_leaf[words[ngram]] + nth]
    order = np.argsort(sources[ngram] * len(leaf_words) + leaves)
    ngram = ngram[order]
    return Grammar(
        np.searchsorted(sources[ngram], np.arange(states + 1)).astype(np.int32),
        leaves[order].astype(np.int32),
        weights[ngram],
        targets[ngram].astype(np.int32),
        shorter,
        backoff,
        ending,
        weights[ngram[: len(ngram) // _RUN * _RUN]].reshape(-1, _RUN).max(axis=1),
        int(targets[known["<s>"]]) if "<s>" in known else _EMPTY_HISTORY,
    )


def _natural(log10: Array) -> Array:
    return np.maximum(log10 * np.log(10), _IMPOSSIBLE).astype(np.float32)


@compiled
def lm_look_ahead(
    grammar: Grammar, state: int, low: int, high: int, complete: bool
) -> tuple[int, float, float]:
    """Apply as much of the language model as is known partway through a word.

    A history with no n-gram among the word's possible leaves is backed off at once, so that
    hypotheses merge early.

    Parameters
    ----------
    grammar : Grammar
        The language model.
    state : int
        The history before the word.
    low, high : int
        The word is among the leaves low..high-1.
    complete : bool
        Whether the word has ended, at the leaf `low`.

    Returns
    -------
    state : int
        The history after any backing off or, for a complete word, the one after the word.
    certain : float
        The log weight that applies whichever leaf it is.
    look_ahead : float
        The best log weight that may still be added.
    """
    leaves, weights, peaks = grammar.leaves, grammar.weights, grammar.peaks
    kept, certain, best, backoff_sum = -1, 0.0, -np.inf, 0.0
    while True:
        arc, end = grammar.first_arc[state], grammar.first_arc[state + 1]
        above = end
        if state == _EMPTY_HISTORY:  # it has one arc for each leaf, so no search is needed
            arc = above = low
        while arc < above:
            middle = (arc + above) >> 1
            if leaves[middle] < low:
                arc = middle + 1
            else:
                above = middle
        if kept < 0 and arc < end and leaves[arc] < high:
            if complete:
                return grammar.targets[arc], backoff_sum + weights[arc], 0.0
            kept, certain, backoff_sum = state, backoff_sum, 0.0
        while arc < end and leaves[arc] < high:
            whole_run = arc % _RUN == 0 and arc + _RUN <= end and leaves[arc + _RUN - 1] < high
            best = max(best, backoff_sum + (peaks[arc // _RUN] if whole_run else weights[arc]))
            arc += _RUN if whole_run else 1
        if state == _EMPTY_HISTORY:
            return max(kept, 0), certain, best
        backoff_sum += grammar.backoff[state]
        state = grammar.shorter[state]
