"""Where a words tier and the transcript disagree, which of them is right."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from phonokern.core.progress import log
from phonokern.corpus.corrections import corrections_of
from phonokern.corpus.records import Corpus, Corrections, Recording, Utterance
from phonokern.corpus.sidecars import EDITED_SUFFIXES
from phonokern.corpus.words import fold
from phonokern.formats.records import Interval, Lexicon
from phonokern.formats.text import shown
from phonokern.formats.watermark import are_recognised, began_word, ended_with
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
    retyped: dict[int, tuple[str, str]] = {}
    for part in differences(typed, timed):
        old, new = [spellings[n] for n in part.typed], [timed[n].spelling for n in part.timed]
        unfinished = not new and (len(old) > _MOST_DELETED or not given.from_result)
        if part.equal or unfinished:
            said += old
            continue
        tier_wins = _tier_is_later(one, given, spellings, timed, part)
        if tier_wins:
            retyped[len(said) + len(new)] = _pair_at(spellings, part.typed.stop)
            retyped[len(said)] = _pair_at(spellings, part.typed.start)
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
    text = " ".join(said)
    if (count := len(tokeniser.words(text))) != len(said):  # joined up, they are cut otherwise
        retyped = dict.fromkeys(range(count), ("", ""))
    places = tuple((place, *pair) for place, pair in retyped.items())
    return replace(one, text=text, corrections=replace(given, retyped=places))


def _tier_is_later(
    one: Utterance,
    given: Corrections,
    typed: Sequence[str],
    timed: Sequence[TierWord],
    part: Difference,
) -> bool:
    """The watermark says which of the two we wrote. Copying changes dates, so they come second."""
    on_tier = [word.spelling for word in timed]

    def is_marked(place: int, pair: tuple[str, str]) -> bool:
        if place < len(timed):
            return began_word(given.words[timed[place].row].start, *pair)
        return ended_with(given.words, given.phones, *pair)

    # A mark covers the word before it too, so the second serves where the user moved the first.
    for here, there in ((part.timed.start, part.typed.start), (part.timed.stop, part.typed.stop)):
        is_transcripts = is_marked(here, _pair_at(typed, there))
        if is_transcripts != is_marked(here, _pair_at(on_tier, here)):
            return is_transcripts
    last = len(timed) - 1
    if one.source == one.times_source and timed and part.timed.start > last:
        # Nothing shows that we wrote more words than the tier has, so the transcript has grown.
        pairs = _pair_at(on_tier, last), _pair_at(typed, part.typed.start - 1)
        if any(is_marked(last, pair) for pair in pairs):
            return False
    if not (given.from_result or _is_edited_by_hand(one)):
        return False
    if one.source and one.times_source and one.source != one.times_source:
        with suppress(OSError):
            return one.times_source.stat().st_mtime >= one.source.stat().st_mtime
    return given.from_result


def _pair_at(words: Sequence[str], place: int) -> tuple[str, str]:
    """The word before `place` and the word at it. Beyond either end there is an empty one."""
    return words[place - 1] if place else "", words[place] if place < len(words) else ""


def _is_edited_by_hand(one: Utterance) -> bool:
    """A corpus's own word files, such as TIMIT's, spell some words otherwise than its text."""
    return bool(one.times_source and one.times_source.suffix.lower() in EDITED_SUFFIXES)


def _quoted(words: Sequence[str]) -> str:
    return shown(" ".join(words)) if words else "nothing"
