"""The tiers that a task found, as records, as a DataFrame and as a picture."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.types import Seconds
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.formats.records import Annotation
from phonokern.formats.tiers import parse_tier_name
from phonokern.frontend.base import Segment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = ("recording", "speaker", "tier", "start", "end", "label", "confidence")
_SHOWN: Seconds = 6  # by default; more would leave no room for the phones' labels
_MOST_SHOWN: Seconds = 300
_LEAD: Seconds = 0.3  # before the first label of a longer recording


@dataclass
class Results:
    """What a task found. A recording's name is its relative path without the suffix.

    Attributes
    ----------
    annotations : dict of str to Annotation
        The tiers of each recording, by its name.
    paths : dict of str to Path
        The files that were written or were up to date, by the recording's name.
    problems : list of Problem
        What was left out, and why.
    recordings : dict of str to Recording
        The recordings that have `annotations`, by name.
    """

    annotations: dict[str, Annotation] = field(default_factory=dict)
    paths: dict[str, Path] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    recordings: dict[str, Recording] = field(
        default_factory=dict, repr=False, compare=False, kw_only=True
    )

    def to_pandas(self) -> DataFrame:
        """A row for each label: recording, speaker, tier, start, end, label and confidence."""
        rows = []
        for name, annotation in self.annotations.items():
            speakers = self.recordings[name].speakers if name in self.recordings else ()
            for tier in annotation.tiers:
                kind, speaker = tier.name or "", parse_tier_name(tier.name).speaker
                if speaker:
                    kind = kind.removeprefix(f"{speaker} - ")
                speaker = speaker or (speakers[0] if len(speakers) == 1 else None)
                rows += [(name, speaker, kind, *row) for row in tier.intervals]
        return data_frame(rows, _COLUMNS).astype({"confidence": float})

    def plot(
        self, recording: str | None = None, start: Seconds | None = None, end: Seconds | None = None
    ) -> "Figure":
        """Draw a recording's waveform, spectrogram and tiers, with unsure labels shaded.

        Parameters
        ----------
        recording : str, optional
            Its name. By default, the first.
        start, end : float, optional
            The stretch to show, in seconds. By default, six seconds from where the labels begin.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from phonokern.evaluation.tier_plot import tier_plot

        name, shown = self._stretch(recording, start, end)
        return tier_plot(name, shown.read(), shown.start, self.annotations[name])

    def _stretch(
        self, name: str | None, start: Seconds | None, end: Seconds | None
    ) -> tuple[str, Segment]:
        name = next(iter(self.recordings), "") if name is None else name
        if name not in self.recordings:
            examples = ", ".join(list(self.recordings)[:3]) or "none"
            raise PhonokernError(f"no result is named {name!r}; the first names are {examples}")
        whole = segment_of(self.recordings[name])
        if start is None:
            firsts = [t.intervals[0].start for t in self.annotations[name].tiers if t.intervals]
            latest = (whole.end if end is None else end) - _SHOWN
            start = max(min(min(firsts, default=0) - _LEAD, latest) if end is None else latest, 0)
        end = min(start + _SHOWN if end is None else end, whole.end)
        if not 0 <= start < end <= start + _MOST_SHOWN:
            raise PhonokernError(
                f"choose up to {_MOST_SHOWN:g} s within the {whole.end:g} s of {name}, "
                f"not {start:g} to {end:g} s"
            )
        return name, whole._replace(start=start, end=end)

    def _repr_html_(self) -> str | None:
        """What a notebook shows. With None it shows the text."""
        from phonokern.evaluation.tier_plot import notebook_html

        if not self.recordings:
            return None
        caption = f"The first of {len(self.recordings):,} recording(s). "
        caption += f"{len(self.problems):,} left out; see .problems. " if self.problems else ""
        caption += ".plot(recording, start, end) shows any other stretch."
        try:
            return notebook_html(self.plot(), self._stretch(None, None, None)[1].read(), caption)
        except FileError:  # the audio has since been moved
            return None
