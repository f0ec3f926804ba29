"""Who is speaking: kernel machines score frames, and a calibration makes probabilities of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit, softmax

from phonokern.core.progress import track
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array, Seconds
from phonokern.formats.records import Audio
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.mfcc import resample
from phonokern.speakers.calibration import DEFAULT_CALIBRATION, SpeakerCalibration, TrialScores
from phonokern.speakers.embedding import thinned
from phonokern.speakers.features import SpeakerSettings
from phonokern.speakers.machine import RUN, VoiceMachine, fit_voices, halves
from phonokern.speakers.matching import (
    ENCODED_WIDTH,
    FEWEST_FRAMES,
    PLAIN_WIDTH,
    MatchedVoice,
    speech_frames,
)
from phonokern.speakers.verification import DEFAULT_VERIFIER, Verifier, trial_cues

LEAST_SECONDS = 2  # of enrolment
UNKNOWN_PRIOR, UNVERIFIED_UNKNOWN_PRIOR = 0.4, 0.05

_IMPOSTOR_STRIDE = 4  # every n-th run of the audio at another speed is kept
_IMPOSTOR_SIZE = 2.5  # the impostor class has at most this many times a speaker's mean frames
_MOST_SPEECH = 1000  # frames of a voice; the verifier was fitted on no more
_HELD_OUT_STRIDE = 4  # every n-th held-out frame is scored
_LEAST_SEPARATION = 0.05  # between target and non-target scores, since scores are divided by it
_NO_SPEECH = np.empty((0, PLAIN_WIDTH), np.float16)


class EnrolledVoice(NamedTuple):
    """What is kept of a speaker's recordings: float16 frames, in runs of `RUN` consecutive ones.

    Attributes
    ----------
    runs : ndarray of shape (runs, RUN, width)
        The speaker's frames.
    impostors : ndarray of shape (runs, RUN, width)
        Frames of the same audio played slower and faster, which sounds like other people.
    speech : ndarray of shape (frames, ENCODED_WIDTH or PLAIN_WIDTH)
        From `speech_frames`. The voices of a model with no verifier have none.
    """

    runs: Array
    impostors: Array
    speech: Array

    @classmethod
    def from_audio(cls, audio: Audio, settings: SpeakerSettings, *, verified: bool = True) -> Self:
        """Compute the frames of one speaker.

        Parameters
        ----------
        audio : Audio
            Some seconds, at any rate.
        settings : SpeakerSettings
            Those of the model.
        verified : bool, default=True
            Whether the model has a verifier, and so needs `speech`.

        Returns
        -------
        EnrolledVoice
        """
        audio = resample(audio, settings.front_end.rate)
        altered = (Audio(audio.samples, round(audio.rate * s)) for s in settings.impostor_speeds)
        impostors = [_runs(settings.frames(one))[::_IMPOSTOR_STRIDE] for one in altered]
        speech = speech_frames(audio, audio.rate) if verified else _NO_SPEECH
        return cls(_runs(settings.frames(audio)), np.concatenate(impostors), speech)

    @classmethod
    def joined(cls, voices: Sequence["EnrolledVoice"], settings: SpeakerSettings) -> Self:
        """Pool the frames of one speaker.

        Parameters
        ----------
        voices : sequence of EnrolledVoice
            At least one. The same audio given twice counts once.
        settings : SpeakerSettings
            More than `settings.enrolment.seconds` is thinned evenly to that much.

        Returns
        -------
        EnrolledVoice
        """
        most = int(settings.enrolment.seconds * settings.front_end.clock.frame_rate // RUN)
        runs, impostors, speech = zip(*voices, strict=True)
        width = min(own.shape[1] for own in speech)  # some may have been made without the encoder
        parts = runs, impostors, [own[:, :width] for own in speech]
        pooled = (_distinct(np.concatenate(own)) for own in parts)
        return cls(*map(thinned, pooled, (most, most // 2, _MOST_SPEECH)))

    def seconds(self, settings: SpeakerSettings) -> Seconds:
        """How much of the speaker's audio is kept, given the `settings` that made the frames."""
        return len(self.runs) * RUN / settings.front_end.clock.frame_rate


@dataclass(frozen=True)
class SpeakerModel:
    """Tells enrolled speakers apart, and from impostors, who are all other people.

    Attributes
    ----------
    settings : SpeakerSettings
        The front end, and how its frames are scored.
    voices : dict of EnrolledVoice
        By name, in the order of the probabilities. They are kept so that speakers can be added.
    machines : list of VoiceMachine
        One for each view, with an output for each speaker and a last one for impostors.
    target_scores : ndarray of shape (speakers,)
        The score that each speaker's held-out frames give that speaker.
    nontarget_scores : ndarray of shape (speakers,)
        The mean score that they give the other outputs.
    calibration : SpeakerCalibration
        Turns scores into probabilities.
    verifier : Verifier or None
        Weighs the SVMs' scores against the match of each voice's `speech`. A model begun in format
        1 has none, and answers by its calibration alone.
    """

    settings: SpeakerSettings
    voices: dict[str, EnrolledVoice]
    machines: list[VoiceMachine]
    target_scores: Array
    nontarget_scores: Array
    calibration: SpeakerCalibration
    verifier: Verifier | None

    @property
    def front_end(self) -> CepstralFrontEnd:
        """The front end that computes its frames."""
        return self.settings.front_end

    @classmethod
    def fit(
        cls,
        voices: Mapping[str, EnrolledVoice],
        settings: SpeakerSettings,
        calibration: SpeakerCalibration = DEFAULT_CALIBRATION,
        verifier: Verifier | None = DEFAULT_VERIFIER,
    ) -> Self:
        """Train the SVMs, and score each half of every voice with SVMs trained on the other.

        Parameters
        ----------
        voices : mapping of EnrolledVoice
            By name, each with LEAST_SECONDS or more.
        settings : SpeakerSettings
            Those that made their frames.
        calibration : SpeakerCalibration, optional
            Stored with the model.
        verifier : Verifier or None, optional
            Likewise.

        Returns
        -------
        SpeakerModel
            Its speakers are in the order of their names.
        """
        voices = dict(sorted(voices.items()))
        runs = [voice.runs for voice in voices.values()]
        impostors = np.concatenate([voice.impostors for voice in voices.values()])
        most_impostors = round(_IMPOSTOR_SIZE * np.mean([len(own) for own in runs]))
        classes = [*runs, thinned(impostors, most_impostors)]
        fits = [
            fit_voices([own[:, :, columns].astype(np.float32) for own in classes])
            for columns in track(settings.view_columns, "Learning the voices", len(settings.views))
        ]

        def held_out_scores(side: int, half: Array) -> Array:
            frames = half.reshape(-1, half.shape[2])[::_HELD_OUT_STRIDE]
            return _mean_scores([fit.without_half[side] for fit in fits], frames, settings)

        held_out = [
            np.mean([held_out_scores(*numbered) for numbered in enumerate(halves(own))], axis=0)
            for own in runs
        ]
        target = np.diagonal(held_out).copy()
        nontarget = (np.sum(held_out, axis=1) - target) / len(runs)
        machines = [fit.machine for fit in fits]
        return cls(settings, voices, machines, target, nontarget, calibration, verifier)

    def scores(self, frames: Array) -> TrialScores:
        """The uncalibrated scores of a trial's `frames`, as `settings.frames` gives them."""
        target, nontarget = self.target_scores.mean(), self.nontarget_scores.mean()
        unit = np.sqrt(max(target - nontarget, _LEAST_SEPARATION))
        raw = _mean_scores(self.machines, frames[:: self.settings.frame_stride], self.settings)
        scores = (raw - nontarget).astype(np.float64) / unit
        seconds = len(frames) / self.front_end.clock.frame_rate
        return TrialScores(scores[:-1], scores[-1], (self.target_scores - target) / unit, seconds)

    def cues(self, scores: TrialScores, speech: Array) -> Array:
        """The `trial_cues` of a trial's `scores` and `speech`, with a row for each speaker."""
        voices = self._matched if speech.shape[1] > PLAIN_WIDTH else self._plainly_matched
        return trial_cues(voices, speech, scores, self.calibration, self.front_end.rate)

    @cached_property
    def _matched(self) -> list[MatchedVoice]:
        return [MatchedVoice.fit(v.speech, self.front_end.rate) for v in self.voices.values()]

    @cached_property
    def _plainly_matched(self) -> list[MatchedVoice]:
        plain = (voice.speech[:, :PLAIN_WIDTH] for voice in self.voices.values())
        return [MatchedVoice.fit(speech, self.front_end.rate) for speech in plain]

    def probabilities(
        self, frames: Array, unknown_prior: float | None = None, speech: Array | None = None
    ) -> Array:
        """Identify the speaker of a trial.

        Parameters
        ----------
        frames : ndarray of shape (frames, front_end.width)
            From `settings.frames`. There is at least one.
        unknown_prior : float, optional
            The expected share of trials by speakers who were never enrolled, from 0 to below 1. By
            default 0.4, or 0.05 for a model with no verifier.
        speech : ndarray of shape (frames, width), optional
            From `speech_frames`. With none, or very little, the SVMs answer alone.

        Returns
        -------
        ndarray of shape (speakers + 1,)
            The probability of each of `voices`, and last that of an impostor.
        """
        if unknown_prior is None:
            unknown_prior = UNKNOWN_PRIOR if self.verifier else UNVERIFIED_UNKNOWN_PRIOR
        scores = self.scores(frames)
        if not self.verifier or speech is None or len(speech) < FEWEST_FRAMES:
            return self.calibration.probabilities(scores, unknown_prior)
        widths = np.array([voice.speech.shape[1] for voice in self.voices.values()])
        encoded = np.minimum(widths, speech.shape[1]) > PLAIN_WIDTH
        log_odds = np.where(encoded, *(np.array(self.verifier) @ self.cues(scores, speech).T))
        return np.asarray(softmax(np.append(log_odds, logit(unknown_prior))))

    def to_arrays(self) -> Arrays:
        """The model with all its settings, but not its speakers' names, as named arrays."""
        parts = {f"view{n}": machine.to_arrays() for n, machine in enumerate(self.machines)}
        parts |= {f"voice{n}": voice._asdict() for n, voice in enumerate(self.voices.values())}
        return {
            **nested(**parts),
            **self.settings.to_arrays(),
            "target_scores": self.target_scores,
            "nontarget_scores": self.nontarget_scores,
            "calibration": np.array(self.calibration, np.float64),
            "verifier": np.array(self.verifier or ((), ()), np.float64),
        }

    @classmethod
    def from_arrays(cls, names: Sequence[str], arrays: Arrays) -> Self:
        """Restore a model.

        Parameters
        ----------
        names : sequence of str
            Its speakers, in order.
        arrays : dict of ndarray
            From `to_arrays`.

        Returns
        -------
        SpeakerModel

        Raises
        ------
        ValueError
            If the arrays do not fit together.
        """
        settings = SpeakerSettings.from_arrays(arrays)
        runs = None, RUN, settings.front_end.width
        shapes = {"runs": runs, "impostors": runs, "speech": (None, None)}
        voices = {
            name: EnrolledVoice(
                *(checked(arrays, f"voice{n}.{key}", np.float16, shapes[key]) for key in shapes)
            )
            for n, name in enumerate(names)
        }
        machines = [
            VoiceMachine.from_arrays(part(arrays, f"view{n}"), v.stop - v.start, len(voices) + 1)
            for n, v in enumerate(settings.view_columns)
        ]
        constants = checked(arrays, "calibration", np.float64, (len(SpeakerCalibration._fields),))
        weights = checked(arrays, "verifier", np.float64, (2, None))
        if weights.shape[1] not in (0, len(DEFAULT_VERIFIER.plain)):
            raise ValueError("its verifier has the wrong number of weights")
        for frames, width in (voice.speech.shape for voice in voices.values() if weights.size):
            if frames < FEWEST_FRAMES or width not in (PLAIN_WIDTH, ENCODED_WIDTH):
                raise ValueError("a voice's speech has the wrong shape")
        return cls(
            settings,
            voices,
            machines,
            checked(arrays, "target_scores", np.float32, (len(voices),)),
            checked(arrays, "nontarget_scores", np.float32, (len(voices),)),
            SpeakerCalibration(*constants.tolist()),
            Verifier(*map(tuple, weights.tolist())) if weights.size else None,
        )


def _mean_scores(
    machines: Sequence[VoiceMachine], frames: Array, settings: SpeakerSettings
) -> Array:
    """(speakers + 1,): the mean over frames of the log of the views' mean output."""
    views = zip(machines, settings.view_columns, strict=True)
    outputs = np.mean([machine.shares(frames[:, columns]) for machine, columns in views], axis=0)
    return np.log(outputs.clip(0) + settings.probability_floor).mean(axis=0)


def _runs(frames: Array) -> Array:
    whole = frames[: len(frames) // RUN * RUN]
    return whole.reshape(-1, RUN, frames.shape[1]).astype(np.float16)


def _distinct(runs: Array) -> Array:
    return runs[list({run.tobytes(): place for place, run in enumerate(runs)}.values())]
