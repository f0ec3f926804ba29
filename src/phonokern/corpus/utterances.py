"""From a recording's tiers and transcript to its utterances."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.core.types import Seconds
from phonokern.corpus.records import Need, Utterance
from phonokern.corpus.roles import (
    interval_tiers,
    is_lone_phone_tier,
    text_of,
    turn_tiers,
    with_role,
)
from phonokern.corpus.words import is_silence
from phonokern.formats.records import Interval, Tier
from phonokern.formats.text import shown
from phonokern.formats.tiers import split_overlaps

# Seconds by which a label may pass the audio's end. Beyond that, the files do not belong together.
PHONE_OVERRUN = 0.05
UTTERANCE_OVERRUN = 0.5
_TURN_PAUSE = 1.0  # seconds of silence that end a speaker's turn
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


def cut_utterances(
    tiers: Sequence[Tier], whole: Utterance, need: Need, path: Path
) -> tuple[tuple[Utterance, ...], bool]:
    """Cut a recording into utterances by its tiers.

    Parameters
    ----------
    tiers : sequence of Tier
        The recording's named tiers.
    whole : Utterance
        An utterance that spans the recording, with its folder's speaker and its transcript file's
        text.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    path : Path
        The label file, which error messages name.

    Returns
    -------
    utterances : tuple of Utterance
        At least one, in time order, each with the phone and word times that lie in it.
    speaker_tiers : bool
        Whether each speaker has tiers of their own.
    """
    tiers = interval_tiers(tiers)
    phones, words = with_role(tiers, "phones"), with_role(tiers, "words")
    if not (phones or words or whole.text) and is_lone_phone_tier(tiers):
        phones = {None: tiers[0]}
    turns = turn_tiers(tiers, phones, words, whole.text)
    speakers = list(dict.fromkeys([*turns, *words, *phones])) or [None]
    if len(speakers) == 2 and None in speakers and not (None in turns and len(turns) > 1):
        # One speaker, whom only some of the tiers name.
        speakers.remove(None)
        turns, words, phones = (
            dict(zip(speakers, by.values(), strict=False)) for by in (turns, words, phones)
        )
    utterances = []
    for speaker in speakers:
        own = replace(whole, speaker=speaker or whole.speaker)
        phone_rows, word_rows = _times(
            phones.get(speaker), words.get(speaker), whole.end, need, path
        )
        if speaker in turns:
            spoken = [row for row in turns[speaker].intervals if not is_silence(row.label)]
            spans = _within_audio(spoken, whole.end, UTTERANCE_OVERRUN, path)
        elif len(speakers) > 1:
            spans = _speech_runs(word_rows or phone_rows, whole.end)
        else:
            spans = [Interval(whole.start, whole.end, whole.text or "")]
        utterances += _make_utterances(own, spans, phone_rows, word_rows, need, path)
    utterances.sort(key=lambda utterance: utterance.start)
    prefixed = any(" - " in (t.name or "") for t in (*phones.values(), *words.values()))
    return tuple(utterances) or (whole,), len(speakers) > 1 or prefixed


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
        The recording's named tiers.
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
    phones, words = (with_role(interval_tiers(tiers), role) for role in ("phones", "words"))
    speakers = dict.fromkeys(utterance.speaker for utterance in utterances)
    found = []
    for speaker in speakers:
        key = None if len(speakers) == 1 and speaker not in phones else speaker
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
    for row in [row for row in rows if not is_silence(row.label)] or rows:
        start = (
            runs.pop().start
            if runs and row.start - runs[-1].end < _TURN_PAUSE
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
        speech = [row for row in phone_rows + word_rows if not is_silence(row.label)]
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
    spoken = [row for row in phones if not is_silence(row.label)]
    ends = [row.end for row in spoken]
    for word in words:
        following = bisect_right(ends, word.start)
        bare = following == len(spoken) or spoken[following].start >= word.end
        if (
            bare
            and word.end - word.start > 0.15
            and word.label[0].isalpha()
            and not is_silence(word.label)
        ):
            return False
    return bool(spoken)
