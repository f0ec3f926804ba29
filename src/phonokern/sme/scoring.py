"""From the SME classifier's probabilities to the log scores that a search needs."""

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.classifier import SmeClassifier
from phonokern.sme.merging import MERGES

_SECTION_OF_STATE = {3: [0, 1, 2], 7: [0, 0, 1, 1, 1, 2, 2], 8: [0, 0, 1, 1, 1, 2, 2, 1]}
_MIN_RATIO = 1e-4
_UNSEEN_PHONE_RATIO = 0.1  # low but not zero, for a phone with no training windows


def section_scores(classifier: SmeClassifier, frames: Array) -> Array:
    """Score each phone's start, middle and end at every frame.

    Of seven or eight states, each section gets the summed probability of its own.

    Parameters
    ----------
    classifier : SmeClassifier
        A trained classifier.
    frames : ndarray of shape (n_frames, n_coefficients)
        Consecutive feature frames.

    Returns
    -------
    ndarray of shape (n_frames, n_phones, 3)
        Log scaled likelihoods (posterior over prior), so that 0 is average.
    """
    settings, rows = classifier.settings, np.arange(len(frames))
    posteriors = classifier.probabilities(frames, rows)
    class_sizes = np.array([one.class_sizes for one in classifier.state_classifiers], np.float64)
    in_training = class_sizes > 0
    priors = class_sizes if settings.priors else in_training.astype(np.float64)
    if settings.merge != "none":
        phone_ratios = _scaled_likelihoods(
            MERGES[settings.merge](posteriors), priors.sum(axis=0) / priors.sum()
        )
        return np.repeat(np.log(phone_ratios)[:, :, None], 3, axis=2)
    if not settings.gate:  # the states get equal priors
        priors = priors / priors.sum(axis=1, keepdims=True).clip(1)
    priors = priors / priors.sum()
    posteriors *= classifier.state_probabilities(frames, rows)[:, :, None]
    members = (np.arange(3)[:, None] == _SECTION_OF_STATE[settings.states]).astype(np.float32)
    ratios = _scaled_likelihoods(members @ posteriors, members @ priors)
    # A section with no training windows, as in a very short phone, takes the phone's score.
    phone_ratios = _scaled_likelihoods(posteriors.sum(axis=1), priors.sum(axis=0))
    scores = np.log(np.where(members @ in_training > 0, ratios, phone_ratios[:, None]))
    return scores.transpose(0, 2, 1)


def _scaled_likelihoods(probabilities: Array, priors: Array) -> Array:
    ratios = np.where(priors > 0, probabilities / priors.clip(1e-12), _UNSEEN_PHONE_RATIO)
    return np.maximum(ratios, _MIN_RATIO).astype(np.float32)
