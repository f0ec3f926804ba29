"""A pronunciation dictionary that is ready for looking up words as people type them."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from phonokern.core.types import StrPath
from phonokern.corpus.words import fold
from phonokern.formats.lexicon import read_lexicon, unique_pronunciations
from phonokern.formats.records import Lexicon, Pronunciation
from phonokern.formats.rule_table import read_rule_table
from phonokern.lexicon.letters import fold_turkic, is_graphemic, is_spelled, letters, spellings
from phonokern.lexicon.matching import NearSpellings
from phonokern.lexicon.rules import SpellingRules

if TYPE_CHECKING:
    from phonokern.lexicon.g2p import G2P

RuleSource: TypeAlias = StrPath | Mapping[str, str]

_PART_OF_SPEECH = re.compile(r"(?<=.)~(?:n|v|adj|adv|v_past|v_pres)\Z")  # TIMIT's live~v
_TURKIC_SHARE = 0.02  # of words with ı or İ; a few borrowed names do not make a language Turkic
_INNER_SIGN = re.compile(r"(?<=[^\W\d])[':](?=[^\W\d])")


class Dictionary(dict[str, list[Pronunciation]]):
    """Words with their pronunciations, and the way to pronounce any other word.

    `key` finds what a typed word is listed under, and `spelled_key` what an unlisted one is spelled
    from. Indexing takes either, but `in` and iteration see listed words alone. Do not change it.

    Parameters
    ----------
    entries : Lexicon, optional
        Words keyed as by `fold_lexicon`.
    rules : SpellingRules, optional
        The rules for words that are not listed.
    spells : bool, optional
        Whether such words are said as they are spelled, rather than being unknown. By default that
        is so if there are rules, or no entries.
    """

    def __init__(
        self,
        entries: Lexicon | None = None,
        rules: SpellingRules | None = None,
        spells: bool | None = None,
    ) -> None:
        super().__init__(entries or {})
        self.rules = rules
        self.spells = rules is not None or (not entries if spells is None else spells)

    def __bool__(self) -> bool:
        return len(self) > 0 or self.rules is not None or not self.spells

    def __repr__(self) -> str:
        return f"{type(self).__name__}({super().__repr__()}, {self.rules!r}, {self.spells})"

    def __missing__(self, key: str) -> list[Pronunciation]:
        listed = [one for word in self._matches(key) for one in self[word]]
        if found := unique_pronunciations(listed) or (self.spells and self.guesses(key)):
            return found
        raise KeyError(key)

    def __or__(self, other: Any) -> Any:
        """Both sets of entries, and `other`'s rules if it has any."""
        if not isinstance(other, Dictionary):
            return type(self)({**self, **other}, self.rules, self.spells)
        first = self.with_rules(other.rules)
        kind = type(other) if isinstance(other, type(self)) else type(self)
        return kind({**first, **other}, first.rules, first.spells and other.spells)

    def key(self, spelling: str) -> str | None:
        """Find a word: as typed, then in any case, then without its optional marks.

        Parameters
        ----------
        spelling : str
            The word, in Unicode NFC.

        Returns
        -------
        str or None
            Its entry's key, or None if it has no entry. If several entries fit equally well, a key
            that gives the pronunciations of them all.
        """
        matches = self._matches(spelling)
        return spelling if matches[1:] else next(iter(matches), None)

    def spelled_key(self, spelling: str, turkic: bool = False) -> str | None:
        """Find the key under which a word that is not listed is spelled out.

        Parameters
        ----------
        spelling : str
            The word as typed.
        turkic : bool, default=False
            Whether its transcript shows that `I` is the capital of `ı`.

        Returns
        -------
        str or None
            None if the word is unknown: the dictionary does not spell, or not all of this word.
        """
        if not self.spells:
            return None
        key = fold_turkic(spelling) if turkic or self.is_turkic else fold(spelling)
        if self.rules is None:
            return key if spellings(key) else None
        key = spelling if self.rules.keeps_case else key
        ways, uncovered, _ = self.rules.apply(key)
        return key if ways and not uncovered else None

    def guesses(self, spelling: str) -> list[Pronunciation]:
        """Pronounce a word that is not listed.

        Parameters
        ----------
        spelling : str
            The word as typed.

        Returns
        -------
        list of Pronunciation
            From the rules, from its letters, or by analogy with the entries. It may be empty.
        """
        if self.rules is not None:
            ways, uncovered, _ = self.rules.apply(spelling)
            if uncovered and not letters(spelling):  # a number
                return []
        elif self.spells or self._is_graphemic:
            ways = spellings(fold(spelling), self.phones)
        else:
            ways = [self._g2p.pronounce(fold(spelling))]
        return [Pronunciation(phones) for phones in ways if phones]

    def with_rules(self, rules: SpellingRules | None) -> Self:
        """A copy that spells by `rules`, without the entries that were only ever spelled out."""
        if rules is None:
            return self
        kept = {word: ways for word, ways in self.items() if not self._is_spelled_out(word)}
        return type(self)(kept, rules)

    def replaced_by(self, other: "Dictionary") -> "Dictionary":
        """The entries of `other`, which a user gave in place of these, with these rules."""
        return other if other.rules or not self.rules else type(other)(other, self.rules)

    def phrase_length(self, word: str) -> int:
        """The most words in an entry with spaces that may begin with `word`, or else 1."""
        return self._phrase_lengths.get(fold(word), 1)

    @cached_property
    def phones(self) -> frozenset[str]:
        """The phones that the entries use."""
        return frozenset(phone for ways in self.values() for way in ways for phone in way.phones)

    @cached_property
    def is_turkic(self) -> bool:
        """Whether `I` is the capital of `ı` in this language."""
        return _is_turkic(self) or (self.rules is not None and "ı" in self.rules.signs)

    @cached_property
    def inner_signs(self) -> frozenset[str]:
        """Of the apostrophe and the colon, those that entries have between two letters."""
        return frozenset(_INNER_SIGN.findall(" ".join(self)))

    @cached_property
    def longest_word(self) -> int:
        """The number of characters in the longest entry."""
        return max(map(len, self), default=0)

    @cached_property
    def _is_graphemic(self) -> bool:
        return is_graphemic(self)

    @cached_property
    def _g2p(self) -> "G2P":
        from phonokern.lexicon.g2p import G2P  # Numba is slow to import

        return G2P(self)

    @cached_property
    def _near(self) -> NearSpellings:
        return NearSpellings(self)

    @cached_property
    def _phrase_lengths(self) -> dict[str, int]:
        phrases = sorted((fold(word).split() for word in self if " " in word), key=len)
        return {words[0]: len(words) for words in phrases if words}

    def _matches(self, spelling: str) -> list[str]:
        spelling = spelling.replace("\u00a0", " ")  # as a language model holds a phrase
        if spelling in self:
            return [spelling]
        if self.rules is not None and self.rules.keeps_case:
            return []
        turkic = "I" in spelling and self.is_turkic
        if turkic and fold_turkic(spelling) in self:
            return [fold_turkic(spelling)]
        if self.spells and self.rules is None:  # every mark is a sound, so none is optional
            return [key for key in [fold(spelling)] if key in self and not turkic]
        near = self._near.of(spelling) or (self._near.of(fold_turkic(spelling)) if turkic else [])
        key = fold(spelling)
        return [key] if key in self and list(map(fold, near)).count(key) < 2 else near

    def _is_spelled_out(self, word: str) -> bool:
        if self.rules is not None:
            return self[word] == self.guesses(word)
        return self.spells and is_spelled(word, self[word][0].phones)


def fold_lexicon(lexicon: Lexicon) -> Dictionary:
    """Key a dictionary by the form under which words are looked up (see `fold`).

    Parameters
    ----------
    lexicon : Lexicon
        A dictionary with its words as written. A `Dictionary` is returned as it is.

    Returns
    -------
    Dictionary
        A new dictionary. Words that have one folded form but are said differently, such as `Polish`
        and `polish`, keep their own spellings.
    """
    if isinstance(lexicon, Dictionary):
        return lexicon
    folded_form = fold_turkic if _is_turkic(lexicon) else fold
    folded: Lexicon = {}
    firsts: dict[str, str] = {}
    shared: dict[str, Lexicon] = {}  # the words of each key that has more than one
    for word, pronunciations in lexicon.items():
        spelling = word
        if not word.isalpha() or not word.isascii():
            spelling = " ".join(unicodedata.normalize("NFC", word).split())
            spelling = _PART_OF_SPEECH.sub("", spelling)
        if (key := folded_form(spelling)) not in folded:
            folded[key], firsts[key] = pronunciations, spelling
        else:
            group = shared.setdefault(key, {firsts[key]: folded[key]})
            group[spelling] = unique_pronunciations(group.get(spelling, []) + pronunciations)
    for key, group in shared.items():
        is_one_word = len({frozenset(way.phones for way in ways) for ways in group.values()}) == 1
        del folded[key]
        folded |= {key: group[firsts[key]]} if is_one_word else group
    return Dictionary(folded)


def prepare_dictionary(lexicon: StrPath | Lexicon, g2p: RuleSource | None = None) -> Dictionary:
    """Get a dictionary that is ready for looking words up.

    Parameters
    ----------
    lexicon : str or Path or Lexicon
        A dictionary file, or the result of `read_lexicon`, which may be empty.
    g2p : str or Path or mapping, optional
        Spelling-to-sound rules for the words that it lacks: a file, or a mapping from each spelling
        to its phones with spaces between.

    Returns
    -------
    Dictionary
        The dictionary, keyed as by `fold_lexicon`.
    """
    words = fold_lexicon(lexicon if isinstance(lexicon, dict) else read_lexicon(lexicon))
    if isinstance(g2p, Mapping):
        return words.with_rules(SpellingRules({key: [way.split()] for key, way in g2p.items()}))
    return words if g2p is None else words.with_rules(SpellingRules(read_rule_table(g2p)))


def wrap_folded(folded: Lexicon) -> Dictionary:
    """The entries of `folded`, whose words are folded already, as a `Dictionary`."""
    return folded if isinstance(folded, Dictionary) else Dictionary(folded)


def _is_turkic(words: Lexicon) -> bool:
    text = "".join(words)
    return text.count("ı") + text.count("İ") > _TURKIC_SHARE * len(words)
