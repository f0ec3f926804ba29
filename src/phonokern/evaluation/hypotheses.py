"""Reading a system's hypotheses, and splitting them among a recording's utterances."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.drafts import DRAFT_ANNOTATOR
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.sidecars import LabelFile
from phonokern.corpus.words import fold
from phonokern.evaluation.label_files import match_names
from phonokern.evaluation.result_files import chosen_files, is_result
from phonokern.evaluation.tokens import WordSplitter
from phonokern.formats import audacity
from phonokern.formats.label_sets import LabelSets, as_label_sets
from phonokern.formats.labels import read_labels
from phonokern.formats.records import Annotation, AudioInfo, Interval, Tier
from phonokern.formats.text import read_text
from phonokern.formats.tiers import ANNOTATOR, TIMED_ROLES, Role, parse_tier_name

_NAMED_TIERS = (".textgrid", ".eaf")


class Hypotheses(NamedTuple):
    """A system's output files, matched to the reference's recordings.

    Attributes
    ----------
    annotations : dict[str, Annotation]
        Each hypothesis, by the reference's name for the recording.
    paths : dict[str, Path]
        The file that held each hypothesis, by the same key.
    unmatched : list of str
        The names of hypotheses for recordings that the reference does not have.
    problems : list of Problem
        The files that could not be read.
    notes : list of str
        Sentences on the files and tiers that were passed over.
    """

    annotations: dict[str, Annotation]
    paths: dict[str, Path]
    unmatched: list[str]
    problems: list[Problem]
    notes: list[str]


def read_hypotheses(out: Path, recordings: Sequence[Recording]) -> Hypotheses:
    """Read a system's label files, and match them to recordings by name.

    Parameters
    ----------
    out : Path
        A folder of label files, or one such file.
    recordings : sequence of Recording
        The reference's recordings.

    Returns
    -------
    Hypotheses
        What was read, and what could not be used.
    """
    problems: list[Problem] = []
    files, notes = chosen_files(out, recordings, problems)
    matches = match_names((recording.name for recording in recordings), files)
    read: dict[str, list[tuple[str, Annotation]]] = {}
    for recording in recordings:
        if recording.name in matches:
            audio = AudioInfo(recording.duration, recording.rate, 1)
            try:
                read[recording.name] = [_read(s, audio) for s in files[matches[recording.name]]]
            except FileError as error:
                problems.append(error.problem)
    annotations = _with_roles(read, recordings)
    ours = {name: annotations[name] for name in read if is_result(files[matches[name]][0].path)}
    if role := _copied_role(ours, recordings):
        notes.append(f"The results' {role} tier is a copy of the reference's, and is not scored.")
        for name, one in ours.items():
            kept = (tier for tier in one.tiers if parse_tier_name(tier.name).role != role)
            annotations[name] = replace(one, tiers=tuple(kept))
    return Hypotheses(
        annotations,
        {name: files[match][0].path for name, match in matches.items()},
        sorted(files.keys() - matches.values()),
        problems,
        notes,
    )


def match_hypotheses(given: LabelSets, recordings: Sequence[Recording]) -> Hypotheses:
    """Match results in memory to recordings by name.

    Parameters
    ----------
    given : Annotation, dict or result
        As for `as_label_sets`. A single result and a single recording go together.
    recordings : sequence of Recording
        The reference's recordings.

    Returns
    -------
    Hypotheses
        With no paths.
    """
    sets = as_label_sets(given)
    matches = match_names((recording.name for recording in recordings), sets)
    if len(sets) == len(recordings) == 1:
        matches = {recordings[0].name: next(iter(sets))}
    read = {
        name: [(_NAMED_TIERS[0] if all(t.name for t in sets[own].tiers) else ".lab", sets[own])]
        for name, own in matches.items()
    }
    annotations = _with_roles(read, recordings)
    return Hypotheses(annotations, {}, sorted(sets.keys() - matches.values()), [], [])


def split_by_utterance(
    recording: Recording, annotation: Annotation, role: Role
) -> list[list[Interval] | None]:
    """Split one recording's hypothesis among the reference's utterances.

    An interval goes to the utterance that it overlaps most. One that overlaps none lies where the
    reference says nothing, and is not scored.

    Parameters
    ----------
    recording : Recording
        The reference's recording.
    annotation : Annotation
        The hypothesis for the whole recording.
    role : {"words", "phones"}
        The kind of tier to split.

    Returns
    -------
    list[list[Interval] or None]
        Each utterance's intervals; None where the hypothesis has no such tier for its speaker.
    """
    utterances = recording.utterances
    tiers: dict[str | None, Tier] = {}
    # An ELAN result holds the user's own tiers too, under their own names.
    ours = [tier for tier in annotation.tiers if tier.annotator in (ANNOTATOR, DRAFT_ANNOTATOR)]
    for tier in ours or annotation.tiers:
        if (parsed := parse_tier_name(tier.name)).role == role and not tier.points:
            tiers.setdefault(parsed.speaker, tier)
    speakers = [recording.local_name(utterance.speaker) for utterance in utterances]
    first, *others = set(speakers)
    if tiers and not others and tiers.keys().isdisjoint([None, first]):  # parted only in the result
        every = sorted((row for t in tiers.values() for row in t.intervals), key=lambda r: r[:2])
        tiers = {None: Tier(role, tuple(every))}
    by_utterance: list[list[Interval] | None] = [None] * len(utterances)
    for speaker, tier in tiers.items():
        covered = [
            place
            for place, name in enumerate(speakers)
            if name == speaker or (speaker is None and name not in tiers)
        ]
        own = _by_overlap(tier.intervals, [utterances[place] for place in covered], recording)
        for place, rows in zip(covered, own, strict=True):
            by_utterance[place] = rows
    return by_utterance


def _by_overlap(
    rows: Sequence[Interval], utterances: list[Utterance], recording: Recording
) -> list[list[Interval]]:
    if all(one.start <= 0 and one.end >= recording.duration for one in utterances):
        return [list(rows) for _ in utterances]
    by_utterance: list[list[Interval]] = [[] for _ in utterances]
    places = sorted(range(len(utterances)), key=lambda place: utterances[place].start)
    starts = [utterances[place].start for place in places]
    latest_ends = list(accumulate((utterances[place].end for place in places), max))
    for row in rows:
        best, most = 0, 0.0
        for place in places[bisect_right(latest_ends, row.start) : bisect_left(starts, row.end)]:
            one = utterances[place]
            if (overlap := min(one.end, row.end) - max(one.start, row.start)) > most:
                best, most = place, overlap
        if most:
            by_utterance[best].append(row)
    return by_utterance


def _copied_role(results: dict[str, Annotation], recordings: Sequence[Recording]) -> str | None:
    """Our results hand on the user's tiers, such as the phones beside recognised words."""
    is_copy: dict[str, bool] = {}
    for recording in recordings:
        given = recording.tiers
        for tier in results[recording.name].tiers if recording.name in results else ():
            if (role := parse_tier_name(tier.name).role) in TIMED_ROLES and tier.intervals:
                same = any(tier.intervals == other.intervals for other in given)
                is_copy[role] = is_copy.get(role, True) and same
    copies = [role for role, same in is_copy.items() if same]
    return copies[0] if len(copies) == 1 < len(is_copy) else None


def _read(source: LabelFile, audio: AudioInfo) -> tuple[str, Annotation]:
    suffix = source.path.suffix.lower()
    if source.labels:
        return suffix, source.labels
    if suffix == ".txt" and not audacity.is_label_track(text := read_text(source.path)):
        return suffix, Annotation((), 0.0, text=text)
    return suffix, read_labels(source.path, audio)


def _with_roles(
    read: dict[str, list[tuple[str, Annotation]]], recordings: Sequence[Recording]
) -> dict[str, Annotation]:
    """Join each recording's files, which come with their suffixes, and name the unnamed tiers."""
    roles = _infer_roles(recordings, [file for own in read.values() for file in own])
    annotations = {}
    for name, files in read.items():
        tiers = tuple(
            tier if suffix in _NAMED_TIERS else replace(tier, name=roles[suffix, level])
            for suffix, annotation in files
            for level, tier in enumerate(annotation.tiers)
        )
        annotations[name] = replace(files[0][1], tiers=tiers)
    return annotations


def _infer_roles(
    recordings: Sequence[Recording], files: list[tuple[str, Annotation]]
) -> dict[tuple[str, int], str]:
    """Infer whether each unnamed tier holds words or phones, by suffix and level.

    The labels of all such files are pooled, and compared with the reference's words and phones.
    """
    labels: dict[tuple[str, int], list[str]] = {}
    for suffix, annotation in files:
        if suffix not in _NAMED_TIERS:
            for level, tier in enumerate(annotation.tiers):
                labels.setdefault((suffix, level), []).extend(r.label for r in tier.intervals)
    utterances = [one for recording in recordings for one in recording.utterances if labels]
    phones = {fold(row.label) for one in utterances for row in one.phones}
    tokens = WordSplitter()
    words = {word for one in utterances for word in tokens(one.text or "")}
    roles = {}
    for (suffix, level), file_labels in labels.items():
        phone_majority = sum(
            (label in phones) - (label in words) for label in map(fold, file_labels)
        )
        has_words_above = suffix != ".ctm" and (suffix, level + 1) in labels  # HTK's levels
        is_phones = suffix == ".phn" or has_words_above or (phone_majority > 0 and suffix != ".wrd")
        roles[suffix, level] = "phones" if is_phones else "words"
    return roles
