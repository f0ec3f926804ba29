"""The pronunciations that a training corpus adds to its dictionary."""

from collections import Counter
from dataclasses import replace

from phonokern.core.progress import log
from phonokern.corpus.phone_times import is_timed, timed_words
from phonokern.corpus.records import Corpus, Utterance
from phonokern.corpus.words import fold, is_noise, is_silence
from phonokern.formats.records import Lexicon, Pronunciation
from phonokern.lexicon.dictionary import Dictionary
from phonokern.lexicon.english import EnglishDictionary
from phonokern.lexicon.letters import is_graphemic, letters
from phonokern.lexicon.tokens import Tokeniser, Word

_PHONES_PER_LETTER = 0.7  # a low estimate, for words that the dictionary lacks
_MIN_MARKED_SHARE = 0.7  # of the expected phones, for a tier to count as finished


def prepare_for_training(corpus: Corpus, lexicon: Lexicon) -> tuple[Corpus, Dictionary]:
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
    lexicon : Dictionary
        A copy with each unknown word whose phones the tiers or the spelling rules give. If the
        dictionary is graphemic and some utterance has no times, the other unknown words are added
        with their letters as phones.
    """
    tokeniser = Tokeniser(lexicon)
    recordings = tuple(
        replace(
            r, utterances=tuple(_drop_unfinished_phones(one, tokeniser) for one in r.utterances)
        )
        for r in corpus.recordings
    )
    utterances = [one for recording in recordings for one in recording.utterances]
    given = tokeniser.lexicon
    words = given | _attested(tokeniser, utterances)
    if isinstance(words, EnglishDictionary) or words.rules is not None:
        return replace(corpus, recordings=recordings), _with_spelled(words, utterances)
    if not is_graphemic(words):
        words = Dictionary(words, spells=False)
    elif not all(map(is_timed, utterances)):
        if not given:
            log.info("There is no dictionary, so letters serve as phones")
        spelled = _with_spelled(Dictionary(words, spells=True), utterances)
        words = Dictionary(spelled, spells=given.spells)
    return replace(corpus, recordings=recordings), words


def _drop_unfinished_phones(utterance: Utterance, tokeniser: Tokeniser) -> Utterance:
    """The utterance without its phone times, if they are too few for its transcript."""
    if not utterance.phones or utterance.words or not utterance.text:
        return utterance
    expected = sum(
        sum(len(tokeniser.lexicon[key][0].phones) for key in word.keys)
        if _is_described(word, tokeniser.lexicon)
        else _PHONES_PER_LETTER * len(letters(word.spelling))
        for word in tokeniser.words(utterance.text)
        if not is_noise(word.spelling)
    )
    marked = sum(not is_silence(phone.label) for phone in utterance.phones)
    return utterance if marked >= _MIN_MARKED_SHARE * expected else replace(utterance, phones=())


def _is_described(word: Word, lexicon: Dictionary) -> bool:
    """Whether entries or rules give the word's phones, rather than its letters or a guess."""
    return bool(word.keys) and (bool(lexicon.rules) or all(map(lexicon.key, word.keys)))


def _with_spelled(lexicon: Dictionary, utterances: list[Utterance]) -> Dictionary:
    """List each word that is spelled out, since a recogniser knows only listed words."""

    def spelled(words: Dictionary) -> Lexicon:
        tokeniser = Tokeniser(words)
        keys = (k for one in utterances for w in tokeniser.words(one.text or "") for k in w.keys)
        return {key: words[key] for key in dict.fromkeys(keys) if not lexicon.key(key)}

    if not lexicon.spells:
        return lexicon
    # The first reading shows the habits of the whole corpus, such as a colon for length.
    return lexicon | spelled(lexicon | spelled(lexicon))


def _attested(tokeniser: Tokeniser, utterances: list[Utterance]) -> Lexicon:
    """Each word that the dictionary lacks, with its commonest timed pronunciations."""
    observed: dict[str, Counter[tuple[str, ...]]] = {}
    for utterance in utterances:
        for label, phones in timed_words(utterance):
            words = tokeniser.words(label or "")
            if len(words) == 1 and not _is_described(words[0], tokeniser.lexicon):
                variants = observed.setdefault(fold(words[0].spelling), Counter())
                variants[tuple(phone.label for phone in phones)] += 1
    return {
        word: [
            Pronunciation(phones, n / max(counts.values())) for phones, n in counts.most_common(8)
        ]
        for word, counts in observed.items()
    }
