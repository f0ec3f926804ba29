"""Checks of a corpus that need its dictionary: unknown words and phones, overlong transcripts."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from phonokern.core.errors import Problem
from phonokern.corpus.checks import describe_utterance
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.words import fold, is_noise, is_silence
from phonokern.formats.records import Lexicon
from phonokern.formats.text import shown
from phonokern.lexicon.tokens import Tokeniser

SHORTEST_SECONDS = 0.1

_MAX_PHONES_PER_SECOND = 50  # fast speech has 20


class UnknownToken(NamedTuple):
    """A word that the dictionary lacks, or a phone that the model lacks.

    Attributes
    ----------
    name : str
        The word or phone.
    uses : int
        How often the corpus uses it.
    path : Path
        The file of its first use.
    line : int or None
        The line of that use, if the file holds several transcripts.
    """

    name: str
    uses: int
    path: Path
    line: int | None


def drop_short_utterances(corpus: Corpus, lexicon: Lexicon | None = None) -> Corpus:
    """Leave out utterances that are too short to analyse, or too short for their transcripts.

    Transcripts without any word are left out too. No audio is decoded.

    Parameters
    ----------
    corpus : Corpus
        The recordings.
    lexicon : Lexicon, optional
        A dictionary from `fold_lexicon`, to count each word's phones. An unknown word counts as
        two. By default, letters are counted.

    Returns
    -------
    Corpus
        The other utterances, with a problem for each one that was left out.
    """
    tokeniser = Tokeniser({} if lexicon is None else lexicon)
    recordings, problems = [], []
    for recording in corpus.recordings:
        kept = []
        for utterance in recording.utterances:
            if problem := _length_problem(recording, utterance, tokeniser):
                problems.append(problem)
            else:
                kept.append(utterance)
        if kept:
            recordings.append(replace(recording, utterances=tuple(kept)))
    return corpus.keeping(recordings, problems)


def unknown_words(corpus: Corpus, lexicon: Lexicon) -> list[UnknownToken]:
    """List the corpus's out-of-vocabulary words.

    Parameters
    ----------
    corpus : Corpus
        The recordings.
    lexicon : Lexicon
        A dictionary from `fold_lexicon`.

    Returns
    -------
    list of UnknownToken
        The words that it has no entries for, commonest first. Noises are not counted.
    """
    tokeniser = Tokeniser(lexicon)
    return _by_count(
        corpus,
        (
            [
                fold(word.spelling)
                for word in tokeniser.words(utterance.text or "")
                if not word.keys and not is_noise(word.spelling)
            ]
            for _, utterance in _utterances(corpus)
        ),
    )


def unknown_phones(corpus: Corpus, lexicon: Lexicon, phones: Collection[str]) -> list[UnknownToken]:
    """List the phones that a corpus needs and a model lacks.

    Parameters
    ----------
    corpus : Corpus
        The recordings. They need the phones of their phone tiers and of their words'
        pronunciations.
    lexicon : Lexicon
        A dictionary from `fold_lexicon`.
    phones : collection of str
        The model's phones.

    Returns
    -------
    list of UnknownToken
        The phones, commonest first.
    """
    tokeniser, known = Tokeniser(lexicon), {*phones, "spn"}

    entries = tokeniser.lexicon

    def needed(utterance: Utterance) -> list[str]:
        keys = (key for word in tokeniser.words(utterance.text or "") for key in word.keys)
        from_words = [p for key in keys for p in {p: 0 for v in entries[key] for p in v.phones}]
        used = from_words + [phone.label for phone in utterance.phones]
        return [phone for phone in used if phone not in known and not is_silence(phone)]

    return _by_count(corpus, (needed(utterance) for _, utterance in _utterances(corpus)))


def _utterances(corpus: Corpus) -> Iterator[tuple[Recording, Utterance]]:
    return ((recording, one) for recording in corpus.recordings for one in recording.utterances)


def _by_count(corpus: Corpus, names_by_utterance: Iterator[list[str]]) -> list[UnknownToken]:
    uses: Counter[str] = Counter()
    first: dict[str, tuple[Path, int | None]] = {}
    for (recording, utterance), names in zip(_utterances(corpus), names_by_utterance, strict=True):
        uses.update(names)
        for name in names:
            first.setdefault(name, (utterance.source or recording.path, utterance.line))
    return [UnknownToken(name, count, *first[name]) for name, count in uses.most_common()]


def _length_problem(
    recording: Recording, utterance: Utterance, tokeniser: Tokeniser
) -> Problem | None:
    seconds, subject = utterance.end - utterance.start, describe_utterance(recording, utterance)
    if seconds < SHORTEST_SECONDS - 1e-9:
        cause = f"is too short to analyse ({seconds:.3g} s); it needs {SHORTEST_SECONDS} s or more"
        return Problem(recording.path, f"{subject} {cause}")
    if utterance.phones or not utterance.text:
        return None
    if not (words := tokeniser.words(utterance.text)):
        cause = f"the transcript {shown(utterance.text)} has no words; type those that are said"
        return Problem(utterance.source or recording.path, cause, utterance.line)
    lexicon = tokeniser.lexicon
    phones = sum(
        sum(min(len(variant.phones) for variant in lexicon[key]) for key in word.keys) or 2
        for word in words
    )
    if phones > _MAX_PHONES_PER_SECOND * seconds:
        cause = f"is too short ({seconds:.3g} s) for its {len(words):,} word(s)"
        return Problem(recording.path, f"{subject} {cause}; check that the transcript is its own")
    return None
