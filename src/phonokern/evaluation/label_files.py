"""Label files that lie apart from their audio, and which recording each belongs to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.librispeech import TRANSCRIPT_LIST, read_transcript_list
from phonokern.corpus.sidecars import LABEL_SUFFIXES, LabelFile
from phonokern.corpus.walk import composed_name, files_under
from phonokern.formats.labels import read_label_sets
from phonokern.formats.records import Annotation
from phonokern.formats.tiers import one_field


def find_label_files(place: Path, problems: list[Problem]) -> dict[str, list[LabelFile]]:
    """Find label files, and group them by the recording that they describe.

    Parameters
    ----------
    place : Path
        A folder to search, or one file.
    problems : list of Problem
        Files that cannot be read are appended to this list.

    Returns
    -------
    dict[str, list[LabelFile]]
        By the recording's path relative to `place`, without a suffix. Each list is in the order of
        `LABEL_SUFFIXES`.
    """
    if not place.exists():
        raise FileError(place, "no such file or folder")
    root = place if place.is_dir() else place.parent
    files: dict[str, list[LabelFile]] = defaultdict(list)
    for path in files_under(place, problems) if place.is_dir() else [place]:
        if path.suffix.lower() not in LABEL_SUFFIXES:
            continue
        try:
            for name, source in _entries(path):
                files[(path.parent.relative_to(root) / name).as_posix()].append(source)
        except FileError as error:
            problems.append(error.problem)
    for sources in files.values():
        sources.sort(key=lambda source: LABEL_SUFFIXES.index(source.path.suffix.lower()))
    return dict(files)


def match_names(wanted: Iterable[str], offered: Iterable[str]) -> dict[str, str]:
    """Pair recordings by path. One side may lack leading folders, if that is unambiguous.

    Parameters
    ----------
    wanted : iterable of str
        The reference's names, with "/" between folders.
    offered : iterable of str
        The names of the label files, in the same form.

    Returns
    -------
    dict[str, str]
        The offered name for each wanted name that has one.
    """
    by_parts = {_parts(name): name for name in offered}
    names = {_parts(name): name for name in wanted}
    matches = {names.pop(parts): by_parts.pop(parts) for parts in list(names) if parts in by_parts}
    pairs = [(long, tail) for long in names for tail in _tails(long) if tail in by_parts]
    pairs += [(tail, long) for long in by_parts for tail in _tails(long) if tail in names]
    uses = Counter(parts for pair in pairs for parts in pair)
    return matches | {names[a]: by_parts[b] for a, b in pairs if uses[a] == uses[b] == 1}


def _parts(name: str) -> tuple[str, ...]:
    return tuple(composed_name(name).split("/"))


def _tails(parts: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [parts[start:] for start in range(1, len(parts))]


def _entries(path: Path) -> Iterator[tuple[str, LabelFile]]:
    if path.name.lower().endswith(TRANSCRIPT_LIST):
        for name, labels, number in read_transcript_list(path):
            yield name, LabelFile(path, labels=labels, line=number)
    elif path.suffix.lower() in (".ctm", ".mlf"):
        # An empty file is an empty hypothesis for the recording that it is named after.
        sets = read_label_sets(path) or {path.stem: Annotation((), 0.0)}
        for name, labels in sets.items():
            # CTM has no room for the spaces that a file's name may have.
            is_own = name == one_field(path.stem)
            yield path.stem if is_own else name, LabelFile(path, labels=labels)
    else:
        yield path.stem, LabelFile(path)
