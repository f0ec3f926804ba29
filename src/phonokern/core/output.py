"""The one way to write a file: whole or not at all, and never over the user's work.

Each output folder has a hidden ledger of what was written there. A file is ours to replace
only while its name and the digest of its content are in that ledger.
"""

import errno
import hashlib
import json
import os
import threading
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, TypeVar

from phonokern.core.errors import FileError
from phonokern.core.types import StrPath

LEDGER_NAME = ".phonokern-written"

T = TypeVar("T")
Replaceable = Callable[[Path], bool]

_LOCK_WAITS = (0.05, 0.2, 0.75)  # seconds; a virus scanner soon lets go of a file, and Excel never
_LOCKED = (
    "is locked or read-only; close it in Excel or whatever has it open, or wait for the virus "
    "scanner, and run this again"
)
_READ_ONLY = "is read-only; choose another folder, or get permission to write to this one"


class LockedFileError(FileError):
    """A file that another program has open. The files beside it can still be written."""


def check_output(path: StrPath, *, replaceable: Replaceable | None = None) -> None:
    """Check that `write_output` could write a file, and create nothing.

    Parameters
    ----------
    path : str or path
        The output file.
    replaceable : callable, optional
        Given the path of an existing file, says whether it may be replaced. By default only an
        unchanged file that the ledger knows may be.

    Raises
    ------
    FileError
        If it could not.
    """
    path = Path(path)
    with _writing(path):
        target = _behind_link(path)
        check_folder(target.parent)
        _guard(target, replaceable)


def check_folder(folder: Path) -> None:
    """Check that a folder takes new files, or can be made so that it does.

    Parameters
    ----------
    folder : Path
        The folder, which need not exist.

    Raises
    ------
    FileError
        If it cannot be written to.
    """
    nearest = next(place for place in (folder, *folder.absolute().parents) if _taken(place))
    if not nearest.is_dir():
        raise FileError(nearest, "is not a folder, so nothing can be written under it")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise FileError(nearest, _READ_ONLY)


def write_output(
    path: StrPath,
    data: bytes,
    *,
    replaceable: Replaceable | None = None,
    stamp: str | None = None,
) -> None:
    """Write a file whole or not at all, by renaming a temporary file beside it.

    Parameters
    ----------
    path : str or path
        The output file.
    data : bytes
        The content.
    replaceable : callable, optional
        Given the path of an existing file, says whether it may be replaced. By default only an
        unchanged file that the ledger knows may be.
    stamp : str, optional
        A note to keep in the ledger, such as a digest of the inputs; see `written_stamp`.

    Raises
    ------
    FileError
        If the file cannot be written, or exists and may not be replaced.
    """
    path = Path(path)
    with _writing(path):
        target = _behind_link(path)
        check_folder(target.parent)
        partial = target.with_name(f".phonokern-{os.urandom(6).hex()}.part")
        try:
            with _created(partial) as file:
                file.write(data)
                if target.exists():  # or a power cut could replace a good file with an empty one
                    file.flush()
                    os.fsync(file.fileno())
            _guard(target, replaceable)
            if replaceable is None or stamp is not None:
                # Entered first, so that a kill leaves either version of the file known as ours.
                digest = hashlib.sha256(data).hexdigest()
                _ledger(target.parent.absolute()).add(target.name, digest, stamp or "")
            _unlocked(target, lambda: partial.replace(target))
        except BaseException:
            with suppress(OSError):
                partial.unlink()
            raise


def remove_output(path: Path) -> None:
    """Delete the file at `path`, which the caller knows to be ours, or raise FileError."""
    with _writing(path):
        _unlocked(path, path.unlink)


def stamped(stamp: str) -> Replaceable:
    """The rule that only an unchanged file that was written with this `stamp` may be replaced."""
    return lambda path: written_stamp(path) == stamp


def written_stamp(path: Path, content: bytes | None = None) -> str | None:
    """Look up the stamp that `write_output` kept for a file.

    Parameters
    ----------
    path : Path
        The output file.
    content : bytes, optional
        What to look up in place of the file's present content.

    Returns
    -------
    str or None
        The stamp, which may be empty. None if we did not write the file, or it has changed since.

    Raises
    ------
    FileError
        If the file is locked.
    """
    path = _behind_link(path)
    versions = _ledger(path.parent.absolute()).versions(path.name)
    if not versions or not path.is_file():
        return None
    if content is not None:
        return versions.get(hashlib.sha256(content).hexdigest())
    with _unlocked(path, lambda: path.open("rb")) as file:
        return versions.get(hashlib.file_digest(file, "sha256").hexdigest())


def is_edited(path: Path) -> bool:
    """Tell whether someone has changed a file that we wrote.

    Parameters
    ----------
    path : Path
        The output file.

    Returns
    -------
    bool
        True if the ledger knows the file's name but not its content.
    """
    path = _behind_link(path)
    known = _ledger(path.parent.absolute()).versions(path.name)
    return bool(known) and path.is_file() and written_stamp(path) is None


def _guard(path: Path, replaceable: Replaceable | None) -> None:
    if not path.exists():
        return
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "not an ordinary file"
        raise FileError(path, f"is {kind}; give the name of a file to write")
    if not path.stat().st_size:
        return
    if not (replaceable(path) if replaceable else written_stamp(path) is not None):
        raise FileError(
            path,
            "is already there, and is not an unchanged earlier output of this kind, so it will "
            "not be overwritten; move it or choose another place",
        )


def _created(path: Path) -> BinaryIO:
    """Open a new file. Windows and network drives show only now that a folder is read-only."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("xb")
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise FileError(path.parent, _READ_ONLY) from None
        raise


def _unlocked(path: Path, action: Callable[[], T]) -> T:
    """Do something to a file. On Windows, one that another program has open denies permission."""
    for seconds in (*_LOCK_WAITS, 0):
        with suppress(PermissionError):
            return action()
        time.sleep(seconds)
    raise LockedFileError(path, _LOCKED)


def _composed(name: str) -> str:
    """macOS and some network drives list a name with its accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


def _behind_link(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def _taken(path: Path) -> bool:
    return os.path.lexists(path)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror or error}") from None


class _Ledger:
    """An append-only file of JSON lines, of which each is read once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._forget()

    def versions(self, name: str) -> dict[str, str]:
        """The stamp of each content, by digest, that was written under `name`."""
        with self._lock:
            self._catch_up()
            return dict(self._versions.get(_composed(name), {}))

    def add(self, name: str, digest: str, stamp: str) -> None:
        if self.versions(name).get(digest) != stamp:
            with self._lock, _unlocked(self._path, lambda: self._path.open("ab")) as file:
                # The leading newline separates this entry from one that a full disk cut short.
                file.write(f"\n{json.dumps([name, digest, stamp])}\n".encode())

    def _forget(self) -> None:
        self._versions: dict[str, dict[str, str]] = {}
        self._offset, self._tail = 0, b""

    def _catch_up(self) -> None:
        if not self._path.is_file():
            self._forget()
            return
        with _unlocked(self._path, lambda: self._path.open("rb")) as file:
            file.seek(self._offset - len(self._tail))
            if file.read(len(self._tail)) != self._tail:  # the ledger was deleted and restarted
                self._forget()
                file.seek(0)
            fresh = file.read()
        fresh = fresh[: fresh.rfind(b"\n") + 1]
        self._offset += len(fresh)
        self._tail = (self._tail + fresh)[-256:]
        for line in filter(None, fresh.splitlines()):
            with suppress(ValueError, TypeError):
                name, digest, stamp = json.loads(line)
                self._versions.setdefault(_composed(name), {})[digest] = stamp


@lru_cache(maxsize=1024)
def _ledger(folder: Path) -> _Ledger:
    return _Ledger(folder / LEDGER_NAME)
