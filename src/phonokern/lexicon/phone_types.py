"""What kind of sound each phone label names, and the stress that it marks."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Self

from phonokern.corpus.context import phrases
from phonokern.corpus.records import Recording
from phonokern.corpus.words import is_noise, is_silence
from phonokern.lexicon.ipa import as_ipa, base_label, is_arpabet, is_vowel
from phonokern.lexicon.phonology import PARTS, PhonologicalFeatures, part_features

VOWEL, OTHER = "vowel", "other"
OBSTRUENTS = ("stop", "affricate", "fricative")
CONSONANTS = (*OBSTRUENTS, "nasal", "liquid", "flap", "glide")

_GARBAGE = "spn"  # what aligners write for a word that they cannot pronounce
_IPA_STRESS = {"ˈ": 1, "ˌ": 2}
# Letters that are vowels in some spellings, as w is in Welsh and v in Muscogee. Each is one if at
# least this share of its tokens has no vowel beside it in the word. Consonants seldom lack one,
# and the limit is low for y because a vowel in diphthongs, as in Finnish, often has one.
_LEAST_SHARE_AS_NUCLEUS = {"y": 0.25, "w": 0.5, "v": 0.5}
_FEWEST_NUCLEI = 5  # to make a vowel of what IPA has as a consonant


def is_phone(label: str) -> bool:
    """Whether a `label` on a phone tier is a speech sound, and not a pause, a noise or `spn`."""
    return not (is_silence(label) or is_noise(label) or label.lower() == _GARBAGE)


class PhoneSet:
    """The phone labels of a corpus, in IPA, ARPAbet or X-SAMPA, or as letters of any script.

    Parameters
    ----------
    labels : iterable of str
        All of them, since the whole set decides the alphabet.
    vowels : collection of str, optional
        The labels of the vowels, with or without stress and tone, in place of those recognised.
    words : iterable of sequence of str, optional
        The labels of each word that is said. They show whether `y`, `w` and `v` are vowels, which
        otherwise have their values in IPA.

    Attributes
    ----------
    types : dict of str to str
        For each label, VOWEL, one of CONSONANTS, or OTHER if the label does not tell.
    is_guess : bool
        Whether some label may have been wrongly taken for a vowel, or wrongly not.
    """

    def __init__(
        self,
        labels: Iterable[str],
        vowels: Collection[str] | None = None,
        words: Iterable[Sequence[str]] = (),
    ) -> None:
        names = sorted(filter(is_phone, set(labels)))
        features = part_features(names, version=2)
        ends = features[::PARTS], features[PARTS - 1 :: PARTS]
        self.types = dict(zip(names, map(_type, as_ipa(names), *ends), strict=True))
        self._has_digits = is_arpabet(names)
        self._has_marks = any(mark in name for name in names for mark in _IPA_STRESS)
        self.is_guess = False
        if vowels is None and not self._has_digits:
            self._guess_vowels(words)
        for name in names if vowels is not None else ():
            if vowels and (name in vowels or base_label(name) in vowels):
                self.types[name] = VOWEL
            elif self.types[name] == VOWEL:
                self.types[name] = OTHER

    @classmethod
    def of(cls, recordings: Sequence[Recording], vowels: Collection[str] | None = None) -> Self:
        """The set of the timed phones in `recordings`, with `vowels` as for the class."""
        utterances = [one for recording in recordings for one in recording.utterances]
        spoken = (word for one in utterances for run in phrases(one, is_phone) for _, word in run)
        words = ([phone.label for phone in word] for word in spoken)
        return cls((phone.label for one in utterances for phone in one.phones), vowels, words)

    def stresses(self, word: Sequence[str]) -> list[int | None]:
        """Read the stress from the phones of one `word`.

        An IPA stress mark belongs to the vowel that bears or follows it. Each vowel gets 1 for
        primary stress, 2 for secondary and 0 for none. Other phones get None, and so do all if the
        labels do not mark stress.
        """
        found: list[int | None] = []
        marked = 0
        for label in word:
            marked = next((level for mark, level in _IPA_STRESS.items() if mark in label), marked)
            if self.types[label] != VOWEL:
                found.append(None)
            elif self._has_digits and label[-1] in "012":
                found.append(int(label[-1]))
            else:
                found.append(marked if self._has_marks else None)
                marked = 0
        return found

    def _guess_vowels(self, words: Iterable[Sequence[str]]) -> None:
        bases = {name: base_label(name) for name in self.types}
        letters = {name: base for name, base in bases.items() if base in _LEAST_SHARE_AS_NUCLEUS}
        others = {name: kind for name, kind in self.types.items() if name not in letters}
        vocalic = {name for name, kind in others.items() if kind not in CONSONANTS}
        tokens, nuclei = Counter[str](), Counter[str]()
        for word in words if letters else ():
            # A word of one letter tells nothing: Spanish y is a vowel, and Czech v is none.
            for place, label in enumerate(word if len(word) > 1 else ()):
                if label in letters:
                    tokens[letters[label]] += 1
                    around = word[max(place - 1, 0) : place + 2]
                    nuclei[letters[label]] += vocalic.isdisjoint(around)
        for name, letter in letters.items():
            is_nucleus = nuclei[letter] >= _LEAST_SHARE_AS_NUCLEUS[letter] * tokens[letter]
            if self.types[name] == VOWEL:
                self.types[name], self.is_guess = VOWEL if is_nucleus else "glide", True
            elif is_nucleus and nuclei[letter] >= _FEWEST_NUCLEI:
                self.types[name], self.is_guess = VOWEL, True
        self.is_guess |= any(
            _is_romanised(bases[name][0]) for name in others if others[name] == VOWEL
        )


def _is_romanised(sign: str) -> bool:
    """Whether it is of another script, and so has only the value that is commonest there."""
    return not (sign.isascii() or unicodedata.name(sign, "").startswith(("LATIN", "MODIFIER")))


def _type(ipa: str, first: PhonologicalFeatures, last: PhonologicalFeatures) -> str:
    start, end = _manner(first), _manner(last)
    if start == VOWEL or (start, end) == ("glide", VOWEL):
        return VOWEL
    if any(map(is_vowel, ipa)):  # a syllable, or a keyword such as FLEECE
        return OTHER
    if start == "stop" and end == "fricative":
        return "affricate"
    return start if end in ("glide", OTHER) else end


def _manner(features: PhonologicalFeatures) -> str:
    if features.keys() & {"closure", "release"}:
        return "stop"
    weight, name = max((features.get(name, 0), name) for name in (VOWEL, *CONSONANTS))
    return name if weight else OTHER
