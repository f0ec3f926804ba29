"""Labelled windows of frames: what the SME model is trained and tested on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.transforms import splice
from phonokern.sme.partition import PARTITIONS, window_classes


class PhoneSpan(NamedTuple):
    """One phone's frames, from `first` up to `end`."""

    first: int
    end: int
    phone: int


class Track(NamedTuple):
    """The frames of one utterance, with the phones to take windows from."""

    frames: Array
    spans: Sequence[PhoneSpan]
    speaker: int
    warped: Sequence[Array] = ()  # the same frames as other vocal tracts would have made them


@dataclass(frozen=True)
class Windows:
    """Windows as places in one run of frames, so that their neighbours stay at hand."""

    frames: Array  # (all frames, coefficients)
    warped: Sequence[Array]  # each like `frames`
    rows: Array  # the middle frame of each window; this and the rest are (windows,)
    phones: Array
    sections: Array  # of the middle frame
    classes: Array  # indices into partition.CLASSES
    speakers: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array) -> "Windows":
        columns = ("rows", "phones", "sections", "classes", "speakers")
        return replace(self, **{name: getattr(self, name)[chosen] for name in columns})

    def at_most(self, count: int) -> "Windows":
        """A seeded sample in which rare phones keep their windows and common ones are cut."""
        if len(self) <= count:
            return self
        rng = np.random.default_rng(0)
        sizes = np.bincount(self.phones)[self.phones]
        return self[np.sort(np.argsort(rng.random(len(self)) * np.sqrt(sizes))[:count])]


def cut_windows(
    tracks: Iterable[Track], *, window: int = 3, partition: str = "thirds", edges: bool = False
) -> Windows:
    """The windows that lie inside a phone or, with `edges`, one around each of its frames."""
    reach = window // 2
    runs, labels, start = [], [np.empty((5, 0), np.int32)], 0
    for track in tracks:
        for first, end, phone in track.spans:
            sections = PARTITIONS[partition](track.frames[first:end])
            rows = start + first + np.arange(len(sections))
            columns = rows, phone, sections, window_classes(sections), track.speaker
            block = np.array(np.broadcast_arrays(*columns), dtype=np.int32)
            labels.append(block if edges else block[:, reach : max(0, len(rows) - reach)])
        runs.append([track.frames, *track.warped])
        start += len(track.frames)
    frames, *warped = (np.concatenate(run) for run in zip(*runs, strict=True))
    return Windows(frames, warped, *np.hstack(labels))


def stacked(frames: Array, rows: Array, window: int) -> Array:
    """(rows, window * coefficients): the frames around each row, oldest first."""
    return splice(frames, range(-(window // 2), window // 2 + 1), rows)
