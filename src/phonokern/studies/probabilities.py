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
from phonokern.sme.kernels import width_for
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
    timit, board = read_timit(data), Scoreboard()
    windows = timit.windows()
    deltas = add_deltas(windows.frames)
    for train, test in timit.folds(windows, size):
        templates = state_templates(section_centres(train, len(ELEVEN)), 7)
        guesses = np.zeros((len(_SYSTEMS), len(test)), int)
        for state in np.intersect1d(train.classes, test.classes):
            seen, new = train[train.classes == state], test[test.classes == state]
            mixtures = gaussian_scores(
                deltas[seen.rows], seen.phones, len(ELEVEN), deltas[new.rows], 16
            )
            guesses[:, test.classes == state] = [
                *_by_svms(seen, new, templates[state]),
                mixtures.argmax(axis=1),
            ]
        board.pose(test.phones, test.speakers)
        for name, found in zip(_SYSTEMS, guesses, strict=True):
            board.answer(name, found)
    note = (
        f"{len(board.truth):,} windows of 11 phones, each in its own of 7 states; "
        f"{timit.protocol}. "
        "The SVMs have the default SME kernel. Percentages are of the training data."
    )
    figure = comparison("Votes, probabilities and Gaussian mixtures", board)
    return Findings(board.against_first("system"), figure, note, board.by_class(ELEVEN))


def _by_svms(seen: Windows, new: Windows, templates: Array) -> Iterator[Array]:
    rows, tested = (stacked(side.frames, side.rows, 3) for side in (seen, new))
    (view,) = phone_maps(templates, rows, seen.phones, _SETTINGS)
    rows, tested = rows @ view, tested @ view
    # The sigmoids get the last 30% in order of time: overlapping windows would flatter them.
    first = np.arange(len(rows)) < 0.7 * len(rows)
    if len(np.unique(seen.phones[first])) < 2:
        yield from [np.full(len(new), seen.phones[0])] * 4
        return
    svm = SVC(C=_SETTINGS.C, gamma=_SETTINGS.gamma * width_for(rows))
    yield svm.fit(rows, seen.phones).predict(tested)
    yield svm.fit(rows[first], seen.phones[first]).predict(tested)
    machine: Any = svm.machine_
    margins, held = machine.pair_scores(rows[~first]), seen.phones[~first]
    sigmoids = [
        fit_sigmoid(margins[np.isin(held, pair), n], held[np.isin(held, pair)] == pair[0])
        for n, pair in enumerate(combinations(svm.classes_, 2))
    ]
    for coupling in ("wu", "hastie"):
        coupled = replace(machine, sigmoids=np.array(sigmoids), coupling=coupling)
        yield svm.classes_[coupled.predict(tested)]
