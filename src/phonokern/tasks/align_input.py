"""The words and pronunciations that `align` looks for in an utterance."""

from itertools import groupby

from phonokern.alignment.paths import Words
from phonokern.corpus.records import Utterance
from phonokern.corpus.words import is_silence
from phonokern.lexicon.tokens import Word
from phonokern.search.vocabulary import Vocabulary


def words_of(utterance: Utterance, vocabulary: Vocabulary) -> tuple[list[Word], Words]:
    """Look up what is said in an utterance.

    Parameters
    ----------
    utterance : Utterance
        If it has phones but no transcript, each run between pauses is a word with no spelling.
    vocabulary : Vocabulary
        Gives the pronunciations, and gains any phones that are new to it.

    Returns
    -------
    words : list of Word
    pronunciations : Words
        Those of each word, as numbered phones.
    """
    if words := vocabulary.tokeniser.words(utterance.text or ""):
        return words, list(map(vocabulary.pronunciations, words))
    runs = groupby((phone.label for phone in utterance.phones), is_silence)
    variants = [[(tuple(map(vocabulary.number, run)), 1.0)] for silent, run in runs if not silent]
    return [Word("", ())] * len(variants), variants
