"""The hidden folder beside a model where training keeps its frames and finished stages."""

import errno
import glob
import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.parallel import require_shared
from phonokern.core.progress import log
from phonokern.core.stored import Arrays, json_array, json_value
from phonokern.formats.model_file import read_model, write_model

_KIND = "training stage"
_FRAMES = "*.*.npy"
_FEATURES = ("*.values.npy", "*.energy.npy")  # what finished stages rely on
_OURS = ("*.stage", _FRAMES, ".phonokern-*.part")  # stages first: none outlives its frames
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Workspace:
    """The folder of one training run. A changed corpus or setting starts afresh in another.

    Parameters
    ----------
    model : Path
        Where the model will be saved.
    inputs : object
        All that the result depends on. A digest of its `repr` goes into the folder's name.
    """

    def __init__(self, model: Path, inputs: object) -> None:
        model = model.absolute()
        digest = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]
        stem = f".{model.name[:50]}.{hashlib.sha256(bytes(model)).hexdigest()[:8]}"
        self.folder = model.with_name(f"{stem}.{digest}.training")
        for stale in model.parent.glob(f"{glob.escape(stem)}.*.training"):
            if stale != self.folder:
                _clear(stale)
        if not all(map(_is_whole, self.folder.glob("*.stage"))):
            log.warning("the files of the interrupted training are damaged; starting afresh")
            self.clear()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            require_shared(self.folder)
        except FileError:
            with suppress(OSError):  # it holds finished stages
                self.folder.rmdir()
            raise

    def stage(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """What `compute` returns, or what an interrupted run saved under `name`."""
        path = self.folder / f"{name}.stage"
        if path.exists():
            log.info(f"Resuming after the stage '{name}'")
        else:
            arrays = compute()
            files = (one for pattern in _FEATURES for one in self.folder.glob(pattern))
            frames = {one.name: one.stat().st_size for one in files}
            write_model(path, _KIND, {"frames": frames}, arrays)
        return read_model(path, _KIND)[1]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Clear the folder if the block fails on its input, as a repeat would fail alike.

        Raises
        ------
        FileError
            If the disk is full. The finished stages are kept then.
        """
        try:
            yield
        except (PhonokernError, OSError) as error:
            # A file that cannot be written is a FileError, raised while handling an OSError.
            cause = error if isinstance(error, OSError) else error.__context__
            if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
                path = error.problem.path if isinstance(error, FileError) else cause.filename
                advice = "the finished stages are kept, so make room and repeat the command"
                message = f"cannot be written: {cause.strerror}; {advice}"
                raise FileError(path or self.folder, message) from None
            if isinstance(error, PhonokernError):
                self.clear()
            raise

    def clear(self) -> None:
        """Delete the files that training wrote, and the folder if that empties it."""
        _clear(self.folder)


def problem_arrays(problems: Iterable[Problem]) -> Arrays:
    """`problems` as an entry of a stage's arrays, so that a resumed run still reports them."""
    return {"problems": json_array([(str(one.path), one.cause, one.line) for one in problems])}


def stored_problems(arrays: Arrays) -> list[Problem]:
    """The problems that `problem_arrays` put among a stage's `arrays`."""
    return [Problem(Path(path), *rest) for path, *rest in json_value(arrays, "problems")]


def _is_whole(stage: Path) -> bool:
    """False after a power cut, or a tidying that took the large files and left the small ones."""
    try:
        frames = read_model(stage, _KIND)[0]["frames"]
        return all(stage.with_name(name).stat().st_size == size for name, size in frames.items())
    except (FileError, OSError):
        return False


def _clear(folder: Path) -> None:
    for pattern in _OURS:
        for path in folder.glob(pattern):
            path.unlink(missing_ok=True)
    with suppress(OSError):  # someone has put a file of their own in it
        folder.rmdir()
