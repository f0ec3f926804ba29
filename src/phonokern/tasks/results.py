"""Where a task's results go: one label file per recording, at the audio's relative path."""

import hashlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.output import (
    check_folder,
    check_output,
    is_edited,
    remove_output,
    write_output,
    written_stamp,
)
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.records import Corpus, Recording
from phonokern.corpus.segments import audio_digest
from phonokern.corpus.user_tiers import with_user_tiers
from phonokern.corpus.walk import composed_name
from phonokern.formats.labels import label_format, read_labels
from phonokern.formats.losses import losses
from phonokern.formats.records import Annotation
from phonokern.formats.text import read_bytes

NBEST_TABLE, CONFIDENCE_TABLE = ".nbest.csv", ".confidence.csv"
_CORRECTED = (
    "has your corrections, so it is kept and will not be overwritten; with a copy beside its "
    "audio, `train` learns from them, and a result in a new folder keeps them"
)


class ResultFolder:
    """The folder of a task's results, which knows which of them are up to date.

    Every output path is checked on construction, so that no work is done for a file that cannot be
    written.

    Parameters
    ----------
    out : str or Path
        The folder.
    corpus : Corpus
        The recordings that are to have results.
    format : str, default "textgrid"
        The label format, a key of `LABEL_FORMATS`.
    stamp : str, default ""
        A fingerprint of all that the results depend on besides the corpus: the model, the
        dictionary and the options. If it is empty, no earlier result counts as up to date.
    task : str, default ""
        The command's name, which marks the results as its own.
    table : str, optional
        The suffix of a CSV file to write beside each result, such as `NBEST_TABLE`.
    adapts : bool, default True
        Whether the model adapts to speakers, so that a result depends on all of its speakers'
        recordings.

    Attributes
    ----------
    todo : tuple of Recording
        The recordings whose results are missing or out of date.
    done : tuple of Recording
        Those whose results are up to date.
    problems : tuple of Problem
        One for each result that cannot be written, such as a file that the user has corrected.
    """

    def __init__(
        self,
        out: StrPath,
        corpus: Corpus,
        format: str = "textgrid",
        stamp: str = "",
        *,
        task: str = "",
        table: str | None = None,
        adapts: bool = True,
    ) -> None:
        self._out, self._format = Path(out), label_format(format)
        self._task, self._table = f"{task}:", table
        self._losses_reported = False
        check_folder(self._out)
        # Taken before the work, so that audio which changes meanwhile is done again next time.
        digests = _stamps(corpus, f"{version('phonokern')} {format} {stamp}", adapts)
        self._stamps = {name: self._task + digest for name, digest in digests.items()}
        todo, done, problems = [], [], list[Problem]()
        for recording in corpus.recordings:
            paths, own = self._files(recording.name), self._stamps[recording.name]
            try:
                if stamp and all(written_stamp(path) == own for path in paths):
                    done.append(recording)
                else:
                    for path in paths:
                        check_output(path, replaceable=partial(self._may_replace, recording))
                    todo.append(recording)
            except FileError as error:
                problems.append(error.problem)
        self.todo: tuple[Recording, ...] = tuple(todo)
        self.done: tuple[Recording, ...] = tuple(done)
        self.problems: tuple[Problem, ...] = tuple(problems)

    def path(self, recording: Recording) -> Path:
        """Find where a recording's result goes.

        Parameters
        ----------
        recording : Recording
            One of the corpus's recordings.

        Returns
        -------
        Path
            The label file, at the audio's relative path.
        """
        return self._files(recording.name)[0]

    def write(self, recording: Recording, annotation: Annotation, table: bytes = b"") -> Path:
        """Write a recording's result.

        Parameters
        ----------
        recording : Recording
            One of the recordings in `todo`.
        annotation : Annotation
            The task's tiers. The user's own follow them, where the format holds tiers.
        table : bytes, default b""
            The content of the CSV file, if the folder was given a `table` suffix.

        Returns
        -------
        Path
            The label file.
        """
        if self._format.tiered:
            annotation = with_user_tiers(annotation, recording, elan=self._format.suffix == ".eaf")
        media = None if recording.audio else str(recording.path.absolute())
        folder = str(self.path(recording).absolute().parent)
        annotation = replace(annotation, rate=recording.rate, media=media, folder=folder)
        path, data = self.path(recording), self._format.dump(annotation, recording.name)
        stamp, earlier = self._stamps[recording.name], written_stamp(path)
        for old in self._tables(recording.name):  # an old table would contradict the new result
            if earlier and written_stamp(old) == earlier:
                remove_output(old)
        for file, content in zip(self._files(recording.name), (data, table), strict=False):
            write_output(
                file, content, replaceable=partial(self._may_replace, recording), stamp=stamp
            )
        if not (self._losses_reported or self._format.tiered) and self._format.parse:
            self._losses_reported = True
            if lost := "; ".join(losses(annotation, data, self._format)):
                log.warning(f"{path}, and others like it: {lost}")
        return path

    def discard(self, name: str) -> None:
        """Remove this task's earlier, uncorrected result for a recording that is now left out.

        Another task's result stays: what `recognize` wrote may be the transcript that `align` was
        given.

        Parameters
        ----------
        name : str
            The recording's name.
        """
        for path in (self._files(name)[0], *self._tables(name)):
            if (written_stamp(path) or "").startswith(self._task):
                remove_output(path)

    def _may_replace(self, recording: Recording, path: Path) -> bool:
        """`convert` leaves no stamp: what it wrote may be the only copy of the user's labels."""
        stamp, is_labels = written_stamp(path), path.name.endswith(self._format.suffix)
        sources = {one.times_source or one.source for one in recording.utterances}
        read = [source for source in sources if source and source.is_file()]
        if stamp is None and is_labels:
            if any(not path.samefile(s) and read_bytes(s) == read_bytes(path) for s in read):
                return True  # the user's work is safe beside the audio, and goes into the result
            with suppress(FileError):  # it may only have been saved again, by another program
                stamp = written_stamp(path, self._format.dump(read_labels(path), recording.name))
            if not stamp and is_edited(path):
                raise FileError(path, _CORRECTED)
        task = (stamp or "").partition(":")[0]
        # A draft gives way to the result that is made from it.
        is_draft = task != "align" and any(map(path.samefile, read))
        if stamp and not (stamp.startswith(self._task) or is_draft):
            cause = f"is a result of `{task}`, so it will not be replaced; choose another folder"
            raise FileError(path, cause)
        return bool(stamp)

    def _files(self, name: str) -> list[Path]:
        return [self._out / (name + end) for end in (self._format.suffix, self._table) if end]

    def _tables(self, name: str) -> list[Path]:
        return [self._out / (name + end) for end in (NBEST_TABLE, CONFIDENCE_TABLE)]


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
    utterances = [
        (u.speaker, u.channel, u.start, u.end, u.text, u.turns, u.phones, u.words, u.corrections)
        for u in recording.utterances
    ]
    name, audio = composed_name(recording.name), audio_digest(recording)
    labels = recording.annotation
    document = labels and labels.document and hashlib.sha256(labels.document.data).digest()
    return name, audio, utterances, labels, document, recording.speaker_tiers


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
