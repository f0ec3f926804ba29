"""Training on long recordings, whose transcripts must be found in them before they can teach."""

from collections.abc import Sequence
from typing import NamedTuple

from phonokern.alignment.features import AlignerFeatures
from phonokern.alignment.long_audio import LONGEST_UNCUT, SECOND, Piece, cut
from phonokern.alignment.matching import fit_of
from phonokern.alignment.model import Aligner
from phonokern.alignment.paths import Words, best_path
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.training import Timed, Transcribed, tally_of
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array

# How much is searched in each round, in seconds, and the fit that is asked of it. Each round
# learns from what the last one found; the first may know no more than which phones are loud.
_ROUNDS = ((120, -0.2), (240, 0.3))
_LAST_FIT = 0.5
_ENOUGH_SECONDS = 60  # of short or timed speech, to do without the first rounds
_MOST_PHONES_PER_SECOND = 25


class Long(NamedTuple):
    cepstra: Array  # of the recording's beginning
    words: Words  # all of them


def matching_pieces(long: Long, models: PhoneModels, voice: Array, least: float) -> list[Piece]:
    """The pieces in which all the words are said, and nothing else is."""
    words, found = long.words[: len(long.cepstra) * _MOST_PHONES_PER_SECOND // SECOND // 2], []
    for piece in cut(models, voice, long.cepstra, words, least):
        steps, count = piece.end - piece.first, piece.end_word - piece.first_word
        if 0 < count <= steps / 20 and steps <= 2 * LONGEST_UNCUT:
            path = best_path(models, *_example(long, piece, voice))
            fit = fit_of(path, models)
            if fit is not None and fit >= least and not path.intrusions.any():
                found.append(piece)
    return found


def found_in(
    longs: Sequence[Long],
    labels: list[str],
    voice: Array,
    short: Sequence[Transcribed],
    timed: Sequence[Timed],
    earlier: Aligner | None,
) -> list[Transcribed]:
    """Short examples out of the long recordings."""
    sounds = [one.sound for one in short] + [one.sound for one in timed]
    heard = sum(len(sound.steps) for sound in sounds) / SECOND
    if earlier or heard >= _ENOUGH_SECONDS:
        models = PhoneModels.fit(tally_of(labels, voice, short, timed, earlier), labels)
    else:
        models = PhoneModels.expected(labels, voice)
        for seconds, least in _ROUNDS:
            share = max(seconds // len(longs), 60)
            some = [Long(c[: share * SECOND], words) for c, words in longs[: seconds // share]]
            if examples := _examples(some, models, voice, least):
                models = PhoneModels.fit(
                    tally_of(labels, voice, [*short, *examples], timed), labels
                )
    return _examples(longs, models, voice, _LAST_FIT)


def _examples(
    longs: Sequence[Long], models: PhoneModels, voice: Array, least: float
) -> list[Transcribed]:
    found = parallel_map(matching_pieces, longs, models, voice, least)
    pairs = zip(longs, found, strict=True)
    return [_example(long, piece, voice) for long, pieces in pairs for piece in pieces]


def _example(long: Long, piece: Piece, voice: Array) -> Transcribed:
    sound = AlignerFeatures.of(long.cepstra[piece.first : piece.end], voice)
    return Transcribed(sound, long.words[piece.first_word : piece.end_word])
