"""Brings each speaker's frames to a common voice, from their audio alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from phonokern.classification import frames as segment_frames
from phonokern.classification.frames import BROAD, LEVELS, RATES, RAW_WIDTH, WIDTH, warping
from phonokern.core.errors import FileError
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array
from phonokern.frontend.base import Segment
from phonokern.stats.gmm import Gmm

_WARPS = np.linspace(0.88, 1.12, 13).round(2).tolist()
_SOUNDS = 8  # so few that none is one phone, whose variants the user may be studying
_SAMPLE_SECONDS, _PIECE_SECONDS = 40, 10
_SPEECH_REACH, _STRIDE = 40, 4  # frames
_MOST_FIT_FRAMES = 20_000
# One word says more of the word than of its speaker. These are how many sampled frames it takes
# to believe a mean or a sound's offset halfway, and the log cost of the furthest warp.
_MEAN_PRIOR, _OFFSET_PRIOR, _WARP_COST = 50, 25, 30


class SpeakerWarp(NamedTuple):
    mean: Array
    warp: float
    offsets: Array  # (sounds, WIDTH): how this speaker's broad sounds differ from the usual


@dataclass(frozen=True)
class Vtln:
    rate: int  # that audio is brought to
    mean: Array
    sounds: Gmm  # one mixture, over the broad columns
    centres: Array  # (sounds, WIDTH)
    log_volumes: Array  # by how much each warp spreads the frames

    @classmethod
    def fit(cls, samples: Sequence[Array], rate: int) -> Self:
        """From each speaker's `speech_sample`."""
        step = sum(map(len, samples)) // _MOST_FIT_FRAMES + 1
        mean = np.mean([sample.mean(axis=0) for sample in samples], axis=0)
        centred = [(sample - _own_mean(sample, mean))[::step] for sample in samples]
        pooled = np.vstack(centred)
        scatter = pooled.T @ pooled / len(pooled) + 0.1 * np.eye(RAW_WIDTH)
        maps = (warping(rate, warp)[:, BROAD] for warp in _WARPS)
        log_volumes = np.array([np.linalg.slogdet(m.T @ scatter @ m)[1] / 2 for m in maps])
        frames = pooled @ warping(rate, 1.0)
        common = cls(rate, mean, _mixture(frames[:, BROAD]), np.empty(0), log_volumes)
        frames = np.vstack([own @ warping(rate, common._best_warp(own, step)) for own in centred])
        common = replace(common, sounds=_mixture(frames[:, BROAD]))
        shares = common._shares(frames)
        return replace(common, centres=shares.T @ frames / (shares.sum(axis=0)[:, None] + 1e-3))

    def voice(self, sample: Array) -> SpeakerWarp:
        mean = _own_mean(sample, self.mean)
        warp = self._best_warp(sample - mean)
        frames = (sample - mean) @ warping(self.rate, warp)
        shares = self._shares(frames)
        counts = shares.sum(axis=0)[:, None]
        offsets = (shares.T @ frames - counts * self.centres) / (counts + _OFFSET_PRIOR)
        return SpeakerWarp(mean, warp, offsets)

    def frames(self, stretch: Segment, voice: SpeakerWarp) -> Array:
        """(frames, WIDTH)"""
        raw = segment_frames.read_frames(stretch, self.rate)
        raw -= voice.mean
        frames = raw @ warping(self.rate, voice.warp)
        frames -= self._shares(frames) @ voice.offsets
        return frames

    def _best_warp(self, centred: Array, step: int = 1) -> float:
        fits = [self.sounds.scores(centred @ warping(self.rate, w)[:, BROAD]).sum() for w in _WARPS]
        costs = _WARP_COST * np.linspace(-1, 1, len(_WARPS)) ** 2
        return _WARPS[np.argmax(step * (fits + len(centred) * self.log_volumes) - costs)]

    def _shares(self, frames: Array) -> Array:
        """(frames, sounds), softened so that the offsets change smoothly."""
        apart = replace(self.sounds, first=np.arange(len(self.sounds.weights) + 1, dtype=np.int32))
        scores = apart.scores(frames[:, BROAD])
        odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / 2)
        return odds / odds.sum(axis=1, keepdims=True)

    def to_arrays(self) -> Arrays:
        own = {name: getattr(self, name) for name in ("mean", "centres", "log_volumes")}
        return own | nested(sounds=self.sounds.to_arrays()) | {"rate": np.array([self.rate], "i4")}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        sounds = Gmm.from_arrays(part(arrays, "sounds"), 1, BROAD.stop)
        return cls(
            int(checked(arrays, "rate", np.int32, (1,), RATES)[0]),
            checked(arrays, "mean", np.float32, (RAW_WIDTH,), (-1e6, 1e6)),
            sounds,
            checked(arrays, "centres", np.float32, (len(sounds.weights), WIDTH), (-1e6, 1e6)),
            checked(arrays, "log_volumes", np.float64, (len(_WARPS),)),
        )


def speech_sample(stretches: Sequence[Segment], rate: int) -> Array:
    """Raw frames in or near speech, from all over one speaker's audio. There may be none."""
    pieces = [
        Segment(path, *edges)
        for path, start, end in stretches
        for cuts in [np.linspace(start, end, int((end - start) // _PIECE_SECONDS) + 2)]
        for edges in zip(cuts.tolist(), cuts[1:].tolist(), strict=False)
    ]
    step = int(sum(piece.duration for piece in pieces) // _SAMPLE_SECONDS) or 1
    found = [np.empty((0, RAW_WIDTH), np.float32)]
    for piece in pieces[::step]:
        with suppress(FileError):  # met again, and reported, when its segments are measured
            frames = segment_frames.read_frames(piece, rate)
            found.append(frames[_is_speech(frames[:, 0])][::_STRIDE])
    return np.vstack(found)


def _is_speech(loudness: Array) -> Array:
    loud = np.flatnonzero(loudness >= np.percentile(loudness, [5, 99]).mean())
    frames = np.arange(len(loudness))
    return loud.searchsorted(frames + _SPEECH_REACH) > loud.searchsorted(frames - _SPEECH_REACH)


def _own_mean(sample: Array, usual: Array) -> Array:
    """Drawn to the usual mean, but for the level: a recording's gain is arbitrary."""
    sums = sample.sum(axis=0)
    mean = (sums + _MEAN_PRIOR * usual) / (len(sample) + _MEAN_PRIOR)
    mean[LEVELS] = sums[LEVELS] / max(1, len(sample))
    return mean


def _mixture(frames: Array) -> Gmm:
    gmm, states = Gmm.flat(1, frames.shape[1]), np.zeros(len(frames), np.int32)
    for step in range(16):
        if step % 4 == 1:
            gmm = gmm.grown(_SOUNDS, np.array([len(frames)]))
        gmm = gmm.updated(gmm.statistics(frames, states))
    return gmm
