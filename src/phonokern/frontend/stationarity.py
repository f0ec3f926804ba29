"""Measures of weak stationarity, from many realisations of one process (a phone, say)."""

from dataclasses import dataclass

import numpy as np

from phonokern.core.errors import PhonokernError
from phonokern.core.types import Array


@dataclass(frozen=True)
class Stationarity:
    """The first two moments of each coefficient. A stationary one's do not depend on the time.

    Attributes
    ----------
    mean : ndarray of shape (times, coefficients)
    covariance : ndarray of shape (times, times, coefficients)
        Between each pair of times.
    """

    mean: Array
    covariance: Array

    @classmethod
    def of(cls, realisations: Array) -> "Stationarity":
        """The moments of `realisations`, of shape (realisations, times, coefficients)."""
        if realisations.ndim != 3 or len(realisations) < 2:
            raise PhonokernError(
                "stationarity needs an array of (realisations, times, coefficients) with at least "
                f"two realisations, not of shape {realisations.shape}"
            )
        mean = realisations.mean(axis=0, dtype=np.float64)
        centred = realisations - mean
        return cls(mean, np.einsum("rsc,rtc->stc", centred, centred) / (len(centred) - 1))

    def autocovariance(self, lag: int) -> Array:
        """Cov(Y[t], Y[t + `lag`]), of shape (times - lag, coefficients)."""
        return np.diagonal(self.covariance, lag).T

    def autocorrelation(self, lag: int) -> Array:
        """The autocovariance at `lag` over the product of both spreads; 0 where nothing varies."""
        spread = np.sqrt(self.autocovariance(0))
        product = spread[: len(spread) - lag] * spread[lag:]
        return self.autocovariance(lag) / np.where(product > 0, product, np.inf)

    @property
    def drift(self) -> Array:
        """For each coefficient, the share of its variance that is due to a moving mean."""
        moving = self.mean.var(axis=0)
        total = moving + self.autocovariance(0).mean(axis=0)
        return moving / np.where(total > 0, total, np.inf)
