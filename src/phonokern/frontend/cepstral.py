"""The cepstral front end: one or more MFCC analyses of the same audio, side by side."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.base import Clock, Features, Segment
from phonokern.frontend.blocks import resampled, segment_blocks
from phonokern.frontend.mfcc import MfccSettings, mfcc, resample
from phonokern.frontend.transforms import deltas
from phonokern.frontend.vad import EnergyVad

DITHER = 2.0**-15  # one 16-bit step, which keeps digital silence from lying outside every model


@dataclass(frozen=True)
class MfccStream:
    """One MFCC analysis, and the columns that it adds to a frame.

    Attributes
    ----------
    mfcc : MfccSettings
        The analysis.
    keep_c0 : bool
        Whether C0, which moves with the recording's gain, is among the columns.
    deltas : int
        The deltas of this many of the first coefficients, C0 included, follow the coefficients.
    """

    mfcc: MfccSettings
    keep_c0: bool = True
    deltas: int = 0

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.mfcc.coefficients - (not self.keep_c0) + self.deltas


@dataclass(frozen=True)
class CepstralFrontEnd:
    """A `FrontEnd` of MFCCs.

    Attributes
    ----------
    rate : int
        The sample rate that audio is brought to, in Hz, which limits the band.
    streams : tuple of MfccStream
        The analyses, all with one hop. The first sets the clock, and unless frames are centred
        it has the longest window.
    vad : EnergyVad
        Finds the speech from which speakers and recordings are normalised.
    dither : float
        The standard deviation of noise that is added to the samples.
    rms : float or None
        If given, each block of audio is first scaled to this level.
    centred : bool
        Whether the audio is padded by reflection, so that frame i is centred on i hops.
    energy_stream : int
        The stream whose C0 is the energy.
    """

    rate: int
    streams: tuple[MfccStream, ...]
    vad: EnergyVad = EnergyVad()  # noqa: RUF009
    dither: float = 0.0
    rms: float | None = None
    centred: bool = False
    energy_stream: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.energy_stream < len(self.streams) <= 16:
            raise ValueError("the front end has no stream for its energy")
        first = self.streams[0].mfcc
        if not (
            1000 <= self.rate <= first.rate
            and 0 <= self.dither <= 1
            and (self.rms is None or 0 < self.rms <= 1)
            and all(0 <= one.deltas <= one.mfcc.coefficients for one in self.streams)
            and all(one.mfcc.clock.frame_rate == first.clock.frame_rate for one in self.streams)
            and (self.centred or all(one.mfcc.window <= first.window for one in self.streams))
        ):
            raise ValueError("the settings of the front end do not fit together")

    @classmethod
    def of(cls, settings: MfccSettings, **options: Any) -> Self:
        """The front end with the one analysis `settings`; `options` are its other attributes."""
        return cls(settings.rate, (MfccStream(settings),), **options)

    @property
    def width(self) -> int:
        """The number of values in a frame."""
        return sum(stream.width for stream in self.streams)

    @property
    def clock(self) -> Clock:
        """The times of the frames."""
        clock = self.streams[0].mfcc.clock
        return clock._replace(first_centre=0) if self.centred else clock

    @property
    def gain_columns(self) -> list[int]:
        """The columns that move with the recording's gain: each stream's C0, where it is kept."""
        starts = np.cumsum([0, *(stream.width for stream in self.streams)]).tolist()
        return [start for start, one in zip(starts, self.streams, strict=False) if one.keep_c0]

    def compute(self, audio: Audio) -> Features:
        """The features of `audio`, which is in memory and has any sample rate."""
        return self._of_blocks([audio])

    def read(self, segment: Segment, *, allow_silence: bool = False) -> Features:
        """The features of a `segment` of any length; see `FrontEnd.read`."""
        return self._of_blocks(segment_blocks(segment, allow_silence))

    def settings(self) -> dict[str, Any]:
        """All that the features depend on, as plain JSON values."""
        return {"kind": "cepstral", **asdict(self)}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        """The front end that gave these `settings`."""
        fields = {name: value for name, value in settings.items() if name != "kind"}
        fields["streams"] = tuple(
            MfccStream(**{**stream, "mfcc": MfccSettings(**stream["mfcc"])})
            for stream in fields["streams"]
        )
        return cls(**{**fields, "vad": EnergyVad(**fields["vad"])})

    def _of_blocks(self, blocks: Iterable[Audio]) -> Features:
        clock, found, left_over = self.clock, [], np.empty(0, np.float32)
        for block in resampled(blocks, self.rate, self.dither):
            samples = resample(Audio(block, self.rate), clock.rate).samples
            samples = np.concatenate([left_over, samples]) if len(left_over) else samples
            found.append(self._analyse(samples))
            left_over = samples[len(found[-1][0]) * clock.hop :]
        values, energy = map(np.concatenate, zip(*found, strict=True))
        return Features(values, energy, clock)

    def _analyse(self, samples: Array) -> tuple[Array, Array]:
        if self.centred and len(samples) < self.clock.hop:
            return np.empty((0, self.width), np.float32), np.empty(0, np.float32)
        if self.rms:
            power = np.square(samples).mean(dtype=np.float64)
            samples = samples * np.float32(self.rms / np.sqrt(power + 1e-30))
        cepstra = [self._cepstra(samples, stream.mfcc) for stream in self.streams]
        count = len(samples) // self.clock.hop if self.centred else len(cepstra[0])
        columns = []
        for stream, own in zip(self.streams, cepstra, strict=True):
            columns.append(own[:count, 0 if stream.keep_c0 else 1 :])
            if stream.deltas:
                columns.append(deltas(own[:count, : stream.deltas]))
        return np.hstack(columns), cepstra[self.energy_stream][:count, 0]

    def _cepstra(self, samples: Array, settings: MfccSettings) -> Array:
        """Begins with the frame whose centre is that of the first stream's frame 0."""
        first = self.streams[0].mfcc
        if self.centred:
            samples = np.pad(samples, round(settings.window * first.rate / 2), mode="reflect")
            return mfcc(Audio(samples, first.rate), settings)
        skipped = round((first.window - settings.window) / 2 / first.hop)
        return mfcc(Audio(samples, first.rate), settings)[skipped:]
