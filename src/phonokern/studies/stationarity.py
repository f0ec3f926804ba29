"""Thesis 2.5.1: are the cepstra of a phone weakly stationary?"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from phonokern.frontend.stationarity import Stationarity
from phonokern.sme.phone_sets import ELEVEN
from phonokern.studies.findings import Cell, Findings, Table
from phonokern.studies.plots import new_figure
from phonokern.studies.timit import read_timit

_FRAMES = 7  # around the middle of a phone
_LAGS = (1, 2, 4)


def run(data: Path, size: int) -> Findings:
    """Measure how the MFCCs move in the middle 70 ms of each phone.

    Parameters
    ----------
    data : Path
        A corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of tokens of each phone.

    Returns
    -------
    Findings
        Each phone's drift and autocorrelation.
    """
    timit = read_timit(data)
    middles = [
        (phone, utterance.frames[(first + end - _FRAMES) // 2 :][:_FRAMES])
        for utterance in timit.utterances(ELEVEN)
        for first, end, phone in utterance.spans
        if end - first >= _FRAMES
    ]
    phones = np.array([phone for phone, _ in middles], int)
    repeated = np.flatnonzero(np.bincount(phones) >= 2)
    timit.require(repeated, repeated)
    figure, (left, right) = new_figure("Within a phone's middle 70 ms", 1, 2, (10, 4))
    rows: list[Sequence[Cell]] = []
    for phone in repeated:
        tokens = np.array([frames for own, frames in middles if own == phone][:size])
        statistics, name = Stationarity.of(tokens), ELEVEN[phone]
        correlations = [float(statistics.autocorrelation(lag).mean()) for lag in range(_FRAMES)]
        rows.append(
            (
                name,
                len(tokens),
                100 * float(statistics.drift.mean()),
                *(correlations[lag] for lag in _LAGS),
            )
        )
        style = "--" if name in ("n", "s", "z") else "-"
        times = 10 * np.arange(_FRAMES)
        left.plot(
            times - times.mean(),
            np.linalg.norm(statistics.mean - statistics.mean[_FRAMES // 2], axis=1),
            style,
        )
        right.plot(times, correlations, style, label=name)
    left.set(xlabel="ms from the middle", ylabel="distance of the mean from the middle's")
    right.set(xlabel="lag in ms", ylabel="autocorrelation")
    right.legend(ncols=3)
    header = ("phone", "tokens", "drift %", *(f"autocorrelation at {10 * lag} ms" for lag in _LAGS))
    note = (
        "Means over the 13 coefficients, from all speakers: nothing is trained. Drift is the share "
        "of the variance that is due to a moving mean, and is near 0 for a stationary phone."
    )
    return Findings(Table(header, rows), figure, note)
