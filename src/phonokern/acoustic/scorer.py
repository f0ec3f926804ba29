"""An acoustic model with the HMM and the weights under which it is searched."""

from collections.abc import Iterator
from dataclasses import dataclass

from phonokern.acoustic.base import AcousticModel
from phonokern.acoustic.gmm import Gmm
from phonokern.acoustic.system import Frames
from phonokern.core.types import Array
from phonokern.search.beam import Weights
from phonokern.search.hmm import Hmm

GAUSSIAN_WEIGHTS = Weights(scale=1 / 14, penalty=0.0)
_BLOCK = 2048


@dataclass(frozen=True)
class Scorer:
    hmm: Hmm
    gmm: Gmm
    model: AcousticModel | None = None  # None: the Gaussians alone
    weights: Weights = GAUSSIAN_WEIGHTS
    gaussian_share: float = 0.0  # their log likelihood's factor beside the model's scores

    def blocks(self, frames: Frames, states: Array) -> Iterator[Array]:
        """The score matrix, a few thousand rows at a time."""
        for start in range(0, len(frames.adapted), _BLOCK):
            adapted = frames.adapted[start : start + _BLOCK]
            if self.model is None:
                yield self.gmm.scores(adapted, states)
                continue
            lead = min(start, self.model.reach)
            around = slice(start - lead, start + _BLOCK + self.model.reach)
            scores = self.model.scores(Frames(*(rows[around] for rows in frames)), states)
            scores = scores[lead : lead + len(adapted)]
            if self.gaussian_share:
                gaussian = self.gmm.scores(adapted, states)
                gaussian *= self.gaussian_share
                scores += gaussian
            yield scores
