"""Pronunciations, with stress, for English words that CMUdict lacks."""

from functools import cache

from phonokern.formats.records import Pronunciation
from phonokern.lexicon.cmudict import cmudict_lines
from phonokern.lexicon.g2p import G2P


def guess_english(word: str) -> list[tuple[str, ...]]:
    """The likeliest pronunciations of `word`, which is in lower case and has no accents."""
    return [phones for phones in [_model().pronounce(word)] if phones]


@cache
def _model() -> G2P:
    rows = (line.partition("#")[0].split() for line in cmudict_lines()[::7])
    return G2P({word: [Pronunciation(tuple(phones))] for word, *phones in rows if word[-1] != ")"})
