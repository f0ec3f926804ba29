"""NIST CTM: `recording channel start duration label [confidence]`, for any number of recordings."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.formats.channels import channel_numbers
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.text import decode_text, filled_lines, shown
from phonokern.formats.tiers import (
    main_tiers,
    make_annotation,
    make_tier,
    one_field,
    parse_span,
    parse_time,
)


def parse_ctm(data: bytes, path: Path) -> dict[str, Annotation]:
    """Parse a CTM file.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.

    Returns
    -------
    dict of str to Annotation
        The labels of each recording, by name. Each channel is a tier, which is named only where a
        recording has several. Of alternatives, the first is read.
    """
    recordings: dict[str, dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    is_alternative = False
    for number, line in filled_lines(decode_text(data, path)):
        if line.startswith(";;"):
            continue
        fields = line.split()
        if len(fields) < 5:
            cause = f"expected recording, channel, start, duration and label, found {shown(line)}"
            raise FileError(path, cause, number)
        if (mark := fields[4].upper()) in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            is_alternative = mark == "<ALT>"
            continue
        if is_alternative or fields[2:5] == ["*", "*", "@"]:  # "@" is the alternative of no word
            continue
        start, end = parse_span(fields[2], fields[3], path, number)
        confidence = _confidence(fields[5], path, number) if len(fields) > 5 else None
        recordings[fields[0]][fields[1]].append(Interval(start, end, fields[4], confidence))
    if is_alternative:
        raise FileError(path, "is truncated: the last alternatives have no <ALT_END>")
    numbers = channel_numbers(channel for channels in recordings.values() for channel in channels)
    if len(numbers) == 1:  # programs write 1 for the mix of all channels too
        numbers.pop("1", None)
    return {
        name: make_annotation(
            replace(make_tier(side if len(channels) > 1 else None, rows), channel=numbers.get(side))
            for side, rows in channels.items()
        )
        for name, channels in recordings.items()
    }


def dump_ctm(annotation: Annotation, name: str) -> bytes:
    """Write the words, or else the phones, as CTM with their channels and confidences.

    Parameters
    ----------
    annotation : Annotation
        The labels to write.
    name : str
        The recording's name. The first column holds it without its folders.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    recording = one_field(name.rpartition("/")[2]).lstrip(";") or "_"
    lines = []
    tiers = main_tiers(annotation, "words", "phones")
    rows = [((tier.channel or 0) + 1, row) for tier in tiers for row in tier.intervals]
    for channel, row in sorted(rows, key=lambda pair: (pair[0], *pair[1][:2])):
        start, end = round(row.start, 6), round(row.end, 6)
        confidence = "" if row.confidence is None else f" {row.confidence:.4f}"
        label = one_field(row.label)
        lines.append(f"{recording} {channel} {start:.6f} {end - start:.6f} {label}{confidence}\n")
    return "".join(lines).encode(errors="replace")


def _confidence(field: str, path: Path, line: int) -> float | None:
    if field.upper() in ("NA", "<NA>", "-") or field.startswith(";;"):
        return None
    try:
        return parse_time(field, path, line)
    except FileError:
        cause = f"expected a confidence, found {shown(field)}; a CTM label cannot hold a space"
        raise FileError(path, cause, line) from None
