from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import put

from phonokern.core.errors import FileError
from phonokern.formats.arpa import dump_arpa, read_arpa
from phonokern.formats.records import NgramModel, Ngrams
from phonokern.ngram.perplexity import sentence_log10s

VALID = (Path(__file__).parents[1] / "cases" / "lm" / "missing_backoff.arpa").read_text()
words = st.sampled_from(["<s>", "a", "-1.5", "nan", "\\end\\", "ʃé", "#", "ngram"])


@given(st.lists(words, min_size=1, unique=True), st.integers(1, 4), st.integers(0, 99))
def test_a_model_reads_back(tmp_path_factory, vocabulary, order, seed):
    random = np.random.default_rng(seed)
    ngrams = [np.arange(len(vocabulary))[:, None]]
    ngrams += [
        random.integers(len(vocabulary), size=(random.integers(4), n + 1)) for n in range(1, order)
    ]
    orders = [
        Ngrams(n, -random.random(len(n)), random.choice([0, -0.5, 0.25], len(n))) for n in ngrams
    ]
    data = dump_arpa(NgramModel(vocabulary, orders))
    read = read_arpa(put(tmp_path_factory.getbasetemp() / "round.arpa", data))
    assert read.vocabulary == vocabulary
    for found, wanted in zip(read.orders, orders, strict=True):
        np.testing.assert_array_equal(found.words, wanted.words)
        np.testing.assert_allclose(found.log10, wanted.log10, rtol=1e-6)
        np.testing.assert_array_equal(found.backoff, wanted.backoff)


def test_an_unknown_word_scores_as_unk(tmp_path):
    model = read_arpa(put(tmp_path / "a", VALID))
    assert sentence_log10s(model, [["zebra"]])[0] == pytest.approx(-0.2430 - 2 - 0.6990)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("the dog", "the fox", "line 18: the word 'fox' is missing"),
        ("-0.8539\tdog", "-0.8539\tcat", "listed twice"),
        ("-0.8539", "nan", "line 12: expected a log probability"),
        ("-0.8539", "0.8539", "line 12: expected a log probability"),
        ("ngram 2=5", "ngram 2=4", "more 2-grams"),
        ("\\end\\", "", "truncated"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(FileError, match=message):
        read_arpa(put(tmp_path / "a", VALID.replace(old, new)))
