"""The columns that come from the labels: each phone's word, neighbours, stress and position."""

from collections.abc import Iterator
from typing import NamedTuple

from phonokern.core.types import Seconds
from phonokern.corpus.context import Word, phrases
from phonokern.corpus.records import Utterance
from phonokern.lexicon.ipa import base_label
from phonokern.lexicon.phone_types import VOWEL, PhoneSet, is_phone


class PhoneToken(NamedTuple):
    """One phone in its context. docs/measuring.md explains the fields, which are columns."""

    recording: str
    speaker: str
    word: str
    phone: str
    previous: str
    next: str
    start: Seconds
    end: Seconds
    confidence: float | None
    base: str
    type: str
    stress: int | None
    position: str
    syllable: int | None
    syllables: int | None
    word_position: str
    word_start: Seconds | None
    word_end: Seconds | None


def phone_tokens(recording: str, utterance: Utterance, phones: PhoneSet) -> Iterator[PhoneToken]:
    """Yield the phones of `utterance`, in the named `recording`, whose labels are in `phones`."""
    for phrase in phrases(utterance, is_phone):
        labels = ["", *(phone.label for _, own in phrase for phone in own), ""]
        neighbours = zip(labels, labels[2:], strict=False)
        for number, word in enumerate(phrase):
            for phone, stress, place in _in_word(word, _position(number, len(phrase)), phones):
                names = recording, utterance.speaker, word[0] or "", phone.label, *next(neighbours)
                kind = base_label(phone.label), phones.types[phone.label], stress
                yield PhoneToken(*names, phone.start, phone.end, phone.confidence, *kind, *place)


def _in_word(word: Word, word_position: str, phones: PhoneSet) -> Iterator[tuple]:
    label, own = word
    labels = [phone.label for phone in own]
    nuclei = [phones.types[one] == VOWEL for one in labels]
    count, syllable = sum(nuclei), 0
    for number, (phone, stress) in enumerate(zip(own, phones.stresses(labels), strict=True)):
        syllable += nuclei[number]
        within = _position(number, len(own)), syllable if nuclei[number] else None, count
        place = *within, word_position, own[0].start, own[-1].end
        yield phone, stress, place if label else ("", None, None, "", None, None)


def _position(number: int, count: int) -> str:
    if count == 1:
        return "only"
    return "initial" if number == 0 else "final" if number == count - 1 else "medial"
