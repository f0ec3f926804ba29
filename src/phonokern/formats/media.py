"""MP3, M4A, WMA and the sound of video, decoded by FFmpeg's libraries through PyAV.

Their headers only estimate the length, and seeking in them is not exact to the sample. So a file
is decoded whole, once, and the latest ones are kept for the stretches that are asked for next.
"""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.progress import log
from phonokern.core.types import Array, Seconds
from phonokern.formats import limits

# Only containers: a playlist would make FFmpeg open other files, or addresses.
_CONTAINERS = (
    "mp3,aac,loas,mov,asf,matroska,avi,mpeg,mpegts,flv,ogg,flac,wav,w64,aiff,caf,au,amr,ac3,eac3,"
    "nistsphere,shn,wv,ape,dss,mxf,dv"
)
_STATED_LENGTH = ("flac", "nistsphere", "flv", "wv", "ape")  # exact, but not known in bytes
_BARE_FRAMES = ("aac", "loas", "amr", "ac3", "eac3")
_LONGEST_GAP: Seconds = 0.1  # a longer one in the time stamps is filled with silence
_MOST_DAMAGE: Seconds = 1.0
_BYTES_IN_MEMORY, _KEPT_BYTES, _KEPT_FILES = 2**22, 2**31, 32
_BLOCK_SAMPLES = 2**15


class DecodedMedia:
    """The first sound track of a file, decoded into a temporary file.

    Parameters
    ----------
    path : Path
        The file.

    Attributes
    ----------
    frames, rate, channels : int
        The number of samples in a channel, their rate in Hz, and the number of channels.
    stated_seconds : float
        The length in the header, if that is exact; otherwise 0.
    ends_abruptly : bool
        Whether a bare stream of frames stops within one.
    """

    def __init__(self, path: Path) -> None:
        import av  # slow to import, and most corpora do not need it

        self.frames, self.rate, self.channels = 0, 0, 0
        self.stated_seconds, self.ends_abruptly = 0.0, False
        self._path, self._lock = path, threading.Lock()
        self._store = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._store.close)
        # Not `options`, with which PyAV before 18 crashes on streams that appear after the header.
        allowed = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
        settings: dict[str, Any] = {"container_options": allowed}
        # Tags are often not UTF-8. PyAV 19 accepts them unasked, but Apple silicon has no wheel
        # of it before macOS 14.
        if int(av.__version__.partition(".")[0]) < 19:
            settings["metadata_errors"] = "ignore"
        try:
            with path.open("rb") as file, av.open(file, "r", **settings) as container:
                self._decode(container)
        except av.FFmpegError:
            raise UndecodableError(path, "is not audio in a format that can be decoded") from None
        except OSError as error:
            raise FileError(path, f"cannot be decoded: {error.strerror or error}") from None

    @property
    def size(self) -> int:
        """The bytes that the samples take."""
        return 4 * self.frames * self.channels

    def read(self, first: int, count: int) -> Array:
        """At most `count` samples from `first` on, as float32 of shape (n_samples, n_channels)."""
        with self._lock:
            self._store.seek(4 * first * self.channels)
            data = self._store.read(4 * min(count, self.frames - first) * self.channels)
        return np.frombuffer(data, np.float32).reshape(-1, self.channels).copy()

    def _decode(self, container: Any) -> None:
        import av

        if not container.streams.audio:
            raise FileError(self._path, "has no sound track; remove or replace it")
        stream, kind = container.streams.audio[0], container.format.name.partition(",")[0]
        if stream.codec_context is None:  # older releases of PyAV would crash on its packets
            raise UndecodableError(self._path, "its sound is in a codec that cannot be decoded")
        if len(container.streams.audio) > 1:
            log.warning(f"{self._path}: only the first of its sound tracks is read")
        origin = (container.start_time or 0) / av.time_base
        resampler, form, heard = None, None, 0.0
        for frame in self._frames(container, stream, kind):
            if not self.rate:
                self.rate, self.channels = frame.sample_rate, len(frame.layout.channels)
                layout = frame.layout
            late = 0 if frame.time is None or kind == "mp3" else frame.time - origin - heard
            is_late = late > (_LONGEST_GAP if heard else 0.005)
            # Files that were joined may change their rate or channels on the way.
            if (
                own := (frame.format.name, frame.layout.name, frame.sample_rate)
            ) != form or is_late:
                self._append(resampler.resample(None) if resampler else [])
                resampler, form = av.AudioResampler("flt", layout, self.rate, _BLOCK_SAMPLES), own
            heard += is_late * late + frame.samples / frame.sample_rate
            limits.check_length(self._path, heard)
            if is_late:
                self.frames += round(late * self.rate)
                self._store.seek(self.size)  # what is skipped reads as zeros
            frame.pts = None
            self._append(resampler.resample(frame) if resampler else [])
        self._append(resampler.resample(None) if resampler else [])
        if kind == "mpegts":  # its packets have one of these sizes
            self.ends_abruptly = all(self._path.stat().st_size % size for size in (188, 192, 204))
        stated = float((stream.duration or 0) * stream.time_base)
        if kind in _STATED_LENGTH:
            self.stated_seconds = stated or (container.duration or 0) / av.time_base
        elif kind == "mov" and not stream.start_time and 0 < heard - stated < 0.2:
            self.frames = min(self.frames, round(stated * self.rate))  # the encoder's padding

    def _frames(self, container: Any, stream: Any, kind: str) -> Iterator[Any]:
        import av

        sizes: dict[bytes, int] = {}  # an MP3 frame's header fixes its size
        lost = 0.0
        for packet in container.demux(stream):
            is_whole = not packet.is_corrupt
            try:
                yield from packet.decode()
            except av.FFmpegError:  # such as the tag between two MP3s that were joined
                is_whole = False
                lost += float((packet.duration or 0) * stream.time_base)
            if packet.size and kind == "mp3":
                self.ends_abruptly = packet.size < sizes.setdefault(bytes(packet)[:3], packet.size)
            elif packet.size:
                self.ends_abruptly = kind in _BARE_FRAMES and not is_whole
        if lost > max(_MOST_DAMAGE, 0.01 * self.frames / max(self.rate, 1)):
            cause = f"the audio is damaged: {lost:.1f} s cannot be decoded; copy it again"
            raise FileError(self._path, cause)

    def _append(self, frames: list[Any]) -> None:
        for frame in frames:
            self._store.write(memoryview(frame.planes[0])[: 4 * frame.samples * self.channels])
            self.frames += frame.samples


class UndecodableError(FileError):
    """A file in which FFmpeg finds no container, or no codec, that it knows."""


_kept: OrderedDict[Hashable, DecodedMedia] = OrderedDict()
_in_use = threading.local()  # a thread's latest file stays, whatever the other threads read
_decoding: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def decoded_media(path: Path, state: Hashable) -> DecodedMedia:
    """Decode the file at `path`, unless it is kept under this `state` of the file."""
    if getattr(_in_use, "state", None) == state:
        return _in_use.media
    with _lock:
        own_lock = _decoding.setdefault(state, threading.RLock())
    with own_lock:
        media = _kept.get(state) or DecodedMedia(path)
        with _lock:
            _kept[state] = media
            _kept.move_to_end(state)
            while len(_kept) > _KEPT_FILES or (
                len(_kept) > 1 and sum(one.size for one in _kept.values()) > _KEPT_BYTES
            ):
                _kept.popitem(last=False)
    _in_use.state, _in_use.media = state, media
    return media
