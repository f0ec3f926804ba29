"""Files become text here, and nowhere else: composed (NFC), with \\n for every line end."""

import codecs
import gc
import gzip
import re
import stat
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from phonokern.core.encoding import code_page
from phonokern.core.errors import FileError
from phonokern.core.types import StrPath
from phonokern.formats import limits

_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_REMEDY = (
    "save it as UTF-8, or name its code page with --encoding, such as cp1252 (Western European), "
    "cp1250 (Central European), cp1251 (Cyrillic) or cp1254 (Turkish)"
)
_MARK = r"[^\w\s\x00-\x7f]"
_PILE_OF_MARKS = re.compile(f"(?<!{_MARK}){_MARK}{{{limits.COMBINING_MARKS + 1}}}")


def read_text(path: StrPath, limit: int = limits.TEXT_BYTES) -> str:
    """Read a text file in Unicode, or in the code page that the caller named.

    Parameters
    ----------
    path : str or Path
        The file, gzipped or not.
    limit : int, default limits.TEXT_BYTES
        The most bytes to accept, after decompression.

    Returns
    -------
    str
        The text, as `decode_text` gives it.
    """
    return decode_text(read_bytes(Path(path), limit), Path(path))


def plain_suffix(path: Path) -> str:
    """The suffix of `path` in lower case, or the one before `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def file_size(path: Path) -> int:
    """Measure a file, and refuse anything that is not an ordinary file.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    int
        Its size in bytes.

    Raises
    ------
    PhonokernError
        If the path is missing, or is a folder, pipe or device.
    """
    try:
        status = path.stat()
    except FileNotFoundError:
        cause = "is a link to a file that does not exist" if path.is_symlink() else "no such file"
        raise FileError(path, cause) from None
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
        raise FileError(path, f"is {kind}, not a file")
    return status.st_size


def unreadable(path: Path, error: Exception) -> FileError:
    """Turn the system's error about a file into a message for the user.

    Parameters
    ----------
    path : Path
        The file or folder that could not be read.
    error : Exception
        What the system raised.

    Returns
    -------
    FileError
        The error to raise or to list.
    """
    cause = f"cannot be read: {getattr(error, 'strerror', None) or error}"
    if isinstance(error, PermissionError):  # which is also how Windows reports a locked file
        cause += "; if Excel, a virus scanner or another program has it open, close that or wait"
    return FileError(path, cause)


def read_bytes(path: Path, limit: int = limits.TEXT_BYTES) -> bytes:
    """Read a file, and decompress it if it is gzipped.

    Parameters
    ----------
    path : Path
        The file.
    limit : int, default limits.TEXT_BYTES
        The most bytes to accept, after decompression.

    Returns
    -------
    bytes
        The content.
    """
    too_large = f"holds more than the limit of {limit // 2**20:,} MB; split it"
    if file_size(path) > limit:
        raise FileError(path, too_large)
    try:
        data = path.read_bytes()
        if not data.startswith(b"\x1f\x8b"):
            return data
        with gzip.open(path) as file:
            if file.seek(limit + 1) > limit:  # measures it without holding it
                raise FileError(path, f"once decompressed, {too_large}")
            file.seek(0)
            return file.read()
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise FileError(path, "the gzip file is truncated or damaged; copy it again") from None
    except OSError as error:
        raise unreadable(path, error) from None


def decode_text(data: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16 with a byte-order mark, or else the code page that the caller named.

    A code page is never guessed: Turkish in its own is also good Icelandic in Windows-1252.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.

    Returns
    -------
    str
        The text in Unicode NFC, with a line feed for every line end and no byte-order mark.
    """
    try:
        text = _decoded(data)
    except UnicodeDecodeError as error:
        cause = f"is not text in {code_page() or 'UTF-8'}; {_REMEDY}"
        raise FileError(path, cause, data.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise FileError(path, "is not plain text in a known encoding; save it as UTF-8 text")
    # Files that were joined keep their byte-order marks; DOS editors end a file with Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").rstrip("\x1a")
    _check_line_lengths(text, path)
    return composed(text, path)


def composed(text: str, path: Path) -> str:
    """Compose accents with their letters (Unicode NFC).

    Parameters
    ----------
    text : str
        Text from a user's file.
    path : Path
        The file, which error messages name.

    Returns
    -------
    str
        The normalised text.
    """
    if unicodedata.is_normalized("NFC", text):
        return text
    if pile := _PILE_OF_MARKS.search(text):
        cause = f"more than the limit of {limits.COMBINING_MARKS:,} marks in a row"
        raise FileError(path, cause, line_at(text, pile.start()))
    return unicodedata.normalize("NFC", text)


def line_at(text: str, offset: int) -> int:
    """Find the line on which a character lies.

    Parameters
    ----------
    text : str
        The whole text.
    offset : int
        The character's index.

    Returns
    -------
    int
        The line's number, counted from 1.
    """
    return text.count("\n", 0, offset) + 1


def filled_lines(text: str, first: int = 1) -> Iterator[tuple[int, str]]:
    """Go through the lines that are not blank, without splitting the whole text at once.

    Parameters
    ----------
    text : str
        Text from `decode_text`.
    first : int, default 1
        The number of its first line.

    Yields
    ------
    number : int
        The line's number.
    line : str
        Its text, without the spaces around it.
    """
    start = 0
    while start < len(text):
        end = text.find("\n", start + 2**20)
        end = len(text) if end < 0 else end
        block = text[start:end]
        if not block.isspace():
            for number, line in enumerate(block.split("\n"), first):
                if line := line.strip():
                    yield number, line
        first += block.count("\n") + 1
        start = end + 1


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, as a context manager or a decorator.

    Parsed records hold no reference cycles, but the collector's search for them triples the time
    that a large file takes to read.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def shown(text: str) -> str:
    """Quote a user's text for a message.

    Parameters
    ----------
    text : str
        The text.

    Returns
    -------
    str
        At most 40 characters of it, in quotes and with control characters escaped.
    """
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _decoded(data: bytes) -> str:
    if data.startswith(_UTF_16_MARKS):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8" if b"\0" not in data else code_page() or "utf-8")
    except UnicodeDecodeError:  # one folder often has both older files and Unicode ones
        if (encoding := code_page()) is None or data.startswith(codecs.BOM_UTF8):
            raise
        return data.decode(encoding)


def _check_line_lengths(text: str, path: Path) -> None:
    start = 0
    while len(text) - start > limits.LINE_CHARACTERS:
        last_break = text.rfind("\n", start, start + limits.LINE_CHARACTERS + 1)
        if last_break < 0:
            cause = f"the line is longer than the limit of {limits.LINE_CHARACTERS:,} characters"
            raise FileError(path, cause, line_at(text, start))
        start = last_break + 1
