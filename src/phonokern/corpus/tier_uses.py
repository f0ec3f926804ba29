"""How a corpus's tiers were read, for `check` to show."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from phonokern.corpus.records import Recording
from phonokern.formats.records import Role


class TierUse(NamedTuple):
    """How the tiers of one name were read in some recordings.

    Attributes
    ----------
    name : str
        The tier's name.
    role : {"phones", "words", "utterances", "notes"}
        What it holds. Notes are not used.
    speaker : str or None
        Whose it is, if the file says.
    channel : int or None
        That speaker's own channel, counted from 0.
    reason : str
        Why it is not used.
    recordings : tuple of str
        The names of the recordings.
    """

    name: str
    role: Role
    speaker: str | None
    channel: int | None
    reason: str
    recordings: tuple[str, ...]

    def __str__(self) -> str:
        whose = f" of {self.speaker}" if self.speaker else ""
        side = "" if self.channel is None else f", on channel {self.channel + 1}"
        use = f"not used, as {self.reason}" if self.role == "notes" else self.role + whose + side
        more = f" and {len(self.recordings) - 1:,} more" if self.recordings[1:] else ""
        return f"{self.name}: {use} ({self.recordings[0]}{more})"


def tier_uses(recordings: Iterable[Recording]) -> tuple[TierUse, ...]:
    """Each way in which a tier of the `recordings` was read, in the order that they come."""
    found = defaultdict(list)
    for recording in recordings:
        channels = {recording.local_name(one.speaker): one.channel for one in recording.utterances}
        for tier in recording.tiers:
            if tier.reading:
                role, speaker, reason, _ = tier.reading
                use = tier.name or "", role, speaker, channels.get(speaker or ""), reason
                found[use].append(recording.name)
    return tuple(TierUse(*use, tuple(dict.fromkeys(names))) for use, names in found.items())
