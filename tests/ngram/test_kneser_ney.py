from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonokern.core.errors import PhonokernError
from phonokern.ngram.kneser_ney import estimate_ngrams

texts = st.lists(st.lists(st.sampled_from("abcd"), max_size=6), max_size=12)


def backoff_reader(model):
    table = {
        tuple(model.vocabulary[i] for i in words): (10.0**log10, 10.0**backoff)
        for level in model.orders
        for words, log10, backoff in zip(
            level.words, level.log10.tolist(), level.backoff.tolist(), strict=True
        )
    }

    def probability(ngram):
        if ngram in table:
            return table[ngram][0]
        return table.get(ngram[:-1], (0, 1))[1] * probability(ngram[1:])

    return probability


def textbook_trigram(sentences):
    """Chen and Goodman's recursion, on dictionaries."""
    marked = [("<s>", *sentence, "</s>") for sentence in sentences]
    counts = {3: Counter(s[i : i + 3] for s in marked for i in range(len(s) - 2))}
    counts[2] = Counter(gram[1:] for gram in counts[3]) + Counter(s[:2] for s in marked)
    counts[1] = Counter(gram[1:] for gram in counts[2])

    def probability(ngram):
        if not ngram:
            return 1 / len(counts[1])
        level = counts[len(ngram)]
        n = Counter(level.values())
        y = n[1] / (n[1] + 2 * n[2])
        discount = [0] + [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
        followers = [c for gram, c in level.items() if gram[:-1] == ngram[:-1]]
        if not followers:
            return probability(ngram[1:])
        freed = sum(discount[min(c, 3)] for c in followers)
        own = level[ngram] - discount[min(level[ngram], 3)]
        return (own + freed * probability(ngram[1:])) / sum(followers)

    return probability


@given(texts, st.integers(1, 4))
def test_probabilities_are_positive_and_sum_to_one_after_every_history(sentences, order):
    model = estimate_ngrams(sentences, order, vocabulary=["unseen"])
    probability = backoff_reader(model)
    words = [word for word in model.vocabulary if word != "<s>"]
    for history in product(model.vocabulary, repeat=len(model.orders) - 1):
        following = [probability((*history, word)) for word in words]
        assert min(following) > 0
        assert sum(following) == pytest.approx(1, abs=1e-5)


def test_agrees_with_the_textbook_recursion():
    rng = np.random.default_rng(0)
    sentences = [[f"w{n % 900}" for n in rng.zipf(1.3, rng.integers(1, 9))] for _ in range(900)]
    ours, textbook = backoff_reader(estimate_ngrams(sentences)), textbook_trigram(sentences)
    for first, second in pairwise(sentences[:40]):
        for ngram in [("<s>", *first, "</s>")[:3], (first[0], first[-1], second[0])]:
            assert ours(ngram) == pytest.approx(textbook(ngram), rel=1e-4)


def test_a_word_said_often_outweighs_one_never_said_in_a_repetitive_text():
    probability = backoff_reader(estimate_ngrams([["yes"]] * 50, vocabulary=["no"]))
    assert probability(("<s>", "yes")) > 0.9
    assert probability(("<s>", "no")) > 1e-3


def test_marks_typed_in_the_text_are_not_counted_twice():
    plain, marked = estimate_ngrams([["a", "b"]]), estimate_ngrams([["<s>", "a", "b", "</s>"]])
    assert plain.orders[-1].words.tolist() == marked.orders[-1].words.tolist()


def test_orders_that_no_sentence_fills_are_dropped():
    assert len(estimate_ngrams([["a"]], order=5).orders) == 3


def test_an_order_below_one_is_refused():
    with pytest.raises(PhonokernError, match="at least 1"):
        estimate_ngrams([["a"]], order=0)
