"""Helpers for objects that are stored as named arrays."""

import json
from typing import Any, TypeAlias

import numpy as np

from phonokern.core.types import Array

Arrays: TypeAlias = dict[str, Array]


def nested(**parts: Arrays) -> Arrays:
    """Join the arrays of several objects in one table.

    Parameters
    ----------
    **parts : dict of str to ndarray
        Each object's arrays. The keyword becomes their prefix.

    Returns
    -------
    dict of str to ndarray
        All arrays, named ``prefix.name``.
    """
    return {f"{part}.{name}": a for part, arrays in parts.items() for name, a in arrays.items()}


def part(arrays: Arrays, prefix: str) -> Arrays:
    """Take the arrays of one object out of a table that `nested` made.

    Parameters
    ----------
    arrays : dict of str to ndarray
        The stored arrays, by name.
    prefix : str
        The keyword that `nested` was given.

    Returns
    -------
    dict of str to ndarray
        That object's arrays, without the prefix.
    """
    start = prefix + "."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def json_array(value: object) -> Array:
    """Encode text or other plain values as an array, to store beside the numbers.

    Parameters
    ----------
    value : object
        Anything that JSON can hold.

    Returns
    -------
    uint8 ndarray of shape (n_bytes,)
        The JSON text.
    """
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def json_value(arrays: Arrays, name: str) -> Any:
    """Decode what `json_array` encoded.

    Parameters
    ----------
    arrays : dict of str to ndarray
        The stored arrays, by name.
    name : str
        The name of the array.

    Returns
    -------
    object
        The value.

    Raises
    ------
    ValueError
        If the array is missing or holds no JSON.
    """
    return json.loads(checked(arrays, name, np.uint8, (None,)).tobytes())


def checked(
    arrays: Arrays,
    name: str,
    dtype: type,
    shape: tuple[int | None, ...],
    within: tuple[float, float] | None = None,
) -> Array:
    """Fetch a stored array and validate it, as compiled code checks no index.

    Parameters
    ----------
    arrays : dict of str to ndarray
        The stored arrays, by name.
    name : str
        The name of the array.
    dtype : type
        The type that it must have.
    shape : tuple of int or None
        The shape that it must have. None stands for any length.
    within : (float, float), optional
        The lowest and highest value allowed. Values must be finite in any case.

    Returns
    -------
    ndarray
        The array, C-contiguous, aligned and writable.

    Raises
    ------
    ValueError
        If it is missing, or has another type, shape or range.
    """
    array = arrays.get(name)
    if array is None:
        raise ValueError(f"the array {name!r} is missing")
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"the array {name!r} has type {array.dtype} and shape {array.shape}")
    low, high = within or (-np.inf, np.inf)
    if not (np.isfinite(array) & (low <= array) & (array <= high)).all():
        raise ValueError(f"the array {name!r} holds values out of range")
    return np.require(array, requirements=["C", "A", "W"])


def json_strings(arrays: Arrays, name: str) -> list[str]:
    """The list of texts that `json_array` stored in `arrays` under `name`, or ValueError."""
    values = json_value(arrays, name)
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ValueError(f"the array {name!r} is not a list of texts")
    return values
