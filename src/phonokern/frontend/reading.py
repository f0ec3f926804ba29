"""MFCCs of a file of any length, decoded and resampled a few minutes at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soxr

from phonokern.core.types import Array, Seconds
from phonokern.formats.audio import read_audio
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import MfccSettings, mfcc

_BLOCK_SECONDS = 120


def read_mfcc(path: Path, start: Seconds, end: Seconds, settings: MfccSettings) -> Array:
    """(frames, coefficients), as `mfcc` gives for the whole stretch at once."""
    return read_mfccs(path, start, end, [settings])[0]


def read_mfccs(
    path: Path, start: Seconds, end: Seconds, settings: Sequence[MfccSettings]
) -> list[Array]:
    """The MFCCs under each of several settings of one rate, from one reading of the file."""
    blocks: list[list[Array]] = [[] for _ in settings]
    waiting = [np.empty(0, np.float32) for _ in settings]
    for samples in _resampled_blocks(path, start, end, settings[0].rate):
        for n, own in enumerate(settings):
            joined = np.concatenate([waiting[n], samples]) if len(waiting[n]) else samples
            blocks[n].append(mfcc(Audio(joined, own.rate), own))
            waiting[n] = joined[len(blocks[n][-1]) * own.hop_samples :]
    return [np.concatenate(own) for own in blocks]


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
