"""Features kept in memory and on disk during a task, so that none are computed twice."""

import hashlib
import uuid
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.base import Features, FrontEnd, Segment

_MEMORY_BYTES = 2**26  # enough for half an hour of cepstra


class FeatureCache:
    """Keeps the features that it reads. It can be shared among threads and a cluster's workers.

    Parameters
    ----------
    folder : Path, optional
        Where features go once the memory is full; it belongs to one state of the corpus. Without
        one, those are not kept.
    memory : int, default=2**26
        About how many bytes to keep in memory.
    """

    def __init__(self, folder: Path | None = None, memory: int = _MEMORY_BYTES) -> None:
        self._folder, self._room = folder, memory
        self._in_memory: dict[str, Array] = {}

    def __reduce__(self) -> tuple[type, tuple[Path | None, int]]:
        return FeatureCache, (self._folder, 0)  # a cluster's workers share only the folder

    def read(
        self,
        front_end: FrontEnd,
        segment: Segment,
        *,
        within: Sequence[Segment] = (),
        allow_silence: bool = False,
    ) -> Features:
        """`front_end.read(segment)`, computed only the first time.

        Parameters
        ----------
        front_end : FrontEnd
            Computes the features.
        segment : Segment
            The audio to read.
        within : sequence of Segment, optional
            Segments whose features will be wanted too. If one of them holds `segment`, the result
            is cut from its features, to the nearest frame.
        allow_silence : bool, default=False
            Whether a wholly silent segment is analysed rather than refused.

        Returns
        -------
        Features
        """
        whole = next((outer for outer in within if _holds(outer, segment)), segment)
        source = whole.audio.digest if whole.audio else whole.path.absolute()
        key = _settings(front_end), source, whole.start, whole.end, whole.channel, allow_silence
        name = f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.features.npy"
        if (rows := self._fetch(name)) is not None:
            found = Features(rows[:, :-1].copy(), rows[:, -1].copy(), front_end.clock)
        elif self._folder is None and self._room <= 0:
            return front_end.read(segment, allow_silence=allow_silence)
        else:
            found = front_end.read(whole, allow_silence=allow_silence)
            self._keep(name, np.column_stack([found.values, found.energy]))
        if whole == segment:
            return found
        times = np.array([segment.start, segment.end]) - whole.start
        return found[slice(*np.rint(times * front_end.clock.frame_rate).astype(int))]

    def _fetch(self, name: str) -> Array | None:
        if name in self._in_memory or self._folder is None:
            return self._in_memory.get(name)
        try:
            return np.asarray(np.load(self._folder / name))
        except (FileNotFoundError, ValueError, EOFError):  # absent, or cut short by a power cut
            return None

    def _keep(self, name: str, rows: Array) -> None:
        if rows.nbytes <= self._room:
            self._in_memory[name] = rows
            self._room -= rows.nbytes
        elif self._folder:
            save_array(self._folder / name, rows)


NO_CACHE = FeatureCache(memory=0)


def save_array(path: Path, array: Array) -> None:
    """Write `array` at `path` whole or not at all, even when two workers write it at once."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial.npy")
    try:
        with partial.open("wb") as file:
            # Given a real file, NumPy writes it in C, and loses the cause of a failure.
            np.save(SimpleNamespace(write=file.write), array)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@lru_cache(maxsize=8)
def _settings(front_end: FrontEnd) -> str:
    """Cached, as listing the settings takes as long as analysing a short word."""
    return ascii(front_end.settings())


def _holds(outer: Segment, inner: Segment) -> bool:
    same_audio = outer._replace(start=inner.start, end=inner.end) == inner
    return same_audio and outer.start <= inner.start and inner.end <= outer.end
