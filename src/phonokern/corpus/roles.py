"""Which of a recording's tiers hold its phones, words and utterances, and whose they are.

A name suggests a role, and the labels confirm it or not. The test of a speaker is that the tier has
times of its own: words, phones and translations lie within someone's utterances.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from statistics import median

from phonokern.core.types import Seconds
from phonokern.corpus import tier_content as content
from phonokern.corpus.records import Need
from phonokern.corpus.tier_choice import NO_CHOICE, TierChoice
from phonokern.corpus.tier_names import tier_hints
from phonokern.formats.records import Interval, Role, Tier, TierReading
from phonokern.formats.tiers import TIMED_ROLES

TURN_PAUSE: Seconds = 1.0  # of silence, which ends a speaker's turn
_LONGEST_USUAL_PHONE: Seconds = 0.14
_FEWEST_PARALLEL = 4  # two people do not start and stop together so often
_LEAST_PHRASES = 0.3  # the share of labels with several words, on a tier of utterances


def read_tiers(
    tiers: Sequence[Tier],
    text: str | None = None,
    need: Need = "text",
    choice: TierChoice = NO_CHOICE,
    channels_differ: Callable[[], bool] = lambda: False,
) -> tuple[Tier, ...]:
    """Decide what each of a recording's tiers holds, and whose it is.

    Parameters
    ----------
    tiers : sequence of Tier
        The recording's named tiers.
    text : str, optional
        The content of its transcript file, which is preferred unless the tiers name speakers.
    need : {"audio", "text", "phone_times"}, default "text"
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice, optional
        What the user has said about tiers.
    channels_differ : callable, optional
        Tells whether the recording's channels hold different speech, so that tiers with the same
        times may be of people who talk at once. It is called only if that matters.

    Returns
    -------
    tuple of Tier
        The same tiers, each with its `reading`. A speaker has at most one tier of words and one of
        phones.
    """
    reader = _TierReader(tiers, text, cache(channels_differ))
    reader.read(need, choice)
    return tuple(replace(tier, reading=reader.readings[n]) for n, tier in enumerate(tiers))


def with_role(tiers: Sequence[Tier], role: Role) -> dict[str | None, list[Tier]]:
    """The `tiers` that were read as `role`, by speaker; None stands for one who is not named."""
    found: dict[str | None, list[Tier]] = {}
    for tier in tiers:
        if tier.reading and tier.reading.role == role:
            found.setdefault(tier.reading.speaker, []).append(tier)
    return found


class _TierReader:
    """Settles the tiers one after another, the clearest first. Tiers go by their index."""

    def __init__(
        self, tiers: Sequence[Tier], text: str | None, channels_differ: Callable[[], bool]
    ) -> None:
        self.channels_differ = channels_differ
        self.tiers, self.text, self.hints = tiers, text, tier_hints(tiers)
        self.rows = [content.spoken(tier.intervals) for tier in tiers]
        self.readings: dict[int, TierReading] = {}
        self.roles = [self._confirmed_role(n) for n in range(len(tiers))]
        self.chosen: list[int] = []

    def read(self, need: Need, choice: TierChoice) -> None:
        self._take_choice(need, choice)
        for n in self._open():
            tier = self.tiers[n]
            if tier.points:
                self._leave(n, "it holds points")
            elif self.roles[n] == "notes" and not self._may_be_speaker(n):
                self._leave(n, "its name marks it as notes")
            elif self.roles[n] in (None, "utterances") and self._only_segments(n):
                self._leave(n, "it holds the segments of the tiers under it")
        self._infer_timed_roles()
        for role in TIMED_ROLES:
            self._settle_timed(role)
        exclusive = any(choice.roles[name] is None for name in choice.matches(self.tiers))
        exclusive = exclusive and any(self.roles[n] == "utterances" for n in self.chosen)
        for n in sorted(self._open(), key=self._rank):
            if exclusive and n not in self.chosen:
                self._leave(n, "--tier names others")
            else:
                self._settle_utterances(n)
        if exclusive:
            self._drop_others_times()
        self._weigh_transcript()
        self._name_speakers()

    def _confirmed_role(self, n: int) -> Role | None:
        """The role of the name, unless the labels deny it. None may be a speaker's name."""
        tier, (role, _, is_code) = self.tiers[n], self.hints[n]
        is_capital = is_code and not (tier.name or "").islower()
        if role == "utterances":
            return None if is_capital else role
        if role not in TIMED_ROLES:
            return role
        if is_code and content.share_of_phrases(tier) >= _LEAST_PHRASES:
            return None
        if content.share_of_phrases(tier, 3) >= 0.5 or (role == "words" and not tier.timed):
            return "utterances"
        return role if tier.timed else "notes"

    def _take_choice(self, need: Need, choice: TierChoice) -> None:
        for name, places in choice.matches(self.tiers).items():
            for n in places:
                role, tier = choice.roles[name], self.tiers[n]
                if role == "notes":
                    self._leave(n, "--tier says so")
                    continue
                if not role and self.roles[n] not in TIMED_ROLES:
                    has_phrases = content.share_of_phrases(tier, 3) >= 0.5
                    wants_phones = need == "phone_times" and not has_phrases
                    role = "phones" if wants_phones else self._timed_role(n) or "utterances"
                if role == "utterances" and not self.hints[n].speaker and self._is_own_name(n):
                    self.hints[n] = self.hints[n]._replace(speaker=tier.name)
                self.roles[n] = role or self.roles[n]
                self.chosen.append(n)

    def _is_own_name(self, n: int) -> bool:
        """Whether the tier's name, which the user says is of utterances, is a speaker's."""
        role, _, is_code = self.hints[n]
        return not self.tiers[n].parent and (
            not role or (is_code and self.roles[n] != "utterances")
        )

    def _may_be_speaker(self, n: int) -> bool:
        return self.hints[n].is_code and bool(self.rows[n]) and not self._only_segments(n)

    def _only_segments(self, n: int) -> bool:
        """Whether the tier is a parent that only numbers or marks the stretches of speech."""
        tier = self.tiers[n]
        children = [
            m for m, other in enumerate(self.tiers) if other.parent and other.parent == tier.name
        ]
        if n in self.chosen or not children:
            return False
        if tier.intervals:
            return content.holds_identifiers(tier)
        return any(
            self.roles[m] == "utterances" or (self.roles[m] is None and self.rows[m])
            for m in children
        )

    def _timed_role(self, n: int) -> Role | None:
        tier = self.tiers[n]
        if not (tier.timed and content.is_contiguous(tier)):
            return None
        role = content.infer_role(tier, self.text)
        return role if role in TIMED_ROLES else None

    def _infer_timed_roles(self) -> None:
        """Find words and phones under other names, and speakers under those names."""
        unknown = [n for n in self._open() if self.roles[n] is None]
        used = [n for n in self._open() if self.rows[n]]
        phrases = [n for n in used if content.share_of_phrases(self.tiers[n]) >= _LEAST_PHRASES]
        texts = [self.text or "", *(content.text_of(self.rows[n]) for n in phrases)]
        looks = {n: role for n in unknown if (role := self._timed_role(n))}
        for n, role in sorted(looks.items(), key=lambda look: look[1]):  # phones first
            labels = [row.label for row in self.rows[n]]
            others = [row for m in used if m != n for row in self.rows[m]]
            within = content.share_inside(self.rows[n], others) >= 0.9
            if any(content.are_words_of(labels, text) for text in texts) and (within or self.text):
                self.roles[n] = "words"
            elif role == "phones" and role not in self.roles:
                usual = median(row.end - row.start for row in self.rows[n])
                is_lone = used == [n] and not self.text
                self.roles[n] = role if is_lone or usual < _LONGEST_USUAL_PHONE else None
            elif role == "words" and role not in self.roles and not phrases:
                self.roles[n] = role if "phones" in self.roles else None
        coded = [n for n in used if self.hints[n].is_code and n not in self.chosen]
        people = [n for n in used if self.roles[n] is None or n in coded]
        for n in coded:
            if self.roles[n] in TIMED_ROLES and not content.is_contiguous(self.tiers[n]):
                rivals = [m for m in people if m != n]
                self.roles[n] = None if self._holds_turns(n, rivals, texts) else self.roles[n]

    def _holds_turns(self, n: int, others: list[int], texts: list[str]) -> bool:
        """Whether the scattered labels of a tier like `MOT` or `PH` are someone's short turns."""
        rows, theirs = self.rows[n], self._rows_of(others)
        if self.roles[n] == "phones" and content.are_longer_than_phones(rows):
            return True
        speech = self._rows_of([m for m in others if self._has_phrases(m)])
        if speech and content.share_inside(rows, speech) < 0.5:
            return True
        if speech and self.roles[n] == "words" and "phones" not in self.roles:
            return not any(content.are_words_of((row.label for row in rows), t) for t in texts)
        shared = max(content.share_inside(rows, theirs), content.share_inside(theirs, rows))
        return bool(theirs) and shared < 0.5

    def _settle_timed(self, role: Role) -> None:
        def rank(n: int) -> tuple[bool, bool, bool]:
            is_plain = (self.tiers[n].name or "").rpartition(" - ")[2] == role
            return n not in self.chosen, not self.tiers[n].intervals, not is_plain

        for n in sorted((n for n in self._open() if self.roles[n] == role), key=rank):
            tier, speaker = self.tiers[n], self.hints[n].speaker
            rivals = [
                m
                for m in self._settled(role)
                if self._speaker(m) == speaker
                or (m in self.chosen and n not in self.chosen and not self._speaker(m))
            ]
            if not (tier.intervals or tier.blanks[1:]):
                self._leave(n, "it is empty")
            elif rivals:
                self._leave(n, f"{self.tiers[rivals[0]].name} gives the {role}")
            else:
                self.readings[n] = TierReading(role, speaker)

    def _rank(self, n: int) -> tuple[bool, bool, int]:
        tier = self.tiers[n]
        if self.roles[n] == "utterances":
            kind = 0 if self.hints[n].role == "utterances" else 3
        else:
            kind = 4 if self.roles[n] == "notes" else 2 if tier.parent else 1
        return n not in self.chosen, not self.rows[n], kind

    def _settle_utterances(self, n: int) -> None:
        tier, speaker = self.tiers[n], self.hints[n].speaker
        is_own_name = self.roles[n] != "utterances" and not tier.parent
        speaker = speaker or (tier.name if is_own_name else None)
        if self.roles[n] == "notes" and tier.name and tier.name.islower():
            people = [
                m for m in self._settled("utterances") if self._speaker(m) == self.tiers[m].name
            ]
            if not people:
                return self._leave(n, "its name marks it as notes")
        same = [m for m in self._settled("utterances") if self._speaker(m) == speaker]
        if not self.rows[n]:
            # ELAN's empty annotations are stretches that are still to be transcribed.
            is_template = tier.linguistic_type is not None and (tier.blanks or tier.parent)
            if same or not is_template or (tier.parent and self.roles[n] is None):
                return self._leave(n, "it is empty")
        elif n not in self.chosen and (reason := self._why_not_speech(n, speaker, same)):
            return self._leave(n, reason, doubtful=self._looks_like_speech(n))
        if any(self.tiers[m].name != tier.name for m in same) and (is_own_name or not speaker):
            speaker = tier.name  # it takes turns with a tier of the same participant, or of none
        self.readings[n] = TierReading("utterances", speaker)
        if matched := [m for m in self._settled("words") if self._has_words(n, m)]:
            owner = self._speaker(matched[0])
            taken = {self._speaker(m) for m in self._settled("utterances")}
            if owner and owner not in taken and speaker not in map(self._speaker, self._timed()):
                self.readings[n] = TierReading("utterances", owner)

    def _why_not_speech(self, n: int, speaker: str | None, same: list[int]) -> str | None:
        tier, rows, settled = self.tiers[n], self.rows[n], self._settled("utterances")
        for m in same:
            is_repeat = content.share_inside(rows, self.rows[m]) >= 0.5
            is_repeat = is_repeat and self.tiers[m].name != tier.name
            if is_repeat or (tier.parent and self.roles[n] is None):
                return f"{self.tiers[m].name} gives the utterances"
        timed = self._timed()
        if speaker and speaker in map(self._speaker, timed):
            is_word_list = not self._has_phrases(n) and bool(tier.parent) and not self.roles[n]
            return "it depends on another tier" if is_word_list else None
        words = self._settled("words")
        if any(self._has_words(n, m) for m in words):
            return None
        is_named = self.roles[n] == "utterances"
        for m in words if is_named else timed:
            runs = content.joined_runs(self.rows[m], TURN_PAUSE)
            is_other = is_named and speaker and self._speaker(m)
            if not is_other and content.share_inside(rows, runs) >= 0.5:
                return f"it lies over {self.tiers[m].name}, and has other words"
        if is_named:
            return None
        for m in settled:
            name, theirs = self.tiers[m].name, self.rows[m]
            alike = min(
                content.share_coinciding(rows, theirs), content.share_coinciding(theirs, rows)
            )
            if alike >= 0.9 and len(rows) >= _FEWEST_PARALLEL and not self.channels_differ():
                return f"it has the times of {name}, as a translation would"
        has_participant = bool(self.hints[n].speaker)
        rivals = [m for m in settled if self.roles[m] == "utterances" or self.roles[n] == "notes"]
        rivals = [m for m in rivals if m not in self.chosen]
        lies_over = content.share_inside(rows, self._rows_of(rivals)) >= 0.6
        is_usual_code = self.roles[n] == "notes" and (tier.name or "").islower()
        if lies_over and not has_participant and (is_usual_code or not self.channels_differ()):
            return f"it lies over {self.tiers[rivals[0]].name}"
        is_person = has_participant or self.hints[n].is_code or self._has_phrases(n)
        if (timed or rivals or tier.parent) and not is_person:
            return "it holds no sentences"
        return None

    def _has_phrases(self, n: int) -> bool:
        return content.share_of_phrases(self.tiers[n]) >= _LEAST_PHRASES

    def _has_words(self, n: int, words: int) -> bool:
        labels = (row.label for row in content.inside(self.rows[words], self.rows[n]))
        return content.are_words_of(labels, content.text_of(self.rows[n]))

    def _looks_like_speech(self, n: int) -> bool:
        """Whether leaving the tier out may lose a speaker, so that the user must be told."""
        if self.tiers[n].parent:
            return False
        used = self._rows_of([*self._settled("utterances"), *self._timed()])
        if content.share_inside(self.rows[n], content.joined_runs(used, TURN_PAUSE)) < 0.5:
            return True
        by_word = content.share_coinciding(self.rows[n], self._rows_of(self._settled("words")))
        is_usual_code = self.roles[n] == "notes" and (self.tiers[n].name or "").islower()
        is_initials = self.hints[n].is_code and (self.tiers[n].name or "").isupper()
        return (self._has_phrases(n) or is_initials) and by_word < 0.5 and not is_usual_code

    def _drop_others_times(self) -> None:
        """Where --tier picks the speech, the words and phones of other speech do not count."""
        turns = self._settled("utterances")
        speakers = {None, *map(self._speaker, turns)}
        speakers -= {
            self._speaker(m)
            for m in self._settled("words")
            if m not in self.chosen and not any(self._has_words(n, m) for n in turns)
        }
        for m in self._timed():
            if self._speaker(m) not in speakers and m not in self.chosen:
                self._leave(m, "--tier names others")

    def _weigh_transcript(self) -> None:
        """A transcript file comes first, unless the tiers share its words out among speakers."""
        turns = [n for n in self._settled("utterances") if self.rows[n]]
        if not self.text or any(map(self._speaker, self._timed())) or set(turns) & {*self.chosen}:
            return
        agree = {
            n: content.are_words_of(content.text_of(self.rows[n]).split(), self.text) for n in turns
        }
        if len(set(map(self._speaker, turns))) > 1 and all(agree.values()):
            return
        for n in self._settled("utterances"):
            doubtful = not agree.get(n, True) and self._has_phrases(n)
            self._leave(n, "the transcript file is used instead", doubtful=doubtful)

    def _name_speakers(self) -> None:
        """`TX` is someone's name only beside another speaker."""
        turns = self._settled("utterances")
        for n in turns:
            if len(turns) == 1 and self.hints[n].role == "utterances":
                owner = self._speaker(n) if any(map(self._speaker, self._timed())) else None
                self.readings[n] = TierReading("utterances", self.hints[n].speaker or owner)

    def _leave(self, n: int, reason: str, *, doubtful: bool = False) -> None:
        self.readings[n] = TierReading("notes", self.hints[n].speaker, reason, doubtful)

    def _open(self) -> list[int]:
        return [n for n in range(len(self.tiers)) if n not in self.readings]

    def _settled(self, role: Role) -> list[int]:
        return [n for n, reading in self.readings.items() if reading.role == role]

    def _timed(self) -> list[int]:
        return [*self._settled("words"), *self._settled("phones")]

    def _speaker(self, n: int) -> str | None:
        return self.readings[n].speaker

    def _rows_of(self, places: Sequence[int]) -> list[Interval]:
        return [row for n in places for row in self.rows[n]]
