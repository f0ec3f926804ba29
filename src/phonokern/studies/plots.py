"""The kinds of plot that studies share. Labels are drawn as plain text, never as mathematics."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phonokern.core.types import Array
from phonokern.evaluation.bootstrap import Estimate
from phonokern.studies.findings import Scoreboard

STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_MARKERS = "osD^v"


def new_figure(
    title: str, rows: int = 1, columns: int = 1, size: tuple[float, float] = (8, 4), **options: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure(size, layout="constrained")
    figure.suptitle(title, fontweight="bold")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def whiskers(estimates: Sequence[Estimate]) -> tuple[list[float], Array]:
    """The values, and how far their intervals reach below and above."""
    reach = [
        (0, 0) if e.low is None or e.high is None else (e.value - e.low, e.high - e.value)
        for e in estimates
    ]
    return [e.value for e in estimates], np.transpose(reach).clip(0)


def draw_estimates(
    axes: Axes, names: Sequence[str], series: Mapping[str, Sequence[Estimate]], measure: str
) -> None:
    """A row for each name, with a dot and its interval for each series."""
    for number, (label, estimates) in enumerate(series.items()):
        values, reach = whiskers(estimates)
        places = np.arange(len(names)) + 0.7 / len(series) * (number - (len(series) - 1) / 2)
        marker = _MARKERS[number % len(_MARKERS)]
        axes.errorbar(values, places, xerr=reach, fmt=marker, markersize=4, label=label)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=f"{measure}, with 95% interval", ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    if len(series) > 1:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def comparison(title: str, board: Scoreboard) -> Figure:
    """Each system's accuracy, and beside it the paired gain over the first."""
    names = board.systems
    figure, (left, right) = new_figure(title, 1, 2, (10, 1.4 + 0.3 * len(names)), sharey=True)
    draw_estimates(left, names, {"": [board.accuracy(name) for name in names]}, "accuracy %")
    gains = [board.gain(name, names[0]) for name in names]
    draw_estimates(right, names, {"": gains}, "gain over the first row")
    right.axvline(0, color="grey", linewidth=1)
    return figure


def draw_grid(
    axes: Axes, values: Array, rows: Sequence[str], columns: Sequence[str], top: float = 100
) -> None:
    """A table of numbers, shaded from 0 to `top`; NaN stays empty."""
    axes.imshow(values, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            colour = "white" if value > 0.6 * top else "black"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour, size=7)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
