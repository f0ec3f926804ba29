"""Audio and the sound of video. The content decides how a file is read, not the suffix."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.types import Array, Seconds, StrPath
from phonokern.formats import limits
from phonokern.formats.audio_file import AudioFile, FileState, file_state, opened
from phonokern.formats.channels import mixing_weights
from phonokern.formats.records import Audio, AudioInfo

VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".mpg", ".mpeg", ".mts"),
    *(".m2ts", ".3gp", ".flv", ".ogv", ".mxf"),
)
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".aifc", ".sph", ".nist", ".wv1", ".w64", ".rf64"),
    *(".bwf", ".wave", ".caf", ".au", ".snd", ".voc", ".ircam", ".sf", ".paf", ".avr", ".pvf"),
    *(".svx", ".8svx", ".sds", ".wve", ".wv", ".shn", ".opus", ".ogg", ".oga", ".mp3", ".mp2"),
    *(".m4a", ".m4b", ".aac", ".wma", ".mka", ".ac3", ".amr", ".3ga", ".dss", *VIDEO_SUFFIXES),
)  # lossless first: of two files with one name, the earlier suffix is used

_MIX_SAMPLES = 2**21  # of all channels, mixed at a time
_BLOCK_SECONDS = 120
_PROBES = 12  # seconds that are looked at to tell whether the channels' mean will do
_MAX_AMPLITUDE = 2.0**32  # float files are sometimes written on an integer scale


def audio_info(path: StrPath) -> AudioInfo:
    """Find an audio file's length. Only MP3, M4A, video and the like are decoded for it.

    Parameters
    ----------
    path : str or Path
        The audio file.

    Returns
    -------
    AudioInfo
        Its length, sample rate and number of channels.
    """
    with opened(Path(path)) as file:
        return AudioInfo(file.frames / file.rate, file.rate, file.channels)


def read_audio(
    path: StrPath, start: Seconds = 0.0, end: Seconds | None = None, channel: int | None = None
) -> Audio:
    """Decode an audio file, or one stretch of it.

    Parameters
    ----------
    path : str or Path
        An audio file, such as WAV, FLAC, AIFF, SPHERE, Ogg, MP3, M4A or WMA, or a video.
    start : float, default 0
        Where the stretch starts, in seconds.
    end : float, optional
        Where it ends, in seconds. By default, or if it lies past the end, the end of the file.
    channel : int, optional
        The one channel to read, counted from 0. By default they are averaged, except that a dead
        channel is left out and one that would cancel another is inverted.

    Returns
    -------
    Audio
        The file's samples at the file's rate.

    Raises
    ------
    PhonokernError
        If the file is missing, truncated or not audio, or the stretch holds no samples.
    """
    path = Path(path)
    with opened(path) as file:
        first, last = sample_range(path, file.frames, file.rate, start, end)
        if last - first > limits.AUDIO_SAMPLES:
            raise FileError(
                path, f"is over the limit of {limits.AUDIO_SAMPLES:,} samples; split it"
            )
        return _mono(file, first, last, channel)


def read_blocks(
    path: StrPath, start: Seconds = 0.0, end: Seconds | None = None, channel: int | None = None
) -> Iterator[Audio]:
    """Decode a stretch of any length in bounded memory.

    Parameters
    ----------
    path, start, end, channel
        As for `read_audio`.

    Yields
    ------
    Audio
        Consecutive blocks, which together hold the samples that `read_audio` returns. Each lasts
        two minutes but the last, which takes all that is left once that is under three.
    """
    path = Path(path)
    with opened(path) as file:
        whole = sample_range(path, file.frames, file.rate, start, end)
        for first, last in block_ranges(*whole, file.rate):
            yield _mono(file, first, last, channel)


def read_channels(path: Path, start: Seconds, end: Seconds) -> Array:
    """The samples at `path` from `start` to `end` seconds, of shape (n_samples, n_channels)."""
    with opened(path) as file:
        first, last = sample_range(path, file.frames, file.rate, start, end)
        return _checked(file.read(first, last), file, first)


def sample_range(
    path: Path, length: int, rate: int, start: Seconds, end: Seconds | None
) -> tuple[int, int]:
    """Find the samples of a stretch, and refuse one that has none.

    Parameters
    ----------
    path : Path
        The recording, which error messages name.
    length, rate : int
        Its number of samples, and their rate in Hz.
    start, end
        As for `read_audio`.

    Returns
    -------
    first, last : int
        The first sample, and the one after the last.
    """
    first = max(0, round(start * rate))
    last = length if end is None else round(min(end * rate, length))
    if last <= first:
        raise FileError(path, f"has no audio at {start:g} s: it lasts {length / rate:g} s")
    return first, last


def block_ranges(first: int, last: int, rate: int) -> Iterator[tuple[int, int]]:
    """Cut the samples from `first` up to `last`, at `rate` Hz, into the blocks of `read_blocks`."""
    size = round(_BLOCK_SECONDS * rate)
    while first < last:
        stop = last if last - first < 1.5 * size else first + size
        yield first, stop
        first = stop


def _mono(file: AudioFile, first: int, last: int, channel: int | None) -> Audio:
    if channel is not None and not 0 <= channel < file.channels:
        cause = f"has {file.channels} channel(s), counted from 0, so no channel {channel}"
        raise FileError(file.path, cause)
    if file.channels == 1:
        return Audio(_checked(file.read(first, last)[:, 0], file, first), file.rate)
    weights = _weights(file.path, file_state(file.path)) if channel is None else None
    samples, filled = np.empty(last - first, np.float32), 0
    for block in _blocks(file, first, last):
        with np.errstate(invalid="ignore", over="ignore"):
            mixed = block[:, channel] if weights is None else block @ weights
        samples[filled : filled + len(block)] = mixed
        filled += len(block)
    return Audio(_checked(samples, file, first), file.rate)


def _blocks(file: AudioFile, first: int, last: int) -> Iterator[Array]:
    step = max(1, _MIX_SAMPLES // file.channels)
    return (file.read(start, min(last, start + step)) for start in range(first, last, step))


@lru_cache(maxsize=4096)
def _weights(path: Path, state: FileState) -> Array:
    """One set of weights serves a whole file, so that all its stretches are mixed alike."""
    with opened(path) as file:
        if file.frames > 2 * _PROBES * file.rate:
            starts = np.linspace(0, file.frames - file.rate, _PROBES, dtype=int).tolist()
            weights = mixing_weights((file.read(n, n + file.rate) for n in starts), file.rate)
            if (weights > 0).all():
                return weights
        # A channel that seems dead may be that of someone who seldom speaks.
        return mixing_weights(_blocks(file, 0, file.frames), file.rate)


def _checked(samples: Array, file: AudioFile, first: int) -> Array:
    if not -_MAX_AMPLITUDE <= samples.min(initial=0) <= samples.max(initial=0) <= _MAX_AMPLITUDE:
        bad = first + np.argwhere(~(np.abs(samples) <= _MAX_AMPLITUDE))[0, 0]
        cause = f"has samples that are NaN or infinite, first at {bad / file.rate:g} s"
        raise FileError(file.path, f"{cause}; export it again")
    return samples
