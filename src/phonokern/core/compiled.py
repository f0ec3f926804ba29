"""Numba decorators with the project's settings: cached on disk, and free of the GIL."""

from collections.abc import Callable
from typing import Any

import numba

_Decorator = Callable[[Callable[..., Any]], Any]

compiled: _Decorator = numba.njit(cache=True, nogil=True, error_model="numpy")

# Lets LLVM reorder sums so that loops vectorise. It assumes that no value is NaN or infinite.
vectorised: _Decorator = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
