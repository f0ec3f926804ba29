"""From an utterance's aligned pieces to its intervals and confidences, in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean

import numpy as np

from phonokern.alignment.aligning import AlignedPiece
from phonokern.corpus.records import Utterance
from phonokern.corpus.words import is_noise
from phonokern.formats.records import Interval
from phonokern.frontend.base import Clock
from phonokern.lexicon.tokens import Word
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.tasks.align_checks import BOUNDARY, MISMATCH, PHONE, UNKNOWN, UNTRANSCRIBED, WORD

_SHORTEST_NOTED = 0.3  # seconds of untranscribed sound
_QUOTED_WORDS = 8


@dataclass
class Timeline:
    """One utterance's words, phones, boundaries and faults.

    Attributes
    ----------
    notes : dict of str to list of Interval
        The rows of each kind of `Check`. Every row has a confidence.
    """

    notes: dict[str, list[Interval]] = field(default_factory=dict)

    def add(self, kind: str, start: float, end: float, label: str, confidence: float) -> None:
        """Add a row of that `kind` from `start` to `end` seconds, with `label` and `confidence`."""
        self.notes.setdefault(kind, []).append(Interval(start, end, label, round(confidence, 3)))

    def tiers(self) -> dict[str, list[Interval]]:
        """The rows of the word tier and the phone tier, by the tier's name."""
        return {"words": self.notes.get(WORD, []), "phones": self.notes.get(PHONE, [])}


def timeline_of(
    pieces: Sequence[AlignedPiece],
    words: Sequence[Word],
    labels: Sequence[str],
    utterance: Utterance,
    clock: Clock,
) -> Timeline:
    """Turn an utterance's alignment into labelled intervals.

    Parameters
    ----------
    pieces : sequence of AlignedPiece
        The alignment.
    words : sequence of Word
        The transcript that the pieces' word numbers refer to.
    labels : sequence of str
        The label of each phone number.
    utterance : Utterance
        Gives the start and the end.
    clock : Clock
        The times of the fine frames.

    Returns
    -------
    Timeline
        In seconds from the start of the recording.
    """
    timeline = Timeline()
    for piece in pieces:
        times = (utterance.start + clock.boundary_seconds(piece.positions)).round(6).tolist()
        if piece is pieces[0]:
            times[0] = utterance.start
        if piece is pieces[-1]:
            times[-1] = utterance.end
        _add_piece(timeline, piece, times, words, labels)
    return timeline


def _add_piece(
    timeline: Timeline,
    piece: AlignedPiece,
    times: list[float],
    words: Sequence[Word],
    labels: Sequence[str],
) -> None:
    phones, owners, at_boundary = (
        piece.phones.tolist(),
        piece.words.tolist(),
        piece.confidences.tolist(),
    )
    of_phone = (np.minimum(piece.confidences[:-1], piece.confidences[1:]) * piece.support).tolist()
    names = [
        labels[p] if w >= 0 and p != SILENCE else "" for p, w in zip(phones, owners, strict=True)
    ]
    for place, (before, after) in enumerate(zip(["", *names], [*names, ""], strict=True)):
        if before or after:
            label = f"{before} | {after}".strip()
            timeline.add(BOUNDARY, times[place], times[place], label, at_boundary[place])
    said = []
    for owner, group in groupby(range(len(phones)), owners.__getitem__):
        places = list(group)
        if owner < 0:
            for place in places:
                if phones[place] == FILLER and times[place + 1] - times[place] > _SHORTEST_NOTED:
                    timeline.add(UNTRANSCRIBED, times[place], times[place + 1], "", 0.0)
            continue
        for place in places:
            if names[place]:
                timeline.add(PHONE, times[place], times[place + 1], names[place], of_phone[place])
        spelling, keys = words[owner]
        said.append(spelling)
        row = (
            times[places[0]],
            times[places[-1] + 1],
            spelling,
            fmean([of_phone[p] for p in places]),
        )
        if spelling:
            timeline.add(WORD, *row)
            if not keys and not is_noise(spelling):
                timeline.add(UNKNOWN, *row)
    if piece.is_mismatch:
        quote = " ".join(said[:_QUOTED_WORDS]) + " …" * (len(said) > _QUOTED_WORDS)
        timeline.add(MISMATCH, times[0], times[-1], quote, piece.match)
