"""Reading a system's results, and sharing them out among a recording's utterances."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.sidecars import LabelFile
from phonokern.corpus.words import fold
from phonokern.evaluation.label_files import find_label_files, match_names
from phonokern.evaluation.tokens import tokeniser
from phonokern.formats import audacity
from phonokern.formats.labels import read_labels
from phonokern.formats.records import Annotation, AudioInfo, Interval, Tier
from phonokern.formats.text import read_text
from phonokern.formats.tiers import Role, parse_tier_name

_NAMED_TIERS = (".textgrid", ".eaf")


class Results(NamedTuple):
    annotations: dict[str, Annotation]  # by the reference's name for the recording
    folders: dict[str, str]  # the name of the folder that each lay in
    strays: list[str]  # results of recordings that the reference does not have
    problems: list[Problem]


def read_results(out: Path, recordings: Sequence[Recording]) -> Results:
    problems: list[Problem] = []
    files = find_label_files(out, problems)
    # Beside timed results a .txt is a transcript, and to score it would flatter them.
    timed = {name: [s for s in sources if not _is_txt(s)] for name, sources in files.items()}
    files = {name: sources for name, sources in timed.items() if sources} or files
    matches = match_names((recording.name for recording in recordings), files)
    read: dict[str, list[tuple[str, Annotation]]] = {}
    for recording in recordings:
        if recording.name in matches:
            audio = AudioInfo(recording.duration, recording.rate, 1)
            try:
                read[recording.name] = [_read(s, audio) for s in files[matches[recording.name]]]
            except FileError as error:
                problems.append(error.problem)
    role_of = _role_guesser(recordings, [file for own in read.values() for file in own])
    return Results(
        {name: _merged(own, role_of) for name, own in read.items()},
        {name: files[match][0].path.absolute().parent.name for name, match in matches.items()},
        sorted(files.keys() - matches.values()),
        problems,
    )


def share_out(
    recording: Recording, annotation: Annotation, role: Role
) -> list[list[Interval] | None]:
    """Each utterance's intervals; None where the result has no such tier for its speaker.

    An interval goes to the utterance that it overlaps most. One that overlaps none lies where
    the reference says nothing, and is not scored.
    """
    utterances = recording.utterances
    tiers: dict[str | None, Tier] = {}
    for tier in annotation.tiers:
        if (sense := parse_tier_name(tier.name)).role == role and not tier.points:
            tiers.setdefault(sense.speaker, tier)
    if len(tiers) == 1 and len({utterance.speaker for utterance in utterances}) == 1:
        tiers = {None: next(iter(tiers.values()))}
    shares: list[list[Interval] | None] = [None] * len(utterances)
    for speaker, tier in tiers.items():
        served = [
            place
            for place, one in enumerate(utterances)
            if one.speaker == speaker or (speaker is None and one.speaker not in tiers)
        ]
        own = _by_overlap(tier.intervals, [utterances[place] for place in served], recording)
        for place, rows in zip(served, own, strict=True):
            shares[place] = rows
    return shares


def _by_overlap(
    rows: Sequence[Interval], utterances: list[Utterance], recording: Recording
) -> list[list[Interval]]:
    if all(one.start <= 0 and one.end >= recording.duration for one in utterances):
        return [list(rows) for _ in utterances]
    shares: list[list[Interval]] = [[] for _ in utterances]
    starts, ends = np.array([(one.start, one.end) for one in utterances]).T
    for row in rows:
        overlaps = np.minimum(ends, row.end) - np.maximum(starts, row.start)
        if overlaps[best := overlaps.argmax()] > 0:
            shares[best].append(row)
    return shares


def _is_txt(source: LabelFile) -> bool:
    return source.path.suffix.lower() == ".txt"


def _read(source: LabelFile, audio: AudioInfo) -> tuple[str, Annotation]:
    suffix = source.path.suffix.lower()
    if source.labels:
        return suffix, source.labels
    if _is_txt(source) and not audacity.is_label_track(text := read_text(source.path)):
        return suffix, Annotation((), 0.0, text=text)
    return suffix, read_labels(source.path, audio)


def _role_guesser(
    recordings: Sequence[Recording], files: list[tuple[str, Annotation]]
) -> Callable[[str, int], str]:
    """Most formats do not name their tiers. The labels of all such files together tell."""
    labels: dict[tuple[str, int], list[str]] = {}
    for suffix, annotation in files:
        if suffix not in _NAMED_TIERS:
            for level, tier in enumerate(annotation.tiers):
                labels.setdefault((suffix, level), []).extend(r.label for r in tier.intervals)
    utterances = [one for recording in recordings for one in recording.utterances if labels]
    phones = {fold(row.label) for one in utterances for row in one.phones}
    tokens = tokeniser()
    words = {word for one in utterances for word in tokens(one.text or "")}
    roles = {}
    for (suffix, level), found in labels.items():
        lead = sum((label in phones) - (label in words) for label in map(fold, found))
        has_words_above = suffix != ".ctm" and (suffix, level + 1) in labels  # HTK's levels
        is_phones = suffix == ".phn" or has_words_above or (lead > 0 and suffix != ".wrd")
        roles[suffix, level] = "phones" if is_phones else "words"
    return lambda suffix, level: roles[suffix, level]


def _merged(files: list[tuple[str, Annotation]], role_of: Callable[[str, int], str]) -> Annotation:
    tiers = [
        tier if suffix in _NAMED_TIERS else replace(tier, name=role_of(suffix, level))
        for suffix, annotation in files
        for level, tier in enumerate(annotation.tiers)
    ]
    return replace(files[0][1], tiers=tuple(tiers))
