"""How a user's mistake is reported: raised when nothing can be done, listed when work goes on."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    """Something wrong with one file. `cause` says what, and what to do about it."""

    path: Path
    cause: str
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.path}, line {self.line}" if self.line else str(self.path)
        return f"{place}: {self.cause}"


class PhonokernError(Exception):
    """A fault in the input, with a message meant for the user."""


def none_usable(problems: Sequence[Problem]) -> PhonokernError:
    lead = "no recording can be used:\n" if len(problems) > 1 else ""
    return PhonokernError(lead + "\n".join(map(str, problems)))


class FileError(PhonokernError):
    """A file that cannot be read or written."""

    def __init__(self, path: str | PathLike[str], cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.problem = Problem(Path(path), cause, line)

    def __str__(self) -> str:
        return str(self.problem)
