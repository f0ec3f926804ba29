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


def prepare_for_training(corpus: Corpus, lexicon: Lexicon) -> tuple[Corpus, Lexicon]:
    """The corpus without unfinished phone tiers, and the folded dictionary with what it adds.

    That is each word which its tiers spell out, and where letters serve as phones, every word.
    """
    tokeniser = Tokeniser(lexicon)
    recordings = tuple(
        replace(r, utterances=tuple(_finished(one, tokeniser, lexicon) for one in r.utterances))
        for r in corpus.recordings
    )
    utterances = [one for recording in recordings for one in recording.utterances]
    attested = _with_attested(lexicon, utterances)
    if not all(map(is_timed, utterances)) and G2P(attested).is_graphemic:
        if not lexicon:
            log.info("There is no dictionary, so letters serve as phones")
        attested = _with_spelled(attested, utterances)
    return replace(corpus, recordings=recordings), attested


def _finished(utterance: Utterance, tokeniser: Tokeniser, lexicon: Lexicon) -> Utterance:
    """Without its phones, if they are too few to be all that its transcript says."""
    if not utterance.phones or utterance.words or not utterance.text:
        return utterance
    expected = sum(
        sum(len(lexicon[key][0].phones) for key in word.keys) or 0.7 * len(letters(word.spelling))
        for word in tokeniser.words(utterance.text)
        if not is_noise(word.spelling)
    )
    marked = sum(not is_silence(phone.label) for phone in utterance.phones)
    return utterance if marked >= 0.7 * expected else replace(utterance, phones=())


def _with_spelled(lexicon: Lexicon, utterances: list[Utterance]) -> Lexicon:
    tokeniser = Tokeniser(lexicon)
    words = (word for one in utterances for word in tokeniser.words(one.text or ""))
    keys = (fold(word.spelling) for word in words if not word.keys and not is_noise(word.spelling))
    return lexicon | {k: [Pronunciation(letters(k))] for k in dict.fromkeys(keys) if letters(k)}


def _with_attested(lexicon: Lexicon, utterances: list[Utterance]) -> Lexicon:
    """Add each word that the dictionary lacks, with its commonest timed pronunciations."""
    heard: dict[str, Counter[tuple[str, ...]]] = {}
    tokeniser = Tokeniser(lexicon)
    for utterance in utterances:
        for label, phones in timed_words(utterance):
            words = tokeniser.words(label or "")
            if len(words) == 1 and not words[0].keys:
                variants = heard.setdefault(fold(words[0].spelling), Counter())
                variants[tuple(phone.label for phone in phones)] += 1
    return lexicon | {
        word: [
            Pronunciation(phones, n / max(counts.values())) for phones, n in counts.most_common(8)
        ]
        for word, counts in heard.items()
    }
