"""The chance that a word's start or end is far out of place: a logistic model.

scripts/fit_word_doubts.py fits its weights. "Inner" means the word's own side of an edge.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from phonokern.alignment.features import LEVEL, AlignerFeatures
from phonokern.alignment.paths import PhonePath
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.word_posteriors import VIEWS, PosteriorErrors, posterior_errors
from phonokern.core.types import Array, Seconds
from phonokern.lexicon.phonology import PARTS, part_features
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.phone_graph import NO_WORD

FAR: Seconds = 0.1  # a word whose start or end is further out than this is out of place

# Each predictor has two weights. The second is for an end before a pause, where the sound fades
# away and errors have other causes. The first is for every other edge. The functions below say
# what the predictors are.
EDGE_WEIGHTS = {
    "intercept": (-5.34, -3.34),
    "confidence": (-0.19, -0.04),
    "all_inward": (0.25, -0.23),
    "all_outward": (0.36, 0.03),
    "all_far": (0.68, 0.27),
    "embedding_inward": (0.48, 0.16),
    "embedding_outward": (0.29, 0.35),
    "embedding_far": (1.07, 0.33),
    "cepstra_inward": (0.23, 0.01),
    "cepstra_outward": (0.17, 0.26),
    "cepstra_far": (0.72, 0.82),
    "other_edge": (-0.11, 0.01),
    "every_edge": (0.35, 0.49),
    "alone": (-0.26, -1.59),
    "word_evidence": (-0.27, 0.21),
    "inner_length": (0.26, -0.02),
    "outer_length": (0.1, 0.41),
    "misfit": (0.14, 0.79),
    "stop": (0.15, 1.52),
    "same_phone": (0.75, 0.75),
    "long_onset": (0.46, 0.46),
    "long_and_quiet": (0.91, 1.2),
    "at_pause": (0.25, 0.25),
    "short_pause": (-0.23, -0.91),
    "room": (0.43, 1.56),
    "untranscribed": (-0.05, -1.6),
    "cut_off": (1.52, 2.34),
    "contrast": (-0.25, -0.21),
    "drift": (0.09, -0.36),
    "outer_gain": (0.07, 0.25),
    "step": (0.05, -2.1),
    "decay": (0.03, 1.01),
    "glottal_stop": (0.46, 0.46),
    "inner_tilt": (-0.08, 0.4),
    "outer_tilt": (-0.17, -0.05),
    "further_tilt": (0.4, 0.31),
    "change": (-0.19, -0.2),
}

_IS_END = np.array([False, True])
_USUAL_PHONE: Seconds = 0.08
_SHORT_PAUSE: Seconds = 0.15
_LONG_PAUSE: Seconds = 0.33  # a longer one leaves no more room for error
_LONGEST: Seconds = 0.5
_SONORANT_LEVEL = 0.8  # a sonorant below this is quiet
_PROBABILITY_FLOOR = 0.02
_EVIDENCE_SCALE = 4
_GAIN_UNIT, _TILT_UNIT = 20, 10  # of C0, where it is 17 dB, and of C1
_VALLEY_DEPTHS = (0.3, 0.7)  # in those units below the peak: a frame begins to count, and counts 1
_CHANGE_FLOOR = 0.1


class _PhoneClasses(NamedTuple):
    """Whether each phone number is of each class."""

    vowel: Array
    sonorant: Array
    stop: Array


class EdgePredictors(NamedTuple):
    """What the start and end of each word are judged by.

    Attributes
    ----------
    values : dict of str to ndarray of shape (words, 2)
        The predictors of `EDGE_WEIGHTS`.
    before_pause : ndarray of bool, of shape (words, 2)
        Whether the edge is an end that no word directly follows.
    """

    values: dict[str, Array]
    before_pause: Array

    def probabilities(self) -> Array:
        """That each start and end is over `FAR` out, of shape (words, 2)."""
        weights = np.array([EDGE_WEIGHTS[name] for name in self.values])
        both = np.stack(list(self.values.values()), axis=-1) @ weights
        odds = np.where(self.before_pause, both[..., 1], both[..., 0])
        return np.asarray(0.5 + 0.5 * np.tanh(odds / 2))


def edge_predictors(
    models: PhoneModels,
    labels: Sequence[str],
    features: AlignerFeatures,
    path: PhonePath,
    positions: Array,
    confidences: Array,
) -> EdgePredictors:
    """Measure the signs of doubt at each word's start and end.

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
    positions, confidences : ndarray of shape (n + 1,)
        Its refined boundaries, in fine frames, and their confidences.

    Returns
    -------
    EdgePredictors
    """
    inner, stride = path.word_extents(), features.settings.stride
    outer = inner + 2 * _IS_END - 1
    edges = np.rint(positions[inner + _IS_END] / stride).astype(int)
    far = round(FAR * features.frame_rate / stride)
    kinds = _phone_classes(tuple(labels))
    seconds = np.diff(positions) / features.frame_rate
    is_sonorant = kinds.sonorant[path.phones].repeat(np.diff(path.bounds))
    next_phones = np.append(path.phones, SILENCE)[inner + _IS_END]
    values = {
        "intercept": np.ones(inner.shape),
        "confidence": np.log(confidences[inner + _IS_END] + _PROBABILITY_FLOOR),
        **_from_posteriors(posterior_errors(models, features, path, inner, edges, far)),
        **_from_phones(features, path, kinds, seconds, inner, outer),
        **_from_sound(models, features, edges, is_sonorant, kinds.vowel[next_phones]),
    }
    return EdgePredictors(values, _IS_END & (np.append(path.words, NO_WORD)[outer] == NO_WORD))


def _from_posteriors(errors: PosteriorErrors) -> dict[str, Array]:
    """How far the edge would move into the word and out of it, and how its neighbours would."""
    found = {}
    for view, earlier, later, far in zip(VIEWS, *errors, strict=True):
        found[f"{view}_inward"] = np.log1p(np.where(_IS_END, earlier, later))
        found[f"{view}_outward"] = np.log1p(np.where(_IS_END, later, earlier))
        found[f"{view}_far"] = np.sqrt(far)
    spread = np.log1p(errors.earlier + errors.later).mean(axis=0)
    return found | {
        "other_edge": spread[:, ::-1],
        "every_edge": np.full(spread.shape, spread.mean()),
    }


def _from_phones(
    features: AlignerFeatures,
    path: PhonePath,
    kinds: _PhoneClasses,
    seconds: Array,
    inner: Array,
    outer: Array,
) -> dict[str, Array]:
    """What lies on each side of the edge, how long it lasts and how well it fits."""
    # An index of -1 or n finds the pause of no length that is appended here.
    phones, owners = np.append(path.phones, SILENCE), np.append(path.words, NO_WORD)
    seconds, spoken = np.append(seconds, 0), phones > FILLER
    pause = np.where(owners[outer] == NO_WORD, seconds[outer], 0)
    misfit = np.tanh(np.append(-path.mean_log_ratios, 0).clip(0) / _EVIDENCE_SCALE) * spoken
    length = np.log(np.minimum(seconds, _LONGEST) / _USUAL_PHONE + 0.3)
    stride = features.settings.stride
    levels = np.add.reduceat(features.fine[:, LEVEL], stride * path.bounds[:-1])
    levels /= stride * np.diff(path.bounds)
    held = kinds.sonorant[phones[inner]] * length[inner].clip(0)
    sums = np.append(0, np.cumsum(path.mean_log_ratios))[inner + _IS_END]
    evidence = np.tanh(np.diff(sums) / (np.diff(inner) + 1) / _EVIDENCE_SCALE)
    return {
        "alone": np.full(inner.shape, 1 / len(inner)),  # a word by itself can hardly go astray
        "word_evidence": evidence.repeat(2, axis=1),
        "inner_length": length[inner],
        "outer_length": length[outer],
        "misfit": misfit[inner] + misfit[outer],
        "stop": kinds.stop[phones[inner]],
        "same_phone": phones[inner] == phones[outer],
        # A long first sonorant may hold a hesitation, and a long, quiet one a pause.
        "long_onset": ~_IS_END * held,
        "long_and_quiet": held * (_SONORANT_LEVEL - levels[inner]).clip(0),
        "at_pause": owners[outer] == NO_WORD,
        "short_pause": (pause > 0) & (pause < _SHORT_PAUSE),
        "room": np.interp(pause, [_USUAL_PHONE, _LONG_PAUSE], [0, 1]),
        "untranscribed": phones[outer] == FILLER,
        "cut_off": (outer < 0) | (outer == len(path.phones)),
    }


def _from_sound(
    models: PhoneModels,
    features: AlignerFeatures,
    edges: Array,
    is_sonorant: Array,
    before_vowel: Array,
) -> dict[str, Array]:
    """The course of the loudness and the spectrum across the edge."""
    stride, transform = features.settings.stride, models.transform
    coarse, rate = features.coarse(), features.frame_rate / stride

    def near(track: Array, start: Seconds, end: Seconds) -> Array:
        """The values between two distances outward from each edge: (words, 2, frames, ...)."""
        first = round(start * rate)
        steps = np.arange(first, max(round(end * rate), first + 1))
        return track.take(edges[..., None] + np.array([-1 - steps, steps]), axis=0, mode="clip")

    gain = coarse[:, transform.gain_column] / _GAIN_UNIT
    tilt = coarse[:, transform.tilt_column] / _TILT_UNIT
    change = np.log(features.change[::stride, -1] + _CHANGE_FLOOR)
    depths = near(gain, -0.2, 0.2).max(axis=-1, keepdims=True) - near(gain, -0.15, 0.15)
    valley = np.interp(depths, _VALLEY_DEPTHS, [0, 1]) * near(is_sonorant, -0.15, 0.15)
    inner_gain, tail = near(gain, -0.05, 0).mean(axis=-1), near(gain, 0.02, 0.1).mean(axis=-1)
    shape = coarse[:, transform.tilt_column : transform.front_end.width]
    spans = (-0.1, -0.02), (0.03, 0.13), (0.15, 0.3)
    spectra = [near(shape, *span).mean(axis=2) for span in spans]
    contrast, drift = np.log1p(np.linalg.norm(np.diff(spectra, axis=0), axis=-1))
    return {
        "contrast": contrast,  # between the spectra on the two sides
        "drift": drift,  # of the spectrum further out
        "outer_gain": tail,
        "step": abs(inner_gain - near(gain, 0, 0.05).mean(axis=-1)),
        # Sound that goes on fading after the edge is reverberation, or more of the word.
        "decay": (tail - near(gain, 0.12, 0.3).min(axis=-1)).clip(0, 1),
        # Quiet frames in the sonorants before a word's first vowel: either word may get them.
        "glottal_stop": before_vowel * valley.mean(axis=-1),
        "inner_tilt": near(tilt, -0.08, 0).mean(axis=-1),
        "outer_tilt": near(tilt, 0, 0.1).mean(axis=-1),
        "further_tilt": near(tilt, 0.1, 0.2).mean(axis=-1),
        "change": near(change, -0.01, 0.01).mean(axis=-1) - change.mean(),
    }


@lru_cache(maxsize=4)
def _phone_classes(labels: tuple[str, ...]) -> _PhoneClasses:
    middles = part_features(labels[FILLER + 1 :], version=2)[1::PARTS]
    kinds = [[name in one for one in middles] for name in _PhoneClasses._fields]
    return _PhoneClasses(*np.pad(np.array(kinds, bool), ((0, 0), (FILLER + 1, 0))))
