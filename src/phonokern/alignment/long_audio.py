"""Cuts a long recording and its untimed transcript into pieces that belong together.

A window slides along the audio and looks for the next words. Only a long run of words that match
well is trusted, so noise, untranscribed speech and unspoken text do no more than local harm.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phonokern.alignment.features import FEWEST_STEPS, STRIDE, AlignerFeatures
from phonokern.alignment.matching import fit_of
from phonokern.alignment.paths import PhonePath, Words, best_path
from phonokern.alignment.phones import PhoneModels
from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.search.hmm import FILLER

SECOND = 200  # steps
LONGEST_UNCUT = 30 * SECOND
_WINDOW, _UNSETTLED = 30 * SECOND, 2 * SECOND
_WINDOW_PHONES, _MOST_WIDENING = 600, 8
_BLOCK = 4 * SECOND
_LENIENCE, _LEAD = 0.45, 0.3
_FASTEST = 12 / SECOND  # phones in a step, over minutes of speech
_RUN_PHONES, _RUN_SURPLUS = 20, 120
_UNSAID_WORDS, _BRIEFEST_WORD = 5, SECOND // 8
_SHORTEST_PIECE, _USUAL_PIECE, _MARGIN = 10 * SECOND, 20 * SECOND, SECOND // 6
_CLEAR_PAUSE, _LONG_GAP = SECOND // 3, 4 * SECOND
_MOST_CELLS = 100_000_000  # steps times phones in one search


class Piece(NamedTuple):
    first: int  # steps
    end: int
    first_word: int
    end_word: int


class _Anchor(NamedTuple):
    word: int
    first: int
    end: int


def cut(
    models: PhoneModels, voice: Array, cepstra: Array, words: Words, least_fit: float
) -> list[Piece]:
    """Pieces that tile the steps and the words. `least_fit` is what a trusted run must reach."""
    reach = np.cumsum([0, *(len(ways[0][0]) for ways in words)])
    whole = Piece(0, len(cepstra), 0, len(words))
    if len(cepstra) <= LONGEST_UNCUT:
        return [whole]
    trusted = _split(whole, list(_anchors(models, voice, cepstra, words, reach, least_fit)))
    found = []
    for piece in (part for one in trusted for part in _bounded(one, reach)):
        anchors = []
        if piece.end - piece.first > LONGEST_UNCUT and piece.end_word > piece.first_word:
            # These words are somewhere between their trusted neighbours: take the likeliest place.
            sound = AlignerFeatures.blockwise(cepstra[piece.first : piece.end], voice, _BLOCK)
            path = best_path(models, sound, words[piece.first_word : piece.end_word], least_fit)
            anchors = list(_words_of(path))
        found += _split(piece, anchors)
    return found


def _split(piece: Piece, anchors: list[_Anchor]) -> list[Piece]:
    """The anchors count from the piece's first step and word."""
    size = piece.end - piece.first, piece.end_word - piece.first_word
    cuts = [(0, 0), *(_cuts(anchors, *size) if anchors else ()), size]
    moved = [(piece.first + step, piece.first_word + word) for step, word in cuts]
    return [Piece(a[0], b[0], a[1], b[1]) for a, b in pairwise(moved)]


def _anchors(
    models: PhoneModels, voice: Array, cepstra: Array, words: Words, reach: Array, least_fit: float
) -> Iterator[_Anchor]:
    step = word = found_at = misses = 0
    pace = reach[-1] / len(cepstra)
    while word < len(words) and len(cepstra) - step > _UNSETTLED:
        stop_if_cancelled()
        # After a miss the words may be sparse, further on, or in a voice that fits less well.
        widening = min(2**misses, _MOST_WIDENING)
        end = min(step + _WINDOW * min(widening, 3), len(cepstra))
        # What was missed may have been untranscribed or not, so suppose each in turn.
        passed = min(pace, _FASTEST) * (step - found_at) - _WINDOW_PHONES * widening / 2
        opening = min(reach[word] + max(passed, 0) * (misses % 2), reach[-2])
        first_word, last = np.searchsorted(reach, [opening, opening + _WINDOW_PHONES * widening])
        sound = AlignerFeatures.blockwise(cepstra[step:end], voice, _BLOCK)
        sought = _sought(models, sound, words[first_word:last], least_fit, lenient=misses > 0)
        settled = end if end == len(cepstra) else end - _UNSETTLED
        found = [
            _Anchor(int(first_word) + number, step + first, step + stop)
            for number, first, stop in sought
            if step + stop <= settled
        ]
        yield from found
        if found:
            step = found_at = found[-1].end
            word, misses = found[-1].word + 1, 0
        elif end == len(cepstra) and widening == _MOST_WIDENING:
            return
        else:
            step = end - _WINDOW // 2 if misses and end < len(cepstra) else step
            misses += 1


def _sought(
    models: PhoneModels, sound: AlignerFeatures, words: Words, least_fit: float, *, lenient: bool
) -> list[_Anchor]:
    """A lower bar lets chance matches in, so the words must then beat the same ones backwards."""
    path = best_path(models, sound, words, least_fit, loose=True)
    if (found := list(_trusted(path, models, least_fit))) or not lenient or least_fit <= 0:
        return found
    least = _LENIENCE * least_fit
    path, decoy = (best_path(models, sound, w, least, loose=True) for w in (words, words[::-1]))
    lead = (fit_of(path, models) or 0) - (fit_of(decoy, models) or 0)
    return list(_trusted(path, models, least)) if lead > _LEAD else []


def _trusted(path: PhonePath, models: PhoneModels, least_fit: float) -> Iterator[_Anchor]:
    """The words of the runs that match."""
    for before, end in pairwise([-1, *np.flatnonzero(path.intrusions), len(path.phones)]):
        own = slice(before + 1, end)
        run = PhonePath(
            path.phones[own], path.words[own], path.bounds[before + 1 : end + 1], path.evidence[own]
        )
        spoken = run.phones > FILLER
        surplus = ((fit_of(run, models) or 0) - least_fit) * np.diff(run.bounds)[spoken].sum()
        if np.count_nonzero(spoken) < _RUN_PHONES or surplus < _RUN_SURPLUS:
            continue
        yield from _words_of(run)


def _words_of(path: PhonePath) -> Iterator[_Anchor]:
    steps = (path.bounds * STRIDE).tolist()
    for first, end in pairwise(np.flatnonzero(np.diff(path.words, prepend=-2, append=-2))):
        if path.words[first] >= 0:
            yield _Anchor(int(path.words[first]), steps[first], steps[end])


def _cuts(anchors: list[_Anchor], steps: int, words: int) -> Iterator[tuple[int, int]]:
    """(step, word) at clear pauses, and on both sides of whatever lies long between anchors."""
    offers = []  # the length of the pause, the step and the word
    for one, after in pairwise([_Anchor(-1, 0, 0), *anchors, _Anchor(words, steps, steps)]):
        gap, inner = after.first - one.end, one.word >= 0 and after.word < words
        missing = after.word - one.word - 1
        if gap > _LONG_GAP or (missing >= _UNSAID_WORDS and gap < missing * _BRIEFEST_WORD):
            margin = min(_MARGIN, (gap - SECOND // 5) // 2)  # even unsaid words get some time
            offers += [(steps, one.end + margin, one.word + 1)] * (one.word >= 0)
            offers += [(steps, after.first - margin, after.word)] * (after.word < words)
        elif inner and not missing:
            offers.append((gap, one.end + gap // 2, after.word))
    last, waiting = 0, []
    for offer in offers:
        pause, step, _ = offer
        room = _SHORTEST_PIECE if pause < steps else FEWEST_STEPS
        if min(step - last, steps - step) < room:
            continue
        waiting.append(offer)
        if pause >= _CLEAR_PAUSE or step - last > _USUAL_PIECE:
            _, last, word = offer if pause >= _CLEAR_PAUSE else max(waiting)
            waiting = [one for one in waiting if one[1] - last >= _SHORTEST_PIECE]
            yield last, word


def _bounded(piece: Piece, reach: Array) -> list[Piece]:
    """Halve a piece in which nothing could be trusted, until its search fits in memory."""
    first, end, first_word, end_word = piece
    phones = reach[end_word] - reach[first_word]
    if (end - first) * (phones + 600) <= _MOST_CELLS or end - first < 2 * SECOND:
        return [piece]
    step, word = (first + end) // 2, (first_word + end_word) // 2
    halves = Piece(first, step, first_word, word), Piece(step, end, word, end_word)
    return [part for half in halves for part in _bounded(half, reach)]
