"""Drafts for `recognize`: finds speakers and turns before it, and writes utterances after it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Seconds, StrPath
from phonokern.corpus.drafts import DRAFT_ANNOTATOR, marked
from phonokern.corpus.read import TierOption
from phonokern.corpus.records import LONGEST_SENTENCE, Recording, Utterance
from phonokern.corpus.roles import with_role
from phonokern.corpus.tier_content import apart_from, joined_runs, spoken, text_of
from phonokern.corpus.user_tiers import filled
from phonokern.formats.labels import label_format
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.tiers import parse_tier_name
from phonokern.speakers.turns import Turn
from phonokern.tasks.diarize import Diarizer, labelled
from phonokern.tasks.labelling import Labelling

# Turns are recognised across short pauses, which keeps the words' context.
_BRIDGED_PAUSE, _LONGEST_JOINED = 1.0, 30.0
_SHORTEST_GAP: Seconds = 0.5  # of speech between the user's annotations; less is only their edge
_LEAST_SHARED: Seconds = 1.0  # of a found voice in a user's tier, for the two to be one speaker
_UTTERANCE_PAUSE, _LONGEST_UTTERANCE, _UTTERANCE_MARGIN = 0.6, 10.0, 0.15


class Drafting:
    """The two steps around the recognition of one run.

    Parameters
    ----------
    diarize, speakers, voices, format, tier
        As for `recognize`. With a `tier`, speech outside its annotations is left alone.

    Attributes
    ----------
    stamp : str
        A fingerprint of what the drafts depend on.
    """

    def __init__(
        self,
        diarize: bool,
        speakers: int | None,
        voices: StrPath | None,
        format: str,
        tier: TierOption,
    ) -> None:
        if not diarize and (speakers or voices):
            raise PhonokernError("speakers and voices are for diarising, so not with --no-diarize")
        self._diarizer = Diarizer.of(speakers, voices) if diarize else None
        self._fills_gaps = not tier
        self._writes_tiers = label_format(format).tiered or format.lower() == "rttm"
        self.stamp = self._diarizer.stamp if self._diarizer else ""
        self._given: dict[str, Recording] = {}

    def find_speakers(self, run: Labelling) -> None:
        """Give the recordings that `run` is to do the speakers and utterances found in them."""
        self._given = {one.name: one for one in run.todo}
        if not (wanted := [one for one in run.todo if self.searches(one)]):
            return
        found = parallel_map(_with_speakers, wanted, self._diarizer, title="Finding the speakers")
        by_name = {one.name: one for one in found}
        run.todo = tuple(by_name.get(one.name, one) for one in run.todo)
        recordings = tuple(by_name.get(one.name, one) for one in run.corpus.recordings)
        run.corpus = replace(run.corpus, recordings=recordings)

    def with_drafts(self, recording: Recording, result: Annotation) -> tuple[Recording, Annotation]:
        """The `recording` as it was given, and its `result` with tiers of marked utterances."""
        given, tiers = self._given[recording.name], result.tiers
        has_room = (
            self._diarizer and self._writes_tiers and (recording is not given or _to_fill(given))
        )
        if has_room and (drafts := _draft_tiers(recording, result, self._fills_gaps)):
            tiers = (*(replace(tier, annotator=DRAFT_ANNOTATOR) for tier in tiers), *drafts)
        return given, replace(result, tiers=tiers)

    def searches(self, recording: Recording) -> bool:
        """Whether speakers and their turns are looked for in all of the `recording`."""
        if not self._diarizer:
            return False
        if not _is_whole(recording):
            return self._fills_gaps and self._writes_tiers and bool(_to_fill(recording))
        is_asked = bool(self._diarizer.speakers or self._diarizer.voices)
        return is_asked or recording.duration > LONGEST_SENTENCE


def _is_whole(recording: Recording) -> bool:
    first, *others = recording.utterances
    return (
        not others
        and first.start == 0
        and first.end == recording.duration
        and not _is_cut(recording)
    )


def _is_cut(recording: Recording) -> bool:
    """Whether the utterances come from the user's tiers."""
    return bool(recording.speaker_order)


def _to_fill(recording: Recording) -> dict[str | None, list[Tier]]:
    """The user's tiers of utterances by speaker, if they are ELAN's or an earlier draft's."""
    labels = recording.annotation
    if labels and (labels.document or any(t.annotator == DRAFT_ANNOTATOR for t in labels.tiers)):
        return with_role(labels.tiers, "utterances")
    return {}


def _annotated(recording: Recording) -> list[Interval]:
    """The stretches that the user's tiers of utterances, or their parents, have taken."""
    tiers = [tier for own in _to_fill(recording).values() for tier in own]
    return joined_runs(row for tier in tiers for row in _spans(tier, recording))


def _spans(tier: Tier, recording: Recording) -> list[Interval]:
    """A tier's annotations, with or without text, and the room for more that its parent has."""
    rows = [*tier.intervals, *(tier.blanks if tier.linguistic_type is not None else ())]
    parent = (
        recording.annotation.tier(tier.parent) if recording.annotation and tier.parent else None
    )
    room = apart_from(parent.intervals + parent.blanks, rows) if parent else []
    return sorted([*rows, *(row._replace(label="") for row in room)], key=lambda row: row[:2])


def _with_speakers(recording: Recording, diarizer: Diarizer) -> Recording:
    own = () if _is_whole(recording) else recording.utterances
    try:
        turns, names = diarizer.find(recording, max(len({one.speaker for one in own}), 1))
    except FileError:  # recognition meets the same fault, and lists it
        return recording
    names |= _users_speakers(turns, own)
    taken = [
        *map(recording.local_name, recording.speakers),
        *(t.name or "" for ts in _to_fill(recording).values() for t in ts),
    ]
    busy = (
        joined_runs([*_annotated(recording), *(Interval(u.start, u.end, "") for u in own)])
        if own
        else []
    )
    channels = {one.speaker: one.channel for one in own}
    found = [
        Utterance(
            name if name in names.values() else recording.corpus_name(name),
            start,
            end,
            channel=channels.get(name),
        )
        for start, end, name, _ in _to_recognise(turns, names, taken, busy, recording.duration)
    ]
    if not found:
        return recording
    utterances = sorted([*own, *found], key=lambda one: one.start)
    return replace(recording, utterances=tuple(utterances))


def _users_speakers(turns: list[Turn], utterances: Sequence[Utterance]) -> dict[int, str]:
    """The user's name for each found speaker who is heard in the user's annotations."""
    shared: dict[tuple[int, str], Seconds] = defaultdict(float)
    ends = [turn.end for turn in turns]
    for one in utterances:
        for n in range(bisect_right(ends, one.start), len(turns)):
            if turns[n].start >= one.end:
                break
            seconds = min(turns[n].end, one.end) - max(turns[n].start, one.start)
            shared[turns[n].speaker, one.speaker] += seconds
    totals: dict[int | str, Seconds] = defaultdict(float)
    for turn in turns:
        totals[turn.speaker] += turn.end - turn.start
    for (_, name), seconds in shared.items():
        totals[name] += seconds
    # The edges of long annotations hold a little of others' speech, which must not name them.
    return {
        number: name
        for (number, name), seconds in sorted(shared.items(), key=lambda pair: pair[1])
        if seconds >= min(_LEAST_SHARED, totals[name] / 2)
        and seconds >= min(totals[number], totals[name]) / 5
    }


def _to_recognise(
    turns: list[Turn], names: dict[int, str], taken: list[str], busy: list[Interval], end: Seconds
) -> Iterator[Interval]:
    """The speech outside the `busy` stretches, labelled with its speaker."""
    limits = [0.0, *(time for row in busy for time in row[:2]), end]
    ends, kept = [turn.end for turn in turns], []
    for first, last in zip(limits[::2], limits[1::2], strict=True):
        inside = turns[bisect_right(ends, first) : bisect_left(ends, last) + 1]
        clipped = (Turn(max(a, first), min(b, last), speaker) for a, b, speaker in inside)
        whole = set(inside)
        kept.append([t for t in clipped if t in whole or t.end - t.start >= _SHORTEST_GAP])
    rows = iter(labelled([turn for own in kept for turn in own], names, taken))
    for own in kept:
        yield from _bridged([next(rows) for _ in own])


def _bridged(turns: list[Interval]) -> list[Interval]:
    joined: list[Interval] = []
    for turn in turns:
        if (
            joined
            and joined[-1].label == turn.label
            and turn.start - joined[-1].end <= _BRIDGED_PAUSE
            and turn.end - joined[-1].start <= _LONGEST_JOINED
        ):
            turn = turn._replace(start=joined.pop().start)
        joined.append(turn)
    return joined


def _widened(
    rows: list[Interval], margin: Seconds, first: Seconds, last: Seconds
) -> list[Interval]:
    """Rows grow by `margin`, but not past `first`, `last` or the middle of the next pause."""
    cuts = [first, *(round((row.end + after.start) / 2, 3) for row, after in pairwise(rows)), last]
    return [
        Interval(max(round(a - margin, 3), low), min(round(b + margin, 3), high), label)
        for (a, b, label, _), (low, high) in zip(rows, pairwise(cuts), strict=False)
    ]


class _Words:
    """A tier of recognised words, to be looked up by time."""

    def __init__(self, result: Annotation, prefix: str) -> None:
        tier = result.tier(f"{prefix}words") or result.tier(f"{prefix}phones")
        self._rows = spoken(tier.intervals) if tier else []
        self._middles = [(row.start + row.end) / 2 for row in self._rows]

    def between(self, start: Seconds, end: Seconds) -> list[Interval]:
        return self._rows[bisect_left(self._middles, start) : bisect_left(self._middles, end)]


def _draft_tiers(recording: Recording, result: Annotation, fills_gaps: bool) -> list[Tier]:
    """A tier for each speaker that has drafts: a new one, or the user's own with more labels."""
    users, busy = _to_fill(recording), _annotated(recording)
    every = recording.annotation.tiers if recording.annotation else ()
    by_speaker: dict[str, list[Utterance]] = {}
    for one in recording.utterances:
        by_speaker.setdefault(one.speaker, []).append(one)
    tiers: dict[str | None, tuple[Tier, list[Interval]]] = {}
    for speaker, utterances in by_speaker.items():
        name = recording.local_name(speaker)
        words = _Words(result, f"{name} - " if recording.speaker_tiers else "")
        # A tier that names no speaker is everybody's.
        own = users.get(name) or users.get(None) or [_empty_tier(name, every)]
        for tier in own:
            if tier.name not in tiers:
                blanks = (row for row in _spans(tier, recording) if not row.label)
                rows = [row._replace(label=text_of(words.between(*row[:2]))) for row in blanks]
                tiers[tier.name] = tier, rows
        for one in utterances if fills_gaps else ():
            tiers[own[0].name][1].extend(_new_utterances(one, words, busy))
    return [
        filled(tier, drafts)
        for tier, rows in tiers.values()
        if (drafts := [row._replace(label=marked(row.label)) for row in rows if row.label])
    ]


def _empty_tier(name: str, tiers: Sequence[Tier]) -> Tier:
    """The empty tier that an ELAN template has for a speaker, or else a new one."""
    for tier in tiers:
        role, speaker = parse_tier_name(tier.name)
        is_theirs = name in (tier.name, speaker, tier.participant) and role in (None, "utterances")
        if is_theirs and not (tier.intervals or tier.points):
            return tier
    # A speaker called Ref or Words would be read back as a tier of another kind.
    return Tier(f"{name} - utterances" if parse_tier_name(name).role else name, ())


def _new_utterances(one: Utterance, words: _Words, busy: list[Interval]) -> Iterator[Interval]:
    """The words of `one` that lie outside the `busy` stretches, in groups cut at pauses."""
    near = busy[max(bisect_left(busy, (one.start,)) - 1, 0) : bisect_left(busy, (one.end,))]
    inner = (min(max(time, one.start), one.end) for row in near for time in row[:2])
    limits = [one.start, *inner, one.end]
    for first, last in zip(limits[::2], limits[1::2], strict=True):
        groups = _cut_at_pauses(words.between(first, last)) if first < last else []
        rows = [Interval(own[0].start, own[-1].end, text_of(own)) for own in groups]
        is_whole = (first, last) == (one.start, one.end)
        if is_whole or sum(min(b, last) - max(a, first) for a, b, *_ in rows) >= _SHORTEST_GAP:
            yield from _widened(rows, _UTTERANCE_MARGIN, first, last)


def _cut_at_pauses(words: list[Interval]) -> list[list[Interval]]:
    """Cut at every long pause, and cut what is still too long at its best pause."""
    groups, waiting = [], [words] if words else []
    while waiting:
        own = waiting.pop()
        start, end = own[0].start, own[-1].end
        pauses = [(after.start - word.end, word.end) for word, after in pairwise(own)]
        if not pauses or (max(pauses)[0] < _UTTERANCE_PAUSE and end - start <= _LONGEST_UTTERANCE):
            groups.append(own)
            continue
        # Of two like pauses, the one nearer the middle leaves no stray word.
        merits = [
            (pause >= _UTTERANCE_PAUSE, (pause + 0.01) * min(time - start, end - time) ** 0.5)
            for pause, time in pauses
        ]
        cut = merits.index(max(merits)) + 1
        waiting += [own[cut:], own[:cut]]
    return groups
