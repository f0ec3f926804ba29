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
    factor: float = 1.0
    exponent: float = 1.0
    per: int = 1
    offset: float = 0.0
    least: float | SizeRule = 0.0
    most: float | SizeRule = math.inf

    def __call__(self, frames: int) -> float:
        least, most = (end(frames) if callable(end) else end for end in (self.least, self.most))
        value = self.factor * (frames / self.per) ** self.exponent + self.offset
        return min(max(value, least), most)


@dataclass(frozen=True)
class Ramp:
    millions: tuple[float, float]
    values: tuple[float, float]

    def __call__(self, frames: int) -> float:
        return float(np.interp(frames / MILLION, self.millions, self.values))


@dataclass(frozen=True)
class Thresholds:
    millions: tuple[float, ...]
    values: tuple[float, ...]

    def __call__(self, frames: int) -> float:
        return self.values[bisect_right(self.millions, frames / MILLION)]
