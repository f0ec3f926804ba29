"""Training on long recordings, whose transcripts must first be found in them."""

from collections.abc import Sequence
from typing import NamedTuple

from phonokern.alignment.features import AlignerTransform
from phonokern.alignment.long_audio import LONGEST_UNCUT, TranscriptPiece, cut_into_pieces
from phonokern.alignment.matching import match_score
from phonokern.alignment.paths import Words, best_path
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.training import TranscribedExample
from phonokern.core.parallel import parallel_map
from phonokern.frontend.base import Features

_MOST_WORD_RATE = 12.5  # words per second; any beyond that cannot be in the audio
_MOST_PIECE_WORD_RATE = 10  # in a piece to learn from
_LONGEST_PIECE = 2 * LONGEST_UNCUT


class LongExample(NamedTuple):
    """A long utterance with no times.

    Attributes
    ----------
    audio : Features
        All of it, or its beginning.
    words : Words
        Its whole transcript.
    """

    audio: Features
    words: Words


def matching_pieces(
    example: LongExample, models: PhoneModels, threshold: float
) -> list[TranscriptPiece]:
    """Find the short pieces in which all the words are said, and nothing else is.

    Parameters
    ----------
    example : LongExample
        The utterance to search.
    models : PhoneModels
        They find the words.
    threshold : float
        The match score that a piece must reach.

    Returns
    -------
    list of TranscriptPiece
    """
    rate, found = models.transform.frame_rate, []
    words = example.words[: int(len(example.audio) * _MOST_WORD_RATE / rate)]
    for piece in cut_into_pieces(models, example.audio, words, threshold):
        frames, count = piece.end - piece.first, piece.end_word - piece.first_word
        if 0 < count <= frames * _MOST_PIECE_WORD_RATE / rate and frames <= _LONGEST_PIECE * rate:
            path = best_path(models, *_short_example(example, piece, models.transform))
            score = match_score(path, models)
            if score is not None and score >= threshold and not path.untranscribed.any():
                found.append(piece)
    return found


def examples_from_long(
    longs: Sequence[LongExample], models: PhoneModels, threshold: float
) -> list[TranscribedExample]:
    """Cut short training examples out of long utterances.

    Parameters
    ----------
    longs : sequence of LongExample
        The utterances to search.
    models, threshold
        As for `matching_pieces`.

    Returns
    -------
    list of TranscribedExample
    """
    found = zip(longs, parallel_map(matching_pieces, longs, models, threshold), strict=True)
    return [_short_example(one, p, models.transform) for one, pieces in found for p in pieces]


def _short_example(
    example: LongExample, piece: TranscriptPiece, transform: AlignerTransform
) -> TranscribedExample:
    features = transform.apply(example.audio[piece.frames])
    return TranscribedExample(features, example.words[piece.words])
