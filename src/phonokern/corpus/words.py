"""From a transcript as typed to the dictionary entries that spell it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from phonokern.core.types import StrPath
from phonokern.formats.lexicon import distinct, read_lexicon
from phonokern.formats.records import Lexicon

_SILENCES = frozenset({"", "sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>"})
_UNSPOKEN = frozenset({"<s>", "</s>", "<sil>", "<eps>"})
_INVISIBLE = dict.fromkeys("\u00ad\u200e\u200f\u2060\ufeff\u202a\u202b\u202c")
_PLAIN = str.maketrans({**dict.fromkeys("’‘‛´`", "'"), **dict.fromkeys("‐‑", "-"), **_INVISIBLE})
_APOSTROPHES = "'’‘‛´`"
_SPOKEN_SIGNS = "&%@#§"  # punctuation to Unicode, but words to a reader
_NOISE = r"\[[^\[\]\n]{1,80}\]|<[^<>\n]{1,80}>|\{[^{}\n]{1,80}\}"
_WHOLE_NOISE = re.compile(rf"{_NOISE}|\([^\W\d]+\)|\+\+\S+\+\+")
_TOKEN = re.compile(rf"{_NOISE}|(?:(?!{_NOISE})[^\s\u200b])+")
_BREAK = re.compile(r"--+|\.\.+|[—–―…/;，。、；！？]|(?<!\d),|,(?!\d)|(?<=[^\W\d]{2})[.!?](?=\w\w)")
_PART_OF_SPEECH = re.compile(r"(?<=.)~(?:n|v|adj|adv|v_past|v_pres)\Z")  # TIMIT's live~v
_LONGEST_WORD = 100


class Word(NamedTuple):
    spelling: str  # as typed, without the punctuation around it
    keys: tuple[str, ...]  # the dictionary entries that spell it in turn; () if unknown


def fold(word: str) -> str:
    """The form under which a word is looked up: lower case, composed, with plain apostrophes."""
    if word.isascii() and "`" not in word:
        return word.lower()
    return unicodedata.normalize("NFC", word.replace("İ", "i").lower().translate(_PLAIN))


def fold_lexicon(lexicon: Lexicon) -> Lexicon:
    """Key a dictionary by `fold`; words that fall together pool their pronunciations."""
    folded: Lexicon = {}
    for word, pronunciations in lexicon.items():
        key = fold(_PART_OF_SPEECH.sub("", word) if "~" in word else word)
        folded[key] = distinct(folded[key] + pronunciations) if key in folded else pronunciations[:]
    return folded


def as_lexicon(lexicon: StrPath | Lexicon) -> Lexicon:
    """A folded dictionary, from a file or from records."""
    return fold_lexicon(lexicon if isinstance(lexicon, dict) else read_lexicon(lexicon))


def is_silence(label: str) -> bool:
    return label.strip().lower() in _SILENCES


def is_noise(spelling: str) -> bool:
    """Whether a token, such as `[door slams]`, names a sound rather than spells one."""
    return bool(_WHOLE_NOISE.fullmatch(spelling))


class Speller:
    """Cuts transcripts into words and finds them in a folded dictionary."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._seen: dict[str, list[Word]] = {}

    def words(self, text: str) -> list[Word]:
        words: list[Word] = []
        for token in _TOKEN.findall(unicodedata.normalize("NFC", text)):
            if token not in self._seen:
                self._seen[token] = self._read(token)
            words += self._seen[token]
        return words

    def _read(self, token: str) -> list[Word]:
        if token.lower() in _UNSPOKEN:
            return []
        first, last = _core(token)
        if first == last:
            return []
        in_round_brackets = token[max(0, first - 1) : last + 1] if "((" not in token else ""
        if noise := next(filter(is_noise, (token, in_round_brackets)), None):
            return [Word(noise, self._entry(noise))]
        for spelling in _trimmings(token, first, last):
            if keys := self._entry(spelling):
                return [Word(spelling, keys)]
        if len(pieces := _BREAK.split(token)) > 1:
            return [word for piece in pieces for word in self._read(piece)]
        if keys := self._compound(token[first:last]):
            return [Word(token[first:last], keys)]
        # At one edge alone an apostrophe may be a letter, as in Hawaiian.
        opens = first > 0 and token[first - 1] in _APOSTROPHES
        closes = last < len(token) and token[last] in _APOSTROPHES
        return [Word(token[first - (opens > closes) : last + (closes > opens)], ())]

    def _entry(self, spelling: str) -> tuple[str, ...]:
        key = fold(spelling)
        forms = (key, key.replace("ʼ", "'"), key.replace("'", "ʼ"), key.replace("'", "ʻ"))
        return next(((form,) for form in forms if form in self._lexicon), ())

    def _compound(self, spelling: str) -> tuple[str, ...]:
        """Entries for every part of a word with hyphens or clitics, each as long as can be."""
        word = fold(spelling)
        if len(word) > _LONGEST_WORD:
            return ()
        joints = {i + side for i, letter in enumerate(word) if letter in "-'=_" for side in (0, 1)}
        rests: dict[int, tuple[str, ...]] = {len(word): ()}
        for start in sorted(joints - {len(word)} | {0}, reverse=True):
            for end in sorted(rests, reverse=True):
                if keys := self._entry(word[start:end]):
                    rests[start] = keys + rests[end]
                    break
            # Only a hyphen can go unspelled: the s of john's is not the letter s.
            if start not in rests and word[start : start + 1] in "-=_" and start + 1 in rests:
                rests[start] = rests[start + 1]
        return rests.get(0) or self._entry(word.replace("-", ""))


def _is_punctuation(character: str) -> bool:
    category = unicodedata.category(character)
    marks = category[0] == "P" or category == "Cf" or character in "´`<>|~^"
    return marks and character not in _SPOKEN_SIGNS


def _core(token: str) -> tuple[int, int]:
    """Where the token starts and ends without the punctuation around it."""
    kept = [i for i, character in enumerate(token) if not _is_punctuation(character)]
    return (kept[0], kept[-1] + 1) if kept else (0, 0)


def _trimmings(token: str, first: int, last: int) -> Iterator[str]:
    """Spellings to try: `'tis` before `tis`, but `no` before the abbreviation `no.`."""
    starts = range(max(0, first - 2), first + 1)
    ends = range(min(len(token), last + 2), last - 1, -1)
    spellings = [token[start:end] for start in starts for end in ends]
    yield from sorted(spellings, key=lambda spelling: spelling.endswith("."))
