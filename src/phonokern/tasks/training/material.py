"""What a corpus's transcripts and phone times teach: phones, pronunciations and examples."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from phonokern.acoustic.cepstra import Stretch
from phonokern.acoustic.store import Example
from phonokern.core.errors import PhonokernError
from phonokern.core.types import Array
from phonokern.corpus.records import Corpus, Utterance
from phonokern.corpus.words import Speller, fold, is_silence
from phonokern.formats.records import Interval, Lexicon, Pronunciation
from phonokern.frontend.mfcc import MfccSettings
from phonokern.search.hmm import FINAL, INITIAL, INNER
from phonokern.search.vocabulary import RESERVED_PHONES, Vocabulary, tokens


@dataclass(frozen=True)
class Material:
    """The lists are parallel, in the order of the examples' numbers."""

    phones: list[str]
    lexicon: Lexicon
    examples: list[Example]
    utterances: list[Utterance]
    sentences: list[list[str]]


def gather(corpus: Corpus, lexicon: Lexicon, settings: MfccSettings) -> Material:
    """`lexicon` is folded. It gains the words that the corpus's own tiers spell out."""
    pairs = [(r.path, utterance) for r in corpus.recordings for utterance in r.utterances]
    utterances = [utterance for _, utterance in pairs]
    lexicon = _with_attested(lexicon, utterances)
    if not lexicon and not all(map(is_timed, utterances)):
        raise PhonokernError("transcripts without phone times need a dictionary: give --lexicon")
    speller = Speller(lexicon)
    said = [speller.words(utterance.text or "") for utterance in utterances]
    labels = {phone.label for utterance in utterances for phone in utterance.phones}
    for utterance, words in zip(utterances, said, strict=True):
        if not is_timed(utterance):
            entries = (entry for word in words for key in word.keys for entry in lexicon[key])
            labels.update(label for entry in entries for label in entry.phones)
    spoken = sorted(label for label in labels if not is_silence(label) and label.lower() != "spn")
    if not spoken:
        raise PhonokernError("no word of the transcripts is in the dictionary")
    vocabulary = Vocabulary([*RESERVED_PHONES, *spoken], lexicon)
    examples = []
    for number, (path, utterance) in enumerate(pairs):
        stretch = Stretch(path, utterance.start, utterance.end)
        if is_timed(utterance):
            examples.append(Example(number, stretch, _spans(utterance, vocabulary, settings)))
        else:
            graph = vocabulary.script(utterance.text or "").graph
            examples.append(Example(number, stretch, graph))
    return Material(vocabulary.phones, lexicon, examples, utterances, list(map(tokens, said)))


def is_timed(utterance: Utterance) -> bool:
    return any(not is_silence(phone.label) for phone in utterance.phones)


def _timed_words(utterance: Utterance) -> Iterator[tuple[str | None, list[Interval]]]:
    """The spoken phones in runs, each with the word in which their middles lie, if any."""
    words = [word for word in utterance.words if not is_silence(word.label)]
    starts = [word.start for word in words]

    def holder(phone: Interval) -> int | None:
        middle = (phone.start + phone.end) / 2
        place = bisect_right(starts, middle) - 1
        return place if place >= 0 and middle < words[place].end else None

    for place, phones in groupby((p for p in utterance.phones if not is_silence(p.label)), holder):
        yield (None if place is None else words[place].label), list(phones)


def _spans(utterance: Utterance, vocabulary: Vocabulary, settings: MfccSettings) -> Array:
    rows = []
    for word, phones in _timed_words(utterance):
        for place, phone in enumerate(phones):
            position = INITIAL * (place == 0) + FINAL * (place == len(phones) - 1)
            times = settings.frame_positions(np.array(phone[:2]) - utterance.start)
            number = vocabulary.number(phone.label)
            rows.append((*np.rint(times), number, position if word else INNER))
    return np.array(rows, np.int32)


def _with_attested(lexicon: Lexicon, utterances: list[Utterance]) -> Lexicon:
    """Add each word that the dictionary lacks, with its commonest timed pronunciations."""
    heard: dict[str, Counter[tuple[str, ...]]] = {}
    speller = Speller(lexicon)
    for utterance in utterances:
        for label, phones in _timed_words(utterance):
            words = speller.words(label or "")
            if len(words) == 1 and not words[0].keys:
                variants = heard.setdefault(fold(words[0].spelling), Counter())
                variants[tuple(phone.label for phone in phones)] += 1
    return lexicon | {
        word: [
            Pronunciation(phones, n / max(counts.values())) for phones, n in counts.most_common(8)
        ]
        for word, counts in heard.items()
    }
