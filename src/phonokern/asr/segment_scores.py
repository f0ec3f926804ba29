"""Classifies given segments by an acoustic model's frame scores, as the thesis does."""

from collections.abc import Mapping

import numpy as np

from phonokern.asr.adaptation import SpeakerTransform
from phonokern.asr.gmm.system import Frames
from phonokern.asr.recognizer import Recognizer
from phonokern.asr.scorer import Scorer
from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.search.hmm import FILLER


def segment_labels(recognizer: Recognizer) -> list[str]:
    """The columns of `segment_probabilities`: "" for a pause, then the phones of `recognizer`."""
    return ["", *recognizer.phones[FILLER + 1 :]]


def segment_probabilities(
    recording: Recording,
    recognizer: Recognizer,
    scorer: Scorer,
    transforms: Mapping[str, SpeakerTransform],
) -> list[Array]:
    """Score each phone by the sum, over a segment's frames, of its best state's score.

    Parameters
    ----------
    recording : Recording
        Its utterances' `phones` give the segments' times.
    recognizer : Recognizer
    scorer : Scorer
        One of the recogniser's acoustic models.
    transforms : mapping of str to SpeakerTransform
        By speaker.

    Returns
    -------
    list of ndarray of shape (segments, labels)
        The probabilities for each utterance.
    """
    found = []
    for one in recording.utterances:
        features = recognizer.front_end.read(segment_of(recording, one))
        if not features:
            raise FileError(recording.path, f"the stretch at {one.start:g} s is too short")
        best = _phone_scores(scorer, transforms[one.speaker].frames(features, recognizer.system))
        times = np.array([phone[:2] for phone in one.phones]) - one.start
        edges = (features.clock.frame_positions(times) / scorer.hmm.topology.stride).round()
        starts = edges[:, 0].astype(int).clip(0, len(best) - 1)
        spans = map(slice, starts, edges[:, 1].astype(int).clip(starts + 1))
        scores = scorer.weights.scale * np.array([best[span].sum(axis=0) for span in spans], float)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        found.append(odds / odds.sum(axis=1, keepdims=True))
    return found


def _phone_scores(scorer: Scorer, frames: Frames) -> Array:
    """(output frames, silence and the spoken phones)"""
    states = np.argsort(scorer.hmm.state_phones, kind="stable").astype(np.int32)
    firsts = scorer.hmm.state_phones[states].searchsorted(range(scorer.hmm.phone_count))
    blocks = (np.maximum.reduceat(block, firsts, axis=1) for block in scorer.blocks(frames, states))
    return np.delete(np.vstack(list(blocks)), FILLER, axis=1)
