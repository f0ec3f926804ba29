"""Cuts a long recording and its untimed transcript into pieces that belong together.

A window slides along the audio and looks for the next words. Only a long run of words that match
well is trusted, so noise, untranscribed speech and unspoken text do no more than local harm.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phonokern.acoustic.aligner.paths import Path, Words, best_path
from phonokern.acoustic.aligner.phones import PhoneModels
from phonokern.acoustic.aligner.sound import STRIDE, Sound
from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.search.hmm import FILLER

SECOND = 200  # steps
LONGEST_UNCUT = 30 * SECOND
_WINDOW, _UNSETTLED = 30 * SECOND, 2 * SECOND
_WINDOW_PHONES, _MOST_WIDENING = 600, 8
_RUN_PHONES = 20
_SHORTEST_PIECE, _USUAL_PIECE, _MARGIN = 4 * SECOND, 15 * SECOND, 3 * SECOND // 2
_CLEAR_PAUSE = SECOND // 3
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
    cuts = [(0, 0)]
    if len(cepstra) > LONGEST_UNCUT:
        anchors = list(_anchors(models, voice, cepstra, words, reach, least_fit))
        cuts += _cuts(anchors, len(cepstra), len(words))
    cuts.append((len(cepstra), len(words)))
    pieces = (Piece(a[0], b[0], a[1], b[1]) for a, b in pairwise(cuts))
    return [part for piece in pieces for part in _bounded(piece, reach)]


def _anchors(
    models: PhoneModels, voice: Array, cepstra: Array, words: Words, reach: Array, least_fit: float
) -> Iterator[_Anchor]:
    step, word, widening = 0, 0, 1
    while word < len(words) and len(cepstra) - step > _UNSETTLED:
        stop_if_cancelled()
        # Where words are few and far between, a run takes a longer window.
        end = min(step + _WINDOW * min(widening, 3), len(cepstra))
        last = int(np.searchsorted(reach, reach[word] + _WINDOW_PHONES * widening))
        path = best_path(models, Sound.of(cepstra[step:end], voice), words[word:last], loose=True)
        settled = end if end == len(cepstra) else end - _UNSETTLED
        found = [
            _Anchor(word + number, step + first * STRIDE, step + stop * STRIDE)
            for number, first, stop in _trusted(path, least_fit)
            if step + stop * STRIDE <= settled
        ]
        yield from found
        if found:
            step, word, widening = found[-1].end, found[-1].word + 1, 1
        elif widening == 1:
            widening = 2
        elif end < len(cepstra) or widening < _MOST_WIDENING:
            step = max(step, end - _WINDOW // 2) if end < len(cepstra) else step
            widening = min(2 * widening, _MOST_WIDENING)
        else:
            return


def _trusted(path: Path, least_fit: float) -> Iterator[tuple[int, int, int]]:
    """Each word of the runs that match, with its first frame and its end."""
    breaks = np.flatnonzero(path.intrusions)
    lengths = np.diff(path.bounds)
    for before, after in pairwise([-1, *breaks, len(lengths)]):
        run = np.arange(before + 1, after)
        run = run[path.words[run] >= 0]
        heard = run[path.phones[run] > FILLER]
        if (
            len(heard) >= _RUN_PHONES
            and path.evidence[heard].sum() > least_fit * lengths[heard].sum()
        ):
            for own in np.split(run, np.flatnonzero(np.diff(path.words[run])) + 1):
                yield (
                    int(path.words[own[0]]),
                    int(path.bounds[own[0]]),
                    int(path.bounds[own[-1] + 1]),
                )


def _cuts(anchors: list[_Anchor], steps: int, words: int) -> Iterator[tuple[int, int]]:
    """(step, word) at clear pauses, and on both sides of whatever lies long between anchors."""
    offers = []  # the length of the pause, the step and the word
    for one, after in pairwise([_Anchor(-1, 0, 0), *anchors, _Anchor(words, steps, steps)]):
        gap, inner = after.first - one.end, one.word >= 0 and after.word < words
        if after.word > one.word + 1:
            continue
        if gap > 3 * _MARGIN:
            offers += [(steps, one.end + _MARGIN, after.word)] * (one.word >= 0)
            offers += [(steps, after.first - _MARGIN, after.word)] * (after.word < words)
        elif inner:
            offers.append((gap, one.end + gap // 2, after.word))
    last, waiting = 0, []
    for offer in offers:
        pause, step, _ = offer
        if pause < steps and (step - last < _SHORTEST_PIECE or steps - step < _UNSETTLED):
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
