"""The kernel recogniser, as a model file holds it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.asr.kernel.confidence import PRIOR_WEIGHTS
from phonokern.asr.kernel.features import ProjectedEncoder
from phonokern.asr.spelling import letter_tokens
from phonokern.core.stored import Arrays, checked, json_array, json_strings, nested, part
from phonokern.core.types import Array
from phonokern.formats.records import NgramModel
from phonokern.ngram.storage import ngram_arrays, stored_ngrams
from phonokern.search.beam import SearchWeights
from phonokern.search.hmm import CHAIN, FILLER, Hmm
from phonokern.svm.solver.least_squares import NystromMachine

_BLOCK_FRAMES = 2000


@dataclass(frozen=True, eq=False)
class KernelModel:
    """An acoustic model: an RBF kernel machine that scores HMM states in every frame.

    Attributes
    ----------
    front_end : ProjectedEncoder
    hmm : Hmm
        Tied states in the chain topology: one for a phone's first frame, and one for the rest.
    machine : NystromMachine
        From a row to the log likelihood ratio of each state.
    """

    front_end: ProjectedEncoder
    hmm: Hmm
    machine: NystromMachine

    def blocks(self, frames: Array, states: Array | None = None) -> Iterator[Array]:
        """Yield the log scores of an utterance, some thousand frames at a time.

        Parameters
        ----------
        frames : ndarray of shape (frames, width)
            Its features less their speaker's mean.
        states : ndarray of int, optional
            The states to score. By default, all.
        """
        machine = self.machine
        if states is not None:
            weights, bias = machine.weights.take(states, axis=1), machine.bias[states]
            machine = NystromMachine(machine.basis, weights, bias)
        for first in range(0, len(frames), _BLOCK_FRAMES):
            chosen = np.arange(first, min(first + _BLOCK_FRAMES, len(frames)))
            yield machine.scores(self.front_end.rows(frames, chosen))

    def scores(self, frames: Array) -> Array:
        """The `blocks` of a short utterance's `frames` as one array of shape (frames, states)."""
        return np.concatenate(list(self.blocks(frames)))

    def to_arrays(self) -> Arrays:
        """The model as named arrays, for a model file."""
        return {"gamma": np.array([self.machine.basis.gamma])} | nested(
            features=self.front_end.to_arrays(),
            hmm=self.hmm.to_arrays(),
            machine=self.machine.to_arrays(),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The model that gave these `arrays`. Raises ValueError if they are unsound."""
        front_end = ProjectedEncoder.from_arrays(part(arrays, "features"))
        hmm = Hmm.from_arrays(part(arrays, "hmm"))
        gamma = float(checked(arrays, "gamma", np.float64, (1,), (0, 1e3))[0])
        shape = front_end.row_width, hmm.state_count
        machine = NystromMachine.from_arrays(part(arrays, "machine"), gamma, *shape)
        sizes = np.abs(machine.weights), np.abs(machine.bias), np.abs(machine.basis.centres)
        if hmm.topology != CHAIN or max(size.max(initial=0) for size in sizes) > 1e6:
            raise ValueError("the kernel machine or its HMM is out of range")
        return cls(front_end, hmm, machine)


@dataclass(frozen=True, eq=False)
class KernelRecognizer:
    """The kernel machine with its own phones, language models and calibration.

    Attributes
    ----------
    model : KernelModel
    phones : list of str
        The label of each phone number. With an open vocabulary these are letters.
    phone_ngrams : NgramModel
        Over those labels.
    letter_ngrams : NgramModel or None
        The language model of an open vocabulary, in which a word's first letter is a token of its
        own. None if the words come from a dictionary.
    weights : SearchWeights
        For words from a dictionary, or for letters if the vocabulary is open.
    known_words : list of str
        Those of the training text.
    calibration : ndarray
        The weights of the evidence for a word; see `confidence`.
    """

    model: KernelModel
    phones: list[str]
    phone_ngrams: NgramModel
    letter_ngrams: NgramModel | None
    weights: SearchWeights
    known_words: list[str]
    calibration: Array

    def to_arrays(self) -> Arrays:
        """The recogniser as named arrays, for a model file."""
        parts = nested(
            model=self.model.to_arrays(),
            phone_ngrams=ngram_arrays(self.phone_ngrams),
            letter_ngrams=ngram_arrays(self.letter_ngrams) if self.letter_ngrams else {},
        )
        numbers = {"weights": np.array(self.weights, float), "calibration": self.calibration}
        return (
            {"phones": json_array(self.phones), "known_words": json_array(self.known_words)}
            | numbers
            | parts
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The recogniser that gave these `arrays`. Raises ValueError if they are unsound."""
        model = KernelModel.from_arrays(part(arrays, "model"))
        if len(phones := json_strings(arrays, "phones")) != model.hmm.phone_count:
            raise ValueError("its phones are not those of its HMM")
        letters = stored_ngrams(own) if (own := part(arrays, "letter_ngrams")) else None
        if letters and not set(letter_tokens(phones[FILLER + 1 :])) <= set(letters.vocabulary):
            raise ValueError("its language model lacks some of its letters")
        return cls(
            model,
            phones,
            stored_ngrams(part(arrays, "phone_ngrams")),
            letters,
            SearchWeights(*checked(arrays, "weights", np.float64, (2,), (-1e3, 1e3)).tolist()),
            json_strings(arrays, "known_words"),
            checked(arrays, "calibration", np.float64, PRIOR_WEIGHTS.shape, (-1e3, 1e3)),
        )
