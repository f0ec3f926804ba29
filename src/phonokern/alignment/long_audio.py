"""Cuts a long recording and its untimed transcript into pieces that belong together.

A window slides along the audio and looks for the next words. Only a long run of words that match
well is trusted as anchors, so noise, untranscribed speech and unspoken text do only local harm.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phonokern.alignment.features import AlignerFeatures, AlignerTransform
from phonokern.alignment.matching import LEAST_LEAD, match_score
from phonokern.alignment.paths import PhonePath, Words, best_path
from phonokern.alignment.phones import PhoneModels
from phonokern.core.parallel import parallel_map, stop_if_cancelled
from phonokern.core.types import Array, Seconds
from phonokern.frontend.base import Features
from phonokern.search.hmm import FILLER

LONGEST_UNCUT: Seconds = 30
_NORMALISED_BLOCK: Seconds = 4

# The sliding window. Each miss doubles its audio and its phones, up to these factors.
_WINDOW: Seconds = 30
_WINDOW_PHONES = 600
_MOST_AUDIO_WIDENING, _MOST_WIDENING = 3, 8
_SURE_NARROWING = 0.4  # until a miss, for models with an embedding: the cost goes by the square
# After so many misses in a row the transcript may be another recording's, and all that searching
# would take long. Only a short probe of audio is then tried, at intervals.
_MOST_THOROUGH_MISSES = 3
_PROBE: Seconds = 10
_PROBE_INTERVAL: Seconds = 80
_UNSETTLED: Seconds = 2  # words this near the window's end are left for the next window
_FASTEST_RATE = 12  # phones per second, over minutes of speech

# A trusted run has so many phones, and so much match score over the threshold, summed over frames.
_RUN_PHONES, _RUN_SURPLUS = 20, 120
_LENIENT_SHARE = 0.45  # after a miss the threshold falls to this share, if the words beat a decoy

# Where to cut.
_SHORTEST_PIECE: Seconds = 10
_USUAL_PIECE: Seconds = 20
_CLEAR_PAUSE: Seconds = 1 / 3
_LONG_GAP: Seconds = 4  # a longer gap between anchors becomes a piece of its own
_UNSAID_WORDS = 5  # so do this many words, if they have less than _BRIEFEST_WORD each
_BRIEFEST_WORD: Seconds = 1 / 8
_MARGIN: Seconds = 1 / 6  # of such a gap stays with the anchor on each side
_SHORTEST_GAP: Seconds = 1 / 5  # even unsaid words get this much

_MOST_CELLS = 100_000_000  # fine frames times phones in one search
_FRAME_OVERHEAD = 600  # the memory for a frame's features and scores, counted in phones
_SHORTEST_HALVED: Seconds = 2


class TranscriptPiece(NamedTuple):
    """A stretch of an utterance, and the words that are said in it.

    Attributes
    ----------
    first, end : int
        Its first fine frame, and the one after its last.
    first_word, end_word : int
        Its first word, and the one after its last.
    """

    first: int
    end: int
    first_word: int
    end_word: int

    @property
    def frames(self) -> slice:
        """Picks its fine frames from the utterance's."""
        return slice(self.first, self.end)

    @property
    def words(self) -> slice:
        """Picks its words from the transcript."""
        return slice(self.first_word, self.end_word)


class _Anchor(NamedTuple):
    """A word and the fine frames in which it was found."""

    word: int
    first: int
    end: int


def cut_into_pieces(
    models: PhoneModels, audio: Features, words: Words, threshold: float
) -> list[TranscriptPiece]:
    """Cut an utterance into pieces that are short enough to align.

    Parameters
    ----------
    models : PhoneModels
        They find the words.
    audio : Features
        The utterance, from the aligner's front end.
    words : Words
        Its transcript.
    threshold : float
        The match score that a run of words must reach to be trusted.

    Returns
    -------
    list of TranscriptPiece
        Pieces that tile the frames and the words: one, up to `LONGEST_UNCUT` seconds.
    """
    transform, whole = models.transform, TranscriptPiece(0, len(audio), 0, len(words))
    longest = transform.frames_in(LONGEST_UNCUT)
    if len(audio) <= longest:
        return [whole]
    phones_before = np.cumsum([0, *(len(variants[0][0]) for variants in words)])
    trusted = _split(
        whole, list(_anchors(models, audio, words, phones_before, threshold)), transform
    )
    bounded = [part for one in trusted for part in _within_memory(one, phones_before, transform)]
    loose = [one for one in bounded if one.end - one.first > longest and words[one.words]]
    items = [(audio[one.frames], words[one.words]) for one in loose]
    placed = dict(
        zip(loose, parallel_map(_likeliest_anchors, items, models, threshold), strict=True)
    )
    return [part for one in bounded for part in _split(one, placed.get(one, []), transform)]


def _likeliest_anchors(
    item: tuple[Features, Words], models: PhoneModels, threshold: float
) -> list[_Anchor]:
    """These words are somewhere between their trusted neighbours: take the likeliest place."""
    features = models.transform.apply_blockwise(item[0], _NORMALISED_BLOCK)
    path = best_path(models, features, item[1], threshold)
    return list(_words_of(path, models.transform.settings.stride))


def _split(
    piece: TranscriptPiece, anchors: list[_Anchor], transform: AlignerTransform
) -> list[TranscriptPiece]:
    """Cut between the anchors, which count from the piece's first frame and word."""
    size = piece.end - piece.first, piece.end_word - piece.first_word
    cuts = [(0, 0), *(_cuts(anchors, *size, transform) if anchors else ()), size]
    moved = [(piece.first + frame, piece.first_word + word) for frame, word in cuts]
    return [TranscriptPiece(a[0], b[0], a[1], b[1]) for a, b in pairwise(moved)]


def _anchors(
    models: PhoneModels, audio: Features, words: Words, phones_before: Array, threshold: float
) -> Iterator[_Anchor]:
    """Slide the window along the audio, and yield the trusted words in order."""
    transform, count = models.transform, len(audio)
    window, unsettled = transform.frames_in(_WINDOW), transform.frames_in(_UNSETTLED)
    probe, interval = transform.frames_in(_PROBE), transform.frames_in(_PROBE_INTERVAL)
    narrowest = _SURE_NARROWING if transform.embedding_width else 1
    phones_per_frame = min(phones_before[-1] / count, _FASTEST_RATE / transform.frame_rate)
    frame = word = found_at = misses = 0
    while word < len(words) and count - frame > unsettled:
        stop_if_cancelled()
        # After a miss the words may be sparse, further on, or in a voice that fits less well.
        widening = min(2**misses, _MOST_WIDENING) if misses else narrowest
        probing = misses >= _MOST_THOROUGH_MISSES
        span = probe if probing else int(window * min(widening, _MOST_AUDIO_WIDENING))
        end = min(frame + span, count)
        phones = _WINDOW_PHONES * widening
        # The audio since the last anchor may or may not have used up words: try each in turn.
        used_up = max(phones_per_frame * (frame - found_at) - phones / 2, 0) * (misses % 2)
        opening = min(phones_before[word] + used_up, phones_before[-2])
        first_word, end_word = np.searchsorted(phones_before, [opening, opening + phones])
        features = transform.apply_blockwise(audio[frame:end], _NORMALISED_BLOCK)
        lenient = misses > 0 and not probing
        spotted = _spot(models, features, words[first_word:end_word], threshold, lenient=lenient)
        settled = end if end == count else end - unsettled
        found = [
            _Anchor(int(first_word) + number, frame + first, frame + stop)
            for number, first, stop in spotted
            if frame + stop <= settled
        ]
        yield from found
        if found:
            frame = found_at = found[-1].end
            word, misses = found[-1].word + 1, 0
        elif end == count and widening == _MOST_WIDENING:
            return
        elif probing:
            frame, misses = frame + interval, misses + 1
        else:
            frame = end - window // 2 if misses and end < count else frame
            misses += 1


def _spot(
    models: PhoneModels, features: AlignerFeatures, words: Words, threshold: float, *, lenient: bool
) -> list[_Anchor]:
    """The trusted words in one window."""
    path = best_path(models, features, words, threshold, partial=True)
    if (found := list(_trusted(path, models, threshold))) or not lenient or threshold <= 0:
        return found
    # A lower threshold lets chance matches in, so the words must also beat their reverse order.
    lower = _LENIENT_SHARE * threshold
    path, decoy = (
        best_path(models, features, w, lower, partial=True) for w in (words, words[::-1])
    )
    lead = (match_score(path, models) or 0) - (match_score(decoy, models) or 0)
    return list(_trusted(path, models, lower)) if lead > LEAST_LEAD else []


def _trusted(path: PhonePath, models: PhoneModels, threshold: float) -> Iterator[_Anchor]:
    """The words of the runs, between untranscribed stretches, that are long and match well."""
    for before, end in pairwise([-1, *np.flatnonzero(path.untranscribed), len(path.phones)]):
        own, bounds = slice(before + 1, end), path.bounds[before + 1 : end + 1]
        run = PhonePath(path.phones[own], path.words[own], bounds, path.log_ratios[own])
        spoken = run.phones > FILLER
        score = match_score(run, models, strict=True) or 0
        surplus = (score - threshold) * np.diff(bounds)[spoken].sum()
        if np.count_nonzero(spoken) >= _RUN_PHONES and surplus >= _RUN_SURPLUS:
            yield from _words_of(run, models.transform.settings.stride)


def _words_of(path: PhonePath, stride: int) -> Iterator[_Anchor]:
    frames = (path.bounds * stride).tolist()
    for first, end in pairwise(np.flatnonzero(np.diff(path.words, prepend=-2, append=-2))):
        if path.words[first] >= 0:
            yield _Anchor(int(path.words[first]), frames[first], frames[end])


def _cuts(
    anchors: list[_Anchor], frames: int, words: int, transform: AlignerTransform
) -> Iterator[tuple[int, int]]:
    """Choose (frame, word) cuts: at clear pauses, or else at the longest pause on offer."""
    shortest, usual, clear = map(transform.frames_in, (_SHORTEST_PIECE, _USUAL_PIECE, _CLEAR_PAUSE))
    last, waiting = 0, []
    for offer in _cut_offers(anchors, frames, words, transform):
        pause, frame, _ = offer
        room = shortest if pause < frames else transform.settings.fewest_frames
        if min(frame - last, frames - frame) < room:
            continue
        waiting.append(offer)
        if pause >= clear or frame - last > usual:
            _, last, word = offer if pause >= clear else max(waiting)
            waiting = [one for one in waiting if one[1] - last >= shortest]
            yield last, word


def _cut_offers(
    anchors: list[_Anchor], frames: int, words: int, transform: AlignerTransform
) -> Iterator[tuple[int, int, int]]:
    """Possible cuts as (pause length, frame, word). A pause of `frames` marks a required cut."""
    long_gap, briefest, most_margin, shortest_gap = map(
        transform.frames_in, (_LONG_GAP, _BRIEFEST_WORD, _MARGIN, _SHORTEST_GAP)
    )
    for one, after in pairwise([_Anchor(-1, 0, 0), *anchors, _Anchor(words, frames, frames)]):
        gap, missing = after.first - one.end, after.word - one.word - 1
        if gap > long_gap or (missing >= _UNSAID_WORDS and gap < missing * briefest):
            margin = min(most_margin, (gap - shortest_gap) // 2)
            if one.word >= 0:
                yield frames, one.end + margin, one.word + 1
            if after.word < words:
                yield frames, after.first - margin, after.word
        elif one.word >= 0 and after.word < words and not missing:
            yield gap, one.end + gap // 2, after.word


def _within_memory(
    piece: TranscriptPiece, phones_before: Array, transform: AlignerTransform
) -> list[TranscriptPiece]:
    """Halve a piece in which nothing could be trusted, until its search fits in memory."""
    first, end, first_word, end_word = piece
    cells = (end - first) * (phones_before[end_word] - phones_before[first_word] + _FRAME_OVERHEAD)
    if cells <= _MOST_CELLS or end - first < transform.frames_in(_SHORTEST_HALVED):
        return [piece]
    frame, word = (first + end) // 2, (first_word + end_word) // 2
    halves = piece._replace(end=frame, end_word=word), piece._replace(first=frame, first_word=word)
    return [part for half in halves for part in _within_memory(half, phones_before, transform)]
