"""Exact one-vs-one SVMs over monophone states, coupled to posteriors."""

from dataclasses import dataclass
from typing import ClassVar, Self, cast

import numpy as np

from phonokern.asr.base import TrainingSet
from phonokern.asr.gmm.passes import chunk_durations, summed
from phonokern.asr.gmm.system import Frames, GaussianSystem
from phonokern.asr.store import Chunk
from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import parallel_map
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array
from phonokern.frontend.transforms import splice
from phonokern.search.beam import SearchWeights
from phonokern.search.hmm import Hmm
from phonokern.stats.lda import LdaStats
from phonokern.svm.multiclass.pairwise import PairwiseMachine

_OFFSETS = (-4, 0, 4)
_DIMENSIONS = 48
_MOST_ROWS = 60_000  # shared evenly among the states; the solver's time grows with their square
_FEWEST_ROWS = 5  # a state with fewer gets no class
_FLOOR = 1e-6  # on posteriors
_UNSEEN_SCORE = np.float32(-2)  # a state without a class fits every frame poorly, but can occur
_C, _GAMMA = 3, 0.7  # gamma is for rows of total variance 1


@dataclass(frozen=True)
class PairwiseModel:
    """An acoustic model with one SVM for each pair of monophone states.

    Attributes
    ----------
    weights : SearchWeights
        The search weights that suit its scores.
    reach : int
        How many frames to either side a score depends on.
    projection : ndarray of shape (3 * d, outputs)
        The LDA of three spliced, adapted frames.
    machine : PairwiseMachine
        The SVMs and their calibration.
    classes : ndarray of shape (states,)
        Each state's class in `machine`, or -1 if it had too few frames.
    log_priors : ndarray of shape (classes,)
        The log of each class's share of the rows that the SVMs saw.
    """

    weights: ClassVar[SearchWeights] = SearchWeights(scale=0.3, penalty=1.0)
    reach: ClassVar[int] = max(_OFFSETS)

    projection: Array
    machine: PairwiseMachine
    classes: Array
    log_priors: Array

    @classmethod
    def train(cls, data: TrainingSet) -> Self:
        """Fit the LDA and the SVMs to a sample of frames, balanced among the states.

        Parameters
        ----------
        data : TrainingSet
            Aligned speech, whose `hmm` has monophone states.

        Returns
        -------
        PairwiseModel
            The trained model.
        """
        from phonokern.svm import SVC

        counts = summed(chunk_durations, data.chunks, data.hmm)[0]
        usable = counts >= _FEWEST_ROWS
        if usable.sum() < 2:
            raise PhonokernError("there is too little speech to train SVMs on")
        probabilities = np.minimum(1, _MOST_ROWS / usable.sum() / counts.clip(1)) * usable
        drawn = parallel_map(_draw_rows, data.chunks, data, probabilities, title="Choosing frames")
        rows, states = map(np.concatenate, zip(*drawn, strict=True))
        statistics = LdaStats.of(rows, states, data.hmm.state_count)
        projection, between = statistics.discriminants(_DIMENSIONS)
        svc = SVC(C=_C, gamma=_GAMMA / (1 + between).sum(), probability=True, calibration="holdout")
        svc.set_params(random_state=0).fit(rows @ projection, states)
        classes = np.full(len(counts), -1, np.int32)
        classes[svc.classes_] = np.arange(len(svc.classes_))
        log_priors = np.log(statistics.counts[svc.classes_] / len(rows)).astype(np.float32)
        machine = cast(PairwiseMachine, svc.machine_).for_posteriors()
        return cls(projection, machine, classes, log_priors)

    def scores(self, frames: Frames, states: Array) -> Array:
        """Score each frame by the log of a state's posterior over its prior.

        Parameters
        ----------
        frames : Frames
            One utterance, or a block of it.
        states : ndarray of int
            The states to score.

        Returns
        -------
        ndarray of shape (frames, len(states))
            Finite log scores.
        """
        posteriors = self.machine.probabilities(splice(frames.adapted, _OFFSETS) @ self.projection)
        ratios = np.log(np.maximum(posteriors, _FLOOR), dtype=np.float32) - self.log_priors
        return np.where(self.classes[states] >= 0, ratios[:, self.classes[states]], _UNSEEN_SCORE)

    def to_arrays(self) -> Arrays:
        """Return the arrays that `from_arrays` reads, by name."""
        own = {name: getattr(self, name) for name in ("projection", "classes", "log_priors")}
        return own | nested(machine=self.machine.to_arrays())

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
            The HMM whose states it scores.

        Returns
        -------
        PairwiseModel
            The model.
        """
        machine = PairwiseMachine.from_arrays(part(arrays, "machine"))
        shape = (len(_OFFSETS) * system.projection.shape[1], machine.features)
        return cls(
            checked(arrays, "projection", np.float32, shape),
            machine,
            checked(arrays, "classes", np.int32, (hmm.state_count,), (-1, machine.classes - 1)),
            checked(arrays, "log_priors", np.float32, (machine.classes,)),
        )


def _draw_rows(chunk: Chunk, data: TrainingSet, probabilities: Array) -> tuple[Array, Array]:
    random = np.random.default_rng(chunk.examples[0].number)
    rows = [np.empty((0, len(_OFFSETS) * data.system.projection.shape[1]), np.float32)]
    labels = [np.empty(0, np.int32)]
    for frames, contexts in data.utterances(chunk):
        states = data.hmm.states(contexts)
        chosen = np.flatnonzero(random.random(len(states)) < probabilities[states])
        rows.append(splice(frames.adapted, _OFFSETS, chosen))
        labels.append(states[chosen])
    return np.concatenate(rows), np.concatenate(labels)
