"""Numba decorators with the project's settings: prebuilt or cached on disk, and free of the GIL."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from phonokern.core.caches import redirect_library_caches
from phonokern.core.prebuilt import with_prebuilt
from phonokern.core.progress import log

redirect_library_caches()
numba.core.config.reload_config()

_Function = Callable[..., Any]
# No function is passed to another as a C pointer, and its wrapper would take time to compile.
_OPTIONS: Any = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> Any:
    """Compile a function with Numba when it is first called, unless that has been done before."""
    return with_prebuilt(numba.njit(**_OPTIONS)(function))


def vectorised(function: _Function) -> Any:
    """As `compiled`, but LLVM may reorder sums, and assumes that no value is NaN or infinite."""
    return with_prebuilt(numba.njit(fastmath=True, **_OPTIONS)(function))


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
