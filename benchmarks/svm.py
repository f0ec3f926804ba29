"""SVC on speech frames, beside scikit-learn and scikit-learn-intelex: python benchmarks/svm.py"""

import argparse

import numpy as np
from common import row, table
from svm_timing import VOWELS, best_wall_time, frames, libraries


def works():
    X, y, X_test, y_test = frames()
    yield "35,915 x 39, 39 classes", X, y, X_test, y_test
    wide, _, wide_test, _ = frames(4)
    yield "15,000 x 351, 39 classes", wide[:15000], y[:15000], wide_test, y_test
    yield "35,915 x 39, vowel or not", X, np.isin(y, VOWELS), X_test, np.isin(y_test, VOWELS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-C", type=float, default=1.0)
    options = parser.parse_args()
    found = libraries()
    table("Work", "Library", "Fit s", "Ratio", "Predict s", "Ratio", "Accuracy %")
    for work, X, y, X_test, y_test in works():
        for name, kind in found.items():
            kind().fit(X[::10], y[::10]).predict(X_test[:500])  # compiles, or loads libraries
            fit, svc = best_wall_time(kind(C=options.C).fit, X, y)
            predict, guesses = best_wall_time(svc.predict, X_test)
            if name == "phonokern":
                our_fit, our_predict = fit, predict
            times = (
                f"{fit:.2f}",
                f"{fit / our_fit:.1f}",
                f"{predict:.3f}",
                f"{predict / our_predict:.1f}",
            )
            row(work, name, *times, f"{100 * np.mean(guesses == y_test):.2f}")


if __name__ == "__main__":
    main()
