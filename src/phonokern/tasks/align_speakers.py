"""Parts an aligned conversation by speaker, where no times say who speaks when."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import replace
from itertools import groupby

from phonokern.alignment.corrected_words import TierWord, differences
from phonokern.core.types import Seconds
from phonokern.corpus.corrections import times_of
from phonokern.corpus.records import Recording
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.watermark import is_marked, retimed, watermark
from phonokern.lexicon.tokens import Tokeniser
from phonokern.tasks.align_checks import Check
from phonokern.tasks.diarize import Diarizer


def parted_by_speaker(
    recording: Recording,
    result: Annotation,
    checks: list[Check],
    tokeniser: Tokeniser,
    diarizer: Diarizer | None,
) -> tuple[Annotation, list[Check]]:
    """Give each aligned word, with its phones, to the speaker whom its line names, or who is heard.

    Parameters
    ----------
    recording : Recording
        The recording.
    result : Annotation
        Its tiers `words` and `phones`.
    checks : list of Check
        Their confidences, beginning with the recording's own.
    tokeniser : Tokeniser
        The one that cut the transcript into those words.
    diarizer : Diarizer or None
        Finds the speakers, if the transcript names none.

    Returns
    -------
    result : Annotation
        With the tiers `<speaker> - words` and `<speaker> - phones`. A result that has such tiers
        already, or whose speakers are unknown, comes back as it is.
    checks : list of Check
        With the speakers and times of those tiers.
    """
    words, phones = result.tier("words"), result.tier("phones")
    if not (words and phones and words.intervals):
        return result, checks
    if any(one.turns for one in recording.utterances):
        names = _typed_speakers(recording, words, tokeniser)
    elif diarizer and (turns := diarizer.named_turns(recording)):
        names = [_heard_speaker(word, turns) for word in words.intervals]
    else:
        return result, checks
    pairs = groupby(zip(names, words.intervals, strict=True), lambda pair: pair[0])
    runs = [(name, [word for _, word in own]) for name, own in pairs]
    starts = [own[0].start for _, own in runs[1:]]
    cuts = [0, *(bisect_left(phones.intervals, (start,)) for start in starts), None]
    tiers: dict[str, list[Interval]] = defaultdict(list)
    moves: list[tuple[str, dict[Seconds, Seconds]]] = []
    for (name, own), first, stop in zip(runs, cuts, cuts[1:], strict=False):
        own_phones = phones.intervals[first:stop]
        # A marked time holds a checksum of the neighbouring labels, which are now others.
        users = {time for time in times_of([*own, *own_phones]) if not is_marked(time)}
        moved = watermark(own, own_phones, 0.0, recording.duration, keep=users)
        tiers[f"{name} - words"] += retimed(own, moved)
        tiers[f"{name} - phones"] += retimed(own_phones, moved)
        moves.append((name, moved))
    parted = tuple(Tier(name, tuple(rows)) for name, rows in tiers.items())
    return replace(result, tiers=parted), _parted_checks(checks, starts, moves)


def _typed_speakers(recording: Recording, words: Tier, tokeniser: Tokeniser) -> list[str]:
    """A word that the user has changed or added on a tier goes with those that stood there."""
    typed = [
        (name, word)
        for one in recording.utterances
        for name, text in one.turns
        for word in tokeniser.words(text, one.text)
    ]
    names = [name for name, _ in typed] or [recording.speakers[0]]
    timed = [TierWord(row.label, number) for number, row in enumerate(words.intervals)]
    return [
        names[max(min(part.typed.start + n, part.typed.stop - 1), 0)]
        for part in differences([word for _, word in typed], timed)
        for n in range(len(part.timed))
    ]


def _heard_speaker(word: Interval, turns: list[Interval]) -> str:
    """The turn that overlaps the word most, or else the nearest."""
    near = turns[
        max(bisect_left(turns, (word.start,)) - 1, 0) : bisect_left(turns, (word.end,)) + 1
    ]
    return max(near, key=lambda turn: min(turn.end, word.end) - max(turn.start, word.start)).label


def _parted_checks(
    checks: list[Check], starts: list[Seconds], moves: list[tuple[str, dict[Seconds, Seconds]]]
) -> list[Check]:
    """A place is of the turn in which it starts. `starts` are those of all turns but the first."""
    every = {old: new for _, moved in moves for old, new in moved.items()}
    whole, *places = checks
    parted = [whole._replace(speaker=", ".join(dict.fromkeys(name for name, _ in moves)))]
    for place in places:
        name, moved = moves[bisect_right(starts, place.start)]
        start, end = (moved.get(time, every.get(time, time)) for time in (place.start, place.end))
        parted.append(place._replace(speaker=name, start=start, end=end))
    return parted
