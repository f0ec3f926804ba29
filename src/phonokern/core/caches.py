"""Where caches go: under the user's home, or in the temporary folder if that is read-only."""

import atexit
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from phonokern.core.errors import FileError
from phonokern.core.output import check_folder


def is_writable(folder: Path) -> bool:
    """Whether `folder` takes new files, or can be made so that it does."""
    try:
        check_folder(folder)
    except (FileError, OSError):
        return False
    return folder.is_absolute()  # "~" stays as it is for a user who has no home


def cache_folder() -> Path:
    """Find the folder for what can be made again.

    Returns
    -------
    Path
        The user's cache folder for phonokern, which may not exist yet. If that cannot be written
        to, a private folder in the system's temporary one.
    """
    folder = user_cache_path("phonokern")
    return folder if is_writable(folder) else _private_folder()


def redirect_library_caches() -> None:
    """With no writable home, send Numba's and matplotlib's caches to `cache_folder`."""
    if (folder := cache_folder()) != user_cache_path("phonokern"):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
        os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))


@cache
def _private_folder() -> Path:
    """Numba runs what it finds in its cache, so nobody else may be able to write there."""
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir(), f"phonokern-{os.getuid()}")
        with suppress(OSError):
            folder.mkdir(0o700, exist_ok=True)
            status = folder.lstat()
            is_private = status.st_uid == os.getuid() and not status.st_mode & 0o077
            if stat.S_ISDIR(status.st_mode) and is_private:
                return folder
    folder = Path(tempfile.mkdtemp(prefix="phonokern-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
