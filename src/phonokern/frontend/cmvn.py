"""Cepstral mean and variance normalisation (CMVN): the statistics of a speaker's speech."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from phonokern.frontend.base import Features, FrontEnd
from phonokern.frontend.normalise import Moments
from phonokern.frontend.vad import EnergyVad


class FrontEndWithVad(FrontEnd, Protocol):
    """A front end that can tell which of its frames are speech."""

    @property
    def vad(self) -> EnergyVad:
        """The detector."""


def cmvn_stats(front_end: FrontEndWithVad, utterances: Iterable[Features]) -> Moments:
    """Sum the speech frames alone, so that a speaker's mean does not depend on their pauses.

    Parameters
    ----------
    front_end : FrontEndWithVad
        It computed the features, and its VAD finds the speech.
    utterances : iterable of Features
        Those of one speaker.

    Returns
    -------
    Moments
        Their mean and spread, and the means to normalise by them.
    """
    speech = (one.values[front_end.vad.is_speech(one.energy)] for one in utterances)
    return sum(map(Moments.of, speech), Moments.of(np.empty((0, front_end.width))))
