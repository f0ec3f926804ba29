"""Pronunciation dictionaries, keyed by the form under which words are looked up."""

import re

from phonokern.core.types import StrPath
from phonokern.corpus.words import fold
from phonokern.formats.lexicon import read_lexicon, unique_pronunciations
from phonokern.formats.records import Lexicon

_PART_OF_SPEECH = re.compile(r"(?<=.)~(?:n|v|adj|adv|v_past|v_pres)\Z")  # TIMIT's live~v


def fold_lexicon(lexicon: Lexicon) -> Lexicon:
    """Key a dictionary by the form under which words are looked up (see `fold`).

    Parameters
    ----------
    lexicon : Lexicon
        A dictionary with its words as written.

    Returns
    -------
    Lexicon
        A new dictionary. Words with the same folded form pool their pronunciations.
    """
    folded: Lexicon = {}
    for word, pronunciations in lexicon.items():
        key = fold(_PART_OF_SPEECH.sub("", word) if "~" in word else word)
        folded[key] = (
            unique_pronunciations(folded[key] + pronunciations)
            if key in folded
            else pronunciations[:]
        )
    return folded


def as_lexicon(lexicon: StrPath | Lexicon) -> Lexicon:
    """Get a dictionary that is ready for looking words up.

    Parameters
    ----------
    lexicon : str or Path or Lexicon
        A dictionary file, or the result of `read_lexicon`.

    Returns
    -------
    Lexicon
        The dictionary, keyed as by `fold_lexicon`.
    """
    return fold_lexicon(lexicon if isinstance(lexicon, dict) else read_lexicon(lexicon))
