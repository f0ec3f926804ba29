"""Builds the package with Hatchling, and puts compiled code in each wheel; see precompile.py.

An editable install gets none, as its source will change, and so needs no more than Hatchling.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from hatchling import build as _hatchling
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_ROOT = Path(__file__).resolve().parents[1]
_IS_WANTED = os.environ.get("PHONOKERN_PRECOMPILE") != "none"


def __getattr__(name):
    """Every other hook of a build backend is Hatchling's own."""
    return getattr(_hatchling, name)


def get_requires_for_build_wheel(config_settings=None):
    """Compiling imports the package, and so needs what it depends on."""
    project = tomllib.loads((_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    own = _hatchling.get_requires_for_build_wheel(config_settings)
    return own + project["dependencies"] if _IS_WANTED else own


class PrecompileHook(BuildHookInterface):
    """Adds the folder `phonokern/_prebuilt` to a wheel."""

    def initialize(self, version, build_data):
        """Compile into a temporary folder. The package works without it, so nothing is fatal."""
        if version == "editable" or not _IS_WANTED:
            return
        self.folder = tempfile.TemporaryDirectory()
        command = [sys.executable, _ROOT / "scripts" / "precompile.py", "build", self.folder.name]
        if subprocess.run(command).returncode:
            self.app.display_warning("What was not compiled now will be when it is first used.")
        build_data["force_include"][self.folder.name] = "phonokern/_prebuilt"

    def finalize(self, version, build_data, artifact_path):
        """Remove the temporary folder."""
        if hasattr(self, "folder"):
            self.folder.cleanup()
