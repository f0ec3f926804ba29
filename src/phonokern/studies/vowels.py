"""Essay 2.2: vowels by an SVM and by nearest neighbours, in few dimensions and in many."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from sklearn.neighbors import KNeighborsClassifier

from phonokern.core.types import Array
from phonokern.studies.findings import Findings, Scoreboard, Table
from phonokern.studies.fitting import standardised, svm_predictions
from phonokern.studies.plots import draw_estimates, new_figure
from phonokern.studies.vowel_sets import Vowels, read_vowels

# From training rows, their labels and test rows to predictions.
FitPredict = Callable[[Array, Array, Array], Array]
_INNER_FOLDS = 3
_MAX_SEARCH_ROWS = 3000


def run(data: Path, size: int) -> Findings:
    """Classify vowels with an SVM and with nearest neighbours, on each set of features.

    Parameters
    ----------
    data : Path
        A table of formants, or a corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        Each classifier's accuracy, overall and by vowel.
    """
    vowels, board = read_vowels(data), Scoreboard()
    for train, test in vowels.folds(size):
        labels = vowels.labels[train]
        board.add_fold(vowels.labels[test], vowels.speakers[test])
        for title, features in vowels.features.items():
            X_train, X_test = standardised(features[train], features[test])
            for name, candidates in _classifiers(X_train.shape[1]).items():
                fit_predict = _best(candidates, X_train, labels, vowels.speakers[train])
                board.add_predictions(f"{name}: {title}", fit_predict(X_train, labels, X_test))
    titles, names = list(vowels.features), list(_classifiers(1))
    rows = [
        (title, name, board.accuracy(system), board.gain(system, f"{names[0]}: {title}"))
        for title, name in product(titles, names)
        for system in [f"{name}: {title}"]
    ]
    figure, (left, right) = new_figure("Vowel recognition", 1, 2, (11, 4.5))
    series = {name: [board.accuracy(f"{name}: {title}") for title in titles] for name in names}
    draw_estimates(left, titles, series, "accuracy %")
    _draw_vowels(right, vowels)
    note = (
        f"{len(board.test_labels):,} tokens of {len(np.unique(board.test_labels))} vowels; "
        f"{vowels.protocol}. C, gamma and k are chosen by three folds of the training speakers."
    )
    table = Table(("features", "classifier", "accuracy %", "gain over the SVM"), rows)
    return Findings(table, figure, note, board.by_class(vowels.names))


def condensed(points: Array, labels: Array) -> Array:
    """Select Hart's condensed nearest-neighbour subset.

    Parameters
    ----------
    points : ndarray of shape (n_samples, n_features)
        The training vectors.
    labels : ndarray of shape (n_samples,)
        Their classes, from 0.

    Returns
    -------
    ndarray of shape (n_samples,)
        A mask of rows whose nearest-neighbour rule gets all the others right.
    """
    kept = np.zeros(len(points), bool)
    distances, predictions = np.full(len(points), np.inf), np.full(len(points), -1)
    while len(wrong := np.flatnonzero((predictions != labels) & ~kept)):
        for row in wrong:
            if predictions[row] != labels[row]:
                kept[row] = True
                to_new = ((points - points[row]) ** 2).sum(axis=1)
                predictions[to_new < distances] = labels[row]
                np.minimum(distances, to_new, out=distances)
    return kept


def _classifiers(width: int) -> dict[str, Sequence[FitPredict]]:
    grid = product((1, 10, 100), (0.1, 0.3, 1.0))
    return {
        "SVM": [partial(svm_predictions, C=C, gamma=gamma / width) for C, gamma in grid],
        "k nearest neighbours": [partial(_neighbours, k=k) for k in (1, 5, 11, 21, 41)],
        "condensed nearest neighbour": [_condensed_neighbour],
    }


def _neighbours(X_train: Array, labels: Array, X_test: Array, k: int) -> Array:
    return KNeighborsClassifier(min(k, len(X_train))).fit(X_train, labels).predict(X_test)


def _condensed_neighbour(X_train: Array, labels: Array, X_test: Array) -> Array:
    kept = condensed(X_train, labels)
    return _neighbours(X_train[kept], labels[kept], X_test, 1)


def _best(
    candidates: Sequence[FitPredict], rows: Array, labels: Array, speakers: Array
) -> FitPredict:
    rows, labels, speakers = (column[:_MAX_SEARCH_ROWS] for column in (rows, labels, speakers))
    folds = np.unique(speakers, return_inverse=True)[1] % _INNER_FOLDS
    if len(candidates) == 1 or not folds.any():
        return candidates[len(candidates) // 2]

    def correct(fit_predict: FitPredict) -> int:
        masks = (folds == fold for fold in np.unique(folds))
        return sum((fit_predict(rows[~m], labels[~m], rows[m]) == labels[m]).sum() for m in masks)

    return max(candidates, key=correct)


def _draw_vowels(axes: Axes, vowels: Vowels) -> None:
    title, features = next(iter(vowels.features.items()))
    if features.shape[1] == 2:
        points = np.exp(features[:, ::-1])
        axes.set(xlabel="F2 in Hz", ylabel="F1 in Hz")
        axes.invert_xaxis()
        axes.invert_yaxis()
    else:
        points = features[:, 1:3]
        axes.set(xlabel=f"C1 ({title})", ylabel="C2")
    for label in np.unique(vowels.labels):
        own = points[vowels.labels == label]
        axes.scatter(own[:200, 0], own[:200, 1], s=6, alpha=0.5)
        x, y = np.median(own, axis=0)
        axes.text(x, y, vowels.names[label], ha="center", va="center", weight="bold", size=11)
