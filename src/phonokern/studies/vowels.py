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
from phonokern.studies.fitting import standardised, svm_guesses
from phonokern.studies.plots import draw_estimates, new_figure
from phonokern.studies.vowel_sets import Vowels, read_vowels

G2P = Callable[[Array, Array, Array], Array]  # training rows, their labels, test rows
_INNER_FOLDS = 3
_MOST_SEARCH_ROWS = 3000


def run(data: Path, size: int) -> Findings:
    vowels, board = read_vowels(data), Scoreboard()
    for train, test in vowels.folds(size):
        labels = vowels.labels[train]
        board.pose(vowels.labels[test], vowels.speakers[test])
        for title, features in vowels.features.items():
            seen, new = standardised(features[train], features[test])
            for name, candidates in _classifiers(seen.shape[1]).items():
                guess = _best(candidates, seen, labels, vowels.speakers[train])
                board.answer(f"{name}: {title}", guess(seen, labels, new))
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
        f"{len(board.truth):,} tokens of {len(np.unique(board.truth))} vowels; {vowels.protocol}. "
        "C, gamma and k are chosen by three folds of the training speakers."
    )
    table = Table(("features", "classifier", "accuracy %", "gain over the SVM"), rows)
    return Findings(table, figure, note, board.by_class(vowels.names))


def condensed(points: Array, labels: Array) -> Array:
    """Hart's subset: a mask of rows whose nearest neighbour rule gets all the others right."""
    kept = np.zeros(len(points), bool)
    distances, guesses = np.full(len(points), np.inf), np.full(len(points), -1)
    while len(wrong := np.flatnonzero((guesses != labels) & ~kept)):
        for row in wrong:
            if guesses[row] != labels[row]:
                kept[row] = True
                to_new = ((points - points[row]) ** 2).sum(axis=1)
                guesses[to_new < distances] = labels[row]
                np.minimum(distances, to_new, out=distances)
    return kept


def _classifiers(width: int) -> dict[str, Sequence[G2P]]:
    grid = product((1, 10, 100), (0.1, 0.3, 1.0))
    return {
        "SVM": [partial(svm_guesses, C=C, gamma=gamma / width) for C, gamma in grid],
        "k nearest neighbours": [partial(_neighbours, k=k) for k in (1, 5, 11, 21, 41)],
        "condensed nearest neighbour": [_condensed_neighbour],
    }


def _neighbours(seen: Array, labels: Array, new: Array, k: int) -> Array:
    return KNeighborsClassifier(min(k, len(seen))).fit(seen, labels).predict(new)


def _condensed_neighbour(seen: Array, labels: Array, new: Array) -> Array:
    kept = condensed(seen, labels)
    return _neighbours(seen[kept], labels[kept], new, 1)


def _best(candidates: Sequence[G2P], rows: Array, labels: Array, speakers: Array) -> G2P:
    rows, labels, speakers = (column[:_MOST_SEARCH_ROWS] for column in (rows, labels, speakers))
    folds = np.unique(speakers, return_inverse=True)[1] % _INNER_FOLDS
    if len(candidates) == 1 or not folds.any():
        return candidates[len(candidates) // 2]

    def hits(guess: G2P) -> int:
        masks = (folds == fold for fold in np.unique(folds))
        return sum((guess(rows[~m], labels[~m], rows[m]) == labels[m]).sum() for m in masks)

    return max(candidates, key=hits)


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
