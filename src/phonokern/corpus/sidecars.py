"""A recording and the transcript and label files that lie beside it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.corrections import CHECK_TIER, times_of
from phonokern.corpus.drafts import is_unedited, unedited_cause, without_drafts
from phonokern.corpus.records import Need, Recording
from phonokern.corpus.roles import read_tiers, with_role
from phonokern.corpus.speaker_channels import channels_differ
from phonokern.corpus.speaker_labels import without_names
from phonokern.corpus.tier_choice import NO_CHOICE, TierChoice
from phonokern.corpus.tier_content import are_words_of, share_of_phrases, spoken
from phonokern.corpus.tier_names import named_tiers
from phonokern.corpus.utterances import add_times, cut_utterances, meets_need
from phonokern.corpus.words import fold
from phonokern.formats import audacity, timit
from phonokern.formats.labels import format_by_content, read_labels
from phonokern.formats.records import Annotation, AudioInfo, Tier
from phonokern.formats.text import decode_text, read_bytes, shown
from phonokern.formats.tiers import TIMED_ROLES, parse_tier_name, tier_meaning
from phonokern.formats.turn_table import is_turn_table
from phonokern.formats.watermark import own_times

# Where two files give the same thing, the earlier suffix wins.
LABEL_SUFFIXES = (".textgrid", ".eaf", ".phn", ".wrd", ".lab", ".txt", ".rec", ".ctm", ".mlf")
EDITED_SUFFIXES = (".textgrid", ".eaf")  # the files that people correct by hand
_SHORTEST_USUAL_TURN = 0.35  # seconds
_RANKS = {suffix: rank for rank, suffix in enumerate(LABEL_SUFFIXES)}


class LabelFile(NamedTuple):
    """A transcript or label file that belongs to a recording.

    Attributes
    ----------
    path : Path
        The file.
    is_result : bool
        Whether phonokern wrote it and nobody has corrected it since.
    labels : Annotation or None
        This recording's part of a file that covers many; None if the file is still to be read.
    line : int or None
        The line of that part, if known.
    """

    path: Path
    is_result: bool = False
    labels: Annotation | None = None
    line: int | None = None


def attach_labels(
    recording: Recording, sources: Sequence[LabelFile], need: Need, choice: TierChoice = NO_CHOICE
) -> Recording:
    """Give a recording the utterances, transcript and times that its label files hold.

    Parameters
    ----------
    recording : Recording
        A recording with one unlabelled utterance that spans it.
    sources : sequence of LabelFile
        Its label files. Uncorrected results of ours are used only if the user's own do not meet the
        need.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Recording
        A copy with its utterances and annotation filled in. If only audio is needed, the utterances
        have speakers and times, and no labels.
    """
    own = [source for source in sources if not source.is_result]
    if need == "audio":
        return _with_turns(recording, own, choice)
    found = _from_sources(recording, own, need, choice)
    if len(own) < len(sources) and not any(meets_need(one, need) for one in found.utterances):
        return _from_results(recording, sources, need, choice)
    if need == "text" and own and not any(meets_need(one, need) for one in found.utterances):
        tiers = found.tiers
        if unused := ", ".join(tier.name or "" for tier in tiers if tier.intervals):
            cause = (
                f"no tier was taken for the transcript; name it with --tier (there are {unused})"
            )
            raise FileError(found.label_file or own[0].path, cause)
        raise FileError(own[0].path, "the transcript is empty; type the words that are said")
    return found


def _with_turns(recording: Recording, own: Sequence[LabelFile], choice: TierChoice) -> Recording:
    """Only tiers that say who speaks when are used, so that a reference cannot guide a result."""
    try:
        found = _from_sources(recording, own, "audio", choice)
    except FileError as error:
        return _with_unread_tiers(recording, error, choice)
    if found.annotation is None:
        return recording
    turns = with_role(found.annotation.tiers, "utterances")
    tiers = [tier for own in turns.values() for tier in own]
    to_fill = any(tier.blanks and tier.linguistic_type is not None for tier in tiers)
    # A tier that marks a few vowels has a name of its own too.
    are_turns = any(map(share_of_phrases, tiers)) or (
        median(one.end - one.start for one in found.utterances) >= _SHORTEST_USUAL_TURN
    )
    are_named = len(found.speakers) > 1 or any(turns)
    if (are_named and are_turns) or to_fill or (tiers and choice != NO_CHOICE):
        return found
    is_kept = found.annotation.document or choice != NO_CHOICE
    return replace(recording, annotation=found.annotation if is_kept else None)


def _with_unread_tiers(recording: Recording, error: FileError, choice: TierChoice) -> Recording:
    """A task that needs only audio goes on without a label file that it cannot read."""
    if choice != NO_CHOICE:
        raise error
    if error.problem.path.suffix.lower() not in EDITED_SUFFIXES:
        return recording
    warning = replace(error.problem, cause=f"its tiers are not used: {error.problem.cause}")
    return replace(recording, warnings=(*recording.warnings, warning))


def _from_results(
    recording: Recording, sources: Sequence[LabelFile], need: Need, choice: TierChoice
) -> Recording:
    found = _from_sources(recording, sources, need, choice)
    if found.annotation:
        user_tiers = (
            t
            for t in found.annotation.tiers
            if t.name != CHECK_TIER and tier_meaning(t).role not in TIMED_ROLES
        )
        found = replace(found, annotation=replace(found.annotation, tiers=tuple(user_tiers)))
    if need == "phone_times":
        return found
    # Training on our own uncorrected times would reinforce their errors.
    return replace(
        found, utterances=tuple(replace(u, phones=(), words=()) for u in found.utterances)
    )


def attach_phone_times(
    recording: Recording, sources: Sequence[LabelFile], need: Need, choice: TierChoice
) -> Recording:
    """Add phone and word times to a recording whose utterances come from a list.

    Parameters
    ----------
    recording : Recording
        The recording.
    sources : sequence of LabelFile
        The label files beside it. Only the user's TextGrid, ELAN and TIMIT files are read.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Recording
        The recording with those times and tiers.
    """
    timed = (".eaf",) if need == "audio" else (".textgrid", ".eaf", ".phn", ".wrd")
    own = [s for s in sources if s.path.suffix.lower() in timed and not s.is_result]
    try:
        found = _annotated(recording, _read_all(recording, own), None, need, choice)
    except FileError as error:
        if need != "audio":
            raise
        return _with_unread_tiers(recording, error, choice)
    if not (found.annotation and found.label_file) or need == "audio":
        return found
    tiers, path = found.annotation.tiers, found.label_file
    return replace(found, utterances=add_times(found.utterances, tiers, found.duration, need, path))


def _from_sources(
    recording: Recording, sources: Sequence[LabelFile], need: Need, choice: TierChoice
) -> Recording:
    files = _read_all(recording, sources)
    whole = recording.utterances[0]
    texts = [(source, labels.text) for source, labels in files if labels.text]
    for source, text in texts[:1]:
        whole = replace(whole, text=text, source=source.path, line=source.line)
        unused = [
            Problem(other.path, f"is not used, as {source.path.name} gives other words", other.line)
            for other, own in texts[1:]
            if need == "text" and not are_words_of(own.split(), text)
        ]
        recording = replace(recording, warnings=(*recording.warnings, *unused))
    found = _annotated(replace(recording, utterances=(whole,)), files, whole.text, need, choice)
    if not (found.annotation and found.label_file):
        return found
    cut = cut_utterances(found, found.annotation.tiers, need, found.label_file)
    if need == "text" and whole.source and _parted_words_differ(cut, whole.text or ""):
        cause = f"is not used, as the speakers' tiers in {found.label_file.name} give other words"
        warning = Problem(whole.source, f"{cause}; correct the words there", whole.line)
        return replace(cut, warnings=(*cut.warnings, warning))
    return cut


def _parted_words_differ(recording: Recording, text: str) -> bool:
    """Several speakers' words tiers replace a transcript, so a later change to it has no effect."""

    def letters(words: str) -> str:
        return "".join(filter(str.isalnum, fold(words)))

    if len(recording.speakers) < 2:
        return False
    rows = sorted(row[:3] for one in recording.utterances for row in spoken(one.words))
    return bool(rows) and letters(" ".join(row[2] for row in rows)) != letters(without_names(text))


def _read_all(
    recording: Recording, sources: Sequence[LabelFile]
) -> list[tuple[LabelFile, Annotation]]:
    audio = AudioInfo(recording.duration, recording.rate, 1)
    ranked = sorted(sources, key=lambda source: _RANKS.get(source.path.suffix.lower(), 0))
    return [(source, source.labels or read_sidecar(source.path, audio)) for source in ranked]


def _annotated(
    recording: Recording,
    files: list[tuple[LabelFile, Annotation]],
    text: str | None,
    need: Need,
    choice: TierChoice,
) -> Recording:
    """The recording with the tiers of all its files, each of them read for its role."""
    recording, files = _without_drafts(recording, files, text, need)
    named = [
        (source, named_tiers(labels.tiers, source.path, text, recording.path.stem))
        for source, labels in files
    ]
    tiers, unused = _merged([(source.path, own) for source, own in named if own])
    if not tiers:
        return recording
    source, labels = next(file for file in files if file[1].tiers)
    wanted = [name for name, role in choice.roles.items() if role is None]
    if wanted and all(choice.roles[name] == "notes" for name in choice.matches(tiers)):
        present = ", ".join(tier.name or "" for tier in tiers)
        raise FileError(
            source.path, f"has no tier {' or '.join(map(shown, wanted))}; it has {present}"
        )
    read = read_tiers(tiers, text, need, choice, partial(channels_differ, recording))
    doubts = (
        Problem(
            source.path,
            f"the tier {shown(tier.name or '')} is not used, as {tier.reading.reason}; "
            "if it holds speech, name it with --tier",
        )
        for tier in read
        if tier.reading and tier.reading.doubtful
    )
    document = next((own.document for _, own in files if own.document), None)
    return replace(
        recording,
        annotation=Annotation(read, labels.end, labels.start, document=document),
        label_file=source.path,
        warnings=(*recording.warnings, *unused, *doubts),
    )


def _merged(files: list[tuple[Path, list[Tier]]]) -> tuple[list[Tier], list[Problem]]:
    """Of two tiers with one name the earlier is kept, unless it is a result's copy of the other.

    A copy lacks what ELAN knows of a tier, such as its speaker, and any later change to it.
    """
    kept: list[tuple[Path, Tier]] = []
    unused = []
    for path, tiers in files:
        earlier = {tier.name: (first, tier) for first, tier in kept if tier.intervals}
        has_copies = bool(earlier) and _has_our_times([tier for _, tier in earlier.values()])
        for tier in tiers:
            if tier.name not in earlier:
                kept.append((path, tier))
            elif tier.intervals:
                used, other = earlier[tier.name], (path, tier)
                if has_copies and not _is_timed(tier):
                    kept = [(p, t) for p, t in kept if p == path or t.name != tier.name] + [other]
                    used, other = other, used
                # TIMIT's files and their like are a reference, which a TextGrid is meant to hide.
                if other[0].suffix.lower() in EDITED_SUFFIXES and _differ(used[1], other[1]):
                    cause = f"differs from that in {used[0].name}, and so is not used"
                    unused.append(Problem(other[0], f"the tier {shown(tier.name or '')} {cause}"))
    return [tier for _, tier in kept], unused


def _is_timed(tier: Tier) -> bool:
    return parse_tier_name(tier.name).role in TIMED_ROLES


def _has_our_times(tiers: list[Tier]) -> bool:
    return bool(own_times(times_of([row for t in filter(_is_timed, tiers) for row in t.intervals])))


def _differ(one: Tier, other: Tier) -> bool:
    """By more than ELAN's rounding to milliseconds, or the spaces in a label."""
    return len(one.intervals) != len(other.intervals) or any(
        a.label.split() != b.label.split() or max(abs(a.start - b.start), abs(a.end - b.end)) > 1e-3
        for a, b in zip(one.intervals, other.intervals, strict=True)
    )


def _without_drafts(
    recording: Recording, files: list[tuple[LabelFile, Annotation]], text: str | None, need: Need
) -> tuple[Recording, list[tuple[LabelFile, Annotation]]]:
    """Unedited drafts are no transcript. A task that wants one is told of them."""
    kept = [(source, without_drafts(labels)) for source, labels in files]
    for (source, labels), (_, left) in zip(files, kept, strict=True):
        rows = (row for tier in labels.tiers for row in tier.intervals)
        if (
            need != "audio"
            and left is not labels
            and (n := sum(is_unedited(r.label) for r in rows))
        ):
            if not (text or any(tier.intervals for _, own in kept for tier in own.tiers)):
                raise FileError(source.path, unedited_cause(n))
            warning = Problem(source.path, unedited_cause(n))
            recording = replace(recording, warnings=(*recording.warnings, warning))
    return recording, kept


def read_sidecar(path: Path, audio: AudioInfo) -> Annotation:
    """Read a label file or plain transcript that lies beside a recording.

    Parameters
    ----------
    path : Path
        The file. A .txt file is told by its content to be labels or a transcript.
    audio : AudioInfo
        The header of the recording, for formats that count in samples.

    Returns
    -------
    Annotation
        Its tiers, or only `text` for a transcript.
    """
    if path.suffix.lower() != ".txt":
        return read_labels(path, audio)
    data = read_bytes(path)
    text = decode_text(data, path)
    if format_by_content(data) or is_turn_table(text) or audacity.is_label_track(text):
        return read_labels(path)
    if text.startswith("{\\rtf"):
        raise FileError(path, "is rich text (RTF); save it as plain text")
    return Annotation((), 0.0, text=timit.sentence_text(text, audio).strip())
