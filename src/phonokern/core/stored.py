"""Helpers for objects that are stored as named arrays."""

import json
from typing import Any, TypeAlias

import numpy as np

from phonokern.core.types import Array

Arrays: TypeAlias = dict[str, Array]


def nested(**parts: Arrays) -> Arrays:
    """Several objects' arrays in one table, each under its own prefix."""
    return {f"{part}.{name}": a for part, arrays in parts.items() for name, a in arrays.items()}


def part(arrays: Arrays, prefix: str) -> Arrays:
    """The arrays that `nested` put under `prefix`."""
    start = prefix + "."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def json_array(value: object) -> Array:
    """Text and other plain values, as an array that can be stored beside the numbers."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def json_value(arrays: Arrays, name: str) -> Any:
    """What `json_array` stored under `name`, or ValueError."""
    return json.loads(checked(arrays, name, np.uint8, (None,)).tobytes())


def checked(
    arrays: Arrays,
    name: str,
    dtype: type,
    shape: tuple[int | None, ...],
    within: tuple[float, float] | None = None,
) -> Array:
    """The named array, or ValueError: compiled code indexes with it and checks nothing.

    None in `shape` is any length; `within` includes both ends.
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
