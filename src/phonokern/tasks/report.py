"""The HTML report of an alignment, with its confidences and its places to check."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from phonokern.core.types import StrPath
from phonokern.corpus.records import Corpus, Recording
from phonokern.evaluation.compare import compare
from phonokern.evaluation.report.page import write_page
from phonokern.evaluation.report.places import Place
from phonokern.evaluation.result_files import is_result
from phonokern.evaluation.scores import Scores
from phonokern.formats.records import Annotation, Tier
from phonokern.formats.tiers import parse_tier_name
from phonokern.tasks.align_checks import PHONE, WORD, Check, confidence_lookup, ranked, read_table
from phonokern.tasks.results import CONFIDENCE_TABLE


def write_report(
    path: StrPath,
    corpus: Corpus,
    results: Mapping[str, Annotation],
    checks: Sequence[Check] | None = None,
    *,
    afresh: bool = True,
) -> None:
    """Write the HTML report of an alignment.

    Word errors are left out: an aligner is given the words.

    Parameters
    ----------
    path : path-like
        The file to write.
    corpus : Corpus
        The recordings. Any times that they have are shown as the reference.
    results : Mapping[str, Annotation]
        The alignments, by recording name.
    checks : sequence of Check, optional
        The places to check, the worst first. By default they are found from the results.
    afresh : bool, default=True
        Whether the aligner placed every boundary. If it kept the corpus's, they are no reference.
    """
    recordings = corpus.recordings if afresh else tuple(map(_untimed, corpus.recordings))
    comparisons = compare(recordings, results, word_errors=False)
    missing = [one.name for one in corpus.recordings if one.name not in results]
    places = None if checks is None else _places(checks)
    write_page(Path(path), comparisons, results, Scores.of(comparisons, missing), places)


def with_confidences(
    results: Mapping[str, Annotation], paths: Mapping[str, Path]
) -> tuple[dict[str, Annotation], list[Place] | None]:
    """Add what `align` wrote beside its results, as most label formats keep no confidences.

    Parameters
    ----------
    results : Mapping[str, Annotation]
        Results that were read from files, by recording name.
    paths : Mapping[str, Path]
        Those files.

    Returns
    -------
    results : dict[str, Annotation]
        With a confidence for each label that is still as `align` placed it.
    places : list of Place or None
        The places to check, the worst first; None if there are no tables of confidences.
    """
    found, checks = dict(results), list[Check]()
    for name, result in results.items():
        if is_result(table := paths[name].with_name(paths[name].stem + CONFIDENCE_TABLE)):
            own = read_table(table, name).checks
            tiers = tuple(_with_confidences(tier, own) for tier in result.tiers)
            found[name] = replace(result, tiers=tiers)
            checks += own
    return found, _places(ranked(checks)) if checks else None


def _untimed(recording: Recording) -> Recording:
    utterances = tuple(replace(one, words=(), phones=()) for one in recording.utterances)
    return replace(recording, utterances=utterances)


def _with_confidences(tier: Tier, checks: list[Check]) -> Tier:
    kind = {"words": WORD, "phones": PHONE}.get(parse_tier_name(tier.name).role or "")
    return replace(tier, intervals=tuple(map(confidence_lookup(checks, kind), tier.intervals)))


def _places(checks: Sequence[Check]) -> list[Place]:
    return [Place(c.recording, c.start, c.end, c.label, c.reason, c.speaker) for c in checks]
