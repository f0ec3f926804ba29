"""What the SVM benchmarks share: the three libraries, a stopwatch and the speech frames."""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import sklearn.svm

import phonokern.svm

SHARED = Path(__file__).resolve().parents[2] / "shared"
VOWELS = ["aa", "ae", "ah", "aw", "ay", "eh", "er", "ey", "ih", "iy", "ow", "oy", "uh", "uw"]
_REPEAT_FOR = 2.0  # seconds


def libraries():
    """Each SVC by name, ours first. All keep their default tol=1e-3 and cache_size=200."""
    warnings.filterwarnings("ignore", category=FutureWarning)  # `probability`, in the peers
    found = {"phonokern": phonokern.svm.SVC, "scikit-learn": sklearn.svm.SVC}
    if find_spec("sklearnex"):
        import sklearnex.svm

        found["intelex"] = sklearnex.svm.SVC
    else:
        print("scikit-learn-intelex is not installed, and is left out.\n")
    return found


def timed(function, *arguments):
    """The best of up to three calls, or one call if it is slow; and the result."""
    times = []
    while len(times) < 3 and sum(times) < _REPEAT_FOR:
        started = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - started)
    return min(times), result


@cache
def frames(context=0):
    """X, y, X_test, y_test from the TIMIT sample."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.npz")
        subprocess.run(
            [sys.executable, "-B", SHARED / "tools/frames.py", path, str(context)], check=True
        )
        with np.load(path) as stored:
            return tuple(stored[name] for name in ("X", "y", "X_test", "y_test"))


def print_row(*cells, heading=False):
    print("|", " | ".join(cells), "|", flush=True)
    if heading:
        print("|---" * len(cells) + "|")
