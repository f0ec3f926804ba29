"""The record that scoring returns, as text and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from phonokern.core.errors import Problem
from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.metrics import (
    TITLES,
    Metrics,
    overall_metrics,
    resampling_unit,
    speaker_metrics,
)

HEADINGS = {
    "words": "word error",
    "phones": "phone error",
    "boundaries": "phones in 20 ms",
    "matched_boundaries": "matched in 20 ms",
    "word_boundaries": "words in 20 ms",
    "segments": "segments",
}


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
    """

    overall: Metrics
    speakers: dict[str, Metrics]
    recordings: int
    resampled: str
    missing: tuple[str, ...]
    notes: tuple[str, ...]
    problems: tuple[Problem, ...]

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
            Sentences for the reader. More are added for missing hypotheses and unpaired boundaries.
        problems : sequence of Problem, default=()
            The files that could not be used.

        Returns
        -------
        Scores
            The metrics, overall and by speaker.
        """
        overall, notes = overall_metrics(comparisons), list(notes)
        if missing and overall.measures():
            notes.append(f"{len(missing):,} recording(s) have no result and count as wrong.")
        if overall.boundaries and (unpaired := overall.boundaries.unpaired_utterances):
            notes.append(
                f"In {unpaired:,} utterance(s) the number of phones differs from the reference's, "
                "so all their phone boundaries count as missed. The figure for matched phones "
                "takes only the phones that both sides have."
            )
        return cls(
            overall,
            speaker_metrics(comparisons, overall),
            len({one.recording.name for one in comparisons}),
            resampling_unit(comparisons),
            tuple(missing),
            tuple(notes),
            tuple(problems),
        )

    def __str__(self) -> str:
        measures = self.overall.measures()
        lines = [f"{self.recordings:,} recording(s), {len(self.speakers):,} speaker(s)."]
        if any(measure.percent.low is not None for measure in measures.values()):
            lines[0] += f" In brackets: 95% intervals over {self.resampled}."
        for name, measure in measures.items():
            value, _, interval = str(measure.percent).partition(" ")
            lines += [f"{TITLES[name]}: {value}% {interval}".rstrip(), f"    {measure.detail}"]
        if len(self.speakers) > 1 and measures:
            lines += ["", *self._speaker_table()]
        return "\n".join([*lines, *([""] if self.notes else []), *self.notes])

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
        names = list(self.overall.measures())
        rows = [["speaker", *(HEADINGS[name] for name in names)]]
        for speaker, metrics in self.speakers.items():
            own = metrics.measures()
            rows.append([speaker, *(f"{own[n].percent}%" if n in own else "-" for n in names)])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
