"""Text as the words that scoring compares and language models count."""

from itertools import pairwise

from phonokern.corpus.words import UNSPACED, fold, is_noise
from phonokern.formats.records import Lexicon
from phonokern.lexicon.tokens import Tokeniser
from phonokern.lexicon.unspaced import cut_places
from phonokern.ngram.kneser_ney import UNKNOWN


class WordSplitter:
    """Splits text into words for scoring and language models.

    Parameters
    ----------
    lexicon : Lexicon, optional
        A dictionary from `fold_lexicon`. If given, the words are its entries, and UNKNOWN stands
        for any that it lacks.
    """

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self._tokeniser = Tokeniser(lexicon or {})

    def __call__(self, text: str, context: str | None = None) -> list[str]:
        """The folded words of `text`, without punctuation or noises; see `Tokeniser.words`."""
        tokens: list[str] = []
        for spelling, keys in self._tokeniser.words(text, context):
            if keys:
                tokens += keys
            elif not is_noise(spelling) or fold(spelling) == UNKNOWN:
                tokens.append(UNKNOWN if self._tokeniser.lexicon else fold(spelling))
        return tokens

    def scored(self, text: str, reference: str, keep_hyphens: bool) -> list[str]:
        """Split text into the units whose errors count, the same whatever dictionary cut it.

        Parameters
        ----------
        text : str
            A reference, a hypothesis, or one word of a hypothesis.
        reference : str
            The whole reference, so that both sides are read with the same habits of spelling.
        keep_hyphens : bool
            Whether a compound stays one word.

        Returns
        -------
        list of str
            Folded words. A script without spaces, such as Chinese or Thai, gives its characters.
        """
        words = self(text, reference)
        if not keep_hyphens:
            words = [part for word in words for part in word.split("-") if part]
        if not UNSPACED.search(text):
            return words
        units = (word[a:b] for word in words for a, b in pairwise(cut_places(word)))
        return [unit for unit in units if self(unit)]
