"""Runs a Whisper encoder on ONNX Runtime."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from phonokern.core.caches import cache_folder
from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.formats.model_file import read_model, write_model
from phonokern.frontend.encoder.checkpoint import weight_files
from phonokern.frontend.encoder.log_mel import HOP, RATE, log_mel
from phonokern.frontend.encoder.weights import checkpoint_folder

_KIND = "encoder graph 1"  # the number changes with the way that graphs are built
_PADDING = RATE // 2  # Whisper was trained on speech followed by silence
_PEAK = 1.5  # the log10 power of the loudest band in speech at a usual level


class WhisperEncoder:
    """The first layers of a Whisper encoder, ready to run. Threads may share it.

    Parameters
    ----------
    source, sha256 : str
        Where the weights come from, and their hash.
    layers : tuple of int
        The layers to give.
    quantised : bool
        Whether to multiply in 8-bit integers.
    """

    def __init__(self, source: str, sha256: str, layers: tuple[int, ...], quantised: bool) -> None:
        # ONNX Runtime reports its use to Microsoft unless told not to, before it starts. The call
        # covers a program that has started it already.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # utterances run side by side instead
        options.enable_mem_pattern = False  # no two inputs have the same length
        graph = _graph(source, sha256, layers, quantised)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._bands = self._session.get_inputs()[0].shape[1]

    def states(self, samples: Array) -> Array:
        """The (samples // 320, width) states of up to 29 s of `samples` at 16 kHz."""
        mel = log_mel(np.pad(samples, (0, _PADDING)), self._bands, _PEAK)
        return self.states_of_mel(mel)[: len(samples) // (2 * HOP)]

    def states_of_mel(self, mel: Array) -> Array:
        """The (frames / 2, width) states of a (bands, frames) log-mel spectrogram."""
        return np.asarray(self._session.run(None, {"mel": mel[None]})[0][0])


def _graph(source: str, sha256: str, layers: tuple[int, ...], quantised: bool) -> bytes:
    """Kept in the user's cache, so that later runs neither hash nor read the whole checkpoint."""
    name = "-".join([sha256[:32], *map(str, layers), "int8" if quantised else "float"])
    path = cache_folder() / f"{name}.{_KIND.replace(' ', '-')}"
    with suppress(FileError):  # absent or damaged: build it again
        return read_model(path, _KIND)[1]["graph"].tobytes()
    graph = _built(checkpoint_folder(source, sha256)[0], layers, quantised)
    with suppress(FileError):  # without a cache the next run is slower, no more
        write_model(path, _KIND, {}, {"graph": np.frombuffer(graph, np.uint8)})
    return graph


def _built(folder: Path, layers: tuple[int, ...], quantised: bool) -> bytes:
    from phonokern.frontend.encoder.whisper_graph import whisper_graph

    try:
        return whisper_graph(weight_files(folder), layers, quantised)
    except (SafetensorError, StopIteration, KeyError, TypeError) as error:
        raise FileError(folder, f"holds no Whisper weights that can be read: {error}") from None
