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
    timit, board, classes = read_timit(data), Scoreboard(), []
    for train, test in timit.folds(timit.windows(), size):
        board.pose(test.phones, test.speakers)
        classes.append(test.classes)
        for name, centres in _CENTRES.items():
            found = fit_sme(train, centres=centres).probabilities(test.frames, test.rows)
            board.answer(name, in_own_state(found, test))
            board.answer(name + _VOTED, by_vote(found).argmax(axis=1))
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
    cells, size = board.truth * len(_STATES) + states, len(ELEVEN) * len(_STATES)
    hits, totals = np.bincount(cells, board.hits(name), size), np.bincount(cells, minlength=size)
    return _percent(hits, totals).reshape(len(ELEVEN), -1)


def _confusions(board: Scoreboard, name: str) -> Confusions:
    pairs = zip(board.truth, board.guesses(name), strict=True)
    return Confusions.of((ELEVEN[said], ELEVEN[found]) for said, found in pairs)


def _counts(board: Scoreboard, states: Array) -> Table:
    """The confusion table of every system and state, a cell to a row."""
    rows = [
        (name, _STATES[state], ELEVEN[said], ELEVEN[found], count)
        for name in board.systems
        for (state, said, found), count in sorted(
            Counter(zip(states, board.truth, board.guesses(name), strict=True)).items()
        )
    ]
    return Table(("system", "state", "said", "found", "windows"), rows)
