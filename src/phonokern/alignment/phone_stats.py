"""What has been heard of each phone, as sums that more speech can be added to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phonokern.core.stored import Arrays, checked, json_array, json_strings
from phonokern.core.types import Array
from phonokern.lexicon.phonology import PARTS
from phonokern.search.hmm import FILLER


@dataclass(frozen=True)
class SufficientStats:
    """Sufficient statistics of the training frames. They add up, so a model can learn more.

    Attributes
    ----------
    occupancy : ndarray of shape (phones, 3)
        The number of coarse frames in each state.
    sums : ndarray of shape (phones, 3, width)
        The sum of those frames.
    occurrences : ndarray of shape (phones,)
        How often each phone was said.
    scatter : ndarray of shape (width, width)
        The sum of all frames' outer products.
    """

    occupancy: Array
    sums: Array
    occurrences: Array
    scatter: Array

    @classmethod
    def empty(cls, phones: int, width: int) -> Self:
        """Zeros, for so many `phones` and frames of `width` columns."""
        shapes = (phones, PARTS), (phones, PARTS, width), (phones,), (width, width)
        return cls(*(np.zeros(shape) for shape in shapes))

    def accumulate(
        self, frames: Array, phones: Array, posteriors: Array, occurrences: Array
    ) -> None:
        """Add one segment in place, leaving out what belongs to the garbage phone.

        Parameters
        ----------
        frames : ndarray of shape (coarse frames, width)
            The features.
        phones : ndarray of shape (n,)
            The distinct phones of the segment.
        posteriors : ndarray of shape (coarse frames, n, 3)
            The probability of each state in each frame.
        occurrences : ndarray of shape (n,)
            The expected number of times that each phone is said.
        """
        posteriors = np.where((phones != FILLER)[:, None], posteriors, 0).reshape(len(frames), -1)
        self.occupancy[phones] += posteriors.sum(axis=0).reshape(-1, PARTS)
        self.sums[phones] += (posteriors.T @ frames).reshape(len(phones), PARTS, -1)
        self.occurrences[phones] += occurrences * (phones != FILLER)
        self.scatter[:] += (frames.T * posteriors.sum(axis=1)) @ frames

    def __add__(self, other: "SufficientStats") -> "SufficientStats":
        return SufficientStats(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def widened(self, phones: int) -> "SufficientStats":
        """A copy for so many `phones` in all; the added ones have not been heard."""
        wider = SufficientStats.empty(phones, len(self.scatter))
        for name, array in vars(self).items():
            getattr(wider, name)[: len(array)] = array
        return wider

    def pooled(self, groups: Sequence[int] | Array) -> "SufficientStats":
        """The sums over phones that share a model: `groups` numbers each phone's, from 0."""
        pooled = SufficientStats.empty(max(groups) + 1, len(self.scatter))
        for name in ("occupancy", "sums", "occurrences"):
            np.add.at(getattr(pooled, name), groups, getattr(self, name))
        pooled.scatter[:] = self.scatter
        return pooled

    @property
    def centre(self) -> Array:
        """The mean of all frames, of shape (width,)."""
        sums = self.sums.reshape(-1, len(self.scatter))
        return np.asarray(sums.sum(axis=0) / max(self.occupancy.sum(), 1.0))

    def scatter_about(self, means: Array) -> Array:
        """The frames' scatter about their states' `means`, which have shape (states, width)."""
        counts, sums = self.occupancy.ravel(), self.sums.reshape(means.shape)
        return np.asarray(
            self.scatter - means.T @ sums - sums.T @ means + (means.T * counts) @ means
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, phones: int, width: int) -> Self:
        """Read stored `arrays`. Raises ValueError unless they suit `phones` and `width`."""
        return cls(
            checked(arrays, "occupancy", np.float64, (phones, PARTS), (0, 1e12)),
            checked(arrays, "sums", np.float64, (phones, PARTS, width), (-1e15, 1e15)),
            checked(arrays, "occurrences", np.float64, (phones,), (0, 1e12)),
            checked(arrays, "scatter", np.float64, (width, width), (-1e18, 1e18)),
        )


class PhonePrior(NamedTuple):
    """The phones that a starter has heard, from which any others are predicted.

    Attributes
    ----------
    labels : list of str
        In IPA, beginning with silence and the garbage phone.
    stats : SufficientStats
        What was heard of each.
    """

    labels: list[str]
    stats: SufficientStats

    def to_arrays(self) -> Arrays:
        """The named arrays that `from_arrays` reads."""
        return {"labels": json_array(self.labels), **vars(self.stats)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, width: int) -> Self:
        """Read stored `arrays`. Raises ValueError unless they suit frames of `width` columns."""
        labels = json_strings(arrays, "labels")
        return cls(labels, SufficientStats.from_arrays(arrays, len(labels), width))
