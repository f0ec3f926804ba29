"""A corpus with phone times, from its own labels or from results that lie elsewhere."""

from dataclasses import replace
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.read import CorpusSource, read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.sidecars import LabelFile, attach_labels
from phonokern.corpus.speaker_channels import with_speaker_channels
from phonokern.corpus.tier_choice import TierChoice, TierOption
from phonokern.evaluation.label_files import find_label_files, match_names
from phonokern.evaluation.result_files import latest_files
from phonokern.formats.records import Annotation
from phonokern.formats.text import read_bytes
from phonokern.tasks.align_checks import PHONE, confidence_lookup, read_table
from phonokern.tasks.results import CONFIDENCE_TABLE
from phonokern.tasks.tier_results import Results

LabelSource = StrPath | Results | None


def timed_corpus(
    source: CorpusSource,
    labels: LabelSource = None,
    *,
    text: str | Annotation | None = None,
    tier: TierOption = None,
    rate: int | None = None,
) -> Corpus:
    """Read a corpus whose phones have times, and the aligner's confidence where that is known.

    Parameters
    ----------
    source : path, Corpus, Audio or ndarray
        As for `read_corpus`.
    labels : path or Results, optional
        A folder of label files, or what `align` or `recognize` returned. Their tiers replace the
        corpus's own.
    text, tier, rate
        As for `read_corpus`.

    Returns
    -------
    Corpus
    """
    if labels is None:
        corpus = read_corpus(source, need="phone_times", text=text, tier=tier, rate=rate)
        found = [
            one if one.audio else _with_confidences(one, one.path) for one in corpus.recordings
        ]
        return replace(corpus, recordings=tuple(found))
    corpus, problems = read_corpus(source, need="audio", text=text, rate=rate), list[Problem]()
    if isinstance(labels, Results):
        files = {
            name: [LabelFile(Path(name), labels=one)] for name, one in labels.annotations.items()
        }
    else:
        files = find_label_files(Path(labels), problems)
    names, recordings = match_names((one.name for one in corpus.recordings), files), []
    outdated = []
    for recording in corpus.recordings:
        try:
            if recording.name not in names:
                place = "the results" if isinstance(labels, Results) else labels
                raise FileError(recording.path, f"has no labels in {place}")
            sources = files[names[recording.name]]
            sources = latest_files([one for one in sources if not _is_transcript(one)] or sources)
            timed = _relabelled(recording, sources, TierChoice.parse(tier))
            problems += timed.problems
            if not any(one.phones for one in timed.utterances):
                raise FileError(
                    sources[0].path, "has no phones tier; name one with --tier NAME=phones"
                )
            if not isinstance(labels, Results):
                timed = _with_confidences(timed, sources[0].path)
                if _is_outdated(sources[0].path, recording):
                    outdated.append(recording.name)
            recordings.append(timed)
        except FileError as error:
            problems.append(error.problem)
    if outdated:
        log.warning(
            f"{len(outdated):,} recording(s), such as {outdated[0]}, have newer labels beside the "
            f"audio than in {labels}; align again so that any corrections there are used"
        )
    return corpus.keeping(recordings, problems)


def _is_outdated(result: Path, recording: Recording) -> bool:
    """Corrections are often saved only beside the audio, where `align` looks for them."""
    beside = recording.path.with_suffix(result.suffix)
    if recording.audio or not beside.is_file():
        return False
    is_newer = beside.stat().st_mtime > result.stat().st_mtime
    return is_newer and read_bytes(beside) != read_bytes(result)


def _is_transcript(source: LabelFile) -> bool:
    return source.path.suffix.lower() == ".txt"


def _relabelled(recording: Recording, sources: list[LabelFile], choice: TierChoice) -> Recording:
    first = recording.utterances[0]
    whole = Utterance(first.speaker, 0.0, recording.duration)
    bare = replace(recording, utterances=(whole,), annotation=None, speaker_tiers=False)
    timed = attach_labels(bare, sources, "phone_times", choice)
    channels = {one.speaker: one.channel for one in recording.utterances}
    utterances = (
        replace(
            one, channel=one.channel if channels.get(one.speaker) is None else channels[one.speaker]
        )
        for one in timed.utterances
    )
    return with_speaker_channels(replace(timed, utterances=tuple(utterances)))


def _with_confidences(recording: Recording, beside: Path) -> Recording:
    """A phone that the user has since moved or relabelled gets none."""
    if not (path := beside.with_suffix(CONFIDENCE_TABLE)).is_file():
        return recording
    try:
        checks = read_table(path, recording.name).checks
    except FileError as error:
        log.warning(f"{error}, so those are left blank")
        return recording
    rated = confidence_lookup(checks, PHONE)
    utterances = (replace(u, phones=tuple(map(rated, u.phones))) for u in recording.utterances)
    return replace(recording, utterances=tuple(utterances))
