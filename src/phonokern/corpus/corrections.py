"""Which of the times beside a recording are the user's, and which are still phonokern's own."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace

from phonokern.core.progress import log
from phonokern.core.types import Seconds
from phonokern.corpus.phone_times import marked_phones
from phonokern.corpus.records import Corpus, Corrections, Recording, Utterance
from phonokern.corpus.words import is_silence
from phonokern.formats.records import Interval, Tier
from phonokern.formats.tiers import TIMED_ROLES, parse_tier_name
from phonokern.formats.watermark import OwnTimes, began_only_phone, own_times

CHECK_TIER = "check"  # our points, at the places to check
CHECKED_TIER = "checked"  # the user's intervals, in which everything is right

_END_MARGIN: Seconds = 0.001  # a time this near an end of the recording was placed by nobody
# Version 0.1.0 marked nothing, but its times have six decimals and lie on no grid of frames or
# samples. A click in Praat has more decimals, and other programs keep to a grid.
_FEWEST_RELEASED, _LEAST_RELEASED_SHARE = 6, 0.7
_USUAL_RATES = (8000, 10_000, 16_000, 22_050, 44_100, 48_000)


def separate_corrections(corpus: Corpus) -> Corpus:
    """Take phonokern's own times out of a corpus, so that only what the user changed is left.

    Parameters
    ----------
    corpus : Corpus
        Recordings whose label files may be earlier results.

    Returns
    -------
    Corpus
        An utterance whose tiers came from a result has `corrections`. It keeps its `phones` and
        `words` only if the user has placed or checked them all, or if it has no other transcript.
    """
    recordings, rounded, released = [], [], []
    for recording in corpus.recordings:
        own = _own_times_by_speaker(recording)
        recordings.append(_separated(recording, own) if own else recording)
        if any(found.rounded for found in own.values()):
            rounded.append(recording.name)
        elif any(found.unmarked for found in own.values()):
            released.append(recording.name)
    if rounded:
        log.warning(
            f"{len(rounded):,} result(s), such as {rounded[0]}, were saved with rounded times, so "
            f"one in three of the boundaries that you moved passes for ours; mark your work on a "
            f"tier named {CHECKED_TIER}, or use `align --format eaf` to correct in ELAN"
        )
    if released:
        log.warning(
            f"the labels of {len(released):,} recording(s), such as {released[0]}, look like "
            f"results of version 0.1.0, so only boundaries moved in Praat count as yours; mark any "
            f"others that are right on a tier named {CHECKED_TIER}"
        )
    return replace(corpus, recordings=tuple(recordings))


def corrections_of(recording: Recording, utterance: Utterance) -> Corrections:
    """Collect what the user has said about an utterance's times.

    Parameters
    ----------
    recording : Recording
        The recording, from `read_corpus`.
    utterance : Utterance
        One of its utterances.

    Returns
    -------
    Corrections
        Tiers that never came from phonokern count whole. It is empty if there are no timed tiers.
    """
    if utterance.corrections:
        return utterance.corrections
    words, phones = _spoken(recording, utterance)
    return Corrections(words, phones, times_of(words), times_of(phones), from_result=False)


def checked_stretches(tiers: Sequence[Tier], speaker: str) -> list[Interval]:
    """The labelled intervals on those of `tiers` that say what is right in `speaker`'s speech."""
    names = CHECKED_TIER, f"{speaker.lower()} - {CHECKED_TIER}"
    own = (tier for tier in tiers if (tier.name or "").strip().lower() in names)
    return [row for tier in own for row in tier.intervals]


def times_of(rows: Sequence[Interval]) -> frozenset[Seconds]:
    """The starts and ends of `rows`, in seconds."""
    return frozenset(time for row in rows for time in row[:2])


def _spoken(
    recording: Recording, utterance: Utterance
) -> tuple[tuple[Interval, ...], tuple[Interval, ...]]:
    words = tuple(word for word in utterance.words if not is_silence(word.label))
    return words, tuple(marked_phones(recording, utterance))


def _own_times_by_speaker(recording: Recording) -> dict[str, OwnTimes]:
    words: dict[str, set[Seconds]] = {}
    phones: dict[str, set[Seconds]] = {}
    for one in recording.utterances:
        if not one.corrections:
            for found, rows in zip((words, phones), _spoken(recording, one), strict=True):
                found.setdefault(one.speaker, set()).update(inner_times(times_of(rows), recording))
    own = {
        speaker: own_times(words[speaker] | phones[speaker])
        or _released_times(words[speaker], phones[speaker], recording.rate)
        for speaker in words
    }
    return {speaker: found for speaker, found in own.items() if found}


def inner_times(times: Collection[Seconds], recording: Recording) -> frozenset[Seconds]:
    """Those of `times` that are not at an end of the `recording`, where nobody placed them."""
    return frozenset(t for t in times if _END_MARGIN < t < recording.duration - _END_MARGIN)


def _released_times(words: set[Seconds], phones: set[Seconds], rate: int) -> OwnTimes | None:
    def on_grid(time: Seconds, rate: int, tolerance: Seconds) -> bool:
        return abs(time - round(time * rate) / rate) < tolerance

    if len(phones) < _FEWEST_RELEASED or len(words & phones) < len(words) / 2 or not words:
        return None
    own = frozenset(
        t for t in words | phones if on_grid(t, 10**6, 1e-11) and not on_grid(t, 1000, 1e-11)
    )
    least = _LEAST_RELEASED_SHARE * len(words | phones)
    off_grids = (sum(not on_grid(t, one, 6e-7) for t in own) for one in (rate, *_USUAL_RATES))
    return OwnTimes(own, unmarked=True) if all(count >= least for count in off_grids) else None


def _separated(recording: Recording, own: dict[str, OwnTimes]) -> Recording:
    tiers = recording.tiers
    utterances = tuple(
        _with_corrections(recording, one, own[one.speaker].times, tiers)
        if one.speaker in own
        else one
        for one in recording.utterances
    )
    ours = frozenset[Seconds]().union(*(found.times for found in own.values()))

    def is_ours(tier: Tier) -> bool:
        if tier.points:
            return tier.name == CHECK_TIER
        timed = parse_tier_name(tier.name).role in TIMED_ROLES
        return timed and not ours.isdisjoint(times_of(tier.intervals))

    theirs = tuple(tier for tier in tiers if not is_ours(tier))
    annotation = recording.annotation and replace(recording.annotation, tiers=theirs)
    return replace(recording, utterances=utterances, annotation=annotation)


def _snapped(words: Sequence[Interval]) -> frozenset[Seconds]:
    """Word boundaries that the user has moved onto one of our boundaries between two phones."""
    snapped = frozenset(filter(began_only_phone, times_of(words)))
    # After a change of words, the watermark names none of them.
    return snapped if len(snapped) < len(words) / 2 else frozenset()


def _with_corrections(
    recording: Recording, one: Utterance, own: frozenset[Seconds], tiers: Sequence[Tier]
) -> Utterance:
    stretches = checked_stretches(tiers, recording.local_name(one.speaker))
    checked = tuple(row for row in stretches if row.start <= one.end and one.start <= row.end)

    def users(rows: Sequence[Interval]) -> frozenset[Seconds]:
        times = sorted(times_of(rows))
        right = (times[bisect_left(times, a) : bisect_right(times, b)] for a, b, *_ in checked)
        return (inner_times(times, recording) - own).union(*right)

    words, phones = _spoken(recording, one)
    corrections = Corrections(words, phones, users(words) | _snapped(words), users(phones), checked)
    is_whole = phones and corrections.phone_times >= inner_times(times_of(phones), recording)
    if is_whole or (not one.text and corrections.phone_times):
        return replace(one, corrections=corrections)
    return replace(one, phones=(), words=(), corrections=corrections)
