"""Folders of audio with its labels beside it: the MFA, TIMIT and LibriSpeech layouts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.librispeech import TRANSCRIPT_LIST, read_transcript_list
from phonokern.corpus.near_names import NearNames
from phonokern.corpus.records import Corpus, Need, Recording, Utterance
from phonokern.corpus.sidecars import LABEL_SUFFIXES, LabelFile, attach_labels
from phonokern.corpus.tier_choice import TierChoice
from phonokern.corpus.walk import (
    Folder,
    composed_name,
    list_folder,
    speaker_names,
    walk,
)
from phonokern.formats.audio import VIDEO_SUFFIXES, audio_info
from phonokern.formats.labels import read_label_sets
from phonokern.formats.records import Annotation
from phonokern.formats.text import shown

# People keep the video, or the phone's own file, beside the audio that they made from it.
_ORIGINALS = (".m4a", ".aac", ".wma", ".amr", *VIDEO_SUFFIXES)
_NOT_A_TRANSCRIPT = re.compile(
    r"read.?me|licen[cs]e|copying|lexicon|dict?(ionary)?\b|\bnotes\b|info\b|speakers|oovs?|prompts"
)


def read_folder(root: Path, need: Need, choice: TierChoice) -> Corpus:
    """Read a folder of audio files with their labels beside them.

    Parameters
    ----------
    root : Path
        The folder, which is searched to any depth.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Corpus
        The recordings, with a problem for each unusable file and for labels that have no audio.
    """
    problems: list[Problem] = []
    folders = list(walk(root, problems))
    speakers = speaker_names({f.speaker_folder() for f in folders if f.audio}, root)
    lists = _SharedLabels(folders if need != "audio" else [], problems)
    recordings, left_out = [], []
    for folder in folders:
        speaker = speakers.get(folder.speaker_folder(), "")
        for stem, names in sorted(folder.audio.items()):
            path, *others = (folder.path / name for name in names)
            problems += [
                Problem(other, f"has the same name as {path.name}, which is used; rename one")
                for other in others
                if other.suffix.lower() not in _ORIGINALS
            ]
            name = folder.relative + path.stem
            try:
                recording = _unlabelled(path, name, speaker)
                sources = folder.label_files(stem) + lists.take(folder, stem)
                recordings.append(attach_labels(recording, sources, need, choice))
            except FileError as error:
                problems.append(error.problem)
                left_out.append(name)
    if need != "audio":
        problems += _orphans(folders, lists)
    return Corpus(root, tuple(recordings), problems=tuple(problems), left_out=tuple(left_out))


def read_single(path: Path, need: Need, choice: TierChoice) -> Corpus:
    """Read one audio file, with the labels beside it, as a corpus.

    Parameters
    ----------
    path : Path
        The audio file, whatever its suffix.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Corpus
        One recording, whose speaker is named after its folder.
    """
    if path.suffix.lower() in LABEL_SUFFIXES:
        raise FileError(path, "is not a corpus; give its audio file, or the folder")
    folder = list_folder(path.parent, path.name)
    recording = _unlabelled(path, path.stem, folder.speaker_folder().name or "speaker")
    lists = _SharedLabels([folder] if need != "audio" else [], [])
    stem = composed_name(path.stem)
    sources = folder.label_files(stem) + lists.take(folder, stem)
    return Corpus(path.parent, (attach_labels(recording, sources, need, choice),))


def _unlabelled(path: Path, name: str, speaker: str) -> Recording:
    seconds, rate, channels = audio_info(path)
    whole = Utterance(speaker, 0.0, seconds)
    return Recording(path, name, seconds, rate, (whole,), channels=channels)


class _SharedLabels:
    """Files that serve many recordings: LibriSpeech transcripts, CTM and master label files."""

    def __init__(self, folders: list[Folder], problems: list[Problem]) -> None:
        self._entries: dict[str, list[LabelFile]] = defaultdict(list)  # by path from the root
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._taken: set[str] = set()
        self._stem_uses = Counter(stem for folder in folders for stem in folder.audio)
        for folder in folders:
            for name in filter(self.is_list, folder.unmatched):
                try:
                    self._add(folder, folder.label_file(name))
                except FileError as error:
                    problems.append(error.problem)

    @staticmethod
    def is_list(name: str) -> bool:
        return name.lower().endswith((TRANSCRIPT_LIST, ".ctm", ".mlf"))

    def take(self, folder: Folder, stem: str) -> list[LabelFile]:
        """A recording's entries. They may omit its folders, if no other recording has its stem."""
        keys = self._by_stem.get(stem, []) if self._stem_uses[stem] == 1 else []
        keys = keys or [composed_name(folder.relative) + stem]
        self._taken.update(keys)
        return [source for key in keys for source in self._entries.get(key, ())]

    def left_over(self) -> list[tuple[str, LabelFile]]:
        return [
            (key, sources[0]) for key, sources in self._entries.items() if key not in self._taken
        ]

    def _add(self, folder: Folder, source: LabelFile) -> None:
        if folder.has_results and not folder.audio:  # an output folder inside the corpus
            return
        for name, labels, line in _list_entries(source.path):
            key = composed_name(folder.relative) + name
            if key not in self._entries:
                self._by_stem[key.rpartition("/")[2]].append(key)
            self._entries[key].append(source._replace(labels=labels, line=line))


def _list_entries(path: Path) -> Iterator[tuple[str, Annotation, int | None]]:
    if path.suffix.lower() == ".txt":
        return read_transcript_list(path)
    return ((name, labels, None) for name, labels in read_label_sets(path).items())


def _orphans(folders: list[Folder], lists: _SharedLabels) -> Iterator[Problem]:
    """Labels that found no audio, each with the name of a recording that found no labels."""
    unlabelled = NearNames(
        folder.relative + names[0]
        for folder in folders
        for stem, names in folder.audio.items()
        if stem not in folder.labels and not any(map(lists.is_list, folder.unmatched[:1]))
    )
    for folder in folders:
        if folder.has_results and not folder.audio:
            continue
        for name in folder.unmatched:
            is_text = name.lower().endswith(".txt")
            if lists.is_list(name) or (is_text and _NOT_A_TRANSCRIPT.search(name.lower())):
                continue
            near = unlabelled.nearest(folder.relative + name)
            # A text file is taken for a transcript only if its name nearly matches some
            # audio, or the folder holds other labels.
            if (near or folder.labels or not is_text) and not folder.label_file(name).is_result:
                advice = (
                    f"if it belongs to {near}, give them one name and folder"
                    if near
                    else "add it, or move this file away"
                )
                yield Problem(folder.path / name, f"has no audio of the same name; {advice}")
    for key, source in lists.left_over():
        cause = (
            f"there is no audio for {shown(key.rpartition('/')[2])}; add it, or remove the entry"
        )
        yield Problem(source.path, cause, source.line)
