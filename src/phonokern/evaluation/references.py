"""What results are scored against: a corpus, or transcripts and labels without their audio."""

from contextlib import suppress
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.types import StrPath
from phonokern.corpus.read import TierOption, read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.sidecars import LABEL_SUFFIXES, LabelFile, attach_labels
from phonokern.corpus.sphinx import read_transcription
from phonokern.corpus.tier_choice import TierChoice
from phonokern.evaluation.label_files import find_label_files
from phonokern.evaluation.result_files import is_result
from phonokern.formats import limits, timit
from phonokern.formats.labels import read_labels

TRANSCRIPTIONS = (".transcription", ".trn")  # lines of `words (name)`


def read_reference(source: StrPath | Corpus, tier: TierOption = None) -> Corpus:
    """Read what hypotheses are scored against.

    Parameters
    ----------
    source : path-like or Corpus
        A corpus, a Sphinx transcription or sclite trn file, or label files without audio.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.

    Returns
    -------
    Corpus
        The transcribed recordings. Where there is no audio, a recording's path is that of its
        labels.
    """
    if isinstance(source, Corpus):
        return read_corpus(source, tier=tier)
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
    return read_corpus(Corpus(place, tuple(recordings), problems=tuple(problems)), need="text")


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
