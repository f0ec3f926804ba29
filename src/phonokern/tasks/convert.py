"""Convert between label formats, and say what the target cannot hold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path, PurePosixPath

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.output import check_folder, write_output
from phonokern.core.types import StrPath
from phonokern.corpus.sidecars import LABEL_SUFFIXES, read_sidecar
from phonokern.corpus.tier_names import named_tiers
from phonokern.corpus.walk import Folder, list_folder, walk
from phonokern.formats.label_sets import LONE_NAME, LabelSets, as_label_sets
from phonokern.formats.labels import (
    FORMAT_BY_SUFFIX,
    LABEL_FORMATS,
    LabelFormat,
    label_format,
    read_label_sets,
)
from phonokern.formats.losses import losses
from phonokern.formats.records import Annotation, AudioInfo, Tier
from phonokern.formats.text import file_size, shown
from phonokern.formats.tiers import parse_tier_name


@dataclass(frozen=True)
class Conversion:
    """What `convert` did.

    Attributes
    ----------
    written : tuple of Path
        The files that were written.
    losses : tuple of Problem
        What each of them could not hold, such as tiers or exact times.
    problems : tuple of Problem
        The files that were left out, with the reasons.
    contents : dict of str to bytes
        Where there is no `out`: what each recording's file would hold, by the recording's name.
    """

    written: tuple[Path, ...]
    losses: tuple[Problem, ...]
    problems: tuple[Problem, ...]
    contents: dict[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def text(self) -> str:
        """The converted labels, where one recording's were converted in memory."""
        if len(self.contents) != 1:
            raise PhonokernError(f"there are {len(self.contents)} results in memory, not one")
        return next(iter(self.contents.values())).decode()


@takes_encoding
def convert(
    source: StrPath | LabelSets,
    out: StrPath | None = None,
    format: str | None = None,
    tier: str | None = None,
    *,
    encoding: str | None = None,
) -> Conversion:
    """Convert a label file, or a folder of them, to another format.

    Parameters
    ----------
    source : path, Annotation, dict or result
        A label file, or a folder that is searched to any depth. In a folder, the files of one
        recording, such as x.phn and x.wrd, are merged. Or labels in memory: what `read_labels`
        returns, a dict of those by name, or the result of a task such as `align`.
    out : path, optional
        A file, if the name has a suffix and is not an existing folder. Otherwise it is a folder,
        which gets a file for each recording. A file of the user's is never overwritten. Without
        `out`, nothing is written, and the result holds the `contents`.
    format : str, optional
        One of "textgrid", "eaf", "audacity", "htk", "mlf", "ctm", "rttm", "timit", "wrd", "txt"
        and "srt". By default the suffix of `out` decides, and a folder gets TextGrids.
    tier : str, optional
        The only tier to convert: its name, its number from 1, or a role such as "phones". By
        default, all that the format can hold.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".

    Returns
    -------
    Conversion
        The files that were written, what they lost, and the files that were left out.

    Raises
    ------
    PhonokernError
        If the format is unknown, `source` holds no timed labels, or its only file fails.
    """
    place = None if out is None else Path(out)
    origin = Path(source) if isinstance(source, str | PathLike) else Path(LONE_NAME)
    is_folder = isinstance(source, str | PathLike) and origin.is_dir()
    form, one_file = _target(place, format, is_folder)
    problems: list[Problem] = []
    if not isinstance(source, str | PathLike):
        found = _from_memory(
            as_label_sets(source, place.stem if place and one_file else LONE_NAME), form
        )
    else:
        found = _read_folder(origin, form, problems) if is_folder else _read_file(origin, form)
    if not found and not problems:
        raise FileError(origin, "holds no labels with times")
    if one_file and len(found) > 1 and form.suffix not in (".ctm", ".mlf"):
        raise FileError(origin, f"holds {len(found):,} recordings; give a folder to write them to")
    contents: dict[str, bytes] = {}
    files: dict[Path, list[bytes]] = defaultdict(list)
    lost: dict[Path, dict[str, None]] = defaultdict(dict)
    for name, labels in sorted(found.items()):
        target = place if place and one_file else (place or Path()) / (name + form.suffix)
        try:
            labels = _only(labels, tier, origin / name if is_folder else origin)
        except FileError as error:
            problems.append(error.problem)
            continue
        labels = replace(labels, folder=str(target.absolute().parent) if place else None)
        data = contents[name] = form.dump(labels, name)
        lost[target] |= dict.fromkeys(losses(labels, data, form))
        files[target].append(data.removeprefix(b"#!MLF!#\n") if files[target] else data)
    for target, parts in list(files.items()) if place else ():
        try:
            if isinstance(source, str | PathLike) and _is_source(target, origin, form):
                raise FileError(target, "is the file being converted; choose another name")
            write_output(target, b"".join(parts))
        except FileError as error:
            problems.append(error.problem)
            del files[target]
    if len(problems) == 1 and not files:
        raise FileError(problems[0].path, problems[0].cause, problems[0].line)
    reported = tuple(Problem(target, loss) for target in files for loss in lost[target])
    if place is None:
        return Conversion((), reported, tuple(problems), contents)
    return Conversion(tuple(files), reported, tuple(problems))


def _target(out: Path | None, format: str | None, from_folder: bool) -> tuple[LabelFormat, bool]:
    """The format to write, and whether `out` is one file."""
    if out is None:
        return label_format(format or "textgrid"), False
    by_suffix = None if out.is_dir() else FORMAT_BY_SUFFIX.get(out.suffix.lower())
    if not format and not by_suffix and out.suffix and not out.is_dir():
        raise FileError(out, f"its suffix names no format; choose from {', '.join(LABEL_FORMATS)}")
    form = label_format(format) if format else by_suffix or LABEL_FORMATS["textgrid"]
    one_file = bool(by_suffix or (out.suffix and not out.is_dir() and not from_folder))
    check_folder(out.parent if one_file else out)
    return form, one_file


def _from_memory(sets: dict[str, Annotation], form: LabelFormat) -> dict[str, Annotation]:
    found = {}
    for name, labels in sets.items():
        if not labels.tiers and labels.text is not None:
            raise FileError(name, "holds words without times, so there is nothing to convert")
        tiers = named_tiers(labels.tiers, Path(name), None, name) if form.tiered else labels.tiers
        found[_safe_name(name) or LONE_NAME] = replace(labels, tiers=tuple(tiers))
    return found


def _safe_name(name: str) -> str:
    """A name from inside a file must not lead out of the output folder."""
    parts = PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
    return "/".join(part for part in parts if part.strip("./"))


def _is_source(target: Path, source: Path, form: LabelFormat) -> bool:
    """Whether writing `target` would replace a file that was read, even one that we wrote."""
    inside = target.resolve().is_relative_to(source.resolve())
    return inside and target.exists() and form.parse is not None


def _read_file(path: Path, form: LabelFormat) -> dict[str, Annotation]:
    file_size(path)
    folder = list_folder(path.parent)
    stem = folder.stem_of(path.name) or path.stem
    return dict(_recordings(folder, stem, path.name, form, strict=True))


def _read_folder(root: Path, form: LabelFormat, problems: list[Problem]) -> dict[str, Annotation]:
    """Files of one recording, such as x.phn and x.wrd, become tiers of one file."""
    found: dict[str, Annotation] = {}
    for folder in walk(root, problems):
        files = [(stem, name) for stem, names in folder.labels.items() for name in names]
        files += [(Path(name).stem, name) for name in folder.unmatched]
        files.sort(key=lambda file: LABEL_SUFFIXES.index(Path(file[1]).suffix.lower()))
        for stem, file in files:
            try:
                for name, labels in _recordings(folder, stem, file, form, strict=False):
                    earlier = found.setdefault(folder.relative + name, replace(labels, tiers=()))
                    fresh = tuple(one for one in labels.tiers if one not in earlier.tiers)
                    found[folder.relative + name] = replace(earlier, tiers=earlier.tiers + fresh)
            except FileError as error:
                problems.append(error.problem)
    return found


def _recordings(
    folder: Folder, stem: str, file: str, form: LabelFormat, *, strict: bool
) -> Iterator[tuple[str, Annotation]]:
    """The timed labels in a file. Audio beside it gives their rate and the recording's length."""
    path = folder.path / file
    audio_path, audio = folder.readable_audio(stem)
    if path.suffix.lower() == ".txt" and not strict:  # it may be a transcript
        sets = {stem: read_sidecar(path, audio or AudioInfo(0.0, 1, 1))}
    else:
        sets = read_label_sets(path, audio)
    for name, labels in sets.items():
        if labels.text is not None:
            if strict:
                raise FileError(path, "holds words without times, so there is nothing to convert")
            continue
        if form.tiered or not strict:
            labels = replace(labels, tiers=tuple(named_tiers(labels.tiers, path, None, stem)))
        if audio and len(sets) == 1:
            end = max(labels.end, audio.seconds)
            labels = replace(labels, end=end, rate=audio.rate, media=str(audio_path.absolute()))
        if name == path.stem:
            name = stem
        yield _safe_name(name) or stem, labels


def _only(labels: Annotation, wanted: str | None, path: Path) -> Annotation:
    if wanted is None:
        return labels

    def is_wanted(number: int, tier: Tier) -> bool:
        return wanted in (tier.name, str(number), parse_tier_name(tier.name).role)

    if tiers := tuple(t for number, t in enumerate(labels.tiers, 1) if is_wanted(number, t)):
        return replace(labels, tiers=tiers, document=None)
    names = ", ".join(tier.name or str(n) for n, tier in enumerate(labels.tiers, 1))
    raise FileError(path, f"has no tier {shown(wanted)}; it has {names or 'none'}")
