"""A study's tables and figure, and the predictions of each system behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.types import Array
from phonokern.evaluation.bootstrap import Estimate, bootstrap_percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell: TypeAlias = str | int | float | Estimate


@dataclass(frozen=True)
class Table:
    """A table of results. `str` gives it as aligned text.

    Attributes
    ----------
    header : sequence of str
        The columns' names.
    rows : Sequence[Sequence[Cell]]
        The cells. A column holds estimates in all of its rows or in none.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def __str__(self) -> str:
        lines = [list(self.header), *([_text(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def flat(self) -> tuple[list[str], list[list[object]]]:
        """Convert the table for a spreadsheet, with each estimate as three columns.

        Returns
        -------
        header : list of str
            The columns' names, with "low" and "high" after each estimate's.
        rows : list of list
            Text and rounded numbers.
        """
        header = []
        for name, cell in zip(self.header, self.rows[0], strict=True):
            header += (
                [name, f"{name} low", f"{name} high"] if isinstance(cell, Estimate) else [name]
            )
        return header, [[value for cell in row for value in _values(cell)] for row in self.rows]


@dataclass(frozen=True)
class Findings:
    """The result of a study. `str` gives its table and note.

    Attributes
    ----------
    table : Table
        The main results.
    figure : matplotlib.figure.Figure
        Their plot.
    note : str
        How the data was split, and how to read the table.
    details : Table, optional
        A longer table, such as the accuracy by class.
    """

    table: Table
    figure: "Figure"
    note: str
    details: Table | None = None

    def to_pandas(self) -> DataFrame:
        """The main table as a DataFrame, with each estimate as three columns."""
        header, rows = self.table.flat()
        return data_frame(rows, header)

    def __str__(self) -> str:
        return f"{self.table}\n\n{self.note}"


class Scoreboard:
    """Several systems' predictions for the same test items, gathered over the folds.

    For each fold, call `add_fold` once and then `add_predictions` for every system.
    """

    def __init__(self) -> None:
        self._folds: list[tuple[Array, Array]] = []
        self._predictions: dict[str, list[Array]] = {}

    def add_fold(self, test_labels: Array, speakers: Array) -> None:
        """Add the test items of one fold.

        Parameters
        ----------
        test_labels : ndarray of shape (n_items,)
            The true class of each item.
        speakers : ndarray of shape (n_items,)
            The speaker of each item.
        """
        self._folds.append((test_labels, speakers))

    def add_predictions(self, system: str, predictions: Array) -> None:
        """Add one system's predictions for the latest fold.

        Parameters
        ----------
        system : str
            The system's name.
        predictions : ndarray of shape (n_items,)
            The predicted class of each item.
        """
        self._predictions.setdefault(system, []).append(predictions)

    @property
    def systems(self) -> list[str]:
        """The systems' names, in the order that they were added."""
        return list(self._predictions)

    @property
    def test_labels(self) -> Array:
        """The true class of every item in all folds."""
        return np.concatenate([test_labels for test_labels, _ in self._folds])

    @property
    def speakers(self) -> Array:
        """The speaker of every item in all folds."""
        return np.concatenate([speakers for _, speakers in self._folds])

    def predictions(self, system: str) -> Array:
        """Join one system's predictions over the folds.

        Parameters
        ----------
        system : str
            The system's name.

        Returns
        -------
        ndarray of shape (n_items,)
            The predicted classes.
        """
        return np.concatenate(self._predictions[system])

    def correct(self, system: str) -> Array:
        """Mark one system's correct predictions.

        Parameters
        ----------
        system : str
            The system's name.

        Returns
        -------
        ndarray of shape (n_items,)
            1 where it was right, and 0 elsewhere.
        """
        return (self.predictions(system) == self.test_labels).astype(np.int64)

    def accuracy(self, system: str, among: Array | slice = slice(None)) -> Estimate:
        """Estimate one system's accuracy.

        Parameters
        ----------
        system : str
            The system's name.
        among : ndarray or slice, default=slice(None)
            The items to count; all by default.

        Returns
        -------
        Estimate
            In percent, with an interval over speakers.
        """
        return bootstrap_percent(self.correct(system)[among], self.speakers[among])

    def gain(self, system: str, over: str) -> Estimate:
        """Estimate the paired difference between two systems' accuracies.

        Parameters
        ----------
        system : str
            The system's name.
        over : str
            The name of the baseline.

        Returns
        -------
        Estimate
            In percentage points, with an interval over speakers.
        """
        difference = self.correct(system) - self.correct(over)
        return bootstrap_percent(difference, self.speakers, limits=(-100, 100))

    def against_first(self, column: str) -> Table:
        """Tabulate each system's accuracy, and its gain over the first system.

        Parameters
        ----------
        column : str
            The heading of the column of names.

        Returns
        -------
        Table
            A row for each system.
        """
        first = self.systems[0]
        rows = [(name, self.accuracy(name), self.gain(name, first)) for name in self.systems]
        return Table((column, "accuracy %", "gain over first row"), rows)

    def by_class(self, names: Sequence[str]) -> Table:
        """Tabulate each system's accuracy on each class.

        Parameters
        ----------
        names : sequence of str
            The classes' names, by number.

        Returns
        -------
        Table
            A row for each class, and a column for each system.
        """
        test_labels = self.test_labels
        rows: list[Sequence[Cell]] = [
            (
                names[label],
                *(self.accuracy(system, test_labels == label) for system in self.systems),
            )
            for label in np.unique(test_labels)
        ]
        return Table(("class", *self.systems), rows)


def _text(cell: Cell) -> str:
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def _values(cell: Cell) -> list[object]:
    if isinstance(cell, Estimate):
        return ["" if x is None else round(x, 2) for x in (cell.value, cell.low, cell.high)]
    return [round(cell, 6) if isinstance(cell, float) else cell]
