"""Thesis 3.6: what reducing seven states to three costs, and merging by mean or by vote."""

from pathlib import Path
from typing import Any

from phonokern.sme.merging import MERGES
from phonokern.sme.phone_sets import ELEVEN
from phonokern.studies.findings import Findings, Scoreboard
from phonokern.studies.fitting import fit_sme
from phonokern.studies.plots import comparison
from phonokern.studies.timit import read_timit

_CENTRES = {"every hypothesis": "hypothesis", "scatter": "scatter"}
_STATES: dict[str, dict[str, Any]] = {
    "7 states": {"states": 7},
    "3 states": {"states": 3},
    "3 pure states": {"states": 3, "pure": True},
}


def run(data: Path, size: int) -> Findings:
    """Classify windows with seven states or three, merged by mean or by vote.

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
    for train, test in timit.folds(timit.windows(), size):
        board.add_fold(test.phones, test.speakers)
        for centres_name, centres in _CENTRES.items():
            for states, changes in _STATES.items():
                model = fit_sme(train, centres=centres, **changes)
                probabilities = model.probabilities(test.frames, test.rows)
                for name, merge in MERGES.items():
                    board.add_predictions(
                        f"{centres_name}, {states}, {name}", merge(probabilities).argmax(axis=1)
                    )
    note = (
        f"{len(board.test_labels):,} windows of 11 phones, whose state is not given; "
        f"{timit.protocol}."
    )
    figure = comparison("Reducing and merging states", board)
    return Findings(board.against_first("system"), figure, note, board.by_class(ELEVEN))
