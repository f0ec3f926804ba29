"""From a transcript as typed to the dictionary entries that spell it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from phonokern.corpus.words import NOISE_PATTERN, fold, is_noise
from phonokern.formats.records import Lexicon

_UNSPOKEN = frozenset({"<s>", "</s>", "<sil>", "<eps>"})
_APOSTROPHES = "'’‘‛´`"
_SPOKEN_SIGNS = "&%@#§"  # Unicode calls these punctuation, but they are read aloud
_TOKEN = re.compile(rf"{NOISE_PATTERN}|(?:(?!{NOISE_PATTERN})[^\s\u200b])+")
_BREAK = re.compile(r"--+|\.\.+|[—–―…/;，。、；！？]|(?<!\d),|,(?!\d)|(?<=[^\W\d]{2})[.!?](?=\w\w)")
_LONGEST_WORD = 100


class Word(NamedTuple):
    """One word of a transcript.

    Attributes
    ----------
    spelling : str
        The word as typed, without the punctuation around it.
    keys : tuple of str
        The dictionary entries that make it up, in order: several for a word with hyphens or
        clitics, and none for an unknown word.
    """

    spelling: str
    keys: tuple[str, ...]


class Tokeniser:
    """Cuts transcripts into words, and finds them in a dictionary.

    Parameters
    ----------
    lexicon : Lexicon
        A dictionary from `fold_lexicon`, which may be empty.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._seen: dict[str, list[Word]] = {}

    def words(self, text: str) -> list[Word]:
        """Tokenise a transcript.

        Parameters
        ----------
        text : str
            The transcript as typed.

        Returns
        -------
        list of Word
            Its words and noises in order, without punctuation, sentence marks and `<sil>`.
        """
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
        """Split a word at hyphens and clitics into dictionary entries, preferring long ones."""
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
            # A hyphen may be skipped, but not an apostrophe: john's is not john and the letter s.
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
