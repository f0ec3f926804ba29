"""Utterance verification: whether a transcript belongs to its audio."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from phonokern.alignment.paths import PhonePath
from phonokern.alignment.phones import PhoneModels
from phonokern.search.hmm import FILLER, SILENCE

MISMATCH_BELOW = 0.5  # the match probability under which a transcript is flagged
LEAST_LEAD = 0.3  # in match score, over a decoy; a wrong transcript leads by about 0
_DURATION_WEIGHT = 0.7  # of squared log ratios of durations, against log likelihood per frame
_SHARE_OF_MEDIAN = 0.35  # another recording's transcript scores about 0
_FLAGGED_PERCENTILE = 1.5
_LOW_PERCENTILE, _LOW_DEVIATIONS = 20, 0.84  # how far that lies below a normal median
_OUTLIER_DEVIATIONS = 3.3
_PRIOR_SCORES = 10  # the weight of the starter's calibration
_STEEPNESS, _LEAST_MARGIN = 2.5, 0.1  # of the rise from the threshold to the median


def match_score(path: PhonePath, models: PhoneModels, *, strict: bool = False) -> float | None:
    """How well a transcript fits its audio.

    Parameters
    ----------
    path : PhonePath
        The transcript's alignment.
    models : PhoneModels
        They give the phones' usual durations.
    strict : bool, default=False
        Whether to make no allowance for a short transcript, as when it was picked from many.

    Returns
    -------
    float or None
        The log likelihood ratio against the garbage model per coarse frame of speech, less a
        penalty for unusual durations. None if the path has no known phones.
    """
    lengths, spoken, ratios = np.diff(path.bounds), path.phones > FILLER, path.log_ratios
    if not spoken.any():
        return None
    # A pause or an untranscribed stretch can only count against the transcript.
    total = ratios[spoken].sum() + ratios[path.phones == SILENCE].clip(max=0).sum()
    frames = lengths[spoken | path.untranscribed].sum()
    duration_errors = np.log(lengths[spoken] / models.durations[path.phones[spoken]]) ** 2
    allowance = models.transform.settings.match_allowance * (not strict) / np.sqrt(spoken.sum())
    return float(total / frames - _DURATION_WEIGHT * duration_errors.mean() + allowance)


class MatchCalibration(NamedTuple):
    """Turns a `match_score` into a confidence that the transcript is right.

    Attributes
    ----------
    median : float
        The median score of the training transcripts.
    threshold : float
        The score below which a transcript is flagged.
    """

    median: float
    threshold: float

    @classmethod
    def fit(cls, scores: Sequence[float]) -> Self:
        """Set a threshold that flags few of the training `scores`, unless they are outliers."""
        percentiles = [_FLAGGED_PERCENTILE, _LOW_PERCENTILE, 50]
        lowest, low, median = np.percentile(list(scores) or [1.0], percentiles).tolist()
        outlying = median - _OUTLIER_DEVIATIONS * (median - low) / _LOW_DEVIATIONS
        return cls(median, min(_SHARE_OF_MEDIAN * median, max(lowest, outlying)))

    def raised_by(self, scores: Sequence[float]) -> "MatchCalibration":
        """Stricter, if the training `scores` of an adapted aligner are high and numerous."""
        weight = len(scores) / (len(scores) + _PRIOR_SCORES)
        pairs = zip(self, MatchCalibration.fit(scores), strict=True)
        return MatchCalibration(*(old + weight * max(new - old, 0) for old, new in pairs))

    def probability(self, score: float) -> float:
        """One half for a `score` at the threshold, and nearly 1 at the median."""
        margin = max(self.median - self.threshold, _LEAST_MARGIN)
        return float(1 + np.tanh(_STEEPNESS * (score - self.threshold) / margin)) / 2
