"""The chance that an aligned word is not the one that was said: a logistic model.

scripts/fit_word_doubts.py fits its weights.
"""

from typing import NamedTuple

import numpy as np

from phonokern.alignment.features import AlignerFeatures
from phonokern.alignment.paths import PhonePath
from phonokern.alignment.phones import PhoneModels
from phonokern.core.types import Array
from phonokern.search.hmm import FILLER
from phonokern.search.phone_graph import NO_WORD

# The weight of each predictor of a wrong word. They assume that about one word in eight is wrong.
WORD_WEIGHTS = {
    "intercept": -5.4,
    "goodness": -0.18,  # goodness of pronunciation: its phones against the best of all sounds
    "goodness_by_length": -0.12,  # that, times the log of their number
    "others_goodness": 0.47,  # that of the other words
    "evidence": -2.66,  # the mean of its phones' log likelihood ratios, squashed
    "evidence_by_length": -1.79,  # that, times the log of their number
    "worst_phone": 0.31,  # the lowest of those ratios
    "other_words": 5.53,  # `evidence` of the rest: where all fits badly, one word proves little
    "beside_garbage": 1.63,  # the number of its sides with untranscribed speech
    "squeezed": 0.0,  # the log of how much shorter it is than usual
    "phones": 0.91,  # the log of their number
}

_EVIDENCE_SCALE = 4
_WORST_GOODNESS, _USUAL_GOODNESS = -15, 2  # in log likelihood per coarse frame
_USUAL_EVIDENCE, _USUAL_EVIDENCE_PHONES = 0.6, 10  # stands in for the rest of a short utterance


class WordPredictors(NamedTuple):
    """What the words of a path are judged by.

    Attributes
    ----------
    values : dict of str to ndarray of shape (words,)
        The predictors of `WORD_WEIGHTS`.
    known : ndarray of shape (words,)
        Whether the word has phones other than garbage, and so can sound wrong.
    """

    values: dict[str, Array]
    known: Array

    def probabilities(self) -> Array:
        """That each word is wrong, of shape (words,)."""
        terms = (WORD_WEIGHTS[name] * one for name, one in self.values.items())
        odds = WORD_WEIGHTS["intercept"] + sum(terms)
        return np.where(self.known, 0.5 + 0.5 * np.tanh(odds / 2), 0.5)


def word_predictors(
    models: PhoneModels, features: AlignerFeatures, path: PhonePath
) -> WordPredictors:
    """Measure the signs of doubt in each word of an alignment.

    Parameters
    ----------
    models : PhoneModels
        They found the path.
    features : AlignerFeatures
        The audio.
    path : PhonePath
        Its alignment, with at least one word.

    Returns
    -------
    WordPredictors
    """
    spoken, own = np.flatnonzero(path.words != NO_WORD), path.word_extents()
    starts, counts = np.searchsorted(spoken, own[:, 0]), own[:, 1] - own[:, 0] + 1
    # An index of -1 or n finds the value that is appended here.
    beside_garbage = np.append(path.untranscribed, False)[own + np.array([-1, 1])]
    coarse, frames = features.coarse(), np.diff(path.bounds)

    def totals(values: Array) -> Array:
        return np.add.reduceat(values[spoken], starts)

    evidence = np.tanh(totals(path.mean_log_ratios) / counts / _EVIDENCE_SCALE)
    rest = evidence @ counts - evidence * counts + _USUAL_EVIDENCE * _USUAL_EVIDENCE_PHONES
    goodness = totals(_goodness(models, coarse, path)) / counts
    others = goodness @ counts - goodness * counts + _USUAL_GOODNESS * _USUAL_EVIDENCE_PHONES
    words = {
        "goodness": goodness,
        "goodness_by_length": goodness * np.log(counts),
        "others_goodness": others / (counts.sum() - counts + _USUAL_EVIDENCE_PHONES),
        "evidence": evidence,
        "evidence_by_length": evidence * np.log(counts),
        "worst_phone": np.minimum.reduceat(path.mean_log_ratios[spoken], starts),
        "other_words": rest / (counts.sum() - counts + _USUAL_EVIDENCE_PHONES),
        "beside_garbage": beside_garbage.sum(axis=1),
        "squeezed": np.log(np.maximum(totals(models.durations[path.phones]) / totals(frames), 1)),
        "phones": np.log(counts),
    }
    return WordPredictors(words, totals((path.phones > FILLER).astype(int)) > 0)


def _goodness(models: PhoneModels, coarse: Array, path: PhonePath) -> Array:
    """Each phone's own Gaussians against the garbage model's best, with no backing off."""
    said = np.repeat(path.phones, np.diff(path.bounds))
    frames = np.column_stack([coarse, np.ones(len(coarse), coarse.dtype)])
    own = np.einsum("tsw,tw->ts", models.weights[said], frames).max(axis=1)
    ratios = own - (frames @ models.garbage_weights.T).max(axis=1)
    sums = np.add.reduceat(np.maximum(ratios, _WORST_GOODNESS), path.bounds[:-1])
    return np.asarray(sums / np.diff(path.bounds))
