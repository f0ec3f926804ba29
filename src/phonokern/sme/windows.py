"""Labelled windows of frames: what the SME model is trained and tested on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.transforms import splice
from phonokern.sme.partition import PARTITIONS, window_classes


class PhoneSpan(NamedTuple):
    """The range of frames that one phone covers.

    Attributes
    ----------
    first : int
        The index of its first frame.
    end : int
        The index after its last frame.
    phone : int
        The phone's number.
    """

    first: int
    end: int
    phone: int


class SegmentedFrames(NamedTuple):
    """The frames of one utterance, with their segmentation into phones.

    Attributes
    ----------
    frames : ndarray of shape (n_frames, n_coefficients)
        Consecutive feature frames.
    spans : sequence of PhoneSpan
        The phones to take windows from.
    speaker : int
        The speaker's number.
    warped : sequence of ndarray, default=()
        Copies of `frames` under other vocal-tract warps, for virtual support vectors.
    """

    frames: Array
    spans: Sequence[PhoneSpan]
    speaker: int
    warped: Sequence[Array] = ()


@dataclass(frozen=True)
class Windows:
    """Labelled windows, as indices into one array of frames, so that their context is kept.

    Indexing with a mask or with indices selects windows, and shares the frames.

    Attributes
    ----------
    frames : ndarray of shape (n_frames, n_coefficients)
        The frames of all utterances, joined.
    warped : sequence of ndarray
        Copies of `frames` under other vocal-tract warps.
    rows : ndarray of shape (n_windows,)
        The index in `frames` of each window's middle frame.
    phones : ndarray of shape (n_windows,)
        The phone of the middle frame.
    sections : ndarray of shape (n_windows,)
        The section of the middle frame: 0 for start, 1 for middle and 2 for end.
    classes : ndarray of shape (n_windows,)
        Indices into `partition.CLASSES`.
    speakers : ndarray of shape (n_windows,)
        The speaker's number.
    """

    frames: Array
    warped: Sequence[Array]
    rows: Array
    phones: Array
    sections: Array
    classes: Array
    speakers: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array) -> "Windows":
        columns = ("rows", "phones", "sections", "classes", "speakers")
        return replace(self, **{name: getattr(self, name)[chosen] for name in columns})

    def at_most(self, count: int) -> "Windows":
        """Draw a seeded sample that favours the windows of rare phones.

        Parameters
        ----------
        count : int
            The greatest number of windows to keep.

        Returns
        -------
        Windows
            The sample, in the original order.
        """
        if len(self) <= count:
            return self
        rng = np.random.default_rng(0)
        sizes = np.bincount(self.phones)[self.phones]
        return self[np.sort(np.argsort(rng.random(len(self)) * np.sqrt(sizes))[:count])]


def cut_windows(
    utterances: Iterable[SegmentedFrames],
    *,
    window: int = 3,
    partition: str = "thirds",
    edges: bool = False,
) -> Windows:
    """Cut labelled windows from segmented utterances.

    Parameters
    ----------
    utterances : iterable of SegmentedFrames
        At least one utterance.
    window : int, default=3
        The number of frames in a window, which is odd.
    partition : {"thirds", "learned"}, default="thirds"
        How a phone is cut into start, middle and end.
    edges : bool, default=False
        If True, every frame of a phone gets a window. Otherwise windows lie wholly inside it.

    Returns
    -------
    Windows
        The windows of all utterances.
    """
    context = window // 2
    frame_sets, labels, start = [], [np.empty((5, 0), np.int32)], 0
    for utterance in utterances:
        for first, end, phone in utterance.spans:
            sections = PARTITIONS[partition](utterance.frames[first:end])
            rows = start + first + np.arange(len(sections))
            columns = rows, phone, sections, window_classes(sections), utterance.speaker
            block = np.array(np.broadcast_arrays(*columns), dtype=np.int32)
            labels.append(block if edges else block[:, context : max(0, len(rows) - context)])
        frame_sets.append([utterance.frames, *utterance.warped])
        start += len(utterance.frames)
    frames, *warped = (np.concatenate(frame_set) for frame_set in zip(*frame_sets, strict=True))
    return Windows(frames, warped, *np.hstack(labels))


def stacked(frames: Array, rows: Array, window: int) -> Array:
    """Stack the frames of each window into one vector.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, n_coefficients)
        Consecutive feature frames.
    rows : ndarray of shape (n_windows,)
        The index in `frames` of each window's middle frame.
    window : int
        The number of frames in a window, which is odd.

    Returns
    -------
    ndarray of shape (n_windows, window * n_coefficients)
        The frames around each row, oldest first.
    """
    return splice(frames, range(-(window // 2), window // 2 + 1), rows)
