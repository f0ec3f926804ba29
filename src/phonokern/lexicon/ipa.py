"""Any phone label as approximate IPA: ARPAbet, X-SAMPA, or a letter of any script."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache


def _table(pairs: str) -> dict[str, str]:
    return {pair[0] + name: ipa for pair in pairs.split() for name, ipa in [pair[1:].split(":")]}


ARPABET = _table(
    "aa:ɑ ae:æ ah:ʌ ao:ɔ aw:aʊ ax:ə ax-h:ə̥ axr:ɚ ay:aɪ eh:ɛ er:ɝ ey:eɪ ih:ɪ ix:ᵻ iy:i ow:oʊ oy:ɔɪ "
    "uh:ʊ uw:u ux:ʉ ch:tʃ jh:dʒ dh:ð th:θ sh:ʃ zh:ʒ dx:ɾ el:l̩ em:m̩ en:n̩ eng:ŋ̩ ng:ŋ nx:n̆ hh:h "
    "hv:ɦ q:ʔ r:ɹ y:j wh:ʍ bcl:b̚ dcl:d̚ gcl:g̚ pcl:p̚ tcl:t̚ kcl:k̚"
)
_UNSTRESSED_ARPABET = {"ah0": "ə", "er0": "ɚ"}
_ARPABET_VOWEL = re.compile(r"(?:A[AEHOWXY]|E[HRY]|I[HXY]|O[WY]|U[HWX])[012]?")
_XSAMPA = str.maketrans(
    "ABCDEGHIJLMNOQRSTUVXYZ@{}&?123456789", "ɑβçðɛɣɥɪɲʎɯŋɔɒʁʃθʊʌχʏʒəæʉɶʔɨøɜɾɫɐɤɵœ"
)
_XSAMPA_SIGN = re.compile(r"[@{}\\]|^[A-Z]:?$|^[td][SZ]$")
_XSAMPA_MARKS = _table("_h:ʰ _w:ʷ _j:ʲ _>:ʼ _0:\u0325 ~:\u0303 =:\u0329 r\\:ɹ \\: `:")

# Tone and stress: IPA's accents, stress marks, tone letters and arrows, and digits. Then Thai's and
# Lao's tone marks, and Arabic's sign for "no vowel".
_PROSODY = re.compile(
    "[\u0300\u0301\u0302\u0304\u0309\u030b\u030c\u030d\u030f\u1dc4-\u1dc9ˈˌˆˇˉˊˋ˥-˩꜀-ꜟ↗↘"
    "0-9⁰¹²³⁴-⁹₀-₉\u0e48-\u0e4b\u0ec8-\u0ecb\u0652]"
)
VIRAMA = 9  # the Unicode combining class
TONE_BEARERS = "mnŋ"  # beside vowels; on another consonant an accent makes a new letter, as in š

# Letters and digraphs of practical spellings, by their commonest values.
_SPELLINGS = _table(
    "š:ʃ ś:ɕ ş:ʃ ș:ʃ ṣ:ʃ ŝ:ʃ č:tʃ ć:tɕ ĉ:tʃ ž:ʒ ź:ʑ ż:ʒ ǰ:dʒ ǯ:dʒ ñ:ɲ ň:ɲ ṅ:ŋ ł:w ľ:ʎ ř:r "
    "ț:ts ţ:ts đ:ɗ ƙ:kʼ ƴ:ʄ ƒ:ɸ ƛ:tɬ ğ:ɰ þ:θ ß:s ı:ɯ ư:ɯ ơ:ɤ ä:æ ö:ø ü:y å:o ǝ:ə ẹ:ɛ ọ:ɔ ɩ:ɪ "
    "ɷ:ʊ ʧ:tʃ ʤ:dʒ ʦ:ts ʣ:dz ʨ:tɕ ʥ:dʑ ɿ:ɨ ʅ:ɨ ᵿ:ʉ ȵ:ɲ ꞌ:ʔ ɂ:ʔ ε:ɛ ω:ɔ γ:ɣ δ:ð φ:f υ:i ж:ʒ "
    "х:x ч:tʃ ш:ʃ щ:ɕ ц:ts ы:ɨ й:j ь:j ъ:ə э:ɛ ё:jo ј:j ў:w ә:æ ө:ø ү:y ң:ŋ ғ:ʁ қ:q ا:aː "
    "آ:ʔaː ى:aː ة:a ء:ʔ أ:ʔ إ:ʔ ؤ:ʔ ئ:ʔ ع:ʕ ح:ħ خ:x غ:ɣ ث:θ ذ:ð و:w ي:j ی:j א:ʔ ע:ʕ ח:χ ש:ʃ "
    "अ:ə ᅥ:ʌ ᅳ:ɯ ᅢ:ɛ ᆯ:l ᄅ:ɾ อ:ɔ ー:ə っ:ʔ ッ:ʔ "
)
_DIGRAPHS = _table("sh:ʃ ch:tʃ zh:ʒ ng:ŋ ny:ɲ gh:ɣ dh:ð th:θ kh:kʰ ph:pʰ bh:bʱ")
_ROMANISED = _DIGRAPHS | _table("c:tʃ j:dʒ jh:dʒʱ y:j th:tʰ dh:dʱ gh:gʱ eo:ʌ eu:ɯ ':ʔ `:ʔ")
_ROMANISED_SOUND = re.compile("|".join(sorted(_ROMANISED, key=len, reverse=True)))
_LETTERS_ALONE = _table("':ʔ ’:ʔ ʼ:ʔ ʻ:ʔ ʾ:ʔ ˀ:ʔ ʿ:ʕ ?:ʔ 7:ʔ 2:ʔ 3:ʕ !:ǃ |:ǀ @:ə")
_MARKS = str.maketrans({":": "ː", "꞉": "ː", "·": "ː", "\u0651": "ː", "'": "ʼ", "’": "ʼ"})
_IPA_OUTSIDE_LATIN = "βθχ"
_VOWELS = frozenset("iyɨʉɯuɪʏʊᵻeøɘɵɤoəɚɛœɜɝɞʌɔæɐaɶɑɒ")


def as_ipa(labels: Sequence[str]) -> list[str]:
    """Write phone labels in IPA, without tone and stress.

    Parameters
    ----------
    labels : sequence of str
        A phone set in IPA, ARPAbet or X-SAMPA, or the letters of any script. The whole set decides
        whether a label such as `Y` or `ng` is ARPAbet.

    Returns
    -------
    list of str
        The IPA of each label. A letter gets the value that it most often has, and a sign for a
        syllable gets all its sounds. The string is empty for a label that tells nothing.
    """
    lower_case = is_arpabet(labels)
    upper_case = any(map(_ARPABET_VOWEL.fullmatch, labels))
    xsampa = not upper_case and sum(bool(_XSAMPA_SIGN.search(label)) for label in labels) > 1
    found = []
    for label in labels:
        if label.isascii() and (lower_case or (upper_case and label.isupper())):
            name = label.lower().rstrip("012")
            found.append(_UNSTRESSED_ARPABET.get(label.lower()) or ARPABET.get(name, name))
        elif xsampa and label.isascii():
            for sign, mark in _XSAMPA_MARKS.items():
                label = label.replace(sign, mark)
            found.append(_spelling_as_ipa(label.translate(_XSAMPA)))
        else:
            found.append(_spelling_as_ipa(label))
    return found


def is_arpabet(labels: Sequence[str]) -> bool:
    """Whether most of the vowels among the phone `labels` are ARPAbet, in either case."""
    bare = [label.lower().rstrip("012") for label in labels]
    vowels = {name for name in bare if name[:1] in "aeiou"}
    return 2 * len(vowels & ARPABET.keys()) > len(vowels)


@lru_cache(maxsize=4096)
def base_label(label: str) -> str:
    """Remove a phone label's marks of tone and stress, so that its variants can share a model.

    Parameters
    ----------
    label : str
        A phone or letter, such as `á`, `a3`, `ˈa` or `AA1`.

    Returns
    -------
    str
        The label without them, such as `a` or `AA`. Marks of length, nasality and quality stay, and
        so does an accent that makes another consonant, as in `š`. A label that is nothing but such
        marks or digits is returned as it is.
    """
    kept = ""
    for sign in unicodedata.normalize("NFD", label):
        if unicodedata.combining(sign) == VIRAMA:
            continue
        if sign == "'" and is_vowel(kept[:1]):  # as in Italian e' for è
            continue
        if _PROSODY.match(sign):
            bearer = next((s for s in reversed(kept) if not unicodedata.combining(s)), "")
            is_accent = "\u0300" <= sign <= "\u036f"
            if not is_accent or bearer in TONE_BEARERS or is_vowel(bearer):
                continue
        kept += sign
    has_letter = any(unicodedata.category(sign) in ("Ll", "Lu", "Lo") for sign in kept)
    return unicodedata.normalize("NFC", kept) if has_letter else label


@lru_cache(maxsize=4096)
def is_vowel(letter: str) -> bool:
    """Whether one `letter`, of any script and with any marks, ends in a vowel."""
    bare = unicodedata.normalize("NFD", letter)[:1].lower()
    return _letter_as_ipa(bare).rstrip("ː")[-1:] in _VOWELS


@lru_cache(maxsize=4096)
def _spelling_as_ipa(label: str) -> str:
    text = base_label(label).lower()
    if whole := _LETTERS_ALONE.get(text) or _DIGRAPHS.get(text):
        return whole
    return _PROSODY.sub("", "".join(map(_letter_as_ipa, text.translate(_MARKS))))


def _letter_as_ipa(letter: str) -> str:
    if letter in _SPELLINGS:
        return _SPELLINGS[letter]
    name = unicodedata.name(letter, "") if letter else ""
    if not name or name.startswith(("LATIN", "MODIFIER", "COMBINING", "SUPERSCRIPT")):
        return letter
    if letter in _IPA_OUTSIDE_LATIN:
        return letter
    if unicodedata.category(letter) == "Mn" and re.search("DOT|DAGESH|NUKTA", name):
        return ""
    from anyascii import anyascii

    romanised = anyascii(letter).lower()
    return _ROMANISED_SOUND.sub(lambda sound: _ROMANISED[sound[0]], romanised)
