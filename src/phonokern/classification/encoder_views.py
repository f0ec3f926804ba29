"""A segment as a pretrained encoder hears it: each layer's mean states over its sections."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.classification.vectors import section_edges, sums_between
from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array, Seconds
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import runs_of, segment_of
from phonokern.frontend.base import Segment
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.sampling import Sampling
from phonokern.frontend.storage import front_end_arrays, stored_encoder
from phonokern.frontend.transforms import running_sums
from phonokern.stats.pca import principal_axes

_DIMENSIONS = 128  # of each layer
_SPREAD = 100  # of a projected frame, beside which the layout's log durations have their due weight
_PCA_SAMPLE = Sampling(150, piece_seconds=10)
# Fractions of the segment, and milliseconds: the context before, start, middle, end, and after.
_SECTIONS = ((0, 0, 0.3, 0.7, 1, 1), (-40, 0, 0, 0, 0, 40))
# Seconds heard on each side of a run of segments, and the most of them outside its utterance.
_CONTEXT = (2.0, 0.3)
_SHORTEST: Seconds = 0.005
_LONGEST_RUN: Seconds = 120  # of segments that are encoded together, which bounds the memory


@dataclass(frozen=True)
class EncoderViews:
    """Measures segments on an encoder's states. Each layer gives one view.

    Attributes
    ----------
    front_end : EncoderFrontEnd
        The encoder.
    mean : ndarray of shape (layers, layer width)
        The mean state.
    axes : ndarray of shape (layers, layer width, dimensions)
        Each layer's principal axes.
    sections : ndarray of shape (2, sections + 1)
        The edges of the sections: a fraction of the segment, plus some milliseconds.
    context : ndarray of shape (2,)
        The seconds heard on each side of the segments, and the most of them outside the utterance.
    """

    front_end: EncoderFrontEnd
    mean: Array
    axes: Array
    sections: Array
    context: Array

    @classmethod
    def fit(cls, front_end: EncoderFrontEnd, audio: Sequence[Segment]) -> Self | None:
        """Find the principal axes on a sample of `audio`. Gives None if none of it can be read."""
        states = np.vstack(list(parallel_map(_states, _PCA_SAMPLE.choose(audio), front_end)))
        if not len(states):
            return None
        states = states.reshape(len(states), len(front_end.layers), -1)
        mean, scale = states.mean(axis=0), states.std(axis=0) + np.float32(1e-3)
        axes = [
            _SPREAD * principal_axes((states[:, n] - mean[n]) / own, _DIMENSIONS) / own[:, None]
            for n, own in enumerate(scale)
        ]
        return cls(front_end, mean, np.array(axes), np.array(_SECTIONS, float), np.array(_CONTEXT))

    @property
    def width(self) -> int:
        """The length of a segment's vector, which holds one layer after another."""
        return len(self.axes) * (self.sections.shape[1] - 1) * self.axes.shape[2]

    def vectors(self, recording: Recording, utterance: Utterance, numbers: Array) -> Array:
        """Measure some segments. Only the audio near them is encoded.

        Parameters
        ----------
        recording : Recording
            Holds the audio.
        utterance : Utterance
            Its `phones` give the times of the segments.
        numbers : ndarray of int
            Which of them to measure, in rising order.

        Returns
        -------
        ndarray of shape (len(numbers), width), float32

        Raises
        ------
        FileError
            If the audio is damaged.
        """
        times = np.array([utterance.phones[n][:2] for n in numbers]).reshape(-1, 2)
        edges = section_edges(times, self.sections[0], self.sections[1], _SHORTEST)
        near, outside = self.context.tolist()
        found = np.zeros((len(times), self.width), np.float32)
        for run in runs_of(times, 2 * near, _LONGEST_RUN):
            start = max(float(times[run].min()) - near, utterance.start - outside, 0.0)
            end = min(float(times[run].max()) + near, utterance.end + outside, recording.duration)
            audio = segment_of(recording, utterance)._replace(start=start, end=end)
            positions = self.front_end.clock.frame_positions(edges[run] - start)
            means = self._means(audio, positions).reshape(len(positions), -1, *self.axes.shape[::2])
            found[run] = means.transpose(0, 2, 1, 3).reshape(len(positions), -1)
        return found

    def _means(self, audio: Segment, positions: Array) -> Array:
        """(segments, sections, layers * dimensions), with one window of states held at a time."""
        positions = positions.clip(0, max(int(audio.duration * self.front_end.clock.frame_rate), 1))
        lengths = np.diff(positions)
        sums = np.zeros((*lengths.shape, len(self.axes) * self.axes.shape[2]))
        for window in self.front_end.stream(audio.blocks()):
            if count := len(window):
                states = window.values.reshape(count, *self.mean.shape) - self.mean
                frames = np.hstack([states[:, n] @ axes for n, axes in enumerate(self.axes)])
                here = (positions[:, -1] > 0) & (positions[:, 0] < count)
                sums[here] += sums_between(running_sums(frames), positions[here].clip(0, count))
                positions = positions - count
        return sums / np.maximum(lengths, 1e-3)[..., None]  # a section outside the audio gives 0

    def to_arrays(self) -> Arrays:
        """The views with all their settings, as named arrays."""
        names = ("mean", "axes", "sections", "context")
        return front_end_arrays(self.front_end) | {name: getattr(self, name) for name in names}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`. Raises ValueError for bad `arrays`."""
        front_end = stored_encoder(arrays)
        shape = len(front_end.layers), front_end.layer_width
        return cls(
            front_end,
            checked(arrays, "mean", np.float32, shape),
            checked(arrays, "axes", np.float32, (*shape, None)),
            checked(arrays, "sections", np.float64, (2, None), (-1000, 1000)),
            checked(arrays, "context", np.float64, (2,), (0, 30)),
        )


def _states(piece: Segment, front_end: EncoderFrontEnd) -> Array:
    with suppress(FileError):  # damaged audio is reported when its segments are measured
        return front_end.read(piece, allow_silence=True).values
    return np.empty((0, front_end.width), np.float32)
