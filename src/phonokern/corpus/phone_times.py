"""The phone times that a user has marked in an utterance."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby

from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.tier_content import spoken
from phonokern.corpus.words import is_silence
from phonokern.formats.records import Interval
from phonokern.formats.tiers import tier_meaning
from phonokern.formats.watermark import changed_phones


def is_timed(utterance: Utterance) -> bool:
    """Test whether an utterance has phone times.

    Parameters
    ----------
    utterance : Utterance
        The utterance.

    Returns
    -------
    bool
        True if at least one of its phones is not silence.
    """
    return any(not is_silence(phone.label) for phone in utterance.phones)


def marked_phones(recording: Recording, utterance: Utterance) -> list[Interval]:
    """Collect the phones whose times the user gave, also from a tier that is only partly filled in.

    Parameters
    ----------
    recording : Recording
        The recording, whose phone tier is used if the utterance has no phones of its own.
    utterance : Utterance
        One of its utterances.

    Returns
    -------
    list of Interval
        The phones that start within the utterance, without silences.
    """
    rows: Sequence[Interval] = utterance.phones
    if not rows and recording.annotation:
        own = (("phones", None), ("phones", recording.local_name(utterance.speaker)))
        tiers = (t for t in recording.annotation.tiers if tier_meaning(t) in own and not t.points)
        rows = next((tier.intervals for tier in tiers if tier.intervals), ())
        first, end = (bisect_left(rows, (time,)) for time in (utterance.start, utterance.end))
        rows = [row._replace(label="".join(row.label.split())) for row in rows[first:end]]
    return [row for row in rows if row.start < utterance.end and not is_silence(row.label)]


def timed_words(utterance: Utterance) -> Iterator[tuple[str | None, list[Interval]]]:
    """Group an utterance's timed phones by the word in which their midpoints lie.

    Parameters
    ----------
    utterance : Utterance
        The utterance.

    Yields
    ------
    word : str or None
        The word's label, or None for phones outside every word.
    phones : list of Interval
        Its phones, without silences. Of a corrected result, only the words whose phones the user
        has changed are given.
    """
    given = None if utterance.phones else utterance.corrections
    words = spoken((given or utterance).words)
    changed = changed_phones(given.phones) if given else set()
    starts = [word.start for word in words]

    def holder(phone: Interval) -> int | None:
        middle = (phone.start + phone.end) / 2
        place = bisect_right(starts, middle) - 1
        return place if place >= 0 and middle < words[place].end else None

    for place, group in groupby(spoken((given or utterance).phones), holder):
        phones = list(group)
        if not given or any(phone.start in changed for phone in phones):
            yield (None if place is None else words[place].label), phones
