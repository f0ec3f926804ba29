"""A watermark in the times that phonokern writes, which tells them from those that a person placed.

It needs no record beside the file, and it has three levels, for programs that keep fewer digits:

    1.234 217 3861
    |     |   the labels that begin here, as a checksum; Praat and praatio keep this
    |     a checksum of the milliseconds; formats with six decimals keep this
    one of a fixed third of all milliseconds; even ELAN keeps this

Files hold these numbers for years, so no constant here may ever change.
"""

import unicodedata
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import pairwise
from math import isclose, log
from typing import NamedTuple

from phonokern.core.types import Seconds
from phonokern.formats.records import Interval

_STRIDE = 3  # one millisecond in so many is ours, so that a time moves by 2.5 ms at the most
_MICROSECONDS = range(100, 400)  # below half a millisecond, so rounding and truncating agree
_TICKS, _TICKS_PER_MICROSECOND = 10**10, 10**4  # a tick is the tenth decimal of a second
# The last four decimals are 100 * word code + phone code. Code 0 says nothing about a label.
_WORD_CODES, _PHONE_CODES, _USERS_PHONE = range(1, 50), range(2, 100), 1
_SAMPLE_ROUNDING: Seconds = 7e-5  # half a sample at 8 kHz, and a little more
_EVIDENCE = 7.0  # nats: a person's times pass for ours by chance in under one tier of 1,000


class OwnTimes(NamedTuple):
    """Those of a tier's times that phonokern placed.

    Attributes
    ----------
    times : frozenset of float
        In seconds.
    rounded : bool
        Whether a program rounded them, so that one in three of the user's own is among them.
    unmarked : bool
        Whether they were written before there was a watermark, and are known by their look.
    """

    times: frozenset[Seconds]
    rounded: bool = False
    unmarked: bool = False


def watermark(
    words: Sequence[Interval],
    phones: Sequence[Interval],
    start: Seconds,
    end: Seconds,
    keep: Collection[Seconds] = (),
    users_phones: Collection[Seconds] = (),
    *,
    transcript: Mapping[int, tuple[str, str]] | None = None,
    recognised: bool = False,
) -> dict[Seconds, Seconds]:
    """Choose the marked time for each boundary of an utterance. Their order does not change.

    Parameters
    ----------
    words, phones : sequence of Interval
        The utterance's tiers; either may be empty.
    start, end : float
        No time moves outside these, in seconds.
    keep : collection of float
        Times that stay as they are: the user's, and the ends of the recording.
    users_phones : collection of float
        The starts of the phones whose labels are the user's.
    transcript : mapping of int to (str, str), optional
        The transcript's words before and at those places, among `words` or at their end, where the
        user has changed them on a tier. The marks are of these, so the change shows next time too.
    recognised : bool, default=False
        Whether the words are the recogniser's, and no transcript's; see `are_recognised`.

    Returns
    -------
    dict of float to float
        The time to write in place of each time that is not kept.
    """
    codes = {
        time: _USERS_PHONE if time in users_phones else code for time, code in _phone_codes(phones)
    }
    pairs = dict(enumerate(pairwise(["", *(word.label for word in words), ""])))
    pairs |= transcript or {}
    marks = [word.start for word in words]
    times = sorted({time for row in (*words, *phones) for time in row[:2]})
    # The end of the words is marked where their starts do not tell of it. Only the recogniser's
    # words have their own marks at every start and at the end.
    is_last_kept = bool(words) and words[-1].start > 0 and words[-1].start in keep
    if words and (recognised or is_last_kept or len(words) in (transcript or ())):
        marks += sorted(set(times).difference(keep, marks))[-1:]
    for place, time in enumerate(marks):
        codes[time] = codes.get(time, 0) + _PHONE_CODES.stop * _word_code(*pairs[place])
    moved, earliest = {}, start
    for time, latest in pairwise([*times, end]):
        if time not in keep:
            moved[time] = _marked(time, codes.get(time, 0), earliest, latest)
        earliest = moved.get(time, time)
    return moved


def retimed(rows: Sequence[Interval], moved: Mapping[Seconds, Seconds]) -> list[Interval]:
    """Copies of `rows`, with each time that is a key of `moved` replaced by its value."""
    return [Interval(moved.get(a, a), moved.get(b, b), label, sure) for a, b, label, sure in rows]


def is_marked(time: Seconds) -> bool:
    """Whether `time`, in seconds, bears the mark. One typed time in 300 may, by chance."""
    microseconds, code = _digits(time)
    fits = _has_checksum(microseconds) or (code > 0 and code == _crowded_code(microseconds))
    return fits and isclose(time, round(time, 10), rel_tol=1e-15)  # a click in Praat has more


def own_times(times: Collection[Seconds]) -> OwnTimes | None:
    """Find the times that phonokern placed.

    Parameters
    ----------
    times : collection of float
        The distinct boundaries of one speaker's words and phones, in seconds.

    Returns
    -------
    OwnTimes or None
        None if no more of them bear the mark than chance explains.
    """
    marked = frozenset(filter(is_marked, times))
    if _beyond_chance(len(marked), len(times), 1 / len(_MICROSECONDS)):
        return OwnTimes(marked)
    marked = frozenset(filter(_was_marked, times))
    return OwnTimes(marked, True) if _beyond_chance(len(marked), len(times), 1 / _STRIDE) else None


def changed_phones(phones: Sequence[Interval]) -> set[Seconds]:
    """The starts of those `phones` that the user typed, or whose neighbour the user changed."""
    codes = _phone_codes(phones)
    return {start for start, code in codes if _label_codes(start)[1] not in (0, code)}


def began_only_phone(time: Seconds) -> bool:
    """Whether phonokern wrote `time` as the start of a phone, and said nothing of a word there."""
    word, phone = _label_codes(time)
    return not word and bool(phone)


def began_word(time: Seconds, before: str, word: str) -> bool:
    """Whether phonokern wrote `time` as the start of `word`, after `before`; by chance, 1 in 49."""
    return _label_codes(time)[0] == _word_code(before, word)


def ended_with(words: Sequence[Interval], phones: Sequence[Interval], *pair: str) -> bool:
    """Whether a time at which none of `words` begins is marked as between a `pair` of words."""
    others = {time for row in (*words, *phones) for time in row[:2]} - {w.start for w in words}
    return any(began_word(time, *pair) for time in others)


def are_recognised(words: Sequence[Interval], phones: Sequence[Interval]) -> bool:
    """Whether `words` are the recogniser's, with none changed. `phones` may hold the mark too."""
    is_ended = bool(words) and ended_with(words, phones, words[-1].label, "")
    return is_ended and all(
        any(began_word(word.start, label, word.label) for label in (before.label, ""))
        for before, word in pairwise([Interval(0, 0, ""), *words])
        if word.start > 0
    )


def _marked(time: Seconds, code: int, earliest: Seconds, latest: Seconds) -> Seconds:
    """The nearest time with the mark, and between the two others."""
    nearest = round(time * 1000)
    block = nearest // _STRIDE
    for choices in (map(_millisecond, (block - 1, block, block + 1)), (nearest - 1, nearest)):
        times = (_seconds(1000 * ms + _checksum(ms), code) for ms in choices)
        if fitting := [one for one in times if earliest < one < latest]:
            return min(fitting, key=lambda one: abs(one - time))
    # Words that are never said can be squeezed to less than a millisecond for each phone.
    microseconds = _digits(time)[0] - (time == latest)
    return _seconds(microseconds, _crowded_code(microseconds))


def _was_marked(time: Seconds) -> bool:
    """Whether this is what is left of a marked time after rounding to milliseconds or samples."""
    ms = round(time * 1000)
    whole, exact = ms / 1000, _seconds(1000 * ms + _checksum(ms), 0)
    near = abs(time - whole) < 1e-9 or abs(time - exact) < _SAMPLE_ROUNDING
    return near and ms == _millisecond(ms // _STRIDE)


def _beyond_chance(hits: int, trials: int, chance: float) -> bool:
    """By the Chernoff bound on the binomial tail."""
    counts = (hits, trials * chance), (trials - hits, trials * (1 - chance))
    evidence = sum(found * log(found / expected) for found, expected in counts if found)
    return hits > max(trials * chance, 1) and evidence > _EVIDENCE


def _phone_codes(phones: Sequence[Interval]) -> Iterator[tuple[Seconds, int]]:
    """A code covers the next phone as well, so that removing one leaves a trace."""
    for phone, after in pairwise([*phones, None]):
        if phone:
            following = after.label if after and after.start == phone.end else ""
            yield phone.start, _label_code(_PHONE_CODES, phone.label, following)


def _word_code(before: str, word: str) -> int:
    return _label_code(_WORD_CODES, before, word)


def _label_code(codes: range, *labels: str) -> int:
    text = unicodedata.normalize("NFC", "\n".join(labels))
    return codes[zlib.crc32(text.encode(errors="replace")) % len(codes)]


def _label_codes(time: Seconds) -> tuple[int, int]:
    """The codes of the word and of the phone that begin at a time, or zeros."""
    microseconds, code = _digits(time)
    known = _has_checksum(microseconds) and is_marked(time)
    return divmod(code, _PHONE_CODES.stop) if known else (0, 0)


def _millisecond(block: int) -> int:
    return _STRIDE * block + _hash(block, b"block") % _STRIDE


def _checksum(milliseconds: int) -> int:
    return _MICROSECONDS[_hash(milliseconds, b"checksum") % len(_MICROSECONDS)]


def _has_checksum(microseconds: int) -> bool:
    return microseconds % 1000 == _checksum(microseconds // 1000)


def _crowded_code(microseconds: int) -> int:
    return 1 + _hash(microseconds, b"crowded") % (_TICKS_PER_MICROSECOND // 2 - 1)


@lru_cache(maxsize=2**16)  # short recordings share their milliseconds
def _hash(number: int, purpose: bytes) -> int:
    return int.from_bytes(blake2b(b"%d" % number, digest_size=4, person=purpose).digest())


def _digits(time: Seconds) -> tuple[int, int]:
    return divmod(round(time * _TICKS), _TICKS_PER_MICROSECOND)


def _seconds(microseconds: int, code: int) -> Seconds:
    return (microseconds * _TICKS_PER_MICROSECOND + code) / _TICKS
