"""A phone's frames in three sections (start, middle, end), and the classes of its windows."""

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.transforms import running_sums

SECTIONS = "SME"
CLASSES = ("SSS", "SSM", "SMM", "MMM", "MME", "MEE", "EEE", "SME")
CLASS_SECTIONS = np.array([[SECTIONS.index(letter) for letter in name] for name in CLASSES])
NO_STATE = -1

# For each number of states, the state of each class.
CLASS_STATES = {
    3: np.array([0, 0, 1, 1, 1, 2, 2, NO_STATE]),
    7: np.array([0, 1, 2, 3, 4, 5, 6, NO_STATE]),
    8: np.arange(8),
}

_CLASS_OF_SECTIONS = np.full((3, 3, 3), CLASSES.index("SME"))
_CLASS_OF_SECTIONS[tuple(CLASS_SECTIONS.T)] = np.arange(len(CLASSES))
_MAX_CUTS = 64  # positions tried for each cut, which bounds the time spent on a long silence


def thirds(frames: Array) -> Array:
    """Cut one phone into thirds, with any remainder in the middle.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, n_coefficients)
        The frames of one phone.

    Returns
    -------
    ndarray of shape (n_frames,)
        Each frame's section: 0 for start, 1 for middle and 2 for end.
    """
    third, rest = divmod(len(frames), 3)
    return np.repeat(np.arange(3), [third, third + rest, third])


def learned(frames: Array) -> Array:
    """Cut one phone into the three sections with the least squared error about their means.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, n_coefficients)
        The frames of one phone.

    Returns
    -------
    ndarray of shape (n_frames,)
        Each frame's section: 0 for start, 1 for middle and 2 for end.
    """
    count = len(frames)
    if count <= 3:
        return thirds(frames)
    cuts = np.unique(np.linspace(1, count - 1, _MAX_CUTS).round().astype(int))
    first, second = (cuts[index] for index in np.triu_indices(len(cuts), 1))
    sums = running_sums(frames)
    edges = np.stack([np.zeros_like(first), first, second, np.full_like(first, count)], axis=1)
    lengths = np.diff(edges)
    explained = ((np.diff(sums[edges], axis=1) ** 2).sum(axis=2) / lengths).sum(axis=1)
    return np.repeat(np.arange(3), lengths[explained.argmax()])


PARTITIONS = {"thirds": thirds, "learned": learned}


def window_classes(sections: Array) -> Array:
    """Classify the window around each frame by the sections of its middle three frames.

    Parameters
    ----------
    sections : ndarray of shape (n_frames,)
        The section of each frame of one phone. Frames beyond the phone count as its outer ones.

    Returns
    -------
    ndarray of shape (n_frames,)
        Indices into `CLASSES`.
    """
    frames = np.arange(len(sections))
    before, after = (sections.take(frames + offset, mode="clip") for offset in (-1, 1))
    return _CLASS_OF_SECTIONS[before, sections, after]
