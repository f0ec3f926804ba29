"""From the encoder's states to the rows of the kernel machine: PCA, a speaker's mean, context."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from phonokern.core.stored import Arrays, checked, json_array, json_value
from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.base import Clock, Features, Segment
from phonokern.frontend.blocks import segment_blocks
from phonokern.frontend.cmvn import cmvn_stats
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.storage import front_end_arrays, stored_encoder
from phonokern.frontend.vad import EnergyVad


class RowSettings(NamedTuple):
    """How projected frames become rows.

    Attributes
    ----------
    offsets : tuple of int
        The neighbouring frames that join each frame.
    context_width : int
        How many of a neighbour's first dimensions are taken.
    context_weight : float
        Multiplies them.
    prior_frames : float
        It takes this many frames of speech to believe a speaker's mean halfway.
    """

    offsets: tuple[int, ...] = (-2, 2)
    context_width: int = 75
    context_weight: float = 0.7
    prior_frames: float = 100.0


@dataclass(frozen=True, eq=False)
class ProjectedEncoder:
    """A `FrontEnd` that gives the principal components of an encoder's states, as float16.

    Attributes
    ----------
    encoder : EncoderFrontEnd
    mean : ndarray of shape (encoder.width,)
        Of the training speech.
    projection : ndarray of shape (encoder.width, width)
    vad : EnergyVad
        Finds the frames that make a speaker's mean.
    row_settings : RowSettings
    """

    encoder: EncoderFrontEnd
    mean: Array
    projection: Array
    vad: EnergyVad = EnergyVad(max_range=50)  # noqa: RUF009
    row_settings: RowSettings = RowSettings()  # noqa: RUF009

    @property
    def rate(self) -> int:
        """The sample rate that audio is brought to, in Hz."""
        return self.encoder.rate

    @property
    def width(self) -> int:
        """The number of values in a frame."""
        return int(self.projection.shape[1])

    @property
    def row_width(self) -> int:
        """The number of values in a row."""
        offsets, context_width, *_ = self.row_settings
        return self.width + len(offsets) * min(context_width, self.width)

    @property
    def clock(self) -> Clock:
        """The times of the frames."""
        return self.encoder.clock

    def compute(self, audio: Audio) -> Features:
        """The features of `audio`, which is in memory and has any sample rate."""
        return self._projected([audio])

    def read(self, segment: Segment, *, allow_silence: bool = False) -> Features:
        """The features of a `segment` of any length; see `FrontEnd.read`."""
        return self._projected(segment_blocks(segment, allow_silence))

    def settings(self) -> dict[str, Any]:
        """The settings beside the encoder's and the arrays, as plain JSON values."""
        return {"vad": asdict(self.vad), "rows": self.row_settings._asdict()}

    def speaker_mean(self, utterances: Iterable[Features]) -> Array:
        """The mean of the speech in one speaker's `utterances`, drawn towards the usual one."""
        return cmvn_stats(self, utterances).shrunk_mean(self.row_settings.prior_frames)

    def rows(self, frames: Array, chosen: Array) -> Array:
        """Join frames with their context, and scale them to length 1.

        Parameters
        ----------
        frames : ndarray of shape (frames, width)
            Less their speaker's mean.
        chosen : ndarray of int
            The frames to make rows of.

        Returns
        -------
        float32 ndarray of shape (len(chosen), row_width)
        """
        offsets, width, weight, _ = self.row_settings
        around = (np.clip(chosen + offset, 0, len(frames) - 1) for offset in offsets)
        context = (np.float32(weight) * frames[places, :width] for places in around)
        rows = np.hstack([frames[chosen], *context], dtype=np.float32)
        return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-6)))

    def to_arrays(self) -> Arrays:
        """The front end as named arrays, for a model file."""
        own = {"mean": self.mean, "projection": self.projection}
        return front_end_arrays(self.encoder) | own | {"settings": json_array(self.settings())}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The front end that gave these `arrays`. Raises ValueError if they are unsound."""
        encoder, settings = stored_encoder(arrays), json_value(arrays, "settings")
        rows = RowSettings(**settings["rows"])
        if not (
            len(rows.offsets) < 50
            and all(abs(offset) < 1000 for offset in rows.offsets)
            and isinstance(rows.context_width, int)
            and rows.context_width >= 0
            and 0 <= rows.context_weight <= 10
            and rows.prior_frames > 0
        ):
            raise ValueError("the settings of the kernel machine's rows are out of range")
        return cls(
            encoder,
            checked(arrays, "mean", np.float32, (encoder.width,), (-1e3, 1e3)),
            checked(arrays, "projection", np.float32, (encoder.width, None), (-1e3, 1e3)),
            EnergyVad(**settings["vad"]),
            rows._replace(offsets=tuple(map(int, rows.offsets))),
        )

    def _projected(self, blocks: Iterable[Audio]) -> Features:
        windows = []
        for window in self.encoder.stream(blocks):
            values = ((window.values - self.mean) @ self.projection).clip(-1e3, 1e3)
            windows.append(replace(window, values=values.astype(np.float16)))
        return Features.joined(windows)
