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
    """One utterance as acoustic models see it.

    Attributes
    ----------
    cepstra : ndarray of shape (frames, coefficients)
        The MFCCs, less the speaker's mean.
    adapted : ndarray of shape (frames, d)
        The same after splicing, LDA, MLLT and the speaker's fMLLR transform.
    """

    cepstra: Array
    adapted: Array


@dataclass(frozen=True)
class GaussianSystem:
    """A speaker-adapted triphone GMM-HMM, and the projection that makes its features.

    Attributes
    ----------
    projection : ndarray of shape (9 * coefficients, d)
        LDA and MLLT, from spliced cepstra.
    hmm : Hmm
        The tied states.
    gmm : Gmm
        Their mixtures over adapted frames.
    unadapted : Gmm
        Their mixtures over projected frames, for the first pass over a new speaker.
    """

    projection: Array
    hmm: Hmm
    gmm: Gmm
    unadapted: Gmm

    def frames(self, cepstra: Array, transform: Array) -> Frames:
        """Compute an utterance's adapted features.

        Parameters
        ----------
        cepstra : ndarray of shape (frames, coefficients)
            The MFCCs, less the speaker's mean.
        transform : ndarray of shape (d, d + 1)
            The speaker's fMLLR transform.

        Returns
        -------
        Frames
            The cepstra and the adapted features.
        """
        return Frames(cepstra, adapt(project(cepstra, self.projection), transform))

    def speaker_transform(
        self, projected: Array, contexts: Array, hmm: Hmm, transform: Array
    ) -> Array:
        """Improve a speaker's fMLLR transform, from the labels of a pass of recognition.

        Parameters
        ----------
        projected : ndarray of shape (n, d)
            The speaker's frames, from `project`.
        contexts : ndarray of shape (n, 5)
            The context that the pass gave each frame.
        hmm : Hmm
            The system's HMM, with any stand-in phones that the contexts hold.
        transform : ndarray of shape (d, d + 1)
            The transform so far.

        Returns
        -------
        ndarray of shape (d, d + 1)
            The transform after two more iterations.
        """
        prior = FmllrStats.prior(self.gmm)
        for _ in range(2):
            statistics = fmllr_statistics(hmm, self.gmm, projected, contexts, transform)
            transform = (prior + statistics).estimate()
        return transform

    def to_arrays(self) -> Arrays:
        """Return the arrays that `from_arrays` reads, by name."""
        parts = {name: getattr(self, name).to_arrays() for name in ("hmm", "gmm", "unadapted")}
        return {"projection": self.projection, **nested(**parts)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, coefficients: int) -> Self:
        """Rebuild a stored system, raising ValueError if it is inconsistent.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` gave.
        coefficients : int
            The width of the cepstra that it must take.

        Returns
        -------
        GaussianSystem
            The system.
        """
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
    """Splice each frame with four neighbours on either side, and project the result.

    Parameters
    ----------
    cepstra : ndarray of shape (frames, coefficients)
        The MFCCs, less the speaker's mean.
    projection : ndarray of shape (9 * coefficients, d)
        LDA and MLLT.
    stride : int
        One frame in this many is kept.

    Returns
    -------
    ndarray of shape (ceil(frames / stride), d)
        The projected frames.
    """
    rows = np.arange(0, len(cepstra), stride)
    blocks = np.split(rows, range(_BLOCK, len(rows), _BLOCK))
    return np.concatenate([splice(cepstra, SPLICED, block) @ projection for block in blocks])


def fmllr_statistics(
    hmm: Hmm, gmm: Gmm, projected: Array, contexts: Array, transform: Array
) -> FmllrStats:
    """Accumulate a speaker's fMLLR statistics over speech, leaving out silence and the filler.

    Parameters
    ----------
    hmm, gmm : Hmm, Gmm
        The states, and their mixtures over adapted frames.
    projected : ndarray of shape (n, d)
        The speaker's frames, from `project`.
    contexts : ndarray of shape (n, 5)
        Each frame's context.
    transform : ndarray of shape (d, d + 1)
        The speaker's transform so far.

    Returns
    -------
    FmllrStats
        The statistics, without a prior.
    """
    spoken = contexts[:, PHONE] > FILLER
    frames = projected[spoken]
    return FmllrStats.for_speaker(
        gmm, frames, adapt(frames, transform), hmm.states(contexts[spoken])
    )
