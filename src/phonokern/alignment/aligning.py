"""One utterance of any length, from features and words to timed phones with confidences."""

from typing import NamedTuple

import numpy as np

from phonokern.alignment.decoys import match_probability
from phonokern.alignment.features import AlignerFeatures
from phonokern.alignment.long_audio import TranscriptPiece, cut_into_pieces
from phonokern.alignment.matching import MISMATCH_BELOW
from phonokern.alignment.model import Aligner
from phonokern.alignment.paths import Words, best_path, phone_count
from phonokern.alignment.pauses import without_long_pauses
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.alignment.timing_doubts import edge_predictors
from phonokern.alignment.word_doubts import word_predictors
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.frontend.base import Features
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.phone_graph import NO_WORD

_NEUTRAL_LOG_RATIO = -3  # per coarse frame: a phone that scores this has a support of one half
_GARBAGE_SUPPORT = 0.5


class AlignedPiece(NamedTuple):
    """The n phones and pauses of one piece of an utterance, in order.

    Attributes
    ----------
    phones : ndarray of shape (n,)
        Their numbers.
    words : ndarray of shape (n,)
        The word of the utterance that each belongs to, or NO_WORD.
    positions : ndarray of shape (n + 1,)
        Their boundaries, in fine frames from the utterance's start.
    confidences : ndarray of shape (n + 1,)
        The probability that each boundary is right.
    support : ndarray of shape (n,)
        From 0 to 1: how much each sounds like its phone.
    doubts : ndarray of shape (n, 3)
        For the word of each, the probabilities that its start is far out, that its end is, and
        that it is not the word that was said.
    match : float
        From 0 to 1: the confidence that the words belong to this audio.
    crowded : bool
        Whether the audio is too short for the words, so that they are spread evenly.
    """

    phones: Array
    words: Array
    positions: Array
    confidences: Array
    support: Array
    doubts: Array
    match: float
    crowded: bool = False

    @property
    def is_mismatch(self) -> bool:
        """Whether the words seem not to belong to this audio."""
        return self.match < MISMATCH_BELOW


def align_utterance(
    aligner: Aligner, refiner: BoundaryRefiner, audio: Features, words: Words
) -> list[AlignedPiece]:
    """Align one utterance with its transcript.

    Parameters
    ----------
    aligner : Aligner
        The trained aligner.
    refiner : BoundaryRefiner
        From `aligner.refiner`, for all the phones of `words`.
    audio : Features
        From `aligner.front_end`.
    words : Words
        The transcript.

    Returns
    -------
    list of AlignedPiece
        Pieces that tile the utterance: just one, unless it is long.
    """
    kept = without_long_pauses(audio, refiner.models)
    if kept.all() or kept.sum() < aligner.transform.settings.fewest_frames * phone_count(words):
        return _align_pieces(aligner, refiner, audio, words)
    frames = np.append(np.flatnonzero(kept), len(audio))
    return [
        piece._replace(positions=np.interp(piece.positions, np.arange(len(frames)), frames))
        for piece in _align_pieces(aligner, refiner, audio[kept], words)
    ]


def _align_pieces(
    aligner: Aligner, refiner: BoundaryRefiner, audio: Features, words: Words
) -> list[AlignedPiece]:
    pieces = cut_into_pieces(refiner.models, audio, words, aligner.match_calibration.threshold)
    items = [(piece, audio[piece.frames], words[piece.words]) for piece in pieces]
    if len(items) == 1:
        return [_align_piece(items[0], aligner, refiner)]
    return list(parallel_map(_align_piece, items, aligner, refiner))


def _align_piece(
    item: tuple[TranscriptPiece, Features, Words], aligner: Aligner, refiner: BoundaryRefiner
) -> AlignedPiece:
    piece, audio, words = item
    return align_features(aligner, refiner, aligner.transform.apply(audio), words, piece)


def align_features(
    aligner: Aligner,
    refiner: BoundaryRefiner,
    features: AlignerFeatures,
    words: Words,
    piece: TranscriptPiece,
    *,
    verify: bool = True,
) -> AlignedPiece:
    """Align the `features` and `words` of a short `piece`; unless `verify`, assume they match."""
    path = best_path(refiner.models, features, words)
    if not len(path.phones):
        return spread_evenly(piece, words)
    positions, predictors = refiner.refine(features, path)
    match = match_probability(aligner, refiner.models, features, words, path) if verify else 1.0
    evidence = path.mean_log_ratios
    support = (1 + np.tanh(0.5 * (evidence - _NEUTRAL_LOG_RATIO))) / 2
    support[path.phones == FILLER] = _GARBAGE_SUPPORT
    confidences = aligner.boundary_calibration.probabilities(predictors)
    doubts = np.zeros((len(words) + 1, 3))  # the last row is for pauses
    if words:
        timing = edge_predictors(
            refiner.models, refiner.labels, features, path, positions, confidences
        )
        doubts[:-1, :2] = timing.probabilities()
        doubts[:-1, 2] = word_predictors(refiner.models, features, path).probabilities()
    confidences *= min(match / MISMATCH_BELOW, 1)
    owners = np.where(path.words < 0, NO_WORD, path.words + piece.first_word)
    positions = positions + piece.first
    return AlignedPiece(
        path.phones, owners, positions, confidences, support, doubts[path.words], match
    )


def spread_evenly(piece: TranscriptPiece, words: Words) -> AlignedPiece:
    """Give each phone of `words` an equal share of `piece`, without listening."""
    numbered = enumerate(words, piece.first_word)
    rows = [(phone, word) for word, variants in numbered for phone in variants[0][0]]
    phones, owners = np.array(rows or [(SILENCE, NO_WORD)]).T
    positions = np.linspace(piece.first, piece.end, len(phones) + 1)
    zeros = np.zeros(len(positions))
    unheard = zeros, zeros[1:], np.full((len(phones), 3), 0.5)
    return AlignedPiece(phones, owners, positions, *unheard, float(not rows), bool(rows))
