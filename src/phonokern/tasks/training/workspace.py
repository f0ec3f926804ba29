"""The hidden folder beside a model where training keeps its frames and finished stages."""

import glob
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors.numpy import load, save

from phonokern.core.progress import log
from phonokern.core.stored import Arrays

_OURS = ("*.cepstra.npy", "*.contexts.npy", "*.partial.npy", "*.stage", "*.stage-partial")


class Workspace:
    """Its name holds a digest of the inputs, so a changed corpus or setting starts afresh."""

    def __init__(self, model: Path, inputs: object) -> None:
        model = model.absolute()
        digest = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]
        stem = f".{model.name[:50]}.{hashlib.sha256(bytes(model)).hexdigest()[:8]}"
        self.folder = model.with_name(f"{stem}.{digest}.training")
        for stale in model.parent.glob(f"{glob.escape(stem)}.*.training"):
            if stale != self.folder:
                _clear(stale)
        self.folder.mkdir(parents=True, exist_ok=True)

    def stage(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """What `compute` returns, taken from an interrupted run if that got so far."""
        path = self.folder / f"{name}.stage"
        if path.exists():
            log.info(f"Resuming after the stage '{name}'")
        else:
            partial = path.with_suffix(".stage-partial")
            partial.write_bytes(save({key: a.copy("C") for key, a in compute().items()}))
            partial.replace(path)
        return load(path.read_bytes())

    def clear(self) -> None:
        _clear(self.folder)


def _clear(folder: Path) -> None:
    for pattern in _OURS:
        for path in folder.glob(pattern):
            path.unlink(missing_ok=True)
    with suppress(OSError):  # someone has put a file of their own in it
        folder.rmdir()
