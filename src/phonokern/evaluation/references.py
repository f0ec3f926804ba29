"""What results are scored against: a corpus, or transcripts and labels without their audio."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import cast

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.sidecars import LABEL_SUFFIXES, LabelFile, attach_labels
from phonokern.corpus.speaker_labels import with_speaker_labels
from phonokern.corpus.sphinx import read_transcription
from phonokern.corpus.tier_choice import TierChoice
from phonokern.evaluation.label_files import find_label_files
from phonokern.evaluation.result_files import is_result
from phonokern.formats import limits, timit
from phonokern.formats.label_sets import LONE_NAME, LabelSets, as_label_sets, is_label_sets
from phonokern.formats.labels import read_labels
from phonokern.formats.records import Annotation

TRANSCRIPTIONS = (".transcription", ".trn")  # lines of `words (name)`


def read_reference(source: CorpusSource | LabelSets, tier: TierOption = None) -> Corpus:
    """Read what hypotheses are scored against.

    Parameters
    ----------
    source : path-like, Corpus or labels
        A corpus, a Sphinx transcription or sclite trn file, or label files without audio. Or
        what `read_corpus` or `as_label_sets` takes from memory.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.

    Returns
    -------
    Corpus
        The transcribed recordings. Where there is no audio, a recording's path is that of its
        labels.
    """
    if is_label_sets(source):
        return _from_memory(as_label_sets(cast(LabelSets, source)), TierChoice.parse(tier))
    if not isinstance(source, str | PathLike):
        return read_corpus(cast(CorpusSource, source), tier=tier)
    path = Path(source)
    if path.suffix.lower() in TRANSCRIPTIONS:
        return _whole_corpus(path.with_suffix(".fileids")) or _from_transcription(path)
    if path.is_file() and path.suffix.lower() in LABEL_SUFFIXES:
        return _from_label_files(path, tier)
    try:
        corpus = read_corpus(path, tier=tier)
    except FileError:
        if not path.is_dir() or not (corpus := _from_label_files(path, tier)).recordings:
            raise
    if (
        not corpus.recordings
        and path.is_dir()
        and (bare := _from_label_files(path, tier)).recordings
    ):
        return bare
    return corpus


def has_audio(recording: Recording) -> bool:
    """Tell whether a reference recording has an audio file.

    Parameters
    ----------
    recording : Recording
        A recording from `read_reference`.

    Returns
    -------
    bool
        False if it was read from labels or a transcription alone.
    """
    return (
        bool(recording.audio)
        or recording.path.suffix.lower() not in LABEL_SUFFIXES + TRANSCRIPTIONS
    )


def _whole_corpus(fileids: Path) -> Corpus | None:
    with suppress(FileError):
        corpus = read_corpus(fileids, need="text")
        return None if corpus.problems else corpus
    return None


def _from_transcription(path: Path) -> Corpus:
    recordings, problems = [], []
    for name, lines in reversed(read_transcription(path).items()):
        *repeats, (line, text) = lines
        problems += [Problem(path, f"line {line} has this name too", at) for at, _ in repeats]
        recordings.append(_untimed(path, name, speaker="", text=text))
    return Corpus(path.parent, tuple(recordings), problems=tuple(problems))


def _from_label_files(place: Path, tier: TierOption) -> Corpus:
    problems: list[Problem] = []
    recordings = []
    for name, sources in find_label_files(place, problems).items():
        try:
            recordings.append(_labelled(name, sources, TierChoice.parse(tier)))
        except FileError as error:
            problems.append(error.problem)
    return _with_words(Corpus(place, tuple(recordings), problems=tuple(problems)))


def _from_memory(sets: dict[str, Annotation], choice: TierChoice) -> Corpus:
    recordings = []
    for name, labels in sets.items():
        path = Path(name + LABEL_SUFFIXES[0])  # the suffix says that there is no audio
        bare = _untimed(path, name, path.parent.name, end=labels.end)
        recordings.append(attach_labels(bare, [LabelFile(path, labels=labels)], "text", choice))
    return _with_words(Corpus(Path(LONE_NAME), tuple(recordings)))


def _with_words(corpus: Corpus) -> Corpus:
    """Take speakers' names out of the transcripts, and keep the recordings that have one."""
    recordings = tuple(map(with_speaker_labels, corpus.recordings))
    problems = (*corpus.problems, *(problem for one in recordings for problem in one.problems))
    return read_corpus(replace(corpus, recordings=recordings, problems=problems))


def _labelled(name: str, sources: list[LabelFile], choice: TierChoice) -> Recording:
    sources = [source._replace(is_result=is_result(source.path)) for source in sources]
    sources = [
        source
        if source.labels or source.path.suffix.lower() == ".txt"
        else source._replace(labels=read_labels(source.path))
        for source in sources
    ]
    end = max((source.labels.end for source in sources if source.labels), default=0)
    path = sources[0].path
    return attach_labels(
        _untimed(path, name, path.absolute().parent.name, end=end), sources, "text", choice
    )


def _untimed(
    path: Path, name: str, speaker: str, text: str | None = None, end: float = 0
) -> Recording:
    end = end or limits.LABEL_SECONDS
    return Recording(path, name, end, timit.RATE, (Utterance(speaker, 0.0, end, text),))
