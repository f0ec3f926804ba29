"""Kaldi data directories: wav.scp, with segments, text and utt2spk where they exist."""

from collections import Counter
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.listing import AudioFinder, ListedUtterance, build_corpus
from phonokern.corpus.records import Corpus, Need
from phonokern.corpus.tier_choice import TierChoice
from phonokern.formats.channels import channel_numbers
from phonokern.formats.text import filled_lines, read_text, shown
from phonokern.formats.tiers import parse_time

_Table = dict[str, tuple[int, str]]


def read_kaldi(folder: Path, need: Need, choice: TierChoice) -> Corpus:
    """Read a Kaldi data directory.

    Parameters
    ----------
    folder : Path
        The folder that holds wav.scp.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Corpus
        The recordings. An entry of wav.scp that is a command is listed as a problem, and never run.
    """
    problems: list[Problem] = []
    scripts = _table(folder / "wav.scp")
    audio = _audio(folder / "wav.scp", scripts, problems)
    texts = _table(folder / "text") if need != "audio" else {}
    speakers = _table(folder / "utt2spk") if (folder / "utt2spk").exists() else {}
    listing = folder / ("segments" if (folder / "segments").exists() else "wav.scp")
    segments = (
        _table(listing)
        if listing.name == "segments"
        else {name: (line, f"{name} 0 -1") for name, (line, _) in scripts.items()}
    )
    entries, sides = [], _sides(folder / "reco2file_and_channel", audio)
    for name, (line, segment) in segments.items():
        try:
            recording, start, end, channel = _segment(segment, scripts, listing, line)
        except FileError as error:
            problems.append(error.problem)
            continue
        if recording in audio:
            number, text = texts.get(name, (None, ""))
            side = "" if channel is None else f" {channel + 1}"
            speaker = speakers.get(name, (0, ""))[1] or recording + side
            entry = ListedUtterance(
                audio[recording], folder / "text", number, text or None, speaker
            )
            if need == "text" and name not in texts:
                no_transcript = Problem(
                    listing, f"{shown(name)} has no line in `text`; add one", line
                )
                entry = entry._replace(untranscribed=no_transcript)
            entry = entry._replace(start=start, end=end, timed_at=(listing, line), key=name)
            entries.append(
                entry._replace(channel=sides.get(recording) if channel is None else channel)
            )
    problems += [
        Problem(folder / "text", f"{shown(name)} is not in {listing.name}; add it there", line)
        for name, (line, _) in texts.items()
        if name not in segments
    ]
    return build_corpus(entries, folder, need, choice, problems)


def _table(path: Path) -> _Table:
    """Each line's first field, with the line's number and the rest of it."""
    table: _Table = {}
    for number, line in filled_lines(read_text(path)):
        key, *rest = line.split(None, 1)
        if key in table:
            raise FileError(
                path, f"{shown(key)} is on line {table[key][0]} too; remove one", number
            )
        table[key] = number, "".join(rest)
    return table


def _audio(scp: Path, scripts: _Table, problems: list[Problem]) -> dict[str, Path]:
    # Paths count from where the recipe runs, which is usually two folders above data/train.
    finder = AudioFinder([scp.parent, Path(), *scp.absolute().parents[1:4]])
    audio = {}
    for name, (line, target) in scripts.items():
        try:
            if target.endswith("|") or target.startswith("|"):
                cause = "is a command, and commands are never run; give the audio file's path"
                raise FileError(scp, f"{cause} (FLAC and SPHERE are read as they are)", line)
            audio[name] = finder.find(target.strip('"'), scp, line)
        except FileError as error:
            problems.append(error.problem)
    return audio


def _segment(
    row: str, scripts: _Table, path: Path, line: int
) -> tuple[str, float, float | None, int | None]:
    fields = row.split()
    if len(fields) not in (3, 4):
        raise FileError(
            path, "expected an utterance, a recording, a start, an end and perhaps a channel", line
        )
    if fields[0] not in scripts:
        raise FileError(path, f"the recording {shown(fields[0])} is not in wav.scp; add it", line)
    end = parse_time(fields[2], path, line)
    channel = channel_numbers(["0", *fields[3:]]).get("".join(fields[3:]))  # Kaldi counts from 0
    if fields[3:] and channel is None:
        raise FileError(path, f"{shown(fields[3])} is no channel; use 0 or 1", line)
    return fields[0], parse_time(fields[1], path, line), None if end == -1 else end, channel


def _sides(path: Path, audio: dict[str, Path]) -> dict[str, int]:
    """The channel of each recording that is one side of a file, which the other side names too."""
    table = _table(path) if path.exists() else {}
    sides = {name: rest.split()[-1] for name, (_, rest) in table.items() if rest and name in audio}
    numbers, uses = channel_numbers(sides.values()), Counter(audio.values())
    return {
        name: numbers[side]
        for name, side in sides.items()
        if side in numbers and uses[audio[name]] > 1
    }
