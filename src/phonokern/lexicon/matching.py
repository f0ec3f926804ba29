"""Finds the dictionary entries that differ from a word only in ways that typing makes optional."""

import re
import unicodedata
from collections.abc import Collection

from phonokern.corpus.words import fold

# Letters that keyboards give in place of each other.
_EQUIVALENTS = str.maketrans("ʼʻꞌيىكșț꞉", "'''ییکşţ:")
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\uffef]+")  # ligatures, full-width letters
_OPTIONAL = re.compile(
    "[\u200c\u200d\u180b-\u180f\ufe00-\ufe0fˈˌ"  # joiners, variation selectors, IPA's stress marks
    "\u0640\u064b-\u0655\u0670"  # Arabic's tatweel, vowels, shadda and hamza
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7]"  # Hebrew's points and accents
    "|(?<=[аеиоуыэюяіїєъ])[\u0300\u0301]|(?<=е)\u0308\u0301?"  # Cyrillic stress, and ё typed as е
)
_GREEK_STRESS = re.compile("[\u0300\u0301\u0342]")  # capitals are written without it
_GREEK_WORD = re.compile("[α-ω\u0300-\u036f]+")


class NearSpellings:
    """An index of a dictionary's words without their case and optional marks.

    Parameters
    ----------
    words : collection of str
        The dictionary's keys.
    """

    def __init__(self, words: Collection[str]) -> None:
        self._words = words
        self._by_skeleton: dict[str, list[str]] = {}
        for word in words:
            # Most keys are their own skeleton, and need no place in the index.
            if not word.isascii() or not word.islower() or "`" in word:
                self._by_skeleton.setdefault(_skeleton(_decomposed(word)), []).append(word)

    def of(self, spelling: str) -> list[str]:
        """Find the words that a spelling may stand for.

        Parameters
        ----------
        spelling : str
            A word as typed.

        Returns
        -------
        list of str
            Those that differ in case alone; or else those that have all of its optional marks, or
            only some of them. A word with other marks is another word.
        """
        typed = _decomposed(spelling)
        skeleton = _skeleton(typed)
        words = self._by_skeleton.get(skeleton, [])
        if skeleton in self._words and skeleton not in words:
            words = [skeleton, *words]
        forms = {word: _decomposed(word) for word in words}
        return [word for word, form in forms.items() if form == typed] or [
            word for word, form in forms.items() if _within(form, typed) or _within(typed, form)
        ]


def _decomposed(word: str) -> str:
    plain = _PRESENTATION_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), word)
    return unicodedata.normalize("NFD", fold(plain).casefold()).translate(_EQUIVALENTS)


def _skeleton(decomposed: str) -> str:
    bare = _OPTIONAL.sub("", decomposed)
    return _GREEK_STRESS.sub("", bare) if _GREEK_WORD.fullmatch(bare) else bare


def _within(shorter: str, longer: str) -> bool:
    rest = iter(longer)
    return all(sign in rest for sign in shorter)
