"""A segment as one vector: mean cepstra over its sections and its context, and durations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.corpus.records import Recording, Utterance
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.normalise import Moments
from phonokern.frontend.reading import read_mfcc

# A short window and hop resolve bursts and flaps. Without the lifter, the broad shape of the
# spectrum weighs most.
CEPSTRA = MfccSettings(window=0.016, hop=0.005, filters=30, lifter=0)

_SECTION_EDGES = np.array([0, 0.15, 0.38, 0.62, 0.85, 1])  # as shares of the segment
_CONTEXT_EDGES = np.array([0.015, 0.04, 0.08])  # in seconds away from it
_CEPSTRUM_WEIGHTS = np.array([0.175] * 3 + [0.25] * 5 + [0.175] * 3, np.float32)[:, None]
_DURATION_WEIGHTS = np.array([1.7, 5.0, 1.7])  # of the one before, its own, the one after
_DURATION_RANGE = (0.005, 2.0)
_SPEECH_REACH = 40  # frames on each side of a loud one
_PRIOR_FRAMES = 200  # how much speech it takes to trust a speaker's own mean halfway
WIDTH = len(_CEPSTRUM_WEIGHTS) * CEPSTRA.coefficients + len(_DURATION_WEIGHTS)


class Measurements(NamedTuple):
    """The segments of one utterance, before normalisation."""

    cepstra: Array  # (warps, segments, sections, coefficients)
    durations: Array  # (segments, 3)
    speech: Moments  # of the frames in or near speech, so that long pauses do not move it

    def vectors(self, speaker_mean: Array) -> Array:
        """(warps, segments, WIDTH) float32."""
        warps, count = self.cepstra.shape[:2]
        spectral = ((self.cepstra - speaker_mean) * _CEPSTRUM_WEIGHTS).reshape(warps, count, -1)
        lengths = np.log(self.durations.clip(*_DURATION_RANGE)) * _DURATION_WEIGHTS
        lengths = np.broadcast_to(lengths, (warps, *lengths.shape))
        return np.concatenate([spectral, lengths], axis=2, dtype=np.float32)


def measure_recording(
    recording: Recording, rate: int, warps: Sequence[float] = (1.0,)
) -> list[Measurements]:
    """The measurements of each utterance's phone intervals, whose labels are not looked at."""
    settings = replace(CEPSTRA, rate=rate)
    return [_measure_utterance(recording, one, settings, warps) for one in recording.utterances]


def _measure_utterance(
    recording: Recording, utterance: Utterance, settings: MfccSettings, warps: Sequence[float]
) -> Measurements:
    start = max(0.0, utterance.start - _CONTEXT_EDGES[-1])
    end = min(recording.duration, utterance.end + _CONTEXT_EDGES[-1])
    cepstra = read_mfcc(recording.path, start, end, settings, warps)
    if not cepstra.shape[1]:
        raise FileError(recording.path, f"is shorter than one frame of {CEPSTRA.window:g} s")
    times = np.array([phone[:2] for phone in utterance.phones]).reshape(-1, 2) - start
    starts = times[:, :1]
    durations = np.maximum(times[:, 1:] - starts, _DURATION_RANGE[0])
    edges = [
        starts - _CONTEXT_EDGES[::-1],
        starts + durations * _SECTION_EDGES,
        starts + durations + _CONTEXT_EDGES,
    ]
    positions = settings.frame_positions(np.hstack(edges))
    neighbours = np.arange(len(times))[:, None] + [-1, 0, 1]
    return Measurements(
        np.stack([_means_between(frames, positions) for frames in cepstra]),
        durations.take(neighbours, mode="clip"),
        Moments.of(cepstra[0, _is_speech(cepstra[0, :, 0])]),
    )


def _is_speech(loudness: Array) -> Array:
    loud = np.flatnonzero(loudness >= np.percentile(loudness, [5, 99]).mean())
    frames = np.arange(len(loudness))
    return loud.searchsorted(frames + _SPEECH_REACH) > loud.searchsorted(frames - _SPEECH_REACH)


def _means_between(frames: Array, positions: Array) -> Array:
    """The mean frame between neighbouring positions, with fractions of frames counted as such."""
    before = np.cumsum(frames, axis=0, dtype=np.float64)
    before -= frames
    whole = np.floor(positions).astype(np.int64).clip(0, len(frames) - 1)
    integrals = before[whole] + (positions - whole)[..., None] * frames[whole]
    return (np.diff(integrals, axis=1) / np.diff(positions)[..., None]).astype(np.float32)


def speaker_mean(speech: Moments, usual_mean: Array) -> Array:
    """One word's mean says more of the word than of its speaker, so it is drawn to the usual one.

    The level is left as found, because a recording's gain is arbitrary.
    """
    mean = (speech.sums + _PRIOR_FRAMES * usual_mean) / (speech.count + _PRIOR_FRAMES)
    mean[0] = speech.mean[0]
    return mean
