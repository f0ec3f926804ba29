"""From a recording's tiers and transcript to its utterances."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.types import Seconds
from phonokern.corpus.records import NUMBERED_SPEAKER, Need, Recording, Utterance
from phonokern.corpus.roles import TURN_PAUSE, with_role
from phonokern.corpus.tier_content import apart_from, joined_runs, spoken, text_of
from phonokern.corpus.words import is_silence
from phonokern.formats.records import Interval, Role, Tier
from phonokern.formats.text import shown
from phonokern.formats.tiers import split_overlaps

# Seconds by which a label may pass the audio's end. Beyond that, the files do not belong together.
PHONE_OVERRUN = 0.05
_UTTERANCE_OVERRUN = 0.5
_TURN_MARGIN = 0.1  # seconds kept on either side of a turn


def meets_need(utterance: Utterance, need: Need) -> bool:
    """Test whether an utterance has what a task needs.

    Parameters
    ----------
    utterance : Utterance
        The utterance.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.

    Returns
    -------
    bool
        True if it can be used.
    """
    return need == "audio" or bool(utterance.phones or (need == "text" and utterance.text))


def is_past_end(start: Seconds, end: Seconds, duration: Seconds) -> bool:
    """Whether audio of that `duration` lacks too much of an utterance from `start` to `end`."""
    return end > duration + _UTTERANCE_OVERRUN or (start + end) / 2 > duration


def cut_utterances(
    recording: Recording, tiers: Sequence[Tier], need: Need, path: Path
) -> Recording:
    """Cut a recording into utterances by its tiers.

    Parameters
    ----------
    recording : Recording
        Its one utterance spans it, with its folder's speaker and its transcript file's text.
    tiers : sequence of Tier
        Its tiers, from `read_tiers`.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    path : Path
        The label file, which error messages name.

    Returns
    -------
    Recording
        With at least one utterance, each with the phone and word times that lie in it, and with a
        problem for each that the audio does not hold.
    """
    (whole,) = recording.utterances
    problems: list[Problem] = []
    phones, words = _by_speaker(tiers, "phones"), _by_speaker(tiers, "words")
    turns = {
        speaker: _audible(rows, whole.end, path, problems)
        for speaker, own in with_role(tiers, "utterances").items()
        if (rows := _turns(own, tiers, need))
    }
    readings = [(tier, tier.reading) for tier in tiers if tier.reading]
    used = [(tier, own.speaker) for tier, own in readings if own.role != "notes"]
    speakers = [s for s in dict.fromkeys(s for _, s in used) if s in turns | words | phones]
    if None in speakers and None not in turns and speakers[1:]:  # only some tiers name a speaker
        speakers.remove(None)
        for by_speaker in (phones, words):
            _share_out(by_speaker, speakers, turns)
    elif len(speakers) == 2 and list(turns) == [None] and None not in words | phones:
        speakers.remove(None)
        turns = {speakers[0]: turns[None]}
    channels = {s: t.channel for t, s in used if 1 < recording.channels > (t.channel or 0)}
    # A tier of unedited drafts has no utterances, but shows that someone else speaks.
    numbered = {name for tier in tiers for name in NUMBERED_SPEAKER.findall(tier.name or "")}
    alone = len(numbered.union(filter(None, speakers))) == 1
    names = {s: recording.corpus_name(s, alone=alone) for s in speakers if s}
    utterances = []
    for speaker in speakers or [None]:
        name = names.get(speaker or "", whole.speaker)
        own = replace(whole, speaker=name, channel=channels.get(speaker))
        phone_rows, word_rows = _times(
            phones.get(speaker), words.get(speaker), whole.end, need, path
        )
        if speaker in turns:
            spans = turns[speaker]
        elif len(speakers) > 1:
            spans = _speech_runs(word_rows or phone_rows, whole.end)
        else:
            spans = [Interval(whole.start, whole.end, whole.text or "")]
        if need == "audio":  # no label may reach a task that is to find it
            utterances += [replace(own, start=s.start, end=s.end, text=None) for s in spans]
        else:
            utterances += _make_utterances(own, spans, phone_rows, word_rows, need, path)
    if problems and not utterances:
        raise FileError(path, problems[0].cause)
    utterances.sort(key=lambda utterance: utterance.start)
    prefixed = any(" - " in (t.name or "") for t in (*phones.values(), *words.values()))
    return replace(
        recording,
        utterances=tuple(utterances) or (whole,),
        speaker_tiers=len(speakers) > 1 or prefixed,
        speaker_order=tuple(names.get(speaker or "", whole.speaker) for speaker in speakers),
        problems=(*recording.problems, *problems),
    )


def add_times(
    utterances: Sequence[Utterance],
    tiers: Sequence[Tier],
    duration: Seconds,
    need: Need,
    path: Path,
) -> tuple[Utterance, ...]:
    """Give utterances that are already cut the phone and word times that lie in them.

    Parameters
    ----------
    utterances : sequence of Utterance
        The utterances of one recording.
    tiers : sequence of Tier
        The recording's tiers, from `read_tiers`.
    duration : float
        The recording's length in seconds.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    path : Path
        The label file, which error messages name.

    Returns
    -------
    tuple of Utterance
        The utterances in time order, each widened to hold its phones and words whole.
    """
    phones, words = _by_speaker(tiers, "phones"), _by_speaker(tiers, "words")
    speakers = dict.fromkeys(utterance.speaker for utterance in utterances)
    found = []
    for speaker in speakers:
        key = None if len(speakers) == 1 and speaker not in phones | words else speaker
        own = [utterance for utterance in utterances if utterance.speaker == speaker]
        spans = [Interval(one.start, one.end, one.text or "") for one in own]
        assigned = (
            _assign_to_spans(rows, spans)
            for rows in _times(phones.get(key), words.get(key), duration, need, path)
        )
        for utterance, span, *near in zip(own, spans, *assigned, strict=True):
            phone_rows, word_rows = (
                [r for r in rows if r.end > span.start and r.start < span.end] for rows in near
            )
            found += _make_utterances(utterance, [span], phone_rows, word_rows, need, path)
    return tuple(sorted(found, key=lambda utterance: utterance.start))


def _by_speaker(tiers: Sequence[Tier], role: Role) -> dict[str | None, Tier]:
    return {speaker: own[0] for speaker, own in with_role(tiers, role).items()}


def _turns(own: list[Tier], tiers: Sequence[Tier], need: Need) -> list[Interval]:
    """One speaker's utterances. A task that needs no text gets ELAN's empty annotations too."""
    rows: list[Interval] = []
    for tier in own:
        # Words that only divide their parent's time are one utterance.
        rows += spoken(tier.intervals) if tier.timed else _whole_utterances(tier, tiers)
    if need == "audio":
        for tier in own:
            parent = next((t for t in tiers if tier.parent and t.name == tier.parent), None)
            marked = [tier.blanks] if tier.linguistic_type is not None else []
            for more in (*marked, *([parent.intervals + parent.blanks] if parent else [])):
                rows += apart_from(more, rows)
    return sorted(rows, key=lambda row: row[:2])


def _whole_utterances(tier: Tier, tiers: Sequence[Tier]) -> list[Interval]:
    parent = next((other for other in tiers if other.name == tier.parent and other.timed), None)
    if parent is None:
        return joined_runs(spoken(tier.intervals))
    spans = sorted(parent.intervals + parent.blanks, key=lambda row: row[:2])
    parts = zip(spans, _assign_to_spans(spoken(tier.intervals), spans), strict=True)
    return [span._replace(label=text_of(rows)) for span, rows in parts if rows]


def _audible(
    rows: list[Interval], duration: Seconds, path: Path, problems: list[Problem]
) -> list[Interval]:
    """The utterances that the audio holds. Each of the others adds a problem."""
    kept = []
    for row in rows:
        what = f"the utterance {shown(row.label)}" if row.label else "the utterance"
        if is_past_end(row.start, row.end, duration):
            cause = f"ends at {row.end:g} s, past the end of the audio ({duration:g} s)"
            problems.append(Problem(path, f"{what} {cause}; check that the two belong together"))
        elif clipped := _clipped([row], 0, duration):
            kept += clipped
        else:
            problems.append(Problem(path, f"{what} at {row.start:g} s has no length; give it one"))
    return kept


def _share_out(
    tiers: dict[str | None, Tier],
    speakers: list[str | None],
    turns: dict[str | None, list[Interval]],
) -> None:
    """Give the rows of the tier that names no speaker to those whose utterances are nearest."""
    if (shared := tiers.pop(None, None)) is None:
        return
    lacking = [speaker for speaker in speakers if speaker not in tiers]
    owned = sorted(((r, s) for s in lacking for r in turns.get(s, ())), key=lambda o: o[0][:2])
    if len(lacking) == 1 or not owned:
        tiers |= dict.fromkeys(lacking[:1], shared)
        return
    spans = [row for row, _ in owned]
    labelled, blank = (_assign_to_spans(list(r), spans) for r in (shared.intervals, shared.blanks))
    for speaker in lacking:
        places = [place for place, (_, owner) in enumerate(owned) if owner == speaker]
        intervals, blanks = (
            tuple(dict.fromkeys(row for place in places for row in rows[place]))
            for rows in (labelled, blank)
        )
        tiers[speaker] = replace(shared, intervals=intervals, blanks=blanks)


def _times(
    phones: Tier | None, words: Tier | None, duration: Seconds, need: Need, path: Path
) -> tuple[list[Interval], list[Interval]]:
    word_rows = _within_audio(words.intervals, duration, PHONE_OVERRUN, path) if words else []
    return _phone_rows(phones, duration, need, path), word_rows


def _phone_rows(tier: Tier | None, duration: Seconds, need: Need, path: Path) -> list[Interval]:
    if tier is None or not (tier.intervals or need == "phone_times"):
        return []
    rows = _within_audio(tier.intervals, duration, PHONE_OVERRUN, path) + _clipped(
        tier.blanks, 0, duration
    )
    rows.sort(key=lambda row: row.start)
    if any(after.start < row.end for row, after in pairwise(rows)):
        rows, *overlapping = split_overlaps(rows)
        if overlapping:
            first = overlapping[0][0]
            cause = f"the phone {shown(first.label)} at {first.start:g} s overlaps another"
            raise FileError(path, f"{cause}; correct its times")
    # A phone never holds a space; one is often typed before a diacritic.
    return [r._replace(label="".join(r.label.split())) if " " in r.label else r for r in rows]


def _within_audio(
    rows: Sequence[Interval], duration: Seconds, overrun: Seconds, path: Path
) -> list[Interval]:
    for row in rows:
        if row.end > duration + overrun and not is_silence(row.label):
            raise FileError(
                path,
                f"the label {shown(row.label)} ends at {row.end:g} s, past the end of the audio "
                f"({duration:g} s); check that the two files belong together",
            )
    return _clipped(rows, 0, duration)


def _clipped(rows: Sequence[Interval], start: Seconds, end: Seconds) -> list[Interval]:
    clipped = (
        row
        if start <= row.start and row.end <= end
        else row._replace(start=max(start, row.start), end=min(end, row.end))
        for row in rows
    )
    return [row for row in clipped if row.start < row.end]


def _speech_runs(rows: Sequence[Interval], duration: Seconds) -> list[Interval]:
    """One speaker's stretches of speech: in the long gaps between, others may be talking."""
    runs: list[Interval] = []
    for row in spoken(rows) or rows:
        start = (
            runs.pop().start
            if runs and row.start - runs[-1].end < TURN_PAUSE
            else row.start - _TURN_MARGIN
        )
        runs.append(Interval(start, row.end + _TURN_MARGIN, ""))
    return _clipped(runs, 0, duration)


def _make_utterances(
    own: Utterance,
    spans: list[Interval],
    phones: list[Interval],
    words: list[Interval],
    need: Need,
    path: Path,
) -> list[Utterance]:
    """An utterance for each span, widened to the words and phones that lie nearest to it."""
    utterances = []
    for span, phone_rows, word_rows in zip(
        spans, _assign_to_spans(phones, spans), _assign_to_spans(words, spans), strict=True
    ):
        speech = spoken(phone_rows + word_rows)
        start = min([span.start, *(row.start for row in speech)])
        end = max([span.end, *(row.end for row in speech)])
        text = span.label or text_of(word_rows) or None
        if need == "text" and text and not _covers_words(phone_rows, word_rows):
            phone_rows = []
        utterances.append(
            replace(
                own,
                start=start,
                end=end,
                text=text,
                phones=tuple(_clipped(phone_rows, start, end)),
                words=tuple(_clipped(word_rows, start, end)),
                source=own.source if span.label == own.text else path,
                times_source=path,
            )
        )
    return utterances


def _assign_to_spans(rows: list[Interval], spans: list[Interval]) -> list[list[Interval]]:
    """A row goes to the span nearest its middle; silence goes to every span that it touches."""
    if len(spans) < 2:
        return [rows] * len(spans)
    cuts = [(span.end + after.start) / 2 for span, after in pairwise(spans)]
    assigned: list[list[Interval]] = [[] for _ in spans]
    for row in rows:
        middle = (row.start + row.end) / 2
        first, last = (row.start, row.end) if is_silence(row.label) else (middle, middle)
        for span_rows in assigned[bisect_right(cuts, first) : bisect_right(cuts, last) + 1]:
            span_rows.append(row)
    return assigned


def _covers_words(phones: list[Interval], words: list[Interval]) -> bool:
    """False if some word has no phones: the tier is unfinished, so its blanks are not silence."""
    said = spoken(phones)
    ends = [row.end for row in said]
    for word in words:
        following = bisect_right(ends, word.start)
        bare = following == len(said) or said[following].start >= word.end
        if (
            bare
            and word.end - word.start > 0.15
            and word.label[0].isalpha()
            and not is_silence(word.label)
        ):
            return False
    return bool(said)
