"""Mean and variance normalisation from sums, which add up over a speaker's recordings."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from phonokern.core.types import Array

_LEAST_SPREAD = 1e-3  # a constant column stays near zero instead of amplifying rounding errors


@dataclass(frozen=True)
class Moments:
    """Sums over frames, from which their mean and spread follow. Moments add up with `+`.

    Attributes
    ----------
    count : float
        The number of frames.
    sums, squares : ndarray of shape (width,)
        The sums of their values and of their squares.
    """

    count: float
    sums: Array
    squares: Array

    @classmethod
    def of(cls, frames: Array) -> "Moments":
        """The moments of `frames`, of shape (frames, width)."""
        squares = np.einsum("fc,fc->c", frames, frames, dtype=np.float64)
        return cls(len(frames), frames.sum(axis=0, dtype=np.float64), squares)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count, self.sums + other.sums, self.squares + other.squares
        )

    def weighing(self, count: float) -> "Moments":
        """The same mean and spread as if from `count` frames: a prior to add to scant data."""
        share = count / (self.count or 1)
        return Moments(count, self.sums * share, self.squares * share)

    @property
    def mean(self) -> Array:
        """The mean of each column."""
        return self.sums / (self.count or 1)

    def shrunk_mean(self, prior_frames: float) -> Array:
        """The mean as if `prior_frames` more frames of zeros had been seen."""
        return self.sums / (self.count + prior_frames or 1)

    @property
    def spread(self) -> Array:
        """The standard deviation of each column."""
        variance = self.squares / (self.count or 1) - self.mean**2
        return np.sqrt(np.maximum(variance, _LEAST_SPREAD**2))

    def normalise(self, frames: Array) -> Array:
        """`frames`, of shape (frames, width), less the mean and divided by the spread."""
        centred = np.subtract(frames, self.mean, dtype=np.float32)
        centred /= self.spread.astype(np.float32)
        return centred


def speaker_moments(pieces: Iterable[tuple[str, Moments]]) -> dict[str, Moments]:
    """Add up `pieces`, which are (speaker, moments) pairs, into the moments of each speaker."""
    totals: dict[str, Moments] = {}
    for speaker, moments in pieces:
        totals[speaker] = totals[speaker] + moments if speaker in totals else moments
    return totals
