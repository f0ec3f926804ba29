"""Type aliases shared by all layers."""

from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seconds: TypeAlias = float
StrPath: TypeAlias = str | PathLike[str]
