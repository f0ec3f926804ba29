"""A folder in which transformers saved a model: its configuration and its files of weights."""

import hashlib
import json
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from phonokern.core.errors import FileError, PhonokernError

CONFIG_NAME = "config.json"
INDEX_SUFFIX = ".index.json"  # of a file that lists the shards of large weights
WHISPER = "whisper"
# By the `model_type` of config.json. XLS-R and MMS are of the type wav2vec2.
FAMILIES = (WHISPER, "wav2vec2", "hubert", "wavlm")
_WAV2VEC2_SIZES = "num_hidden_layers", "hidden_size"


class Architecture(NamedTuple):
    """What config.json says of an encoder.

    Attributes
    ----------
    family : str
        One of `FAMILIES`.
    depth : int
        The number of transformer blocks.
    width : int
        The values in the state of one frame.
    """

    family: str
    depth: int
    width: int


def read_architecture(folder: Path) -> Architecture:
    """The kind and size of the encoder in `folder`. Raises PhonokernError if it cannot run here."""
    path = folder / CONFIG_NAME
    config = read_json(path)
    if (family := config.get("model_type")) not in FAMILIES:
        cause = f"describes a model of type {family!r}; the encoders are {', '.join(FAMILIES)}"
        raise FileError(path, cause)
    if family != WHISPER:
        require_torch(family)
    keys = ("encoder_layers", "d_model") if family == WHISPER else _WAV2VEC2_SIZES
    if not all(isinstance(config.get(key), int) and config[key] > 0 for key in keys):
        raise FileError(path, f"must give {' and '.join(keys)} as whole numbers")
    return Architecture(family, *(config[key] for key in keys))


def require_torch(family: str) -> None:
    """Raise PhonokernError, naming the encoder's `family`, unless its libraries are installed."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise PhonokernError(
            f"a {family} encoder needs torch and transformers; in phonokern's folder, run: "
            'pip install ".[wav2vec2]"'
        )


def weight_names(family: str) -> list[str]:
    """The names that a `family`'s weights or their index may have, the best first."""
    names = ["model.safetensors"] + ([] if family == WHISPER else ["pytorch_model.bin"])
    return [name + suffix for name in names for suffix in ("", INDEX_SUFFIX)]


def weight_files(folder: Path) -> list[Path]:
    """The files of weights in `folder`, in order. Empty if any of them or config.json is gone."""
    if not (folder / CONFIG_NAME).is_file():
        return []
    for name in weight_names(read_architecture(folder).family):
        if (path := folder / name).is_file():
            files = [folder / shard for shard in shard_names(path)] if is_index(name) else [path]
            if all(file.is_file() for file in files):
                return files
    return []


def is_index(name: str) -> bool:
    """Whether the file of this `name` lists shards, rather than holding weights."""
    return name.endswith(INDEX_SUFFIX)


def shard_names(index: Path) -> list[str]:
    """The names of the files that `index` lists, sorted. They lie beside it."""
    listed = read_json(index).get("weight_map")
    names = sorted(set(map(str, listed.values()))) if isinstance(listed, dict) else []
    if not names or any(Path(name).name != name for name in names):
        raise FileError(index, "does not list files of weights in its own folder")
    return names


def digest(files: Iterable[Path]) -> str:
    """The SHA-256 of the `files`, one after another."""
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()


def read_json(path: Path) -> dict[str, Any]:
    """The JSON object in the file at `path`."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise FileError(path, f"cannot be read: {error}") from None
