"""Audio, in every container that libsndfile reads. The content decides, not the suffix."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from phonokern.core.errors import FileError
from phonokern.core.types import Array, Seconds, StrPath
from phonokern.formats import limits
from phonokern.formats.records import Audio, AudioInfo
from phonokern.formats.text import file_size

AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".aifc", ".sph", ".nist", ".wv1", ".w64", ".rf64"),
    *(".bwf", ".wave", ".caf", ".au", ".snd", ".voc", ".ircam", ".sf", ".paf", ".avr", ".pvf"),
    *(".svx", ".8svx", ".sds", ".wve", ".opus", ".ogg", ".oga", ".mp3", ".mp2"),
)  # lossless first: of two files with one name, the earlier suffix is used

_MIX_FRAMES = 2**20  # of stereo, averaged at a time
_BLOCK_SECONDS = 120
_MP3_PRE_ROLL_SECONDS = 2
_MISSING_BYTES = re.compile(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_STREAMED_BYTES = 0x3F00_0000  # programs that write to a pipe state some huge size
_UNKNOWN_LENGTH = 2**62
_MAX_AMPLITUDE = 2.0**32  # float files are sometimes written on an integer scale
_CONVERT = "convert it to WAV or FLAC, for example with Audacity or ffmpeg"


def audio_info(path: StrPath) -> AudioInfo:
    """Read an audio file's header, and decode nothing.

    Parameters
    ----------
    path : str or Path
        The audio file.

    Returns
    -------
    AudioInfo
        Its length, sample rate and number of channels.
    """
    with _opened(Path(path)) as file:
        return AudioInfo(file.frames / file.samplerate, file.samplerate, file.channels)


def read_audio(
    path: StrPath, start: Seconds = 0.0, end: Seconds | None = None, channel: int | None = None
) -> Audio:
    """Decode an audio file, or one stretch of it.

    Parameters
    ----------
    path : str or Path
        A file in any format that libsndfile reads, such as WAV, FLAC, AIFF, SPHERE, Ogg or MP3.
    start : float, default 0
        Where the stretch starts, in seconds.
    end : float, optional
        Where it ends, in seconds. By default, or if it lies past the end, the end of the file.
    channel : int, optional
        The one channel to read, counted from 0. By default they are mixed.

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
    with _opened(path) as file:
        first, last = sample_range(path, file.frames, file.samplerate, start, end)
        if last - first > limits.AUDIO_SAMPLES:
            raise FileError(
                path, f"is over the limit of {limits.AUDIO_SAMPLES:,} samples; split it"
            )
        return _decode(file, path, first, last, 0, channel)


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
    with _opened(path) as file:
        first, last = sample_range(path, file.frames, file.samplerate, start, end)
        position = 0
        for begin, stop in block_ranges(first, last, file.samplerate):
            block = _decode(file, path, begin, stop, position, channel)
            if len(block.samples):
                yield block
            if len(block.samples) < stop - begin:  # an MP3 that is shorter than its header says
                return
            position = stop


def read_channels(path: Path, start: Seconds, end: Seconds) -> Array:
    """The samples at `path` from `start` to `end` seconds, of shape (n_samples, n_channels)."""
    channels = range(audio_info(path).channels)
    return np.column_stack([read_audio(path, start, end, n).samples for n in channels])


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


def _decode(
    file: soundfile.SoundFile, path: Path, first: int, last: int, position: int, channel: int | None
) -> Audio:
    """Samples `first` up to `last` of a file that has been read up to sample `position`."""
    rate, is_mp3 = file.samplerate, file.format == "MP3"
    # An MP3 frame draws on the data of earlier ones, so the first few after a seek come out wrong.
    pre_roll = min(first, _MP3_PRE_ROLL_SECONDS * rate) if is_mp3 else 0
    if first - pre_roll != position:
        if file.seekable():
            file.seek(first - pre_roll)
        else:
            file.read(first - position, dtype="int16")
    samples = _mono(file, pre_roll + last - first, channel)[pre_roll:]
    # An MP3 header may only estimate the length, so any audio at all is accepted.
    if len(samples) < last - first and not (is_mp3 and (position or len(samples))):
        raise FileError(
            path,
            f"the audio is truncated: it stops at {(first + len(samples)) / rate:g} s "
            f"of {file.frames / rate:g} s; copy it again",
        )
    if not -_MAX_AMPLITUDE <= samples.min(initial=0) <= samples.max(initial=0) <= _MAX_AMPLITUDE:
        bad = first + int(np.argmin(np.abs(samples) <= _MAX_AMPLITUDE))
        raise FileError(
            path,
            f"has samples that are NaN or infinite, first at {bad / rate:g} s; export it again",
        )
    return Audio(samples, rate)


def _mono(file: soundfile.SoundFile, frames: int, channel: int | None) -> Array:
    if file.channels == 1:
        return np.asarray(file.read(frames, dtype="float32"))
    # soundfile seeks after every read, and a seek restarts the MP3 decoder with a click.
    step = frames if file.format == "MP3" else max(1, 2 * _MIX_FRAMES // file.channels)
    weights = np.full(file.channels, 1 / file.channels, dtype=np.float32)
    if channel is not None:
        weights = np.eye(file.channels, dtype=np.float32)[channel]
    samples, filled = np.empty(frames, dtype=np.float32), 0
    while filled < frames and len(block := file.read(min(step, frames - filled), "float32")):
        with np.errstate(invalid="ignore", over="ignore"):
            np.matmul(block, weights, out=samples[filled : filled + len(block)])
        filled += len(block)
    return samples[:filled]


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    if not file_size(path):
        raise FileError(path, "is empty (0 bytes); copy or record it again")
    try:
        file = soundfile.SoundFile(str(path) if os.name == "nt" else os.fsencode(path))
    except (soundfile.SoundFileError, TypeError):  # TypeError: named .raw, so it has no header
        if not os.access(path, os.R_OK):
            raise FileError(path, "cannot be read: permission denied") from None
        raise FileError(path, f"is not audio in a format that can be decoded; {_CONVERT}") from None
    with file:
        _check_header(file, path)
        try:
            yield file
        except soundfile.SoundFileError:
            raise FileError(path, "the audio is truncated or damaged; copy it again") from None


def _check_header(file: soundfile.SoundFile, path: Path) -> None:
    if file.frames <= 0:
        raise FileError(path, "the recording is empty: it has no samples; remove or replace it")
    if file.frames >= _UNKNOWN_LENGTH:
        raise FileError(path, f"states no length, so it is cut short or was streamed; {_CONVERT}")
    # libsndfile reads what is left of a half-copied file, and says so only in its log.
    if sizes := _MISSING_BYTES.search(file.extra_info):
        stated, present = int(sizes[1]), int(sizes[2])
        if 1.01 * present < stated < _STREAMED_BYTES:
            cause = f"the audio is truncated: {present / stated:.0%} of it is there"
            raise FileError(path, f"{cause}; copy it again, or export what is left")
    if file.samplerate not in limits.AUDIO_RATES:
        low, high = limits.AUDIO_RATES[0], limits.AUDIO_RATES[-1]
        raise FileError(
            path,
            f"its rate of {file.samplerate:,} Hz is outside the limits, {low:,} to {high:,} Hz",
        )
    if file.frames > limits.AUDIO_HOURS * 3600 * file.samplerate:
        raise FileError(path, f"is longer than the limit of {limits.AUDIO_HOURS} hours; split it")
