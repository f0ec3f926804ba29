"""What the label formats share: making tiers from rows, and telling what a tier's name means."""

import math
import re
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple

from phonokern.core.errors import FileError
from phonokern.formats import limits
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.text import shown

Role = Literal["phones", "words", "utterances", "notes"]

_ROLES: dict[Role, re.Pattern[str]] = {
    "phones": re.compile(r"phon(e|eme|em|ème)?s?|phn|ph|seg(ment)?s?|mau|fon(em[ao]?|e|o)s?"),
    "words": re.compile(r"words?|wrd|wd|ort(-mau)?|mots?|w[oö]rter|wort|palabras?"),
    "utterances": re.compile(
        r"utt(erance)?s?|sentences?|phrases?|te?xt?|transcript(ion)?s?|ortho(graphy|graphic)?|trn"
    ),
    "notes": re.compile(
        r"check|notes?|nt|comments?|remarks?|(free[ _-])?translations?|ft|gloss(es)?|ge|ref|"
        r"tones?|syllables?|silences?|events?|noises?|(.* )?\((overlap|points|original( \d+)?)\)"
    ),
}
_TIME = itemgetter(0, 1)


class TierName(NamedTuple):
    role: Role | None
    speaker: str | None


def parse_tier_name(name: str | None) -> TierName:
    """Read a tier name such as `Phone`, `anna - words` (MFA) or `tx@anna` (ELAN)."""
    name = (name or "").strip()
    speaker, _, after_dash = name.rpartition(" - ")
    before_at, _, participant = name.partition("@")
    for kind, owner in ((after_dash, speaker), (before_at, participant)):
        for role, pattern in _ROLES.items():
            if pattern.fullmatch(kind.strip().lower()):
                return TierName(role, owner.strip() or None)
    return TierName(None, None)


def make_tier(
    name: str | None,
    rows: Iterable[Interval],
    *,
    points: bool | None = None,
    dependent: bool = False,
) -> Tier:
    """Sort `rows` by time, and set those without a label apart."""
    rows = sorted(rows, key=_TIME)
    if points is None:
        points = bool(rows) and all(row[0] == row[1] for row in rows)
    labelled = tuple([row for row in rows if row[2]])
    return Tier(name, labelled, points, tuple([row for row in rows if not row[2]]), dependent)


def make_annotation(tiers: Iterable[Tier]) -> Annotation:
    """For formats that state no extent: from 0, or the first label, to the last."""
    tiers = tuple(tiers)
    rows = [row for tier in tiers for row in tier.intervals + tier.blanks]
    end = max(map(itemgetter(1), rows), default=0.0)
    return Annotation(tiers, end, min(0.0, min(map(itemgetter(0), rows), default=0.0)))


def parse_time(field: str, path: Path, line: int | None, per_second: float = 1.0) -> float:
    """Seconds from a number with a decimal point or comma."""
    try:
        seconds = float(field.replace(",", ".")) / per_second
    except ValueError:
        seconds = math.nan
    if math.isnan(seconds):
        raise FileError(path, f"expected a time, found {shown(field)}", line)
    if not abs(seconds) <= limits.LABEL_SECONDS:
        cause = f"the time {shown(field)} is not within the limit of {limits.LABEL_SECONDS:,.0f} s"
        raise FileError(path, cause, line)
    return seconds + 0.0  # never -0


def parse_interval(
    start: str, end: str, label: str, path: Path, line: int | None, per_second: float = 1.0
) -> Interval:
    first, last = parse_time(start, path, line, per_second), parse_time(end, path, line, per_second)
    if last < first:
        cause = f"the interval ends ({end}) before it starts ({start}); correct its times"
        raise FileError(path, cause, line)
    return Interval(first, last, label)


def main_intervals(annotation: Annotation, *roles: Role) -> list[Interval]:
    """What a one-tier format gets: all tiers of the first role present, or else the first tier."""
    filled = [tier for tier in annotation.tiers if tier.intervals]
    for role in roles:
        if chosen := [tier for tier in filled if parse_tier_name(tier.name).role == role]:
            return sorted((row for tier in chosen for row in tier.intervals), key=_TIME)
    return list(filled[0].intervals) if filled else []


def split_overlaps(rows: Iterable[Interval]) -> list[list[Interval]]:
    """Lay out intervals for a format that forbids overlap; there is always at least one lane.

    An interval that runs a little into the next is shortened. Others move to a further lane.
    """
    laid: list[list[Interval]] = [[]]
    for row in sorted(rows, key=_TIME):
        for lane in laid[:1] + laid[1:][-8:]:  # a bounded search keeps this linear
            if not lane or (lane[-1].end <= row.start and lane[-1].start < row.start):
                break
            if (lane[-1].start + lane[-1].end) / 2 <= row.start < lane[-1].end < row.end:
                lane[-1] = lane[-1]._replace(end=row.start)
                break
        else:
            laid.append(lane := [])
        lane.append(row)
    return laid


def overlap_tier_name(name: str, lane: int) -> str:
    return f"{name} (overlap)" if lane else name


def one_line(label: str) -> str:
    return " ".join(label.split())


def one_field(label: str) -> str:
    return "_".join(label.split())
