"""MFCCs of a file of any length, decoded and resampled a few minutes at a time."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soxr

from phonokern.core.types import Array, Seconds
from phonokern.formats.audio import read_audio
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import MfccSettings, warped_mfcc

_BLOCK_SECONDS = 120


def read_mfcc(
    path: Path,
    start: Seconds,
    end: Seconds,
    settings: MfccSettings,
    warps: Sequence[float],
    *,
    prepare: Callable[[Array], Array] = np.asarray,
) -> Array:
    """(warps, frames, coefficients), as `warped_mfcc` gives for the whole stretch at once.

    `prepare` is applied to each block of samples, after resampling.
    """
    blocks, waiting = [], np.empty(0, np.float32)
    for samples in map(prepare, _resampled_blocks(path, start, end, settings.rate)):
        waiting = np.concatenate([waiting, samples]) if len(waiting) else samples
        blocks.append(warped_mfcc(Audio(waiting, settings.rate), settings, warps))
        waiting = waiting[blocks[-1].shape[1] * settings.hop_samples :]
    return np.concatenate(blocks, axis=1)


def _resampled_blocks(path: Path, start: Seconds, end: Seconds, rate: int) -> Iterator[Array]:
    stream, last = None, False
    while not last:
        last = end - start < 1.5 * _BLOCK_SECONDS
        audio = read_audio(path, start, end if last else start + _BLOCK_SECONDS)
        start += _BLOCK_SECONDS
        if audio.rate == rate:
            yield audio.samples
        else:
            stream = stream or soxr.ResampleStream(audio.rate, rate, 1)
            yield stream.resample_chunk(audio.samples, last)
