"""What a corpus's transcripts and phone times teach: phones, pronunciations and examples."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from phonokern.acoustic.cepstra import Stretch
from phonokern.acoustic.store import Example
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.words import Speller, fold, is_noise, is_silence
from phonokern.formats.records import Interval, Lexicon, Pronunciation
from phonokern.formats.tiers import meaning
from phonokern.frontend.mfcc import MfccSettings
from phonokern.search.guessing import Guesser, letters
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


def prepared(corpus: Corpus, lexicon: Lexicon) -> tuple[Corpus, Lexicon]:
    """The corpus without unfinished phone tiers, and the folded dictionary with what it adds.

    That is each word which its tiers spell out, and where letters serve as phones, every word.
    """
    speller = Speller(lexicon)
    recordings = tuple(
        replace(r, utterances=tuple(_finished(one, speller, lexicon) for one in r.utterances))
        for r in corpus.recordings
    )
    utterances = [one for recording in recordings for one in recording.utterances]
    attested = _with_attested(lexicon, utterances)
    if not all(map(is_timed, utterances)) and Guesser(attested).spells:
        if not lexicon:
            log.info("There is no dictionary, so letters serve as phones")
        attested = _with_spelled(attested, utterances)
    return replace(corpus, recordings=recordings), attested


def gather(corpus: Corpus, lexicon: Lexicon, settings: MfccSettings) -> Material:
    """The corpus and the dictionary are those that `prepared` gives."""
    pairs = [(r.path, utterance) for r in corpus.recordings for utterance in r.utterances]
    utterances = [utterance for _, utterance in pairs]
    speller = Speller(lexicon)
    said = [speller.words(utterance.text or "") for utterance in utterances]
    labels = {phone.label for utterance in utterances for phone in utterance.phones}
    for utterance, words in zip(utterances, said, strict=True):
        if not is_timed(utterance):
            entries = (entry for word in words for key in word.keys for entry in lexicon[key])
            labels.update(label for entry in entries for label in entry.phones)
    spoken = sorted(label for label in labels if not is_silence(label) and label.lower() != "spn")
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


def marked_phones(recording: Recording, utterance: Utterance) -> list[Interval]:
    """The spoken phones whose times the user gives, also on a tier that is only partly done."""
    rows: Sequence[Interval] = utterance.phones
    if not rows and recording.annotation:
        own = (("phones", None), ("phones", utterance.speaker))
        tiers = (t for t in recording.annotation.tiers if meaning(t.name) in own and not t.points)
        rows = next((tier.intervals for tier in tiers if tier.intervals), ())
        first, end = (bisect_left(rows, (time,)) for time in (utterance.start, utterance.end))
        rows = [row._replace(label="".join(row.label.split())) for row in rows[first:end]]
    return [row for row in rows if row.start < utterance.end and not is_silence(row.label)]


def _finished(utterance: Utterance, speller: Speller, lexicon: Lexicon) -> Utterance:
    """Without its phones, if they are too few to be all that its transcript says."""
    if not utterance.phones or utterance.words or not utterance.text:
        return utterance
    expected = sum(
        sum(len(lexicon[key][0].phones) for key in word.keys) or 0.7 * len(letters(word.spelling))
        for word in speller.words(utterance.text)
        if not is_noise(word.spelling)
    )
    marked = sum(not is_silence(phone.label) for phone in utterance.phones)
    return utterance if marked >= 0.7 * expected else replace(utterance, phones=())


def _with_spelled(lexicon: Lexicon, utterances: list[Utterance]) -> Lexicon:
    speller = Speller(lexicon)
    words = (word for one in utterances for word in speller.words(one.text or ""))
    keys = (fold(word.spelling) for word in words if not word.keys and not is_noise(word.spelling))
    return lexicon | {k: [Pronunciation(letters(k))] for k in dict.fromkeys(keys) if letters(k)}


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
