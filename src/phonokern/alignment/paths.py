"""The coarse search: which phones are said, about when, and how well each matches the audio."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from phonokern.alignment.features import AlignerFeatures
from phonokern.alignment.phones import PhoneModels
from phonokern.core.types import Array
from phonokern.lexicon.phonology import PARTS
from phonokern.search.hmm import FILLER, INITIAL
from phonokern.search.phone_graph import NO_WORD, PhoneGraph, Variant, transcript_graph
from phonokern.search.trellis import Trellis

Words: TypeAlias = Sequence[Sequence[Variant]]  # the pronunciations of each word in turn

_ABRUPTNESS_WEIGHT = 4.0
_RATIO_FLOOR = -15  # in each frame, so that one click or burst cannot outweigh a whole word
# The garbage phone seldom pays for a transition, as its states last long. This evens that out.
_GARBAGE_FRAME_COST = 0.5
# Log weights in the graph.
_PAUSE, _EDGE_PAUSE = -1.0, 1.0
_UNTRANSCRIBED = -30.0  # of a stretch of speech that the transcript lacks
_OMISSIONS = {1: -14.0, 8: -30.0, 64: -60.0}  # of so many words that the audio lacks
_OMISSION_DENSITY = 8  # about this many omission arcs of each length pass over any one word


class PhonePath(NamedTuple):
    """The phones and pauses that the search chose, in order.

    Attributes
    ----------
    phones : ndarray of shape (n,)
        Their numbers.
    words : ndarray of shape (n,)
        The word that each belongs to, or NO_WORD.
    bounds : ndarray of shape (n + 1,)
        Their boundaries in coarse frames.
    log_ratios : ndarray of shape (n,)
        The log likelihood ratio of each against the garbage model, summed over its frames.
    """

    phones: Array
    words: Array
    bounds: Array
    log_ratios: Array

    @property
    def untranscribed(self) -> Array:
        """Whether each is speech that the transcript lacks: garbage outside every word."""
        return np.asarray((self.phones == FILLER) & (self.words == NO_WORD))

    @property
    def mean_log_ratios(self) -> Array:
        """The log likelihood ratio of each, per coarse frame."""
        return np.asarray(self.log_ratios / np.diff(self.bounds))

    def word_extents(self) -> Array:
        """The places of each word's first and last phones, of shape (words, 2)."""
        spoken = np.flatnonzero(self.words != NO_WORD)
        _, starts, counts = np.unique(self.words[spoken], return_index=True, return_counts=True)
        return np.column_stack([spoken[starts], spoken[starts] + counts - 1])


def phone_count(words: Words) -> int:
    """The number of phones in the first pronunciations of `words`."""
    return sum(len(variants[0][0]) for variants in words)


def backwards(words: Words) -> Words:
    """A decoy with the same phones as `words`, in the opposite order."""
    return [[(phones[::-1], weight) for phones, weight in word] for word in reversed(words)]


def alignment_graph(
    words: Words, *, untranscribed: bool = True, omissions: bool = False
) -> PhoneGraph:
    """The graph of a transcript, with optional pauses between its words.

    Parameters
    ----------
    words : Words
        The transcript.
    untranscribed : bool, default=True
        Whether other speech may come between the words.
    omissions : bool, default=False
        Whether words may be left unsaid.

    Returns
    -------
    PhoneGraph
    """
    arcs, end = transcript_graph(words, _PAUSE)
    pauses = arcs[-end - 1 :]
    pauses["weight"][[0, -1]] = _EDGE_PAUSE
    extra = []
    if untranscribed:
        loops = pauses.copy()
        loops["phone"], loops["weight"] = FILLER, _UNTRANSCRIBED
        extra.append(loops)
    for count, weight in _OMISSIONS.items() if omissions else ():
        skips = pauses[: -count : 1 + count // _OMISSION_DENSITY].copy()
        skips["phone"], skips["weight"] = FILLER, weight
        skips["target"] += count
        extra.append(skips)
    return PhoneGraph(np.concatenate([arcs, *extra]), end)


def boundary_bonus(features: AlignerFeatures) -> Array:
    """The log bonus for ending a phone before each coarse frame of `features`."""
    return _ABRUPTNESS_WEIGHT * features.abruptness()[:: features.settings.stride]


def best_path(
    models: PhoneModels,
    features: AlignerFeatures,
    words: Words,
    garbage_bonus: float = 0.0,
    *,
    partial: bool = False,
) -> PhonePath:
    """Find the Viterbi path through a transcript.

    Parameters
    ----------
    models : PhoneModels
        They score the frames.
    features : AlignerFeatures
        The audio.
    words : Words
        The transcript.
    garbage_bonus : float, default=0
        Audio whose log likelihood ratio per frame is below this tends to be left untranscribed.
    partial : bool, default=False
        Look for the words without forcing them: the path may omit some, and stop early.

    Returns
    -------
    PhonePath
        Empty if the audio is too short for the phones.
    """
    graph, frames = alignment_graph(words, omissions=partial), features.coarse()
    trellis = Trellis.of(graph)
    ratios = models.scores(frames, trellis.phones) - models.garbage_scores(frames)[:, None, None]
    ratios[:, trellis.phones == FILLER] = 0
    np.maximum(ratios, _RATIO_FLOOR, out=ratios)
    scale = features.settings.search_scale
    scores = scale * ratios
    scores[:, trellis.phones == FILLER] += scale * garbage_bonus - _GARBAGE_FRAME_COST
    bonus = boundary_bonus(features) * (not (garbage_bonus or partial))
    self_loops = models.self_loops(trellis.phones)
    taken, firsts = trellis.best_path(scores, self_loops, bonus, open_end=partial)
    if not len(taken):
        return PhonePath(taken, taken, np.zeros(1, int), np.empty(0))
    lengths = np.diff(firsts.ravel(), append=len(frames))
    states = np.repeat((trellis.columns[taken, None] * PARTS + np.arange(PARTS)).ravel(), lengths)
    along = ratios.reshape(len(frames), -1)[np.arange(len(frames)), states]

    arcs = graph.arcs[taken]
    between = (arcs["source"] <= graph.end) & (arcs["target"] <= graph.end) & (arcs["word"] < 0)
    opens = ~between & (arcs["position"] & INITIAL > 0)
    owners = np.where(between, NO_WORD, np.maximum.accumulate(arcs["source"] * opens))
    phones = arcs["phone"]
    # Pauses in a row become one, and so do stretches of garbage.
    repeats = (phones[1:] == phones[:-1]) & (owners[1:] == owners[:-1]) & (phones[1:] <= FILLER)
    kept = np.append(True, ~repeats)
    starts = firsts[kept, 0]
    log_ratios = np.add.reduceat(along, starts)
    return PhonePath(phones[kept], owners[kept], np.append(starts, len(frames)), log_ratios)
