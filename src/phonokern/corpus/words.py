"""The form in which labels are compared, and the labels that stand for silence or noise."""

import re
import unicodedata

_SILENCES = frozenset({"", "sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>"})

_INVISIBLE = dict.fromkeys("\u00ad\u200e\u200f\u2060\ufeff\u202a\u202b\u202c")

_PLAIN = str.maketrans({**dict.fromkeys("’‘‛´`", "'"), **dict.fromkeys("‐‑", "-"), **_INVISIBLE})

NOISE_PATTERN = r"\[[^\[\]\n]{1,80}\]|<[^<>\n]{1,80}>|\{[^{}\n]{1,80}\}"

# Scripts without spaces: Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, kana and Han.
UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf"
    "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af]"
)

_WHOLE_NOISE = re.compile(rf"{NOISE_PATTERN}|\([^\W\d]+\)|\+\+\S+\+\+")


def fold(word: str) -> str:
    """Normalise a word to the form under which it is looked up.

    Parameters
    ----------
    word : str
        The word as typed.

    Returns
    -------
    str
        The word in lower case and Unicode NFC, with plain apostrophes and hyphens and no invisible
        characters.
    """
    if word.isascii() and "`" not in word:
        return word.lower()
    return unicodedata.normalize("NFC", word.replace("İ", "i").lower().translate(_PLAIN))


def is_silence(label: str) -> bool:
    """Test whether a label stands for silence.

    Parameters
    ----------
    label : str
        A phone or word label.

    Returns
    -------
    bool
        True for a blank, and for `sil`, `sp`, `pau`, `h#`, `epi`, `<sil>` and `<eps>` in any case.
    """
    return label.strip().lower() in _SILENCES


def is_noise(spelling: str) -> bool:
    """Test whether a token describes a noise, as `[door slams]` and `<cough>` do.

    Parameters
    ----------
    spelling : str
        The token as typed.

    Returns
    -------
    bool
        True for text in square, angle or curly brackets, one word in round brackets, or `++NAME++`.
    """
    return bool(_WHOLE_NOISE.fullmatch(spelling))
