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
    """Make a titled figure with a grid of panels.

    Parameters
    ----------
    title : str
        The heading.
    rows : int, default=1
        The number of rows of panels.
    columns : int, default=1
        The number of columns of panels.
    size : tuple[float, float], default=(8, 4)
        The width and height in inches.
    **options
        Passed to `Figure.subplots`.

    Returns
    -------
    figure : Figure
        The new figure.
    panels : list of Axes
        Its panels, row by row.
    """
    figure = Figure(size, layout="constrained")
    figure.suptitle(title, fontweight="bold")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def error_bars(estimates: Sequence[Estimate]) -> tuple[list[float], Array]:
    """Convert estimates to the form that `Axes.errorbar` takes.

    Parameters
    ----------
    estimates : sequence of Estimate
        The figures with their intervals.

    Returns
    -------
    values : list of float
        The figures.
    errors : ndarray of shape (2, n_estimates)
        How far each interval reaches below and above its figure; 0 where there is none.
    """
    errors = [
        (0, 0) if e.low is None or e.high is None else (e.value - e.low, e.high - e.value)
        for e in estimates
    ]
    return [e.value for e in estimates], np.transpose(errors).clip(0)


def draw_estimates(
    axes: Axes, names: Sequence[str], series: Mapping[str, Sequence[Estimate]], measure: str
) -> None:
    """Draw a row for each name, with a dot and its interval for each series.

    Parameters
    ----------
    axes : Axes
        The panel to draw in.
    names : sequence of str
        The rows' labels, from the top.
    series : Mapping[str, Sequence[Estimate]]
        An estimate for each row, by the series' label.
    measure : str
        What the horizontal axis shows.
    """
    for number, (label, estimates) in enumerate(series.items()):
        values, errors = error_bars(estimates)
        places = np.arange(len(names)) + 0.7 / len(series) * (number - (len(series) - 1) / 2)
        marker = _MARKERS[number % len(_MARKERS)]
        axes.errorbar(values, places, xerr=errors, fmt=marker, markersize=4, label=label)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=f"{measure}, with 95% interval", ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    if len(series) > 1:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def comparison(title: str, board: Scoreboard) -> Figure:
    """Plot each system's accuracy, and beside it the paired gain over the first system.

    Parameters
    ----------
    title : str
        The heading.
    board : Scoreboard
        The systems' predictions.

    Returns
    -------
    Figure
        A figure of two panels.
    """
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
    """Draw a table of numbers as a heat map.

    Parameters
    ----------
    axes : Axes
        The panel to draw in.
    values : ndarray of shape (n_rows, n_columns)
        The numbers. A NaN leaves its cell empty.
    rows : sequence of str
        The rows' labels.
    columns : sequence of str
        The columns' labels.
    top : float, default=100
        The value that gets the darkest shade; 0 gets the lightest.
    """
    axes.imshow(values, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            colour = "white" if value > 0.6 * top else "black"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour, size=7)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
