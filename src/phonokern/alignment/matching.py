"""Whether a transcript is its audio's own."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from phonokern.alignment.paths import PhonePath
from phonokern.alignment.phones import PhoneModels
from phonokern.search.hmm import FILLER, SILENCE

_STRETCHING = 0.7  # the cost of squared log ratios of durations, against evidence in each frame
_SHARE_OF_USUAL = 0.35  # another recording's transcript has a fit of about 0
_SPREADS_BELOW = 3.3


def fit_of(path: PhonePath, models: PhoneModels) -> float | None:
    """The evidence for the transcript in each frame of speech; None if it has no known phones."""
    lengths, spoken = np.diff(path.bounds), path.phones > FILLER
    if not spoken.any():
        return None
    # A pause or an untranscribed stretch can only count against it.
    evidence = path.evidence[spoken].sum() + path.evidence[path.phones == SILENCE].clip(max=0).sum()
    frames = lengths[spoken | path.intrusions].sum()
    stretching = np.log(lengths[spoken] / models.durations[path.phones[spoken]]) ** 2
    return float(evidence / frames - _STRETCHING * stretching.mean())


class Matching(NamedTuple):
    usual: float  # the fit of the training transcripts
    least: float  # below this a transcript is flagged

    @classmethod
    def of(cls, fits: Sequence[float]) -> Self:
        """Few of the training transcripts are flagged, unless they lie far below the rest."""
        lowest, low, usual = np.percentile(list(fits) or [1.0], [1.5, 20, 50]).tolist()
        far = usual - _SPREADS_BELOW * (usual - low) / 0.84
        return cls(usual, min(_SHARE_OF_USUAL * usual, max(lowest, far)))

    def chance(self, fit: float) -> float:
        """One half at the least fit, and nearly 1 at the usual one."""
        return float(1 + np.tanh(2.5 * (fit - self.least) / max(self.usual - self.least, 0.1))) / 2
