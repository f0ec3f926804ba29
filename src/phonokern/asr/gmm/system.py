"""The Gaussian system under every model: projection, tied states and speaker adaptation."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array
from phonokern.frontend.transforms import splice
from phonokern.search.hmm import FILLER, PHONE, Hmm
from phonokern.stats.fmllr import FmllrStats, adapt
from phonokern.stats.gmm import Gmm

SPLICED = tuple(range(-4, 5))
_BLOCK = 20_000


class Frames(NamedTuple):
    """One utterance as acoustic models see it."""

    cepstra: Array  # less the speaker's mean
    adapted: Array  # spliced, projected and mapped by the speaker's transform


@dataclass(frozen=True)
class GaussianSystem:
    projection: Array  # (spliced cepstra, dimensions)
    hmm: Hmm
    gmm: Gmm  # of adapted frames
    unadapted: Gmm  # of projected frames, for the first pass

    def frames(self, cepstra: Array, transform: Array) -> Frames:
        return Frames(cepstra, adapt(project(cepstra, self.projection), transform))

    def speaker_transform(
        self, projected: Array, contexts: Array, hmm: Hmm, transform: Array
    ) -> Array:
        """A better fMLLR `transform`, from a pass's labels. `hmm` has any stand-in phones."""
        prior = FmllrStats.prior(self.gmm)
        for _ in range(2):
            statistics = fmllr_statistics(hmm, self.gmm, projected, contexts, transform)
            transform = (prior + statistics).estimate()
        return transform

    def to_arrays(self) -> Arrays:
        parts = {name: getattr(self, name).to_arrays() for name in ("hmm", "gmm", "unadapted")}
        return {"projection": self.projection, **nested(**parts)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, coefficients: int) -> Self:
        shape = (coefficients * len(SPLICED), None)
        projection = checked(arrays, "projection", np.float32, shape, (-1e6, 1e6))
        hmm = Hmm.from_arrays(part(arrays, "hmm"))
        if hmm.topology.stride != 1:
            raise ValueError("the Gaussians' HMM has too few states in a phone")
        gmm, unadapted = (
            Gmm.from_arrays(part(arrays, name), hmm.state_count, projection.shape[1])
            for name in ("gmm", "unadapted")
        )
        return cls(projection, hmm, gmm, unadapted)


def project(cepstra: Array, projection: Array, stride: int = 1) -> Array:
    rows = np.arange(0, len(cepstra), stride)
    blocks = np.split(rows, range(_BLOCK, len(rows), _BLOCK))
    return np.concatenate([splice(cepstra, SPLICED, block) @ projection for block in blocks])


def fmllr_statistics(
    hmm: Hmm, gmm: Gmm, projected: Array, contexts: Array, transform: Array
) -> FmllrStats:
    """Silence and noise say nothing of a voice, and are left out."""
    spoken = contexts[:, PHONE] > FILLER
    frames = projected[spoken]
    return FmllrStats.for_speaker(
        gmm, frames, adapt(frames, transform), hmm.states(contexts[spoken])
    )
