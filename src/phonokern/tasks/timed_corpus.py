"""A corpus with phone times, from its own labels or from results that lie elsewhere."""

from dataclasses import replace
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.progress import log
from phonokern.core.types import Seconds, StrPath
from phonokern.corpus.corrections import inner_times, times_of
from phonokern.corpus.read import CorpusSource, read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.sidecars import EDITED_SUFFIXES, LabelFile, attach_labels
from phonokern.corpus.speaker_channels import with_speaker_channels
from phonokern.corpus.tier_choice import TierChoice, TierOption
from phonokern.corpus.words import is_silence
from phonokern.evaluation.label_files import find_label_files, match_names
from phonokern.evaluation.result_files import is_result, latest_files
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.text import read_bytes
from phonokern.formats.watermark import changed_phones, own_times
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
        corpus's own, unless those are later corrections.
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
    place = "the results" if isinstance(labels, Results) else labels
    choice, corrected, outdated = TierChoice.parse(tier), [], []
    for recording in corpus.recordings:
        try:
            if recording.name not in names:
                raise FileError(recording.path, f"has no labels in {place}")
            sources = files[names[recording.name]]
            sources = latest_files([one for one in sources if not _is_transcript(one)] or sources)
            timed = _relabelled(recording, sources, choice)
            if not any(one.phones for one in timed.utterances):
                problems += timed.problems
                raise FileError(
                    sources[0].path, "has no phones tier; name one with --tier NAME=phones"
                )
            result = None if isinstance(labels, Results) else sources[0].path
            if later := _corrected(recording, timed, result, choice):
                timed = later
                corrected.append(recording.name)
            if result and _is_outdated(result, recording) and not (later and _agree(later)):
                outdated.append(recording.name)
            problems += timed.problems
            recordings.append(_with_confidences(timed, result) if result else timed)
        except FileError as error:
            problems.append(error.problem)
    if corrected:
        log.warning(
            f"{len(corrected):,} recording(s), such as {corrected[0]}, have corrections beside the "
            f"audio that are not in {place}, so the tiers beside the audio are used"
        )
    if outdated:
        log.warning(
            f"{len(outdated):,} recording(s), such as {outdated[0]}, have newer labels beside the "
            f"audio than in {labels}; align again so that the phones follow any changes there"
        )
    return corpus.keeping(recordings, problems)


def _corrected(
    recording: Recording, timed: Recording, result: Path | None, choice: TierChoice
) -> Recording | None:
    """The recording with the tiers beside its audio, if these supersede `timed`, from `result`.

    Corrections are often saved only beside the audio, where `align` looks for them.
    """
    suffixes = {".TextGrid", *EDITED_SUFFIXES, result.suffix if result else ".eaf"}
    paths = () if recording.audio else map(recording.path.with_suffix, sorted(suffixes))
    for path in sorted(filter(Path.is_file, paths), key=_modified, reverse=True):
        try:
            if result and read_bytes(path) == read_bytes(result):
                return None
            beside = _relabelled(recording, [LabelFile(path)], choice)
        except FileError:  # such as a transcript without the chosen tier
            continue
        if _phones(beside) and _supersedes(beside, path, timed, result):
            return beside
    return None


def _supersedes(beside: Recording, path: Path, timed: Recording, result: Path | None) -> bool:
    is_newer = result is not None and _modified(path) > _modified(result)
    times, old_times = _inner_times(beside), _inner_times(timed)
    if not (own := own_times(times)):
        return is_newer
    moved = times - own.times
    retyped = any(changed_phones(_spoken(one)) for one in beside.utterances) and (
        [row.label for row in _phones(beside)] != [row.label for row in _phones(timed)]
    )
    if is_newer:  # unless it is only a copy of some earlier result
        return bool(moved) or retyped or times == old_times
    # Copying changes dates, so a corrected copy of an untouched result wins whatever they say.
    is_copy = 2 * len(own.times & old_times) > len(own.times)
    return is_copy and (retyped or not moved <= old_times) and (not result or is_result(result))


def _spoken(utterance: Utterance) -> list[Interval]:
    return [row for row in utterance.phones if not is_silence(row.label)]


def _phones(recording: Recording) -> list[Interval]:
    return [row for one in recording.utterances for row in _spoken(one)]


def _inner_times(recording: Recording) -> frozenset[Seconds]:
    return inner_times(times_of(_phones(recording)), recording)


def _agree(recording: Recording) -> bool:
    """Whether every word begins and ends with a phone, as it may not once it has been moved."""
    words = [row for one in recording.utterances for row in one.words if not is_silence(row.label)]
    return times_of(words) <= times_of(_phones(recording))


def _is_outdated(result: Path, recording: Recording) -> bool:
    beside = recording.path.with_suffix(result.suffix)
    if recording.audio or not beside.is_file():
        return False
    return _modified(beside) > _modified(result) and read_bytes(beside) != read_bytes(result)


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns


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
