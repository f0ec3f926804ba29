"""Chooses among words that sound the same and that the language model cannot tell apart."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from phonokern.asr.language import Language
from phonokern.formats.records import NgramModel
from phonokern.ngram.kneser_ney import SENTENCE_END, SENTENCE_START


class Homophones:
    """The search breaks such a tie by the dictionary's order. The training text does better."""

    def __init__(
        self, words: list[str], ties: dict[int, list[int]], pairs: dict[tuple[str, str], float]
    ) -> None:
        self._words, self._ties, self._pairs = words, ties, pairs

    @classmethod
    def of(cls, language: Language, training_text: NgramModel) -> Self:
        ties = {word: group for group in _tied_groups(language) for word in group}
        tied, labels = {language.words[word] for word in ties}, training_text.vocabulary
        log10 = training_text.orders[0].log10.tolist()
        pairs = {("", label): log10[n] for n, label in enumerate(labels) if label in tied}
        for bigrams in training_text.orders[1:2]:
            matters = np.array([label in tied for label in labels])[bigrams.words].any(axis=1)
            rows = zip(
                bigrams.words[matters].tolist(), bigrams.log10[matters].tolist(), strict=True
            )
            for (a, b), chance in rows:  # how much likelier than backing off
                usual = log10[b] + float(training_text.orders[0].backoff[a])
                pairs[labels[a], labels[b]] = chance - usual
        return cls(language.words, ties, pairs)

    def settled(self, sentence: Sequence[int]) -> tuple[int, ...]:
        """The likeliest reading by the training text's bigrams."""
        best: list[tuple[float, str, tuple[int, ...]]] = [(0.0, SENTENCE_START, ())]
        for heard in sentence:
            best = [
                max(
                    (score + self._gain(last, label), label, (*words, word))
                    for score, last, words in best
                )
                for word in self._ties.get(heard, [heard])
                for label in [self._words[word]]
            ]
        return max((score + self._gain(last, SENTENCE_END), words) for score, last, words in best)[
            1
        ]

    def _gain(self, before: str, word: str) -> float:
        return self._pairs.get(("", word), -9.0) + self._pairs.get((before, word), 0.0)


def _tied_groups(language: Language) -> list[list[int]]:
    """Words with the same pronunciations and unigram, and in no longer n-gram."""
    grammar, arcs = language.grammar, language.phones.arcs
    ends = arcs[arcs["word"] >= 0]
    leaves, targets = ends["low"], grammar.targets[ends["low"]]  # the first arcs are the unigrams
    in_longer = np.isin(leaves, grammar.leaves[grammar.first_arc[1] :])
    in_longer |= (targets > 0) & (grammar.first_arc[targets + 1] > grammar.first_arc[targets])
    columns = ends["source"], ends["phone"], ends["weight"], grammar.weights[leaves]
    traits = np.column_stack([*columns, grammar.backoff[targets], grammar.ending[targets]])
    variants: dict[int, set[bytes]] = {}
    for word, row in zip(ends["word"].tolist(), traits, strict=True):
        variants.setdefault(word, set()).add(row.tobytes())
    groups: dict[frozenset[bytes], list[int]] = {}
    for word in sorted(variants.keys() - set(ends["word"][in_longer].tolist())):
        groups.setdefault(frozenset(variants[word]), []).append(word)
    return [group for group in groups.values() if len(group) > 1]
