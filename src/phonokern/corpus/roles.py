"""Which of a recording's tiers hold its phones, words and utterances, and whose they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median
from typing import Self, TypeAlias, get_args

from phonokern.corpus.words import fold, is_silence
from phonokern.formats.records import Interval, Tier
from phonokern.formats.tiers import Role, parse_tier_name

BySpeaker = dict[str | None, Tier]
TierOption: TypeAlias = str | Sequence[str] | Mapping[str, str] | None


@dataclass(frozen=True)
class TierChoice:
    """What the user has said about tiers, with `--tier`.

    Attributes
    ----------
    roles : dict of str to str
        The role of each tier that was named.
    """

    roles: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, option: TierOption) -> Self:
        """Read an `option` of one or more `NAME` or `NAME=ROLE`, or of roles by name."""
        if isinstance(option, Mapping):
            return cls(dict(option))
        roles: dict[str, str] = {}
        for one in [option] if isinstance(option, str) else option or ():
            name, _, role = one.rpartition("=")
            roles |= {name: role} if role in get_args(Role) else {one: "utterances"}
        return cls(roles)

    def apply(self, tiers: Sequence[Tier]) -> list[Tier]:
        """The chosen `tiers`, under names that say their roles; all of them if none is chosen."""
        return [
            replace(tier, name=f"{tier.name} - {self.roles[tier.name]}")
            for tier in tiers
            if tier.name in self.roles
        ] or list(tiers)


NO_CHOICE = TierChoice()


def infer_role(tier: Tier, text: str | None = None) -> Role:
    """Infer what an unnamed tier holds, from the spelling and duration of its labels.

    Parameters
    ----------
    tier : Tier
        The tier.
    text : str, optional
        The recording's transcript. Labels that are words of it make a word tier.

    Returns
    -------
    {"phones", "words", "utterances", "notes"}
        The role; "notes" for a point tier or one with nothing to go by.
    """
    rows = [row for row in tier.intervals if not is_silence(row.label)] or tier.blanks
    if not rows or tier.points:
        return "notes"
    if any(" " in row.label for row in rows):
        return "utterances"
    if text and _are_words_of(rows, text) and len(rows) < 1.5 * len(text.split()):
        return "words"
    length = median(row.end - row.start for row in rows)
    pauses = [after.start - row.end for row, after in pairwise(rows)]
    if length > 1.5 or median(pauses or [0]) > 0.3:
        return "utterances"
    # Phone labels have few letters. Count those below U+02B0 (Latin and IPA), which leaves out
    # diacritics. A CJK character, above U+2E80, is a whole syllable and counts as two.
    letters = [
        sum(2 if c > "\u2e80" else c.isalpha() and c < "\u02b0" for c in r.label) for r in rows
    ]
    short = sum(count <= 2 for count in letters) >= 0.75 * len(rows)
    ideographic = any(row.label > "\u2e80" for row in rows)
    return "phones" if length < 0.11 or (length < 0.25 and short and not ideographic) else "words"


def interval_tiers(tiers: Sequence[Tier]) -> list[Tier]:
    """Drop point tiers and empty tiers.

    Parameters
    ----------
    tiers : sequence of Tier
        A recording's tiers.

    Returns
    -------
    list of Tier
        The interval tiers that have a label or a boundary.
    """
    return [tier for tier in tiers if not tier.points and (tier.intervals or tier.blanks[1:])]


def with_role(tiers: Sequence[Tier], role: Role) -> BySpeaker:
    """Find each speaker's tier of one role.

    Parameters
    ----------
    tiers : sequence of Tier
        A recording's tiers.
    role : str
        "phones", "words" or "utterances".

    Returns
    -------
    dict of (str or None) to Tier
        The tier by speaker, with None for one that names no speaker. Of two for one speaker, the
        first that has labels is used.
    """
    found: BySpeaker = {}
    for tier in sorted(tiers, key=lambda tier: not tier.intervals):
        if (parsed := parse_tier_name(tier.name)).role == role:
            found.setdefault(parsed.speaker, tier)
    return found


def is_lone_phone_tier(tiers: Sequence[Tier]) -> bool:
    """Test whether a file's only tier holds phones, although its name does not say so.

    Parameters
    ----------
    tiers : sequence of Tier
        A recording's interval tiers.

    Returns
    -------
    bool
        True for a single tier of phone-like labels, most of which touch their neighbours.
    """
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
    """Find the tiers whose intervals are utterances.

    As in MFA, a tier whose name gives no role can be the utterances of the speaker of that name.

    Parameters
    ----------
    tiers : sequence of Tier
        A recording's interval tiers.
    phones : dict of (str or None) to Tier
        Its phone tiers, from `with_role`.
    words : dict of (str or None) to Tier
        Its word tiers, likewise.
    text : str or None
        The content of its transcript file, which is preferred unless the phone or word tiers name
        speakers.

    Returns
    -------
    dict of (str or None) to Tier
        The utterance tier by speaker.
    """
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
        matching = [
            t
            for t in (turns or others).items()
            if _are_words_of(words[None].intervals, text_of(t[1].intervals))
        ]
        return dict(matching[:1])
    return turns if phones else turns or others


def _are_words_of(rows: Sequence[Interval], text: str) -> bool:
    """Whether most of the labels are words of the text."""

    def bare(word: str) -> str:
        return "".join(filter(str.isalnum, fold(word)))

    typed = set(map(bare, text.split()))
    labels = [bare(row.label) for row in rows if not is_silence(row.label)]
    return sum(label in typed for label in labels) >= 0.7 * len(labels) > 0


def text_of(rows: Sequence[Interval]) -> str:
    """Make a transcript from labels.

    Parameters
    ----------
    rows : sequence of Interval
        Words or utterances, in time order.

    Returns
    -------
    str
        Their labels, without silences, joined by spaces.
    """
    return " ".join(row.label for row in rows if not is_silence(row.label))
