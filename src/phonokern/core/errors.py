"""How a user's mistake is reported: raised when nothing can be done, listed when work goes on."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    """Something wrong with one file, which is reported while the work goes on.

    Parameters
    ----------
    path : Path
        The file at fault.
    cause : str
        What is wrong, and what to do about it.
    line : int, optional
        The line at fault, counted from 1.
    """

    path: Path
    cause: str
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.path}, line {self.line}" if self.line else str(self.path)
        return f"{place}: {self.cause}"


class PhonokernError(Exception):
    """A fault in the input, with a message meant for the user."""


def none_usable(problems: Sequence[Problem]) -> PhonokernError:
    """Make the error for a corpus in which every recording has a problem.

    Parameters
    ----------
    problems : sequence of Problem
        The problems, which the message lists one to a line.

    Returns
    -------
    PhonokernError
        The error to raise.
    """
    lead = "no recording can be used:\n" if len(problems) > 1 else ""
    return PhonokernError(lead + "\n".join(map(str, problems)))


class FileError(PhonokernError):
    """A file that cannot be read or written.

    Parameters
    ----------
    path : str or PathLike[str]
        The file at fault.
    cause : str
        What is wrong, and what to do about it.
    line : int, optional
        The line at fault, counted from 1.

    Attributes
    ----------
    problem : Problem
        The same fault, as an entry for a list of problems.
    """

    def __init__(self, path: str | PathLike[str], cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.problem = Problem(Path(path), cause, line)

    def __str__(self) -> str:
        return str(self.problem)
