"""Score a folder of results against a reference."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import cast

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.output import check_output
from phonokern.core.types import StrPath
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.records import Recording
from phonokern.evaluation.compare import compare, without_dialect_sentences
from phonokern.evaluation.diarization import DiarizationScores
from phonokern.evaluation.hypotheses import match_hypotheses, read_hypotheses
from phonokern.evaluation.own_output import without_own_output
from phonokern.evaluation.phone_classes import (
    PhoneMap,
    is_timit,
    phone_classes,
    read_phone_map,
)
from phonokern.evaluation.references import read_reference
from phonokern.evaluation.scores import Scores
from phonokern.formats.label_sets import LabelSets, is_label_sets
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.tiers import parse_tier_name
from phonokern.tasks.score_turns import holds_turns, score_turns


@takes_encoding
def score(
    reference: CorpusSource | LabelSets,
    out: StrPath | LabelSets,
    report: StrPath | None = None,
    *,
    sclite: bool = False,
    phone_map: StrPath | PhoneMap | None = None,
    collar: float = 0.0,
    tier: TierOption = None,
    encoding: str | None = None,
) -> Scores | DiarizationScores:
    """Measure word and phone errors, boundary errors and segment accuracy, where each applies.

    Parameters
    ----------
    reference : path-like, Corpus, Annotation or dict
        A corpus, a Sphinx transcription, label files, what `read_labels` returns, or a dict of
        labels or transcripts by name. With `report`, recordings without any labels will do.
    out : path-like, result, Annotation or dict
        The system's results: a folder of label files, one such file, or what a task such as
        `recognize` returned.
    report : path-like, optional
        An HTML page to write.
    sclite : bool, default=False
        By default, error rates count the fewest edits. If True they count those of sclite's
        weighted alignment, and hyphens are kept.
    phone_map : path-like or dict, optional
        Phone labels that count as the same, on either side: a file that lists them on one line, or
        a dict such as ``{"ʃ": "sh"}``. A label alone, or mapped to None, is not scored.
    collar : float, default=0
        For diarisation error, the seconds on each side of a reference boundary that are not scored.
    tier : str or sequence of str, optional
        The reference's tiers to read, as for `read_corpus`.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".

    Returns
    -------
    Scores or DiarizationScores
        The metrics overall and by speaker, and the files that could not be used. The second kind is
        for a reference in RTTM, and for the results of `diarize`.

    Raises
    ------
    PhonokernError
        If there is nothing to compare, or the report cannot be written.
    """
    if (
        isinstance(reference, str | PathLike)
        and isinstance(out, str | PathLike)
        and holds_turns(Path(reference), Path(out))
    ):
        if report or sclite or phone_map or tier:
            raise PhonokernError("turns are scored with no option but the collar")
        return score_turns(Path(reference), Path(out), collar)
    if collar:
        raise PhonokernError("a collar is for turns: an RTTM reference, or results of `diarize`")
    if report:
        check_output(report)
    corpus, notes = without_own_output(read_reference(reference, tier))
    is_labelled = bool(corpus.recordings)
    if not is_labelled and report and not is_label_sets(reference):
        corpus = read_corpus(cast(CorpusSource, reference), need="audio")
    if not corpus.recordings:
        first = f"; {corpus.problems[0]}" if corpus.problems else ""
        raise FileError(corpus.root, f"holds nothing to score against{first}")

    if isinstance(out, str | PathLike):
        place, results = Path(out), read_hypotheses(Path(out), corpus.recordings)
    else:
        place, results = Path("the results"), match_hypotheses(out, corpus.recordings)
    if not results.annotations:
        if results.problems:
            raise PhonokernError(f"no result can be read; {results.problems[0]}")
        example = corpus.recordings[0].name
        raise FileError(place, f"has no result for any recording, such as {example}.TextGrid")

    recordings, notes = list(corpus.recordings), notes + results.notes
    if is_timit(recordings):
        recordings = without_dialect_sentences(recordings)
        left_out = ", and sa1 and sa2 left out" if len(recordings) < len(corpus.recordings) else ""
        notes.append(f"TIMIT labels: phones are folded to 39 classes{left_out}.")
    if results.unmatched:
        notes.append(
            f"{len(results.unmatched):,} result(s) match no recording of the reference and are not "
            f"scored, such as {results.unmatched[0]}."
        )
    recordings = [_with_speaker(one, results.paths.get(one.name)) for one in recordings]
    annotations, places = results.annotations, None
    if report and results.paths:
        from phonokern.tasks.report import with_confidences  # slow to import

        annotations, places = with_confidences(annotations, results.paths)
    same_phones, map_notes = read_phone_map(phone_map or {}, _labels(recordings, annotations))
    classes, notes = phone_classes(recordings, same_phones), notes + map_notes
    comparisons = compare(recordings, annotations, sclite=sclite, phone_class=classes)
    missing = [one.name for one in recordings if one.name not in results.annotations]
    scores = Scores.of(comparisons, missing, notes, [*corpus.problems, *results.problems])
    if is_labelled and not scores.overall.measures():
        raise FileError(
            place,
            "has nothing to compare with the reference: a transcript is scored against a tier "
            "named words, and phone times against a tier named phones",
        )
    if report:
        from phonokern.evaluation.report.page import write_page

        has_times = scores.overall.word_boundaries or scores.overall.boundaries
        write_page(Path(report), comparisons, annotations, scores, None if has_times else places)
    return scores


def _labels(recordings: list[Recording], results: dict[str, Annotation]) -> Iterator[Interval]:
    yield from (row for one in recordings for own in one.utterances for row in own.phones)
    for tier in (tier for result in results.values() for tier in result.tiers):
        yield from tier.intervals if parse_tier_name(tier.name).role == "phones" else ()


def _with_speaker(recording: Recording, result: Path | None) -> Recording:
    """Name the speaker after the result's folder, where the reference names none."""
    if recording.utterances[0].speaker:
        return recording
    folder = result.absolute().parent.name if result else None
    utterances = tuple(replace(one, speaker=folder or "?") for one in recording.utterances)
    return replace(recording, utterances=utterances)
