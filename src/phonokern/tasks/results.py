"""Where a task's results go: one label file per recording, at the audio's relative path."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from importlib.metadata import version
from itertools import count
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.output import check_folder, check_output, write_output, written_stamp
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.records import Corpus, Recording
from phonokern.formats.labels import label_format
from phonokern.formats.losses import losses
from phonokern.formats.records import Annotation, Tier
from phonokern.formats.tiers import meaning


class ResultFolder:
    """Checks every output path before the work, and knows which results are up to date.

    `stamp` must change with everything but the corpus that the results depend on: the task, the
    model, the lexicon and the options. Without one, no earlier result counts as done. Where the
    model `adapts` to speakers, a result depends on all of its speakers' recordings.
    """

    def __init__(
        self,
        out: StrPath,
        corpus: Corpus,
        format: str = "textgrid",
        stamp: str = "",
        *,
        adapts: bool = True,
    ) -> None:
        self._out, self._format = Path(out), label_format(format)
        self._losses_told = False
        check_folder(self._out)
        # Taken before the work, so that audio which changes meanwhile is done again next time.
        self._stamps = _stamps(corpus, f"{version('phonokern')} {format} {stamp}", adapts)
        todo, done, problems = [], [], list[Problem]()
        for recording in corpus.recordings:
            path = self.path(recording)
            try:
                if stamp and written_stamp(path) == self._stamps[recording.name]:
                    done.append(recording)
                else:
                    check_output(path, replaceable=_is_result)
                    todo.append(recording)
            except FileError as error:
                problems.append(error.problem)
        self.todo: tuple[Recording, ...] = tuple(todo)
        self.done: tuple[Recording, ...] = tuple(done)
        self.problems: tuple[Problem, ...] = tuple(problems)

    def path(self, recording: Recording) -> Path:
        return self._out / (recording.name + self._format.suffix)

    def write(self, recording: Recording, annotation: Annotation) -> Path:
        """Write our tiers, and after them the user's own where the format holds tiers."""
        if self._format.tiered and recording.annotation:
            annotation = replace(annotation, tiers=_beside(annotation.tiers, recording.annotation))
        annotation = replace(annotation, rate=recording.rate, media=str(recording.path.absolute()))
        path, data = self.path(recording), self._format.dump(annotation, recording.name)
        write_output(path, data, replaceable=_is_result, stamp=self._stamps[recording.name])
        if not (self._losses_told or self._format.tiered) and self._format.parse:
            self._losses_told = True
            for loss in losses(annotation, data, self._format):
                log.warning(f"{path}, and others like it: {loss}")
        return path

    def discard(self, recording: Recording) -> None:
        """Remove our earlier, uncorrected result for a recording that has now failed."""
        if _is_result(path := self.path(recording)):
            path.unlink()


def _is_result(path: Path) -> bool:
    """`convert` leaves no stamp: what it wrote may be the only copy of the user's labels."""
    return bool(written_stamp(path))


def _stamps(corpus: Corpus, task: str, adapts: bool) -> dict[str, str]:
    def groups(recording: Recording) -> list[str]:
        speakers = {utterance.speaker for utterance in recording.utterances}
        return sorted(speakers) if adapts else [recording.name]

    members = defaultdict(list)
    for recording in corpus.recordings:
        own = _digest(_inputs(recording))
        for group in groups(recording):
            members[group].append(own)
    task, digests = _digest(task), {group: _digest(own) for group, own in members.items()}
    return {r.name: _digest((task, *map(digests.get, groups(r)))) for r in corpus.recordings}


def _inputs(recording: Recording) -> object:
    try:
        status = recording.path.stat()
        audio = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    except OSError:  # the task finds that out when it reads the audio
        audio = 0, 0, 0
    said = [(u.speaker, u.start, u.end, u.text, u.phones, u.words) for u in recording.utterances]
    return recording.name, audio, said, recording.annotation, recording.speaker_tiers


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _beside(ours: tuple[Tier, ...], theirs: Annotation) -> tuple[Tier, ...]:
    """A tier of the user's that means the same as one of ours gets "(original)" after its name."""
    tiers = list(ours)
    our_labels = {tier.name: [row[:3] for row in tier.intervals] for tier in ours}
    our_meanings = {meaning(tier.name) for tier in ours if meaning(tier.name).role != "notes"}
    taken = {tier.name for tier in ours + theirs.tiers}
    for tier in theirs.tiers:
        sense = meaning(tier.name)
        if tier.name in our_labels or (sense.role and sense in our_meanings):
            labels = [row[:3] for row in tier.intervals]
            if labels == our_labels.get(tier.name) or not (labels or tier.blanks[1:]):
                continue
            names = (f"{tier.name} (original{f' {n}' if n > 1 else ''})" for n in count(1))
            tier = replace(tier, name=next(name for name in names if name not in taken))
            taken.add(tier.name)
        tiers.append(tier)
    return tuple(tiers)
