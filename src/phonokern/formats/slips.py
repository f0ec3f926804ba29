"""Mends 16-bit audio that has lost a byte, as happens when a file is copied as text.

From the lost byte on, every sample joins halves of two neighbours and sounds as loud noise.
Pairing the bytes the other way brings the speech back, out of place by a sample at most.
"""

import numpy as np

from phonokern.core.types import Array

_BLOCK = 128
_NOISE_STEP = 15_000  # random 16-bit samples differ by 21,845 on average
_FEWEST_NOISY_BLOCKS = 3


def mended(samples: Array) -> Array:
    """The float32 samples of one channel; the same object unless bytes have slipped."""
    whole = len(samples) // _BLOCK * _BLOCK
    if not whole or samples.max() < 0.99:
        return samples
    scaled = samples * 32768
    if scaled.max() > 32767 or scaled.min() < -32768:
        return samples
    plain = scaled.astype("<i2")
    if (plain != scaled).any():
        return samples
    repaired = np.append(plain[:1], plain.view(np.uint8)[1:-1].view("<i2"))
    before, after = (_roughness(one[:whole]) for one in (plain, repaired))
    blocks = plain[:whole].reshape(-1, _BLOCK)
    # Clipped and 8-bit audio also turn quiet when their bytes are paired wrongly.
    varied = (np.abs(blocks / 32768) < 0.9).mean(axis=1) > 0.7
    varied &= np.ptp(blocks & 0xFF, axis=1) > 0
    noisy = varied & (before > _NOISE_STEP) & (4 * after < before)
    if np.count_nonzero(noisy) < _FEWEST_NOISY_BLOCKS:
        return samples
    slipped = np.repeat(after < before, _BLOCK)
    slipped = np.pad(slipped, (0, len(samples) - whole), "edge")
    steps = np.abs(np.diff([plain, repaired], prepend=0).astype(np.float32))
    # The choice changes where the running advantage of one pairing over the other turns.
    for edge in (np.flatnonzero(slipped[1:] != slipped[:-1]) + 1).tolist():
        near = slice(edge - _BLOCK, edge + _BLOCK)
        late = bool(slipped[min(edge + _BLOCK - 1, len(slipped) - 1)])
        cost = (steps[1, near] - steps[0, near]).cumsum()
        turn = cost.argmax() if late else cost.argmin()
        slipped[near] = (np.arange(len(cost)) > turn) == late
    found = np.where(slipped, repaired, plain) / np.float32(32768)
    for edge in (np.flatnonzero(slipped[1:] != slipped[:-1]) + 1).tolist():
        found[max(edge - 1, 0) : edge + 1] = found[max(edge - 2, 0)]  # where the byte was lost
    return found


def _roughness(samples: Array) -> Array:
    return np.abs(np.diff(samples.reshape(-1, _BLOCK).astype(np.float32))).mean(axis=1)
