"""Thesis 3.1: one kernel or two, on MFCCs with deltas or with autocorrelations."""

from pathlib import Path

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.transforms import add_autocorrelation, add_deltas
from phonokern.sme.phone_sets import ELEVEN
from phonokern.sme.windows import Windows
from phonokern.studies.findings import Findings, Scoreboard, Table
from phonokern.studies.fitting import standardised, svm_predictions
from phonokern.studies.plots import draw_estimates, new_figure
from phonokern.studies.timit import read_timit
from phonokern.svm.kernels.base import RBF, Kernel, Linear, Polynomial

_ALPHAS = np.r_[5:91:5, 91:100] / 100
_STATIC = RBF(0.7 / 13).on(slice(0, 13))
_MAX_SEARCH_ROWS = 3000
# The features, and the kernel on their columns after the first 13; None for one RBF on all.
_SETUPS: dict[str, tuple[str, Kernel | None]] = {
    "deltas, one RBF": ("deltas", None),
    "deltas, RBF + linear": ("deltas", Linear() / 26),
    "deltas, RBF + quadratic": ("deltas", Polynomial(2, 0.5 / 26, 0.5)),
    "deltas, two RBFs": ("deltas", RBF(0.7 / 26)),
    "autocorrelation, two RBFs": ("autocorrelation", RBF(0.7 / 39)),
    "autocorrelation, one RBF": ("autocorrelation", None),
}


def run(data: Path, size: int) -> Findings:
    """Classify frames under each combination of features and kernels.

    Parameters
    ----------
    data : Path
        A corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        Each combination's accuracy, and the mixing weight chosen in each fold.
    """
    timit, board = read_timit(data), Scoreboard()
    windows = timit.windows()
    frames = {
        "deltas": add_deltas(windows.frames),
        "autocorrelation": add_autocorrelation(windows.frames),
    }
    curves: dict[str, list[Array]] = {name: [] for name in _SETUPS}
    for train, test in timit.folds(windows, size):
        board.add_fold(test.phones, test.speakers)
        for name, (kind, second) in _SETUPS.items():
            X_train, X_test = standardised(frames[kind][train.rows], frames[kind][test.rows])
            kernel: Kernel = RBF(0.7 / X_train.shape[1])
            if second:
                curves[name].append(_search(X_train, train, second))
                kernel = _mixed(_ALPHAS[curves[name][-1].argmax()], second)
            board.add_predictions(
                name, svm_predictions(X_train, train.phones, X_test, kernel=kernel)
            )
    names = board.systems
    figure, (left, right) = new_figure("Kernel combinations", 1, 2, (10, 3.8))
    draw_estimates(left, names, {"": [board.accuracy(name) for name in names]}, "accuracy %")
    for name in filter(curves.get, names):
        right.plot(_ALPHAS, 100 * np.mean(curves[name], axis=0), label=name)
    right.set(xlabel="α, the weight of the RBF on the 13 MFCCs", ylabel="accuracy % in the search")
    right.legend()
    table = board.against_first("setup")
    chosen = [" ".join(f"{_ALPHAS[c.argmax()]:g}" for c in curves[name]) for name in names]
    rows = [(*row, alphas) for row, alphas in zip(table.rows, chosen, strict=True)]
    note = (
        f"{len(board.test_labels):,} frames of 11 phones; {timit.protocol}. Alpha is searched "
        "within half of the training frames, on a quarter of their speakers."
    )
    table = Table((*table.header, "alpha in each fold"), rows)
    return Findings(table, figure, note, board.by_class(ELEVEN))


def _mixed(alpha: float, second: Kernel) -> Kernel:
    return alpha * _STATIC + (1 - alpha) * second.on(slice(13, None))


def _search(vectors: Array, train: Windows, second: Kernel) -> Array:
    """The accuracy under each alpha."""
    half = np.argsort(train.speakers, kind="stable")[:: max(2, len(train) // _MAX_SEARCH_ROWS)]
    held_out = np.isin(train.speakers[half], np.unique(train.speakers[half])[-1::-4])
    train_rows, test_rows = half[~held_out] if not held_out.all() else half, half[held_out]
    predictions = [
        svm_predictions(
            vectors[train_rows],
            train.phones[train_rows],
            vectors[test_rows],
            kernel=_mixed(alpha, second),
        )
        for alpha in _ALPHAS
    ]
    return (np.array(predictions) == train.phones[test_rows]).mean(axis=1)
