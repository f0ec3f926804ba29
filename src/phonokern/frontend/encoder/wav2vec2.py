"""Runs an encoder of the wav2vec2 family on torch, on a GPU if there is one.

transformers supplies only the architecture. Its `from_pretrained` obeys settings in a model's
files that fetch and run code, so the configuration and the weights are read here instead.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file

from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.frontend.encoder.checkpoint import CONFIG_NAME, read_json, weight_files

_MODELS = {"wav2vec2": "Wav2Vec2Model", "hubert": "HubertModel", "wavlm": "WavLMModel"}
_HOP, _RECEPTIVE_FIELD = 320, 400  # in samples
_SAFE_TORCH = "2.6"  # before it, `weights_only` could be made to run code (CVE-2025-32434)


class Wav2Vec2Encoder:
    """The first layers of wav2vec2, XLS-R, MMS, HuBERT or WavLM. Threads may share it.

    Parameters
    ----------
    folder : Path
        It holds config.json and the weights.
    layers : tuple of int
        The layers to give, in rising order.
    """

    def __init__(self, folder: Path, layers: tuple[int, ...]) -> None:
        model = _without_weights(folder / CONFIG_NAME, max(layers[-1], 1))
        weights = {
            name.removeprefix(f"{model.base_model_prefix}."): tensor
            for path in weight_files(folder)
            for name, tensor in _tensors(path).items()
        }
        try:
            missing = model.load_state_dict(weights, strict=False, assign=True).missing_keys
        except RuntimeError:
            raise FileError(folder, f"holds weights that do not fit its {CONFIG_NAME}") from None
        if missing:
            raise FileError(folder, f"holds weights that lack {missing[0]}")
        self._layers, self._device = layers, _device()
        self._model = model.to(self._device, torch.float32).eval()
        torch.set_num_threads(1)  # utterances run side by side instead

    def states(self, samples: Array) -> Array:
        """The (samples // 320, width) states of up to 29 s of `samples` at 16 kHz."""
        if len(samples) < _HOP:
            return np.empty((0, len(self._layers) * self._model.config.hidden_size), np.float32)
        standard = (samples - samples.mean()) / (samples.std() + np.float32(1e-9))
        # The padding centres frame i on the samples from 320 i to 320 (i + 1).
        padded = torch.from_numpy(np.pad(standard, (_RECEPTIVE_FIELD - _HOP) // 2))
        with torch.inference_mode():
            output = self._model(padded[None].to(self._device), output_hidden_states=True)
            taps = torch.stack([output.hidden_states[layer][0] for layer in self._layers], dim=1)
            normalised = torch.nn.functional.layer_norm(taps, taps.shape[2:])
            return np.asarray(normalised.flatten(1).cpu().numpy())


def _without_weights(path: Path, depth: int) -> Any:
    """The model of the configuration at `path`, cut off after `depth` blocks."""
    given = read_json(path)
    kind = getattr(transformers, _MODELS[given["model_type"]])
    sizes = kind.config_class().to_dict().keys() - transformers.PretrainedConfig().to_dict().keys()
    settings = {name: given[name] for name in sizes & given.keys()}
    settings |= {"num_hidden_layers": depth, "add_adapter": False}
    settings |= {"mask_time_prob": 0.0, "mask_feature_prob": 0.0}  # these serve only training
    try:
        config = kind.config_class(**settings)
        with torch.device("meta"):
            model = kind(config)
    except Exception as error:  # transformers checks settings with errors of many kinds
        raise FileError(path, f"is not a configuration that can be used: {error}") from None
    hops = np.cumprod([1, *config.conv_stride])
    if (hops[-1], 1 + hops[:-1] @ np.subtract(config.conv_kernel, 1)) != (_HOP, _RECEPTIVE_FIELD):
        raise FileError(path, "describes an encoder whose frames are not 25 ms long, every 20 ms")
    if config.do_stable_layer_norm:  # this norm belongs after the blocks that are cut off
        model.encoder.layer_norm = torch.nn.Identity()
    return model


def _tensors(path: Path) -> dict[str, Any]:
    try:
        if path.suffix == ".safetensors":
            return dict(load_file(path))
        if torch.__version__ < _SAFE_TORCH:  # torch compares these as versions
            raise FileError(path, f"can be read safely only by torch {_SAFE_TORCH} or later")
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, TypeError, OSError):
        raise FileError(path, "is damaged, or holds something other than weights") from None


def _device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
