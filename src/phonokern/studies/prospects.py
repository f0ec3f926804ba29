"""The thesis's and the essay's suggestions, each as one change to `--acoustic sme`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phonokern.sme.classifier import SmeClassifier
from phonokern.sme.phone_sets import ELEVEN
from phonokern.sme.settings import MOST_ROWS, WARPS, SmeSettings
from phonokern.sme.windows import cut_windows
from phonokern.studies.findings import Findings, Scoreboard
from phonokern.studies.plots import comparison
from phonokern.studies.timit import read_timit

_CHANGES: list[dict[str, Any]] = [
    {},
    {"centres": "none"},
    {"centres": "all"},
    {"states": 7},
    {"states": 8},
    {"pure": True},
    {"partition": "learned"},
    {"edges": False},
    {"gate": False},
    {"clusters": 3},
    {"window": 5},
    {"window": 9},
    {"weight": 0.9},
    {"form": "metric"},
    {"form": "inverse"},
    {"form": "exponential"},
    {"reduction": "lda"},
    {"reduction": "kpca"},
    {"learner": "forest"},
    {"learner": "kernel_forest"},
    {"feedback": True},
    {"virtual": True},
]


def run(data: Path, size: int) -> Findings:
    """Train the default SME classifier with one setting changed at a time.

    Parameters
    ----------
    data : Path
        A corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        Each change's accuracy, and its gain over the defaults.
    """
    timit, board = read_timit(data, (1.0, *WARPS)), Scoreboard()
    utterances = timit.utterances(ELEVEN)
    for train, test in timit.folds(timit.windows(), size):
        board.add_fold(test.phones, test.speakers)
        training = [one for one in utterances if one.speaker in train.speakers]
        for changes in _CHANGES:
            settings = replace(SmeSettings(rows=min(size, MOST_ROWS)), **changes)
            windows = cut_windows(
                training, window=settings.window, partition=settings.partition, edges=settings.edges
            )
            model = SmeClassifier.fit(windows, len(ELEVEN), settings)
            given_state = model.probabilities(test.frames, test.rows)
            posteriors = np.einsum(
                "wsp,ws->wp", given_state, model.state_probabilities(test.frames, test.rows)
            )
            name = " ".join(f"{key}={str(value).lower()}" for key, value in changes.items())
            board.add_predictions(name or "defaults", posteriors.argmax(axis=1))
    note = (
        f"{len(board.test_labels):,} windows of 11 phones, whose state is not given; "
        f"{timit.protocol}. Each row is a value for `train --sme`."
    )
    figure = comparison("The prospects, one at a time", board)
    return Findings(board.against_first("option"), figure, note, board.by_class(ELEVEN))
