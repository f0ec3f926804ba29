"""Cuts text that is written without spaces, such as Chinese or Thai, into a dictionary's words."""

import unicodedata
from collections.abc import Callable
from itertools import groupby, pairwise

from phonokern.corpus.words import UNSPACED


def cut_places(text: str) -> list[int]:
    """The places in `text` at which a word may begin or end, though there is no space."""
    inner = (
        place
        for place in range(1, len(text))
        if (UNSPACED.match(text[place]) or UNSPACED.match(text[place - 1]))
        and unicodedata.category(text[place])[0] != "M"
    )
    return [0, *inner, len(text)]


def cut_unspaced(text: str, is_word: Callable[[str], object], longest: int) -> list[str]:
    """Cut text so that the fewest characters are unknown, and then into the fewest words.

    Parameters
    ----------
    text : str
        The text, without spaces. A run of letters of a script that has spaces is never cut.
    is_word : callable
        Whether the dictionary has a spelling.
    longest : int
        The most characters in a word.

    Returns
    -------
    list of str
        Pieces that join to give `text`. Unknown characters that follow each other are one piece.
    """
    places = cut_places(text)
    # For the text up to each place: the unknown characters, the words, and the last piece.
    best = [(0, 0, 0, True)]
    for last, (before, end) in enumerate(pairwise(places)):
        options = [(best[last][0] + end - before, best[last][1], last, False)]
        for first in range(last, -1, -1):
            if end - places[first] > longest:
                break
            if is_word(text[places[first] : end]):
                options.append((best[first][0], best[first][1] + 1, first, True))
        best.append(min(options))
    pieces, last = [], len(places) - 1
    while last:
        *_, first, known = best[last]
        pieces.append((known, text[places[first] : places[last]]))
        last = first
    found = []
    for known, run in groupby(reversed(pieces), lambda piece: piece[0]):
        words = [word for _, word in run]
        found += words if known else ["".join(words)]
    return found
