"""The record that scoring returns, as text and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from phonokern.core.errors import Problem
from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.figures import (
    TITLES,
    Figures,
    overall_figures,
    resampling_unit,
    speaker_figures,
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
    overall: Figures
    speakers: dict[str, Figures]
    recordings: int
    resampled: str  # what the intervals were drawn over: speakers or utterances
    missing: tuple[str, ...]  # recordings without a readable result, which count as wrong
    notes: tuple[str, ...]
    problems: tuple[Problem, ...]  # files that could not be used

    @classmethod
    def of(
        cls,
        comparisons: Sequence[Comparison],
        missing: Sequence[str],
        notes: Sequence[str] = (),
        problems: Sequence[Problem] = (),
    ) -> "Scores":
        overall, notes = overall_figures(comparisons), list(notes)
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
            speaker_figures(comparisons, overall),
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
        fields = asdict(self) | {"problems": [str(problem) for problem in self.problems]}
        return json.dumps(fields, indent=1)

    def _speaker_table(self) -> list[str]:
        names = list(self.overall.measures())
        rows = [["speaker", *(HEADINGS[name] for name in names)]]
        for speaker, figures in self.speakers.items():
            own = figures.measures()
            rows.append([speaker, *(f"{own[n].percent}%" if n in own else "-" for n in names)])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
