"""Long pauses, which are left out of the search so that no word can stray across or into one."""

import numpy as np

from phonokern.alignment.phones import PhoneModels
from phonokern.core.types import Array, Seconds
from phonokern.frontend.base import Features

_BLOCK: Seconds = 0.25
_SHORTEST = 12  # blocks in a long pause
_MARGIN = 2  # blocks of it that stay on each side
# In C0, of which 10 are 9 dB. Speech is never so steady, and a held vowel is not so quiet.
_STEADY_DEVIATION, _BELOW_LOUD = 2.5, 12.0
_NON_SPEECH = 0.6  # of the way from the mean embedding to that of silence


def without_long_pauses(audio: Features, models: PhoneModels) -> Array:
    """Find the frames to align: all but the middles of long stretches without speech.

    Parameters
    ----------
    audio : Features
        From the aligner's front end.
    models : PhoneModels
        With an embedding they know music and loud noise. Any aligner knows a quiet, steady pause.

    Returns
    -------
    ndarray of shape (frames,)
        Whether each frame is kept.
    """
    energy, transform = audio.energy, models.transform
    size, kept = transform.frames_in(_BLOCK), np.ones(len(energy), np.bool_)
    blocks = energy[: len(energy) // size * size].reshape(-1, size)
    if len(blocks) < _SHORTEST:
        return kept
    _, loud = transform.front_end.vad.levels(energy)
    is_pause = (blocks.std(axis=1) < _STEADY_DEVIATION) & (blocks.mean(axis=1) < loud - _BELOW_LOUD)
    if transform.embedding_width:
        silence, centre = (x[transform.embedding_columns] for x in (models.silence, models.centre))
        embedded = audio.values[: blocks.size, -transform.embedding_width :]
        means = embedded.reshape(*blocks.shape, -1).mean(axis=1) - centre
        is_pause |= means @ (silence - centre) > _NON_SPEECH * np.square(silence - centre).sum()
    runs = np.flatnonzero(np.diff(is_pause, prepend=False, append=False)).reshape(-1, 2)
    for first, end in runs[runs[:, 1] - runs[:, 0] >= _SHORTEST]:
        kept[(first + _MARGIN) * size : (end - _MARGIN) * size] = False
    return kept
