import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import phonokern

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's variables")

SCRIPT = """
import phonokern
from phonokern.evaluation.edits import align_tokens
align_tokens("ab", "b")
import matplotlib
from phonokern.core.caches import cache_folder
print(phonokern.__file__, cache_folder(), matplotlib.get_cachedir(), sep="\\n")
"""


def run_with_no_home(tmp_path, script, **variables):
    """A file stands in each folder's way, which stops even the superuser."""
    (tmp_path / "home").write_text("")
    variables |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return [Path(line) for line in done.stdout.splitlines()]


def test_a_read_only_install_with_no_home_keeps_its_caches_in_a_private_folder(tmp_path):
    skipped = shutil.ignore_patterns("__pycache__", "demo_corpus", "*.model")
    copy = tmp_path / "site/phonokern"
    shutil.copytree(Path(phonokern.__file__).parent, copy, ignore=skipped)
    for module in list(copy.rglob("__init__.py")):
        module.with_name("__pycache__").write_text("")
    package, cache, plots = run_with_no_home(tmp_path, SCRIPT, PYTHONPATH=str(copy.parent))
    assert (package.parent, cache) == (copy, tmp_path / f"phonokern-{os.getuid()}")
    assert cache.stat().st_mode & 0o777 == 0o700
    assert plots.parent == cache
    assert list(cache.rglob("*.nbi"))


def test_a_temporary_folder_that_others_can_write_to_is_not_used(tmp_path):
    (shared := tmp_path / f"phonokern-{os.getuid()}").mkdir()
    shared.chmod(0o777)
    script = "from phonokern.core.caches import cache_folder; print(cache_folder())"
    (cache,) = run_with_no_home(tmp_path, script, PYTHONPATH=os.pathsep.join(sys.path))
    assert (cache.parent, cache == shared, cache.exists()) == (tmp_path, False, False)
