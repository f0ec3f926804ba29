"""Which of the files in a folder of results are scored, where a recording has several."""

from collections.abc import Callable, Sequence
from pathlib import Path

from phonokern.core.errors import Problem
from phonokern.core.output import written_stamp
from phonokern.corpus.records import Recording
from phonokern.corpus.sidecars import LABEL_SUFFIXES, LabelFile
from phonokern.evaluation.label_files import find_label_files
from phonokern.formats.labels import FORMAT_BY_SUFFIX

_ONE_LEVEL = (".phn", ".wrd", ".lab", ".rec")  # a system's words and phones may be in two of these
_UNREADABLE = [suffix for suffix in FORMAT_BY_SUFFIX if suffix not in LABEL_SUFFIXES]


def is_result(path: Path) -> bool:
    """Whether the file at `path` is an unchanged result of ours. `convert` writes no results."""
    return bool(written_stamp(path))


def chosen_files(
    out: Path, recordings: Sequence[Recording], problems: list[Problem]
) -> tuple[dict[str, list[LabelFile]], list[str]]:
    """Find each recording's latest result.

    Parameters
    ----------
    out : Path
        A folder of label files, or one such file.
    recordings : sequence of Recording
        The reference's recordings. Their own files are no results, unless `out` holds no others.
    problems : list of Problem
        Files that cannot be read are appended to this list.

    Returns
    -------
    files : dict[str, list[LabelFile]]
        By the recording's path relative to `out`, without a suffix; the newest first.
    notes : list of str
        Sentences on the files that were passed over.
    """
    found = find_label_files(out, problems)
    references = {path.resolve() for one in recordings for path in _label_paths(one)}
    others = _without(found, lambda path: path.resolve() in references)
    notes = ["The reference is scored against its own files."] if found and not others else []
    offered = others or found
    # Beside results, somebody else's .txt is a transcript, and would score as perfect.
    results = _without(offered, lambda path: _suffix(path) == ".txt" and not is_result(path))
    files = {name: latest_files(sources) for name, sources in (results or offered).items()}
    passed = [
        (sources[0].path, other.path)
        for name, sources in files.items()
        for other in offered[name]
        if other not in sources
    ]
    if passed:
        notes.append(
            f"{len(passed):,} older result(s) or transcript(s) are passed over: {passed[0][0]} is "
            f"scored, for example, and {passed[0][1].name} is not."
        )
    for name, sources in list(files.items()) if out.is_dir() else ():
        for newer in (sources[0].path.with_suffix(suffix) for suffix in _UNREADABLE):
            if is_result(newer) and _modified(newer) > _modified(sources[0].path):
                cause = "is the latest result, but this format cannot be scored; write a TextGrid"
                problems.append(Problem(newer, cause))
                del files[name]
                break
    return files, notes


def _label_paths(recording: Recording) -> set[Path]:
    paths = (path for one in recording.utterances for path in (one.source, one.times_source))
    return {recording.path, *filter(None, paths)}


def _without(
    files: dict[str, list[LabelFile]], unwanted: Callable[[Path], bool]
) -> dict[str, list[LabelFile]]:
    kept = {name: [s for s in own if not unwanted(s.path)] for name, own in files.items()}
    return {name: sources for name, sources in kept.items() if sources}


def latest_files(sources: list[LabelFile]) -> list[LabelFile]:
    """The newest of one recording's label files, with any that hold its other levels."""
    if len(sources) == 1:
        return sources
    newest, *older = sorted(sources, key=lambda source: -_modified(source.path))
    if _suffix(newest.path) not in _ONE_LEVEL:
        return [newest]
    is_ours = is_result(newest.path)
    same_system = (s for s in older if is_result(s.path) == is_ours)
    return [newest, *(source for source in same_system if _suffix(source.path) in _ONE_LEVEL)]


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:  # reading it will say why
        return 0


def _suffix(path: Path) -> str:
    return path.suffix.lower()
