"""From a transcript as typed to the dictionary entries that spell it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from phonokern.corpus.words import NOISE_PATTERN, UNSPACED, fold, is_noise
from phonokern.formats.records import Lexicon
from phonokern.lexicon.dictionary import wrap_folded
from phonokern.lexicon.unspaced import cut_unspaced

_UNSPOKEN = frozenset({"<s>", "</s>", "<sil>", "<eps>"})
_APOSTROPHES = "'’‘‛´`"
_SPOKEN_SIGNS = "&%@#§"  # Unicode calls these punctuation, but they are read aloud
_NOISE = re.compile(NOISE_PATTERN)
_UNBROKEN = re.compile(r"[^\s\u200b]+")
_BREAKS = r"--+|\.\.+|[—–―…/;，。、；：！？「」『』（）《》،؛؟।॥።፡་།။៕]|(?<!\d),|,(?!\d)"
_BREAK = re.compile(rf"{_BREAKS}|(?<=[^\W\d]{{2}})[.!?](?=\w\w)")
# Where letters are sounds, ? and ! may be letters, and a full stop may part syllables.
_SPELLED_BREAK = re.compile(rf"{_BREAKS}|(?<=[^\W\d]{{2}})[.!?](?=[A-ZÀ-ÞА-Я]\w)")
_INNER_SIGN = re.compile(rf"(?<=[^\W\d]|[\u0300-\u036f])[{_APOSTROPHES}:](?=[^\W\d])")
_QUOTATION = re.compile(
    rf"(?<![\w{_APOSTROPHES}])(['‘`])(\w.{{0,400}}?)(['’])(?![\w{_APOSTROPHES}])", re.DOTALL
)
_JOINTS = frozenset("-'=_")
_LONGEST_WORD = 100
_MOST_EDGE_SIGNS = 4  # that an entry may have at either end
_MARKS_PER_LETTER = 2  # the most by which optional marks multiply a word's length


class Word(NamedTuple):
    """One word of a transcript.

    Attributes
    ----------
    spelling : str
        The word as typed, without the punctuation around it.
    keys : tuple of str
        The keys that give its phones in the tokeniser's `lexicon`, in order: several for a word
        with hyphens or clitics, and none for an unknown word.
    """

    spelling: str
    keys: tuple[str, ...]


class _Habits(NamedTuple):
    """What a transcript shows of a spelling that no dictionary describes."""

    openers: str = ""  # signs that are letters at the start of a word
    closers: str = ""  # and at its end
    turkic: bool = False


class Tokeniser:
    """Cuts transcripts into words, and finds them in a dictionary.

    The dictionary decides first: only what it does not list is taken for punctuation or a noise.

    Parameters
    ----------
    lexicon : Lexicon
        A dictionary from `fold_lexicon`, which may be empty.

    Attributes
    ----------
    lexicon : Dictionary
        The same, which has the pronunciations for every word's `keys`.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = wrap_folded(lexicon)
        self._seen: dict[_Habits, dict[str, list[Word]]] = {}
        self._phrase_lengths: dict[str, int] = {}
        self._last_habits: tuple[str | None, _Habits] = None, _Habits()

    def words(self, text: str, context: str | None = None) -> list[Word]:
        """Tokenise a transcript.

        Parameters
        ----------
        text : str
            The transcript as typed.
        context : str, optional
            The text that shows how the language is spelled, where no dictionary does: whether a
            colon marks length, and whether `I` is `ı`. By default, `text` itself.

        Returns
        -------
        list of Word
            Its words and noises in order, without punctuation, sentence marks and `<sil>`.
        """
        text, habits = unicodedata.normalize("NFC", text), _Habits()
        if self.lexicon.spells:
            last, habits = self._last_habits  # a long transcript may be the context of each word
            if (context := text if context is None else context) is not last:
                habits = self._habits(context)
                self._last_habits = context, habits
            text = self._without_quotes(text)
        seen = self._seen.setdefault(habits, {})
        words: list[Word] = []
        for token in self._with_phrases(self._tokens(text)):
            if token not in seen:
                seen[token] = self._read(token, habits)
            words += seen[token]
        return words

    def _habits(self, text: str) -> _Habits:
        turkic = "ı" in text or "İ" in text
        if rules := self.lexicon.rules:
            apostrophes = _APOSTROPHES * ("'" in rules.signs)
            signs = "".join(sorted(rules.signs - set("-.,"))) + apostrophes
            return _Habits(signs.replace(":", ""), signs, turkic)
        colon = ":" in text and ":" in self.lexicon.inner_signs.union(_INNER_SIGN.findall(text))
        return _Habits(_APOSTROPHES + "?!|", _APOSTROPHES + ":" * colon, turkic)

    def _without_quotes(self, text: str) -> str:
        """Make plain quotes of the apostrophes that can only be a pair of quotation marks."""
        if not _QUOTATION.search(text):
            return text
        inner = {*_INNER_SIGN.findall(text), *self.lexicon.inner_signs}
        if (rules := self.lexicon.rules) and "'" in rules.signs:
            inner.add("'")

        def replaced(pair: re.Match[str]) -> str:
            opening, quoted, closing = pair.groups()
            if (opening == "‘") != (closing == "’"):
                return pair[0]
            is_one_word = " " not in quoted and not _INNER_SIGN.search(quoted)
            is_quote = opening not in inner or is_one_word or quoted[-1] in ".,;!?"
            first = pair[0].split()[0]
            return f'"{quoted}"' if is_quote and not self.lexicon.key(first) else pair[0]

        return _QUOTATION.sub(replaced, text)

    def _tokens(self, text: str) -> list[str]:
        """The text between spaces, with each noise as one token."""
        tokens, done = [], 0
        for noise in _NOISE.finditer(text):
            start, end = noise.span()
            before = re.split(r"\s", text[max(done, start - _LONGEST_WORD) : start])[-1]
            after = re.split(r"\s", text[end : end + _LONGEST_WORD])[0]
            first, *others = (before + noise[0] + after).split()
            # Brackets are letters in X-SAMPA and Buckwalter.
            if (before or after or others) and not is_noise(self._listed(noise[0]).spelling):
                opened = self._listed(first).spelling
                closed = self._listed(others[-1] if others else first).spelling
                ends_in_word = after[:1].isalpha() and len(noise[0].split()) > 1
                in_words = ends_in_word and (before[-1:].isalpha() or noise[0][-2].isspace())
                if in_words or any(
                    bracket in word and word != noise[0]
                    for bracket, word in ((noise[0][0], opened), (noise[0][-1], closed))
                ):
                    continue
            tokens += [*_UNBROKEN.findall(text[done:start]), noise[0]]
            done = end
        return tokens + _UNBROKEN.findall(text[done:])

    def _with_phrases(self, tokens: list[str]) -> Iterator[str]:
        """The tokens, with those that make up an entry such as `new york` joined."""
        lengths, place = self._phrase_lengths, 0
        while place < len(tokens):
            token, count = tokens[place], 1
            if token not in lengths:
                first, last = _core(token)
                forms = (token, token[first:], token[first:last])
                lengths[token] = max(map(self.lexicon.phrase_length, forms))
            for count in range(lengths[token], 0, -1):
                token = " ".join(tokens[place : place + count])
                if count > 1 and self._listed(token).spelling.count(" ") == count - 1:
                    break
            yield token
            place += count

    def _read(self, token: str, habits: _Habits) -> list[Word]:
        if token.lower() in _UNSPOKEN:
            return []
        if key := self.lexicon.key(token) if not token.endswith(".") else None:
            return [Word(token, (key,))]
        first, last = _core(token)
        if first == last:
            return [word for word in [self._listed(token)] if word.spelling == token and token]
        in_round_brackets = token[max(0, first - 1) : last + 1] if "((" not in token else ""
        if noise := next(filter(is_noise, (token, in_round_brackets)), None):
            return [Word(noise, self._entry(noise))]
        while first and token[first - 1] in habits.openers:
            first -= 1
        while last < len(token) and token[last] in habits.closers:
            last += 1
        if (word := self._listed(token, (first, last))).keys:
            return [word]
        if len(pieces := self._pieces(token)) > 1:
            return [word for piece in pieces for word in self._read(piece, habits)]
        return [self._unlisted(token, first, last, habits)]

    def _pieces(self, token: str) -> list[str]:
        """A token that is no entry, cut at punctuation, or else by the dictionary."""
        pieces = (_SPELLED_BREAK if self.lexicon.spells else _BREAK).split(token)
        has_entries = not self.lexicon.spells or self.lexicon.rules is not None
        if len(pieces) == 1 and has_entries and UNSPACED.search(token):
            longest = min(_MARKS_PER_LETTER * self.lexicon.longest_word, _LONGEST_WORD)
            return cut_unspaced(token, self.lexicon.key, longest)
        return pieces

    def _unlisted(self, token: str, first: int, last: int, habits: _Habits) -> Word:
        spelling = token[first:last]
        if keys := self._compound(spelling):
            return Word(spelling, keys)
        if self.lexicon.spells:
            key = self.lexicon.spelled_key(spelling, habits.turkic)
            return Word(spelling, (key,) if key else ())
        # At one edge alone an apostrophe may be a letter, as in Hawaiian.
        opens = first > 0 and token[first - 1] in _APOSTROPHES
        closes = last < len(token) and token[last] in _APOSTROPHES
        return Word(token[first - (opens > closes) : last + (closes > opens)], ())

    def _listed(self, token: str, core: tuple[int, int] | None = None) -> Word:
        """The entry that a token is, once punctuation is trimmed; an empty word if it is none."""
        first, last = core or _core(token)
        for spelling in _trimmings(token, first, last) if first < last else [token]:
            if keys := self._entry(spelling):
                return Word(spelling, keys)
        return Word("", ())

    def _entry(self, spelling: str) -> tuple[str, ...]:
        return (key,) if (key := self.lexicon.key(spelling)) else ()

    def _compound(self, word: str) -> tuple[str, ...]:
        """Split a word at hyphens and clitics into dictionary entries, preferring long ones."""
        if len(word) > _LONGEST_WORD:
            return ()
        signs = [fold(letter) for letter in word]
        joints = {i + side for i, sign in enumerate(signs) if sign in _JOINTS for side in (0, 1)}
        if not joints:
            return ()
        rests: dict[int, tuple[str, ...]] = {len(word): ()}
        for start in sorted(joints - {len(word)} | {0}, reverse=True):
            for end in sorted(rests, reverse=True):
                if keys := self._entry(word[start:end]):
                    rests[start] = keys + rests[end]
                    break
            # A hyphen may be skipped, but not an apostrophe: john's is not john and the letter s.
            if start not in rests and signs[start] in _JOINTS - {"'"} and start + 1 in rests:
                rests[start] = rests[start + 1]
        return rests.get(0) or self._entry(re.sub("[-‐‑]", "", word))


def _is_punctuation(character: str) -> bool:
    category = unicodedata.category(character)
    marks = category[0] == "P" or category == "Cf" or character in "´`<>|~^"
    return marks and character not in _SPOKEN_SIGNS


def _core(token: str) -> tuple[int, int]:
    """Where the token starts and ends without the punctuation around it."""
    kept = [i for i, character in enumerate(token) if not _is_punctuation(character)]
    return (kept[0], kept[-1] + 1) if kept else (0, 0)


def _trimmings(token: str, first: int, last: int) -> list[str]:
    """Spellings to try: `'tis` before `tis`, but `no` before the abbreviation `no.`."""
    starts = range(max(0, first - _MOST_EDGE_SIGNS), first + 1)
    ends = range(min(len(token), last + _MOST_EDGE_SIGNS), last - 1, -1)
    spellings = [token[start:end] for start in starts for end in ends]
    if "." in token[first:last]:  # as in U.S.
        return spellings
    return sorted(spellings, key=lambda spelling: spelling.endswith("."))
