"""NIST RTTM, for who speaks when: `SPEAKER recording channel start duration _ _ speaker _ _`."""

from collections import defaultdict
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.text import decode_text, filled_lines, shown
from phonokern.formats.tiers import (
    make_annotation,
    make_tier,
    one_field,
    parse_span,
    tier_meaning,
)

TURN_LABEL = "[to transcribe]"  # on a stretch of speech whose words are not known

_OTHER_TYPES = {
    *("SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER", "EDIT"),
    *("IP", "SU", "CB", "A/P", "SPKR-INFO"),
}


def parse_rttm(data: bytes, path: Path) -> dict[str, Annotation]:
    """Parse an RTTM file.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.

    Returns
    -------
    dict of str to Annotation
        The turns of each recording, by name, on a tier for each speaker. Only SPEAKER lines count.
    """
    recordings: dict[str, dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for number, line in filled_lines(decode_text(data, path)):
        fields = line.split()
        if line.startswith((";", "#")) or fields[0].upper() in _OTHER_TYPES:
            continue
        if fields[0].upper() != "SPEAKER" or not 8 <= len(fields) <= 10:
            expected = "SPEAKER, recording, channel, start, duration, <NA>, <NA> and speaker"
            raise FileError(path, f"expected {expected}, found {shown(line)}", number)
        start, end = parse_span(fields[3], fields[4], path, number)
        if start < end:
            recordings[fields[1]][fields[7]].append(Interval(start, end, TURN_LABEL))
    return {
        name: make_annotation(make_tier(*own) for own in speakers.items())
        for name, speakers in recordings.items()
    }


def dump_rttm(annotation: Annotation, name: str) -> bytes:
    """Write the `speaker_turns` of an annotation as RTTM.

    Parameters
    ----------
    annotation : Annotation
        The labels, of which only the times and the speakers are written.
    name : str
        The recording's name. The second column holds it without its folders.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    recording = one_field(name.rpartition("/")[2])
    rows = sorted(
        (round(row.start, 3), round(row.end, 3), one_field(speaker))
        for speaker, own in speaker_turns(annotation).items()
        for row in own
    )
    return "".join(
        f"SPEAKER {recording} 1 {start:.3f} {end - start:.3f} <NA> <NA> {speaker} <NA> <NA>\n"
        for start, end, speaker in rows
    ).encode(errors="replace")


def speaker_turns(annotation: Annotation) -> dict[str, list[Interval]]:
    """Each speaker's utterances in `annotation`, or their words if no tier holds utterances."""

    def holds_utterances(tier: Tier) -> bool:
        role = tier_meaning(tier).role
        return role == "utterances" or not (role or tier.parent)

    tiers = [tier for tier in annotation.tiers if not tier.points]
    utterances = [t for t in tiers if holds_utterances(t) and (t.intervals or t.linguistic_type)]
    turns: dict[str, list[Interval]] = {}
    for tier in utterances or [t for t in tiers if tier_meaning(t).role == "words"]:
        speaker = tier_meaning(tier).speaker or tier.participant or tier.name or "speaker"
        # In ELAN an empty annotation is speech that is still to be transcribed.
        turns.setdefault(speaker, []).extend(
            tier.intervals + tier.blanks * bool(tier.linguistic_type)
        )
    return turns
