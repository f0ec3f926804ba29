"""Text as the words that scoring compares and language models count."""

from collections.abc import Callable
from functools import cache

from phonokern.corpus.words import fold, is_noise
from phonokern.formats.records import Lexicon
from phonokern.lexicon.tokens import Tokeniser, Word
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

    @cache
    def tokens_of(word: Word) -> list[str]:
        if word.keys:
            return list(word.keys)
        if is_noise(word.spelling) and fold(word.spelling) != UNKNOWN:
            return []
        return [UNKNOWN if lexicon else fold(word.spelling)]

    return lambda text: [token for word in tokeniser.words(text) for token in tokens_of(word)]
