"""Audio on its way into a front end, in blocks: checked for silence, dithered and resampled."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, pairwise

import numpy as np
import soxr

from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.base import Segment

SILENT_RANGE = 2e-4  # from the lowest sample to the highest: a few steps of 16-bit dither


def segment_blocks(segment: Segment, allow_silence: bool) -> Iterator[Audio]:
    """Yield a segment's audio in consecutive blocks.

    Parameters
    ----------
    segment : Segment
        The audio to read.
    allow_silence : bool
        If false, FileError follows the last block when all of them were silent.
    """
    silent = not allow_silence
    for block in segment.blocks():
        silent = silent and bool(np.ptp(block.samples) < SILENT_RANGE)
        yield block
    if silent:
        where = f"from {segment.start:g} s to {segment.end:g} s"
        raise FileError(segment.path, f"the audio is silent {where}; record or export it again")


def resampled(blocks: Iterable[Audio], rate: int, dither: float = 0.0) -> Iterator[Array]:
    """Yield the samples of consecutive blocks at another rate, with no seams between them.

    Parameters
    ----------
    blocks : iterable of Audio
        Consecutive blocks of one recording.
    rate : int
        The rate wanted, in Hz.
    dither : float, default=0
        The standard deviation of noise that is added first. It is the same noise every time.
    """
    stream = None
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        samples = np.asarray(block.samples, np.float32)
        if dither:
            samples = samples + np.resize(_noise(dither), len(samples))
        if block.rate != rate:
            stream = stream or soxr.ResampleStream(block.rate, rate, 1)
            samples = stream.resample_chunk(np.ascontiguousarray(samples), following is None)
        yield samples


@cache
def _noise(deviation: float) -> Array:
    # The legacy generator's stream is frozen, so stored models keep giving the same results.
    return np.random.RandomState(0).normal(0, deviation, 30_011).astype(np.float32)
