"""Model files: safetensors arrays and one JSON document, under a checksum. Loading runs no code."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from phonokern.core.errors import FileError
from phonokern.core.output import check_output, write_output
from phonokern.core.types import Array, StrPath
from phonokern.formats.migrations import migrated
from phonokern.formats.text import file_size, unreadable

FORMAT_VERSION = 2

_KEY = "phonokern"
# The checksum opens the document, so that it can cover the rest as it was written.
_OPENING = '{{"checksum": "{}", '
_OPENING_LENGTH = len(_OPENING.format("0" * 64))
_KIND_IN_HEADER = re.compile(rb'"phonokern": ?"\{.*?\\"kind\\": \\"([^\\]*)', re.DOTALL)
_DAMAGED = "the model is truncated or damaged; copy or train it again"


def check_model_output(path: StrPath, kind: str | None = None) -> None:
    """Raise FileError unless a model can be written at `path`; only one of `kind` is replaced."""
    check_output(path, replaceable=lambda old: _is_model(old, kind))


def write_model(
    path: StrPath, kind: str, metadata: dict[str, Any], arrays: dict[str, Array]
) -> None:
    """Write a model file in the present format, whole or not at all.

    Parameters
    ----------
    path : str or path
        A file that is there already is replaced only if it is a model of the same kind.
    kind : str
        What it is a model of, such as "speech".
    metadata : dict
        Plain JSON values.
    arrays : dict of ndarray
        The numbers.
    """
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    body = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, "metadata": metadata})[1:]
    document = _OPENING.format(_checksum(body, arrays)) + body
    write_output(path, save(arrays, {_KEY: document}), replaceable=lambda old: _is_model(old, kind))


def read_model(path: StrPath, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Read and verify a model file, migrating it if it is of an earlier format.

    Parameters
    ----------
    path : str or path
        The file.
    kind : str
        What it must be a model of.

    Returns
    -------
    metadata : dict
    arrays : dict of ndarray
    """
    path = Path(path)
    file_size(path)
    try:
        with safe_open(path, framework="np") as file:
            document = (file.metadata() or {}).get(_KEY)
            if document is None:
                raise FileError(path, "is a safetensors file, but not a phonokern model")
            fields = json.loads(document)
            _check_version_and_kind(fields, kind, path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        intact = fields["checksum"] == _checksum(document[_OPENING_LENGTH:], arrays)
        metadata = fields["metadata"]
    except (SafetensorError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise FileError(
            path, _DAMAGED if model_kind(path) else "is not a phonokern model"
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None
    if not intact or not isinstance(metadata, dict):
        raise FileError(path, f"the checksum is wrong, so {_DAMAGED}")
    try:
        return migrated(fields["format_version"], kind, metadata, arrays)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise FileError(path, f"the model is inconsistent: {error!r}") from None


def model_kind(path: Path) -> str | None:
    """What the first bytes of `path` say that it is a model of; None for any other file."""
    try:
        with path.open("rb") as file:
            found = _KIND_IN_HEADER.search(file.read(512))
    except OSError as error:
        raise unreadable(path, error) from None
    return found[1].decode(errors="replace") if found else None


def _is_model(path: Path, kind: str | None) -> bool:
    found = model_kind(path)
    return found is not None and kind in (None, found)


def _check_version_and_kind(fields: dict[str, Any], kind: str, path: Path) -> None:
    if fields["format_version"] > FORMAT_VERSION:
        raise FileError(
            path,
            f"is a model of format {fields['format_version']}, newer than this phonokern reads "
            f"({FORMAT_VERSION}); upgrade phonokern",
        )
    if fields["kind"] != kind:
        raise FileError(path, f"is a model of kind {fields['kind']!r}, but {kind!r} is needed here")


def _checksum(body: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(body.encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
