"""Finds an encoder's weights, in a folder or on Hugging Face, and checks them. None is code."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from phonokern.core.caches import cache_folder, is_writable
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.progress import log
from phonokern.frontend.encoder.checkpoint import (
    CONFIG_NAME,
    digest,
    is_index,
    read_architecture,
    shard_names,
    weight_files,
    weight_names,
)

DEFAULT_ENCODER = "whisper-base"
FOLDER_VARIABLE = "PHONOKERN_ENCODER_DIR"
_SHORT_NAMES = {
    "xls-r": "facebook/wav2vec2-xls-r-300m",
    "mms": "facebook/mms-300m",
    "hubert": "facebook/hubert-base-ls960",
    "wavlm": "microsoft/wavlm-base-plus",
}
_TIMEOUT_SECONDS = 10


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
    name = _SHORT_NAMES.get(str(name).lower(), str(name))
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
        It holds config.json and the weights.
    sha256 : str
        Of the weights.
    """
    release = RELEASES.get(source)
    sha256 = sha256 or (release.sha256 if release else None)
    if sha256 and (given := os.environ.get(FOLDER_VARIABLE)):
        if digest(weight_files(Path(given))) == sha256:
            return Path(given), sha256
        log.warning(f"{FOLDER_VARIABLE} is {given}, which does not hold the weights of {source}")
    advice = _advice(source, sha256)
    revision = release.revision if release else "main"
    folder = _from_hub(source, revision, advice) if _is_repository(source) else Path(source)
    if not (files := weight_files(folder)):
        cause = f"{folder} lacks {CONFIG_NAME} or the weights, such as model.safetensors"
        raise EncoderUnavailableError(f"{cause}. {advice}" if sha256 else cause)
    if (found := digest(files)) != (sha256 or found):
        cause = f"has the SHA-256 {found}, but {sha256} is needed; delete it and fetch it again"
        raise FileError(files[0].resolve(), cause)
    return folder, found


def _is_repository(source: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source))


def _from_hub(repository: str, revision: str, advice: str) -> Path:
    from huggingface_hub import constants, try_to_load_from_cache

    caches = [Path(constants.HF_HUB_CACHE)]
    if not is_writable(caches[0]):
        caches.append(cache_folder() / "huggingface")
        os.environ.setdefault("HF_XET_CACHE", str(caches[-1] / "xet"))
    for cache in caches:
        with suppress(OSError):  # a home that cannot even be read
            config = try_to_load_from_cache(repository, CONFIG_NAME, cache, revision)
            if isinstance(config, str) and weight_files(Path(config).parent):
                return Path(config).parent
    try:
        return _downloaded(repository, revision, caches[-1])
    except PhonokernError:
        raise
    except Exception as error:  # the hub and its HTTP client raise many unrelated kinds
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise EncoderUnavailableError(
            f"the encoder {repository} could not be downloaded ({cause}). {advice}"
        ) from None


def _downloaded(repository: str, revision: str, cache: Path) -> Path:
    from huggingface_hub import get_hf_file_metadata, get_token, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    token: bool | None = None  # the hub's own choice
    try:
        get_token()
    except OSError:  # the home is unreadable, and only private models need a token
        token = False

    def size(name: str) -> int:
        url = hf_hub_url(repository, name, revision=revision)
        return get_hf_file_metadata(url, token=token, timeout=_TIMEOUT_SECONDS).size or 0

    def fetch(name: str) -> Path:
        path = hf_hub_download(repository, name, revision=revision, cache_dir=cache, token=token)
        return Path(path)

    size(CONFIG_NAME)  # one quick request: a download retries for long when there is no network
    folder = fetch(CONFIG_NAME).parent
    # A model that cannot run here is refused before its weights are fetched.
    for name in weight_names(read_architecture(folder).family):
        with suppress(EntryNotFoundError):
            names = shard_names(fetch(name)) if is_index(name) else [name]
            megabytes = sum(map(size, names)) / 1e6
            log.info(f"Downloading the encoder {repository} ({megabytes:,.0f} MB), once")
            for one in names:
                fetch(one)
            break
    return folder


def _advice(source: str, sha256: str | None) -> str:
    place = f"https://huggingface.co/{source}" if _is_repository(source) else "its first place"
    weights = "model.safetensors" if source in RELEASES else "the weights"
    use = f"set the environment variable {FOLDER_VARIABLE} to" if sha256 else "give --encoder"
    return (
        f"For a computer that is never online, copy {weights} and {CONFIG_NAME} from {place} "
        f"into one folder, and {use} that folder"
    )
