"""An n-gram model among the arrays of a model file."""

import numpy as np

from phonokern.core.stored import Arrays, checked, json_array, json_strings, nested, part
from phonokern.formats.records import NgramModel, Ngrams


def ngram_arrays(model: NgramModel) -> Arrays:
    """The vocabulary and the n-grams of `model`, as named arrays."""
    orders = nested(**{str(n): vars(ngrams) for n, ngrams in enumerate(model.orders, 1)})
    return {"vocabulary": json_array(model.vocabulary), **orders}


def stored_ngrams(arrays: Arrays) -> NgramModel:
    """The model that `ngram_arrays` turned into `arrays`. Raises ValueError if they are unsound."""
    vocabulary, orders = json_strings(arrays, "vocabulary"), list[Ngrams]()
    while table := part(arrays, str(len(orders) + 1)):
        shape = (None if orders else len(vocabulary), len(orders) + 1)
        words = checked(table, "words", np.int32, shape, (0, len(vocabulary) - 1))
        weights = (checked(table, name, np.float32, (len(words),)) for name in ("log10", "backoff"))
        orders.append(Ngrams(words, *weights))
    if not orders or (orders[0].words[:, 0] != np.arange(len(vocabulary))).any():
        raise ValueError("a language model lacks its unigrams")
    return NgramModel(vocabulary, orders)
