"""Measures every timed phone of a corpus, and lays the results out as columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError, Problem
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array, Seconds
from phonokern.corpus.context import label_over, speakers_tiers
from phonokern.corpus.corrections import CHECK_TIER
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import runs_of, segment_of
from phonokern.formats.records import Interval
from phonokern.formats.tiers import tier_meaning
from phonokern.frontend.base import Segment
from phonokern.lexicon.phone_types import OTHER, VOWEL, PhoneSet
from phonokern.measurement.acoustics import Acoustics, measure_acoustics
from phonokern.measurement.formant_choice import choose_formants
from phonokern.measurement.formant_tracks import MIDDLE, PERCENTS, FormantTracks
from phonokern.measurement.lobanov import lobanov_scores
from phonokern.measurement.tokens import PhoneToken, phone_tokens

Columns = dict[str, Array]

_FIRST_COLUMNS = (
    "recording speaker word phone previous next start end duration f0 f1 f2 f3 confidence"
)
_MARGIN: Seconds = 0.5  # read on each side of a run of phones
_LONGEST_RUN: Seconds = 20
_SHORT: Seconds = 0.03  # the analysis window then holds more of the neighbours than of the phone


class _Run(NamedTuple):
    recording: Recording
    audio: Segment
    tokens: list[PhoneToken]


def measure_phones(
    recordings: Sequence[Recording], phones: PhoneSet
) -> tuple[Columns, list[Problem]]:
    """Measure every phone.

    Parameters
    ----------
    recordings : sequence of Recording
        With phone times. A speaker's formants are chosen in the light of all their vowels.
    phones : PhoneSet
        Their labels.

    Returns
    -------
    columns : dict of str to ndarray of shape (phones,)
        Those of docs/measuring.md, or none if there are no phones. Missing numbers are NaN.
    problems : list of Problem
        One for each recording that is left out because its audio is damaged.
    """
    runs = [run for recording in recordings for run in _runs(recording, phones)]
    work = [(run.audio, _times(run.tokens), np.array([t.type for t in run.tokens])) for run in runs]
    found = list(zip(runs, parallel_map(_measured, work, title="Measuring"), strict=True))
    damaged = {run.recording.name: one for run, one in found if isinstance(one, Problem)}
    kept = [
        (run, one)
        for run, one in found
        if run.recording.name not in damaged and isinstance(one, Acoustics)
    ]
    if not kept:
        return {}, list(damaged.values())
    runs, parts = [run for run, _ in kept], [one for _, one in kept]
    columns = _token_columns([token for run in runs for token in run.tokens])
    *measures, candidates = zip(*parts, strict=True)
    f0, voicing, intensity, moments, tracked = map(np.concatenate, measures)
    tracks = FormantTracks(*map(np.concatenate, zip(*candidates, strict=True)))
    columns |= {"f0": f0[:, MIDDLE].round(1), "voicing": voicing, "intensity": intensity.round(1)}
    columns |= _formant_columns(columns, tracks, np.flatnonzero(tracked))
    columns |= {f"f0_{percent}": f0[:, n].round(1) for n, percent in enumerate(PERCENTS)}
    columns |= {"cog": moments[:, 0].round(), "spectral_sd": moments[:, 1].round()}
    columns |= {"skewness": moments[:, 2].round(3), "kurtosis": moments[:, 3].round(3)}
    for name, column in _tier_columns(runs).items():
        columns[f"{name}_tier" if name in columns else name] = column
    first = {name: columns[name] for name in _FIRST_COLUMNS.split()}
    return first | columns, list(damaged.values())


def _runs(recording: Recording, phones: PhoneSet) -> Iterator[_Run]:
    for utterance in recording.utterances:
        tokens = list(phone_tokens(recording.name, utterance, phones))
        for run in runs_of(_times(tokens), 2 * _MARGIN, _LONGEST_RUN):
            start = max(tokens[run][0].start - _MARGIN, 0.0)
            end = min(tokens[run][-1].end + _MARGIN, recording.duration)
            audio = segment_of(recording, utterance)._replace(start=start, end=end)
            yield _Run(recording, audio, tokens[run])


def _times(tokens: list[PhoneToken]) -> Array:
    return np.array([(token.start, token.end) for token in tokens])


def _measured(work: tuple[Segment, Array, Array]) -> Acoustics | Problem:
    try:
        return measure_acoustics(*work)
    except FileError as error:
        return error.problem


def _token_columns(tokens: list[PhoneToken]) -> Columns:
    columns = {
        name: np.array(cells, object if isinstance(cells[0], str) else float)
        for name, cells in zip(PhoneToken._fields, zip(*tokens, strict=True), strict=True)
    }
    columns["duration"] = columns["end"] - columns["start"]
    return {name: one if one.dtype == object else one.round(6) for name, one in columns.items()}


def _formant_columns(columns: Columns, tracks: FormantTracks, rows: Array) -> Columns:
    """`tracks` are those of the table's `rows`."""
    count, is_vowel = len(columns["phone"]), columns["type"] == VOWEL
    hertz, widths = np.full((count, len(PERCENTS), 3), np.nan), np.full((count, 3), np.nan)
    ceilings, lobanov = np.full(count, np.nan), np.full((count, 3), np.nan)
    doubts: dict[str, Array] = defaultdict(lambda: np.zeros(count, bool))
    doubts["unvoiced"][rows] = np.isnan(columns["f0"][rows])
    doubts["short"][rows] = columns["duration"][rows] < _SHORT
    # Tone leaves a vowel as it is, but its unstressed tokens may differ widely, as AH0 does.
    bases = np.unique(columns["base"].astype(str), return_inverse=True)[1]
    phones = 2 * bases + (columns["stress"] == 0)
    speakers = np.unique(columns["speaker"][rows].astype(str), return_inverse=True)[1]
    for speaker in np.unique(speakers):
        own = rows[chosen := speakers == speaker]
        voices = is_vowel[own] if is_vowel[own].any() else columns["type"][own] == OTHER
        candidates = FormantTracks(*(part[chosen] for part in tracks))
        found = choose_formants(candidates, columns["f0"][own], phones[own], voices)
        hertz[own] = found.hertz.round()
        widths[own] = found.bandwidths
        ceilings[own] = found.ceilings
        for reason, holds in found.doubts.items():
            doubts[reason][own] = holds
        vowels = own[is_vowel[own]]
        is_doubtful = np.any([holds[vowels] for holds in doubts.values()], axis=0)
        lobanov[vowels] = lobanov_scores(hertz[vowels, MIDDLE], bases[vowels], is_doubtful)
    reasons = np.full(count, "", object)
    for reason, holds in doubts.items():
        reasons[holds] += f" {reason}"
    numbers = list(enumerate("123"))
    return {
        **{f"f{name}": hertz[:, MIDDLE, n] for n, name in numbers},
        "doubtful": reasons != "",
        "doubt": np.array([text.strip() for text in reasons], object),
        **{f"f{name}_lobanov": lobanov[:, n].round(3) for n, name in numbers},
        **{f"b{name}": widths[:, n].round() for n, name in numbers},
        "ceiling": ceilings,
        **{
            f"f{name}_{percent}": hertz[:, place, n]
            for n, name in numbers
            for place, percent in enumerate(PERCENTS)
        },
    }


def _tier_columns(runs: list[_Run]) -> Columns:
    """The labels of the user's other tiers, such as a coding of variants."""
    count = sum(len(run.tokens) for run in runs)
    columns: Columns = defaultdict(lambda: np.full(count, "", object))
    first, tiers = 0, {}
    for recording, _, tokens in runs:
        if (key := (recording.name, tokens[0].speaker)) not in tiers:
            tiers[key] = speakers_tiers(recording, key[1])
        for name, tier in tiers[key].items():
            is_other = tier_meaning(tier).role in (None, "notes") and name != CHECK_TIER
            # "words (original)" is the user's earlier tier, which a result keeps beside its own.
            if is_other and "(original" not in name:
                for row, token in enumerate(tokens, first):
                    if label := label_over(tier, Interval(token.start, token.end, "")):
                        columns[name][row] = label.label
        first += len(tokens)
    return dict(columns)
