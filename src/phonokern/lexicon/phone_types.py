"""What kind of sound each phone label names, and the stress that it marks."""

from collections.abc import Collection, Iterable, Sequence

from phonokern.corpus.words import is_noise, is_silence
from phonokern.lexicon.ipa import as_ipa, base_label, is_arpabet, is_vowel
from phonokern.lexicon.phonology import PARTS, PhonologicalFeatures, part_features

VOWEL, OTHER = "vowel", "other"
OBSTRUENTS = ("stop", "affricate", "fricative")
CONSONANTS = (*OBSTRUENTS, "nasal", "liquid", "flap", "glide")

_GARBAGE = "spn"  # what aligners write for a word that they cannot pronounce
_IPA_STRESS = {"ˈ": 1, "ˌ": 2}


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

    Attributes
    ----------
    types : dict of str to str
        For each label, VOWEL, one of CONSONANTS, or OTHER if the label does not tell.
    """

    def __init__(self, labels: Iterable[str], vowels: Collection[str] | None = None) -> None:
        names = sorted(filter(is_phone, set(labels)))
        features = part_features(names, version=2)
        ends = features[::PARTS], features[PARTS - 1 :: PARTS]
        self.types = dict(zip(names, map(_type, as_ipa(names), *ends), strict=True))
        for name in names if vowels is not None else ():
            if vowels and (name in vowels or base_label(name) in vowels):
                self.types[name] = VOWEL
            elif self.types[name] == VOWEL:
                self.types[name] = OTHER
        self._has_digits = is_arpabet(names)
        self._has_marks = any(mark in name for name in names for mark in _IPA_STRESS)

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
