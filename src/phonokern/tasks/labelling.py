"""What `align` and `recognize` have in common: a result for each recording, written as it comes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from phonokern.core.errors import FileError, Problem
from phonokern.core.parallel import parallel_map, require_shared
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.checks import drop_narrowband, upsampling_warnings
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.frontend.mfcc import MfccSettings
from phonokern.search.paths import Span
from phonokern.tasks.results import ResultFolder

_BAND_SAMPLES = 10  # recordings whose spectrum is looked at


@dataclass
class Results:
    """Both tables are keyed by a recording's name: its relative path without the suffix."""

    annotations: dict[str, Annotation] = field(default_factory=dict)
    paths: dict[str, Path] = field(default_factory=dict)  # of the files written or up to date
    problems: list[Problem] = field(default_factory=list)  # what was left out, and why


class Labelling:
    """One run over a corpus. Without `keep`, results go to `out` alone and finished ones stay."""

    def __init__(
        self,
        corpus: Corpus,
        settings: MfccSettings,
        results: Results,
        out: StrPath | None,
        format: str,
        stamp: str,
        keep: bool,
        *,
        task: str,
        table: str | None = None,
        adapts: bool = True,
    ) -> None:
        self.corpus, self.results, self._keep = (
            drop_narrowband(corpus, settings.rate),
            results,
            keep,
        )
        results.problems += self.corpus.problems
        self.todo, self._folder = self.corpus.recordings, None
        if out is not None:
            self._folder = folder = ResultFolder(
                out, self.corpus, format, stamp, task=task, table=table, adapts=adapts
            )
            for name in self.corpus.left_out:
                folder.discard(name)
            results.problems += folder.problems
            results.paths |= {recording.name: folder.path(recording) for recording in folder.done}
            self.todo = folder.todo + folder.done if keep else folder.todo
        for recording in self.todo[:1]:
            require_shared(recording.path)
        if settings.rate >= 11025:
            for doubt in upsampling_warnings(self.todo[:: len(self.todo) // _BAND_SAMPLES + 1]):
                log.warning(str(doubt))

    def each(
        self, function: Callable[..., Any], *shared: Any, title: str
    ) -> Iterator[tuple[Recording, Any]]:
        """`function(recording, *shared)` for what is to do. A FileError leaves that one out."""
        found = parallel_map(_or_problem, self.todo, function, *shared, title=title)
        for recording, result in zip(self.todo, found, strict=True):
            if not isinstance(result, Problem):
                yield recording, result
                continue
            self.results.problems.append(result)
            if self._folder:
                self._folder.discard(recording.name)

    def deliver(self, recording: Recording, annotation: Annotation, table: bytes = b"") -> None:
        if self._keep:
            self.results.annotations[recording.name] = annotation
        if self._folder:
            self.results.paths[recording.name] = self._folder.write(recording, annotation, table)


def intervals(
    spans: Sequence[Span],
    labels: Sequence[str],
    utterance: Utterance,
    frames: int,
    settings: MfccSettings,
) -> list[Interval]:
    """Spans of an utterance's `frames` frames in seconds; the outer edges are the utterance's."""
    inner = (utterance.start + settings.clock.boundary_seconds(range(1, frames))).round(6).tolist()
    times = [utterance.start, *inner, utterance.end]
    return [Interval(times[start], times[end], labels[number]) for start, end, number in spans]


def annotation_of(recording: Recording, found: Sequence[dict[str, list[Interval]]]) -> Annotation:
    """Join the named intervals of each utterance into tiers, by speaker where the layout asks."""
    tiers: dict[str, list[Interval]] = {}
    for utterance, named in zip(recording.utterances, found, strict=True):
        prefix = f"{utterance.speaker} - " if recording.speaker_tiers else ""
        for name, rows in named.items():
            tiers.setdefault(prefix + name, []).extend(rows)
    joined = (
        Tier(name, tuple(sorted(rows, key=lambda row: row[:2]))) for name, rows in tiers.items()
    )
    return Annotation(tuple(joined), recording.duration)


def _or_problem(recording: Recording, function: Callable[..., Any], *shared: Any) -> Any:
    try:
        return function(recording, *shared)
    except FileError as error:
        return error.problem
