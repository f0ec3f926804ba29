"""What a tier's name, its ELAN type and its ancestors suggest that it holds, and whose it is."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from phonokern.corpus.tier_content import infer_role
from phonokern.formats.records import Role, Tier
from phonokern.formats.tiers import TIMED_ROLES, parse_tier_name

_LONGEST_CODE = 4  # letters in a name such as `ft`, `MOT` or `Tone`, which may be a person's too
_PLAIN_WORDS = ("word", "text", "note")
_PARTS = re.compile(r"[^\W\d_]+|\d+")
# Where a name holds several of these, as FLEx's `A_word-gls-en` does, the earlier one counts.
_PRECEDENCE: tuple[Role, ...] = ("notes", "phones", "words", "utterances")


class TierHint(NamedTuple):
    """What is known of a tier before its labels are looked at.

    Attributes
    ----------
    role : str or None
        The role that its name or type suggests.
    speaker : str or None
        The speaker that its name, its participant or an ancestor gives.
    is_code : bool
        Whether its whole name is so short that it may as well be a speaker's.
    """

    role: Role | None
    speaker: str | None
    is_code: bool = False


def tier_hints(tiers: Sequence[Tier]) -> list[TierHint]:
    """Interpret the names of a recording's tiers.

    Parameters
    ----------
    tiers : sequence of Tier
        All its tiers, as the same word may be a speaker's name in one file and not in another.

    Returns
    -------
    list of TierHint
        One for each tier.
    """
    parsed = {tier.name: parse_tier_name(tier.name) for tier in tiers}
    compounds = {name: _compound(name or "") for name, own in parsed.items() if not own.role}
    rests: dict[Role | None, set[str]] = defaultdict(set)
    for role, rest in compounds.values():
        rests[role].add(rest)
    # `Ana_words` names a speaker if there is a `Bo_words` or an `Ana` beside it.
    speakers = {own.speaker for own in parsed.values()} | rests.pop(None, set())
    speakers = speakers.union(
        *(own for role, own in rests.items() if role != "notes" and len(own) > 1)
    )
    hints = {}
    for tier in tiers:
        name = (tier.name or "").strip()
        role, speaker = parsed[tier.name]
        is_code = bool(role) and len(name) <= _LONGEST_CODE and name.lower() not in _PLAIN_WORDS
        if not role:
            role, rest = compounds[tier.name]
            speaker = name.partition("@")[2] or tier.participant
            speaker = speaker or (rest if role and rest in speakers else None)
            by_type = parse_tier_name(tier.linguistic_type).role
            role = role or (by_type if tier.parent or by_type == "notes" else None)
        speaker = speaker or tier.participant or None
        hints[id(tier)] = TierHint(role, speaker, is_code and not tier.parent)
    by_name = {tier.name: tier for tier in tiers}
    return [_inherited(tier, by_name, hints) for tier in tiers]


def named_tiers(tiers: Sequence[Tier], path: Path, text: str | None, recording: str) -> list[Tier]:
    """Name the tiers of a format that has no tier names.

    The role comes from HTK's order of levels, the file's suffix, an ending such as `_phones`, or
    else `infer_role`.

    Parameters
    ----------
    tiers : sequence of Tier
        The file's tiers. Those of a format with names are returned as they are.
    path : Path
        The label file.
    text : str or None
        The recording's transcript.
    recording : str
        The stem of the audio file, which with a CTM channel names that channel's speaker.

    Returns
    -------
    list of Tier
        The tiers, with names that `parse_tier_name` understands.
    """
    suffix = path.suffix.lower()
    if suffix != ".ctm" and all(tier.name is not None for tier in tiers):
        return list(tiers)
    if len(tiers) > 1 and suffix != ".ctm":  # HTK's levels go from the smallest units upwards
        names = ["phones", *["syllables"] * (len(tiers) - 2), "words"]
        return [replace(tier, name=name) for tier, name in zip(tiers, names, strict=True)]
    last_word = path.stem.replace("_", ".").replace("-", ".").rpartition(".")[2]
    stated = parse_tier_name(suffix[1:]).role if suffix in (".phn", ".wrd") else None
    by_ending = parse_tier_name(last_word).role if path.stem != recording else None
    stated = stated or (by_ending if by_ending in TIMED_ROLES else None)
    named = []
    for tier in tiers:
        channel = f"{recording} {tier.name} - " if tier.name else ""
        named.append(replace(tier, name=channel + (stated or infer_role(tier, text))))
    return named


def _compound(name: str) -> tuple[Role | None, str]:
    """The role of a name such as `Ana_words` or `translation (fr)`, and the rest of the name."""
    found: dict[Role | None, re.Match[str]] = {}
    for part in _PARTS.finditer(name.partition("@")[0]):
        # In `Mot 2` or `GE_left`, a short part with a capital is more likely someone's code.
        if part[0].islower() or len(part[0]) > _LONGEST_CODE or part[0].lower() in _PLAIN_WORDS:
            found.setdefault(parse_tier_name(part[0]).role, part)
    for role in _PRECEDENCE:
        if role in found:
            first = min((found[r] for r in _PRECEDENCE if r in found), key=re.Match.start)
            return role, (name[: first.start()] or name[first.end() :]).strip(" _-.:()[]")
    return None, name.strip()


def _inherited(tier: Tier, by_name: dict[str | None, Tier], hints: dict[int, TierHint]) -> TierHint:
    """A dependent tier is of its ancestors' speaker."""
    hint = hints[id(tier)]
    for _ in by_name:
        if hint.speaker or tier.parent is None or tier.parent not in by_name:
            break
        tier = by_name[tier.parent]
        above = hints[id(tier)]
        own_name = tier.name if not (above.role or tier.parent) else None
        hint = hint._replace(speaker=above.speaker or own_name)
    return hint
