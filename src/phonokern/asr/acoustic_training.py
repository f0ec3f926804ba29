"""Trains the acoustic model that `--acoustic` names, on the Gaussian system's alignments."""

from dataclasses import replace
from typing import cast

from phonokern.asr.base import MonophoneModel, TrainingSet, model_class
from phonokern.asr.gmm.passes import chunk_durations, summed
from phonokern.asr.network.training import NetworkTraining
from phonokern.asr.scorer import Scorer
from phonokern.asr.store import without_unaligned
from phonokern.asr.training_data import TrainingData
from phonokern.asr.tuning import held_out_speakers, tuned
from phonokern.search.hmm import Hmm

_BEFORE_TUNING = 0.7  # of the optimiser's steps; the held-out speakers join for the rest


def fit_scorer(data: TrainingSet, transcripts: TrainingData, name: str) -> Scorer:
    """Train an acoustic model.

    Parameters
    ----------
    data : TrainingSet
        The aligned frames.
    transcripts : TrainingData
        Their words, on which the network's search weights are tuned.
    name : str
        The acoustic model.

    Returns
    -------
    Scorer
    """
    system = data.system
    if name == "gmm":
        return Scorer(system.hmm, system.gmm)
    if name == "network":
        return _network_scorer(data, transcripts)
    kind = cast(type[MonophoneModel], model_class(name))
    hmm = Hmm.monophones(system.hmm.phone_count, system.hmm.topology)
    hmm = hmm.with_durations(*summed(chunk_durations, data.chunks, hmm))
    return Scorer(hmm, None, kind.train(replace(data, hmm=hmm)), kind.weights)


def _network_scorer(data: TrainingSet, transcripts: TrainingData) -> Scorer:
    data = replace(data, chunks=without_unaligned(data.chunks))
    speakers = held_out_speakers(data.chunks)
    held = [chunk for chunk in data.chunks if chunk.speaker in speakers]
    rest = [chunk for chunk in data.chunks if chunk.speaker not in speakers]
    training = NetworkTraining(data, rest)
    if not held:
        return training.run(rest, 1.0, "Training the network")
    early = training.run(rest, _BEFORE_TUNING, "Training the network")
    best = tuned(early, replace(data, chunks=held), transcripts)
    training.refit_gaussians(data.chunks)
    # The held-out speakers count twice, to catch up.
    final = training.run(data.chunks + held, 1.0, "Training on every speaker")
    return replace(final, weights=best.weights, gaussian_share=best.gaussian_share)
