"""Putting a task's tiers together with the user's own."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from phonokern.corpus.records import Recording
from phonokern.corpus.roles import with_role
from phonokern.corpus.tier_content import spoken
from phonokern.formats.elan import parse_elan
from phonokern.formats.elan_writing import with_only_tiers, with_tiers_renamed
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.tiers import ANNOTATOR, TIMED_ROLES, parse_tier_name, tier_meaning


def with_user_tiers(ours: Annotation, recording: Recording, *, elan: bool = False) -> Annotation:
    """Add the user's own tiers to a result, so that it can be written with nothing lost.

    Parameters
    ----------
    ours : Annotation
        The task's tiers. One that has the name and all the labels of a tier of the user's, as the
        result of `filled` does, stands for that tier.
    recording : Recording
        The recording, whose annotation holds the user's tiers.
    elan : bool, default False
        Whether it is to be written for ELAN. The user's ELAN document then goes with it, and keeps
        its names where it can.

    Returns
    -------
    Annotation
        Our tiers, each with its speaker's participant and parent, and then the user's. One of those
        that could be taken for ours has "(original)" after its name.
    """
    theirs = recording.annotation or Annotation((), 0.0)
    document = theirs.document if elan else None
    if document:
        # The corpus has dropped the tiers that are an earlier result of ours. And where a TextGrid
        # repeats a tier's name, the document's own tier is the one to keep.
        document = with_only_tiers(document, {tier.name for tier in theirs.tiers})
        own = {tier.name: tier for tier in parse_elan(*document).tiers}
        as_read = {
            t.name: t for t in theirs.tiers if t.linguistic_type is not None or t.name not in own
        }
        theirs = replace(theirs, tiers=tuple((own | as_read).values()))
    by_name = {tier.name: tier for tier in ours.tiers}
    by_meaning = {_meaning(tier): tier for tier in ours.tiers}
    has_times = any(parse_tier_name(name).role in TIMED_ROLES for name in by_name)
    taken = {tier.name for tier in ours.tiers + theirs.tiers}
    kept, renamed = [], {}
    for tier in theirs.tiers:
        ours_too = by_meaning.get(_meaning(tier)) if not document else by_name.get(tier.name)
        if ours_too and ours_too.name in by_name:
            if _is_same(ours_too, tier):  # the user's has its pauses as they were labelled
                by_name[ours_too.name] = replace(tier, name=ours_too.name)
                continue
            if _extends(ours_too, tier):
                if not _reads_as_timed(tier):
                    kept.append(by_name.pop(ours_too.name))
                continue
        is_rival = has_times and _reads_as_timed(tier) and not document
        if is_rival and not (tier.intervals or tier.blanks[1:]):
            continue
        if tier.name in by_name or is_rival:
            names = (f"{tier.name} (original{f' {n}' if n > 1 else ''})" for n in count(1))
            renamed[tier.name or ""] = name = next(name for name in names if name not in taken)
            taken.add(name)
            tier = replace(tier, name=name)
        kept.append(tier)
    added = [_placed(tier, recording) for tier in by_name.values()]
    tiers = (replace(t, parent=renamed.get(t.parent or "", t.parent)) for t in (*added, *kept))
    if document and renamed:
        document = with_tiers_renamed(document, renamed)
    return replace(ours, tiers=tuple(tiers), document=document)


def filled(tier: Tier, rows: Iterable[Interval]) -> Tier:
    """Add labels to one of the user's tiers.

    Parameters
    ----------
    tier : Tier
        The user's tier, whose own labels all stay.
    rows : iterable of Interval
        The new labels. In ELAN, one that has the times of an empty annotation fills it, and any
        other becomes a new annotation.

    Returns
    -------
    Tier
        A copy with both, and without the blanks that now have a label.
    """
    new = sorted((row for row in rows if row.label), key=lambda row: row[:2])
    starts = [row.start for row in new]

    def is_filled(blank: Interval) -> bool:
        before = bisect_left(starts, blank.end)
        return bool(before) and new[before - 1].end > blank.start

    intervals = tuple(sorted([*tier.intervals, *new], key=lambda row: row[:2]))
    blanks = tuple(blank for blank in tier.blanks if not is_filled(blank))
    return replace(tier, intervals=intervals, blanks=blanks)


def _meaning(tier: Tier) -> object:
    """What two tiers have in common if they hold the same kind of label for the same speaker."""
    parsed = parse_tier_name(tier.name)
    return parsed if parsed.role and _reads_as_timed(tier) else tier.name


def _is_same(ours: Tier, theirs: Tier) -> bool:
    labels = {row[:3] for row in spoken(theirs.intervals)}
    return _reads_as_timed(theirs) and bool(labels) and labels == {r[:3] for r in ours.intervals}


def _extends(ours: Tier, theirs: Tier) -> bool:
    """Blank phones that the user cut are work too, and ours would not keep their boundaries."""
    if not theirs.intervals and theirs.blanks[1:] and _reads_as_timed(theirs):
        return False
    return {row[:3] for row in theirs.intervals} <= {row[:3] for row in ours.intervals}


def _reads_as_timed(tier: Tier) -> bool:
    is_speech = tier_meaning(tier).role == "utterances"
    return tier_meaning(tier).role in TIMED_ROLES or (
        parse_tier_name(tier.name).role in TIMED_ROLES and not is_speech
    )


def _placed(tier: Tier, recording: Recording) -> Tier:
    """Put one of our tiers under its speaker's utterances, unless it says where it belongs."""
    tier = replace(tier, annotator=tier.annotator or ANNOTATOR)
    role, speaker = parse_tier_name(tier.name)
    if role not in TIMED_ROLES or tier.parent or tier.participant:
        return tier
    turns = with_role(recording.tiers, "utterances")
    if speaker is None and len(recording.speakers) == 1:
        speaker = recording.local_name(recording.speakers[0])
    own = next(iter(turns.get(speaker) or turns.get(None) or ()), None)
    if own is None:
        return replace(tier, participant=speaker)
    return replace(tier, parent=own.name, participant=own.participant or speaker)
