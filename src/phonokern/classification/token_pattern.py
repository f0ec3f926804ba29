"""Chooses phones by their context, written as in a phonological rule: `t / vowel _ vowel`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from phonokern.core.errors import PhonokernError
from phonokern.core.progress import log
from phonokern.corpus.context import phrases
from phonokern.corpus.records import Utterance
from phonokern.formats.records import Interval
from phonokern.lexicon.ipa import base_label
from phonokern.lexicon.phone_types import CONSONANTS, VOWEL, PhoneSet, is_phone

_WORD_EDGE, _PAUSE = "#", "pause"
_SHORT_NAMES = {"V": VOWEL, "C": "consonant"}
_CLASSES = (VOWEL, "consonant", *CONSONANTS, "stressed", "unstressed", "*", _WORD_EDGE, _PAUSE)
_LONE_GAP = re.compile(r"(?<!\S)_(?!\S)")  # X-SAMPA's diacritics, as in t_h, have underscores too
_EXAMPLE = 'write it as "t,d / vowel _ vowel", or as "t,d" alone'

_Slot = frozenset[str]  # alternatives: classes, and phones in brackets


class _Place(NamedTuple):
    """A phone, or the edge of a word, with every name that it answers to."""

    names: frozenset[str]
    phone: Interval | None = None


@dataclass(frozen=True)
class TokenPattern:
    """A target with the slots before and after it, each from the nearest outwards.

    Attributes
    ----------
    target : frozenset of str
    before, after : tuple of frozenset of str
    phones : PhoneSet
        The labels of the corpus that it is to be matched in.
    """

    target: _Slot
    before: tuple[_Slot, ...]
    after: tuple[_Slot, ...]
    phones: PhoneSet

    @classmethod
    def parse(cls, text: str, phones: PhoneSet) -> Self:
        """Read the pattern in `text`, for a corpus with these `phones`.

        Raises PhonokernError if it is malformed, or has a slot that no phone of the corpus fits.
        """
        spaced = re.sub(r"\s*,\s*", ",", unicodedata.normalize("NFC", text))
        target, slash, context = spaced.partition("/")
        gap = _LONE_GAP if _LONE_GAP.search(context) else "_"
        sides = re.split(gap, context) if slash else ["", ""]
        if len(target.split()) != 1 or len(sides) != 2:
            raise PhonokernError(f"the tokens {text!r} cannot be read; {_EXAMPLE}")
        before, after = (tuple(_slot(one, phones) for one in side.split()) for side in sides)
        return cls(_slot(target.strip(), phones), before[::-1], after, phones)

    def tokens(self, utterance: Utterance) -> Iterator[Interval]:
        """Yield the phones of `utterance` that match."""
        places = list(self._places(utterance))
        for number, (names, phone) in enumerate(places):
            if (
                phone
                and names & self.target
                and _fits(self.before, (places[n] for n in range(number - 1, -1, -1)))
                and _fits(self.after, (places[n] for n in range(number + 1, len(places))))
            ):
                yield phone

    def _places(self, utterance: Utterance) -> Iterator[_Place]:
        yield (pause := _Place(frozenset({_WORD_EDGE, _PAUSE})))
        for phrase in phrases(utterance, is_phone):
            for number, (_, own) in enumerate(phrase):
                if number:
                    yield _Place(frozenset({_WORD_EDGE}))
                stresses = self.phones.stresses([phone.label for phone in own])
                for phone, stress in zip(own, stresses, strict=True):
                    kind = self.phones.types[phone.label]
                    names = {f"[{phone.label}]", "*", kind}
                    names |= {"consonant"} if kind in CONSONANTS else set()
                    names |= set() if stress is None else {"stressed" if stress else "unstressed"}
                    yield _Place(frozenset(names), phone)
            yield pause


def _slot(text: str, phones: PhoneSet) -> _Slot:
    names, absent = set(), []
    for item in text.split(","):
        if (name := _SHORT_NAMES.get(item, item)) in _CLASSES:
            names.add(name)
            continue
        label = item[1:-1] if item[:1] + item[-1:] == "[]" else item
        found = [one for one in phones.types if label in (one, base_label(one))] or [
            one for one in phones.types if label.lower() in (one.lower(), base_label(one).lower())
        ]
        names |= {f"[{one}]" for one in found}
        absent += [] if found else [item]
    if not names:
        known = f"there are {' '.join(phones.types)}, and the classes {', '.join(_CLASSES)}"
        raise PhonokernError(f"no phone of the corpus is {text!r}; {known}")
    for item in absent:
        log.warning(f"no phone of the corpus is {item!r}, so only the rest of {text!r} is used")
    return frozenset(names)


def _fits(slots: Sequence[_Slot], outwards: Iterable[_Place]) -> bool:
    """A word's edge is passed over unless a slot asks for it. A pause never is."""
    places = iter(outwards)
    for slot in slots:
        place = next(places, None)
        if place and place.names == {_WORD_EDGE} and _WORD_EDGE not in slot:
            place = next(places)
        if not (place and place.names & slot):
            return False
    return True
