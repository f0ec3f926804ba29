"""What the tasks that label recordings share: a result for each, written as it comes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from phonokern.core.errors import FileError, Problem
from phonokern.core.output import LockedFileError
from phonokern.core.parallel import parallel_map, require_shared
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.checks import drop_narrowband, upsampling_warnings
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.segments import segments_by_speaker
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.watermark import retimed, watermark
from phonokern.frontend.base import Segment
from phonokern.tasks.results import ResultFolder
from phonokern.tasks.tier_results import Results

_BAND_SAMPLES = 10  # recordings whose spectrum is looked at


class Labelling:
    """One run of a task over a corpus.

    Parameters
    ----------
    corpus : Corpus
    rate : int
        The model's sample rate. Recordings of a much narrower band are left out.
    results : Results
        Filled as the run goes.
    out : str, path or None
        The folder for label files.
    format, stamp, task, table, adapts
        As for `ResultFolder`.
    keep : bool
        If false, results go to `out` alone, and those that are up to date are not made again.
    """

    def __init__(
        self,
        corpus: Corpus,
        rate: int,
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
        self.corpus = drop_narrowband(corpus, rate)
        self.results = results
        self._keep = keep
        results.problems += self.corpus.problems
        self.todo, self._folder = self.corpus.recordings, None
        if out is not None:
            self._folder = folder = ResultFolder(
                out, self.corpus, format, stamp, task=task, table=table, adapts=adapts
            )
            for name in self.corpus.left_out:
                self._discard(name)
            results.problems += folder.problems
            results.paths |= {recording.name: folder.path(recording) for recording in folder.done}
            self.todo = folder.todo + folder.done if keep else folder.todo
        for recording in self.todo[:1]:
            if not recording.audio:
                require_shared(recording.path)
        if rate >= 11025:
            for doubt in upsampling_warnings(self.todo[:: len(self.todo) // _BAND_SAMPLES + 1]):
                log.warning(str(doubt))

    def each(
        self, function: Callable[..., Any], *shared: Any, title: str
    ) -> Iterator[tuple[Recording, Any]]:
        """Yield each recording that is to do, with `function(recording, *shared)`.

        `title` names the progress bar. A FileError leaves that one recording out.
        """
        found = parallel_map(_or_problem, self.todo, function, *shared, title=title)
        for recording, result in zip(self.todo, found, strict=True):
            if not isinstance(result, Problem):
                yield recording, result
                continue
            self.results.problems.append(result)
            self._discard(recording.name)

    def speakers(self) -> dict[str, list[Segment]]:
        """All the audio of each speaker with a recording to do, so a resumed run adapts alike."""
        every = segments_by_speaker(self.corpus.recordings)
        return {speaker: every[speaker] for speaker in segments_by_speaker(self.todo)}

    def deliver(self, recording: Recording, annotation: Annotation, table: bytes = b"") -> None:
        """Keep and write the `annotation` of `recording`, with its `table` if the task has one."""
        if self._keep:
            self.results.annotations[recording.name] = annotation
            self.results.recordings[recording.name] = recording
        try:
            if self._folder:
                path = self._folder.write(recording, annotation, table)
                self.results.paths[recording.name] = path
        except LockedFileError as error:
            self.results.problems.append(error.problem)
            self.results.paths.pop(recording.name, None)

    def _discard(self, name: str) -> None:
        try:
            if self._folder:
                self._folder.discard(name)
        except FileError as error:
            self.results.problems.append(error.problem)


def watermarked(
    tiers: dict[str, list[Interval]], recording: Recording, utterance: Utterance
) -> dict[str, list[Interval]]:
    """The word and phone `tiers` of an `utterance` of `recording`, marked as phonokern's times."""
    words, phones, ends = tiers.get("words", []), tiers.get("phones", []), (0, recording.duration)
    moved = watermark(words, phones, utterance.start, utterance.end, ends, recognised=True)
    return {name: retimed(rows, moved) for name, rows in tiers.items()}


def annotation_of(recording: Recording, found: Sequence[dict[str, list[Interval]]]) -> Annotation:
    """Join the intervals of each utterance into tiers, by speaker where the layout asks.

    Parameters
    ----------
    recording : Recording
    found : sequence of dict of str to list of Interval
        For each of its utterances, the intervals of each tier.

    Returns
    -------
    Annotation
    """
    tiers: dict[str, list[Interval]] = {}
    channels: dict[str, int | None] = {}
    places = {speaker: place for place, speaker in enumerate(recording.speakers)}
    pairs = zip(recording.utterances, found, strict=True)
    for utterance, named in sorted(pairs, key=lambda pair: places[pair[0].speaker]):
        prefix = f"{recording.local_name(utterance.speaker)} - " if recording.speaker_tiers else ""
        for name, rows in named.items():
            tiers.setdefault(prefix + name, []).extend(rows)
            channels[prefix + name] = utterance.channel
    joined = (
        Tier(name, tuple(sorted(rows, key=lambda row: row[:2])), channel=channels[name])
        for name, rows in tiers.items()
    )
    return Annotation(tuple(joined), recording.duration)


def _or_problem(recording: Recording, function: Callable[..., Any], *shared: Any) -> Any:
    try:
        return function(recording, *shared)
    except FileError as error:
        return error.problem
