"""`score` for who speaks when: pairs the turns of a reference with those of a result."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.progress import log
from phonokern.core.types import Seconds
from phonokern.corpus.roles import read_tiers
from phonokern.corpus.walk import files_under
from phonokern.evaluation.diarization import DiarizationScores, Turns, diarization_error
from phonokern.evaluation.label_files import match_names
from phonokern.formats.labels import read_label_sets
from phonokern.formats.records import Annotation
from phonokern.formats.rttm import TURN_LABEL, speaker_turns
from phonokern.formats.tiers import one_field

_RTTM = ".rttm"
_SUFFIXES = (_RTTM, ".textgrid", ".eaf")


def holds_turns(reference: Path, out: Path) -> bool:
    """Whether the `reference` is RTTM alone, or the newest result in `out` is a diarisation."""
    if reference.is_dir():
        labels = {path.suffix.lower() for path in files_under(reference, [])}
        labels &= {*_SUFFIXES, ".txt", ".lab", ".phn", ".ctm", ".csv"}
    else:
        labels = {reference.suffix.lower()}
    if labels == {_RTTM}:
        return True
    for path in _newest_first(out, [])[:1]:
        with suppress(FileError):  # scoring will name it
            found = read_label_sets(path).values()
            texts = {row.label for one in found for tier in one.tiers for row in tier.intervals}
            return path.suffix.lower() == _RTTM or texts == {TURN_LABEL}
    return False


def score_turns(reference: Path, out: Path, collar: Seconds) -> DiarizationScores:
    """Measure the diarisation error of the results in `out`; see `score` for the parameters."""
    if not 0 <= collar <= 10:
        raise PhonokernError(f"the collar must be from 0 to 10 seconds, not {collar}")
    problems: list[Problem] = []
    results = _newest_first(out, problems)
    offered = sorted(
        _newest_first(reference, problems), key=lambda path: path.suffix.lower() != _RTTM
    )
    scored = set(map(Path.resolve, results))  # they may lie in a folder inside the reference
    references = [path for path in offered if path.resolve() not in scored]
    if offered and not references:
        raise FileError(out, "holds the reference itself; put the results in a folder of their own")
    truth, found = _read(reference, references, problems), _read(out, results, problems)
    names = match_names(truth, found)
    if len(truth) == len(found) == 1 and not (reference.is_dir() or out.is_dir()):
        names = dict(zip(truth, found, strict=True))
    if not names:
        cause = f"has no turns for any recording, such as {next(iter(truth))}"
        raise FileError(out, cause)
    if unmatched := sorted(found.keys() - names.values()):
        log.warning(
            f"{len(unmatched):,} result(s) match no recording of the reference and are not scored, "
            f"such as {unmatched[0]}"
        )
    errors = {
        name: diarization_error(turns, found[names[name]] if name in names else {}, collar)
        for name, turns in sorted(truth.items())
    }
    return DiarizationScores(errors, collar, sorted(truth.keys() - names.keys()), problems)


def _newest_first(place: Path, problems: list[Problem]) -> list[Path]:
    paths = files_under(place, problems) if place.is_dir() else [place]
    usable = [path for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file()]
    return sorted(usable, key=lambda path: -path.stat().st_mtime_ns)


def _read(place: Path, paths: list[Path], problems: list[Problem]) -> dict[str, Turns]:
    """The turns of each recording, from the first of `paths` that has it."""
    found: dict[str, Turns] = {}
    for path in paths:
        folder = path.parent.relative_to(place) if place.is_dir() else Path()
        try:
            for name, turns in _recordings(path):
                found.setdefault((folder / one_field(name)).as_posix(), turns)
        except FileError as error:
            problems.append(error.problem)
    if not found:
        cause = f"; {problems[-1]}" if problems else ""
        raise FileError(place, f"holds no RTTM, TextGrid or ELAN file that can be read{cause}")
    return found


def _recordings(path: Path) -> Iterator[tuple[str, Turns]]:
    # An empty file says that the recording which it is named after has no speech.
    for name, own in (read_label_sets(path) or {path.stem: Annotation((), 0.0)}).items():
        if all(row.label == TURN_LABEL for tier in own.tiers for row in tier.intervals):
            yield (
                name,
                {
                    tier.name or "": tier.intervals or tier.blanks * bool(tier.linguistic_type)
                    for tier in own.tiers
                },
            )
        else:
            yield name, speaker_turns(Annotation(read_tiers(own.tiers, need="audio"), own.end))
