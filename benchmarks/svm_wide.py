"""SVC on many shapes of data, beside its peers: python benchmarks/svm_wide.py [WORD ...]

Words choose the cases whose names hold them. The ratios are to the faster peer. A peer is
left out of the cases in which the other is far ahead of it.
"""

import argparse
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from common import WALL, row, table, time_call
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from svm_timing import TEST_ROWS, best_wall_time, clusters, frames, libraries, small_classes

from phonokern.svm import SVC, SVCSearchCV

GRID = {"C": [0.1, 1, 10, 100], "gamma": [0.25, 1, 4]}  # gamma over the number of features


@dataclass(eq=False)
class Case:
    name: str
    make: Any  # gives X and y, with the test rows last
    settings: dict = field(default_factory=dict)
    skipped: str = ""  # a peer that would take far longer than the other


def moons(rows):
    return datasets.make_moons(rows + TEST_ROWS, noise=0.25, random_state=0)


def digits(rows):
    """scikit-learn's 8 x 8 digits, with noise."""
    rng, (X, y) = np.random.default_rng(0), datasets.load_digits(return_X_y=True)
    chosen = rng.integers(len(y), size=rows + TEST_ROWS)
    return X[chosen] + rng.normal(0, 5, (len(chosen), 64)), y[chosen]


def speech(rows):
    X, y, X_test, y_test = frames()
    return np.vstack([X[:rows], X_test[:TEST_ROWS]]), np.r_[y[:rows], y_test[:TEST_ROWS]]


def text(rows, classes=2, words=50_000, length=120):
    """Tf-idf rows of Zipfian words, of which one in twelve is particular to the class."""
    rng, count = np.random.default_rng(0), rows + TEST_ROWS
    y, ranks = rng.integers(classes, size=count), (words ** rng.random((count, length))).astype(int)
    own = (ranks + 100 * (1 + y[:, None])) % words
    tokens = np.where(rng.random(ranks.shape) < 1 / 24, own, ranks).ravel()
    counts = sparse.csr_matrix((np.ones(len(tokens)), (np.arange(count).repeat(length), tokens)))
    return TfidfTransformer().fit_transform(counts), y


def far_apart(rows, features, classes=2):
    """Classes that hardly overlap, and so have very few support vectors."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows + TEST_ROWS)
    return rng.normal(size=(len(y), features)) + 4 * y[:, None], y


def one_in_a_thousand(rows):
    return clusters(rows, 20, weights=[0.999], flip_y=0)


def random_labels(rows):
    X, y = clusters(rows, 20)
    return X, np.random.default_rng(0).permutation(y)


def integers_by_column(rows):
    X, y = clusters(rows, 20)
    return np.asfortranarray((10 * X).astype(np.int32))[::-1], y[::-1]


def gram(rows):
    X, y = clusters(rows, 20, 4)
    return rbf_kernel(X, X[:rows]), y


LINEAR = {"kernel": "linear"}
CASES = [
    Case("200 x 10", partial(clusters, 200, 10)),
    Case("2,000 x 20", partial(clusters, 2000, 20)),
    Case("20,000 x 20", partial(clusters, 20_000, 20)),
    Case("200,000 x 20", partial(clusters, 200_000, 20), skipped="scikit-learn"),
    Case("20,000 x 2", partial(moons, 20_000)),
    Case("200,000 x 2", partial(moons, 200_000), skipped="scikit-learn"),
    Case("5,000 x 200", partial(clusters, 5000, 200)),
    Case("500 x 2,000", partial(clusters, 500, 2000)),
    Case("5,000 x 2,000", partial(clusters, 5000, 2000), skipped="scikit-learn"),
    Case("digits, 10,000 x 64", partial(digits, 10_000)),
    Case("100 classes, 5,000 x 20", partial(clusters, 5000, 20, 100)),
    Case("1,000 classes of 3 rows", partial(small_classes, 1000, 3), skipped="intelex"),
    Case("few vectors, 1,000,000 x 5", partial(far_apart, 10**6, 5), skipped="intelex"),
    Case("few vectors, 10 classes, 100,000", partial(far_apart, 10**5, 10, 10), skipped="intelex"),
    Case("1 in 1,000, 100,000 x 20", partial(one_in_a_thousand, 100_000)),
    Case("random labels, 10,000 x 20", partial(random_labels, 10_000)),
    Case("strided integers, 10,000 x 20", partial(integers_by_column, 10_000)),
    Case("C=100, 10,000 x 20", partial(clusters, 10_000, 20), {"C": 100}),
    Case("C=1000, 10,000 x 2", partial(moons, 10_000), {"C": 1000}),
    Case("C=0.01, 10,000 x 20", partial(clusters, 10_000, 20), {"C": 0.01}),
    Case("gamma=1, 10,000 x 20", partial(clusters, 10_000, 20), {"gamma": 1}),
    Case("linear, 10,000 x 20", partial(clusters, 10_000, 20), LINEAR),
    Case("linear, 50,000 x 2", partial(moons, 50_000), LINEAR, skipped="scikit-learn"),
    Case("linear, 2,000 x 2,000", partial(clusters, 2000, 2000), LINEAR),
    Case("linear, digits, 3,000 x 64", partial(digits, 3000), LINEAR),
    Case("poly, 10,000 x 20", partial(clusters, 10_000, 20), {"kernel": "poly", "coef0": 1}),
    Case("sigmoid, 10,000 x 20", partial(clusters, 10_000, 20), {"kernel": "sigmoid"}),
    Case("precomputed, 8,000", partial(gram, 8000), {"kernel": "precomputed"}),
    Case("callable, 4,000 x 20", partial(clusters, 4000, 20, 4), {"kernel": laplacian_kernel}),
    Case("text, linear, 5,000", partial(text, 5000), LINEAR),
    Case("text, linear, 20,000", partial(text, 20_000), LINEAR, skipped="scikit-learn"),
    Case("text, RBF, 10 classes, 5,000", partial(text, 5000, 10)),
    Case("probabilities, 10,000 x 20", partial(clusters, 10_000, 20), {"probability": True}),
    Case("probabilities, speech, 5,000", partial(speech, 5000), {"probability": True}),
]
SEARCHES = [
    Case("search, 3,000 x 20", partial(clusters, 3000, 20)),
    Case("search, 10 classes, 2,000 x 20", partial(clusters, 2000, 20, 10)),
    Case("search, 1,000 x 1,000", partial(clusters, 1000, 1000)),
]


def searcher(kind, features):
    gammas = [gamma / features for gamma in GRID["gamma"]]
    if kind is SVC:
        return SVCSearchCV(Cs=GRID["C"], gammas=gammas)
    # scikit-learn's SVC has one thread, so its search gets the cores.
    jobs = -1 if kind.__module__.startswith("sklearn.") else None
    return GridSearchCV(kind(), {"C": GRID["C"], "gamma": gammas}, n_jobs=jobs)


def one_at_a_time(predict, rows):
    return np.median([time_call(predict, rows[n : n + 1], clock=WALL)[0] for n in range(20)])


def measure(case, kind, X, y):
    """Seconds to fit, to predict the test rows and to predict one; and the accuracy."""
    svc = searcher(kind, X.shape[1]) if case in SEARCHES else kind(**case.settings)
    rows, labels, new = X[:-TEST_ROWS], y[:-TEST_ROWS], X[-TEST_ROWS:]
    if kind is SVC:
        svc.fit(rows, labels).predict(new)  # compiles whatever this case needs
    fit, _ = best_wall_time(svc.fit, rows, labels)
    answer = svc.predict_proba if "probability" in case.settings else svc.predict
    predict, found = best_wall_time(answer, new)
    guesses = svc.classes_[found.argmax(axis=1)] if found.ndim == 2 else found
    return fit, predict, one_at_a_time(answer, new), 100 * np.mean(guesses == y[-TEST_ROWS:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    words, found = parser.parse_args().words, libraries()
    columns = "Fit ratio", "Predict ratio", "One-row ratio", "Accuracy %, ours / peer's"
    table("Case", *(f"{name} fit s" for name in found), *columns)
    for case in CASES + SEARCHES:
        if not any(word in case.name for word in words):
            continue
        X, y = case.make()
        skipped = case.skipped if "intelex" in found else None
        results = {
            name: measure(case, kind, X, y) for name, kind in found.items() if name != skipped
        }
        ours, *peers = results.values()
        ratios = np.min(peers, axis=0)[:3] / ours[:3]
        row(
            case.name,
            *(f"{results[name][0]:.3g}" if name in results else "" for name in found),
            *(f"{ratio:.1f}" for ratio in ratios),
            f"{ours[3]:.2f} / {peers[0][3]:.2f}",
        )


if __name__ == "__main__":
    main()
