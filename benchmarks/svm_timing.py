"""What the SVM benchmarks share: the three libraries, the timing rule and the speech frames."""

import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import sklearn.svm
from common import SHARED, WALL, time_call

import phonokern.svm

VOWELS = ["aa", "ae", "ah", "aw", "ay", "eh", "er", "ey", "ih", "iy", "ow", "oy", "uh", "uw"]

# Wall time: the best of three calls, or of fewer once they have taken 2 s.
best_wall_time = partial(time_call, clock=WALL, repeats=3, budget=2.0)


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
