"""The default acoustic model: one stacked kernel basis, scoring phones every third frame."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from phonokern.asr.gmm.system import Frames, GaussianSystem
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array
from phonokern.frontend.transforms import splice
from phonokern.search.hmm import CHAIN, Hmm
from phonokern.svm.network.residual import ResidualNetwork

OFFSETS = (-6, -3, 0, 3, 6)  # of the frames that are spliced into one input row
LAGS = (1, 2, 1)  # of each layer, in output frames


@dataclass(frozen=True)
class NetworkModel:
    reach: ClassVar[int] = max(OFFSETS) + CHAIN.stride * sum(LAGS)

    centre: Array  # of the adapted frames
    spread: Array
    network: ResidualNetwork

    def standardised(self, adapted: Array) -> Array:
        return (adapted - self.centre) / self.spread

    def scores(self, frames: Frames, states: Array) -> Array:
        middles = np.arange(CHAIN.stride // 2, len(frames.adapted), CHAIN.stride)
        scores = self.network.scores(splice(self.standardised(frames.adapted), OFFSETS, middles))
        return np.take(scores, states, axis=1)

    def to_arrays(self) -> Arrays:
        own = {"centre": self.centre, "spread": self.spread}
        return own | nested(machine=self.network.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays, system: GaussianSystem, hmm: Hmm) -> Self:
        size = system.projection.shape[1]
        if hmm.topology != CHAIN:
            raise ValueError("the network does not match its HMM")
        return cls(
            checked(arrays, "centre", np.float32, (size,), (-1e6, 1e6)),
            checked(arrays, "spread", np.float32, (size,), (1e-3, 1e6)),
            ResidualNetwork.from_arrays(
                part(arrays, "machine"), size * len(OFFSETS), hmm.state_count
            ),
        )
