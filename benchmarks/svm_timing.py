"""What the SVM benchmarks share: the three libraries, the timing rule and the speech frames."""

import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import sklearn.svm
from common import SHARED, WALL, time_call
from sklearn import datasets
from sklearn.preprocessing import scale

import phonokern.svm

TEST_ROWS = 2000
VOWELS = ["aa", "ae", "ah", "aw", "ay", "eh", "er", "ey", "ih", "iy", "ow", "oy", "uh", "uw"]

# Wall time: the best of three calls, or of fewer once they have taken 2 s.
best_wall_time = partial(time_call, clock=WALL, repeats=3, budget=2.0)


@cache
def libraries(estimator="SVC"):
    """Each library's class of this name, ours first. All default to tol=1e-3 and cache_size=200."""
    warnings.filterwarnings("ignore", category=FutureWarning)  # `probability`, in the peers
    found = {"phonokern": phonokern.svm, "scikit-learn": sklearn.svm}
    if find_spec("sklearnex"):
        found["intelex"] = import_module("sklearnex.svm")
    else:
        print("scikit-learn-intelex is not installed, and is left out.\n")
    return {name: getattr(own, estimator) for name, own in found.items() if hasattr(own, estimator)}


def clusters(rows, features, classes=2, flip_y=0.02, weights=None):
    informative = min(features, 20)
    X, y = datasets.make_classification(
        rows + TEST_ROWS,
        features,
        n_informative=informative,
        n_redundant=min(features - informative, features // 4),
        n_classes=classes,
        flip_y=flip_y,
        weights=weights,
        random_state=0,
    )
    return scale(X), y


def small_classes(classes, each):
    """Gaussian classes in 20 dimensions, with so many training rows each."""
    rng = np.random.default_rng(0)
    y = np.r_[np.repeat(np.arange(classes), each), rng.integers(classes, size=TEST_ROWS)]
    return rng.normal(size=(classes, 20))[y] + rng.normal(size=(len(y), 20)), y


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
