"""What `classify` returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from phonokern.classification.coding import Agreement
from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.types import Array, Seconds
from phonokern.corpus.records import Recording
from phonokern.formats.records import Interval
from phonokern.tasks.tier_results import Results


class LabelledSegment(NamedTuple):
    """One row of segments.csv.

    Attributes
    ----------
    recording, speaker : str
        Their names.
    start, end : float
        The segment's times, in seconds.
    label, runner_up : str
        The likeliest label and the next; "" is a pause.
    probability, runner_up_probability : float
        Their probabilities.
    """

    recording: str
    speaker: str
    start: Seconds
    end: Seconds
    label: str
    probability: float
    runner_up: str
    runner_up_probability: float


@dataclass
class Classification(Results):
    """The result of `classify`.

    Attributes
    ----------
    annotations, paths, problems
        As in `Results`.
    labels : sequence of str
        The labels that the model chooses among.
    segments : list of LabelledSegment
        Every interval of the phones tiers, or for a coding, every token that was uncoded.
    probabilities : dict of str to ndarray of shape (segments, labels)
        By the recording's name, with a row for each of its `segments`.
    agreement : Agreement or None
        If a coding was learned, how well it predicts the user's codes on held-out tokens.
    """

    labels: Sequence[str] = ()
    segments: list[LabelledSegment] = field(default_factory=list)
    probabilities: dict[str, Array] = field(default_factory=dict)
    agreement: Agreement | None = None

    def to_pandas(self) -> DataFrame:
        """The `segments` as a DataFrame."""
        return data_frame(self.segments, LabelledSegment._fields)

    def add(
        self,
        recording: Recording,
        speaker: str,
        phones: Sequence[Interval],
        probabilities: Array,
        gaps: Collection[int] = (),
    ) -> list[Interval]:
        """Note the (phones, labels) `probabilities` of some `phones` of `speaker` in `recording`.

        Those whose numbers are in `gaps` stay blank whatever they sound like.
        Returns the phones with their likeliest labels, and without those that stay blank.
        """
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
        top = np.take_along_axis(probabilities, best, axis=1).round(4).tolist()
        found = [
            LabelledSegment(
                recording.name, speaker, *phone[:2], self.labels[a], p, self.labels[b], q
            )
            for phone, (a, b), (p, q) in zip(phones, best.tolist(), top, strict=True)
        ]
        for n in gaps:
            found[n] = found[n]._replace(
                label="", probability=1.0, runner_up="", runner_up_probability=0.0
            )
        self.segments += found
        return [
            Interval(one.start, one.end, one.label, one.probability) for one in found if one.label
        ]
