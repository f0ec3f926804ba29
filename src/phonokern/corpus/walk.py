"""The files under a folder, with labels matched to audio by name."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from phonokern.core.errors import FileError, Problem
from phonokern.core.output import LEDGER_NAME, written_stamp
from phonokern.corpus.librispeech import TRANSCRIPT_LIST
from phonokern.corpus.sidecars import LABEL_SUFFIXES, LabelFile
from phonokern.formats.audio import AUDIO_SUFFIXES, audio_info
from phonokern.formats.records import AudioInfo
from phonokern.formats.text import unreadable

_RANK = {suffix: rank for rank, suffix in enumerate(AUDIO_SUFFIXES)}
_NOT_THE_USERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")
_QUALIFIER = re.compile(r"[._-](phones?|words?|labels?|wav|flac|mp3|m4a|mp4|txt)\Z")  # x_phones.txt


@dataclass
class Folder:
    """The audio and label files of one folder, matched by name.

    Attributes
    ----------
    path : Path
        The folder.
    relative : str
        Its path from the corpus's root, ending in a slash; "" for the root itself.
    audio : dict of str to list of str
        The audio files' names by stem (in Unicode NFC), the preferred format first.
    labels : dict of str to list of str
        The label files' names, by the stem of their audio.
    unmatched : list of str
        The label files that match no audio.
    has_results : bool
        Whether phonokern has written files into this folder.
    """

    path: Path
    relative: str
    audio: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    labels: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unmatched: list[str] = field(default_factory=list)
    has_results: bool = False

    def label_file(self, name: str) -> LabelFile:
        """Describe one of the folder's label files.

        Parameters
        ----------
        name : str
            The file's name.

        Returns
        -------
        LabelFile
            Its path, and whether it is an uncorrected result.
        """
        path = self.path / name
        return LabelFile(path, self.has_results and bool(written_stamp(path)))

    def label_files(self, stem: str) -> list[LabelFile]:
        """List the label files of one recording.

        Parameters
        ----------
        stem : str
            A key of `audio`.

        Returns
        -------
        list of LabelFile
            The files, which may be none.
        """
        return [self.label_file(name) for name in self.labels.get(stem, ())]

    def stem_of(self, name: str) -> str | None:
        """The stem of the audio that the label file of this `name` belongs to, if there is any."""
        return next((stem for stem, names in self.labels.items() if name in names), None)

    def readable_audio(self, stem: str) -> tuple[Path, AudioInfo | None]:
        """Find a recording's audio file, and read its header.

        Parameters
        ----------
        stem : str
            The recording's stem.

        Returns
        -------
        path : Path
            The audio file, or the folder if there is none.
        info : AudioInfo or None
            Its header, or None if that cannot be read.
        """
        path = self.path / self.audio.get(stem, [""])[0]
        try:
            return path, audio_info(path)
        except FileError:
            return path, None

    def speaker_folder(self) -> Path:
        """Find the folder that names the speaker of these recordings.

        Returns
        -------
        Path
            The absolute path of this folder, or of its parent if this is a LibriSpeech chapter.
        """
        place = absolute(self.path)
        is_chapter = any(
            name.endswith(f"-{place.name}{TRANSCRIPT_LIST}") for name in self.unmatched
        )
        return place.parent if is_chapter else place


def speaker_names(folders: set[Path], root: Path) -> dict[Path, str]:
    """Name speakers after their folders.

    Parameters
    ----------
    folders : set of Path
        The speakers' folders.
    root : Path
        The corpus's root.

    Returns
    -------
    dict of Path to str
        Each folder's own name, or its path from the root where several share a name.
    """
    uses = Counter(composed_name(folder.name) for folder in folders)
    return {
        folder: composed_name(
            folder.name or "speaker"
            if uses[composed_name(folder.name)] == 1
            else _path_from(root, folder)
        )
        for folder in folders
    }


def portable_name(path: PurePath) -> str:
    """A `path` with forward slashes, in which a Windows drive or share becomes a folder."""
    drive = re.findall(r"[^\\/:?]+", path.drive)
    return "/".join([*drive, *path.parts[bool(path.anchor) :]])


def _path_from(root: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(folder, root)).as_posix()
    except ValueError:  # on another Windows drive
        return portable_name(folder)


def composed_name(name: str) -> str:
    """Normalise a file name, as some systems store accents apart from their letters.

    Parameters
    ----------
    name : str
        The name.

    Returns
    -------
    str
        The name in Unicode NFC.
    """
    return unicodedata.normalize("NFC", name)


def walk(root: Path, problems: list[Problem]) -> Iterator[Folder]:
    """Go through a folder and all below it, except hidden and system folders.

    Links are followed, except one that leads back to a folder above it.

    Parameters
    ----------
    root : Path
        The top folder.
    problems : list of Problem
        Folders that cannot be read are appended to this list.

    Returns
    -------
    iterator of Folder
        Each folder's files, depth first in name order.
    """
    return (_sort_files(*listing) for listing in _listings(root, problems))


def files_under(root: Path, problems: list[Problem]) -> Iterator[Path]:
    """The files in the folders that `walk` visits from `root`, except hidden ones."""
    for path, _, names in _listings(root, problems):
        yield from (path / name for name in sorted(names) if name[0] != ".")


def _listings(root: Path, problems: list[Problem]) -> Iterator[tuple[Path, str, list[str]]]:
    """Each folder's path, its path from `root`, and the names of its files."""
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
        yield path, relative, [name for name, is_folder in listed if not is_folder]
        pending += [
            (path / name, f"{relative}{name}/", above | {real})
            for name, is_folder in sorted(listed, reverse=True)
            if is_folder and name[0] != "." and name not in _NOT_THE_USERS
        ]


def list_folder(path: Path, audio: str | None = None) -> Folder:
    """List one folder, without those below it.

    Parameters
    ----------
    path : Path
        The folder.
    audio : str, optional
        The name of a file that counts as audio, whatever its suffix.

    Returns
    -------
    Folder
        Its audio and label files.
    """
    try:
        return _sort_files(path, "", os.listdir(path), audio)  # noqa: PTH208
    except OSError as error:
        raise unreadable(path, error) from None


def audio_beside(labels: Path) -> AudioInfo | None:
    """Read the header of the audio that a label file belongs to.

    Parameters
    ----------
    labels : Path
        The label file.

    Returns
    -------
    AudioInfo or None
        The header, or None if no readable audio in its folder has its name.
    """
    folder = list_folder(labels.parent)
    return folder.readable_audio(folder.stem_of(labels.name) or "")[1]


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
    """Make a path absolute without following links, so that it keeps the user's names.

    Parameters
    ----------
    path : Path
        Any path.

    Returns
    -------
    Path
        The absolute path.
    """
    return Path(os.path.abspath(path))  # noqa: PTH100
