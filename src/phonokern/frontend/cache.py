"""Features kept on disk while a model trains, so that none are computed twice."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.base import Features, FrontEnd, Segment


@dataclass(frozen=True)
class FeatureCache:
    """Reads features through a folder. It can be shared among threads and a cluster's workers.

    Attributes
    ----------
    folder : Path or None
        Where features are kept; it belongs to one state of the corpus. With None, none are.
    """

    folder: Path | None = None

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
        if self.folder is None:
            return front_end.read(segment, allow_silence=allow_silence)
        whole = next((outer for outer in within if _holds(outer, segment)), segment)
        source = whole.audio.digest if whole.audio else whole.path.absolute()
        key = front_end.settings(), source, whole.start, whole.end, whole.channel, allow_silence
        path = self.folder / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.features.npy"
        try:
            rows = np.load(path)
            found = Features(rows[:, :-1].copy(), rows[:, -1].copy(), front_end.clock)
        except (FileNotFoundError, ValueError, EOFError):  # absent, or cut short by a power cut
            found = front_end.read(whole, allow_silence=allow_silence)
            save_array(path, np.column_stack([found.values, found.energy]))
        if whole == segment:
            return found
        times = np.array([segment.start, segment.end]) - whole.start
        return found[slice(*np.rint(times * front_end.clock.frame_rate).astype(int))]


NO_CACHE = FeatureCache()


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


def _holds(outer: Segment, inner: Segment) -> bool:
    same_audio = outer._replace(start=inner.start, end=inner.end) == inner
    return same_audio and outer.start <= inner.start and inner.end <= outer.end
