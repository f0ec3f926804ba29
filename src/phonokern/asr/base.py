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
from phonokern.frontend.mfcc import MfccSettings
from phonokern.search.beam import SearchWeights
from phonokern.search.hmm import Hmm

# Imported on demand. "gmm" needs no entry: it is the Gaussian system that every model holds.
_MODELS = {
    "kernel": "phonokern.asr.network.model:NetworkModel",
    "pairwise": "phonokern.asr.pairwise:PairwiseModel",
    "sme": "phonokern.asr.sme:SmeModel",
}


@dataclass(frozen=True)
class TrainingSet:
    """The corpus on disk, aligned and adapted by the Gaussian system."""

    chunks: list[Chunk]
    system: GaussianSystem
    transforms: Array  # one for each speaker
    hmm: Hmm  # whose states the model must score: `hmm.states(contexts)` are the labels
    settings: MfccSettings  # of the cepstra
    options: Mapping[str, Any]  # the user's, for this kind of model

    def utterances(self, chunk: Chunk) -> Iterator[tuple[Frames, Array]]:
        """The frames of each utterance, and their (frames, 5) contexts; see `search.hmm`."""
        for cepstra, contexts in chunk.aligned():
            yield self.system.frames(cepstra, self.transforms[chunk.speaker]), contexts


class AcousticModel(Protocol):
    reach: ClassVar[int]  # a frame's scores depend on no frames further from it than this

    def scores(self, frames: Frames, states: Array) -> Array:
        """(time steps, len(states)) finite log scores, comparable within a step."""

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays, system: GaussianSystem, hmm: Hmm) -> Self:
        """Raises ValueError unless the arrays are consistent; see `core.stored.checked`."""


class MonophoneModel(AcousticModel, Protocol):
    """One that scores a state for each step of each phone, whatever the context."""

    weights: ClassVar[SearchWeights]

    @classmethod
    def train(cls, data: TrainingSet) -> Self: ...


def model_class(name: str) -> type[AcousticModel] | None:
    if name == "gmm":
        return None
    if name not in _MODELS:
        choices = ", ".join([*_MODELS, "gmm"])
        raise PhonokernError(f"unknown acoustic model {name!r}; choose from {choices}")
    module, attribute = _MODELS[name].split(":")
    return getattr(importlib.import_module(module), attribute)
