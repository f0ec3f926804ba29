"""Voice activity detection (VAD) from frame energies, and cutting at pauses."""

from dataclasses import dataclass

import numpy as np

from phonokern.core.types import Array, Seconds
from phonokern.frontend.base import Clock

_SHORTEST_PIECE: Seconds = 10
_LONGEST_PIECE: Seconds = 30
_PAUSE: Seconds = 0.25


@dataclass(frozen=True)
class EnergyVad:
    """Takes a frame for speech when its energy lies high enough between a segment's own levels.

    Attributes
    ----------
    threshold : float
        Where speech begins, from 0 at the quiet level to 1 at the loud level.
    quiet_percentile, loud_percentile : float
        The percentiles of the energy that serve as those levels.
    peak_frames : int or None
        If given, the levels are energies of actual frames, and at most this many frames lie above
        the loud one. That keeps it within the speech when a segment is mostly silence.
    min_range, max_range : float
        Limits on the distance between the levels. The upper one keeps digital silence from
        dragging the threshold down.
    hangover : int
        Frames on each side of speech that also count as speech.
    """

    threshold: float = 0.3
    quiet_percentile: float = 5
    loud_percentile: float = 98
    peak_frames: int | None = None
    min_range: float = 0.0
    max_range: float = 1e6
    hangover: int = 0

    def __post_init__(self) -> None:
        if not (
            0 <= self.threshold <= 1
            and 0 <= self.quiet_percentile < self.loud_percentile <= 100
            and 0 <= self.min_range <= self.max_range
            and min(self.hangover, self.peak_frames or 0) >= 0
        ):
            raise ValueError("the settings of voice activity detection are out of range")

    def levels(self, energy: Array) -> tuple[float, float]:
        """The quiet and the loud level of `energy`, which has shape (frames,) and is not empty."""
        if self.peak_frames is None:
            quiet, loud = np.percentile(energy, [self.quiet_percentile, self.loud_percentile])
        else:
            ranked, below = np.sort(energy), int(len(energy) * self.quiet_percentile / 100)
            above = min(int(len(energy) * (100 - self.loud_percentile) / 100), self.peak_frames)
            quiet, loud = ranked[below], ranked[-1 - above]
        quiet, loud = float(quiet), float(loud)
        return min(max(quiet, loud - self.max_range), loud - self.min_range), loud

    def is_speech(self, energy: Array) -> Array:
        """A boolean for each frame of `energy`, which has shape (frames,)."""
        if not len(energy):
            return np.zeros(0, np.bool_)
        quiet, loud = self.levels(energy)
        speech = energy >= quiet + self.threshold * (loud - quiet)
        if not self.hangover:
            return speech
        found, frames = np.flatnonzero(speech), np.arange(len(energy))
        before, after = (found.searchsorted(frames + n) for n in (-self.hangover, self.hangover))
        return after > before


def split_at_pauses(energy: Array, clock: Clock) -> list[slice]:
    """Cut a long segment into pieces of 10 to 40 s, each at the quietest quarter second on offer.

    Parameters
    ----------
    energy : ndarray of shape (frames,)
        The log energy of each frame.
    clock : Clock
        The times of the frames.

    Returns
    -------
    list of slice
        Slices that tile the frames.
    """
    shortest, longest, pause = (
        round(seconds * clock.frame_rate) for seconds in (_SHORTEST_PIECE, _LONGEST_PIECE, _PAUSE)
    )
    cuts = [0]
    if len(energy) > longest + shortest:
        smoothed = np.convolve(energy, np.hanning(pause), "same")
        while len(energy) - cuts[-1] > longest + shortest:
            first = cuts[-1] + shortest
            cuts.append(first + int(smoothed[first : cuts[-1] + longest].argmin()))
    return list(map(slice, cuts, [*cuts[1:], len(energy)]))
