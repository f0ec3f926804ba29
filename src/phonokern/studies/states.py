"""Thesis 3.2: SME features against stacked MFCCs, for each phone and state."""

from collections import Counter
from pathlib import Path

import numpy as np

from phonokern.core.types import Array
from phonokern.evaluation.confusion import Confusions
from phonokern.sme.merging import by_vote
from phonokern.sme.partition import CLASSES
from phonokern.sme.phone_sets import ELEVEN
from phonokern.studies.findings import Cell, Findings, Scoreboard, Table
from phonokern.studies.fitting import fit_sme, in_own_state
from phonokern.studies.plots import draw_grid, new_figure
from phonokern.studies.timit import read_timit

_CENTRES = {
    "stacked MFCC": "none",
    "SME, every hypothesis": "hypothesis",
    "SME, scatter": "scatter",
}
_STATES = CLASSES[:7]
_VOTED = ", vote of all states"


def run(data: Path, size: int) -> Findings:
    """Classify the windows of each state with and without the SME features.

    Parameters
    ----------
    data : Path
        A corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        The accuracy by state, and every confusion count.
    """
    timit, board, classes = read_timit(data), Scoreboard(), []
    for train, test in timit.folds(timit.windows(), size):
        board.add_fold(test.phones, test.speakers)
        classes.append(test.classes)
        for name, centres in _CENTRES.items():
            probabilities = fit_sme(train, centres=centres).probabilities(test.frames, test.rows)
            board.add_predictions(name, in_own_state(probabilities, test))
            board.add_predictions(name + _VOTED, by_vote(probabilities).argmax(axis=1))
    states = np.concatenate(classes)
    rows: list[list[Cell]] = [
        [_STATES[state], *(board.accuracy(name, states == state) for name in _CENTRES)]
        for state in np.unique(states)
    ]
    rows.append(["all", *(board.accuracy(name) for name in _CENTRES)])
    rows.append(["vote of all", *(board.accuracy(name + _VOTED) for name in _CENTRES)])
    figure, panels = new_figure("Accuracy % by state, and confusions %", 2, len(_CENTRES), (13, 8))
    for name, upper, lower in zip(_CENTRES, panels, panels[len(_CENTRES) :], strict=False):
        draw_grid(upper, _rates(board, name, states), ELEVEN, _STATES)
        upper.set_title(name)
        counts = _confusions(board, name + _VOTED).matrix(ELEVEN)
        draw_grid(lower, _percent(counts, counts.sum(axis=1, keepdims=True)), ELEVEN, ELEVEN)
        lower.set(xlabel="found by the vote of all states", ylabel="said")
    note = f"Accuracy % on {len(states):,} windows of 11 phones; {timit.protocol}."
    return Findings(Table(("state", *_CENTRES), rows), figure, note, _counts(board, states))


def _percent(counts: Array, totals: Array) -> Array:
    return 100 * counts / np.where(totals > 0, totals, np.nan)


def _rates(board: Scoreboard, name: str, states: Array) -> Array:
    cells, size = board.test_labels * len(_STATES) + states, len(ELEVEN) * len(_STATES)
    correct = np.bincount(cells, board.correct(name), size)
    totals = np.bincount(cells, minlength=size)
    return _percent(correct, totals).reshape(len(ELEVEN), -1)


def _confusions(board: Scoreboard, name: str) -> Confusions:
    pairs = zip(board.test_labels, board.predictions(name), strict=True)
    return Confusions.of((ELEVEN[reference], ELEVEN[predicted]) for reference, predicted in pairs)


def _counts(board: Scoreboard, states: Array) -> Table:
    """The confusion table of every system and state, a cell to a row."""
    rows = [
        (name, _STATES[state], ELEVEN[reference], ELEVEN[predicted], count)
        for name in board.systems
        for (state, reference, predicted), count in sorted(
            Counter(zip(states, board.test_labels, board.predictions(name), strict=True)).items()
        )
    ]
    return Table(("system", "state", "said", "found", "windows"), rows)
