"""Two doubts about an aligned word: whether it is far out of place, and whether it was said at all.

Each is a logistic model. scripts/fit_word_doubts.py fits their weights.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from phonokern.alignment.features import LEVEL, AlignerFeatures
from phonokern.alignment.paths import PhonePath
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.word_posteriors import posterior_errors
from phonokern.core.types import Array, Seconds
from phonokern.lexicon.phonology import PARTS, part_features
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.phone_graph import NO_WORD

FAR: Seconds = 0.1  # a word whose start or end is further out than this is out of place

# The weight of each predictor of a word's start or end.
EDGE_WEIGHTS = {
    "intercept": -3.36,
    "posterior": 0.35,  # the log odds of being far out, over all paths at a low acoustic scale
    "spread": -0.49,  # the log of the expected error over those paths, in coarse frames
    "cepstral_posterior": 0.09,  # the same two, by the cepstra alone
    "cepstral_spread": 0.78,
    "confidence": -0.67,  # the log of the boundary's own confidence
    "fading_vowel": 1.53,  # a vowel before a pause has no clear end
    "unreleased_stop": 6.46,  # nor has a quiet stop there
    "same_phone": 0.92,  # nothing marks the boundary between two of one phone
    "long_onset": 1.68,  # a long first sonorant may hold a hesitation or a glottal stop
    "long_and_quiet": 2.92,  # and a long, quiet one at either edge may hold a pause
    "phones": 0.08,  # the log of the number of phones in the shorter of the two words
}
# The weight of each predictor of a wrong word. They assume that about one word in eight is wrong.
WORD_WEIGHTS = {
    "intercept": -5.38,
    "goodness": -0.12,  # goodness of pronunciation: its phones against the best of all sounds
    "goodness_by_length": -0.09,  # that, times the log of their number
    "others_goodness": 0.71,  # that of the other words
    "evidence": -2.93,  # the mean of its phones' log likelihood ratios, squashed
    "evidence_by_length": -1.84,  # that, times the log of their number
    "worst_phone": 0.27,  # the lowest of those ratios
    "other_words": 3.86,  # `evidence` of the rest: where all fits badly, one word proves little
    "beside_garbage": 1.92,  # the number of its sides with untranscribed speech
    "squeezed": 0.0,  # the log of how much shorter it is than usual
    "phones": 0.88,  # the log of their number
}

_PROBABILITY_FLOOR = 0.02
_USUAL_PHONE: Seconds = 0.08
_SONORANT_LEVEL, _STOP_LEVEL = 0.8, 0.5  # below these, each is quiet
_EVIDENCE_SCALE = 4
_WORST_GOODNESS, _USUAL_GOODNESS = -15, 2  # in log likelihood per coarse frame
_USUAL_EVIDENCE, _USUAL_EVIDENCE_PHONES = 0.6, 10  # stands in for the rest of a short utterance


class WordPredictors(NamedTuple):
    """What the words of a path are judged by.

    Attributes
    ----------
    edges : dict of str to ndarray of shape (words, 2)
        The predictors of `EDGE_WEIGHTS`, for each start and end.
    words : dict of str to ndarray of shape (words,)
        Those of `WORD_WEIGHTS`.
    known : ndarray of shape (words,)
        Whether the word has phones other than garbage, and so can sound wrong.
    """

    edges: dict[str, Array]
    words: dict[str, Array]
    known: Array

    def probabilities(self) -> Array:
        """That each word's start is far out, that its end is, and that it is wrong: (words, 3)."""
        wrong = np.where(self.known, _logistic(WORD_WEIGHTS, self.words), 0.5)
        return np.column_stack([_logistic(EDGE_WEIGHTS, self.edges), wrong])


def word_predictors(
    models: PhoneModels,
    labels: Sequence[str],
    features: AlignerFeatures,
    path: PhonePath,
    confidences: Array,
) -> WordPredictors:
    """Measure the signs of doubt in each word of an alignment.

    Parameters
    ----------
    models : PhoneModels
        They found the path.
    labels : sequence of str
        Their phones.
    features : AlignerFeatures
        The audio.
    path : PhonePath
        Its alignment, with n phones and pauses, and at least one word.
    confidences : ndarray of shape (n + 1,)
        Those of its boundaries.

    Returns
    -------
    WordPredictors
    """
    spoken = np.flatnonzero(path.words != NO_WORD)
    _, starts, counts = np.unique(path.words[spoken], return_index=True, return_counts=True)
    own = np.column_stack([spoken[starts], spoken[starts] + counts - 1])  # first and last phones
    beyond, is_end = own + np.array([-1, 1]), np.array([False, True])
    # An index of -1 or n finds the pause that is appended here.
    phones, owners = np.append(path.phones, SILENCE), np.append(path.words, NO_WORD)
    at_pause, frames = owners[beyond] == NO_WORD, np.diff(path.bounds)

    coarse, frame_rate = features.coarse(), features.frame_rate / features.settings.stride
    levels = (np.add.reduceat(coarse[:, LEVEL], path.bounds[:-1]) / frames)[own]
    length = np.log(np.maximum(frames[own] / frame_rate / _USUAL_PHONE, 1))
    vowel, sonorant, stop = _phone_classes(tuple(labels))[:, phones[own]]
    far, spread = posterior_errors(models, coarse, path, own, round(FAR * frame_rate))
    odds = np.log((far + _PROBABILITY_FLOOR) / (1 + _PROBABILITY_FLOOR - far))
    edges = {
        "posterior": odds[0],
        "cepstral_posterior": odds[1],
        "spread": np.log1p(spread[0]),
        "cepstral_spread": np.log1p(spread[1]),
        "confidence": np.log(confidences[own + is_end] + _PROBABILITY_FLOOR),
        "fading_vowel": is_end * at_pause * vowel,
        "unreleased_stop": is_end * at_pause * stop * np.maximum(_STOP_LEVEL - levels, 0),
        "same_phone": ~at_pause & (phones[own] == phones[beyond]),
        "long_onset": ~is_end * sonorant * length,
        "long_and_quiet": sonorant * length * np.maximum(_SONORANT_LEVEL - levels, 0),
        "phones": np.log(np.minimum(counts[:, None], _beside(counts, at_pause))),
    }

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
        "beside_garbage": (at_pause & (phones[beyond] == FILLER)).sum(axis=1),
        "squeezed": np.log(np.maximum(totals(models.durations[path.phones]) / totals(frames), 1)),
        "phones": np.log(counts),
    }
    return WordPredictors(edges, words, totals((path.phones > FILLER).astype(int)) > 0)


def _goodness(models: PhoneModels, coarse: Array, path: PhonePath) -> Array:
    """Each phone's own Gaussians against the garbage model's best, with no backing off."""
    said = np.repeat(path.phones, np.diff(path.bounds))
    frames = np.column_stack([coarse, np.ones(len(coarse), coarse.dtype)])
    own = np.einsum("tsw,tw->ts", models.weights[said], frames).max(axis=1)
    ratios = own - (frames @ models.garbage_weights.T).max(axis=1)
    sums = np.add.reduceat(np.maximum(ratios, _WORST_GOODNESS), path.bounds[:-1])
    return np.asarray(sums / np.diff(path.bounds))


def _beside(values: Array, at_pause: Array) -> Array:
    """The value of the word before and after each, or its own across a pause."""
    return np.where(
        at_pause, values[:, None], np.column_stack([np.roll(values, n) for n in (1, -1)])
    )


@lru_cache(maxsize=4)
def _phone_classes(labels: tuple[str, ...]) -> Array:
    middles = part_features(labels[FILLER + 1 :], version=2)[1::PARTS]
    kinds = [[name in one for one in middles] for name in ("vowel", "sonorant", "stop")]
    return np.pad(np.array(kinds, bool), ((0, 0), (FILLER + 1, 0)))


def _logistic(weights: dict[str, float], predictors: dict[str, Array]) -> Array:
    odds = weights["intercept"] + sum(weights[name] * one for name, one in predictors.items())
    return np.asarray(0.5 + 0.5 * np.tanh(odds / 2))
