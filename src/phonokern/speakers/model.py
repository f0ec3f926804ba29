"""Who is speaking: kernel machines over frames, their votes pooled into probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonokern.core.progress import track
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array, Seconds
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import resample
from phonokern.speakers.features import (
    FRAMES_PER_SECOND,
    VIEWS,
    WIDEST_RATE,
    WIDTH,
    voice_frames,
)
from phonokern.speakers.machine import RUN, VoiceMachine, fit_voices, halves

ENROLMENT_SECONDS = 60  # more of a voice is thinned to this
LEAST_SECONDS = 2
UNKNOWN_PRIOR = 0.05

_MOST_RUNS = ENROLMENT_SECONDS * FRAMES_PER_SECOND // RUN
# Enrolled voices played at these speeds stand in for everybody else.
_STRANGER_SPEEDS = (0.8, 1.25)
_VOTE_FLOOR = 0.1  # bounds what one frame can hold against a speaker

# From votes to log odds. Fitted by log loss over sets of 1 to 14 speakers of LibriSpeech, AN4 and
# VoxAngeles, with 5 to 20 s of enrolment and trials of 1 to 8 s, half of them by strangers.
_SHARPNESS, _HALF_SURE_SECONDS = 15.2, 0.35
_OWN_SCORE_CORRECTION = 0.39
_STRANGER_LEVEL, _STAND_IN_WEIGHT = 0.87, 0.52
_STRANGER_BIAS, _PER_LOG_SPEAKER = 1.82, -0.74


class EnrolledVoice(NamedTuple):
    """What is kept of a speaker's recordings: float16 (runs, RUN, WIDTH)."""

    runs: Array
    stand_ins: Array

    @classmethod
    def heard(cls, audio: Audio, rate: int = WIDEST_RATE) -> "EnrolledVoice":
        audio = resample(audio, rate)
        altered = (Audio(audio.samples, round(audio.rate * speed)) for speed in _STRANGER_SPEEDS)
        stand_ins = [_runs(voice_frames(one, rate))[::4] for one in altered]
        return cls(_runs(voice_frames(audio, rate)), np.concatenate(stand_ins))

    @classmethod
    def joined(cls, voices: Sequence["EnrolledVoice"]) -> "EnrolledVoice":
        """The same audio given twice counts once."""
        runs, stand_ins = (_distinct(np.concatenate(own)) for own in zip(*voices, strict=True))
        return cls(_thinned(runs, _MOST_RUNS), _thinned(stand_ins, _MOST_RUNS // 2))

    @property
    def seconds(self) -> Seconds:
        return len(self.runs) * RUN / FRAMES_PER_SECOND


@dataclass(frozen=True)
class SpeakerModel:
    voices: dict[str, EnrolledVoice]  # kept so that speakers can be added
    machines: list[VoiceMachine]  # one for each view; the last output is for the stand-ins
    own_votes: Array  # (speakers,) what each speaker's held-out frames give that speaker
    other_votes: Array  # (speakers,) and what they give the others, on average

    @classmethod
    def fit(cls, voices: Mapping[str, EnrolledVoice]) -> "SpeakerModel":
        voices = dict(sorted(voices.items()))
        runs = [voice.runs for voice in voices.values()]
        stand_ins = np.concatenate([voice.stand_ins for voice in voices.values()])
        classes = [*runs, _thinned(stand_ins, round(2.5 * np.mean([len(own) for own in runs])))]
        fits = [
            fit_voices([own[:, :, view].astype(np.float32) for own in classes])
            for view in track(VIEWS, "Learning the voices", len(VIEWS))
        ]
        held_out = [
            np.mean(
                [
                    _votes([fit.without_half[side] for fit in fits], half.reshape(-1, WIDTH)[::4])
                    for side, half in enumerate(halves(own))
                ],
                axis=0,
            )
            for own in runs
        ]
        own_votes = np.diagonal(held_out).copy()
        other_votes = (np.sum(held_out, axis=1) - own_votes) / len(runs)
        return cls(voices, [fit.machine for fit in fits], own_votes, other_votes)

    def probabilities(self, frames: Array, unknown_prior: float = UNKNOWN_PRIOR) -> Array:
        """For each speaker in turn, and last for a voice that was never enrolled."""
        chance = self.other_votes.mean()
        separation = max(self.own_votes.mean() - chance, 0.05)
        votes = (_votes(self.machines, frames[::2]) - chance).astype(np.float64)
        votes[:-1] -= _OWN_SCORE_CORRECTION * (self.own_votes - self.own_votes.mean())
        votes /= np.sqrt(separation)
        votes[-1] = _STRANGER_LEVEL + _STAND_IN_WEIGHT * votes[-1]
        seconds = len(frames) / FRAMES_PER_SECOND
        logits = _SHARPNESS * seconds / (seconds + _HALF_SURE_SECONDS) * votes
        logits[-1] += _STRANGER_BIAS + _PER_LOG_SPEAKER * np.log(len(self.voices))
        logits[-1] += np.log(unknown_prior / (1 - unknown_prior)) if unknown_prior else -np.inf
        weights = np.exp(logits - logits.max())
        return weights / weights.sum()

    def to_arrays(self) -> Arrays:
        parts = {f"view{n}": machine.to_arrays() for n, machine in enumerate(self.machines)}
        parts |= {f"voice{n}": voice._asdict() for n, voice in enumerate(self.voices.values())}
        return {**nested(**parts), "own_votes": self.own_votes, "other_votes": self.other_votes}

    @classmethod
    def from_arrays(cls, names: Sequence[str], arrays: Arrays) -> "SpeakerModel":
        """Raises ValueError if the arrays do not fit together."""
        shape = (None, RUN, WIDTH)
        voices = {
            name: EnrolledVoice(
                *(
                    checked(arrays, f"voice{n}.{f}", np.float16, shape)
                    for f in EnrolledVoice._fields
                )
            )
            for n, name in enumerate(names)
        }
        machines = [
            VoiceMachine.from_arrays(part(arrays, f"view{n}"), v.stop - v.start, len(voices) + 1)
            for n, v in enumerate(VIEWS)
        ]
        votes = (
            checked(arrays, n, np.float32, (len(voices),)) for n in ("own_votes", "other_votes")
        )
        return cls(voices, machines, *votes)


def _votes(machines: Sequence[VoiceMachine], frames: Array) -> Array:
    shares = [
        machine.shares(frames[:, view]) for machine, view in zip(machines, VIEWS, strict=True)
    ]
    return np.log(np.mean(shares, axis=0).clip(0) + _VOTE_FLOOR).mean(axis=0)


def _runs(frames: Array) -> Array:
    return frames[: len(frames) // RUN * RUN].reshape(-1, RUN, WIDTH).astype(np.float16)


def _distinct(runs: Array) -> Array:
    return runs[list({run.tobytes(): place for place, run in enumerate(runs)}.values())]


def _thinned(runs: Array, most: int) -> Array:
    return runs if len(runs) <= most else runs[np.arange(most) * len(runs) // most]
