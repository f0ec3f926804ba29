"""Where a words tier and the transcript disagree, which of them is right."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from phonokern.core.progress import log
from phonokern.corpus.corrections import corrections_of, times_of
from phonokern.corpus.records import Corpus, Corrections, Recording, Utterance
from phonokern.corpus.sidecars import EDITED_SUFFIXES
from phonokern.corpus.words import fold
from phonokern.formats.records import Interval, Lexicon
from phonokern.formats.text import shown
from phonokern.formats.watermark import are_recognised, began_word
from phonokern.lexicon.tokens import Tokeniser, Word

_MOST_DELETED = 3  # more words missing in a row are a tier that the user has not finished
_NAMED = 20  # disagreements; the rest are counted


class TierWord(NamedTuple):
    """A word on a words tier. An interval may hold several.

    Attributes
    ----------
    spelling : str
        As typed, without punctuation.
    row : int
        The number of its interval.
    """

    spelling: str
    row: int


class Difference(NamedTuple):
    """A stretch in which a transcript and a words tier agree, or one in which they do not.

    Attributes
    ----------
    equal : bool
        Which of the two it is.
    typed, timed : range
        Its words in the transcript and on the tier.
    """

    equal: bool
    typed: range
    timed: range


def tier_words(rows: Sequence[Interval], tokeniser: Tokeniser) -> list[TierWord]:
    """The words that `tokeniser` finds in the labels of `rows`, in order."""
    found = ((word, n) for n, row in enumerate(rows) for word in tokeniser.words(row.label))
    return [TierWord(word.spelling, number) for word, number in found]


def differences(typed: Sequence[Word], timed: Sequence[TierWord]) -> list[Difference]:
    """Match the `typed` words of a transcript with the `timed` ones of a tier, ignoring case."""
    sides = [fold(word.spelling) for word in typed], [fold(word.spelling) for word in timed]
    if sides[0] == sides[1]:
        return [Difference(True, range(len(typed)), range(len(timed)))]
    steps = SequenceMatcher(None, *sides, autojunk=False).get_opcodes()
    return [Difference(kind == "equal", range(a, b), range(c, d)) for kind, a, b, c, d in steps]


def with_corrected_words(corpus: Corpus, lexicon: Lexicon) -> Corpus:
    """Put the words that the user corrected on a tier into the transcripts, and name each case.

    Parameters
    ----------
    corpus : Corpus
        From `read_corpus`.
    lexicon : Lexicon
        The folded dictionary, which decides where words begin and end.

    Returns
    -------
    Corpus
        A copy in which the later of a transcript and a words tier has won each disagreement.
    """
    tokeniser, notices = Tokeniser(lexicon), list[str]()
    recordings = tuple(
        replace(r, utterances=tuple(_settled(r, one, tokeniser, notices) for one in r.utterances))
        for r in corpus.recordings
    )
    for notice in notices[:_NAMED]:
        log.warning(notice)
    if notices[_NAMED:]:
        log.warning(f"words tiers and transcripts differ in {len(notices) - _NAMED:,} more places")
    return replace(corpus, recordings=recordings)


def _settled(
    recording: Recording, one: Utterance, tokeniser: Tokeniser, notices: list[str]
) -> Utterance:
    given = corrections_of(recording, one)
    if not (given.words and one.text):
        return one
    if are_recognised(given.words, given.phones) and not given.checked:
        return one  # the recogniser's guesses correct nothing
    typed, timed = tokeniser.words(one.text), tier_words(given.words, tokeniser)
    spellings = [word.spelling for word in typed]
    said: list[str] = []
    for part in differences(typed, timed):
        old, new = [spellings[n] for n in part.typed], [timed[n].spelling for n in part.timed]
        unfinished = not new and (len(old) > _MOST_DELETED or not given.from_result)
        if part.equal or unfinished:
            said += old
            continue
        tier_wins = _tier_is_later(one, given, spellings, timed, part)
        said += new if tier_wins else old
        if given.from_result or _is_edited_by_hand(one):
            time = given.words[timed[min(part.timed.start, len(timed) - 1)].row].start
            other = one.source.name if one.source and one.source != one.times_source else None
            notices.append(
                f"{one.times_source or recording.name} has {_quoted(new)} at {time:.2f} s, where "
                f"{other or 'its transcript'} has {_quoted(old)}; the "
                f"{'words tier' if tier_wins else 'transcript'} is used"
            )
    if said == spellings:
        return one
    return replace(one, text=" ".join(said), corrections=replace(given, retyped=True))


def _tier_is_later(
    one: Utterance,
    given: Corrections,
    typed: Sequence[str],
    timed: Sequence[TierWord],
    part: Difference,
) -> bool:
    """The watermark says which of the two we wrote. Copying changes dates, so they come second."""
    place = min(part.timed.start, len(timed) - 1)
    time = given.words[timed[place].row].start if timed else 0.0
    on_tier = bool(timed) and _began(time, [word.spelling for word in timed], place)
    if place == part.timed.start:
        if on_tier != _began(time, typed, part.typed.start):
            return not on_tier
    elif on_tier and one.source == one.times_source:
        # The tier lacks the last words. Unless we wrote them there, the transcript has grown.
        later = (t for t in times_of((*given.words, *given.phones)) if t >= given.words[-1].end)
        return any(_began(end, typed, part.typed.start) for end in later)
    if not (given.from_result or _is_edited_by_hand(one)):
        return False
    if one.source and one.times_source and one.source != one.times_source:
        with suppress(OSError):
            return one.times_source.stat().st_mtime >= one.source.stat().st_mtime
    return given.from_result


def _began(time: float, words: Sequence[str], place: int) -> bool:
    return place < len(words) and began_word(time, words[place - 1] if place else "", words[place])


def _is_edited_by_hand(one: Utterance) -> bool:
    """A corpus's own word files, such as TIMIT's, spell some words otherwise than its text."""
    return bool(one.times_source and one.times_source.suffix.lower() in EDITED_SUFFIXES)


def _quoted(words: Sequence[str]) -> str:
    return shown(" ".join(words)) if words else "nothing"
