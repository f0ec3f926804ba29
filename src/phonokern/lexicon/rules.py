"""Spelling-to-sound rules, applied from left to right with the longest match first."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import islice, product

from phonokern.corpus.words import fold
from phonokern.lexicon.letters import graphemes, letters

_MOST_VARIANTS = 16
_START, _END = "^", "$"  # in a rule's spelling, the edges of the word
_Sounds = list[tuple[str, ...]]


class SpellingRules:
    """A table from letters, or groups of letters, to phones.

    Parameters
    ----------
    table : mapping of str to sequence of sequence of str
        For each spelling, the ways to say it, each as phones. A silent letter has none.

    Attributes
    ----------
    table : dict of str to list of tuple of str
        The same table.
    keeps_case : bool
        Whether a capital has a rule that differs from its small letter's.
    signs : frozenset of str
        The characters that the table spells with.
    """

    def __init__(self, table: Mapping[str, Sequence[Sequence[str]]]) -> None:
        self.table = {spelling: list(map(tuple, ways)) for spelling, ways in table.items()}
        self._exact = {_decomposed(spelling): ways for spelling, ways in self.table.items()}
        self._folded = {_plain(spelling): ways for spelling, ways in self._exact.items()}
        self._folded |= {s: ways for s, ways in self._exact.items() if s == _plain(s)}
        self.keeps_case = any(self._folded[_plain(s)] != ways for s, ways in self._exact.items())
        self.signs = frozenset("".join([*self._exact, *self._folded])) - {_START, _END}
        self._longest = max(map(len, self._folded), default=0)

    def __repr__(self) -> str:
        return f"SpellingRules({self.table!r})"

    def apply(self, word: str) -> tuple[list[tuple[str, ...]], list[str]]:
        """Pronounce a word.

        Parameters
        ----------
        word : str
            The word.

        Returns
        -------
        pronunciations : list of tuple of str
            Up to 16, where a spelling has several rules. A letter that no rule covers is its own
            phone, and a mark that none covers is passed over. A silent word has none.
        uncovered : list of str
            The letters that no rule covers, each with its marks.
        """
        text, place = _decomposed(word), 0
        pieces: list[_Sounds] = []
        uncovered: list[str] = []
        while place < len(text):
            if match := self._match(text, place):
                place, sounds = match
                pieces.append(sounds)
                continue
            start = place
            while start and unicodedata.combining(text[start]):
                start -= 1
            letter = graphemes(text[start : start + 16])[0]
            named = unicodedata.normalize("NFC", letter)
            if letters(f"a{named}") != ("a",):  # not a hyphen or the like
                uncovered.append(named)
                if start == place and named[0].isalnum():
                    pieces.append([(named,)])
            place = max(start + len(letter), place + 1)
        ways = (_joined(way) for way in islice(product(*pieces), _MOST_VARIANTS))
        return list(dict.fromkeys(filter(None, ways))), uncovered

    def _match(self, text: str, start: int) -> tuple[int, _Sounds] | None:
        """The end and the sounds of the longest rule that fits at `start`."""
        found = []
        for end in range(min(len(text), start + self._longest), start, -1):
            opening, closing = _START * (start == 0), _END * (end == len(text))
            piece = text[start:end]
            forms = (opening + piece + closing, opening + piece, piece + closing, piece)
            if sounds := next(filter(None, map(self._rule, forms)), None):
                # A match that parts a letter from its mark comes last: ng must not split g̃.
                following = text[end : end + 1]
                if not following or not unicodedata.combining(following) or self._rule(following):
                    return end, sounds
                found.append((end, sounds))
        return found[0] if found else None

    def _rule(self, spelling: str) -> _Sounds | None:
        return self._exact.get(spelling) or self._folded.get(_plain(spelling))


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)


def _plain(text: str) -> str:
    return _decomposed(fold(text)).replace("ʼ", "'").replace("ʻ", "'").replace("ς", "σ")


def _joined(pieces: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The phones in a row. A rule that gives a bare mark, such as `ː`, marks the phone before."""
    phones: list[str] = []
    for phone in (phone for piece in pieces for phone in piece):
        if phones and len(graphemes(f"a{phone}")) == 1:
            phones[-1] = unicodedata.normalize("NFC", phones[-1] + phone)
        else:
            phones.append(phone)
    return tuple(phones)
