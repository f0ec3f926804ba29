"""Find the file that a mistyped name was meant to match."""

from bisect import bisect_left
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import PurePosixPath

_NEIGHBOURS = 4


class NearNames:
    """Suggests the file that a mistyped name was meant to match.

    To stay quick in a large corpus, it compares a name only with those that sort next to it by
    their beginnings or by their endings.

    Parameters
    ----------
    paths : iterable of str
        The candidates.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = {_bare(path): path for path in paths}
        self._forwards = sorted(self._paths)
        self._backwards = sorted(name[::-1] for name in self._paths)

    def nearest(self, path: str) -> str | None:
        """Find the candidate with the most similar name.

        Parameters
        ----------
        path : str
            The name to match. Folders, suffix, case and punctuation are ignored.

        Returns
        -------
        str or None
            The candidate, or None if none is close.
        """
        name = _bare(path)
        if name not in self._paths:
            near = _around(name, self._forwards)
            near += [other[::-1] for other in _around(name[::-1], self._backwards)]
            name = next(iter(get_close_matches(name, set(near), 1, 0.7)), "/")
        return self._paths.get(name)


def _bare(path: str) -> str:
    return "".join(filter(str.isalnum, PurePosixPath(path).stem.lower()))


def _around(name: str, names: list[str]) -> list[str]:
    place = bisect_left(names, name)
    return names[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]
