"""Thesis 3.3: votes against coupled probabilities, and both against Gaussian mixtures."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.transforms import add_deltas
from phonokern.sme.centres import section_centres, state_templates
from phonokern.sme.kernels import scale_gamma
from phonokern.sme.phone_sets import ELEVEN
from phonokern.sme.settings import SmeSettings
from phonokern.sme.views import phone_maps
from phonokern.sme.windows import Windows, stacked
from phonokern.studies.findings import Findings, Scoreboard
from phonokern.studies.fitting import gaussian_scores
from phonokern.studies.plots import comparison
from phonokern.studies.timit import read_timit
from phonokern.svm import SVC
from phonokern.svm.multiclass.calibration import fit_sigmoid

_SETTINGS = SmeSettings()
_SYSTEMS = (
    "votes, 100%",
    "votes, 70%",
    "probabilities (Wu), 70% + 30%",
    "probabilities (Hastie), 70% + 30%",
    "16 Gaussians, MFCC with deltas",
)


def run(data: Path, size: int) -> Findings:
    """Classify windows by votes, by pairwise coupling and by Gaussian mixtures.

    Parameters
    ----------
    data : Path
        A corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        Each system's accuracy, overall and by phone.
    """
    timit, board = read_timit(data), Scoreboard()
    windows = timit.windows()
    deltas = add_deltas(windows.frames)
    for train, test in timit.folds(windows, size):
        templates = state_templates(section_centres(train, len(ELEVEN)), 7)
        predictions = np.zeros((len(_SYSTEMS), len(test)), int)
        for state in np.intersect1d(train.classes, test.classes):
            state_train, state_test = train[train.classes == state], test[test.classes == state]
            mixtures = gaussian_scores(
                deltas[state_train.rows],
                state_train.phones,
                len(ELEVEN),
                deltas[state_test.rows],
                16,
            )
            predictions[:, test.classes == state] = [
                *_by_svms(state_train, state_test, templates[state]),
                mixtures.argmax(axis=1),
            ]
        board.add_fold(test.phones, test.speakers)
        for name, predicted in zip(_SYSTEMS, predictions, strict=True):
            board.add_predictions(name, predicted)
    note = (
        f"{len(board.test_labels):,} windows of 11 phones, each in its own of 7 states; "
        f"{timit.protocol}. "
        "The SVMs have the default SME kernel. Percentages are of the training data."
    )
    figure = comparison("Votes, probabilities and Gaussian mixtures", board)
    return Findings(board.against_first("system"), figure, note, board.by_class(ELEVEN))


def _by_svms(state_train: Windows, state_test: Windows, templates: Array) -> Iterator[Array]:
    X_train, X_test = (stacked(side.frames, side.rows, 3) for side in (state_train, state_test))
    (feature_map,) = phone_maps(templates, X_train, state_train.phones, _SETTINGS)
    X_train, X_test = X_train @ feature_map, X_test @ feature_map
    # Calibrate on the last 30% in time. A random split would put overlapping windows on both sides.
    first = np.arange(len(X_train)) < 0.7 * len(X_train)
    if len(np.unique(state_train.phones[first])) < 2:
        yield from [np.full(len(state_test), state_train.phones[0])] * 4
        return
    svm = SVC(C=_SETTINGS.C, gamma=_SETTINGS.gamma * scale_gamma(X_train))
    yield svm.fit(X_train, state_train.phones).predict(X_test)
    yield svm.fit(X_train[first], state_train.phones[first]).predict(X_test)
    machine: Any = svm.machine_
    margins, held_out = machine.scores(X_train[~first]), state_train.phones[~first]
    sigmoids = [
        fit_sigmoid(
            margins[np.isin(held_out, pair), n], held_out[np.isin(held_out, pair)] == pair[0]
        )
        for n, pair in enumerate(combinations(svm.classes_, 2))
    ]
    for coupling in ("wu", "hastie"):
        coupled = replace(machine, sigmoids=np.array(sigmoids), coupling=coupling)
        yield svm.classes_[coupled.predict(X_test)]
