"""The files under a folder, with labels matched to audio by name."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.output import LEDGER_NAME, written_stamp
from phonokern.corpus.librispeech import TRANSCRIPT_LIST
from phonokern.corpus.sidecars import LABEL_SUFFIXES, LabelFile
from phonokern.formats.audio import AUDIO_SUFFIXES, audio_info
from phonokern.formats.records import AudioInfo
from phonokern.formats.text import unreadable

# Listed so that they are refused with advice, rather than passed over in silence.
UNDECODABLE = (".m4a", ".aac", ".wma", ".amr", ".3gp", ".webm", ".mp4", ".mov")
_RANK = {suffix: rank for rank, suffix in enumerate(AUDIO_SUFFIXES + UNDECODABLE)}
_NOT_THE_USERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")
_QUALIFIER = re.compile(r"[._-](phones?|words?|labels?|wav|flac|mp3|txt)\Z")  # x_phones.txt


@dataclass
class Folder:
    """The files of one folder that matter, with labels matched to audio by name."""

    path: Path
    relative: str  # "" for the root, else ending in /
    audio: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    labels: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unmatched: list[str] = field(default_factory=list)
    has_results: bool = False

    def source(self, name: str) -> LabelFile:
        path = self.path / name
        return LabelFile(path, self.has_results and bool(written_stamp(path)))

    def sources(self, stem: str) -> list[LabelFile]:
        return [self.source(name) for name in self.labels.get(stem, ())]

    def readable_audio(self, stem: str) -> tuple[Path, AudioInfo | None]:
        path = self.path / self.audio.get(stem, [""])[0]
        try:
            return path, audio_info(path)
        except FileError:
            return path, None

    def speaker_folder(self) -> Path:
        place = absolute(self.path)
        is_chapter = any(
            name.endswith(f"-{place.name}{TRANSCRIPT_LIST}") for name in self.unmatched
        )
        return place.parent if is_chapter else place


def speaker_names(folders: set[Path], root: Path) -> dict[Path, str]:
    """A speaker is called after their folder, or by its path where folders share a name."""
    uses = Counter(composed_name(folder.name) for folder in folders)
    return {
        folder: composed_name(
            folder.name or "speaker"
            if uses[composed_name(folder.name)] == 1
            else Path(os.path.relpath(folder, root)).as_posix()
        )
        for folder in folders
    }


def composed_name(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def walk(root: Path, problems: list[Problem]) -> Iterator[Folder]:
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


def list_folder(path: Path, audio: str | None = None) -> Folder:
    """One folder's files. The file named `audio` counts as audio, whatever its suffix."""
    try:
        return _sort_files(path, "", os.listdir(path), audio)  # noqa: PTH208
    except OSError as error:
        raise unreadable(path, error) from None


def audio_beside(labels: Path) -> AudioInfo | None:
    folder = list_folder(labels.parent)
    stems = (stem for stem, names in folder.labels.items() if labels.name in names)
    return folder.readable_audio(next(stems, ""))[1]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def _sort_files(path: Path, relative: str, names: list[str], audio: str | None = None) -> Folder:
    folder = Folder(path, relative, has_results=LEDGER_NAME in names)
    visible = [(*os.path.splitext(n), n) for n in sorted(names) if n[0] != "." or n == audio]  # noqa: PTH122
    for stem, suffix, name in sorted(visible, key=lambda file: _RANK.get(file[1].lower(), 0)):
        if suffix.lower() in _RANK or name == audio:
            folder.audio[composed_name(stem)].append(name)
    caseless = {stem.lower(): stem for stem in folder.audio}
    for stem, suffix, name in visible:
        if suffix.lower() not in LABEL_SUFFIXES:
            continue
        key = composed_name(stem)
        owner = key if key in folder.audio else caseless.get(key.lower())
        if owner := owner or caseless.get(_QUALIFIER.sub("", key.lower())):
            folder.labels[owner].append(name)
        else:
            folder.unmatched.append(name)
    return folder


def absolute(path: Path) -> Path:
    """Unlike `resolve`, this keeps the names that the user gave to links."""
    return Path(os.path.abspath(path))  # noqa: PTH100
