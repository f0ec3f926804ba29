"""Kernels as JSON, for model files. Only the package's own kernels are rebuilt: no code runs."""

import dataclasses
import json
from typing import Any

import numpy as np

from phonokern.svm.kernels import algebra, fisher, special
from phonokern.svm.kernels import base as kernels
from phonokern.svm.kernels.base import Kernel

_KINDS = {
    name: kind
    for module in (kernels, algebra, special, fisher)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, Kernel) and dataclasses.is_dataclass(kind)
}


def dump_kernel(kernel: Kernel) -> bytes:
    """Serialise a kernel.

    Parameters
    ----------
    kernel : Kernel
        The kernel.

    Returns
    -------
    bytes
        Its description in JSON.

    Raises
    ------
    ValueError
        If it holds a function, or a class from outside this package.
    """
    return json.dumps(kernel, default=_describe).encode()


def load_kernel(text: bytes) -> Kernel:
    """Rebuild a kernel without running any stored code.

    Parameters
    ----------
    text : bytes
        What `dump_kernel` gave.

    Returns
    -------
    Kernel
        The kernel.

    Raises
    ------
    ValueError
        If the text is damaged, or names an unknown kernel.
    """
    try:
        kernel = json.loads(text, object_hook=_rebuild)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"the stored kernel is damaged or unknown: {error}") from None
    if not isinstance(kernel, Kernel):
        raise ValueError("the stored kernel is damaged")
    return kernel


def _describe(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if _KINDS.get(type(value).__name__) is not type(value):
        raise ValueError(f"a kernel that holds {value!r} cannot be stored: files hold no code")
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {"kind": type(value).__name__, **fields}


def _rebuild(entry: dict[str, Any]) -> Any:
    if "array" in entry:
        return np.array(entry["array"], np.float64)
    kind = _KINDS[entry.pop("kind")]
    return kind(**{name: tuple(v) if isinstance(v, list) else v for name, v in entry.items()})
