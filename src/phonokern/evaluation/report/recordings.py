"""Each recording as the page holds it: a row of figures, and its tiers with their marks."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from phonokern.corpus.words import is_silence
from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.metrics import point_figure
from phonokern.evaluation.report.places import is_doubtful
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.tiers import TIMED_ROLES, parse_tier_name


def confidences(comparisons: Sequence[Comparison]) -> list[float]:
    """The confidences of each of the `comparisons`' phones, or else words, without silences."""

    def of(rows: Sequence[Interval]) -> list[float]:
        return [r.confidence for r in rows if r.confidence is not None and not is_silence(r.label)]

    return [c for one in comparisons for c in of(one.hypothesis_phones) or of(one.hypothesis_words)]


def figure_row(comparisons: Sequence[Comparison], figures: Sequence[str]) -> list[float | None]:
    """Sum up some utterances.

    Parameters
    ----------
    comparisons : sequence of Comparison
        Those of one recording or speaker.
    figures : sequence of str
        Keys of `FIGURES`.

    Returns
    -------
    list of float or None
        Each figure and then the mean confidence, in percent; None where it does not apply.
    """
    values = confidences(comparisons)
    row = [point_figure(comparisons, name) for name in figures]
    row.append(100 * fmean(values) if values else None)
    return [None if value is None else round(value, 1) for value in row]


def packed_tiers(comparisons: Sequence[Comparison], result: Annotation | None) -> str:
    """Pack what the viewer shows of one recording.

    Parameters
    ----------
    comparisons : sequence of Comparison
        Those of the recording's utterances.
    result : Annotation or None
        The system's result for it.

    Returns
    -------
    str
        JSON, deflated and in base64. `tiers` lists [name, is reference, labels], and a label is
        [start, end, text, confidence, marks]. `checked` lists the marks that were looked for.
        `transcripts` lists [start, end, text] for a reference without word times, and `text` is a
        result without times.
    """
    wrong = {row for one in comparisons for row in one.wrong}
    misplaced = {row for one in comparisons for row in one.misplaced}

    def marked(row: Interval) -> list[Any]:
        marks = {"wrong": row in wrong, "misplaced": row in misplaced, "doubt": is_doubtful(row)}
        return [*_label(row), " ".join(mark for mark, applies in marks.items() if applies)]

    own = [
        tier
        for tier in (result.tiers if result else ())
        if parse_tier_name(tier.name).role in TIMED_ROLES and not tier.points
    ]
    tiers = [(tier.name, False, list(map(marked, tier.intervals))) for tier in own]
    tiers += [(name, True, list(map(_label, rows))) for name, rows in _references(comparisons)]
    checked = {
        "wrong": any(one.words or one.phones for one in comparisons),
        "misplaced": any(one.word_boundaries or one.matched_boundaries for one in comparisons),
        "doubt": any(row.confidence is not None for tier in own for row in tier.intervals),
    }
    untimed = [one.utterance for one in comparisons if one.words and not one.utterance.words]
    content = {
        "tiers": tiers,
        "checked": [mark for mark, was_checked in checked.items() if was_checked and own],
        "transcripts": [(one.start, one.end, one.text) for one in untimed],
        "text": result.text if result else None,
    }
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode(errors="replace"))).decode()


def _label(row: Interval) -> list[Any]:
    confidence = None if row.confidence is None else round(row.confidence, 3)
    return [round(row.start, 6), round(row.end, 6), row.label, confidence]


def _references(comparisons: Sequence[Comparison]) -> list[tuple[str, list[Interval]]]:
    tiers: dict[str, list[Interval]] = defaultdict(list)
    several = len({one.utterance.speaker for one in comparisons}) > 1
    for utterance in (one.utterance for one in comparisons):
        owner = f"{utterance.speaker} - " if several else ""
        for role, rows in (("phones", utterance.phones), ("words", utterance.words)):
            tiers[f"reference {owner}{role}"] += (row for row in rows if row.label)
    return [(name, rows) for name, rows in tiers.items() if rows]
