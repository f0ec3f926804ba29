"""Cuts a long recording at its pauses, so that each piece can be recognised by itself."""

import numpy as np

from phonokern.core.types import Array

_SHORTEST, _LONGEST = 1000, 3000  # frames in a piece
_PAUSE_FRAMES = 25


def pieces(energy: Array) -> list[slice]:
    """Slices that tile the frames. Each cut is at the quietest quarter of a second on offer."""
    cuts = [0]
    if len(energy) > _LONGEST + _SHORTEST:
        loudness = np.convolve(energy, np.hanning(_PAUSE_FRAMES), "same")
        while len(energy) - cuts[-1] > _LONGEST + _SHORTEST:
            first = cuts[-1] + _SHORTEST
            cuts.append(first + int(loudness[first : cuts[-1] + _LONGEST].argmin()))
    return list(map(slice, cuts, [*cuts[1:], len(energy)]))
