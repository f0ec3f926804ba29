"""What the label formats share: making tiers from rows, and telling what a tier's name means."""

import math
import re
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from phonokern.core.errors import FileError
from phonokern.formats import limits
from phonokern.formats.records import Annotation, Interval, Role, Tier
from phonokern.formats.text import shown

ANNOTATOR = "phonokern"  # marks our tiers in ELAN

TIMED_ROLES: tuple[Role, ...] = ("words", "phones")
_ROLES: dict[Role, re.Pattern[str]] = {
    "phones": re.compile(r"phon(e|eme|em|ème)?s?|phn|ph|seg(ment)?s?|mau|fon(em[ao]?|e|o)s?"),
    "words": re.compile(r"words?|wrd|wd|ort(-mau)?|mots?|w[oö]rter|wort|palabras?"),
    "utterances": re.compile(
        r"utt(erance)?s?|sentences?|phrases?|te?xt?|transcript(ion)?s?|trn|default|"
        r"orth(o|ography|ographic)?|transcripci[oó]n|transcrição|transkription"
    ),
    "notes": re.compile(
        r"check(ed)?|notes?|nt|comments?|remarks?|(free[ _-])?translations?|ft|gloss(es)?|ge|ref|"
        r"gls|lit|segnum|title|style|states|"
        r"morph(eme)?s?|traduc(tion|ci[oó]n)|tradução|übersetzung|"
        r"tones?|syllables?|silences?|events?|noises?|(.* )?\((overlap|points|original( \d+)?)\)"
    ),
}
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):(\d\d(?:[.,]\d+)?)")
_TIME = itemgetter(0, 1)


class TierName(NamedTuple):
    """What a tier's name says about the tier.

    Attributes
    ----------
    role : {"phones", "words", "utterances", "notes"} or None
        What it holds, or None if the name is not a known one.
    speaker : str or None
        Whose tier it is, if the name says.
    """

    role: Role | None
    speaker: str | None


def parse_tier_name(name: str | None) -> TierName:
    """Interpret a tier name such as `Phone`, `anna - words` (MFA) or `tx@anna` (ELAN).

    Parameters
    ----------
    name : str or None
        The name, in any case.

    Returns
    -------
    TierName
        The tier's role and speaker.
    """
    name = (name or "").strip()
    speaker, _, after_dash = name.rpartition(" - ")
    before_at, _, participant = name.partition("@")
    for kind, owner in ((after_dash, speaker), (before_at, participant)):
        for role, pattern in _ROLES.items():
            if pattern.fullmatch(kind.strip().lower()):
                return TierName(role, owner.strip() or None)
    return TierName(None, None)


def tier_meaning(tier: Tier) -> TierName:
    """The role and speaker of `tier`: as a corpus read it, or else as its name says."""
    return TierName(*tier.reading[:2]) if tier.reading else parse_tier_name(tier.name)


def make_tier(
    name: str | None,
    rows: Iterable[Interval],
    *,
    points: bool | None = None,
) -> Tier:
    """Make a tier from intervals in any order.

    Parameters
    ----------
    name : str or None
        The tier's name.
    rows : iterable of Interval
        The intervals. Those without a label become the tier's `blanks`.
    points : bool, optional
        Whether it is a point tier. By default it is one if every interval has zero length.

    Returns
    -------
    Tier
        The tier, sorted by time.
    """
    rows = sorted(rows, key=_TIME)
    if points is None:
        points = bool(rows) and all(row[0] == row[1] for row in rows)
    labelled = tuple([row for row in rows if row[2]])
    return Tier(name, labelled, points, tuple([row for row in rows if not row[2]]))


def make_annotation(tiers: Iterable[Tier]) -> Annotation:
    """Make an annotation for a format that does not state where it starts and ends.

    Parameters
    ----------
    tiers : iterable of Tier
        The tiers.

    Returns
    -------
    Annotation
        It runs from 0, or from an earlier label, to the end of the last interval.
    """
    tiers = tuple(tiers)
    rows = [row for tier in tiers for row in tier.intervals + tier.blanks]
    end = max(map(itemgetter(1), rows), default=0.0)
    return Annotation(tiers, end, min(0.0, min(map(itemgetter(0), rows), default=0.0)))


def parse_time(field: str, path: Path, line: int | None, per_second: float = 1.0) -> float:
    """Parse a time.

    Parameters
    ----------
    field : str
        A number with a decimal point or comma.
    path : Path
        The file, which error messages name.
    line : int or None
        The line that error messages name.
    per_second : float, default 1.0
        How many of the file's units make a second.

    Returns
    -------
    float
        The time in seconds.
    """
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


def parse_clock(field: str, path: Path, line: int) -> float:
    """Parse a `field` of seconds or `[hours:]minutes:seconds`, from that `line` of `path`."""
    if clock := _CLOCK.fullmatch(field):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + parse_time(clock[3], path, line)
    return parse_time(field, path, line)


def parse_interval(
    start: str, end: str, label: str, path: Path, line: int | None, per_second: float = 1.0
) -> Interval:
    """Parse an interval, and refuse one that ends before it starts.

    Parameters
    ----------
    start : str
        Its start, as the file spells it.
    end : str
        Its end, likewise.
    label : str
        Its label.
    path : Path
        The file, which error messages name.
    line : int or None
        The line that error messages name.
    per_second : float, default 1.0
        How many of the file's units make a second.

    Returns
    -------
    Interval
        The interval, in seconds.
    """
    first, last = parse_time(start, path, line, per_second), parse_time(end, path, line, per_second)
    if last < first:
        cause = f"the interval ends ({end}) before it starts ({start}); correct its times"
        raise FileError(path, cause, line)
    return Interval(first, last, label)


def parse_span(start: str, duration: str, path: Path, line: int) -> tuple[float, float]:
    """The start and end in seconds that the fields `start` and `duration` of a `line` give."""
    first, length = parse_time(start, path, line), parse_time(duration, path, line)
    if length < 0:
        raise FileError(path, f"the duration {shown(duration)} is negative", line)
    return first, max(first, round(first + length, 9)) if length else first


def main_intervals(annotation: Annotation, *roles: Role) -> list[Interval]:
    """Choose the labels to write in a format that holds one tier.

    Parameters
    ----------
    annotation : Annotation
        All the labels.
    *roles : str
        The roles to look for, such as "words", in order of preference.

    Returns
    -------
    list of Interval
        The intervals of all tiers that have the first role present, in time order. If no role is
        present, those of the first tier that has labels.
    """
    tiers = main_tiers(annotation, *roles)
    return sorted((row for tier in tiers for row in tier.intervals), key=_TIME)


def main_tiers(annotation: Annotation, *roles: Role) -> list[Tier]:
    """The tiers of `annotation` whose labels `main_intervals` gives for these `roles`."""
    filled = [tier for tier in annotation.tiers if tier.intervals]
    for role in roles:
        if chosen := [tier for tier in filled if tier_meaning(tier).role == role]:
            return chosen
    # The channels of a CTM file have no roles, and belong together.
    return filled if all(tier.channel is not None for tier in filled) else filled[:1]


def split_overlaps(rows: Iterable[Interval]) -> list[list[Interval]]:
    """Share intervals among as many tiers as a format that forbids overlap needs.

    An interval is shortened if the next one starts in its second half and outlasts it. Any other
    overlap moves the later interval to a further tier.

    Parameters
    ----------
    rows : iterable of Interval
        The intervals, in any order.

    Returns
    -------
    list of list of Interval
        The intervals of each tier, in time order. There is always at least one list.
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


def overlap_tier_name(name: str, index: int) -> str:
    """Name one of the tiers that `split_overlaps` gives.

    Parameters
    ----------
    name : str
        The original tier's name.
    index : int
        The tier's index in the result of `split_overlaps`.

    Returns
    -------
    str
        `name` for the first, and `name (overlap)` for the others.
    """
    return f"{name} (overlap)" if index else name


def one_line(label: str) -> str:
    """Fit a label on one line.

    Parameters
    ----------
    label : str
        The label.

    Returns
    -------
    str
        The label with each run of white space replaced by one space.
    """
    return " ".join(label.split())


def one_field(label: str) -> str:
    """Fit a label in one field of a format that separates fields by spaces.

    Parameters
    ----------
    label : str
        The label.

    Returns
    -------
    str
        The label with each run of white space replaced by an underscore.
    """
    return "_".join(label.split())
