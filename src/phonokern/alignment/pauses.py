"""Long pauses, which are left out of the search so that no word can stray across or into one."""

import numpy as np

from phonokern.alignment.features import AlignerTransform
from phonokern.core.types import Array, Seconds

_BLOCK: Seconds = 0.25
_SHORTEST = 12  # blocks in a long pause
_MARGIN = 2  # blocks of it that stay on each side
# In C0, of which 10 are 9 dB. Speech is never so steady, and a held vowel is not so quiet.
_STEADY_DEVIATION, _BELOW_LOUD = 2.5, 12.0


def without_long_pauses(energy: Array, transform: AlignerTransform) -> Array:
    """Find the frames to align: all but the middles of long, quiet and steady stretches.

    Parameters
    ----------
    energy : ndarray of shape (frames,)
        The C0 of each fine frame.
    transform : AlignerTransform
        Gives the frame rate, and the level of the speech.

    Returns
    -------
    ndarray of shape (frames,)
        Whether each frame is kept.
    """
    size, kept = transform.frames_in(_BLOCK), np.ones(len(energy), np.bool_)
    blocks = energy[: len(energy) // size * size].reshape(-1, size)
    if len(blocks) < _SHORTEST:
        return kept
    _, loud = transform.front_end.vad.levels(energy)
    is_still = (blocks.std(axis=1) < _STEADY_DEVIATION) & (blocks.mean(axis=1) < loud - _BELOW_LOUD)
    runs = np.flatnonzero(np.diff(is_still, prepend=False, append=False)).reshape(-1, 2)
    for first, end in runs[runs[:, 1] - runs[:, 0] >= _SHORTEST]:
        kept[(first + _MARGIN) * size : (end - _MARGIN) * size] = False
    return kept
