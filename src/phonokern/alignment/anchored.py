"""Aligning an utterance around the boundaries that the user has fixed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from phonokern.alignment.aligning import (
    AlignedPiece,
    align_features,
    align_utterance,
    spread_evenly,
)
from phonokern.alignment.anchors import AnchoredSpan, Anchoring, WordTimes, anchoring, tier_edges
from phonokern.alignment.features import AlignerFeatures
from phonokern.alignment.long_audio import LONGEST_UNCUT, TranscriptPiece
from phonokern.alignment.model import Aligner
from phonokern.alignment.paths import Words, phone_count
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.core.types import Array, Seconds
from phonokern.corpus.records import Corrections, Utterance
from phonokern.formats.records import Interval
from phonokern.frontend.base import Features
from phonokern.lexicon.tokens import Word
from phonokern.search.phone_graph import NO_WORD
from phonokern.search.vocabulary import Vocabulary

_CONTEXT: Seconds = 10  # a short span of a long utterance is normalised with this much around it
_FEWEST_VERIFIED = 15  # phones; fewer say too little about whether the transcript matches
_FINISHED_SHARE = 0.7  # of the phones expected, for a tier's blanks to be taken as pauses


class TimedPiece(NamedTuple):
    """An aligned piece with its times.

    Attributes
    ----------
    piece : AlignedPiece
        Its n phones and pauses.
    times : list of float
        Their n + 1 boundaries, in seconds from the start of the recording. A pause that the user
        has ruled out lasts no time.
    """

    piece: AlignedPiece
    times: list[Seconds]


class AnchoredAligner(NamedTuple):
    """Aligns one utterance.

    Attributes
    ----------
    aligner : Aligner
    refiner : BoundaryRefiner
        From `aligner.refiner`, for all the phones of `vocabulary`.
    vocabulary : Vocabulary
    utterance : Utterance
    audio : Features
        The utterance, from `aligner.front_end`.
    """

    aligner: Aligner
    refiner: BoundaryRefiner
    vocabulary: Vocabulary
    utterance: Utterance
    audio: Features

    def align(
        self, words: Sequence[Word], variants: Words, given: Corrections
    ) -> tuple[list[TimedPiece], Anchoring]:
        """Keep the user's boundaries, and place the others around them.

        Parameters
        ----------
        words : sequence of Word
            The transcript.
        variants : Words
            The pronunciations of each word.
        given : Corrections
            The user's tiers, which may be empty.

        Returns
        -------
        pieces : list of TimedPiece
            They tile the utterance.
        anchoring : Anchoring
            What was fixed.
        """
        estimates = None
        if given.phones and not given.from_result:
            given, estimates = self._completed(words, variants, given)
        plan = anchoring(self.utterance, words, variants, given, self.vocabulary, estimates)
        return list(self._pieces(plan.spans)), plan

    def _completed(
        self, words: Sequence[Word], variants: Words, given: Corrections
    ) -> tuple[Corrections, WordTimes | None]:
        """A tier made by hand may lack words or phones; a first alignment supplies those."""
        finished = len(given.phones) >= _FINISHED_SHARE * phone_count(variants)
        on_tier = tier_edges(words, given, self.vocabulary)
        if finished and sum(None not in row for row in on_tier.values()) == len(words):
            return given, None
        if not any(word.spelling for word in words):  # each is a run of the tier's own phones
            ends = np.cumsum([len(choices[0][0]) for choices in variants]).tolist()
            runs = (given.phones[first:end] for first, end in zip([0, *ends], ends, strict=False))
            return given, {word: (run[0].start, run[-1].end) for word, run in enumerate(runs)}
        pieces, _ = self.align(words, variants, replace(given, phones=()))
        ours = [
            (word, Interval(start, end, self.vocabulary.phones[phone]))
            for (piece, times) in pieces
            for word, phone, start, end in zip(
                piece.words.tolist(), piece.phones.tolist(), times, times[1:], strict=False
            )
            if word != NO_WORD
        ]
        grouped = ((word, list(rows)) for word, rows in groupby(ours, lambda row: row[0]))
        estimates = {w: (rows[0][1].start, rows[-1][1].end) for w, rows in grouped}
        if not finished:
            given = replace(given, phones=_filled(given.phones, [row for _, row in ours]))
        return given, estimates

    def _pieces(self, spans: Sequence[AnchoredSpan]) -> Iterator[TimedPiece]:
        clock, count, one = self.audio.clock, len(self.audio), self.utterance
        transform = self.aligner.transform
        longest, context = transform.frames_in(LONGEST_UNCUT), transform.frames_in(_CONTEXT)
        normalised = lru_cache(1)(lambda first, end: transform.apply(self.audio[first:end]))

        def features(first: int, end: int) -> AlignerFeatures:
            opens, closes = 0, count
            if count > longest:
                opens = max(first // context - 1, 0) * context
                closes = (end // context + 2) * context
            found: AlignerFeatures = normalised(opens, closes)
            return found.between(first - opens, end - opens)

        seconds = np.array([span.start for span in spans[1:]]) - one.start
        cuts = np.rint(clock.frame_positions(seconds)).clip(0, count).astype(int).tolist()
        for span, first, end in zip(spans, [0, *cuts], [*cuts, count], strict=True):
            whole = TranscriptPiece(0, end - first, 0, len(span.units))
            phones = phone_count(span.words)
            is_one_phone = phones == 1 == len(span.words[0]) and _is_fixed(span)
            if len(spans) == 1 or end - first > longest:
                found = align_utterance(
                    self.aligner, self.refiner, self.audio[first:end], span.words
                )
            elif not phones or is_one_phone or end - first < transform.settings.fewest_frames:
                found = [spread_evenly(whole, span.words)]
            else:
                verify = phones >= _FEWEST_VERIFIED
                shared = self.aligner, self.refiner, features(first, end)
                found = [align_features(*shared, span.words, whole, verify=verify)]
            if len(spans) > 1 and phones < _FEWEST_VERIFIED:
                found = [piece._replace(match=1.0, crowded=False) for piece in found]
            offset = one.start + first / clock.frame_rate
            times = [offset + clock.boundary_seconds(piece.positions) for piece in found]
            yield from _within(span, found, times, is_short=end - first < 2 * phones)


def _is_fixed(span: AnchoredSpan) -> bool:
    return span.opens_with_speech and span.closes_with_speech


def _within(
    span: AnchoredSpan, pieces: list[AlignedPiece], times: list[Array], *, is_short: bool
) -> Iterator[TimedPiece]:
    """Give the span's pieces its exact ends, and the transcript's own word numbers."""
    if is_short and len(pieces) == 1:  # its frames are too coarse to lie within its ends
        times = [np.linspace(span.start, span.end, len(times[0]))]
    times[0][0], times[-1][-1] = span.start, span.end
    flat = np.concatenate([own[:-1] for own in times] + [[span.end]])
    spoken = np.flatnonzero(np.concatenate([piece.words for piece in pieces]) != NO_WORD)
    if span.opens_with_speech:
        flat[: spoken[0] + 1] = span.start
    if span.closes_with_speech:
        flat[spoken[-1] + 1 :] = span.end
    owners, first = np.array([*(unit.word for unit in span.units), NO_WORD]), 0
    for piece in pieces:
        end = first + len(piece.phones)
        yield TimedPiece(piece._replace(words=owners[piece.words]), flat[first : end + 1].tolist())
        first = end


def _filled(theirs: Sequence[Interval], ours: Sequence[Interval]) -> tuple[Interval, ...]:
    """The user's phones, and those of ours that lie mostly in the gaps, cut to fit them."""
    starts = np.array([*(row.start for row in theirs), np.inf])
    ends = np.array([-np.inf, *(row.end for row in theirs)])
    rows = list(theirs)
    for row in ours:
        middle = (row.start + row.end) / 2
        gap = np.searchsorted(starts, middle, "right")
        if middle > ends[gap]:
            start, end = max(row.start, float(ends[gap])), min(row.end, float(starts[gap]))
            rows.append(Interval(start, end, row.label))
    return tuple(sorted(rows))
