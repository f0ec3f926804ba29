"""What every front end takes and gives: a segment of audio in, features with their clock out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from phonokern.core.types import Array, Seconds
from phonokern.formats.audio import block_ranges, read_audio, read_blocks, sample_range
from phonokern.formats.records import Audio


class Segment(NamedTuple):
    """A stretch of a recording. `corpus.segments.segment_of` gives that of an utterance.

    Attributes
    ----------
    path : Path
        The audio file, or the name of samples in memory.
    start, end : float
        Seconds from the beginning of the recording.
    channel : int or None
        The channel to read, counted from 0; None for the mix of all.
    audio : Audio or None
        The whole recording's samples, if they are in memory.
    """

    path: Path
    start: Seconds
    end: Seconds
    channel: int | None = None
    audio: Audio | None = None

    @property
    def duration(self) -> Seconds:
        """The length in seconds."""
        return self.end - self.start

    def read(self) -> Audio:
        """The samples, at the recording's own rate."""
        if self.audio is None:
            return read_audio(self.path, self.start, self.end, self.channel)
        samples, rate = self.audio.channel(self.channel), self.audio.rate
        first, last = sample_range(self.path, len(samples), rate, self.start, self.end)
        return Audio(samples[first:last].copy(), rate)

    def blocks(self) -> Iterator[Audio]:
        """The same samples in consecutive blocks of a few minutes at most."""
        if self.audio is None:
            return read_blocks(self.path, self.start, self.end, self.channel)
        samples, rate = self.audio.channel(self.channel), self.audio.rate
        whole = sample_range(self.path, len(samples), rate, self.start, self.end)
        return (Audio(samples[a:b].copy(), rate) for a, b in block_ranges(*whole, rate))


class Clock(NamedTuple):
    """Turns frame numbers into seconds, and back.

    Attributes
    ----------
    rate : int
        Samples per second.
    hop : int
        Samples from one frame to the next.
    first_centre : float
        The sample at the middle of frame 0.
    """

    rate: int
    hop: int
    first_centre: float

    @property
    def frame_rate(self) -> float:
        """Frames per second."""
        return self.rate / self.hop

    def centre_seconds(self, frames: ArrayLike) -> Array:
        """The time at the middle of each of the numbered `frames`."""
        return (np.asarray(frames, dtype=np.float64) * self.hop + self.first_centre) / self.rate

    def boundary_seconds(self, frames: ArrayLike) -> Array:
        """The time of the boundary before each of `frames`: midway from the previous centre."""
        return self.centre_seconds(np.asarray(frames) - 0.5)

    def frame_positions(self, seconds: ArrayLike) -> Array:
        """The inverse of `boundary_seconds`: frame i covers the positions from i to i + 1."""
        samples = np.asarray(seconds, dtype=np.float64) * self.rate
        return (samples - self.first_centre) / self.hop + 0.5


@dataclass(frozen=True)
class Features:
    """The frames of one segment. Indexing picks frames.

    Attributes
    ----------
    values : ndarray of shape (frames, width)
        The feature vectors, as float32.
    energy : ndarray of shape (frames,)
        The log energy of each frame, for voice activity detection.
    clock : Clock
        The times of the frames, counted from the start of the segment.
    """

    values: Array
    energy: Array
    clock: Clock

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """One or more consecutive `parts` as one."""
        values, energy, clocks = zip(*((p.values, p.energy, p.clock) for p in parts), strict=True)
        return cls(np.concatenate(values), np.concatenate(energy), clocks[0])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, frames: slice | Array) -> Self:
        return replace(self, values=self.values[frames], energy=self.energy[frames])


class FrontEnd(Protocol):
    """Turns audio into features. It is a frozen record of settings, saved with each model part."""

    @property
    def rate(self) -> int:
        """The sample rate that audio is brought to, in Hz."""

    @property
    def width(self) -> int:
        """The number of values in a frame."""

    @property
    def clock(self) -> Clock:
        """The times of the frames."""

    def compute(self, audio: Audio) -> Features:
        """The features of `audio`, which is in memory and has any sample rate."""

    def read(self, segment: Segment, *, allow_silence: bool = False) -> Features:
        """The features of a segment of any length, which is decoded a block at a time.

        Parameters
        ----------
        segment : Segment
            The audio to read.
        allow_silence : bool, default=False
            Whether a wholly silent segment is analysed rather than refused.

        Returns
        -------
        Features
            No frames if the segment is shorter than a window.

        Raises
        ------
        FileError
            If the audio is damaged or silent.
        """

    def settings(self) -> dict[str, Any]:
        """All that the features depend on, as plain JSON values."""

    def __hash__(self) -> int: ...
