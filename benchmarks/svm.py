"""The five machines beside their peers: python benchmarks/svm.py [WORD ...]

Words choose the works whose names hold them. On a processor with AVX-512, ours is also timed with
Numba limited to AVX2. The peers cannot be limited so.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from unittest import mock

import numpy as np
from common import row, table
from sklearn.datasets import make_friedman1
from sklearn.preprocessing import scale
from svm_timing import TEST_ROWS, VOWELS, best_wall_time, clusters, frames, libraries, small_classes

from phonokern.core import prebuilt


def split(X, y):
    return X[:-TEST_ROWS], y[:-TEST_ROWS], X[-TEST_ROWS:], y[-TEST_ROWS:]


def wide_frames():
    X, y, X_test, y_test = frames(4)
    return X[:15000], y[:15000], X_test, y_test


def vowel_frames():
    X, y, X_test, y_test = frames()
    return X, np.isin(y, VOWELS), X_test, np.isin(y_test, VOWELS)


def curve():
    return split(*map(scale, make_friedman1(12_000 + TEST_ROWS, 25, noise=1, random_state=0)))


def two_clusters():
    return split(*clusters(12_000, 25))


def many_classes():
    return split(*small_classes(400, 10))


WORKS = [
    ("35,915 x 39, 39 classes", "SVC", frames, {}),
    ("15,000 x 351, 39 classes", "SVC", wide_frames, {}),
    ("35,915 x 39, vowel or not", "SVC", vowel_frames, {}),
    ("400 classes of 10 rows", "SVC", many_classes, {}),
    ("400 classes, probabilities", "SVC", many_classes, {"probability": True}),
    ("SVR, 12,000 x 25", "SVR", curve, {}),
    ("NuSVR, 12,000 x 25", "NuSVR", curve, {}),
    ("NuSVC, 12,000 x 25", "NuSVC", two_clusters, {}),
    ("OneClassSVM, 12,000 x 25", "OneClassSVM", two_clusters, {}),
]


def measure(library, estimator, settings, X, y, X_test, y_test):
    """Seconds to fit and to predict; and the accuracy, R² or share of inliers, in per cent."""
    kind = partial(libraries(estimator)[library], **settings)
    some = slice(None) if library.startswith("phonokern") else slice(400)
    kind().fit(X[some], y[some]).predict(X_test[some])  # compiles, or loads libraries
    fit, machine = best_wall_time(kind().fit, X, y)
    predict, found = best_wall_time(machine.predict, X_test)
    if estimator.endswith("SVR"):
        return fit, predict, 100 * (1 - np.mean((found - y_test) ** 2) / y_test.var())
    return fit, predict, 100 * np.mean(found == (1 if estimator == "OneClassSVM" else y_test))


@cache
def avx2_process():
    features = ",".join(f"+{name}" for name in prebuilt.LEVELS["x86-64-v3"].split(","))
    with mock.patch.dict(os.environ, NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES=features):
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        assert pool.submit(prebuilt.cpu_level).result() == "x86-64-v3"
    return pool


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    words = parser.parse_args().words
    table("Work", "Library", "Fit s", "Ratio", "Predict s", "Ratio", "Score %")
    for work, estimator, make, settings in WORKS:
        if not any(word in work for word in words):
            continue
        arguments = estimator, settings, *make()
        for library in libraries(estimator):
            results = {library: measure(library, *arguments)}
            if library == "phonokern" and prebuilt.cpu_level() == "x86-64-v4":
                limited = avx2_process().submit(measure, library, *arguments)
                results["phonokern, AVX2"] = limited.result()
            for name, (fit, predict, score) in results.items():
                if name == "phonokern":
                    our_fit, our_predict = fit, predict
                times = f"{fit:.3g}", f"{fit / our_fit:.1f}", f"{predict:.3g}"
                row(work, name, *times, f"{predict / our_predict:.1f}", f"{score:.2f}")


if __name__ == "__main__":
    main()
