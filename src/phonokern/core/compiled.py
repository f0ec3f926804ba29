"""Numba decorators with the project's settings: cached on disk, and free of the GIL."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from phonokern.core.caches import redirect_library_caches
from phonokern.core.progress import log

redirect_library_caches()
numba.core.config.reload_config()

_Decorator = Callable[[Callable[..., Any]], Any]

compiled: _Decorator = numba.njit(cache=True, nogil=True, error_model="numpy")

# Lets LLVM reorder sums so that loops vectorise. It assumes that no value is NaN or infinite.
vectorised: _Decorator = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)


class _Notice(event.Listener):
    """Explains the wait, once, when a function of ours is not in the cache."""

    told = False

    def on_start(self, compilation: Any) -> None:
        if not self.told and compilation.data["dispatcher"].__module__.startswith("phonokern."):
            self.told = True
            log.info("Compiling for this computer; later runs start at once")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
