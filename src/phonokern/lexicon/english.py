"""The built-in English dictionary: CMUdict, numbers read out, and guesses for new words."""

import unicodedata
from functools import cached_property, lru_cache
from itertools import chain, islice, product, zip_longest

from phonokern.corpus.words import fold
from phonokern.formats.records import Lexicon, Pronunciation
from phonokern.lexicon.cmudict import cmudict_phones
from phonokern.lexicon.dictionary import Dictionary
from phonokern.lexicon.english_g2p import guess_english
from phonokern.lexicon.ipa import is_arpabet
from phonokern.lexicon.numbers import readings
from phonokern.lexicon.rules import SpellingRules

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
ENGLISH_PHONES = (*(v + stress for v in _VOWELS.split() for stress in "012"), *_CONSONANTS.split())

_S_AFTER: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("P", "T", "K", "F", "TH"), ("S",)),
    **dict.fromkeys(("S", "Z", "SH", "ZH", "CH", "JH"), ("IH0", "Z")),
}
_CLITICS = {"ll": ("AH0", "L"), "ve": ("AH0", "V"), "d": ("D",), "re": ("ER0",)}
_MOST_VARIANTS = 16
_LONGEST_INITIALISM = 6


class EnglishDictionary(Dictionary):
    """A `Dictionary` that has all of CMUdict, and every number, behind its own entries.

    Those words answer to `in` and to indexing, but iteration and `len` leave them out.
    """

    def __init__(
        self,
        entries: Lexicon | None = None,
        rules: SpellingRules | None = None,
        spells: bool | None = None,
    ) -> None:
        super().__init__(entries, rules, spells=False)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or (isinstance(key, str) and bool(_built_in(key)))

    def __missing__(self, key: str) -> list[Pronunciation]:
        return list(map(Pronunciation, _built_in(key))) or super().__missing__(key)

    def guesses(self, spelling: str) -> list[Pronunciation]:
        """Pronounce `spelling` as a word, and if it is in capitals also by its letters' names."""
        if self.rules is not None:
            return super().guesses(spelling)
        word = _without_accents(fold(spelling))
        ways = guess_english(word)
        initials = word.replace(".", "")
        if spelling.isupper() and initials.isalpha() and len(initials) <= _LONGEST_INITIALISM:
            ways = [*_said(" ".join(f"{letter}." for letter in initials))[:1], *ways]
        return list(map(Pronunciation, dict.fromkeys(ways)))

    def replaced_by(self, other: Dictionary) -> Dictionary:
        """`other`, which a user gave. CMUdict stays behind it if its phones are ARPAbet too."""
        if is_arpabet(sorted(other.phones)) and all(
            map(str.isupper, other.phones - {"sil", "spn"})
        ):
            return EnglishDictionary(other, other.rules or self.rules)
        return super().replaced_by(other)

    def phrase_length(self, word: str) -> int:
        """As for any dictionary, and 2 for a sum of money, as `$5 million` is read out whole."""
        is_money = word != "" and unicodedata.category(word[0]) == "Sc"
        return max(super().phrase_length(word), 1 + is_money)

    @cached_property
    def phones(self) -> frozenset[str]:
        """CMUdict's phones, and those of the entries."""
        return super().phones.union(ENGLISH_PHONES)


def english_lexicon() -> Dictionary:
    """Get the built-in English dictionary. Nothing is read until a word is looked up.

    Returns
    -------
    Dictionary
        CMUdict with its stress marks, in `ENGLISH_PHONES`. A number or amount has each of its
        readings as a pronunciation. Look words up in it: iteration does not list them.
    """
    return EnglishDictionary()


@lru_cache(maxsize=65536)
def _built_in(key: str) -> tuple[tuple[str, ...], ...]:
    if not key or key != key.lower():
        return ()
    word = _without_accents(key)
    if listed := cmudict_phones(word) or _with_clitic(word):
        return tuple(listed)
    # Every reading gets its main pronunciation before any gets a second.
    ways = chain.from_iterable(zip_longest(*map(_said, readings(key))))
    return tuple(islice(dict.fromkeys(filter(None, ways)), _MOST_VARIANTS))


def _said(words: str) -> list[tuple[str, ...]]:
    choices = [cmudict_phones(word) or guess_english(word) for word in words.split()]
    return [tuple(chain(*way)) for way in islice(product(*choices), _MOST_VARIANTS)]


def _with_clitic(word: str) -> list[tuple[str, ...]]:
    """A listed word with an ending such as `'s`, or with `in'` for `ing`."""
    if word.endswith("in'"):
        return [(*way[:-1], "N") for way in cmudict_phones(word[:-1] + "g") if way[-1] == "NG"]
    stem, _, clitic = word.rpartition("'")
    if clitic == "s":
        return [(*way, *_S_AFTER.get(way[-1], ("Z",))) for way in cmudict_phones(stem)]
    return [(*way, *_CLITICS[clitic]) for way in cmudict_phones(stem) if clitic in _CLITICS]


def _without_accents(word: str) -> str:
    signs = unicodedata.normalize("NFD", word.replace("ʼ", "'"))
    return "".join(sign for sign in signs if not unicodedata.combining(sign))
