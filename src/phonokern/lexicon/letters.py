"""A word's letters, which serve as its phones where there is no dictionary."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from phonokern.corpus.words import fold
from phonokern.formats.records import Lexicon
from phonokern.lexicon.ipa import VIRAMA, is_vowel

_SAMPLED_WORDS, _GRAPHEMIC_SHARE = 200, 0.7
_TIES = "\u0361\u035c"
_PRENASALS = "ᵐᶬⁿᶯᶮᵑᶰ"
_STRESS = "ˈˌ"
_SILENT = frozenset(_STRESS + '-=_.,;*+/\\()[]<>"“”«»‿–—\u0640\u110b')  # ends with tatweel and ㅇ
_UNSPOKEN = ("C", "Z", "So")  # the Unicode categories of joiners, spaces and emoji
_LENGTH_AND_TONE = re.compile("[:꞉·˥-˩˞꜀-꜖↗↘⁰¹²³⁴-⁹₀-₉^~]")
# Marks that are sounds of their own, by their Unicode names.
_SOUNDED_MARK = re.compile(
    "VOWEL|SUBJOINED|CONSONANT SIGN|SEMIVOWEL|ANUSVARA|VISARGA|SARA |MAI HAN-AKAT|"
    "^ARABIC (FATHA|DAMMA|KASRA|LETTER)|^HEBREW POINT (SHEVA|HATAF|HIRIQ|TSERE|SEGOL|PATAH|QAMATS|"
    "HOLAM|QUBUTS)"
)
_VOWEL_WRITTEN_FIRST = re.compile("([เ-ไເ-ໄ])([ก-ฮກ-ຮ])")  # Thai and Lao
# Unicode gives the scripts from Devanagari to Malayalam one layout, in blocks of 128.
_INDIC = range(0x900, 0xD80)
_INDIC_A, _INDIC_CONSONANTS, _INDIC_VOWEL_SIGNS = 0x05, range(0x15, 0x3A), range(0x3E, 0x4D)


def graphemes(word: str) -> tuple[str, ...]:
    """Split a word into letters with their marks, losing nothing.

    Parameters
    ----------
    word : str
        The word, usually from `fold`.

    Returns
    -------
    tuple of str
        Pieces that join to give `word` exactly. Letters under a tie bar are one piece, and each
        hyphen, apostrophe or digit is a piece of its own.
    """
    found: list[str] = []
    for character in word:
        category = unicodedata.category(character)
        modifies = category in ("Mn", "Me") or (category == "Lm" and character not in "ʻˈˌ")
        if found and (modifies or found[-1][-1] in _TIES):
            found[-1] += character
        else:
            found.append(character)
    return tuple(found)


def letters(word: str, whole: Collection[str] = ()) -> tuple[str, ...]:
    """Split a word into the letters that stand for its sounds.

    Hangul is cut into jamo, and the vowel signs of Arabic, Hebrew and Indic scripts stand alone.
    A colon or tone letter marks the letter before it. A digit is a tone mark, unless it begins a
    syllable. An apostrophe marks a consonant before it, and is otherwise a glottal stop.

    Parameters
    ----------
    word : str
        The word, normalised by `fold`.
    whole : collection of str, optional
        Syllables that are not to be cut, since a model has them as phones.

    Returns
    -------
    tuple of str
        The letters, each with its marks, and without hyphens, joiners and IPA's stress marks. Empty
        for a number, or a word that begins with one of several digits.
    """
    word = _VOWEL_WRITTEN_FIRST.sub(r"\2\1", unicodedata.normalize("NFC", word))
    if not any(map(str.isalpha, word)) or (word[:2].isdecimal() and len(word) > 1):
        return ()
    pieces = [s for one in graphemes(word) for s in ((one,) if one in whole else _sounds(one))]
    pieces = _with_prenasals_moved(pieces, whole)
    has_tone_digits = word[-1].isdecimal() and word[-1] != "7"
    found: list[str] = []
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=True):
        sign = piece[0]
        is_tone = _LENGTH_AND_TONE.match(sign)
        if sign in _SILENT or (unicodedata.category(sign).startswith(_UNSPOKEN) and not is_tone):
            continue
        if sign.isdecimal():
            is_mark = has_tone_digits or not is_vowel(following)
        elif sign == "'":
            is_mark = bool(found) and not is_vowel(found[-1])
        else:
            is_mark = bool(is_tone)
        if is_mark and found:
            found[-1] += piece
        else:
            found.append(piece)
    if len(found) > 1 and _LENGTH_AND_TONE.match(found[0]):  # a tone written before its syllable
        found[:2] = [found[0] + found[1]]
    return tuple(found)


def spellings(word: str, whole: Collection[str] = ()) -> list[tuple[str, ...]]:
    """List the ways in which a word's letters may be said.

    Parameters
    ----------
    word : str
        The word, normalised by `fold`.
    whole : collection of str, optional
        As for `letters`.

    Returns
    -------
    list of tuple of str
        The `letters`, if there are any. An Indic word also comes with its unwritten vowels: all but
        the last, all of them, and those that Hindi keeps. An apostrophe at the end also comes as a
        mark on the vowel before it, since it may show stress or an elision.
    """
    written = letters(word, whole)
    if written[1:] and written[-1] == "'":
        return [written, (*written[:-2], written[-2] + "'")]
    places = [i for i in range(len(written)) if _has_inherent_vowel(written, i)]
    if not places:
        return [written] if written else []
    inner = [place for place in places if place < len(written) - 1]
    kept = set(inner)
    for place in reversed(inner):  # Hindi drops it between a vowel and a consonant that has a vowel
        before = place > 0 and (place - 1 in kept or _is_indic_vowel(written[place - 1]))
        after = place + 1 in kept or _is_indic_vowel("".join(written[place + 2 : place + 3]))
        if before and after:
            kept.remove(place)

    def said(vowels: Collection[int]) -> tuple[str, ...]:
        pairs = ((one, _inherent_vowel(one) * (i in vowels)) for i, one in enumerate(written))
        return tuple(sound for pair in pairs for sound in pair if sound)

    return list(dict.fromkeys([said(inner), said(places), said(kept), written]))


def is_spelled(word: str, phones: tuple[str, ...]) -> bool:
    """Whether `phones` are just the letters of `word`, as today or as format-1 models cut them."""
    whole = (one for one in graphemes(word) if unicodedata.category(one[0])[0] in "LM")
    return phones in spellings(word) or phones == tuple(x for x in whole if x[0] not in _STRESS)


def is_graphemic(lexicon: Lexicon) -> bool:
    """Whether `lexicon` is empty, or most of its words have their letters as phones."""
    sample = sorted(lexicon)[:: len(lexicon) // _SAMPLED_WORDS + 1]
    spelled = sum(is_spelled(word, lexicon[word][0].phones) for word in sample)
    return spelled >= _GRAPHEMIC_SHARE * len(sample)


def fold_turkic(word: str) -> str:
    """Normalise a `word` as `fold` does, for a language in which `I` is the capital of `ı`."""
    return fold(word.replace("I", "ı"))


@lru_cache(maxsize=16384)
def _sounds(grapheme: str) -> tuple[str, ...]:
    if "가" <= grapheme[0] <= "힣":
        return tuple(unicodedata.normalize("NFD", grapheme))
    found = [grapheme[0]]
    for mark in grapheme[1:]:
        name = unicodedata.name(mark, "")
        if _SOUNDED_MARK.search(name):
            found.append(mark)
        elif not name.startswith("VARIATION"):
            # Unicode puts a consonant's shadda or dagesh after its vowel.
            found[0 if name.startswith(("ARABIC", "HEBREW")) else -1] += mark
    return tuple(one.replace("\u0640", "") for one in found if one != "\u0640")


def _with_prenasals_moved(pieces: list[str], whole: Collection[str]) -> list[str]:
    """Give a raised nasal, as in `aᵐba`, to the consonant after it."""
    for place, following in enumerate(pieces[1:]):
        piece, is_consonant = pieces[place], following[0].isalpha() and not is_vowel(following)
        if piece[-1] in _PRENASALS and is_consonant and piece not in whole:
            pieces[place : place + 2] = piece[:-1], piece[-1] + following
    return list(filter(None, pieces))


def _indic_place(letter: str) -> int | None:
    return ord(letter[0]) % 128 if letter and ord(letter[0]) in _INDIC else None


def _is_indic_vowel(letter: str) -> bool:
    place = _indic_place(letter)
    return place in _INDIC_VOWEL_SIGNS or place in range(_INDIC_A, _INDIC_CONSONANTS[0])


def _inherent_vowel(consonant: str) -> str:
    return chr(ord(consonant[0]) // 128 * 128 + _INDIC_A)


def _has_inherent_vowel(written: tuple[str, ...], place: int) -> bool:
    letter, following = written[place], "".join(written[place + 1 : place + 2])
    return (
        _indic_place(letter) in _INDIC_CONSONANTS
        and _indic_place(following) not in _INDIC_VOWEL_SIGNS
        and not any(
            unicodedata.combining(mark) == VIRAMA or _indic_place(mark) in _INDIC_VOWEL_SIGNS
            for mark in letter[1:]
        )
    )
