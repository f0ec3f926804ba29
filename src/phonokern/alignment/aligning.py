"""One utterance of any length, from cepstra and words to timed phones with confidences."""

from typing import NamedTuple

import numpy as np

from phonokern.alignment.features import AlignerFeatures
from phonokern.alignment.long_audio import Piece, cut
from phonokern.alignment.matching import fit_of
from phonokern.alignment.model import Aligner
from phonokern.alignment.paths import Words, best_path
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.phone_graph import NO_WORD

_FILLER_SUPPORT = 0.5


class Aligned(NamedTuple):
    """One piece's segments in turn, as in a `PhonePath`."""

    phones: Array
    words: Array
    places: Array  # (segments + 1,) steps from the utterance's start
    certainty: Array  # (segments + 1,) of each boundary
    support: Array  # (segments,) from 0 to 1: whether each sounds like its phone
    match: float  # from 0 to 1: whether the words are this audio's own
    crowded: bool = False  # there is no time for the words, so they are spread evenly


def align_cepstra(
    aligner: Aligner, placer: BoundaryRefiner, cepstra: Array, words: Words
) -> list[Aligned]:
    pieces = cut(placer.models, aligner.voice, cepstra, words, aligner.matching.least)
    items = [(p, cepstra[p.first : p.end], words[p.first_word : p.end_word]) for p in pieces]
    if len(items) == 1:
        return [_align_piece(items[0], aligner, placer)]
    return list(parallel_map(_align_piece, items, aligner, placer))


def _align_piece(
    item: tuple[Piece, Array, Words], aligner: Aligner, placer: BoundaryRefiner
) -> Aligned:
    piece, cepstra, words = item
    sound = AlignerFeatures.of(cepstra, aligner.voice)
    path = best_path(placer.models, sound, words)
    if not len(path.phones):
        return _spread(piece, words)
    places, certainty = placer.place(sound, path)
    fit = fit_of(path, placer.models)
    match = 1.0 if fit is None else aligner.matching.chance(fit)
    support = (1 + np.tanh(0.5 * (path.evidence / np.diff(path.bounds) + 3))) / 2
    support[path.phones == FILLER] = _FILLER_SUPPORT
    certainty *= min(2 * match, 1)
    owners = np.where(path.words < 0, NO_WORD, path.words + piece.first_word)
    return Aligned(path.phones, owners, places + piece.first, certainty, support, match)


def _spread(piece: Piece, words: Words) -> Aligned:
    numbered = enumerate(words, piece.first_word)
    rows = [(phone, word) for word, ways in numbered for phone in ways[0][0]]
    phones, owners = np.array(rows or [(SILENCE, NO_WORD)]).T
    places, nothing = (
        np.linspace(piece.first, piece.end, len(phones) + 1),
        np.zeros(len(phones) + 1),
    )
    return Aligned(phones, owners, places, nothing, nothing[1:], float(not rows), bool(rows))
