"""What every acoustic model offers, what it learns from, and the table of them."""

import importlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from phonokern.asr.gmm.system import Frames, GaussianSystem
from phonokern.asr.store import Chunk
from phonokern.core.errors import PhonokernError
from phonokern.core.stored import Arrays
from phonokern.core.types import Array
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.search.beam import SearchWeights
from phonokern.search.hmm import Hmm

# Imported on demand. "gmm" needs no entry: it is the Gaussian system that every recogniser holds.
_MODELS = {
    "network": "phonokern.asr.network.model:NetworkModel",
    "pairwise": "phonokern.asr.pairwise:PairwiseModel",
    "sme": "phonokern.asr.sme:SmeModel",
}


@dataclass(frozen=True)
class TrainingSet:
    """The corpus on disk, aligned and adapted by the Gaussian system.

    Attributes
    ----------
    chunks : list of Chunk
    system : GaussianSystem
    transforms : ndarray of shape (speakers, dimensions, dimensions + 1)
        Each speaker's fMLLR transform.
    hmm : Hmm
        The HMM whose states the model must score: `hmm.states(contexts)` are the labels.
    front_end : CepstralFrontEnd
        It computed the chunks' features.
    options : mapping
        The user's settings for this kind of model.
    """

    chunks: list[Chunk]
    system: GaussianSystem
    transforms: Array
    hmm: Hmm
    front_end: CepstralFrontEnd
    options: Mapping[str, Any]

    def utterances(self, chunk: Chunk) -> Iterator[tuple[Frames, Array]]:
        """Yield the frames of each utterance of `chunk`, and their (frames, 5) contexts."""
        for cepstra, contexts in chunk.aligned():
            yield self.system.frames(cepstra, self.transforms[chunk.speaker]), contexts


class AcousticModel(Protocol):
    """Turns features into a matrix of log scores for the search.

    Attributes
    ----------
    reach : int
        A frame's scores depend on no frames further from it than this.
    """

    reach: ClassVar[int]

    def scores(self, frames: Frames, states: Array) -> Array:
        """Score an utterance.

        Parameters
        ----------
        frames : Frames
        states : ndarray of int
            The HMM states to score.

        Returns
        -------
        ndarray of shape (output frames, states)
            Finite log scores, comparable within a row.
        """

    def to_arrays(self) -> Arrays:
        """The model as named arrays, for a model file."""

    @classmethod
    def from_arrays(cls, arrays: Arrays, system: GaussianSystem, hmm: Hmm) -> Self:
        """The model that gave `arrays`; ValueError unless they suit `system` and `hmm`."""


class MonophoneModel(AcousticModel, Protocol):
    """An acoustic model whose states do not depend on a phone's context.

    Attributes
    ----------
    weights : SearchWeights
        How its scores weigh against the language model.
    """

    weights: ClassVar[SearchWeights]

    @classmethod
    def train(cls, data: TrainingSet) -> Self:
        """The model that `data` teaches."""


def acoustic_name(name: str, has_encoder: bool) -> str:
    """The acoustic model that the user's `name` asks for. Raises PhonokernError if it is unknown.

    The kernel machine needs an encoder, so unless `has_encoder` the network takes its place.
    """
    if name not in (choices := ("kernel", *_MODELS, "gmm")):
        raise PhonokernError(f"unknown acoustic model {name!r}; choose from {', '.join(choices)}")
    return "network" if name == "kernel" and not has_encoder else name


def model_class(name: str) -> type[AcousticModel] | None:
    """The class of the acoustic model called `name`; None for the Gaussians alone."""
    if name == "gmm":
        return None
    module, attribute = _MODELS[name].split(":")
    return getattr(importlib.import_module(module), attribute)
