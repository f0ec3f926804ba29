"""95% intervals for rates, by resampling whole speakers: one speaker's errors go together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

_RESAMPLES, _BATCHES = 2000, 20


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval, which a single group cannot give."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        interval = "" if self.low is None else f" ({self.low:.1f} to {self.high:.1f})"
        return f"{self.value:.1f}{interval}"


def bootstrap_percent(
    counts: ArrayLike,
    groups: ArrayLike,
    totals: ArrayLike = 1,
    limits: tuple[float, float] = (0, 100),
) -> Estimate:
    """100 * sum(counts) / sum(totals), where `groups` names the speaker of each count.

    For an accuracy, pass whether each item was right. To compare two systems on the same items,
    pass the difference of those as integers, with `limits=(-100, 100)`.

    The interval is Student's t times the bootstrap's standard error. Percentiles of the
    resamples would be far too narrow for the handful of speakers that a test set often has.
    """
    _, group = np.unique(np.asarray(groups), return_inverse=True)
    above = np.bincount(group, np.asarray(counts, dtype=np.float64))
    below = np.bincount(group, np.broadcast_to(totals, group.shape).astype(np.float64))
    value, size = float(100 * above.sum() / below.sum()), len(above)
    if size < 2:
        return Estimate(value)
    rng = np.random.default_rng(0)
    draws = (rng.integers(size, size=(_RESAMPLES // _BATCHES, size)) for _ in range(_BATCHES))
    tops, bottoms = np.hstack([(above[draw].sum(1), below[draw].sum(1)) for draw in draws])
    rates = 100 * tops[bottoms > 0] / bottoms[bottoms > 0]
    margin = float(stdtrit(size - 1, 0.975) * np.std(rates) * np.sqrt(size / (size - 1)))
    low, high = np.clip([value - margin, value + margin], *limits).tolist()
    return Estimate(value, low, high)
