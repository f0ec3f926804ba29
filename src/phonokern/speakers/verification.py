"""Speaker verification: is a trial by the enrolled speaker whom the SVMs prefer, or by a stranger?

The SVMs only compare the enrolled voices with each other, so with few of them a stranger is often
plainly nearest to one. The distances between embeddings do not depend on who else is enrolled.
"""

from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.speakers.embedding import STEP, embed, view_distances
from phonokern.speakers.speech_cues import FRAME_RATE


class TrialCues(NamedTuple):
    """The measures of a trial against one enrolled speaker, or their weights in the log odds.

    Attributes
    ----------
    svm : float
        The log odds of the speaker against an impostor, by the SVMs and their calibration.
    cepstra, margin, envelope, covariance, pitch, error : float
        From `view_distances`, between the enrolment and the trial.
    enrolled_steps, trial_steps : float
        The log amount of speech in each.
    speakers : float
        The log number of enrolled speakers.
    bias : float
        One.
    """

    svm: float
    cepstra: float
    margin: float
    envelope: float
    covariance: float
    pitch: float
    error: float
    enrolled_steps: float
    trial_steps: float
    speakers: float
    bias: float


# The log odds of the speaker against a stranger, from 25 sets of the kind that
# scripts/fit_speaker_calibration.py draws, on the training speech of LibriSpeech, AN4 and Mboshi.
DEFAULT_VERIFIER = TrialCues(
    0.73, -3.42, -0.95, -0.96, -1.84, -0.07, 2.69, -1.39, -1.85, -0.28, 9.7
)

# A long trial is judged in pieces, each as long as the longest that the weights were fitted on.
_PIECE_FRAMES, _MOST_PIECES = 7 * FRAME_RATE, 6
_MOST_LOG_ODDS = 8.0  # of the SVMs, beyond which they say no more


def trial_cues(enrolled: Array, trial: Array, svm_log_odds: float, speakers: int) -> TrialCues:
    """Compare a trial with one speaker's enrolment.

    Parameters
    ----------
    enrolled, trial : ndarray of shape (frames, FRAME_WIDTH)
        The frames of their speech, at least STEP of each.
    svm_log_odds : float
        Of this speaker against an impostor.
    speakers : int
        How many are enrolled.

    Returns
    -------
    TrialCues
    """
    pieces = np.array_split(trial, -(-len(trial) // _PIECE_FRAMES))
    pieces = pieces[:: -(-len(pieces) // _MOST_PIECES)]
    distances = np.mean([_distances(enrolled, piece) for piece in pieces], axis=0)
    svm = np.clip(svm_log_odds, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    return TrialCues(*np.r_[svm, distances, np.log(speakers), 1].tolist())


def _distances(enrolled: Array, trial: Array) -> Array:
    steps = len(enrolled) // STEP, len(trial) // STEP
    labels = np.repeat([0, 1], steps)
    frames = np.concatenate([enrolled[: steps[0] * STEP], trial[: steps[1] * STEP]])
    positions = np.arange(len(frames)) + FRAME_RATE * labels.repeat(STEP)  # a pause parts the two
    pair = view_distances(embed(frames, positions), labels)[:, 0, 1]
    return np.r_[pair, np.log(steps)]
