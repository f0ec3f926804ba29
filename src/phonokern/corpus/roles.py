"""Which of a recording's tiers hold its phones, words and utterances, and whose they are."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from phonokern.corpus.words import fold, is_silence
from phonokern.formats.records import Interval, Tier
from phonokern.formats.tiers import Role, parse_tier_name

BySpeaker = dict[str | None, Tier]


def infer_role(tier: Tier, text: str | None = None) -> Role:
    """What a tier holds whose file gives it no name."""
    rows = [row for row in tier.intervals if not is_silence(row.label)] or tier.blanks
    if not rows or tier.points:
        return "notes"
    if any(" " in row.label for row in rows):
        return "utterances"
    if text and _spells(rows, text) and len(rows) < 1.5 * len(text.split()):
        return "words"
    length = median(row.end - row.start for row in rows)
    pauses = [after.start - row.end for row, after in pairwise(rows)]
    if length > 1.5 or median(pauses or [0]) > 0.3:
        return "utterances"
    # Modifier letters and marks lie above U+02AF, and so do the scripts that phones are not in.
    letters = [
        sum(2 if c > "\u2e80" else c.isalpha() and c < "\u02b0" for c in r.label) for r in rows
    ]
    short = sum(count <= 2 for count in letters) >= 0.75 * len(rows)
    ideographic = any(row.label > "\u2e80" for row in rows)
    return "phones" if length < 0.11 or (length < 0.25 and short and not ideographic) else "words"


def interval_tiers(tiers: Sequence[Tier]) -> list[Tier]:
    return [tier for tier in tiers if not tier.points and (tier.intervals or tier.blanks[1:])]


def with_role(tiers: Sequence[Tier], role: Role) -> BySpeaker:
    """Of two tiers with one meaning, the first that has labels counts."""
    found: BySpeaker = {}
    for tier in sorted(tiers, key=lambda tier: not tier.intervals):
        if (sense := parse_tier_name(tier.name)).role == role:
            found.setdefault(sense.speaker, tier)
    return found


def is_lone_phone_tier(tiers: Sequence[Tier]) -> bool:
    if (
        len(tiers) != 1
        or parse_tier_name(tiers[0].name).role
        or len(rows := tiers[0].intervals) < 3
    ):
        return False
    joined = sum(row.end == after.start for row, after in pairwise(rows))
    return joined >= 0.7 * (len(rows) - 1) and infer_role(tiers[0]) == "phones"


def turn_tiers(
    tiers: Sequence[Tier], phones: BySpeaker, words: BySpeaker, text: str | None
) -> BySpeaker:
    """The tiers whose intervals are utterances. As in MFA, any other name is a speaker's."""
    named = {speaker for speaker in (*phones, *words) if speaker}
    if text and not named:
        return {}
    tiers = [tier for tier in tiers if tier.intervals]
    turns = with_role(tiers, "utterances")
    others: BySpeaker = {}
    for tier in tiers:
        if parse_tier_name(tier.name).role is None and not tier.dependent:
            earlier = others[tier.name].intervals if tier.name in others else ()
            others[tier.name] = Tier(
                tier.name, tuple(sorted(earlier + tier.intervals, key=lambda row: row.start))
            )
    if named:
        return {name: tier for name, tier in (others | turns).items() if name in named}
    if None in words:  # another tier may be the utterances, or a translation, or anything else
        spelt = [
            t
            for t in (turns or others).items()
            if _spells(words[None].intervals, text_of(t[1].intervals))
        ]
        return dict(spelt[:1])
    return turns if phones else turns or others


def _spells(rows: Sequence[Interval], text: str) -> bool:
    """Whether most of the labels are words of the text."""

    def bare(word: str) -> str:
        return "".join(filter(str.isalnum, fold(word)))

    typed = set(map(bare, text.split()))
    labels = [bare(row.label) for row in rows if not is_silence(row.label)]
    return sum(label in typed for label in labels) >= 0.7 * len(labels) > 0


def text_of(rows: Sequence[Interval]) -> str:
    return " ".join(row.label for row in rows if not is_silence(row.label))
