"""Thesis 1.8: ae against ix on two principal components, under α RBF + (1 - α) linear."""

from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from phonokern.core.types import Array
from phonokern.sme.phone_sets import ELEVEN
from phonokern.studies.findings import Findings, Scoreboard, Table
from phonokern.studies.fitting import standardised
from phonokern.studies.plots import new_figure
from phonokern.studies.timit import read_timit
from phonokern.svm import SVC
from phonokern.svm.kernels.base import RBF, Linear

_PHONES = ("ae", "ix")
_GAMMAS, _ALPHAS = (0.1, 1.0, 10.0), (0.0, 0.1, 0.5, 1.0)
_SETTINGS = list(product(_GAMMAS, _ALPHAS))
_AXIS_LIMIT = 3.2  # of the plots, in standard deviations
_MAX_DRAWN = 400


def run(data: Path, size: int) -> Findings:
    """Classify ae against ix under each mixture of kernels, and draw the decision boundaries.

    Parameters
    ----------
    data : Path
        A corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        The accuracy for each gamma and alpha.
    """
    timit, board = read_timit(data), Scoreboard()
    windows = timit.windows()
    windows = windows[np.isin(windows.phones, [ELEVEN.index(phone) for phone in _PHONES])]
    for train, test in timit.folds(windows, size):
        components = PCA(2).fit(train.frames[train.rows])
        X_train, X_test = standardised(
            *(components.transform(w.frames[w.rows]) for w in (train, test))
        )
        machines = [
            SVC(kernel=alpha * RBF(gamma) + (1 - alpha) * Linear()).fit(X_train, train.phones)
            for gamma, alpha in _SETTINGS
        ]
        board.add_fold(test.phones, test.speakers)
        for setting, machine in zip(_SETTINGS, machines, strict=True):
            board.add_predictions(str(setting), machine.predict(X_test))
    rows = [(*setting, board.accuracy(str(setting))) for setting in _SETTINGS]
    note = (
        f"{len(board.test_labels):,} frames; {timit.protocol}. "
        "The plots show the last fold's training."
    )
    figure = _draw(X_train, train.phones, machines, board)
    return Findings(Table(("gamma", "alpha", "accuracy %"), rows), figure, note)


def _draw(points: Array, phones: Array, machines: list[SVC], board: Scoreboard) -> Figure:
    title = "ae against ix under α RBF(γ) + (1 − α) linear, with held-out accuracy"
    shape = len(_GAMMAS), len(_ALPHAS)
    figure, panels = new_figure(title, *shape, (11, 8), sharex=True, sharey=True)
    ticks = np.linspace(-_AXIS_LIMIT, _AXIS_LIMIT, 120)
    grid = np.stack(np.meshgrid(ticks, ticks), axis=2)
    stride = len(points) // _MAX_DRAWN + 1
    for axes, (gamma, alpha), machine in zip(panels, _SETTINGS, machines, strict=True):
        margins = machine.decision_function(grid.reshape(-1, 2)).reshape(grid.shape[:2])
        axes.contourf(ticks, ticks, margins, [-1e9, 0, 1e9], colors=["C0", "C1"], alpha=0.15)
        axes.contour(ticks, ticks, margins, [-1, 0, 1], colors="k", linewidths=[0.4, 1.2, 0.4])
        for name, marker in zip(_PHONES, "o^", strict=True):
            drawn = points[phones == ELEVEN.index(name)][::stride]
            axes.scatter(drawn[:, 0], drawn[:, 1], s=5, marker=marker, label=name)
        accuracy = board.accuracy(str((gamma, alpha))).value
        axes.set(title=f"γ = {gamma:g}, α = {alpha:g}: {accuracy:.1f}%")
        axes.set(xlim=(-_AXIS_LIMIT, _AXIS_LIMIT), ylim=(-_AXIS_LIMIT, _AXIS_LIMIT))
    panels[0].legend(markerscale=2)
    figure.supxlabel("first principal component of the MFCCs")
    figure.supylabel("second")
    return figure
