"""From the SME classifier's probabilities to the log scores that a search needs."""

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.classifier import SmeClassifier
from phonokern.sme.merging import MERGES

_SECTION_OF_STATE = {3: [0, 1, 2], 7: [0, 0, 1, 1, 1, 2, 2], 8: [0, 0, 1, 1, 1, 2, 2, 1]}
_LEAST_RATIO = 1e-4
_UNHEARD_RATIO = 0.1  # a phone without windows fits every frame poorly, but not impossibly so


def section_scores(classifier: SmeClassifier, frames: Array) -> Array:
    """(frames, phones, 3): log scores of each phone's start, middle and end; 0 is average.

    Of seven or eight states, each section gets the summed probability of its own.
    """
    settings, rows = classifier.settings, np.arange(len(frames))
    found = classifier.probabilities(frames, rows)
    sizes = np.array([learner.sizes for learner in classifier.learners], np.float64)
    heard = sizes > 0
    priors = sizes if settings.priors else heard.astype(np.float64)
    if settings.merge != "none":
        whole = _ratios(MERGES[settings.merge](found), priors.sum(axis=0) / priors.sum())
        return np.repeat(np.log(whole)[:, :, None], 3, axis=2)
    if not settings.gate:  # every state is taken to be as likely as the next
        priors = priors / priors.sum(axis=1, keepdims=True).clip(1)
    priors = priors / priors.sum()
    found *= classifier.state_probabilities(frames, rows)[:, :, None]
    members = (np.arange(3)[:, None] == _SECTION_OF_STATE[settings.states]).astype(np.float32)
    ratios = _ratios(members @ found, members @ priors)
    # A phone too short to have windows in a section lends it those of the others.
    whole = _ratios(found.sum(axis=1), priors.sum(axis=0))
    return np.log(np.where(members @ heard > 0, ratios, whole[:, None])).transpose(0, 2, 1)


def _ratios(probabilities: Array, priors: Array) -> Array:
    ratios = np.where(priors > 0, probabilities / priors.clip(1e-12), _UNHEARD_RATIO)
    return np.maximum(ratios, _LEAST_RATIO).astype(np.float32)
