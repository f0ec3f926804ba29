"""The record that scoring returns, as text and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass

from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.errors import Problem
from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.figures import FIGURES, figure_notes, shown_figures, worst_speaker
from phonokern.evaluation.metrics import (
    Metrics,
    overall_metrics,
    resampling_unit,
    speaker_metrics,
)


@dataclass(frozen=True)
class Scores:
    """The result of scoring. `str` gives it as text.

    Attributes
    ----------
    overall : Metrics
        The metrics of all utterances, with 95% intervals.
    speakers : dict[str, Metrics]
        The metrics of each speaker.
    recordings : int
        The number of recordings scored.
    resampled : {"speakers", "utterances"}
        What was resampled for the intervals.
    missing : tuple[str, ...]
        The names of recordings without a readable hypothesis, which count as wrong.
    notes : tuple[str, ...]
        Sentences on how the figures were reached.
    problems : tuple[Problem, ...]
        The files that could not be used.
    figures : tuple[str, ...]
        The names of the measures that mean something for these results, the headline first.
    worst_speaker : str or None
        The speaker who fares worst by the headline figure; None if all fare alike.
    """

    overall: Metrics
    speakers: dict[str, Metrics]
    recordings: int
    resampled: str
    missing: tuple[str, ...]
    notes: tuple[str, ...]
    problems: tuple[Problem, ...]
    figures: tuple[str, ...]
    worst_speaker: str | None

    @classmethod
    def of(
        cls,
        comparisons: Sequence[Comparison],
        missing: Sequence[str],
        notes: Sequence[str] = (),
        problems: Sequence[Problem] = (),
    ) -> "Scores":
        """Sum up the comparisons.

        Parameters
        ----------
        comparisons : sequence of Comparison
            One for each utterance, from `compare`.
        missing : sequence of str
            The names of recordings without a readable hypothesis, which count as wrong.
        notes : sequence of str, default=()
            Sentences for the reader. More are added for missing hypotheses and unmatched phones.
        problems : sequence of Problem, default=()
            The files that could not be used.

        Returns
        -------
        Scores
            The metrics, overall and by speaker.
        """
        overall, notes = overall_metrics(comparisons), list(notes)
        figures = shown_figures(overall, comparisons)
        speakers = speaker_metrics(comparisons, overall)
        if missing and overall.measures():
            notes.append(f"{len(missing):,} recording(s) have no result and count as wrong.")
        notes += figure_notes(overall, comparisons)
        return cls(
            overall,
            speakers,
            len({one.recording.name for one in comparisons}),
            resampling_unit(comparisons),
            tuple(missing),
            tuple(notes),
            tuple(problems),
            figures,
            worst_speaker(speakers, figures[0]) if figures else None,
        )

    def __str__(self) -> str:
        measures = self.overall.measures()
        lines = [f"{self.recordings:,} recording(s), {len(self.speakers):,} speaker(s)."]
        if any(measure.percent.low is not None for measure in measures.values()):
            lines[0] += f" In brackets: 95% intervals over {self.resampled}."
        for name in self.figures:
            figure, measure = FIGURES[name], measures[name]
            value, _, interval = str(measure.percent).partition(" ")
            lines += [f"{figure.title}: {value}% {interval}".rstrip(), f"    {measure.detail}"]
            lines.append(f"    {figure.definition}")
        if len(self.speakers) > 1 and measures:
            lines += ["", *self._speaker_table()]
        return "\n".join([*lines, *([""] if self.notes else []), *self.notes])

    def to_pandas(self) -> DataFrame:
        """A row for each figure of each speaker, in percent. The overall ones have no speaker."""
        rows = [
            (speaker, name, *astuple(metrics.measures()[name].percent))
            for speaker, metrics in [(None, self.overall), *self.speakers.items()]
            for name in self.figures
            if name in metrics.measures()
        ]
        return data_frame(rows, ("speaker", "figure", "percent", "low", "high"))

    def to_json(self) -> str:
        """Serialise every figure.

        Returns
        -------
        str
            A JSON object whose keys are the attributes' names.
        """
        fields = asdict(self) | {"problems": [str(problem) for problem in self.problems]}
        return json.dumps(fields, indent=1)

    def _speaker_table(self) -> list[str]:
        names = self.figures
        rows = [["speaker", *(FIGURES[name].heading for name in names)]]
        for speaker, metrics in self.speakers.items():
            own = metrics.measures()
            rows.append([speaker, *(f"{own[n].percent}%" if n in own else "-" for n in names)])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        marks = ["", *("  <- worst" * (name == self.worst_speaker) for name in self.speakers)]
        return [
            "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) + mark
            for row, mark in zip(rows, marks, strict=True)
        ]
