"""Compiles the package's Numba functions ahead of time, for the types in signatures.txt.

    python scripts/precompile.py build FOLDER   what building a wheel runs
    python scripts/precompile.py record         add the types that this clone has compiled so far

PHONOKERN_PRECOMPILE may list levels of x86-64 to build for, such as "x86-64-v3,x86-64-v4". By
default it is this processor's.
"""

import argparse
import importlib
import inspect
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

import joblib
import numba
import numpy as np
from numba import types
from numba.core import serialize
from numba.core.dispatcher import Dispatcher
from numba.np.numpy_support import as_dtype

import phonokern
from phonokern.core import prebuilt

SIGNATURES = Path(__file__).with_name("signatures.txt")
MOST_WORKERS = 8  # each takes about 400 MB


def encoded(kind):
    """A Numba type as JSON. Raises TypeError for one that only compiled callers pass."""
    if isinstance(kind, types.Literal):
        raise TypeError(kind)
    if isinstance(kind, types.Number | types.Boolean | types.NoneType):
        return "boolean" if kind == types.boolean else kind.name
    if isinstance(kind, types.Record):
        fields = as_dtype(kind).fields
        return {"record": {name: fields[name][0].name for name in fields}, "aligned": kind.aligned}
    if isinstance(kind, types.Array) and (kind.aligned or isinstance(kind.dtype, types.Record)):
        element, shape = (
            encoded(kind.dtype),
            f"{kind.ndim}{kind.layout}{'' if kind.mutable else 'r'}",
        )
        return f"{element}[{shape}]" if isinstance(element, str) else element | {"shape": shape}
    if isinstance(kind, types.BaseNamedTuple):
        name = f"{kind.instance_class.__module__}:{kind.instance_class.__qualname__}"
        return {"class": name, "fields": [encoded(part) for part in kind]}
    if isinstance(kind, types.BaseTuple):
        return [encoded(part) for part in kind]
    raise TypeError(kind)


def decoded(text):
    """The Numba type that `encoded` described."""
    if isinstance(text, list):
        return types.BaseTuple.from_types([decoded(part) for part in text])
    if isinstance(text, dict) and "class" in text:
        parts = [decoded(part) for part in text["fields"]]
        return types.BaseTuple.from_types(parts, pkgutil.resolve_name(text["class"]))
    if isinstance(text, dict):
        element = numba.from_dtype(np.dtype(list(text["record"].items()), align=text["aligned"]))
        shape = text.get("shape")
    else:
        name, _, shape = text.rstrip("]").partition("[")
        element = getattr(types, name)
    return types.Array(element, int(shape[0]), shape[1], "r" in shape) if shape else element


def compiled_functions():
    """Every compiled function of the package, by its module and name."""
    root, found = Path(phonokern.__file__).parent, {}
    for path in sorted(root.rglob("*.py")):
        if "phonokern.core.compiled" in path.read_text("utf-8"):
            name = ".".join(path.relative_to(root).with_suffix("").parts)
            module = importlib.import_module(f"phonokern.{name}")
            for key, value in vars(module).items():
                if isinstance(value, Dispatcher) and value.__module__ == module.__name__:
                    found[f"{name}.{key}"] = value
    return found


def listed(path, functions):
    """The lines of a file of signatures that still fit a function, as (name, types as JSON)."""
    lines = (line.split(" ", 1) for line in path.read_text("utf-8").splitlines())
    return [
        (name, text)
        for name, text in lines
        if name in functions
        and len(json.loads(text)) == len(inspect.signature(functions[name].py_func).parameters)
    ]


def record(path):
    """Add the signatures in Numba's cache to the file, and drop those of functions that went."""
    functions = compiled_functions()
    lines = set(listed(path, functions)) if path.exists() else set()
    for name, function in functions.items():
        for signature, *_ in function._cache._cache_file._load_index():
            try:
                lines.add((name, json.dumps([encoded(kind) for kind in signature])))
            except TypeError:
                continue
    path.write_text("".join(f"{name} {text}\n" for name, text in sorted(lines)), "utf-8")
    print(f"{len(lines)} signatures; none for", *sorted(functions.keys() - dict(lines).keys()))


class BuildingCache(prebuilt.PrebuiltCache):
    """Saves among the prebuilt code, where the other workers find it too."""

    def save_overload(self, signature, result):
        """Write one file, whole or not at all."""
        if self.usual._impl.check_cachable(result):
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                file.write(serialize.dumps(self.usual._impl.reduce(result)))
            Path(file.name).chmod(0o644)
            Path(file.name).replace(self.path(signature))


def work(folder, claims, path):
    """Compile each module that no other worker has claimed. Return whether all went well."""
    functions, by_module, is_whole = compiled_functions(), {}, True
    (folder := folder / prebuilt.target_name()).mkdir(parents=True, exist_ok=True)
    for function in functions.values():
        function._cache = BuildingCache(function, folder)
    for name, text in listed(path, functions):
        by_module.setdefault(functions[name].__module__, []).append((name, text))
    for module, lines in reversed(by_module.items()):  # the slowest, those of svm, come first
        try:
            (claims / module).mkdir()
        except FileExistsError:
            continue
        for name, text in lines:
            try:
                functions[name].compile(tuple(map(decoded, json.loads(text))))
            except Exception as error:  # a stale line must not cost the others
                print(f"Skipped {name} {text}: {type(error).__name__}", file=sys.stderr)
                is_whole = False
    return is_whole


def build(folder, path):
    """Run a worker on each core, for each level in turn. Return whether all went well."""
    chosen, is_whole = os.environ.get("PHONOKERN_PRECOMPILE"), True
    for level in chosen.split(",") if chosen else [prebuilt.cpu_level()]:
        with tempfile.TemporaryDirectory() as scratch:
            settings = {"NUMBA_CACHE_DIR": scratch}
            if level:
                features = ",".join(f"+{name}" for name in prebuilt.LEVELS[level].split(","))
                settings["NUMBA_CPU_NAME"] = level
                settings["NUMBA_CPU_FEATURES"] = f"{features},-prefer-256-bit"
            command = [sys.executable, __file__, "work", folder, scratch, "--signatures", path]
            workers = [
                subprocess.Popen(command, env=os.environ | settings)
                for _ in range(min(joblib.cpu_count(), MOST_WORKERS))
            ]
            is_whole &= not sum(abs(worker.wait()) for worker in workers)
    return is_whole


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["build", "record", "work"])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--signatures", type=Path, default=SIGNATURES)
    options = parser.parse_args()
    action = {"build": build, "record": record, "work": work}[options.action]
    sys.exit(action(*options.folders, options.signatures) is False)


if __name__ == "__main__":
    main()
