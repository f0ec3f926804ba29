"""Filling in the page's template."""

import base64
import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from phonokern.core.output import write_output
from phonokern.corpus.records import Recording
from phonokern.evaluation.bootstrap import Estimate, bootstrap_percent
from phonokern.evaluation.compare import MISPLACED_SECONDS, Comparison
from phonokern.evaluation.figures import FIGURES, FigureWording
from phonokern.evaluation.metrics import resampling_groups
from phonokern.evaluation.references import has_audio
from phonokern.evaluation.report import charts
from phonokern.evaluation.report.clips import CLIP_SECONDS, RATE, clips, speaker_channels
from phonokern.evaluation.report.places import LOW_CONFIDENCE, Place, ranked_places
from phonokern.evaluation.report.recordings import confidences, figure_row, packed_tiers
from phonokern.evaluation.scores import Scores
from phonokern.formats.records import Annotation

_PACKAGE = "phonokern.evaluation.report"
_SCRIPTS = ("table.js", "sound.js", "viewer.js", "page.js")
_MOST_PLACES = 5000
# In bytes. The lists come first, then the tiers, and audio takes the rest.
_ALL_DATA, _LEAST_AUDIO = 19e6, 3e6
_CONFIDENCE = FigureWording(
    "Mean confidence", "confidence", "The model's own estimate, not a measurement."
)


def write_page(
    path: Path,
    comparisons: Sequence[Comparison],
    results: Mapping[str, Annotation],
    scores: Scores,
    places: Sequence[Place] | None = None,
) -> None:
    """Write the report as one HTML file, which uses no network.

    Parameters
    ----------
    path : Path
        The file to write.
    comparisons : sequence of Comparison
        One for each utterance, from `compare`.
    results : Mapping[str, Annotation]
        The results that were compared, by recording name.
    scores : Scores
        The metrics of those comparisons.
    places : sequence of Place, optional
        The places to check, the worst first. By default they are found from the comparisons.
    """
    environment = Environment(
        loader=PackageLoader(_PACKAGE, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cut"] = _cut
    script = "\n".join((files(_PACKAGE) / "assets" / name).read_text("utf-8") for name in _SCRIPTS)
    if places is None:
        places = ranked_places(comparisons)
    places = [place for place in places if place.recording in results]
    data = _lists(path, comparisons, results, scores, places)
    _add_tiers_and_audio(data, comparisons, results, places)
    histograms = (
        charts.boundary_histogram(comparisons),
        charts.confidence_histogram(confidences(comparisons)),
    )
    page = environment.get_template("page.html").render(
        scores=scores,
        headlines=_headlines(comparisons, scores),
        histograms=[histogram for histogram in histograms if histogram],
        matrices=charts.confusion_matrices(comparisons),
        place_count=len(places),
        listed_places=len(data["places"]),
        misplaced_ms=round(1000 * MISPLACED_SECONDS),
        low_confidence=LOW_CONFIDENCE,
        data=_json(data),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_output(path, page.encode(errors="replace"))


def _headlines(
    comparisons: Sequence[Comparison], scores: Scores
) -> list[tuple[FigureWording, Estimate, str]]:
    measures = scores.overall.measures()
    found = [(FIGURES[n], measures[n].percent, measures[n].detail) for n in scores.figures]
    lists = [confidences([one]) for one in comparisons]
    if any(counts := list(map(len, lists))):
        mean = bootstrap_percent(list(map(sum, lists)), resampling_groups(comparisons), counts)
        found.append((_CONFIDENCE, mean, f"{sum(counts):,} labels"))
    return found


def _lists(
    page: Path,
    comparisons: Sequence[Comparison],
    results: Mapping[str, Annotation],
    scores: Scores,
    places: Sequence[Place],
) -> dict[str, Any]:
    """The rows of the three tables, in the order of the fields in page.js."""
    by_recording = _grouped(comparisons, lambda one: one.recording.name)
    numbers = {name: number for number, name in enumerate(by_recording)}
    counts = Counter(place.recording for place in places)
    channels = speaker_channels(own[0].recording for own in by_recording.values())
    return {
        "rate": RATE,
        "clipSeconds": CLIP_SECONDS,
        "figures": [one._asdict() for one in (*(FIGURES[n] for n in scores.figures), _CONFIDENCE)],
        "worstSpeaker": scores.worst_speaker,
        "recordings": [
            [
                name,
                _cut(", ".join(dict.fromkeys(one.utterance.speaker for one in own)), 100),
                _duration(own[0].recording, results.get(name)),
                counts[name] if name in results else None,
                figure_row(own, scores.figures),
                _link(own[0].recording, page),
            ]
            for name, own in by_recording.items()
        ],
        "speakers": [
            [name, len(own), figure_row(own, scores.figures)]
            for name, own in _grouped(comparisons, lambda one: one.utterance.speaker).items()
        ],
        "places": [
            [numbers[name], round(start, 6), round(end, 6), _cut(label, 80), _cut(reason, 160)]
            for name, start, end, label, reason, _ in places[:_MOST_PLACES]
        ],
        "channels": {
            number: channels[place.recording, place.speaker]
            for number, place in enumerate(places[:_MOST_PLACES])
            if (place.recording, place.speaker) in channels
        },
    }


def _add_tiers_and_audio(
    data: dict[str, Any],
    comparisons: Sequence[Comparison],
    results: Mapping[str, Annotation],
    places: Sequence[Place],
) -> None:
    """Fill the room that is left, beginning with the recordings of the worst places."""
    by_recording = _grouped(comparisons, lambda one: one.recording.name)
    order = dict.fromkeys([*(place.recording for place in places), *by_recording])
    room, tiers = _ALL_DATA - len(_json(data).encode(errors="replace")), {}
    for name in order:
        packed = packed_tiers(by_recording[name], results.get(name))
        if room - len(packed) < _LEAST_AUDIO:
            break
        tiers[name], room = packed, room - len(packed) - 16
    recordings = {name: by_recording[name][0].recording for name in order}
    audio = clips({n: one for n, one in recordings.items() if has_audio(one)}, places, room)
    for key, held in (("tiers", tiers), ("clips", audio)):
        data[key] = {n: held[name] for n, name in enumerate(by_recording) if name in held}


def _grouped(
    comparisons: Sequence[Comparison], key: Callable[[Comparison], str]
) -> dict[str, list[Comparison]]:
    groups = defaultdict(list)
    for one in comparisons:
        groups[key(one)].append(one)
    return groups


def _duration(recording: Recording, result: Annotation | None) -> float:
    if has_audio(recording):
        return round(recording.duration, 6)
    ends = [row.end for one in recording.utterances for row in (*one.words, *one.phones)]
    return round(max([result.end if result else 0, *ends]), 6)


def _link(recording: Recording, page: Path) -> str | None:
    """The audio file's address from the page, by which audio that is not embedded is played."""
    if recording.audio or not has_audio(recording):
        return None
    try:
        relative = Path(os.path.relpath(recording.path.resolve(), page.parent.resolve()))
    except ValueError:  # on another Windows drive
        return recording.path.absolute().as_uri()
    return quote(os.fsencode(relative.as_posix()))


def _json(data: dict[str, Any]) -> str:
    """With no `<`, so that no label can end the script element that holds it."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _cut(text: str, length: int) -> str:
    """Truncate users' text, to limit the size of the page."""
    return text if len(text) <= length else text[: length - 1] + "…"
