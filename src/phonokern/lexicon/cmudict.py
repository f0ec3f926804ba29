"""The CMU Pronouncing Dictionary, with its stress marks, read only as far as it is asked."""

from bisect import bisect_left
from functools import cache
from importlib.resources import files


@cache
def cmudict_lines() -> list[str]:
    """The dictionary's lines in sorted order, each a word in lower case and its phones."""
    # CMU's own PocketSphinx package has no stress marks, and `cmudict` is under the GPL.
    text = files("uberduct").joinpath("dict", "cmudict.dict").read_text("ascii")
    return sorted(text.replace(" IH ", " IH0 ").splitlines())  # one entry lacks a stress mark


def cmudict_phones(word: str) -> list[tuple[str, ...]]:
    """Look a word up.

    Parameters
    ----------
    word : str
        The word in lower case.

    Returns
    -------
    list of tuple of str
        Its pronunciations in ARPAbet, the main one first; none if it is not listed.
    """
    if " " in word or "(" in word:
        return []
    lines, found = cmudict_lines(), []
    for start in (f"{word} ", f"{word}("):
        place = bisect_left(lines, start)
        while place < len(lines) and lines[place].startswith(start):
            found.append(tuple(lines[place].partition("#")[0].split()[1:]))
            place += 1
    return list(dict.fromkeys(filter(None, found)))
