"""The encoder front end: the states of a few layers of a pretrained encoder, every 20 ms."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, Protocol, Self

import numpy as np

from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import job_count, parallel_map, stop_if_cancelled
from phonokern.core.progress import log
from phonokern.core.types import Array, Seconds, StrPath
from phonokern.formats.records import Audio
from phonokern.frontend.base import Clock, Features, Segment
from phonokern.frontend.blocks import resampled, segment_blocks
from phonokern.frontend.encoder.checkpoint import (
    FAMILIES,
    WHISPER,
    read_architecture,
    require_torch,
)
from phonokern.frontend.encoder.log_mel import RATE
from phonokern.frontend.encoder.weights import (
    DEFAULT_ENCODER,
    EncoderUnavailableError,
    checkpoint_folder,
    source_of,
)

_HOP = 320
_DEPTHS = (3 / 6, 4 / 6, 5 / 6)  # of the layers that tell most about phones
_loading = threading.Lock()


class Encoder(Protocol):
    """A loaded encoder."""

    def states(self, samples: Array) -> Array:
        """The (samples // 320, width) states of up to 29 s of float32 `samples` at 16 kHz."""


@dataclass(frozen=True)
class EncoderFrontEnd:
    """A `FrontEnd` whose frames are an encoder's layers side by side, each layer-normalised.

    Its features do not change with the recording's gain.

    Attributes
    ----------
    family : str
        The architecture: "whisper", "wav2vec2" (which XLS-R and MMS are), "hubert" or "wavlm".
    source : str
        The Hugging Face repository or the folder that the weights came from.
    sha256 : str
        The hash of the weights, by which they are found again anywhere.
    layers : tuple of int
        In rising order. Layer n is the state after n transformer blocks.
    layer_width : int
        The values of one layer.
    rate : int
        Audio is first brought to this rate, which limits its band, and then to 16 kHz.
    quantised : bool
        Whether the encoder multiplies in 8-bit integers. Only Whisper can.
    window, context : float
        Long audio is encoded `window` seconds at a time, with `context` more on each side.
    """

    family: str
    source: str
    sha256: str
    layers: tuple[int, ...]
    layer_width: int
    rate: int = RATE
    quantised: bool = True
    window: Seconds = 12.0
    context: Seconds = 1.0

    def __post_init__(self) -> None:
        if not (
            self.family in FAMILIES
            and re.fullmatch(r"[0-9a-f]{64}", self.sha256)
            and self.layers
            and list(self.layers) == sorted(set(self.layers) & set(range(100)))
            and 1000 <= self.rate <= RATE
            and self.window >= 1
            and 0 <= self.context <= (29 - 1.5 * self.window) / 2
        ):
            raise ValueError("the settings of the encoder do not fit together")

    @classmethod
    def named(
        cls, name: StrPath = DEFAULT_ENCODER, layers: Sequence[int] | None = None, **options: Any
    ) -> Self:
        """Find an encoder, downloading it the first time.

        Parameters
        ----------
        name : str or path, default="whisper-base"
            A size of Whisper, "xls-r", "mms", "hubert", "wavlm", a Hugging Face repository, or a
            folder with config.json and the weights.
        layers : sequence of int, optional
            By default, three layers from the upper middle.
        **options
            Other attributes.

        Returns
        -------
        EncoderFrontEnd

        Raises
        ------
        EncoderUnavailableError
            If the weights are not on this computer and cannot be downloaded.
        """
        source = source_of(name)
        folder, sha256 = checkpoint_folder(source)
        family, depth, width = read_architecture(folder)
        layers = sorted(set(layers or (round(share * depth) for share in _DEPTHS)))
        if layers[0] < 0 or layers[-1] > depth:
            raise PhonokernError(f"the encoder {source} has the layers 0 to {depth}, not {layers}")
        options = {"quantised": family == WHISPER} | options
        return cls(family, source, sha256, tuple(layers), width, **options)

    @property
    def width(self) -> int:
        """The number of values in a frame."""
        return len(self.layers) * self.layer_width

    @property
    def clock(self) -> Clock:
        """The times of the frames: frame i covers 20 i to 20 (i + 1) ms."""
        return Clock(RATE, _HOP, _HOP / 2)

    def depth(self) -> int:
        """The number of layers that the whole encoder has."""
        return read_architecture(checkpoint_folder(self.source, self.sha256)[0])[1]

    def load(self) -> Encoder:
        """The encoder, loaded once in a process. Raises PhonokernError, with advice, if absent."""
        with _loading:
            return _encoder(self.family, self.source, self.sha256, self.layers, self.quantised)

    def compute(self, audio: Audio) -> Features:
        """The features of `audio`, which is in memory and has any sample rate."""
        return Features.joined(self.stream([audio]))

    def read(self, segment: Segment, *, allow_silence: bool = False) -> Features:
        """The features of a `segment`; see `FrontEnd.read`. An hour of them takes a gigabyte."""
        return Features.joined(self.stream(segment_blocks(segment, allow_silence)))

    def stream(self, blocks: Iterable[Audio]) -> Iterator[Features]:
        """Yield the features of consecutive `blocks` of audio, a window at a time."""
        narrowed = (Audio(block, self.rate) for block in resampled(blocks, self.rate))
        windows = self._windows(resampled(narrowed, RATE))
        while batch := list(islice(windows, 8 * job_count())):
            stop_if_cancelled()
            yield from (
                parallel_map(_encode, batch, self) if batch[1:] else [_encode(batch[0], self)]
            )

    def settings(self) -> dict[str, Any]:
        """All that the features depend on, as plain JSON values."""
        return {"kind": "encoder", **asdict(self)}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        """The front end that gave these `settings`."""
        fields = {name: value for name, value in settings.items() if name != "kind"}
        return cls(**{**fields, "layers": tuple(fields["layers"])})

    def _windows(self, blocks: Iterable[Array]) -> Iterator[tuple[Array, slice]]:
        """Samples to encode at once, and the frames of them to keep. The last may be longer."""
        size, context = (round(seconds * RATE / _HOP) for seconds in (self.window, self.context))
        waiting, lead = np.empty(0, np.float32), 0
        for block in blocks:
            waiting = np.concatenate([waiting, block])
            while len(waiting) > (lead + 1.5 * size + context) * _HOP:
                yield waiting[: (lead + size + context) * _HOP], slice(lead, lead + size)
                waiting, lead = waiting[(lead + size - context) * _HOP :], context
        yield waiting, slice(lead, None)


def chosen_encoder(name: StrPath | None) -> EncoderFrontEnd | None:
    """The encoder that `--encoder` names: None for "none", and the default if it can be had."""
    if name is not None:
        return None if str(name).lower() == "none" else EncoderFrontEnd.named(name)
    try:
        return EncoderFrontEnd.named()
    except EncoderUnavailableError as error:
        log.warning(
            f"training goes on without an encoder, and less accurately, as {error}. A recogniser "
            "or a classifier may then make twice the errors: train again when you can"
        )
        return None


def _encode(window: tuple[Array, slice], front_end: EncoderFrontEnd) -> Features:
    samples, kept = window
    frames = samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP)
    decibels = 10 * np.log10(frames.var(axis=1) + np.float32(1e-10))
    return Features(front_end.load().states(samples), decibels, front_end.clock)[kept]


@lru_cache(maxsize=2)
def _encoder(
    family: str, source: str, sha256: str, layers: tuple[int, ...], quantised: bool
) -> Encoder:
    if family != WHISPER:
        require_torch(family)
        from phonokern.frontend.encoder.wav2vec2 import Wav2Vec2Encoder

        return Wav2Vec2Encoder(checkpoint_folder(source, sha256)[0], layers)
    from phonokern.frontend.encoder.whisper import WhisperEncoder

    return WhisperEncoder(source, sha256, layers, quantised)
