"""From a trial's scores to the probability of each enrolled speaker, and of an impostor."""

from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array, Seconds


class TrialScores(NamedTuple):
    """What a speaker model finds in one trial, which is audio of one speaker to be identified.

    Scores are mean log probabilities of frames, normalised by those of held-out enrolment frames.

    Attributes
    ----------
    speakers : ndarray of shape (speakers,)
        The score of each enrolled speaker.
    impostor : float
        That of the impostor class.
    target_offsets : ndarray of shape (speakers,)
        How much higher than the average speaker each one scores on their own held-out frames.
    seconds : float
        The length of the trial.
    """

    speakers: Array
    impostor: float
    target_offsets: Array
    seconds: Seconds


class SpeakerCalibration(NamedTuple):
    """The constants of a softmax over a trial's scores. Each model stores its own.

    Attributes
    ----------
    scale : float
        The log odds that one unit of score is worth in a long trial.
    half_scale_seconds : float
        The length of a trial in which it is worth half of that.
    target_offset_weight : float
        The share of a speaker's `target_offsets` that is taken off their score.
    impostor_score, impostor_weight : float
        An impostor's score is the first, plus the second times that of the impostor class.
    impostor_bias, impostor_bias_per_log_speaker : float
        An impostor's log odds gain the first, plus the second times the log number of speakers.
    """

    scale: float
    half_scale_seconds: Seconds
    target_offset_weight: float
    impostor_score: float
    impostor_weight: float
    impostor_bias: float
    impostor_bias_per_log_speaker: float

    def probabilities(self, scores: TrialScores, impostor_prior: float) -> Array:
        """Turn scores into probabilities.

        Parameters
        ----------
        scores : TrialScores
            Those of one trial.
        impostor_prior : float
            The expected share of trials by speakers who were never enrolled, from 0 to below 1.

        Returns
        -------
        ndarray of shape (speakers + 1,)
            The probability of each enrolled speaker, and last that of an impostor.
        """
        logits = np.append(
            scores.speakers - self.target_offset_weight * scores.target_offsets,
            self.impostor_score + self.impostor_weight * scores.impostor,
        )
        logits *= self.scale * scores.seconds / (scores.seconds + self.half_scale_seconds)
        log_speakers = np.log(len(scores.speakers))
        logits[-1] += self.impostor_bias + self.impostor_bias_per_log_speaker * log_speakers
        logits[-1] += np.log(impostor_prior / (1 - impostor_prior)) if impostor_prior else -np.inf
        odds = np.exp(logits - logits.max())
        return odds / odds.sum()


# Fitted by log loss over sets of 1 to 14 speakers, with 5 to 20 s of enrolment and trials of 1 to
# 8 s, half of them by impostors. The audio was the middle recordings of LibriSpeech's training
# speakers, AN4's training speakers and VoxAngeles. scripts/fit_speaker_calibration.py makes a fit
# of that kind. The original sets are not recorded, so it will not give these very numbers.
DEFAULT_CALIBRATION = SpeakerCalibration(
    scale=15.2,
    half_scale_seconds=0.35,
    target_offset_weight=0.39,
    impostor_score=0.87,
    impostor_weight=0.52,
    impostor_bias=1.82,
    impostor_bias_per_log_speaker=-0.74,
)
