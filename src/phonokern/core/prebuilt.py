"""Machine code that was compiled when the package was built, so that no first run waits for it.

It is used only by the same Python, Numba and source, on a processor that has every instruction
it was built for. In any other case Numba compiles and caches as usual.
"""

import hashlib
import pickle
import sys
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.core import codegen, config
from numba.core.runtime import rtsys

FOLDER = Path(__file__).resolve().parents[1] / "_prebuilt"

_V3 = "avx,avx2,bmi,bmi2,cx16,f16c,fma,lzcnt,movbe,popcnt,sahf,sse3,sse4.1,sse4.2,ssse3,xsave"
# The standard levels of x86-64, so that one build serves many processors.
LEVELS = {"x86-64-v3": _V3, "x86-64-v4": f"{_V3},avx512bw,avx512cd,avx512dq,avx512f,avx512vl"}


@cache
def cpu_features() -> frozenset[str]:
    """Return the instruction sets that Numba compiles for, by LLVM's names, such as "avx2"."""
    chosen = config.CPU_FEATURES  # type: ignore[attr-defined]
    listed = codegen.get_host_cpu_features() if chosen is None else chosen
    return frozenset(name[1:] for name in listed.split(",") if name.startswith("+"))


def cpu_level() -> str | None:
    """Return the key of `LEVELS` whose code this processor runs, or None if there is none."""
    # Arrays are laid out for the widest vectors, so a lower level would not do.
    level = "x86-64-v4" if "avx512f" in cpu_features() else "x86-64-v3"
    return level if cpu_features() >= set(LEVELS[level].split(",")) else None


@cache
def target_name() -> str:
    """Return the name of the folder inside `FOLDER` that holds code for this process."""
    name = config.CPU_NAME or llvmlite.binding.get_host_cpu_name()  # type: ignore[attr-defined]
    processor = cpu_level() or (name, sorted(cpu_features()))
    versions = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), numba.__version__
    return _digest(processor, llvmlite.__version__, llvmlite.binding.get_process_triple(), versions)


class PrebuiltCache:
    """Stands in for the cache of one Numba function, and looks among prebuilt code first.

    Parameters
    ----------
    function : numba dispatcher
        The compiled function, with its own cache enabled.
    folder : Path
        The prebuilt code for this target, which need not exist.
    """

    def __init__(self, function: Any, folder: Path) -> None:
        self.function, self.usual, self.folder = function.py_func, function._cache, folder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.usual, name)

    def path(self, signature: Any) -> Path:
        """Return the file for a tuple of argument types, which need not exist."""
        source = _source_digest(self.function.__code__.co_filename)
        name = self.function.__module__, self.function.__qualname__
        return self.folder / _digest(name, source, [str(kind) for kind in signature])

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled code for a tuple of argument types, or None; Numba calls this."""
        # Numba would first load all that it needs to compile, which takes a third of a second.
        # Finished code needs only the runtime, as long as it hashes no strings.
        rtsys.initialize(context)
        if self.folder.is_dir() and (path := self.path(signature)).is_file():
            return self.usual._impl.rebuild(context, pickle.loads(path.read_bytes()))
        with self.usual._guard_against_spurious_io_errors():
            return self.usual._load_overload(signature, context)


def with_prebuilt(function: Any) -> Any:
    """Let a Numba function, which is returned, use prebuilt code if any suits this process."""
    if not config.DISABLE_JIT:  # type: ignore[attr-defined]
        function._cache = PrebuiltCache(function, FOLDER / target_name())
    return function


@cache
def _source_digest(path: str) -> str:
    return _digest(Path(path).read_bytes())


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
