"""Code that is compiled with the package is used where it is safe, and nowhere else."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from phonokern.core import prebuilt

ROOT = Path(__file__).parents[2]
CALL = """
import json, sys, numpy as np
from numba.core import event
from phonokern.core import prebuilt
prebuilt.FOLDER = prebuilt.Path(sys.argv[1])
from phonokern.core.fastmath import exp32
with event.install_recorder("numba:compile") as recorder:
    print(json.dumps([float(exp32(np.float32(1))), bool(recorder.buffer)]))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prebuilt")
    (folder / "list").write_text('core.fastmath.exp32 ["float32"]\ncore.fastmath.gone []\n')
    command = ROOT / "scripts/precompile.py", "build", folder, "--signatures", folder / "list"
    subprocess.run([sys.executable, *command], check=True)
    return folder


def has_to_compile(built, cache, **settings):
    settings = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | settings
    printed = subprocess.check_output([sys.executable, "-c", CALL, built], env=settings)
    value, compiled = json.loads(printed)
    assert value == pytest.approx(2.718282)
    return compiled


def test_a_first_call_needs_no_compiler(built, tmp_path):
    assert not has_to_compile(built, tmp_path)


def test_a_lesser_processor_compiles_for_itself(built, tmp_path):
    assert has_to_compile(built, tmp_path, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")


def test_edited_source_is_compiled_again(built, tmp_path):
    package = tmp_path / "src/phonokern"
    shutil.copytree(ROOT / "src/phonokern/core", package / "core")
    (package / "__init__.py").touch()
    with (package / "core/fastmath.py").open("a") as file:
        file.write("# edited\n")
    assert has_to_compile(built, tmp_path / "cache", PYTHONPATH=str(package.parent))


@pytest.mark.parametrize(
    ("level", "more", "fewer", "wanted"),
    [
        ("x86-64-v3", {"sha"}, set(), "x86-64-v3"),
        ("x86-64-v3", set(), {"fma"}, None),
        ("x86-64-v4", {"avx512vnni"}, set(), "x86-64-v4"),
        ("x86-64-v4", set(), {"avx512bw"}, None),
    ],
)
def test_a_level_needs_all_of_its_instructions(level, more, fewer, wanted, monkeypatch):
    features = set(prebuilt.LEVELS[level].split(",")) - fewer | more
    monkeypatch.setattr(prebuilt, "cpu_features", lambda: features)
    assert prebuilt.cpu_level() == wanted
