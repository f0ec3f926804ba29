"""The first runs after installing: python benchmarks/first_run.py

It installs this clone's last commit from a git URL in a new environment, and gives each run an
empty cache of compiled code.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from common import row, table, time_command

FIT = (
    "from sklearn.datasets import load_digits; from {}.svm import SVC; "
    "X, y = load_digits(return_X_y=True); SVC().fit(X, y).predict(X)"
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, help="an environment that has it installed already")
    python = parser.parse_args().python
    table("First run, whole process", "Seconds", "Functions compiled")
    with tempfile.TemporaryDirectory() as folder:
        settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        if python is None:
            time_command(sys.executable, "-m", "venv", Path(folder, "venv"))
            python, clone = Path(folder, "venv/bin/python"), Path(__file__).resolve().parents[1]
            url = f"git+{clone.as_uri()}"
            seconds = time_command(python, "-m", "pip", "install", url, env=settings)["wall"]
            row("`pip install`", f"{seconds:.0f}", "")
        for number, (name, *arguments) in enumerate(
            [
                ("The digits, scikit-learn", "-c", FIT.format("sklearn")),
                ("The digits, phonokern", "-c", FIT.format("phonokern")),
                ("`phonokern demo`", "-m", "phonokern", "demo", Path(folder, "demo")),
            ]
        ):
            cache = Path(folder, f"cache{number}")
            own = settings | {"NUMBA_CACHE_DIR": str(cache)}
            seconds = time_command(python, *arguments, env=own)["wall"]
            row(name, f"{seconds:.2f}", len(list(cache.rglob("*.nbc"))))


if __name__ == "__main__":
    main()
