"""Audio, in every container that libsndfile reads. The content decides, not the suffix."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile

from phonokern.core.errors import FileError
from phonokern.core.progress import log
from phonokern.core.types import Array, Seconds, StrPath
from phonokern.formats import limits
from phonokern.formats.records import Audio, AudioInfo
from phonokern.formats.slips import mended
from phonokern.formats.text import file_size

AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".aifc", ".sph", ".nist", ".wv1", ".w64", ".rf64"),
    *(".bwf", ".wave", ".caf", ".au", ".snd", ".voc", ".ircam", ".sf", ".paf", ".avr", ".pvf"),
    *(".svx", ".8svx", ".sds", ".wve", ".opus", ".ogg", ".oga", ".mp3", ".mp2"),
)  # lossless first: of two files with one name, the earlier suffix is used

SLIPPED = (
    "bytes were lost, as when a file is copied as text, and the speech turned to noise; it is "
    "mended as it is read, but copy it again if you can"
)

_MOST_MENDED = 2**22  # samples: the whole file is decoded to mend any stretch of it
_BLOCK_FRAMES = 2**20
_BLOCK_SECONDS = 300
_MISSING_BYTES = re.compile(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_STREAMED_BYTES = 0x3F00_0000  # programs that write to a pipe state some huge size
_UNKNOWN_LENGTH = 2**62
_LOUDEST = 2.0**32  # float files are sometimes written on an integer scale
_CONVERT = "convert it to WAV or FLAC, for example with Audacity or ffmpeg"


def audio_info(path: StrPath) -> AudioInfo:
    """Length, rate and channels, from the header alone."""
    with _opened(Path(path)) as file:
        return AudioInfo(file.frames / file.samplerate, file.samplerate, file.channels)


def read_audio(path: StrPath, start: Seconds = 0.0, end: Seconds | None = None) -> Audio:
    """Decode the stretch from `start` to `end`, and no more, with its channels averaged."""
    path = Path(path)
    with _opened(path) as file:
        rate = file.samplerate
        first = max(0, round(start * rate))
        last = file.frames if end is None else round(min(end * rate, file.frames))
        if last <= first:
            raise FileError(path, f"has no audio at {start:g} s: it lasts {file.frames / rate:g} s")
        if last - first > limits.AUDIO_SAMPLES:
            raise FileError(
                path, f"is over the limit of {limits.AUDIO_SAMPLES:,} samples; split it"
            )
        if first and file.seekable():
            file.seek(first)
        elif first:
            file.read(first, dtype="int16")
        samples = _mono(file, last - first)
        # An MP3 header may hold an estimate of the length, and no more.
        if len(samples) < (1 if file.format == "MP3" else last - first):
            raise FileError(
                path,
                f"the audio is truncated: it stops at {(first + len(samples)) / rate:g} s "
                f"of {file.frames / rate:g} s; copy it again",
            )
        # A stretch cannot show by itself that the file is whole.
        suspect = _can_slip(file) and (len(samples) < file.frames or mended(samples) is not samples)
        if suspect and has_slips(path):
            _tell_of_slips(path)
            file.seek(0)
            samples = mended(_mono(file, file.frames))[first:last]
    if not -_LOUDEST <= samples.min() <= samples.max() <= _LOUDEST:
        bad = first + int(np.argmin(np.abs(samples) <= _LOUDEST))
        raise FileError(
            path,
            f"has samples that are NaN or infinite, first at {bad / rate:g} s; export it again",
        )
    return Audio(samples, rate)


def has_slips(path: Path) -> bool:
    """Whether the file has lost bytes, which `read_audio` makes good."""
    size, status = file_size(path), path.stat()
    return _has_slips(path, size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _has_slips(path: Path, *_version: int) -> bool:
    with _opened(path) as file:
        return _can_slip(file) and mended(samples := _mono(file, file.frames)) is not samples


@lru_cache(maxsize=4096)
def _tell_of_slips(path: Path) -> None:
    log.warning(f"{path}: {SLIPPED}")


def _can_slip(file: soundfile.SoundFile) -> bool:
    return (file.subtype, file.channels) == ("PCM_16", 1) and file.frames <= _MOST_MENDED


def read_blocks(path: Path, start: Seconds, end: Seconds) -> Iterator[Array]:
    """The samples of a stretch, a few minutes at a time."""
    edges = np.linspace(start, end, int((end - start) // _BLOCK_SECONDS) + 2).tolist()
    for first, last in pairwise(edges):
        yield read_audio(path, first, last).samples


def _mono(file: soundfile.SoundFile, frames: int) -> Array:
    if file.channels == 1:
        return np.asarray(file.read(frames, dtype="float32"))
    # soundfile seeks after every read, and a seek restarts the MP3 decoder with a click.
    step = frames if file.format == "MP3" else max(1, 2 * _BLOCK_FRAMES // file.channels)
    weights = np.full(file.channels, 1 / file.channels, dtype=np.float32)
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
