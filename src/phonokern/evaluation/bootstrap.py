"""95% intervals for rates, by resampling whole speakers: one speaker's errors go together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES, _BATCHES = 2000, 20


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% confidence interval.

    Attributes
    ----------
    value : float
        The figure itself.
    low : float, optional
        The interval's lower end. None for a single group, which gives no interval.
    high : float, optional
        The interval's upper end, or None likewise.
    """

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
    """Estimate 100 * sum(counts) / sum(totals), with an interval from resampling groups.

    The interval is Student's t times the bootstrap's standard error. Percentiles of the resamples
    would be far too narrow for the handful of speakers that a test set often has.

    Parameters
    ----------
    counts : array-like of shape (n_items,)
        Each item's part of the numerator. For an accuracy, pass whether each item was right. To
        compare two systems on the same items, pass the difference of those as integers.
    groups : array-like of shape (n_items,)
        Each item's group, usually its speaker. Groups are resampled whole.
    totals : scalar or array-like of shape (n_items,), default=1
        Each item's part of the denominator.
    limits : tuple[float, float], default=(0, 100)
        The range that the interval is clipped to; (-100, 100) for a difference.

    Returns
    -------
    Estimate
        The rate in percent.
    """
    _, group = np.unique(np.asarray(groups), return_inverse=True)
    numerators = np.bincount(group, np.asarray(counts, dtype=np.float64))
    denominators = np.bincount(group, np.broadcast_to(totals, group.shape).astype(np.float64))
    value, size = float(100 * numerators.sum() / denominators.sum()), len(numerators)
    if size < 2:
        return Estimate(value)
    from scipy.special import stdtrit  # slow to import

    rng = np.random.default_rng(0)
    draws = (rng.integers(size, size=(_RESAMPLES // _BATCHES, size)) for _ in range(_BATCHES))
    drawn_counts, drawn_totals = np.hstack(
        [(numerators[draw].sum(1), denominators[draw].sum(1)) for draw in draws]
    )
    rates = 100 * drawn_counts[drawn_totals > 0] / drawn_totals[drawn_totals > 0]
    margin = float(stdtrit(size - 1, 0.975) * np.std(rates) * np.sqrt(size / (size - 1)))
    low, high = np.clip([value - margin, value + margin], *limits).tolist()
    return Estimate(value, low, high)
