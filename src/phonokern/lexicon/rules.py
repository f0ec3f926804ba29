"""Spelling-to-sound rules, applied from left to right with the longest match first."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from phonokern.corpus.words import fold
from phonokern.lexicon.ipa import TONE_BEARERS, base_label, is_arpabet, is_vowel
from phonokern.lexicon.letters import graphemes, letters

_MOST_VARIANTS = 16
_START, _END = "^", "$"  # in a rule's spelling, the edges of the word
_ACCENTS = re.compile("[\u0300-\u036f\u1dc0-\u1dff]+")  # not the vowel signs of other scripts
_Sounds = list[tuple[str, ...]]


class Spelled(NamedTuple):
    """What rules make of a word.

    Attributes
    ----------
    pronunciations : list of tuple of str
        Up to 16, where a spelling has several rules. A silent word has none.
    uncovered : list of str
        The letters that no rule covers, each with its marks.
    accented : list of str
        The letters that were said as if they had no accent, such as `ñ` by the rule for `n`.
    """

    pronunciations: list[tuple[str, ...]]
    uncovered: list[str]
    accented: list[str]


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
        phones = [phone for ways in self.table.values() for way in ways for phone in way]
        self._is_arpabet = is_arpabet(phones)

    def __repr__(self) -> str:
        return f"SpellingRules({self.table!r})"

    def apply(self, word: str) -> Spelled:
        """Pronounce a word.

        Parameters
        ----------
        word : str
            The word.

        Returns
        -------
        Spelled
            A letter that no rule covers is its own phone. A tone mark that none covers goes on to
            its letter's phone, and any other such accent is passed over.
        """
        (text, tones), place = self._without_tones(_decomposed(word)), 0
        pieces: list[_Sounds] = []
        uncovered: list[str] = []
        accented: list[str] = []
        marks = {mark for letter in letters(word) for mark in letter[1:]} - {"'"}
        while place < len(text):
            if match := self._match(text, tones, place):
                end, sounds = match
                pieces.append([self._toned(s, text[place:end], tones[place:end]) for s in sounds])
                place = end
                continue
            start = place
            while start and unicodedata.combining(text[start]):
                start -= 1
            letter = graphemes(text[start : start + 16])[0]
            named = unicodedata.normalize("NFC", letter)
            if start < place and _ACCENTS.fullmatch(letter[place - start :]):
                accented.append(named)
            elif pieces and pieces[-1][0] and named in marks and _is_tone_sign(named):
                pieces[-1] = [(*s[:-1], s[-1] + named) if s else s for s in pieces[-1]]
            elif letters(f"a{named}") != ("a",):  # not a hyphen or the like
                uncovered.append(named)
                if start == place and named[0].isalnum():
                    own = tones[start : start + len(letter)]
                    pieces.append([self._toned((named,), letter, own)])
            place = max(start + len(letter), place + 1)
        ways = (_joined(way) for way in islice(product(*pieces), _MOST_VARIANTS))
        return Spelled(list(dict.fromkeys(filter(None, ways))), uncovered, accented)

    def _without_tones(self, text: str) -> tuple[str, list[str]]:
        """The text without the tone accents that no rule names, and those of each character."""
        kept, bearer = "", 0
        tones: list[str] = []
        for sign in text:
            if not unicodedata.combining(sign):
                bearer = len(kept)
            elif kept and _ACCENTS.match(sign) and not self._rule(sign):
                letter = _plain(kept[bearer:])
                is_tone = base_label(letter + sign) == base_label(letter)
                if is_tone and not any(letter + sign in spelling for spelling in self._folded):
                    tones[bearer] += sign
                    continue
            kept += sign
            tones.append("")
        return kept, tones

    def _toned(self, phones: tuple[str, ...], spelling: str, tones: list[str]) -> tuple[str, ...]:
        """Put the tone of the spelling's nth vowel, or nasal, on that of its phones."""
        if not any(tones) or self._is_arpabet:
            return phones
        signs = list(_decomposed(" ".join(phones)))
        for place, (letter, tone) in enumerate(zip(spelling, tones, strict=True)):
            alike = [n for n, sign in enumerate(signs) if _bear_alike(sign[0], letter)]
            if tone and alike:
                rank = sum(_bear_alike(sign, letter) for sign in _plain(spelling[:place]))
                bearer = alike[min(rank, len(alike) - 1)]
                while signs[bearer + 1 :] and unicodedata.combining(signs[bearer + 1][0]):
                    bearer += 1
                signs[bearer] += tone * (not signs[bearer].endswith(tone))
        return tuple(unicodedata.normalize("NFC", "".join(signs)).split())

    def _match(self, text: str, tones: list[str], start: int) -> tuple[int, _Sounds] | None:
        """The end and the sounds of the longest rule that fits at `start`."""
        found = []
        for end in range(min(len(text), start + self._longest), start, -1):
            opening, closing = _START * (start == 0), _END * (end == len(text))
            piece = text[start:end]
            forms = (opening + piece + closing, opening + piece, piece + closing, piece)
            rules = filter(None, map(self._rule, forms))
            if any(tones[start:end]):  # an accent shows that its letter is not silent
                rules = filter(any, rules)
            if sounds := next(rules, None):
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


def _bear_alike(sign: str, letter: str) -> bool:
    """Whether both are vowels, or both nasals. A capital `sign` is X-SAMPA, and takes no accent."""
    if not sign.isalpha() or sign.isupper() or unicodedata.category(sign) == "Lm":
        return False
    return is_vowel(sign) if is_vowel(letter) else sign in TONE_BEARERS


def _is_tone_sign(sign: str) -> bool:
    return base_label(f"a{sign}") == "a"


def _joined(pieces: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The phones in a row. A rule that gives a bare mark, such as `ː`, marks the phone before."""
    phones: list[str] = []
    for phone in (phone for piece in pieces for phone in piece):
        if phones and len(graphemes(f"a{phone}")) == 1:
            phones[-1] = unicodedata.normalize("NFC", phones[-1] + phone)
        else:
            phones.append(phone)
    return tuple(phones)
