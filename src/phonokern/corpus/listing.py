"""What the layouts that list their audio share: Sphinx, Kaldi and manifests."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple, TypeVar

from phonokern.core.errors import FileError, Problem
from phonokern.core.types import Seconds
from phonokern.corpus.near_names import NearNames
from phonokern.corpus.records import Corpus, Need, Recording, Utterance
from phonokern.corpus.sidecars import attach_phone_times
from phonokern.corpus.tier_choice import TierChoice
from phonokern.corpus.utterances import is_past_end
from phonokern.corpus.walk import absolute, composed_name, list_folder, portable_name, speaker_names
from phonokern.formats.audio import AUDIO_SUFFIXES, audio_info
from phonokern.formats.text import shown

P = TypeVar("P", bound=PurePath)


class ListedUtterance(NamedTuple):
    """One utterance as a Sphinx, Kaldi or manifest list gives it.

    Attributes
    ----------
    audio : Path
        Its audio file.
    source : Path
        The file that gave its transcript, or else the list.
    line : int or None
        The line in `source`.
    text : str or None
        The transcript.
    speaker : str or None
        The speaker; None stands for the audio's folder.
    start : float
        Where it starts, in seconds from the start of the audio.
    end : float or None
        Where it ends, in seconds; None stands for the end of the audio.
    timed_at : (Path, int) or None
        The file and line that gave its times, if not `source`.
    untranscribed : Problem or None
        If it lacks a transcript that is needed, the problem to report as it is left out.
    channel : int or None
        Its channel, counted from 0, if the list states one.
    key : str or None
        Its identifier in a Kaldi data directory.
    """

    audio: Path
    source: Path
    line: int | None
    text: str | None = None
    speaker: str | None = None
    start: Seconds = 0.0
    end: Seconds | None = None
    timed_at: tuple[Path, int] | None = None
    untranscribed: Problem | None = None
    channel: int | None = None
    key: str | None = None


class AudioFinder:
    """Finds listed audio, also where its name differs in case, accent encoding or suffix.

    Parameters
    ----------
    folders : sequence of Path
        The folders that a relative name may count from, in the order to try them.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._listings: dict[Path, dict[str, str]] = {}
        self._near: dict[Path, NearNames] = {}

    def find(self, name: str, source: Path, line: int) -> Path:
        """Find the file that a list names.

        Parameters
        ----------
        name : str
            The path as the list spells it, with either kind of slash.
        source : Path
            The list, which error messages name.
        line : int
            The line that error messages name.

        Returns
        -------
        Path
            The audio file.

        Raises
        ------
        PhonokernError
            If there is none. The message suggests the nearest name.
        """
        parts = Path(os.path.expanduser(name.replace("\\", "/"))).parts  # noqa: PTH111
        for folder in self._folders:
            if os.path.isfile(exact := folder.joinpath(*parts)):  # noqa: PTH113  (never raises)
                return exact
            for part in parts:
                folder = folder / self._listing(folder).get(_caseless(part), part)
            if os.path.isfile(folder):  # noqa: PTH113
                return folder
        place = self._folders[0].joinpath(*parts).parent
        if place not in self._near:
            names = self._listing(place).values()
            self._near[place] = NearNames(n for n in names if n.lower().endswith(AUDIO_SUFFIXES))
        near = self._near[place].nearest(parts[-1] if parts else "")
        advice = f"is {near} meant?" if near else "correct the name, or remove the line"
        raise FileError(source, f"there is no audio file {name!r}; {advice}", line)

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            try:
                names = os.listdir(folder)  # noqa: PTH208
            except (OSError, ValueError):
                names = []
            listing = self._listings[folder] = {_caseless(name): name for name in names}
            for suffix in AUDIO_SUFFIXES:
                for caseless in [key for key in listing if key.endswith(suffix)]:
                    listing.setdefault(caseless.removesuffix(suffix), listing[caseless])
        return self._listings[folder]


def build_corpus(
    entries: Iterable[ListedUtterance],
    root: Path,
    need: Need,
    choice: TierChoice,
    problems: list[Problem],
) -> Corpus:
    """Group listed utterances into recordings.

    Parameters
    ----------
    entries : iterable of ListedUtterance
        The utterances.
    root : Path
        The folder that recordings are named from. If some audio lies outside it, the common parent
        of all the audio is used, or the drives' letters if it has none.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.
    problems : list of Problem
        The problems found so far. New ones are appended.

    Returns
    -------
    Corpus
        The recordings, with any phone times that lie beside their audio, and all the problems.
    """
    by_audio: dict[Path, list[ListedUtterance]] = defaultdict(list)
    for entry in entries:
        by_audio[absolute(entry.audio)].append(entry)
    folders = {path.parent for path in by_audio}
    base, names = recording_names(by_audio, absolute(root))
    root = root if base in (None, absolute(root)) else Path(base or "")
    speakers = speaker_names(folders, root)
    recordings: dict[str, Recording] = {}
    listed = cache(list_folder)
    for path, rows in by_audio.items():
        audio, name = rows[0].audio, names[path]
        try:
            if name in recordings:
                raise FileError(audio, f"has the same name as {recordings[name].path}; rename one")
            seconds, rate, channels = audio_info(audio)
            whole = Utterance(speakers[path.parent], 0.0, seconds)
            if not (utterances := _utterances(rows, whole, channels, problems)):
                continue
            order = tuple(dict.fromkeys(row.speaker for row in rows if row.speaker))
            several = len({utterance.speaker for utterance in utterances}) > 1
            recording = Recording(audio, name, seconds, rate, utterances, None, several)
            recording = replace(recording, channels=channels, speaker_order=order)
            sources = listed(audio.parent).label_files(composed_name(audio.stem))
            recordings[name] = attach_phone_times(recording, sources, need, choice)
        except FileError as error:
            problems.append(error.problem)
    left_out = tuple(name for name in names.values() if name not in recordings)
    return Corpus(root, tuple(recordings.values()), problems=tuple(problems), left_out=left_out)


def recording_names(paths: Collection[P], root: P) -> tuple[P | None, dict[P, str]]:
    """Name audio files by their paths from a folder that holds them all.

    Parameters
    ----------
    paths : collection of path
        The files' absolute paths.
    root : path
        The folder to count from, if it holds them all.

    Returns
    -------
    base : path or None
        The folder that was counted from. Files on several Windows drives have none, so a name
        starts with its drive, as in `D/field/one`.
    names : dict of path to str
        Each file's name, with forward slashes and no suffix.
    """
    folders = {path.parent for path in paths}
    some = next(iter(folders), root)
    holders = (root, some, *some.parents)
    base = next((top for top in holders if all(f.is_relative_to(top) for f in folders)), None)
    names = {path: path if base is None else path.relative_to(base) for path in paths}
    return base, {path: portable_name(name.with_suffix("")) for path, name in names.items()}


def _utterances(
    rows: list[ListedUtterance], whole: Utterance, channels: int, problems: list[Problem]
) -> tuple[Utterance, ...]:
    found: dict[tuple[Seconds, Seconds, str, int], Utterance] = {}
    used = {row.channel for row in rows}
    for row in rows:
        if row.untranscribed:
            problems.append(row.untranscribed)
            continue
        end = whole.end if row.end is None else row.end
        channel = row.channel if channels > 1 else None
        side = f" {channel + 1}" if channel is not None and len(used) > 1 else ""
        speaker = whole.speaker + side if row.speaker is None else row.speaker
        key = row.start, min(end, whole.end), speaker, channel or 0
        if (row.channel or 0) >= channels:
            cause = f"{shown(row.audio.name)} has {channels} channel(s), so not this one"
        elif is_past_end(row.start, end, whole.end):
            cause = f"the times run past the end of {shown(row.audio.name)} ({whole.end:g} s)"
        elif not 0 <= row.start < end:
            cause = f"the stretch from {row.start:g} s to {end:g} s holds no audio"
        elif key in found:
            cause = f"this audio is listed already, on line {found[key].line}"
        else:
            found[key] = replace(
                whole,
                start=key[0],
                end=key[1],
                speaker=key[2],
                text=row.text,
                source=row.source,
                line=row.line,
                channel=channel,
                key=row.key,
            )
            continue
        source, line = row.timed_at or (row.source, row.line)
        problems.append(Problem(source, f"{cause}; correct or remove the line", line))
    return tuple(found[key] for key in sorted(found))


def _caseless(name: str) -> str:
    return composed_name(name).lower()
