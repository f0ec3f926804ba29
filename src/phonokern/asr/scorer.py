"""An acoustic model with the HMM and the weights under which it is searched."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.asr.base import AcousticModel, model_class
from phonokern.asr.gmm.system import Frames, GaussianSystem
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array
from phonokern.search.beam import SearchWeights
from phonokern.search.hmm import Hmm
from phonokern.stats.gmm import Gmm

GAUSSIAN_WEIGHTS = SearchWeights(scale=1 / 16, penalty=1.0)
_BLOCK = 3000  # frames; a multiple of every stride


@dataclass(frozen=True)
class Scorer:
    """Scores frames for the search.

    Attributes
    ----------
    hmm : Hmm
        The states that are scored.
    gmm : Gmm or None
        Gaussians of those states.
    model : AcousticModel or None
        None for the Gaussians alone.
    weights : SearchWeights
        How the scores weigh against the language model.
    gaussian_share : float
        The factor of the Gaussians' log likelihood, where it is added to the model's scores.
    """

    hmm: Hmm
    gmm: Gmm | None
    model: AcousticModel | None = None
    weights: SearchWeights = GAUSSIAN_WEIGHTS
    gaussian_share: float = 1.0

    def blocks(self, frames: Frames, states: Array) -> Iterator[Array]:
        """Yield the (output frames, `states`) log scores of `frames`, some thousand at a time."""
        stride, count = self.hmm.topology.stride, len(frames.adapted)
        if count % stride:  # frames left over go unscored, so that every output frame is whole
            whole = np.arange(max(count - count % stride, stride)).clip(max=count - 1)
            frames = Frames(*(rows[whole] for rows in frames))
        for start in range(0, len(frames.adapted), _BLOCK):
            if self.gmm is None:
                yield self._model_scores(frames, start, states)
                continue
            scores = self._gaussian_scores(self.gmm, frames.adapted[start : start + _BLOCK], states)
            if self.model:
                scores *= self.gaussian_share
                scores += self._model_scores(frames, start, states)
            yield scores

    def _model_scores(self, frames: Frames, start: int, states: Array) -> Array:
        assert self.model
        lead, stride = min(start, self.model.reach), self.hmm.topology.stride
        around = slice(start - lead, start + _BLOCK + self.model.reach)
        scores = self.model.scores(Frames(*(rows[around] for rows in frames)), states)
        return scores[lead // stride : (lead + _BLOCK) // stride]

    def _gaussian_scores(self, gmm: Gmm, adapted: Array, states: Array) -> Array:
        stride = self.hmm.topology.stride
        if stride == 1:
            return gmm.scores(adapted, states)
        return gmm.scores(adapted, states).reshape(-1, stride, len(states)).mean(axis=1)

    def to_arrays(self) -> Arrays:
        """The scorer as named arrays; none for the Gaussians alone, which the system stores."""
        if self.model is None:
            return {}
        parts = {"hmm": self.hmm, "gmm": self.gmm, "model": self.model}
        stored = nested(**{name: one.to_arrays() for name, one in parts.items() if one})
        return {"weights": np.array([*self.weights, self.gaussian_share]), **stored}

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str, system: GaussianSystem) -> Self:
        """The scorer that gave `arrays`, for the acoustic model called `name` over `system`."""
        kind = model_class(name)
        if kind is None:
            return cls(system.hmm, system.gmm)
        hmm, size = Hmm.from_arrays(part(arrays, "hmm")), system.projection.shape[1]
        if hmm.phone_count != system.hmm.phone_count:
            raise ValueError("its two HMMs have different phones")
        if (name == "network") != (hmm.topology.stride > 1):
            raise ValueError("its HMM is not of its kind")
        scale, penalty, share = checked(arrays, "weights", np.float64, (3,), (-1e3, 1e3)).tolist()
        gaussians = part(arrays, "gmm")
        gmm = Gmm.from_arrays(gaussians, hmm.state_count, size) if gaussians else None
        model = kind.from_arrays(part(arrays, "model"), system, hmm)
        return cls(hmm, gmm, model, SearchWeights(scale, penalty), share)
