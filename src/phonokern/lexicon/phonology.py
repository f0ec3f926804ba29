"""Phonological features from phone labels, so that similar phones can share statistics.

A trained aligner depends on its features, so they have a version that it stores. Version 1 reads
labels as IPA, which suits Latin, Cyrillic and Greek letters too, or as ARPAbet where most of the
set's vowels are ARPAbet. Version 2 reads any label that `as_ipa` does, and gives diacritics their
meaning. A label without letters, such as a number, has no features.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from phonokern.core.types import Array
from phonokern.lexicon.ipa import ARPABET, as_ipa, is_arpabet

PhonologicalFeatures = dict[str, float]
PARTS = 3  # the beginning, middle and end of a phone, which differ in a diphthong or affricate

_MANNERS = {
    "stop": "pbtdʈɖcɟkɡgqɢʔʡɓɗʄɠʛʘǀǃǂǁ",
    "fricative": "ɸβfvθðszʃʒʂʐɕʑçʝxɣχʁħʕʜʢhɦɬɮʍɧ",
    "nasal": "mɱnɳɲŋɴ",
    "liquid": "lɫɭʎʟɹɻ",
    "flap": "rʀʙɾɽɺⱱ",
    "glide": "jwɥɰʋ",
}
_PLACES = {
    "labial": "pbɓʘɸβfvʍmɱʙⱱwɥʋ",
    "coronal": "tdɗǀǃǁθðszɬɮnlɫɹrɾɺʈɖʂʐɳɭɻɽ",
    "palatal": "cɟʄǂʃʒɕʑçʝɲʎjɥʂʐɧ",
    "dorsal": "kɡgqɢɠʛxɣχʁŋɴʟɫʀwɰ",
    "guttural": "ʔʡħʕʜʢhɦ",
    "sibilant": "szʃʒʂʐɕʑɬɮ",
    "rhotic": "ɹɻɚɝ",
    "lateral": "lɫɭʎʟɺ",
}
_VOICELESS = "ptʈckqʔʡʘǀǃǂǁɸfθsʃʂɕçxχħʜhɬʍɧ"
_HEIGHTS = {1.0: "iyɨʉɯujwɥɰ", 0.6: "ɪʏʊᵻ", 0.3: "eøɘɵɤo", 0.0: "əɚ", -0.3: "ɛœɜɝɞʌɔ", -0.7: "æɐ"}
_HEIGHTS[-1.0] = "aɶɑɒ"
_FRONT, _BACK, _ROUNDED = "iyɪʏeøɛœæɶjɥ", "ɯuʊɤoʌɔɑɒwɰ", "yʏøœɶʉɵɞuʊoɔɒwɥ"
_DEVOICED, _LONG, _UNRELEASED, _RELEASE = "\u0325\u030a", "ː:", "\u031a", "\ue000"
_IGNORED = "\u0361\u035cˈˌ˥˦˧˨˩\u0300\u0301\u0302\u0304\u030b\u030c\u030f0123456789"  # ties, tone
_LIGATURES = str.maketrans({"ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "'": "ʼ", "’": "ʼ"})
_CYRILLIC_AND_GREEK = str.maketrans(
    "абвгдежзиклмнопрстуфхцчшщыэюяіαγδεζηικλμνοπρσςτυφω",
    "abvgdeʒziklmnoprstufxsʃʃʃɨeuaiaɣðeziiklmnoprsstifo",
)

# What a diacritic adds to the features of its letter.
_SECONDARY: dict[str, PhonologicalFeatures] = {
    "\u0303": {"nasal": 0.4},
    "\u0328": {"nasal": 0.4},  # the ogonek of practical spellings
    "\u0329": {"vowel": 0.4},
    "\u032f": {"glide": 0.4},
    "\u032c": {"voiced": 0.4},
    "\u0324": {"guttural": 0.3},
    "\u0330": {"guttural": 0.3},
    "ʷ": {"labial": 0.2, "rounded": 0.3},
    "ʲ": {"palatal": 0.3},
    "ˠ": {"dorsal": 0.2},
    "ˤ": {"guttural": 0.2},
    "ʼ": {"guttural": 0.3},
    "˞": {"rhotic": 0.4},
}
# Raised letters that are a brief sound before or after the phone's own.
_RAISED = dict(zip("ᵐᶬⁿᶯᶮᵑᶰʰʱˀˡᵊ", "mɱnɳɲŋɴhɦʔlə", strict=True))


def part_features(labels: Sequence[str], version: int = 1) -> list[PhonologicalFeatures]:
    """Describe the beginning, middle and end of each phone by phonological features.

    Parameters
    ----------
    labels : sequence of str
        The whole phone set, which decides whether labels are ARPAbet or IPA.
    version : {1, 2}, default=1
        The version of the features.

    Returns
    -------
    list of dict of str to float
        `PARTS` entries for each phone in turn. Each maps features, such as "nasal" or "height", to
        weighted values.
    """
    if version == 1:
        return [_features(one, part) for one in _as_ipa(labels) for part in range(PARTS)]
    spellings = _with_releases(labels, as_ipa(labels))
    return [_detailed_features(one, part) for one in spellings for part in range(PARTS)]


def feature_matrix(labels: Sequence[str], version: int = 1, others: Sequence[str] = ()) -> Array:
    """Give the phonological features of `part_features` as vectors.

    Parameters
    ----------
    labels : sequence of str
        The whole phone set.
    version : {1, 2}, default=1
        The version of the features.
    others : sequence of str, optional
        A second phone set, which is read in its own alphabet. Its phones follow the first.

    Returns
    -------
    ndarray of shape (n_phones, PARTS, n_features)
        The dot product of two vectors measures how similar the two sounds are.
    """
    rows = part_features(labels, version) + part_features(others, version)
    names = {name: place for place, name in enumerate(sorted({n for row in rows for n in row}))}
    matrix = np.zeros((len(rows), len(names)))
    for place, row in enumerate(rows):
        matrix[place, [names[name] for name in row]] = list(row.values())
    return matrix.reshape(len(rows) // PARTS, PARTS, len(names))


def nearest_phone(label: str, phones: Sequence[str], version: int = 1) -> int | None:
    """Find the phone that is nearest to another in phonological features.

    Parameters
    ----------
    label : str
        The phone to match.
    phones : sequence of str
        The candidates.
    version : {1, 2}, default=1
        The version of the features.

    Returns
    -------
    int or None
        The index of the nearest candidate, or None if none resembles `label`.
    """
    rows = feature_matrix([*phones, label], version).reshape(len(phones) + 1, -1)
    related = np.flatnonzero(rows[:-1] @ rows[-1] > 0)
    distances = np.square(rows[related] - rows[-1]).sum(axis=1)
    return int(related[distances.argmin()]) if len(related) else None


def _as_ipa(labels: Sequence[str]) -> list[str]:
    if not is_arpabet(labels):
        return [label.lower() for label in labels]
    bare = [label.lower().rstrip("012") for label in labels]
    return _with_releases(bare, [ARPABET.get(name, name) for name in bare])


def _with_releases(labels: Sequence[str], spellings: list[str]) -> list[str]:
    """Where closures have labels of their own, as in TIMIT, a stop's label is its release alone."""
    names = [label.lower() for label in labels]
    closures = {name for name in names if name.endswith("cl")}
    pairs = zip(names, spellings, strict=True)
    return [spelling + _RELEASE * (f"{name}cl" in closures) for name, spelling in pairs]


@lru_cache(maxsize=4096)
def _detailed_features(spelling: str, part: int) -> PhonologicalFeatures:
    features = dict(_features(spelling.replace("ɡ", "g"), part))
    for sign in unicodedata.normalize("NFD", spelling):
        for name, value in _SECONDARY.get(sign, {}).items():
            features[name] = max(features.get(name, 0), value)
    edge = spelling[:1] if part == 0 else spelling[-1:] if part == PARTS - 1 else ""
    if edge in _RAISED:
        brief = _features(_RAISED[edge], part)
        features = {n: (features.get(n, 0) + brief.get(n, 0)) / 2 for n in features | brief}
    return features


@lru_cache(maxsize=4096)
def _features(spelling: str, part: int) -> PhonologicalFeatures:
    signs = unicodedata.normalize("NFD", spelling.translate(_LIGATURES)).replace("c\u0327", "ç")
    signs = signs.translate(_CYRILLIC_AND_GREEK)
    letters = [sign for sign in signs if unicodedata.category(sign) in ("Ll", "Lu", "Lo")]
    if not letters:
        return {}
    marks = {sign for sign in signs if sign not in letters and sign not in _IGNORED}
    ends = [letters[0], letters[-1]]
    features: PhonologicalFeatures = {}
    for letter in ends[:1] if part == 0 else ends[1:] if part == PARTS - 1 else ends:
        for name, value in _letter_features(letter, frozenset(marks)).items():
            features[name] = features.get(name, 0) + value / (2 if 0 < part < PARTS - 1 else 1)
    if len(letters) > 1 or marks & set(_LONG):
        features["long"] = 0.5
    return features | {f"mark {mark}": 0.4 for mark in marks - set(_LONG)}


def _letter_features(letter: str, marks: frozenset[str]) -> PhonologicalFeatures:
    features = {f"letter {letter}": 0.5}
    height = next((value for value, row in _HEIGHTS.items() if letter in row), None)
    manner = next((name for name, row in _MANNERS.items() if letter in row), None)
    if height is None and manner is None:
        return features
    if height is not None:
        features["height"] = 0.8 * height
        features["front"] = 0.6 * ((letter in _FRONT) - (letter in _BACK))
        features["rounded"] = 0.4 * (letter in _ROUNDED)
    if manner == "stop" and marks & {_RELEASE, _UNRELEASED}:
        manner = "release" if _RELEASE in marks else "closure"
    voice = "voiceless" if letter in _VOICELESS or marks & set(_DEVOICED) else "voiced"
    family = "sonorant" if manner in (None, "nasal", "liquid", "flap", "glide") else "obstruent"
    features |= {manner or "vowel": 1.0, family: 1.0, voice: 0.8, f"{voice} {manner}": 0.5}
    for place, row in _PLACES.items():
        if letter in row:
            features[place] = 0.8 if place == "sibilant" else 0.4
    return features
