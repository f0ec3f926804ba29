"""The form in which labels are compared, and the labels that stand for silence or noise."""

import re
import unicodedata

_SILENCES = frozenset({"", "sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>"})

_INVISIBLE = dict.fromkeys("\u00ad\u200e\u200f\u2060\ufeff\u202a\u202b\u202c")

_PLAIN = str.maketrans({**dict.fromkeys("’‘‛´`", "'"), **dict.fromkeys("‐‑", "-"), **_INVISIBLE})

NOISE_PATTERN = r"\[[^\[\]\n]{1,80}\]|<[^<>\n]{1,80}>|\{[^{}\n]{1,80}\}"

_WHOLE_NOISE = re.compile(rf"{NOISE_PATTERN}|\([^\W\d]+\)|\+\+\S+\+\+")


def fold(word: str) -> str:
    """The form under which a word is looked up: lower case, composed, with plain apostrophes."""
    if word.isascii() and "`" not in word:
        return word.lower()
    return unicodedata.normalize("NFC", word.replace("İ", "i").lower().translate(_PLAIN))


def is_silence(label: str) -> bool:
    return label.strip().lower() in _SILENCES


def is_noise(spelling: str) -> bool:
    """Whether a token, such as `[door slams]`, names a sound rather than spells one."""
    return bool(_WHOLE_NOISE.fullmatch(spelling))
