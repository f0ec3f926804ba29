"""Label leakage: each way of choosing a test window's centres, on real and shuffled audio.

This is the only place where a test window gets the centres of its true phone.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.classifier import SmeClassifier
from phonokern.sme.kernels import scale_gamma
from phonokern.sme.phone_sets import ELEVEN
from phonokern.sme.windows import Windows, stacked
from phonokern.studies.findings import Findings, Scoreboard, Table
from phonokern.studies.fitting import fit_sme, in_own_state
from phonokern.studies.plots import draw_estimates, new_figure
from phonokern.studies.timit import read_timit
from phonokern.svm import SVC

PLAIN = "stacked MFCC, no centres"
ORACLE = "ORACLE: centres of the true phone"
COMMONEST = "always the commonest phone"
_LABEL_FREE: dict[str, dict[str, Any]] = {
    "centres chosen by a first pass": {"centres": "first_pass"},
    "graph kernels mixed by kernel learning": {"centres": "mixed"},
    "all phones' centres in one vector": {"centres": "all"},
    "all phones' centres, then LDA": {"centres": "all", "reduction": "lda"},
    "no centres, then LDA": {"centres": "none", "reduction": "lda"},
    "scatter about the centres, whitened (default)": {"centres": "scatter"},
}


def run(data: Path, size: int) -> Findings:
    """Classify windows with each way of choosing their centres.

    Parameters
    ----------
    data : Path
        A corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        Each way's accuracy on real audio, and on shuffled audio as a control.
    """
    timit = read_timit(data)
    real, shuffled = Scoreboard(), Scoreboard()
    for train, test in timit.folds(timit.windows(), size):
        # Each test window twice: with its own audio, and with that of a random other one.
        count = len(test)
        twice = test[np.tile(np.arange(count), 2)]
        twice.rows[count:] = np.random.default_rng(0).permutation(test.rows)
        for board in (real, shuffled):
            board.add_fold(test.phones, test.speakers)
        for name, predictions in _predictions(train, twice):
            real.add_predictions(name, predictions[:count])
            shuffled.add_predictions(name, predictions[count:])
    names = real.systems
    rows = [(n, real.accuracy(n), real.gain(n, PLAIN), shuffled.accuracy(n)) for n in names]
    figure, (axes,) = new_figure("Whose centres does a test window get?", size=(9, 5.5))
    boards = {"real audio": real, "shuffled audio": shuffled}
    series = {label: [board.accuracy(n) for n in names] for label, board in boards.items()}
    draw_estimates(axes, names, series, "accuracy %")
    note = (
        f"{len(real.test_labels):,} windows of 11 phones in 7 states; {timit.protocol}. The oracle "
        "reads the test label and is no classifier. On shuffled audio, a method that reads no "
        "label cannot be expected to beat the last row."
    )
    table = Table(("centres", "accuracy %", "gain over first row", "on shuffled audio %"), rows)
    return Findings(table, figure, note, real.by_class(ELEVEN))


def _predictions(train: Windows, test: Windows) -> Iterator[tuple[str, Array]]:
    def predict(model: SmeClassifier) -> Array:
        return in_own_state(model.probabilities(test.frames, test.rows), test)

    yield PLAIN, predict(fit_sme(train, centres="none"))
    thesis = fit_sme(train)
    yield ORACLE, _oracle(thesis, test)
    yield "every hypothesis's centres (thesis 3.4)", predict(thesis)
    yield "each pair with both phones' graph kernels", _by_state(_pairwise, thesis, train, test)
    yield "one against the rest, own graph kernel", _by_state(_one_vs_rest, thesis, train, test)
    for name, changes in _LABEL_FREE.items():
        yield name, predict(fit_sme(train, **changes))
    yield COMMONEST, np.full(len(test), np.bincount(train.phones).argmax())


def _oracle(thesis: SmeClassifier, test: Windows) -> Array:
    predictions = np.empty_like(test.phones)
    for state in np.unique(test.classes):
        own = test[test.classes == state]
        probabilities = thesis.with_centres(state, own.phones, stacked(own.frames, own.rows, 3))
        predictions[test.classes == state] = probabilities.argmax(axis=1)
    return predictions


def _by_state(
    score: Callable[..., Array], thesis: SmeClassifier, train: Windows, test: Windows
) -> Array:
    predictions = np.zeros_like(test.phones)
    for state in np.intersect1d(train.classes, test.classes):
        state_train, state_test = train[train.classes == state], test[test.classes == state]
        phones, labels = np.unique(state_train.phones, return_inverse=True)
        windows = (stacked(side.frames, side.rows, 3) for side in (state_train, state_test))
        scores = (
            score(thesis, thesis.maps[state, phones], labels, *windows)
            if len(phones) > 1
            else np.ones((len(state_test), 1))
        )
        predictions[test.classes == state] = phones[scores.argmax(axis=1)]
    return predictions


def _pairwise(
    thesis: SmeClassifier, maps: Array, labels: Array, X_train: Array, X_test: Array
) -> Array:
    votes = np.zeros((len(X_test), len(maps)))
    for a, b in combinations(range(len(maps)), 2):
        both, joined = np.isin(labels, (a, b)), np.hstack([maps[a], maps[b]])
        margins = _margins(thesis, X_train[both] @ joined, labels[both] == a, X_test @ joined)
        wins = (margins > 0) + 1e-3 * margins  # the margins break ties
        votes[:, a] += wins
        votes[:, b] += 1 - wins
    return votes


def _one_vs_rest(
    thesis: SmeClassifier, maps: Array, labels: Array, X_train: Array, X_test: Array
) -> Array:
    columns = [
        _margins(thesis, X_train @ own, labels == a, X_test @ own) for a, own in enumerate(maps)
    ]
    return np.column_stack(columns)


def _margins(thesis: SmeClassifier, X_train: Array, is_positive: Array, X_test: Array) -> Array:
    svm = SVC(C=thesis.settings.C, gamma=thesis.settings.gamma * scale_gamma(X_train))
    return svm.fit(X_train, is_positive).decision_function(X_test)
