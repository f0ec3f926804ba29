"""What the user says about tiers, with `--tier`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Self, TypeAlias

from phonokern.core.errors import PhonokernError
from phonokern.corpus.words import fold
from phonokern.formats.records import Role, Tier

TierOption: TypeAlias = str | Sequence[str] | Mapping[str, str] | None

_ROLES: dict[str, Role] = {
    "phones": "phones",
    "words": "words",
    **dict.fromkeys(["utterances", "speaker"], "utterances"),
    **dict.fromkeys(["notes", "ignore"], "notes"),
}


@dataclass(frozen=True)
class TierChoice:
    """The tiers that the user has named.

    Attributes
    ----------
    roles : dict of str to (str or None)
        The role of each, by its name or pattern. None stands for a tier to take the speech from,
        whose role follows from what it holds.
    """

    roles: dict[str, Role | None] = field(default_factory=dict)

    @classmethod
    def parse(cls, option: TierOption) -> Self:
        """Read an `option` of one or more `NAME` or `NAME=ROLE`, or of roles by name."""
        if isinstance(option, Mapping):
            if wrong := [role for role in option.values() if role not in _ROLES]:
                raise PhonokernError(f"a role is one of {', '.join(_ROLES)}, not {wrong[0]!r}")
            return cls({name: _ROLES[role] for name, role in option.items()})
        roles: dict[str, Role | None] = {}
        for one in map(str, [option] if isinstance(option, str | int) else option or ()):
            name, _, role = one.rpartition("=")
            if name and role.strip().lower() in _ROLES:
                roles[name] = _ROLES[role.strip().lower()]
            else:
                roles[one] = None
        return cls(roles)

    def matches(self, tiers: Sequence[Tier]) -> dict[str, list[int]]:
        """Find the tiers that each name stands for.

        A name is tried as it is; then in any case, with `*` for anything and `tx` for `tx@ana`;
        then as a tier's number from 1.

        Parameters
        ----------
        tiers : sequence of Tier
            A recording's tiers.

        Returns
        -------
        dict of str to list of int
            Their indices, for each name that stands for any.
        """
        found = {}
        for name in self.roles:
            wanted = fold(name.strip())
            patterns = [wanted, f"{wanted}@*", f"* - {wanted}"]
            names = [fold(tier.name or "") for tier in tiers]
            found[name] = (
                [n for n, tier in enumerate(tiers) if tier.name == name]
                or [n for n, own in enumerate(names) if own == wanted]
                or [n for n, own in enumerate(names) if any(fnmatchcase(own, p) for p in patterns)]
                or [n for n in range(len(tiers)) if wanted == str(n + 1)]
            )
        return {name: places for name, places in found.items() if places}


NO_CHOICE = TierChoice()
