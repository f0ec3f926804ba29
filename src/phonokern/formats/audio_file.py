"""Opening an audio file with the library that reads it rightly, and refusing a damaged one."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import soundfile

from phonokern.core.errors import FileError
from phonokern.core.types import Array, Seconds
from phonokern.formats import limits
from phonokern.formats.media import UndecodableError, decoded_media
from phonokern.formats.stated_size import (
    Extent,
    ends_within_sample,
    is_mpeg_audio,
    ogg_ending,
    stated_extent,
)
from phonokern.formats.text import file_size, unreadable

FileState: TypeAlias = tuple[object, ...]

_UNKNOWN_LENGTH = 2**62
# Some recorders write a header that promises a little more than they save.
_MOST_MISSING: Seconds = 1.0
_MOST_MISSING_SHARE = 1 / 3
_CHUNK_OR_PADDING = re.compile(rb"\0?(?!RIFF)(?:[\w ]{4}|ID3|TAG)|\0+\Z")
_COMPLAINT = re.compile("truncated|should be")  # in libsndfile's log
_BYTES = {"PCM_16": 2, "PCM_24": 32, "PCM_32": 4, "FLOAT": 4}  # PAF packs ten 24-bit samples in 32
_COPY_AGAIN = "copy it again, or export what is left"
_CONVERT = "convert it to WAV or FLAC, for example with Audacity or ffmpeg"


class AudioFile(NamedTuple):
    """An audio file that is open.

    Attributes
    ----------
    path : Path
        The file.
    frames, rate, channels : int
        The number of samples in a channel, their rate in Hz, and the number of channels.
    read : callable
        Takes the first sample and the one after the last. It returns float32 of shape
        (n_samples, n_channels).
    """

    path: Path
    frames: int
    rate: int
    channels: int
    read: Callable[[int, int], Array]


class _Header(NamedTuple):
    frames: int
    rate: int
    channels: int
    needs_ffmpeg: bool


def file_state(path: Path) -> FileState:
    """What changes when the file at `path` does, to key a cache with."""
    status = path.stat()
    return path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def opened(path: Path) -> Iterator[AudioFile]:
    """Open the audio or video file at `path`, or raise a FileError that says what is wrong."""
    if not file_size(path):
        raise FileError(path, "is empty (0 bytes); copy or record it again")
    try:
        state = file_state(path)
        frames, rate, channels, needs_ffmpeg = _header(path, state)
    except OSError as error:
        raise unreadable(path, error) from None
    if needs_ffmpeg:
        yield AudioFile(path, frames, rate, channels, partial(_read_media, path, state))
        return
    try:
        with _sound_file(path) as file:
            yield AudioFile(path, frames, rate, channels, _Reader(file, path))
    except soundfile.SoundFileError:
        raise FileError(path, "the audio is truncated or damaged; copy it again") from None


def _sound_file(path: Path) -> soundfile.SoundFile:
    return soundfile.SoundFile(str(path) if os.name == "nt" else os.fsencode(path))


def _read_media(path: Path, state: FileState, first: int, last: int) -> Array:
    return decoded_media(path, state).read(first, last - first)


class _Reader:
    """Reads through libsndfile, which cannot seek in some encodings, such as GSM."""

    def __init__(self, file: soundfile.SoundFile, path: Path) -> None:
        self._file, self._path, self._position = file, path, 0

    def __call__(self, first: int, last: int) -> Array:
        file = self._file
        if first != self._position:
            if file.seekable():
                file.seek(first)
            else:
                file.read(first - self._position, dtype="int16")
        samples = file.read(last - first, dtype="float32", always_2d=True)
        self._position = first + len(samples)
        if self._position < last:
            stop, length = self._position / file.samplerate, file.frames / file.samplerate
            cause = f"the audio is truncated: it stops at {stop:g} s of {length:g} s"
            raise FileError(self._path, f"{cause}; copy it again")
        return samples


@lru_cache(maxsize=2**16)
def _header(path: Path, state: FileState) -> _Header:
    extent, size = stated_extent(path), path.stat().st_size
    present = 1.0
    if extent and extent.end > size:
        present = max(0, size - extent.start) / max(1, extent.end - extent.start)
    if present < 1 - _MOST_MISSING_SHARE:
        raise _truncated(path, present)
    if not (header := _libsndfile_header(path)):
        try:
            media = decoded_media(path, state)
        except UndecodableError as error:
            if present < 1:
                raise _truncated(path, present) from None
            raise FileError(path, f"{error.problem.cause}; {_CONVERT}") from None
        header = _Header(media.frames, media.rate, media.channels, True)
        if media.stated_seconds:
            present = min(present, media.frames / max(media.rate, 1) / media.stated_seconds)
        elif media.ends_abruptly and not (extent and extent.end > size):
            raise _cut_short(path)
    if present < 1 - _MOST_MISSING_SHARE:
        raise _truncated(path, present)
    if header.frames <= 0:
        raise FileError(path, "the recording is empty: it has no samples; remove or replace it")
    if header.rate not in limits.AUDIO_RATES:
        low, high = limits.AUDIO_RATES[0], limits.AUDIO_RATES[-1]
        cause = f"its rate of {header.rate:,} Hz is outside the limits, {low:,} to {high:,} Hz"
        raise FileError(path, cause)
    seconds = header.frames / header.rate
    limits.check_length(path, seconds)
    if seconds / present - seconds >= _MOST_MISSING:
        raise _truncated(path, present)
    if extent:
        _check_surplus(path, extent, seconds)
    return header


def _libsndfile_header(path: Path) -> _Header | None:
    """None for what libsndfile cannot read, or reads only in part."""
    if is_mpeg_audio(path):  # it trusts the first frame for the length of an MP3
        return None
    with path.open("rb") as raw:
        mark = raw.read(4)
    if mark == b"OggS" and (ending := ogg_ending(path)) != "whole":
        if ending == "cut":
            raise _cut_short(path)
        return None
    # TypeError: the file is named .raw, so it has no header.
    with suppress(soundfile.SoundFileError, TypeError), _sound_file(path) as file:
        if file.subtype.startswith("MPEG") or file.frames >= _UNKNOWN_LENGTH:
            return None
        if file.format == "FLAC":  # only decoding its end shows that it is there
            file.seek(max(0, file.frames - 1))
            if not len(file.read(1)):
                return None
        elif file.format in ("VOC", "WVE", "MAT4") and _COMPLAINT.search(file.extra_info):
            raise _cut_short(path)
        if ends_within_sample(path, file.format, file.channels * _BYTES.get(file.subtype, 1)):
            raise _cut_short(path)
        return _Header(file.frames, file.samplerate, file.channels, False)
    return None


def _check_surplus(path: Path, extent: Extent, seconds: Seconds) -> None:
    """A recorder that lost power leaves an old length in the header, and so does joining files."""
    length, surplus = extent.end - extent.start, path.stat().st_size - extent.end
    if not length or surplus / length * seconds < _MOST_MISSING:
        return
    with path.open("rb") as file:
        is_wav = file.read(12)[8:] == b"WAVE"
        file.seek(extent.end)
        if not is_wav or _CHUNK_OR_PADDING.match(file.read(2**16)):
            return
    cause = f"holds about {surplus / length * seconds:.0f} s more than the {seconds:.0f} s that its"
    raise FileError(
        path, f"{cause} header states; import it into Audacity as raw data, and export it"
    )


def _truncated(path: Path, present: float) -> FileError:
    return FileError(path, f"the audio is truncated: {present:.0%} of it is there; {_COPY_AGAIN}")


def _cut_short(path: Path) -> FileError:
    return FileError(path, f"the audio is truncated: it stops within a block; {_COPY_AGAIN}")
