"""A recording and the transcript and label files that lie beside it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from phonokern.core.errors import FileError
from phonokern.corpus.records import Need, Recording, Utterance
from phonokern.corpus.roles import NO_CHOICE, TierChoice, infer_role
from phonokern.corpus.utterances import add_times, cut_utterances, meets_need
from phonokern.formats import audacity, timit
from phonokern.formats.labels import format_by_content, read_labels
from phonokern.formats.records import Annotation, AudioInfo, Tier
from phonokern.formats.text import decode_text, read_bytes
from phonokern.formats.tiers import parse_tier_name

# Where two files give the same thing, the earlier suffix wins.
LABEL_SUFFIXES = (".textgrid", ".eaf", ".phn", ".wrd", ".lab", ".txt", ".rec", ".ctm", ".mlf")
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
        A copy with its utterances and annotation filled in.
    """
    own = [source for source in sources if not source.is_result]
    found = _from_sources(recording, own, need, choice)
    if len(own) < len(sources) and not any(meets_need(one, need) for one in found.utterances):
        return _from_results(recording, sources, need, choice)
    if need == "text" and own and not any(meets_need(one, need) for one in found.utterances):
        raise FileError(own[0].path, "the transcript is empty; type the words that are said")
    return found


def _from_results(
    recording: Recording, sources: Sequence[LabelFile], need: Need, choice: TierChoice
) -> Recording:
    found = _from_sources(recording, sources, need, choice)
    if found.annotation:
        user_tiers = (
            t
            for t in found.annotation.tiers
            if t.name != "check" and parse_tier_name(t.name).role not in ("words", "phones")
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
    timed = (".textgrid", ".eaf", ".phn", ".wrd")
    own = [s for s in sources if s.path.suffix.lower() in timed and not s.is_result]
    if (merged := _merged(_read_all(recording, own), recording, None)) is None:
        return recording
    annotation, path = merged
    utterances = add_times(
        recording.utterances, choice.apply(annotation.tiers), recording.duration, need, path
    )
    return replace(recording, utterances=utterances, annotation=annotation)


def _from_sources(
    recording: Recording, sources: Sequence[LabelFile], need: Need, choice: TierChoice
) -> Recording:
    files = _read_all(recording, sources)
    whole: Utterance = recording.utterances[0]
    for source, labels in files:
        if labels.text:
            whole = replace(whole, text=labels.text, source=source.path, line=source.line)
            break
    if (merged := _merged(files, recording, whole.text)) is None:
        return replace(recording, utterances=(whole,))
    annotation, path = merged
    utterances, speaker_tiers = cut_utterances(choice.apply(annotation.tiers), whole, need, path)
    return replace(
        recording, utterances=utterances, annotation=annotation, speaker_tiers=speaker_tiers
    )


def _read_all(
    recording: Recording, sources: Sequence[LabelFile]
) -> list[tuple[LabelFile, Annotation]]:
    audio = AudioInfo(recording.duration, recording.rate, 1)
    ranked = sorted(sources, key=lambda source: _RANKS.get(source.path.suffix.lower(), 0))
    return [(source, source.labels or read_sidecar(source.path, audio)) for source in ranked]


def _merged(
    files: list[tuple[LabelFile, Annotation]], recording: Recording, text: str | None
) -> tuple[Annotation, Path] | None:
    """The tiers of all the files, and the first file that has any."""
    tiers: list[Tier] = []
    for source, labels in files:
        earlier = {tier.name for tier in tiers if tier.intervals}
        named = named_tiers(labels.tiers, source.path, text, recording.path.stem)
        tiers += [tier for tier in named if tier.name not in earlier]
    if not tiers:
        return None
    source, labels = next(file for file in files if file[1].tiers)
    return Annotation(tuple(tiers), labels.end, labels.start), source.path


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
    if format_by_content(data) or audacity.is_label_track(text):
        return read_labels(path)
    if text.startswith("{\\rtf"):
        raise FileError(path, "is rich text (RTF); save it as plain text")
    return Annotation((), 0.0, text=timit.sentence_text(text, audio).strip())


def named_tiers(tiers: Sequence[Tier], path: Path, text: str | None, recording: str) -> list[Tier]:
    """Name the tiers of a format that has no tier names.

    The role comes from HTK's order of levels, the file's suffix, an ending such as `_phones`, or
    else `infer_role`.

    Parameters
    ----------
    tiers : sequence of Tier
        The file's tiers. Those of a format with names are returned as they are.
    path : Path
        The label file.
    text : str or None
        The recording's transcript.
    recording : str
        The stem of the audio file, which with a CTM channel names that channel's speaker.

    Returns
    -------
    list of Tier
        The tiers, with names that `parse_tier_name` understands.
    """
    suffix = path.suffix.lower()
    if suffix != ".ctm" and all(tier.name is not None for tier in tiers):
        return list(tiers)
    if len(tiers) > 1 and suffix != ".ctm":  # HTK's levels go from the smallest units upwards
        names = ["phones", *["syllables"] * (len(tiers) - 2), "words"]
        return [replace(tier, name=name) for tier, name in zip(tiers, names, strict=True)]
    last_word = path.stem.replace("_", ".").replace("-", ".").rpartition(".")[2]
    stated = parse_tier_name(suffix[1:]).role if suffix in (".phn", ".wrd") else None
    if (
        not stated
        and path.stem != recording
        and parse_tier_name(last_word).role in ("phones", "words")
    ):
        stated = parse_tier_name(last_word).role
    named = []
    for tier in tiers:
        channel = f"{recording} {tier.name} - " if tier.name else ""
        named.append(replace(tier, name=channel + (stated or infer_role(tier, text))))
    return named
