"""Text as the words that scoring compares and language models count."""

from collections.abc import Callable
from functools import cache

from phonokern.corpus.words import fold, is_noise
from phonokern.formats.records import Lexicon
from phonokern.lexicon.tokens import Tokeniser
from phonokern.ngram.kneser_ney import UNKNOWN


def tokeniser(lexicon: Lexicon | None = None) -> Callable[[str], list[str]]:
    """Make the function that splits text into words for scoring and language models.

    Parameters
    ----------
    lexicon : Lexicon, optional
        A dictionary with case-folded words. If given, the words are its entries, and UNKNOWN stands
        for any that it lacks.

    Returns
    -------
    callable
        From text to a list of case-folded words, without punctuation or bracketed noises.
    """
    tokeniser = Tokeniser(lexicon or {})

    def spell(text: str) -> list[str]:
        tokens: list[str] = []
        for spelling, keys in tokeniser.words(text):
            if keys:
                tokens += keys
            elif not is_noise(spelling) or fold(spelling) == UNKNOWN:
                tokens.append(UNKNOWN if lexicon else fold(spelling))
        return tokens

    spell_piece = cache(spell)

    def tokens(text: str) -> list[str]:
        if "[" in text or "<" in text or "{" in text:  # a noise may have spaces in it
            return spell(text)
        return [token for piece in text.split() for token in spell_piece(piece)]

    return tokens
