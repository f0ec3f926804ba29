"""The pronunciations that a training corpus adds to its dictionary."""

from collections import Counter
from dataclasses import replace

from phonokern.core.progress import log
from phonokern.corpus.phone_times import is_timed, timed_words
from phonokern.corpus.records import Corpus, Utterance
from phonokern.corpus.words import fold, is_noise, is_silence
from phonokern.formats.records import Lexicon, Pronunciation
from phonokern.lexicon.g2p import G2P, letters
from phonokern.lexicon.tokens import Tokeniser

_PHONES_PER_LETTER = 0.7  # a low estimate, for words that the dictionary lacks
_MIN_MARKED_SHARE = 0.7  # of the expected phones, for a tier to count as finished


def prepare_for_training(corpus: Corpus, lexicon: Lexicon) -> tuple[Corpus, Lexicon]:
    """Drop unfinished phone tiers, and extend the dictionary with the corpus's words.

    Parameters
    ----------
    corpus : Corpus
        The training corpus.
    lexicon : Lexicon
        A dictionary from `fold_lexicon`, which may be empty.

    Returns
    -------
    corpus : Corpus
        A copy in which an utterance has no phone times if they are too few for its transcript.
    lexicon : Lexicon
        A copy with each unknown word whose phones the tiers give. If the dictionary is graphemic
        and some utterance has no times, the other unknown words are added with their letters as
        phones.
    """
    tokeniser = Tokeniser(lexicon)
    recordings = tuple(
        replace(
            r,
            utterances=tuple(
                _drop_unfinished_phones(one, tokeniser, lexicon) for one in r.utterances
            ),
        )
        for r in corpus.recordings
    )
    utterances = [one for recording in recordings for one in recording.utterances]
    attested = _with_attested(lexicon, utterances)
    if not all(map(is_timed, utterances)) and G2P(attested).is_graphemic:
        if not lexicon:
            log.info("There is no dictionary, so letters serve as phones")
        attested = _with_graphemic(attested, utterances)
    return replace(corpus, recordings=recordings), attested


def _drop_unfinished_phones(
    utterance: Utterance, tokeniser: Tokeniser, lexicon: Lexicon
) -> Utterance:
    """The utterance without its phone times, if they are too few for its transcript."""
    if not utterance.phones or utterance.words or not utterance.text:
        return utterance
    expected = sum(
        sum(len(lexicon[key][0].phones) for key in word.keys)
        or _PHONES_PER_LETTER * len(letters(word.spelling))
        for word in tokeniser.words(utterance.text)
        if not is_noise(word.spelling)
    )
    marked = sum(not is_silence(phone.label) for phone in utterance.phones)
    return utterance if marked >= _MIN_MARKED_SHARE * expected else replace(utterance, phones=())


def _with_graphemic(lexicon: Lexicon, utterances: list[Utterance]) -> Lexicon:
    tokeniser = Tokeniser(lexicon)
    words = (word for one in utterances for word in tokeniser.words(one.text or ""))
    keys = (fold(word.spelling) for word in words if not word.keys and not is_noise(word.spelling))
    return lexicon | {k: [Pronunciation(letters(k))] for k in dict.fromkeys(keys) if letters(k)}


def _with_attested(lexicon: Lexicon, utterances: list[Utterance]) -> Lexicon:
    """Add each word that the dictionary lacks, with its commonest timed pronunciations."""
    observed: dict[str, Counter[tuple[str, ...]]] = {}
    tokeniser = Tokeniser(lexicon)
    for utterance in utterances:
        for label, phones in timed_words(utterance):
            words = tokeniser.words(label or "")
            if len(words) == 1 and not words[0].keys:
                variants = observed.setdefault(fold(words[0].spelling), Counter())
                variants[tuple(phone.label for phone in phones)] += 1
    return lexicon | {
        word: [
            Pronunciation(phones, n / max(counts.values())) for phones, n in counts.most_common(8)
        ]
        for word, counts in observed.items()
    }
