"""Folders of audio with its labels beside it: the MFA, TIMIT and LibriSpeech layouts."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.output import LEDGER_NAME, written_stamp
from phonokern.corpus.near_names import NearNames
from phonokern.corpus.records import Corpus, Need, Recording, Utterance
from phonokern.corpus.sidecars import LABEL_SUFFIXES, Source, labelled
from phonokern.formats.audio import AUDIO_SUFFIXES, audio_info
from phonokern.formats.labels import read_label_sets
from phonokern.formats.records import Annotation
from phonokern.formats.text import filled_lines, read_text, shown, unreadable

# Listed so that they are refused with advice, rather than passed over in silence.
_UNDECODABLE = (".m4a", ".aac", ".wma", ".amr", ".3gp", ".webm", ".mp4", ".mov")
_RANK = {suffix: rank for rank, suffix in enumerate(AUDIO_SUFFIXES + _UNDECODABLE)}
_NOT_THE_USERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")
_QUALIFIER = re.compile(r"[._-](phones?|words?|labels?|wav|flac|mp3|txt)\Z")  # x_phones.txt
_PAPERWORK = re.compile(r"read.?me|licen[cs]e|copying|lexicon|dic|note|info|speakers|oov|prompts")


@dataclass
class _Folder:
    """The files of one folder that matter, with labels matched to audio by name."""

    path: Path
    relative: str  # "" for the root, else ending in /
    audio: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    labels: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unmatched: list[str] = field(default_factory=list)
    has_results: bool = False

    def source(self, name: str) -> Source:
        path = self.path / name
        return Source(path, self.has_results and bool(written_stamp(path)))

    def speaker_folder(self) -> Path:
        place = Path(os.path.abspath(self.path))  # noqa: PTH100  (links keep the user's names)
        is_chapter = any(name.endswith(f"-{place.name}.trans.txt") for name in self.unmatched)
        return place.parent if is_chapter else place


def read_folder(root: Path, need: Need) -> Corpus:
    problems: list[Problem] = []
    folders = list(_walk(root, problems))
    speakers = speaker_names({f.speaker_folder() for f in folders if f.audio}, root)
    lists = _Lists(folders if need != "audio" else [], problems)
    recordings = []
    for folder in folders:
        speaker = speakers.get(folder.speaker_folder(), "")
        for stem, names in sorted(folder.audio.items()):
            path, *others = (folder.path / name for name in names)
            problems += [
                Problem(other, f"has the same name as {path.name}, which is used; rename one")
                for other in others
                if other.suffix.lower() not in _UNDECODABLE  # ELAN users keep the video there
            ]
            try:
                recording = _unlabelled(path, folder.relative + path.stem, speaker)
                recordings.append(_with_labels(recording, folder, stem, lists, need))
            except FileError as error:
                problems.append(error.problem)
    if need != "audio":
        problems += _orphans(folders, lists)
    return Corpus(root, tuple(recordings), problems=tuple(problems))


def read_single(path: Path, need: Need) -> Corpus:
    """One audio file, whatever its suffix, with the labels beside it."""
    if path.suffix.lower() in LABEL_SUFFIXES:
        raise FileError(path, "is not a corpus; give its audio file, or the folder")
    folder = _sort_files(path.parent, "", [*os.listdir(path.parent)], path.name)  # noqa: PTH208
    recording = _unlabelled(path, path.stem, folder.speaker_folder().name or "speaker")
    lists = _Lists([folder] if need != "audio" else [], [])
    return Corpus(path.parent, (_with_labels(recording, folder, _key(path.stem), lists, need),))


def speaker_names(folders: set[Path], root: Path) -> dict[Path, str]:
    """A speaker is called after their folder, or by its path where folders share a name."""
    uses = Counter(_key(folder.name) for folder in folders)
    return {
        folder: _key(
            folder.name or "speaker"
            if uses[_key(folder.name)] == 1
            else Path(os.path.relpath(folder, root)).as_posix()
        )
        for folder in folders
    }


def _unlabelled(path: Path, name: str, speaker: str) -> Recording:
    seconds, rate, _ = audio_info(path)
    return Recording(path, name, seconds, rate, (Utterance(speaker, 0.0, seconds),))


def _with_labels(
    recording: Recording, folder: _Folder, stem: str, lists: "_Lists", need: Need
) -> Recording:
    if need == "audio":
        return recording
    sources = [folder.source(name) for name in folder.labels.get(stem, ())]
    return labelled(recording, sources + lists.take(folder, stem), need)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _walk(root: Path, problems: list[Problem]) -> Iterator[_Folder]:
    """Links are followed, except one that leads back to a folder above it."""
    pending = [(root, "", frozenset[str]())]
    while pending:
        path, relative, above = pending.pop()
        if (real := os.path.realpath(path)) in above:
            continue
        try:
            with os.scandir(path) as entries:
                listed = [(entry.name, _is_folder(entry)) for entry in entries]
        except OSError as error:
            problems.append(unreadable(path, error).problem)
            continue
        yield _sort_files(path, relative, [name for name, is_folder in listed if not is_folder])
        pending += [
            (path / name, f"{relative}{name}/", above | {real})
            for name, is_folder in sorted(listed, reverse=True)
            if is_folder and name[0] != "." and name not in _NOT_THE_USERS
        ]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def _sort_files(path: Path, relative: str, names: list[str], audio: str | None = None) -> _Folder:
    folder = _Folder(path, relative, has_results=LEDGER_NAME in names)
    visible = [(*os.path.splitext(n), n) for n in sorted(names) if n[0] != "." or n == audio]  # noqa: PTH122
    for stem, suffix, name in sorted(visible, key=lambda file: _RANK.get(file[1].lower(), 0)):
        if suffix.lower() in _RANK or name == audio:
            folder.audio[_key(stem)].append(name)
    caseless = {stem.lower(): stem for stem in folder.audio}
    for stem, suffix, name in visible:
        if suffix.lower() not in LABEL_SUFFIXES:
            continue
        key = _key(stem)
        owner = key if key in folder.audio else caseless.get(key.lower())
        if owner := owner or caseless.get(_QUALIFIER.sub("", key.lower())):
            folder.labels[owner].append(name)
        else:
            folder.unmatched.append(name)
    return folder


class _Lists:
    """Files that serve many recordings: LibriSpeech transcripts, CTM and master label files."""

    def __init__(self, folders: list[_Folder], problems: list[Problem]) -> None:
        self._entries: dict[str, list[Source]] = defaultdict(list)  # by path from the root
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._taken: set[str] = set()
        self._stem_uses = Counter(stem for folder in folders for stem in folder.audio)
        for folder in folders:
            for name in filter(self.is_list, folder.unmatched):
                try:
                    self._add(folder, folder.source(name))
                except FileError as error:
                    problems.append(error.problem)

    @staticmethod
    def is_list(name: str) -> bool:
        return name.lower().endswith((".trans.txt", ".ctm", ".mlf"))

    def take(self, folder: _Folder, stem: str) -> list[Source]:
        """A list may leave out the folders of a recording whose name no other has."""
        keys = self._by_stem.get(stem, []) if self._stem_uses[stem] == 1 else []
        keys = keys or [_key(folder.relative) + stem]
        self._taken.update(keys)
        return [source for key in keys for source in self._entries.get(key, ())]

    def left_over(self) -> list[tuple[str, Source]]:
        return [
            (key, sources[0]) for key, sources in self._entries.items() if key not in self._taken
        ]

    def _add(self, folder: _Folder, source: Source) -> None:
        if folder.has_results and not folder.audio:  # an output folder inside the corpus
            return
        if source.path.suffix.lower() == ".txt":
            rows = (
                (number, *line.split(None, 1), "")
                for number, line in filled_lines(read_text(source.path))
            )
            entries = [(row[1], Annotation((), 0.0, text=row[2]), row[0]) for row in rows]
        else:
            entries = [(name, labels, 0) for name, labels in read_label_sets(source.path).items()]
        for name, labels, line in entries:
            key = _key(folder.relative) + name
            if key not in self._entries:
                self._by_stem[key.rpartition("/")[2]].append(key)
            self._entries[key].append(source._replace(labels=labels, line=line or None))


def _orphans(folders: list[_Folder], lists: _Lists) -> Iterator[Problem]:
    """Labels that found no audio, each with the name of a recording that found no labels."""
    spare = NearNames(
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
            if lists.is_list(name) or (is_text and _PAPERWORK.search(name.lower())):
                continue
            near = spare.nearest(folder.relative + name)
            # A text file is taken for a transcript only where there is a sign that it is one.
            if (near or folder.labels or not is_text) and not folder.source(name).is_result:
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
