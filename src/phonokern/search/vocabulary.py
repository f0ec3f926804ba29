"""A model's phones and a dictionary together: from words as typed to numbered phones."""

from collections.abc import Sequence

from phonokern.corpus.words import fold, is_noise, is_silence
from phonokern.formats.records import Lexicon
from phonokern.lexicon.phonology import nearest_phone
from phonokern.lexicon.tokens import Tokeniser, Word
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.phone_graph import PhoneGraph, Variant, transcript_graph

RESERVED_PHONES = ("sil", "spn")  # the labels of SILENCE and FILLER
_MOST_VARIANTS = 16  # of a word made of several entries
_WRONG_GUESS = 0.01  # the probability of the filler beside G2P's pronunciation of a word


class Vocabulary:
    """Turns words into pronunciations, with phones numbered as in a model.

    Parameters
    ----------
    phones : sequence of str
        The model's phones, in its order.
    lexicon : Lexicon
        A dictionary from `fold_lexicon`. If it is empty, words are spelled from their letters.

    Attributes
    ----------
    phones : list of str
        The model's phones, followed by any others that have been met.
    stand_ins : list of int
        For each of those others, the most similar of the model's phones.
    tokeniser : Tokeniser
        Splits text into the dictionary's words.
    """

    def __init__(self, phones: Sequence[str], lexicon: Lexicon) -> None:
        self.phones, self.tokeniser = list(phones), Tokeniser(lexicon)
        self.lexicon = self.tokeniser.lexicon
        self.stand_ins: list[int] = []
        self._known = len(phones)
        self._pronunciations: dict[Word, list[Variant]] = {}
        self._numbers = {label: number for number, label in enumerate(phones)}

    def number(self, label: str) -> int:
        """Look up a phone. One that the model lacks is appended to `phones`, with a stand-in.

        Parameters
        ----------
        label : str
            The phone's label.

        Returns
        -------
        int
            Its number.
        """
        if label not in self._numbers:
            if is_silence(label):
                return SILENCE
            if label.lower() == RESERVED_PHONES[FILLER]:
                return FILLER
            alike = nearest_phone(label, self.phones[FILLER + 1 : self._known])
            self.stand_ins.append(FILLER if alike is None else FILLER + 1 + alike)
            self._numbers[label] = len(self.phones)
            self.phones.append(label)
        return self._numbers[label]

    def variants(self, keys: Sequence[str]) -> list[Variant]:
        """Join the pronunciations of dictionary entries that make up one word.

        Parameters
        ----------
        keys : sequence of str
            The entries, in order.

        Returns
        -------
        list of Variant
            Up to 16 combinations, with their probabilities.
        """
        found: list[Variant] = [((), 1.0)]
        for key in keys:
            found = [
                ((*phones, *map(self.number, way.phones)), max(so_far * way.probability, 1e-10))
                for phones, so_far in found
                for way in self.lexicon[key]
            ][:_MOST_VARIANTS]
        return found

    def pronunciations(self, word: Word) -> list[Variant]:
        """List the pronunciations of a word of a transcript.

        Parameters
        ----------
        word : Word
            A word from the tokeniser.

        Returns
        -------
        list of Variant
            The dictionary's. An unknown word gets the filler, and G2P's guesses if there are any.
        """
        if word not in self._pronunciations:
            if word.keys:
                self._pronunciations[word] = self.variants(word.keys)
            elif is_noise(word.spelling) or not (guesses := self.lexicon.guesses(word.spelling)):
                self._pronunciations[word] = [((FILLER,), 1.0)]
            else:
                self._pronunciations[word] = [
                    *((tuple(map(self.number, way.phones)), way.probability) for way in guesses),
                    ((FILLER,), _WRONG_GUESS),
                ]
        return self._pronunciations[word]

    def graph(self, text: str) -> PhoneGraph:
        """Build the graph for aligning a transcript.

        Parameters
        ----------
        text : str
            The transcript as typed.

        Returns
        -------
        PhoneGraph
            Its words in order, with optional silence around each.
        """
        return transcript_graph(list(map(self.pronunciations, self.tokeniser.words(text))))


def tokens(words: Sequence[Word]) -> list[str]:
    """Spell words as a language model counts them.

    Parameters
    ----------
    words : sequence of Word
        Words from the tokeniser.

    Returns
    -------
    list of str
        Their dictionary entries, or the case-folded spelling of an unknown word.
    """
    return [key for word in words for key in word.keys or (fold(word.spelling),)]
