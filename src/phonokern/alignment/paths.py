"""The coarse search: which phones are said, about when, and how well each matches the sound."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from phonokern.alignment.features import STRIDE, AlignerFeatures
from phonokern.alignment.phones import PhoneModels
from phonokern.core.types import Array
from phonokern.lexicon.phonology import PARTS
from phonokern.search.hmm import FILLER, INITIAL
from phonokern.search.phone_graph import NO_WORD, PhoneGraph, Variant, transcript_graph
from phonokern.search.trellis import Trellis

Words: TypeAlias = Sequence[Sequence[Variant]]  # the ways to say each word in turn

_SOUND_WEIGHT = 0.5
_ABRUPTNESS = 4.0
_FILLER_HANDICAP = 0.5  # each frame: what its long states save over a phone's short ones
_PAUSE, _EDGE_PAUSE = -1.0, 1.0
_INTRUSION = -30.0  # the log weight of a stretch of speech that the transcript lacks
_OMISSIONS = {1: -14.0, 8: -30.0, 64: -60.0}  # and of so many words that the audio lacks


class PhonePath(NamedTuple):
    """Segments in turn. A filler outside every word is speech that the transcript lacks."""

    phones: Array
    words: Array  # the word that each belongs to, or NO_WORD
    bounds: Array  # (segments + 1,) frames
    evidence: Array  # the log likelihood of each as its phone, over that as any sound

    @property
    def intrusions(self) -> Array:
        return np.asarray((self.phones == FILLER) & (self.words == NO_WORD))


def graph_of(words: Words, *, intrusions: bool = True, omissions: bool = False) -> PhoneGraph:
    arcs, end = transcript_graph(words, _PAUSE)
    pauses = arcs[-end - 1 :]
    pauses["weight"][[0, -1]] = _EDGE_PAUSE
    extra = []
    if intrusions:
        extra.append(loops := pauses.copy())
        loops["phone"], loops["weight"] = FILLER, _INTRUSION
    for count, weight in _OMISSIONS.items() if omissions else ():
        extra.append(skips := pauses[: -count : 1 + count // 8].copy())
        skips["phone"], skips["weight"] = FILLER, weight
        skips["target"] += count
    return PhoneGraph(np.concatenate([arcs, *extra]), end)


def joins(sound: AlignerFeatures) -> Array:
    """The log bonus for ending a phone before each frame."""
    return _ABRUPTNESS * sound.abruptness()[::STRIDE]


def best_path(
    models: PhoneModels,
    sound: AlignerFeatures,
    words: Words,
    bar: float = 0.0,
    *,
    loose: bool = False,
) -> PhonePath:
    """Empty if there is no time for the phones.

    Sound that gives the words less evidence in each frame than `bar` is rather left to the filler.
    A `loose` path looks for the words without forcing them: it may omit some, and stop early.
    """
    graph, frames = graph_of(words, omissions=loose), sound.frames()
    trellis = Trellis.of(graph)
    ratios = models.scores(frames, trellis.phones) - models.anything(frames)[:, None, None]
    ratios[:, trellis.phones == FILLER] = 0
    # One click or burst should not outweigh a whole word.
    scores = _SOUND_WEIGHT * np.maximum(ratios, -15)
    scores[:, trellis.phones == FILLER] += _SOUND_WEIGHT * bar - _FILLER_HANDICAP
    bonus = joins(sound) * (not (bar or loose))
    taken, firsts = trellis.best_path(scores, models.stay(trellis.phones), bonus, open_end=loose)
    if not len(taken):
        return PhonePath(taken, taken, np.zeros(1, int), np.empty(0))
    lengths = np.diff(firsts.ravel(), append=len(frames))
    states = np.repeat((trellis.columns[taken, None] * PARTS + np.arange(PARTS)).ravel(), lengths)
    along = np.maximum(ratios.reshape(len(frames), -1)[np.arange(len(frames)), states], -15)

    arcs = graph.arcs[taken]
    between = (arcs["source"] <= graph.end) & (arcs["target"] <= graph.end) & (arcs["word"] < 0)
    opens = ~between & (arcs["position"] & INITIAL > 0)
    owners = np.where(between, NO_WORD, np.maximum.accumulate(arcs["source"] * opens))
    phones = arcs["phone"]
    repeats = (phones[1:] == phones[:-1]) & (owners[1:] == owners[:-1]) & (phones[1:] <= FILLER)
    kept = np.append(True, ~repeats)
    starts = firsts[kept, 0]
    evidence = np.add.reduceat(along, starts)
    return PhonePath(phones[kept], owners[kept], np.append(starts, len(frames)), evidence)
