"""A segment as one vector: mean frames over its sections, its edges and its context."""

from typing import NamedTuple

import numpy as np

from phonokern.classification.frames import BROAD, SHARP, clock
from phonokern.classification.normalisation import SpeakerWarp, Vtln
from phonokern.core.types import Array
from phonokern.corpus.records import Recording, Utterance
from phonokern.frontend.base import Segment


class _Block(NamedTuple):
    """Mean frames between edges, each at a share of the segment plus some milliseconds."""

    columns: slice
    shares: list[float]
    milliseconds: list[int]

    @property
    def width(self) -> int:
        return (len(self.shares) - 1) * (self.columns.stop - self.columns.start)


_AROUND = [-60, -35, -20, -10, 0, 10, 20, 35, 60]
_BLOCKS = {
    "halves": _Block(BROAD, [0, 0.5, 1], [0] * 3),
    "thirds": _Block(BROAD, [0, 0, 0.3, 0.7, 1, 1], [-30, 0, 0, 0, 0, 30]),
    "fifths": _Block(
        SHARP, [0] * 4 + [0.1, 0.3, 0.7, 0.9] + [1] * 4, [-60, -25, -8] + [0] * 6 + [8, 25, 60]
    ),
    "onset": _Block(SHARP, [0] * len(_AROUND), _AROUND),
    "offset": _Block(SHARP, [1] * len(_AROUND), _AROUND),
}
_CONTEXT = 0.08  # seconds of audio read on each side
_DURATION_WEIGHTS = np.array([7, 20, 7])  # of the one before, its own, the one after
_DURATION_RANGE = (0.005, 2.0)

_OWNERS = np.repeat([*_BLOCKS, "durations"], [*(block.width for block in _BLOCKS.values()), 3])
WIDTH = len(_OWNERS)
# The columns of three ways to look at a segment. They err differently, so each gets a kernel.
VIEWS = [
    np.flatnonzero(np.isin(_OWNERS, [*names, "durations"]))
    for names in (("thirds", "fifths"), ("halves", "onset"), ("halves", "offset"))
]


def segment_vectors(
    recording: Recording, utterance: Utterance, common: Vtln, voice: SpeakerWarp
) -> Array:
    """(segments, WIDTH) float32 for the phone intervals, whose labels are not looked at."""
    start = max(0.0, utterance.start - _CONTEXT)
    end = min(recording.duration, utterance.end + _CONTEXT)
    frames = common.frames(Segment(recording.path, start, end), voice)
    times = np.array([phone[:2] for phone in utterance.phones]).reshape(-1, 2) - start
    durations = np.maximum(np.diff(times), _DURATION_RANGE[0])
    sums, columns = _running_sums(frames), []
    for block in _BLOCKS.values():
        edges = times[:, :1] + durations * block.shares + np.divide(block.milliseconds, 1000)
        positions = clock(common.rate).clock.frame_positions(edges)
        means = _means_between(sums[:, block.columns], positions)
        columns.append(means.reshape(len(times), block.width))
    neighbours = durations.take(np.arange(len(times))[:, None] + [-1, 0, 1], mode="clip")
    columns.append(np.log(neighbours.clip(*_DURATION_RANGE)) * _DURATION_WEIGHTS)
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _running_sums(frames: Array) -> Array:
    sums = np.zeros((len(frames) + 1, frames.shape[1]))
    np.cumsum(frames, axis=0, dtype=np.float64, out=sums[1:])
    return sums


def _means_between(sums: Array, positions: Array) -> Array:
    """The mean frame between neighbouring positions, with fractions of frames counted as such."""
    whole = np.floor(positions).astype(np.int64).clip(0, len(sums) - 2)
    integrals = sums[whole] + (positions - whole)[..., None] * (sums[whole + 1] - sums[whole])
    return np.diff(integrals, axis=1) / np.diff(positions)[..., None]
