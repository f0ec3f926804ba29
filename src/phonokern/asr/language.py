"""The graph and grammar for recognising any sequence of a vocabulary's words or phones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phonokern.core.errors import PhonokernError
from phonokern.core.types import Array
from phonokern.formats.records import NgramModel
from phonokern.formats.text import collector_paused
from phonokern.search.beam import Search, SearchWeights
from phonokern.search.grammar import Grammar, build_grammar
from phonokern.search.graph import Graph
from phonokern.search.hmm import FILLER
from phonokern.search.phone_graph import PhoneGraph, phone_loop, vocabulary_tree
from phonokern.search.token_passing import Pruning
from phonokern.search.vocabulary import Vocabulary

# Chosen on speakers held out of the LibriSpeech and AN4 training sets.
FIRST_PRUNING = Pruning(9.0, 1200)  # for the first fMLLR estimate
SECOND_PRUNING = Pruning(12.0, 1500)  # for the second estimate, and for tuning the weights
FINAL_PRUNING = Pruning(16.5, 8000, 7.0)
# Factors for phone recognition, chosen on three of the TIMIT sample's speakers. A phone n-gram is
# weaker than a word n-gram, so the acoustic scale rises; its scores vary less, so the beams narrow.
_PHONE_SCALE, _PHONE_BEAM, _PHONE_TOKENS = 2.5, 0.65, 0.3
_PAUSE = -0.5  # log weight
_TIE_BREAK = 1e-3  # log weight: above float32 rounding, and below any real preference


@dataclass(frozen=True)
class Language:
    """The word sequences that may be recognised, and their probabilities.

    Attributes
    ----------
    words : list of str
        The labels that the phone graph's word numbers index.
    phones : PhoneGraph
        The tree of pronunciations, or a phone loop.
    grammar : Grammar
        The language model, over the leaves of `phones`.
    is_phones : bool
        Whether the "words" are single phones.
    is_open : bool
        Whether the "words" are letters, to be joined into words; see `asr.spelling`.
    """

    words: list[str]
    phones: PhoneGraph
    grammar: Grammar
    is_phones: bool = False
    is_open: bool = False

    @classmethod
    @collector_paused()
    def of_words(cls, vocabulary: Vocabulary, ngrams: NgramModel) -> Self:
        """Build the language of the words that the dictionary and the language model share.

        Words are looked up as in a transcript. PhonokernError is raised if no word is left.

        Parameters
        ----------
        vocabulary : Vocabulary
            The dictionary and the model's phones. It gains a stand-in for each unknown phone.
        ngrams : NgramModel
            A language model over words.

        Returns
        -------
        Language
            The language for word recognition.
        """
        numbers, words, variants = [], [], []
        for number, word in enumerate(map(vocabulary.lexicon.key, ngrams.vocabulary)):
            if word is None:
                continue
            spoken = vocabulary.variants([word])
            if spoken := [variant for variant in spoken if max(variant[0]) > FILLER]:
                numbers.append(number)
                words.append(word)
                variants.append(spoken)
        if not words:
            raise PhonokernError(
                "no word of the language model is in the dictionary with phones that the model "
                "knows; give --lexicon and --lm that belong together, or use --phones"
            )
        tree, leaves = vocabulary_tree(variants, _PAUSE)
        return cls(words, tree, build_grammar(ngrams, np.array(numbers)[leaves]))

    @classmethod
    def of_phones(cls, phones: list[str], ngrams: NgramModel) -> Self:
        """Build the language of any sequence of phones.

        PhonokernError is raised if the language model has none of them.

        Parameters
        ----------
        phones : list of str
            The acoustic model's phones, in its order.
        ngrams : NgramModel
            A language model over those labels.

        Returns
        -------
        Language
            The language for phone recognition.
        """
        listed = {label: number for number, label in enumerate(ngrams.vocabulary)}
        known = [n for n, label in enumerate(phones) if n > FILLER and label in listed]
        if not known:
            raise PhonokernError(
                "with --phones, the language model must be over the model's phones"
            )
        loop, leaves = phone_loop(known)
        labels = [phones[number] for number in known]
        numbers = np.array([listed[label] for label in labels])
        return cls(labels, loop, build_grammar(ngrams, numbers[leaves]), is_phones=True)

    def with_ties_broken(self, training_text: NgramModel) -> Self:
        """Prefer the more frequent of two homophones where the language model has no preference.

        Parameters
        ----------
        training_text : NgramModel
            A model of the training transcripts. Only its unigrams are read.

        Returns
        -------
        Language
            A copy in which a word loses 0.001 of log weight for each more frequent homophone.
        """
        if self.is_phones:
            return self
        known = dict(zip(training_text.vocabulary, training_text.orders[0].log10, strict=True))
        frequency = np.array([known.get(word, -np.inf) for word in self.words])
        arcs = self.phones.arcs.copy()
        ends = np.flatnonzero(arcs["word"] >= 0)
        # Homophones end by the same phone from the same vertex of the tree.
        sound = arcs["source"][ends].astype(np.int64) << 32 | arcs["phone"][ends]
        order = np.lexsort((-frequency[arcs["word"][ends]], sound))
        rank = np.arange(len(order)) - np.searchsorted(sound[order], sound[order])
        arcs["weight"][ends[order]] -= _TIE_BREAK * rank
        return replace(self, phones=self.phones._replace(arcs=arcs))

    def search(
        self, graph: Graph, blocks: Iterable[Array], weights: SearchWeights, pruning: Pruning
    ) -> Search:
        """Decode one utterance.

        Parameters
        ----------
        graph : Graph
            `phones`, expanded for the HMM that the scores belong to.
        blocks : iterable of ndarray
            The score matrix in blocks of rows, with a column for each of `graph.states`.
        weights : SearchWeights
            The weights for words; they are converted for phones.
        pruning : Pruning
            The beams for words; they are converted for phones.

        Returns
        -------
        Search
            The finished search, which gives a best path or a lattice.
        """
        if self.is_phones:
            beam, most, lattice_beam = pruning
            pruning = Pruning(beam * _PHONE_BEAM, int(most * _PHONE_TOKENS), lattice_beam)
            weights = SearchWeights(weights.scale * _PHONE_SCALE)
        search = Search(graph, weights, pruning, self.grammar)
        for block in blocks:
            search.feed(block)
        return search
