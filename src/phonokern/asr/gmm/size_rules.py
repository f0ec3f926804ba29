"""Functions from the amount of training speech, in frames, to a size or a weight.

Each trainer gathers its rules in one record, `RULES`; scripts/fit_size_rules.py fits them again.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

SizeRule: TypeAlias = Callable[[int], float]
MILLION = 1_000_000  # frames, or 2.8 hours


@dataclass(frozen=True)
class PowerLaw:
    """The rule `factor * (frames / per) ** exponent + offset`, kept within limits.

    Attributes
    ----------
    factor, exponent, offset : float
        The terms of the formula.
    per : int
        The number of frames that counts as one unit of speech.
    least, most : float or SizeRule
        The limits, which may be rules themselves. Where they cross, `most` holds.
    """

    factor: float = 1.0
    exponent: float = 1.0
    per: int = 1
    offset: float = 0.0
    least: float | SizeRule = 0.0
    most: float | SizeRule = math.inf

    def __call__(self, frames: int) -> float:
        """Return the value for this many frames of training speech."""
        least, most = (end(frames) if callable(end) else end for end in (self.least, self.most))
        value = self.factor * (frames / self.per) ** self.exponent + self.offset
        return min(max(value, least), most)


@dataclass(frozen=True)
class Ramp:
    """A rule that is linear between two amounts of speech, and constant outside them.

    Attributes
    ----------
    millions : tuple of float
        The two amounts, in millions of frames.
    values : tuple of float
        The value at each.
    """

    millions: tuple[float, float]
    values: tuple[float, float]

    def __call__(self, frames: int) -> float:
        """Return the value for this many frames of training speech."""
        return float(np.interp(frames / MILLION, self.millions, self.values))


@dataclass(frozen=True)
class Thresholds:
    """A rule that jumps to its next value at certain amounts of speech.

    Attributes
    ----------
    millions : tuple of float
        The amounts, in millions of frames, rising.
    values : tuple of float
        The value below the first amount, and then the value from each amount on.
    """

    millions: tuple[float, ...]
    values: tuple[float, ...]

    def __call__(self, frames: int) -> float:
        """Return the value for this many frames of training speech."""
        return self.values[bisect_right(self.millions, frames / MILLION)]
