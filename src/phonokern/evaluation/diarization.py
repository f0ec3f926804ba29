"""Diarisation error: the speech that is missed, invented or given to the wrong speaker."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import Problem
from phonokern.core.types import Array, Seconds
from phonokern.formats.records import Interval

Turns = Mapping[str, Sequence[Interval]]  # by speaker


class DiarizationError(NamedTuple):
    """Seconds of each kind. Where two people speak at once, the time counts twice.

    Attributes
    ----------
    speech : float
        In the reference.
    missed, false_alarm, confusion : float
        Speech that the result lacks, that it adds, and that it gives to another speaker.
    """

    speech: Seconds
    missed: Seconds
    false_alarm: Seconds
    confusion: Seconds

    @classmethod
    def total(cls, errors: Sequence["DiarizationError"]) -> "DiarizationError":
        """The sum of several `errors`."""
        return cls(*np.reshape(errors, (-1, 4)).sum(axis=0).tolist())

    def percent(self, seconds: Seconds) -> float:
        """Some `seconds` as a percentage of the speech; 0 or 100 if there is no speech."""
        return 100 * seconds / self.speech if self.speech else 100.0 * bool(seconds)

    @property
    def rate(self) -> float:
        """The diarisation error rate, in percent."""
        return self.percent(self.missed + self.false_alarm + self.confusion)

    @property
    def right(self) -> float:
        """The percentage of the speech that is under the right speaker."""
        return 100 - self.percent(self.missed + self.confusion)


@dataclass(frozen=True)
class DiarizationScores:
    """What `score` returns for turns. It prints as a summary.

    Attributes
    ----------
    recordings : dict of str to DiarizationError
        By the recording's name.
    collar : float
        The seconds on each side of a reference boundary that are not scored.
    missing : list of str
        Recordings with no result. All their speech counts as missed.
    problems : list of Problem
        The files that could not be used.
    """

    recordings: dict[str, DiarizationError]
    collar: Seconds
    missing: list[str]
    problems: list[Problem]

    @property
    def overall(self) -> DiarizationError:
        """The errors of all recordings together."""
        return DiarizationError.total(list(self.recordings.values()))

    def to_json(self) -> str:
        """Every figure, as JSON. Rates are percentages, and all else is in seconds."""

        def figures(error: DiarizationError) -> dict[str, float]:
            rates = {"diarization_error": error.rate, "right_speaker": error.right}
            return {key: round(value, 3) for key, value in (rates | error._asdict()).items()}

        each = {name: figures(error) for name, error in self.recordings.items()}
        rest = {"collar": self.collar, "missing": self.missing, "recordings": each}
        return json.dumps({"overall": figures(self.overall), **rest}, indent=2)

    def __str__(self) -> str:
        error = self.overall
        missed, false_alarm, confusion = map(error.percent, error[1:])
        return (
            f"{len(self.recordings):,} recording(s), {error.speech:,.0f} s of speech, "
            f"a collar of {self.collar:g} s\n"
            f"Diarisation error: {error.rate:.1f}% ({missed:.1f}% missed, "
            f"{false_alarm:.1f}% false alarm, {confusion:.1f}% wrong speaker)\n"
            f"Speech under the right speaker: {error.right:.1f}%"
        )


def diarization_error(reference: Turns, result: Turns, collar: Seconds = 0.0) -> DiarizationError:
    """Compare the turns of one recording, under the best pairing of the speakers.

    Parameters
    ----------
    reference, result : mapping of str to sequence of Interval
        The turns of each speaker. The names need not agree.
    collar : float, default=0
        Seconds on each side of every reference boundary that are not scored.

    Returns
    -------
    DiarizationError
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    bounds = [time for rows in reference.values() for row in rows for time in row[:2]]
    collars = [Interval(time - collar, time + collar, "") for time in bounds]
    every = [*reference.values(), *result.values(), collars]
    edges = np.unique([time for rows in every for row in rows for time in row[:2]])
    seconds = np.diff(edges) * ~_covered(collars, edges)
    ref, hyp = (
        np.reshape([_covered(rows, edges) for rows in own.values()], (len(own), len(seconds)))
        for own in (reference, result)
    )
    shared = (ref * seconds) @ hyp.T
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    spoken, found = ref.sum(axis=0), hyp.sum(axis=0)
    counts = spoken, (spoken - found).clip(0), (found - spoken).clip(0), np.minimum(spoken, found)
    speech, missed, false_alarm, both = (float(seconds @ count) for count in counts)
    return DiarizationError(speech, missed, false_alarm, max(both - float(right), 0.0))


def _covered(rows: Sequence[Interval], edges: Array) -> Array:
    """Whether each stretch between two `edges` lies in one of the `rows`."""
    starts, ends = (np.sort([row[side] for row in rows]) for side in (0, 1))
    return starts.searchsorted(edges[:-1], "right") > ends.searchsorted(edges[:-1], "right")
