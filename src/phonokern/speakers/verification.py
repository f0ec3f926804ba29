"""Fuses the evidence for each enrolled speaker into log odds against a stranger.

The SVMs are sharp while the room and the microphone stay the same, and they only compare the
enrolled voices with each other. The cues of `matching` hold better from one occasion to another,
and do not depend on who else is enrolled.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from phonokern.core.types import Array
from phonokern.speakers.calibration import SpeakerCalibration, TrialScores
from phonokern.speakers.features import WIDEST_RATE
from phonokern.speakers.matching import MatchedVoice
from phonokern.speakers.speech_cues import FRAME_RATE

# A long trial is judged in pieces, each as long as the longest that the weights were fitted on.
_PIECE_FRAMES, _MOST_PIECES = 5 * FRAME_RATE, 8
_HALF_WEIGHT_FRAMES = 200  # the evidence for a voice that has only so many counts by half


class Verifier(NamedTuple):
    """The weights of `trial_cues` in the log odds of a speaker against a stranger.

    Attributes
    ----------
    encoded : tuple of float
        Where the encoder's states match the frames.
    plain : tuple of float
        Where cepstra do, since the voice or the trial has no such states.
    """

    encoded: tuple[float, ...]
    plain: tuple[float, ...]


# By scripts/fit_speaker_calibration.py, on the training speech of these corpora:
#     an4/wav/an4_clstk librispeech/train --leave-last 0 10 --occasions mboshi/train_1h
#     --synthetic demo_corpus/train
# fmt: off
DEFAULT_VERIFIER = Verifier(
    encoded=(
        9.88, 14.77, 12.8, -0.77, 2.16, -3.63, -0.42,
        -0.62, 0.4, -0.83, -1.26, 1.83, 3.98, -4.62,
        -9.41, 0.56, 0.1, 0.36, 2.4, 0.97, 0.91, -11.4, 1.33, 2.16,
        -0.59, -1.67, -0.56, -1.07, 11.74,
    ),
    plain=(
        4.33, 16.67, 1.45, -0.97, 2.44, -3.17, -0.64,
        -0.67, 0.07, -0.91, -1.12, 2.6, 4.49, 7.6,
        -3.37, 0.62, 0.08, 0.35, 2.78, 1.14, 1.1, -12.39, 1.04, 2.84,
        -0.83, -1.41, -0.59, -1.04, 14.3,
    ),
)
# fmt: on


def trial_cues(
    voices: Sequence[MatchedVoice],
    speech: Array,
    scores: TrialScores,
    calibration: SpeakerCalibration,
    rate: int,
) -> Array:
    """Compare a trial with every enrolled speaker.

    Parameters
    ----------
    voices : sequence of MatchedVoice
        One for each speaker.
    speech : ndarray of shape (frames, width)
        The trial's, from `speech_frames`. There is at least one.
    scores : TrialScores
        The trial's, from the SVMs.
    calibration : SpeakerCalibration
        That of the SVMs.
    rate : int
        The model's sample rate, in Hz.

    Returns
    -------
    ndarray of shape (speakers, 29)
        First the evidence, which is shrunk where little was enrolled: the `MatchCues`, a one, six
        measures from the SVMs, and three of the voice's fit to itself. Then the logs of the trial's
        frames, the voice's frames, the number of speakers and the narrowing of the band, and a one.
    """
    pieces = np.array_split(speech, -(-len(speech) // _PIECE_FRAMES))
    pieces = [piece.astype(np.float32) for piece in pieces[:: -(-len(pieces) // _MOST_PIECES)]]
    match = np.mean([[one.predictor.cues(piece) for one in voices] for piece in pieces], axis=0)
    logs, ones = np.log(calibration.probabilities(scores, 0.5).clip(1e-300)), np.ones(len(match))
    odds = logs[:-1] - logs[-1]
    # The SVMs' odds are bounded, or their certainty on another occasion would outvote all else.
    svm = odds.clip(0, 8), odds.clip(-12, 0), log_softmax(odds).clip(-10)
    raw = scores.speakers, scores.impostor * ones, scores.target_offsets
    enrolled = np.array([one.frames for one in voices])
    trust = enrolled / (enrolled + _HALF_WEIGHT_FRAMES)
    sizes = min(len(speech), _PIECE_FRAMES), enrolled, len(match), WIDEST_RATE / rate
    own = [(cues.fine_cosine, cues.fine_offset, cues.upper_shape) for *_, cues in voices]
    evidence = np.column_stack([match, ones, *svm, *raw, own]) * trust[:, None]
    return np.column_stack([evidence, *(np.log(size * ones) for size in sizes), ones])
