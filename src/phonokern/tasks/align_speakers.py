"""Parts an aligned conversation by speaker, where its transcript does not say who speaks."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from itertools import groupby

from phonokern.corpus.corrections import times_of
from phonokern.corpus.records import Recording
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.watermark import is_marked, retimed, watermark
from phonokern.tasks.diarize import Diarizer


def parted_by_speaker(recording: Recording, result: Annotation, diarizer: Diarizer) -> Annotation:
    """Give each aligned word, with its phones, to the speaker who is heard in most of it.

    Parameters
    ----------
    recording : Recording
        The recording.
    result : Annotation
        Its tiers `words` and `phones`.
    diarizer : Diarizer
        Finds the speakers.

    Returns
    -------
    Annotation
        With the tiers `<speaker> - words` and `<speaker> - phones`. A result that has such tiers
        already, or in which no speech is found, comes back as it is.
    """
    words, phones = result.tier("words"), result.tier("phones")
    if not (words and phones and words.intervals and (turns := diarizer.named_turns(recording))):
        return result
    tiers: dict[str, list[Interval]] = defaultdict(list)
    runs = [
        (name, list(own)) for name, own in groupby(words.intervals, lambda w: _speaker(w, turns))
    ]
    cuts = [0, *(bisect_left(phones.intervals, (own[0].start,)) for _, own in runs[1:]), None]
    for (name, own), first, stop in zip(runs, cuts, cuts[1:], strict=False):
        own_phones = phones.intervals[first:stop]
        # A marked time holds a checksum of the neighbouring labels, which are now others.
        users = {time for time in times_of([*own, *own_phones]) if not is_marked(time)}
        moved = watermark(own, own_phones, 0.0, recording.duration, keep=users)
        tiers[f"{name} - words"] += retimed(own, moved)
        tiers[f"{name} - phones"] += retimed(own_phones, moved)
    return replace(result, tiers=tuple(Tier(name, tuple(rows)) for name, rows in tiers.items()))


def _speaker(word: Interval, turns: list[Interval]) -> str:
    """The turn that overlaps the word most, or else the nearest."""
    near = turns[
        max(bisect_left(turns, (word.start,)) - 1, 0) : bisect_left(turns, (word.end,)) + 1
    ]
    return max(near, key=lambda turn: min(turn.end, word.end) - max(turn.start, word.start)).label
