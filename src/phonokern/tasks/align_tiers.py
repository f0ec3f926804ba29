"""From an utterance's aligned pieces to its intervals and confidences, in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean

import numpy as np

from phonokern.alignment.aligning import Aligned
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
    """Every row has a confidence. `notes` holds the rows of each kind of check."""

    notes: dict[str, list[Interval]] = field(default_factory=dict)

    def add(self, kind: str, start: float, end: float, label: str, confidence: float) -> None:
        self.notes.setdefault(kind, []).append(Interval(start, end, label, round(confidence, 3)))

    def tiers(self) -> dict[str, list[Interval]]:
        return {"words": self.notes.get(WORD, []), "phones": self.notes.get(PHONE, [])}


def timeline_of(
    pieces: Sequence[Aligned],
    words: Sequence[Word],
    labels: Sequence[str],
    utterance: Utterance,
    clock: Clock,
) -> Timeline:
    timeline = Timeline()
    for piece in pieces:
        times = (utterance.start + clock.boundary_seconds(piece.places)).round(6).tolist()
        if piece is pieces[0]:
            times[0] = utterance.start
        if piece is pieces[-1]:
            times[-1] = utterance.end
        _add_piece(timeline, piece, times, words, labels)
    return timeline


def _add_piece(
    timeline: Timeline,
    piece: Aligned,
    times: list[float],
    words: Sequence[Word],
    labels: Sequence[str],
) -> None:
    phones, owners, certainty = (
        piece.phones.tolist(),
        piece.words.tolist(),
        piece.certainty.tolist(),
    )
    sure = (np.minimum(piece.certainty[:-1], piece.certainty[1:]) * piece.support).tolist()
    names = [
        labels[p] if w >= 0 and p != SILENCE else "" for p, w in zip(phones, owners, strict=True)
    ]
    for place, (before, after) in enumerate(zip(["", *names], [*names, ""], strict=True)):
        if before or after:
            label = f"{before} | {after}".strip()
            timeline.add(BOUNDARY, times[place], times[place], label, certainty[place])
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
                timeline.add(PHONE, times[place], times[place + 1], names[place], sure[place])
        spelling, keys = words[owner]
        said.append(spelling)
        row = times[places[0]], times[places[-1] + 1], spelling, fmean([sure[p] for p in places])
        if spelling:
            timeline.add(WORD, *row)
            if not keys and not is_noise(spelling):
                timeline.add(UNKNOWN, *row)
    if piece.match < 0.5:
        quote = " ".join(said[:_QUOTED_WORDS]) + " …" * (len(said) > _QUOTED_WORDS)
        timeline.add(MISMATCH, times[0], times[-1], quote, piece.match)
