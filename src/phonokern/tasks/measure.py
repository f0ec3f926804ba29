"""`measure`: a table with a row for each timed phone, and a vowel plot for each speaker."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError, Problem, none_usable
from phonokern.core.output import check_folder, check_output, write_output
from phonokern.core.parallel import workers
from phonokern.core.progress import log, track
from phonokern.core.types import Array, StrPath
from phonokern.corpus.pooling import warn_of_pooling
from phonokern.corpus.read import CorpusSource, TierOption
from phonokern.formats.records import Annotation
from phonokern.lexicon.phone_types import OTHER, VOWEL, PhoneSet
from phonokern.measurement.table import measure_phones
from phonokern.tasks.measure_table import check_table, write_table
from phonokern.tasks.timed_corpus import LabelSource, timed_corpus

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Measurements:
    """What `measure` returns.

    Attributes
    ----------
    columns : dict of str to ndarray of shape (phones,)
        The table, as docs/measuring.md describes it. A missing number is NaN.
    plots : dict of str to Path
        The vowel plots that were written, by speaker.
    problems : list of Problem
        What was left out, and why.
    """

    columns: dict[str, Array]
    plots: dict[str, Path] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.columns["phone"])

    def __repr__(self) -> str:
        return f"<Measurements: {len(self):,} phones, {len(self.columns)} columns>"

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The table as a dict for each phone."""
        cells = zip(*(column.tolist() for column in self.columns.values()), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in cells]

    def to_pandas(self) -> DataFrame:
        """The table as a DataFrame."""
        return data_frame(self.columns)

    def plot(self, speaker: str | None = None) -> "Figure":
        """Draw a speaker's vowels.

        Parameters
        ----------
        speaker : str, optional
            Needed if there are several.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from phonokern.measurement.vowel_plot import vowel_plot

        speakers = list(self._vowel_rows)
        speaker = speakers[0] if speaker is None and len(speakers) == 1 else speaker
        if speaker is None or speaker not in speakers:
            raise PhonokernError(f"name a speaker who has vowels: {', '.join(speakers) or 'none'}")
        rows = self._vowel_rows[speaker]
        return vowel_plot(
            speaker, *(self.columns[n][rows] for n in ("base", "f1", "f2", "doubtful"))
        )

    @cached_property
    def _vowel_rows(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        measured = (self.columns["type"] == VOWEL) & np.isfinite(self.columns["f2"])
        for row in np.flatnonzero(measured).tolist():
            found.setdefault(self.columns["speaker"][row], []).append(row)
        return found


@takes_encoding
def measure(
    corpus: CorpusSource,
    table: StrPath | None = None,
    *,
    labels: LabelSource = None,
    vowels: str | Collection[str] | None = None,
    plots: bool = True,
    text: str | Annotation | None = None,
    tier: TierOption = None,
    rate: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
) -> Measurements:
    """Measure each phone's duration, f0, intensity, formants and spectral moments.

    Parameters
    ----------
    corpus : path, Corpus, Audio or ndarray
        The recordings, as for `read_corpus`. Without `labels` they need phone times.
    table : path, optional
        The CSV file to write. By default nothing is written.
    labels : path or Results, optional
        A folder of results to take the tiers from, or what `align` or `recognize` returned.
    vowels : str or collection of str, optional
        The labels of the vowels; a string parts them with spaces or commas. By default they are
        recognised in IPA, ARPAbet, X-SAMPA and ordinary letters, and the neighbours of `y`, `w` and
        `v` show whether these are vowels.
    plots : bool, default=True
        Whether to write each speaker's vowel plot, into a folder beside `table`.
    text : Annotation, optional
        The tiers of a single recording.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The cores to use. By default, all.

    Returns
    -------
    Measurements
        The table, the plots written, and the recordings that were left out.

    Raises
    ------
    PhonokernError
        If no recording has phones, or `table` may not be written.
    """
    folder = None
    if table is not None:
        check_table(table := Path(table))
        if plots:
            check_folder(folder := table.with_name(f"{table.stem}_vowels"))
    vowels = vowels.replace(",", " ").split() if isinstance(vowels, str) else vowels
    with workers(jobs):
        timed = timed_corpus(corpus, labels, text=text, tier=tier, rate=rate)
        if not timed.recordings:
            hint = "" if labels is not None else "\nFor what `align` wrote, add --labels FOLDER"
            raise PhonokernError(f"{none_usable(timed.problems)}{hint}")
        phones = PhoneSet.of(timed.recordings, vowels)
        columns, damaged = measure_phones(timed.recordings, phones)
    if not columns:
        raise none_usable(damaged) if damaged else PhonokernError("the phones tiers hold no phones")
    warn_of_pooling(timed)
    results = Measurements(columns, problems=[*timed.problems, *damaged])
    _tell_labels(columns, vowels)
    if phones.is_guess:
        taken = " ".join(sorted(set(columns["base"][columns["type"] == VOWEL]))) or "no labels"
        log.warning(f"took {taken} for the vowels; if that is wrong, list them with --vowels")
    if table is not None:
        write_table(table, {name: column.tolist() for name, column in columns.items()})
    if folder:
        _write_plots(results, folder)
    return results


def _tell_labels(columns: dict[str, Array], vowels: Collection[str] | None) -> None:
    if vowels is not None:
        if absent := sorted({*vowels} - {*columns["phone"], *columns["base"]}):
            log.warning(f"no phone has the label {', '.join(absent)}")
    elif unknown := sorted(set(columns["phone"][columns["type"] == OTHER])):
        log.warning(
            f"{len(unknown)} label(s), such as {' '.join(unknown[:8])}, name no known sound; if "
            "any are vowels, list all the vowels with --vowels"
        )


def _write_plots(results: Measurements, folder: Path) -> None:
    from phonokern.core.figures import png_of

    speakers = list(results._vowel_rows)
    for speaker, name in track(
        zip(speakers, _file_names(speakers), strict=True), "Plotting", len(speakers)
    ):
        path = folder / name
        try:
            check_output(path)
            write_output(path, png_of(results.plot(speaker)))
            results.plots[speaker] = path
        except FileError as error:
            results.problems.append(error.problem)


def _file_names(speakers: list[str]) -> Iterator[str]:
    """A name for each that any file system takes, even one that ignores case."""
    taken = set()
    for speaker in speakers:
        stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.', "_", speaker)[:60] or "_"
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        yield f"{stem}.png"
