"""Finds an encoder's weights, in a folder or on Hugging Face, and checks them. None is code."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.progress import log

DEFAULT_ENCODER = "whisper-base"
FOLDER_VARIABLE = "PHONOKERN_ENCODER_DIR"
WEIGHTS_NAME, CONFIG_NAME = "model.safetensors", "config.json"


class Release(NamedTuple):
    """One version of a model on Hugging Face.

    Attributes
    ----------
    revision : str
        The commit.
    sha256 : str
        Of its weights.
    """

    revision: str
    sha256: str


RELEASES = {
    "openai/whisper-tiny": Release(
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    ),
    "openai/whisper-base": Release(
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
    ),
    "openai/whisper-small": Release(
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
    ),
    "openai/whisper-medium": Release(
        "abdf7c39ab9d0397620ccaea8974cc764cd0953e",
        "62f73550fa6db24b0c6f6c5962bd0dae80fa644e93cde9cd9c3792971b47fd28",
    ),
    "openai/whisper-large-v3-turbo": Release(
        "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
        "542566a422ae4f3fd23f1ba11add198fca01bbf82e66e6a2857b3f608b1eb9d1",
    ),
}


class EncoderUnavailableError(PhonokernError):
    """The weights are not on this computer and could not be downloaded."""


def source_of(name: str | os.PathLike[str]) -> str:
    """The absolute folder, or else the Hugging Face repository, that the user's `name` means."""
    if Path(name).is_dir():
        return str(Path(name).absolute())
    name = str(name)
    if re.fullmatch(r"(whisper-)?(tiny|base|small|medium|large|turbo)[\w.-]*", name):
        size = name.removeprefix("whisper-")
        return "openai/whisper-" + ("large-v3-turbo" if size == "turbo" else size)
    if not _is_repository(name):
        raise PhonokernError(
            f"the encoder {name!r} is neither a folder nor a model's name, such as whisper-small "
            "or facebook/wav2vec2-xls-r-300m"
        )
    return name


def checkpoint_folder(source: str, sha256: str | None = None) -> tuple[Path, str]:
    """Find the weights and their configuration, downloading them if need be.

    Parameters
    ----------
    source : str
        A folder or a Hugging Face repository, as `source_of` gives it.
    sha256 : str, optional
        What the weights must hash to. By default that of the known release, if there is one.

    Returns
    -------
    folder : Path
        It holds model.safetensors and config.json.
    sha256 : str
        Of the weights.
    """
    release = RELEASES.get(source)
    sha256 = sha256 or (release.sha256 if release else None)
    if sha256 and (given := os.environ.get(FOLDER_VARIABLE)):
        copy = Path(given, WEIGHTS_NAME)
        if copy.is_file() and _digest(copy) == sha256:
            return copy.parent, sha256
        log.warning(f"{FOLDER_VARIABLE} is {given}, which does not hold the weights of {source}")
    folder = _downloaded(source, release) if _is_repository(source) else Path(source)
    for name in (WEIGHTS_NAME, CONFIG_NAME):
        if not (folder / name).is_file():
            raise EncoderUnavailableError(f"{folder / name} is missing. {_advice(source)}")
    found = _digest(folder / WEIGHTS_NAME)
    if sha256 not in (None, found):
        cause = f"has the SHA-256 {found}, but {sha256} is needed; delete it and fetch it again"
        raise FileError((folder / WEIGHTS_NAME).resolve(), cause)
    return folder, found


def read_config(folder: Path) -> dict[str, Any]:
    """The config.json in `folder`."""
    try:
        return dict(json.loads((folder / CONFIG_NAME).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise FileError(folder / CONFIG_NAME, f"cannot be read: {error}") from None


def _is_repository(source: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source))


def _downloaded(repository: str, release: Release | None) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub import try_to_load_from_cache as cached

    names, revision = (CONFIG_NAME, WEIGHTS_NAME), release.revision if release else None
    paths = [cached(repository, name, revision=revision) for name in names]
    if all(isinstance(path, str) for path in paths):
        return Path(str(paths[-1])).parent
    try:
        # One quick request first: a download retries for a long time when there is no network.
        url = hf_hub_url(repository, WEIGHTS_NAME, revision=revision)
        megabytes = (get_hf_file_metadata(url, timeout=10).size or 0) / 1e6
        log.info(f"Downloading the encoder {repository} ({megabytes:,.0f} MB), once")
        files = [hf_hub_download(repository, name, revision=revision) for name in names]
    except Exception as error:  # the hub and its HTTP client raise many unrelated kinds
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise EncoderUnavailableError(
            f"the encoder {repository} could not be downloaded ({cause}). {_advice(repository)}"
        ) from None
    return Path(files[-1]).parent


def _advice(source: str) -> str:
    place = f"https://huggingface.co/{source}" if _is_repository(source) else "its first place"
    return (
        f"For a computer that is never online, copy {WEIGHTS_NAME} and {CONFIG_NAME} from {place} "
        f"into one folder, and set the environment variable {FOLDER_VARIABLE} to that folder"
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
