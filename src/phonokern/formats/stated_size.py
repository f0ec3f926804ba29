"""How long an audio or video file says that it is, in bytes. Decoders overlook a missing end."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

_STREAMED = range(0x3F00_0000, 2**32)  # programs that write to a pipe state some such size
_MOST_CHUNKS = 100_000
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf11")
_MATROSKA, _MATROSKA_SEGMENT = bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067")
_LONGEST_OGG_PAGE = 65_307
_HEADER_BYTES = {"IRCAM": 1024, "PAF": 2048}


class Extent(NamedTuple):
    """Where a file says that its audio lies.

    Attributes
    ----------
    start, end : int
        Offsets in bytes.
    """

    start: int
    end: int


def stated_extent(path: Path) -> Extent | None:
    """Read from a container's header where its audio starts and ends.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    Extent or None
        None if the format states no size, or the file was written without one.
    """
    with path.open("rb") as file:
        head = file.read(4096)
        if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
            return _boxes(file)
        reader = next((read for mark, read in _READERS if head.startswith(mark)), None)
        extent = reader(file, head) if reader else None
    is_piped = extent and extent.end - extent.start in _STREAMED and _is_round(extent)
    return None if is_piped else extent


def ends_within_sample(path: Path, form: str, frame_bytes: int) -> bool:
    """Whether a file stops within a sample, the only sign of a cut where no length is stated.

    Parameters
    ----------
    path : Path
        The file.
    form : str
        libsndfile's name for its format. For any but IRCAM, PAF and PVF, the answer is False.
    frame_bytes : int
        The size of one sample of every channel.

    Returns
    -------
    bool
    """
    header = _HEADER_BYTES.get(form)
    if form == "PVF":  # its header is two lines of text
        with path.open("rb") as file:
            header = len(file.readline(80) + file.readline(80))
    return header is not None and bool((path.stat().st_size - header) % frame_bytes)


def is_mpeg_audio(path: Path) -> bool:
    """Whether the file at `path` starts as MP3 and raw AAC do."""
    with path.open("rb") as file:
        return bool(re.match(rb"ID3|\xff[\xe0-\xff]", file.read(3)))


def ogg_ending(path: Path) -> Literal["whole", "cut", "chained"]:
    """Whether the Ogg file at `path` stops within a page, or in another stream than its first."""
    with path.open("rb") as file:
        serial = file.read(18)[14:]
        file.seek(max(0, file.seek(0, 2) - 2 * _LONGEST_OGG_PAGE))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        return "cut"
    return "whole" if page[14:18] == serial else "chained"


def _is_round(extent: Extent) -> bool:
    """A placeholder lies just by a round number, and a real recording of a gigabyte does not."""
    return (extent.end - extent.start + 2**16) % 2**24 < 2**17


def _number(data: bytes, order: Literal["little", "big"] = "big") -> int:
    return int.from_bytes(data, order)


def _chunk(
    file: BinaryIO,
    first: int,
    names: tuple[bytes, ...],
    order: Literal["little", "big"],
    *,
    name_bytes: int = 4,
    size_bytes: int = 4,
    align: int = 2,
) -> Extent | None:
    """The first chunk with one of these names, in a list of `name, size, content`."""
    for _ in range(_MOST_CHUNKS):
        file.seek(first)
        if len(header := file.read(name_bytes + size_bytes)) < name_bytes + size_bytes:
            break
        size, start = _number(header[name_bytes:], order), first + len(header)
        if size >= 2**62:  # not known when it was written
            break
        end = max(start, first + size) if name_bytes == 16 else start + size  # as Wave64 counts
        if header[:4] in names:
            return Extent(start, end)
        first = end + -end % align
    return None


def _riff(file: BinaryIO, head: bytes) -> Extent | None:
    order: Literal["little", "big"] = "big" if head.startswith(b"RIFX") else "little"
    if head[8:12] != b"WAVE":
        return Extent(8, 8 + _number(head[4:8], order))
    data = _chunk(file, 12, (b"data",), order)
    if data and head[12:16] == b"ds64":
        return Extent(data.start, data.start + _number(head[28:36], "little"))
    return data


def _sun(file: BinaryIO, head: bytes) -> Extent:
    order: Literal["little", "big"] = "big" if head.startswith(b".snd") else "little"
    return Extent(start := _number(head[4:8], order), start + _number(head[8:12], order))


def _sphere(file: BinaryIO, head: bytes) -> Extent | None:
    fields = dict(re.findall(rb"(\w+) -(?:i|s\d) (\d{1,15})\n", head))
    if b"sample_count" not in fields or b"embedded-" in head or not head[8:15].strip().isdigit():
        return None
    width = int(fields.get(b"channel_count", 1)) * int(fields.get(b"sample_n_bytes", 1))
    return Extent(start := int(head[8:15]), start + width * int(fields[b"sample_count"]))


def _mpeg(file: BinaryIO, head: bytes) -> Extent | None:
    """The size in an MP3's Xing or VBRI header, which follows any ID3 tag."""
    tag = sum(byte << 7 * n for n, byte in enumerate(reversed(head[6:10])))
    file.seek(start := 10 + tag if head.startswith(b"ID3") else 0)
    size = re.search(rb"(?s)(?:(?:Xing|Info)\0\0\0[\3\7\13\17].{4}|VBRI.{6})(.{4})", file.read(64))
    return Extent(start, start + _number(size[1])) if size else None


def _asf(file: BinaryIO, head: bytes) -> Extent | None:
    own = _chunk(file, 30, (_ASF_PROPERTIES[:4],), "little", name_bytes=16, size_bytes=8, align=1)
    if own is None:
        return None
    file.seek(own.start + 16)
    return Extent(0, _number(file.read(8), "little"))


def _matroska(file: BinaryIO, head: bytes) -> Extent | None:
    start = head.find(_MATROSKA_SEGMENT) + 4
    if start < 4 or not any(head[start : start + 1]):
        return None
    width = 9 - head[start].bit_length()
    unknown = 2 ** (7 * width) - 1
    size = _number(head[start : start + width]) & unknown
    return None if size == unknown else Extent(0, start + width + size)


def _boxes(file: BinaryIO) -> Extent | None:
    """The end of the last box of an MP4 or QuickTime file that holds media or its index."""
    place, end = 0, 0
    for _ in range(_MOST_CHUNKS):
        file.seek(place)
        header = file.read(16)
        size = _number(header[8:] if _number(header[:4]) == 1 else header[:4])
        if len(header) < 8 or not 8 <= size < 2**62 - place:
            break
        place += size
        end = place if header[4:8] in (b"mdat", b"moov", b"moof") else end
    return Extent(0, end) if end else None


_READERS: list[tuple[bytes | tuple[bytes, ...], Callable[[BinaryIO, bytes], Extent | None]]] = [
    ((b"RIFF", b"RIFX", b"RF64", b"BW64"), _riff),
    (
        b"riff",
        lambda f, _: _chunk(f, 40, (b"data",), "little", name_bytes=16, size_bytes=8, align=8),
    ),
    (b"FORM", lambda f, _: _chunk(f, 12, (b"SSND", b"BODY"), "big")),
    (b"caff", lambda f, _: _chunk(f, 8, (b"data",), "big", size_bytes=8, align=1)),
    ((b".snd", b"dns."), _sun),
    (b"NIST_1A", _sphere),
    ((b"ID3", b"\xff"), _mpeg),
    (_ASF, _asf),
    (_MATROSKA, _matroska),
]
