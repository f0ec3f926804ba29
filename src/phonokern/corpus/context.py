"""What surrounds a timed phone: its word, its phrase, and the labels on other tiers."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from phonokern.core.types import Seconds
from phonokern.corpus.phone_times import timed_words
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import runs_of
from phonokern.formats.records import Interval, Tier

_PAUSE: Seconds = 0.05  # a shorter gap is a slip, or the silence within a cluster such as "sn"

Word = tuple[str | None, list[Interval]]


def phrases(utterance: Utterance, is_phone: Callable[[str], bool]) -> Iterator[list[Word]]:
    """Group an utterance's phones into words, and its words into the stretches between pauses.

    Parameters
    ----------
    utterance : Utterance
        With phone times, and perhaps word times.
    is_phone : callable
        Says of a label whether it is a phone. The others count as pauses.

    Yields
    ------
    list of (str or None, list of Interval)
        Each word with its phones. Phones outside every word have None, and may hold no pause.
    """
    spoken = tuple(phone for phone in utterance.phones if is_phone(phone.label))
    phrase: list[Word] = []
    for label, phones in timed_words(replace(utterance, phones=spoken)):
        for part in [phones] if label else _between_pauses(phones):
            if phrase and part[0].start - phrase[-1][1][-1].end > _PAUSE:
                yield phrase
                phrase = []
            phrase.append((label, part))
    if phrase:
        yield phrase


def _between_pauses(phones: list[Interval]) -> list[list[Interval]]:
    return [phones[run] for run in runs_of(np.array([p[:2] for p in phones]), _PAUSE, np.inf)]


def speakers_tiers(recording: Recording, speaker: str) -> dict[str, Tier]:
    """Find the tiers that are one speaker's, or everyone's.

    Parameters
    ----------
    recording : Recording
        The recording.
    speaker : str
        One of its speakers.

    Returns
    -------
    dict of str to Tier
        By name, without the speaker's: "variant" for `Ana - variant` and `variant@Ana`.
    """
    speaker = recording.local_name(speaker)
    speakers = set(map(recording.local_name, recording.speakers))
    found: dict[str, Tier] = {}
    for tier in recording.tiers:
        name = (tier.name or "").strip()
        owner, _, kind = name.rpartition(" - ")
        if owner not in speakers:
            kind, _, owner = name.partition("@")
        if owner == speaker:
            found[kind] = tier
        elif name and owner not in speakers and name not in speakers:
            found.setdefault(name, tier)
    return found


def label_over(tier: Tier, phone: Interval) -> Interval | None:
    """Find the label that another tier gives a phone.

    Parameters
    ----------
    tier : Tier
        Its intervals or points are in time order.
    phone : Interval
        The phone.

    Returns
    -------
    Interval or None
        The label that spans the phone's middle, or else one whose own middle lies in the phone.
    """
    rows, middle = tier.intervals, (phone.start + phone.end) / 2
    place = bisect_right(rows, middle, key=lambda row: row.start) - 1
    if place >= 0 and middle < rows[place].end:
        return rows[place]
    place = bisect_left(rows, 2 * phone.start, key=lambda row: row.start + row.end)
    inside = place < len(rows) and rows[place].start + rows[place].end < 2 * phone.end
    return rows[place] if inside else None
