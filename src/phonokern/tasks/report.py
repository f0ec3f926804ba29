"""The HTML report of results that are still in memory, with their confidences."""

from collections.abc import Mapping
from pathlib import Path

from phonokern.core.types import StrPath
from phonokern.corpus.records import Corpus
from phonokern.evaluation.compare import compare
from phonokern.evaluation.report.page import write_page
from phonokern.evaluation.scores import Scores
from phonokern.formats.records import Annotation


def write_report(path: StrPath, corpus: Corpus, results: Mapping[str, Annotation]) -> None:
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
    """
    comparisons = compare(corpus.recordings, results, word_errors=False)
    missing = [one.name for one in corpus.recordings if one.name not in results]
    write_page(Path(path), comparisons, Scores.of(comparisons, missing))
