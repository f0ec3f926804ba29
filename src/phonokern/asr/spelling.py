"""An open vocabulary: words as sequences of letters under a long n-gram.

Such an n-gram knows the words of its text by heart, and spells any other as the language would.
"""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from phonokern.asr.language import Language
from phonokern.corpus.records import Corpus, Utterance
from phonokern.corpus.words import is_noise
from phonokern.formats.records import Interval, Lexicon, NgramModel, Pronunciation
from phonokern.lexicon.dictionary import Dictionary
from phonokern.lexicon.letters import graphemes
from phonokern.lexicon.tokens import Tokeniser
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.search.grammar import build_grammar
from phonokern.search.hmm import FILLER, INITIAL
from phonokern.search.phone_graph import phone_loop
from phonokern.search.vocabulary import RESERVED_PHONES, tokens

WORD_START = "▁"  # comes before the first letter of a word
_MOST_LETTERS = 400
_ORDER = 7  # on held-out Mboshi, longer n-grams gain nothing


def spelling_lexicon(words: Iterable[str]) -> Lexicon:
    """A dictionary in which each of the folded `words` has its letters as its phones."""
    spelled = ((word, _letters(word)) for word in words if not is_noise(word))
    return Dictionary({word: [Pronunciation(own)] for word, own in spelled if own}, spells=True)


def respelled(lexicon: Lexicon, alphabet: Collection[str]) -> Lexicon:
    """`lexicon` for a model of the letters in `alphabet`: words with other phones are spelled."""
    letters = set(alphabet)
    kept = {w: [one for one in ways if letters >= set(one.phones)] for w, ways in lexicon.items()}
    return spelling_lexicon(kept) | {word: ways for word, ways in kept.items() if ways}


def spelled_corpus(corpus: Corpus, lexicon: Lexicon) -> tuple[Corpus, Lexicon] | None:
    """Prepare a corpus for learning its letters as phones.

    Parameters
    ----------
    corpus : Corpus
    lexicon : Lexicon
        Its dictionary, which decides how its transcripts are cut into words.

    Returns
    -------
    tuple of Corpus and Lexicon, or None
        The transcribed utterances without phone times, and the letters of their words. None if
        there is no text, or if the script has too many characters to learn the sound of each.
    """
    recordings = [
        replace(r, utterances=tuple(replace(u, phones=()) for u in r.utterances if u.text))
        for r in corpus.recordings
    ]
    tokeniser, texts = Tokeniser(lexicon), (u.text for r in recordings for u in r.utterances)
    spelled = spelling_lexicon(
        {word for text in texts for word in tokens(tokeniser.words(text or ""))}
    )
    alphabet = {letter for [(own, _)] in spelled.values() for letter in own}
    if not 0 < len(alphabet) <= _MOST_LETTERS:
        return None
    return replace(corpus, recordings=tuple(r for r in recordings if r.utterances)), spelled


def with_timed_letters(utterance: Utterance, tokeniser: Tokeniser) -> Utterance:
    """Turn an aligner's phones into rough times for letters, spread evenly over each word.

    Parameters
    ----------
    utterance : Utterance
        With a transcript, and phones in which a pause has no label.
    tokeniser : Tokeniser
        That of the dictionary which gave those phones.

    Returns
    -------
    Utterance
        Its phones are the letters.
    """
    labels, shares = list[str](), [0.0]
    for word in tokeniser.words(utterance.text or ""):
        sounds = sum(len(tokeniser.lexicon[key][0].phones) for key in word.keys) or 1
        letters = () if is_noise(word.spelling) else _letters("".join(tokens([word])))
        own = letters or (RESERVED_PHONES[FILLER],)
        labels += own
        shares += [sounds / len(own)] * len(own)
    spans = np.array([phone[:2] for phone in utterance.phones if phone.label]).reshape(-1, 2)
    if not len(spans):
        return utterance
    edges = np.cumsum(shares) * len(spans) / sum(shares)  # in phones from the first
    # A phone's edges are a hair inside its place, so that a pause lies between two letters.
    places = (np.arange(len(spans))[:, None] + [1e-6, 1 - 1e-6]).ravel()
    starts, ends = (np.interp(at, places, spans.ravel()) for at in (edges + 1e-5, edges - 1e-5))
    timed = map(Interval, starts[:-1].tolist(), ends[1:].tolist(), labels)
    return replace(utterance, phones=tuple(timed), words=())


def letter_ngrams(sentences: Sequence[Sequence[str]], alphabet: Sequence[str]) -> NgramModel:
    """Estimate the language model.

    Parameters
    ----------
    sentences : sequence of sequence of str
        Folded words.
    alphabet : sequence of str
        Each of these letters may begin a word or follow any other, even if the text never shows it.

    Returns
    -------
    NgramModel
    """
    lexicon = spelling_lexicon({word for sentence in sentences for word in sentence})
    marked = {
        word: (WORD_START + phones[0], *phones[1:]) for word, [(phones, _)] in lexicon.items()
    }
    spelled = ([token for word in words for token in marked.get(word, ())] for words in sentences)
    return estimate_ngrams(spelled, _ORDER, letter_tokens(alphabet))


def open_language(phones: Sequence[str], ngrams: NgramModel) -> Language:
    """The language of any words.

    Parameters
    ----------
    phones : sequence of str
        The acoustic model's labels: silence, the garbage phone and then letters.
    ngrams : NgramModel
        From `letter_ngrams`, with those letters as its alphabet.

    Returns
    -------
    Language
        Its "words" are letters, marked with `WORD_START` where they begin a word.
    """
    loop, leaves = phone_loop(range(FILLER + 1, len(phones)))
    arcs, units = loop.arcs[1:], letter_tokens(phones[FILLER + 1 :])
    arcs["word"] = 2 * leaves + (arcs["tying_position"] & INITIAL > 0)
    listed = {token: number for number, token in enumerate(ngrams.vocabulary)}
    numbers = np.array([listed[unit] for unit in units])
    return Language(units, loop, build_grammar(ngrams, numbers[arcs["word"]]), is_open=True)


def letter_tokens(alphabet: Sequence[str]) -> list[str]:
    """The open language's units: each letter of `alphabet` inside a word, and at its start."""
    return [mark + letter for letter in alphabet for mark in ("", WORD_START)]


def text_of(units: Iterable[str]) -> str:
    """The words that `units` of the open language spell, with spaces between them."""
    return unicodedata.normalize("NFC", "".join(units).replace(WORD_START, " ").strip())


def _letters(word: str) -> tuple[str, ...]:
    """Decomposing first gives Hangul's letters rather than its thousands of syllables."""
    pieces = graphemes(unicodedata.normalize("NFD", word))
    return tuple(unicodedata.normalize("NFC", piece) for piece in pieces if not piece.isspace())
