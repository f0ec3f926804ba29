"""Filling in the page's template."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from phonokern.core.output import write_output
from phonokern.evaluation.bootstrap import bootstrap_percent
from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.metrics import TITLES, resampling_groups
from phonokern.evaluation.references import has_audio
from phonokern.evaluation.report import charts
from phonokern.evaluation.report.excerpts import confidences, galleries
from phonokern.evaluation.scores import Scores

_PACKAGE = "phonokern.evaluation.report"
_MAX_SPEAKERS, _MAX_MISSING = 500, 100


class Headline(NamedTuple):
    """One of the figures at the top of the page.

    Attributes
    ----------
    title : str
        The heading.
    value : float
        In percent.
    low : float or None
        The lower end of the 95% interval, if there is one.
    high : float or None
        The upper end of that interval.
    detail : str
        The line of text under the figure.
    """

    title: str
    value: float
    low: float | None
    high: float | None
    detail: str


def write_page(path: Path, comparisons: Sequence[Comparison], scores: Scores) -> None:
    """Write the report as one self-contained HTML file.

    Parameters
    ----------
    path : Path
        The file to write.
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.
    scores : Scores
        The metrics of those comparisons.
    """
    environment = Environment(
        loader=PackageLoader(_PACKAGE, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cut"] = _cut
    script = (files(_PACKAGE) / "assets" / "player.js").read_text(encoding="utf-8")
    confidence_lists = [confidences(one) for one in comparisons]
    histograms = (
        charts.boundary_histogram(comparisons),
        charts.confidence_histogram([value for own in confidence_lists for value in own]),
    )
    columns, rows = _speaker_table(comparisons, scores)
    missing = set(scores.missing)
    page = environment.get_template("page.html").render(
        scores=scores,
        headlines=_headlines(comparisons, confidence_lists, scores),
        columns=columns,
        speakers=rows[:_MAX_SPEAKERS],
        missing=scores.missing[:_MAX_MISSING],
        histograms=[histogram for histogram in histograms if histogram],
        matrices=charts.confusion_matrices(comparisons),
        galleries=galleries([one for one in comparisons if one.recording.name not in missing]),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_output(path, page.encode(errors="replace"))


def _headlines(
    comparisons: Sequence[Comparison], confidence_lists: list[list[float]], scores: Scores
) -> list[Headline]:
    metrics = [(TITLES[name], m.percent, m.detail) for name, m in scores.overall.measures().items()]
    if any(counts := [len(own) for own in confidence_lists]):
        mean = bootstrap_percent(
            list(map(sum, confidence_lists)), resampling_groups(comparisons), counts
        )
        metrics.append(("Mean confidence", mean, "the model's own estimate, not a measurement"))
    return [Headline(title, e.value, e.low, e.high, detail) for title, e, detail in metrics]


def _speaker_table(
    comparisons: Sequence[Comparison], scores: Scores
) -> tuple[list[str], list[tuple[str, list[str]]]]:
    by_speaker = defaultdict(list)
    for one in comparisons:
        by_speaker[one.utterance.speaker].append(one)
    table: dict[str, dict[str, str]] = {}
    for speaker, metrics in scores.speakers.items():
        own = by_speaker[speaker]
        cells = table[speaker] = {"Utterances": f"{len(own):,}"}
        if all(has_audio(one.recording) for one in own):
            cells["Minutes"] = f"{sum(o.utterance.end - o.utterance.start for o in own) / 60:.1f}"
        cells |= {TITLES[name]: f"{m.percent}%" for name, m in metrics.measures().items()}
        if values := [value for one in own for value in confidences(one)]:
            cells["Mean confidence"] = f"{100 * fmean(values):.1f}%"
    columns = list(dict.fromkeys(title for cells in table.values() for title in cells))
    return columns, [(name, [cells.get(c, "–") for c in columns]) for name, cells in table.items()]


def _cut(text: str, length: int) -> str:
    """Truncate users' text, to limit the size of the page."""
    return text if len(text) <= length else text[: length - 1] + "…"
