"""What a format failed to hold, found by reading back what was written."""

from collections import Counter
from pathlib import Path

from phonokern.formats.labels import LabelFormat, parse_label_sets
from phonokern.formats.records import Annotation, AudioInfo, Interval, Tier
from phonokern.formats.rttm import TURN_LABEL, parse_rttm
from phonokern.formats.text import shown
from phonokern.formats.tiers import main_intervals, one_field

_SAME_TIME = 1e-6  # seconds


def losses(source: Annotation, data: bytes, form: LabelFormat) -> list[str]:
    """Say what a written label file fails to hold.

    Parameters
    ----------
    source : Annotation
        The labels that were written.
    data : bytes
        The content of the file that was written from them.
    form : LabelFormat
        That file's format.

    Returns
    -------
    list of str
        One sentence for each kind of loss, such as a tier left out or times rounded.
    """
    kind = f"a {form.suffix} file"
    if form.parse is None:
        words = set(main_intervals(source, "words", "phones"))
        lost = [tier for tier in source.tiers if not words.issuperset(tier.intervals)]
        return [f"{kind} does not keep each label's times", *_left_out(lost, source, kind)]
    if form.parse is parse_rttm:
        labels = {row.label for tier in source.tiers for row in tier.intervals}
        return [f"{kind} keeps only who speaks when"] if labels - {TURN_LABEL} else []
    audio = AudioInfo(0.0, source.rate, 1)
    read = parse_label_sets(data, Path("labels" + form.suffix), form, audio).values()
    tiers = [tier for annotation in read for tier in annotation.tiers]
    found = _ReadBack([row for tier in tiers for row in tier.intervals])
    notes, lost = [], []
    for tier in source.tiers:
        changes = Counter(found.change(row) for row in tier.intervals)
        if not form.tiered and 2 * changes["missing"] > len(tier.intervals):
            lost.append(tier)
        elif changed := [f"{n:,} {what}" for what, n in changes.items() if what]:
            summary = ", ".join(changed).replace("missing", "moved or changed to fit")
            notes.append(f"of the labels of {_title(tier, source)}, {summary}")
    notes += _left_out(lost, source, kind)
    names = {tier.name for tier in source.tiers}
    notes += [
        f"{kind} cannot hold overlaps, equal names or points among intervals: "
        f"tier {shown(tier.name)} was added"
        for tier in tiers
        if form.tiered
        and tier.name
        and tier.name not in names
        and tier.intervals
        and not tier.name.removeprefix("tier ").isdecimal()
    ]
    if not form.tiered and any(tier.name for tier in source.tiers if tier not in lost):
        notes.append(f"{kind} does not keep the names of tiers")
    if source.text and not source.tiers:
        notes.append(f"{kind} cannot hold words that have no times")
    return notes


class _ReadBack:
    """The labels that were read back, to look the originals up in."""

    def __init__(self, rows: list[Interval]) -> None:
        self._rows: dict[tuple[str, int], list[Interval]] = {}
        for row in rows:
            self._rows.setdefault(self._key(row.label, row.start), []).append(row)

    def change(self, row: Interval) -> str | None:
        near = [
            other
            for start in (row.start - 0.002, row.start, row.start + 0.002)
            for other in self._rows.get(self._key(row.label, start), ())[:50]
        ]
        if not near:
            return "missing"
        other = min(near, key=lambda other: _shift(row, other))
        if _shift(row, other) > 0.002:
            return "had their end moved"
        if other.label != row.label:
            return "had spaces or line breaks replaced"
        if row.start == row.end and other.start < other.end:
            return "became intervals, from points"
        if _shift(row, other) > _SAME_TIME:
            return "had their times rounded"
        return (
            "lost their confidence"
            if row.confidence is not None and other.confidence is None
            else None
        )

    @staticmethod
    def _key(label: str, start: float) -> tuple[str, int]:
        return one_field(label), round(start / 0.002)


def _shift(row: Interval, other: Interval) -> float:
    return max(abs(row.start - other.start), abs(row.end - other.end))


def _left_out(tiers: list[Tier], source: Annotation, kind: str) -> list[str]:
    return [f"{_title(tier, source)} is left out, as {kind} has no room for it" for tier in tiers]


def _title(tier: Tier, source: Annotation) -> str:
    return f"tier {shown(tier.name) if tier.name else source.tiers.index(tier) + 1}"
