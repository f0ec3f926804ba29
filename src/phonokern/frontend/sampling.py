"""Choosing a limited amount of a speaker's audio, from all over their recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Seconds
from phonokern.frontend.base import Features, FrontEnd, Segment


@dataclass(frozen=True)
class Sampling:
    """How much audio to take, and in what pieces.

    Attributes
    ----------
    seconds : float
        About how much to take.
    piece_seconds : float or None
        Longer segments are first cut into equal pieces of at most this length.
    whole_stride : bool
        Take every n-th piece for a whole number n, and so up to twice as much.
    """

    seconds: Seconds
    piece_seconds: Seconds | None = None
    whole_stride: bool = False

    def __post_init__(self) -> None:
        if not (self.seconds > 0 and (self.piece_seconds is None or self.piece_seconds >= 0.1)):
            raise ValueError("the settings for sampling a speaker's audio are out of range")

    def choose(self, segments: Sequence[Segment]) -> list[Segment]:
        """Evenly spaced pieces of `segments`, in order; all of them if they are short enough."""
        pieces = [piece for segment in segments for piece in self._cut(segment)]
        if (total := sum(piece.duration for piece in pieces)) <= self.seconds:
            return pieces
        if self.whole_stride:
            return pieces[:: int(total // self.seconds)]
        count = ceil(len(pieces) * self.seconds / total)
        return [pieces[n * len(pieces) // count] for n in range(count)]

    def _cut(self, segment: Segment) -> list[Segment]:
        count = ceil(segment.duration / self.piece_seconds) if self.piece_seconds else 1
        edges = np.linspace(segment.start, segment.end, count + 1).tolist()
        return [segment._replace(start=start, end=end) for start, end in pairwise(edges)]


def usable_features(segments: Sequence[Segment], front_end: FrontEnd) -> dict[Segment, Features]:
    """The features that `front_end` gives for each of `segments` that has frames and can be read.

    The others are left for the task to report, when their own turn comes.
    """
    found = zip(segments, parallel_map(_features_or_none, segments, front_end), strict=True)
    return {segment: features for segment, features in found if features}


def _features_or_none(segment: Segment, front_end: FrontEnd) -> Features | None:
    try:
        return front_end.read(segment)
    except FileError:
        return None
