"""What a study finds, and the bookkeeping of right and wrong answers behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from phonokern.core.types import Array
from phonokern.evaluation.bootstrap import Estimate, bootstrap_percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell: TypeAlias = str | int | float | Estimate


@dataclass(frozen=True)
class Table:
    """A column holds estimates in all of its rows or in none."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def __str__(self) -> str:
        lines = [list(self.header), *([_text(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def flat(self) -> tuple[list[str], list[list[object]]]:
        """For a spreadsheet: each estimate as three numbers."""
        header = []
        for name, cell in zip(self.header, self.rows[0], strict=True):
            header += (
                [name, f"{name} low", f"{name} high"] if isinstance(cell, Estimate) else [name]
            )
        return header, [[value for cell in row for value in _values(cell)] for row in self.rows]


@dataclass(frozen=True)
class Findings:
    table: Table
    figure: "Figure"
    note: str  # how the data was split, and how to read the table
    details: Table | None = None

    def __str__(self) -> str:
        return f"{self.table}\n\n{self.note}"


class Scoreboard:
    """Each system's answers to the same test items, gathered over the folds."""

    def __init__(self) -> None:
        self._items: list[tuple[Array, Array]] = []
        self._answers: dict[str, list[Array]] = {}

    def pose(self, truth: Array, speakers: Array) -> None:
        self._items.append((truth, speakers))

    def answer(self, system: str, guesses: Array) -> None:
        self._answers.setdefault(system, []).append(guesses)

    @property
    def systems(self) -> list[str]:
        return list(self._answers)

    @property
    def truth(self) -> Array:
        return np.concatenate([truth for truth, _ in self._items])

    @property
    def speakers(self) -> Array:
        return np.concatenate([speakers for _, speakers in self._items])

    def guesses(self, system: str) -> Array:
        return np.concatenate(self._answers[system])

    def hits(self, system: str) -> Array:
        return (self.guesses(system) == self.truth).astype(np.int64)

    def accuracy(self, system: str, among: Array | slice = slice(None)) -> Estimate:
        return bootstrap_percent(self.hits(system)[among], self.speakers[among])

    def gain(self, system: str, over: str) -> Estimate:
        """The paired difference in points."""
        difference = self.hits(system) - self.hits(over)
        return bootstrap_percent(difference, self.speakers, limits=(-100, 100))

    def against_first(self, column: str) -> Table:
        first = self.systems[0]
        rows = [(name, self.accuracy(name), self.gain(name, first)) for name in self.systems]
        return Table((column, "accuracy %", "gain over first row"), rows)

    def by_class(self, names: Sequence[str]) -> Table:
        """The accuracy of every system on each class."""
        truth = self.truth
        rows: list[Sequence[Cell]] = [
            (names[label], *(self.accuracy(system, truth == label) for system in self.systems))
            for label in np.unique(truth)
        ]
        return Table(("class", *self.systems), rows)


def _text(cell: Cell) -> str:
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def _values(cell: Cell) -> list[object]:
    if isinstance(cell, Estimate):
        return ["" if x is None else round(x, 2) for x in (cell.value, cell.low, cell.high)]
    return [round(cell, 6) if isinstance(cell, float) else cell]
