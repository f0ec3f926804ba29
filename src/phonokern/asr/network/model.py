"""The acoustic model without an encoder: a small residual network on every third frame."""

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
    """A residual network over spliced, speaker-adapted frames.

    Attributes
    ----------
    reach : int
        How many input frames to either side a score depends on.
    centre, spread : ndarray of shape (d,)
        What is subtracted from the adapted frames, and what they are then divided by.
    network : ResidualNetwork
        It has one output for each tied state.
    """

    reach: ClassVar[int] = max(OFFSETS) + CHAIN.stride * sum(LAGS)

    centre: Array
    spread: Array
    network: ResidualNetwork

    def standardised(self, adapted: Array) -> Array:
        """Shift and scale frames as the network expects.

        Parameters
        ----------
        adapted : ndarray of shape (n, d)
            Frames after fMLLR.

        Returns
        -------
        ndarray of shape (n, d)
            The standardised frames.
        """
        return (adapted - self.centre) / self.spread

    def scores(self, frames: Frames, states: Array) -> Array:
        """Score each output frame, which covers three input frames.

        Parameters
        ----------
        frames : Frames
            One utterance, or a block of it.
        states : ndarray of int
            The states to score.

        Returns
        -------
        ndarray of shape (output frames, len(states))
            Log scores, comparable within a row.
        """
        middles = np.arange(CHAIN.stride // 2, len(frames.adapted), CHAIN.stride)
        scores = self.network.scores(splice(self.standardised(frames.adapted), OFFSETS, middles))
        return np.take(scores, states, axis=1)

    def to_arrays(self) -> Arrays:
        """Return the arrays that `from_arrays` reads, by name."""
        own = {"centre": self.centre, "spread": self.spread}
        return own | nested(machine=self.network.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays, system: GaussianSystem, hmm: Hmm) -> Self:
        """Rebuild a stored model, raising ValueError if it is inconsistent.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` gave.
        system : GaussianSystem
            The system whose adapted frames it takes.
        hmm : Hmm
            The HMM whose states it scores, which must have the chain topology.

        Returns
        -------
        NetworkModel
            The model.
        """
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
