"""ELAN annotation documents (.eaf)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, indent, tostring

from phonokern.core.errors import FileError
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.text import composed, decode_text, shown
from phonokern.formats.tiers import (
    make_annotation,
    make_tier,
    overlap_tier_name,
    parse_time,
    split_overlaps,
)

_Span = tuple[float, float]
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def parse_elan(data: bytes, path: Path) -> Annotation:
    """Parse an ELAN document.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.

    Returns
    -------
    Annotation
        All its tiers, dependent ones included. The media offset is added, so that times count from
        the start of the audio file.
    """
    document = _document(data, path)
    tiers = document.findall("TIER")
    spans = _aligned_spans(document, _slot_times(document, path), path)
    _add_referring_spans(document, spans)
    offset = _media_offset(document, path)

    def interval(element: Element) -> Interval:
        if (span := spans.get(name := element.get("ANNOTATION_ID", ""))) is None:
            raise FileError(path, f"annotation {shown(name)} refers to one that is missing")
        label = composed(element.findtext("ANNOTATION_VALUE", ""), path).strip()
        return Interval((span[0] + offset) / 1000, (span[1] + offset) / 1000, label)

    return make_annotation(
        make_tier(
            composed(tier.get("TIER_ID", ""), path),
            [interval(element) for wrapper in tier for element in wrapper],
            points=False,
            dependent="PARENT_REF" in tier.attrib,
        )
        for tier in tiers
    )


def dump_elan(annotation: Annotation, name: str) -> bytes:
    """Write an ELAN document of independent tiers, with times in whole milliseconds.

    Parameters
    ----------
    annotation : Annotation
        The labels to write. ELAN has no points, so each becomes an interval of one millisecond.
    name : str
        The recording's name, which this format does not hold.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    today = datetime.now(UTC).strftime("%Y-%m-%dT00:00:00Z")
    document = Element(
        "ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="", DATE=today, FORMAT="3.0", VERSION="3.0"
    )
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if annotation.media:
        media = Path(annotation.media)
        kind = "audio/x-wav" if media.suffix.lower() == ".wav" else "audio/*"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=media.as_uri(), MIME_TYPE=kind)
    tiers = list(_writable_tiers(annotation.tiers))
    times = sorted(
        (row[i], t, r, i)
        for t, (_, rows) in enumerate(tiers)
        for r, row in enumerate(rows)
        for i in (0, 1)
    )
    order, slots = SubElement(document, "TIME_ORDER"), {}
    for number, (time, *owner) in enumerate(times, 1):
        slots[tuple(owner)] = f"ts{number}"
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time))
    count = 0
    for t, (tier_name, rows) in enumerate(tiers):
        tier = SubElement(document, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=tier_name)
        for r, row in enumerate(rows):
            count += 1
            element = SubElement(
                SubElement(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{count}",
                TIME_SLOT_REF1=slots[t, r, 0],
                TIME_SLOT_REF2=slots[t, r, 1],
            )
            SubElement(element, "ANNOTATION_VALUE").text = _NOT_IN_XML.sub("\ufffd", row.label)
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    SubElement(
        document,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID="default-lt",
        TIME_ALIGNABLE="true",
    )
    indent(document, "    ")
    return bytes(tostring(document, encoding="UTF-8", xml_declaration=True)) + b"\n"


def _document(data: bytes, path: Path) -> Element:
    # Decoded as any text is, since editors change the encoding but not its declaration.
    # The entity keeps a label's leading combining mark from composing with the ">" before it.
    text = decode_text(data.replace(b">\xcc\xb8", b">&#x338;"), path).lstrip()
    if "<!DOCTYPE" in text:  # the only place where entities, and so their expansion, can begin
        raise FileError(path, "declares a DOCTYPE or XML entities, as ELAN never does; remove them")
    try:
        document = fromstring(text)
    except ParseError as error:
        cause = f"the XML is truncated or damaged ({str(error).partition(':')[0]})"
        raise FileError(path, cause, error.position[0]) from None
    if document.tag != "ANNOTATION_DOCUMENT":
        raise FileError(path, "is XML, but not an ELAN annotation document")
    return document


def _media_offset(document: Element, path: Path) -> float:
    media = document.findall("HEADER/MEDIA_DESCRIPTOR")
    audio = [item for item in media if item.get("MIME_TYPE", "").startswith("audio")] or media
    same_name = [item for item in audio if Path(item.get("MEDIA_URL", "")).stem == path.stem]
    return _milliseconds((same_name or audio)[0].get("TIME_ORIGIN", "0"), path) if media else 0


def _milliseconds(value: str, path: Path) -> float:
    parse_time(value, path, None, 1000)
    return float(value.replace(",", "."))


def _slot_times(document: Element, path: Path) -> dict[str, float | None]:
    return {
        slot.get("TIME_SLOT_ID", ""): (
            None if (value := slot.get("TIME_VALUE")) is None else _milliseconds(value, path)
        )
        for slot in document.iter("TIME_SLOT")
    }


def _aligned_spans(
    document: Element, times: dict[str, float | None], path: Path
) -> dict[str, _Span]:
    slots = {
        element.get("ANNOTATION_ID", ""): (
            element.get("TIME_SLOT_REF1", ""),
            element.get("TIME_SLOT_REF2", ""),
        )
        for element in document.iter("ALIGNABLE_ANNOTATION")
    }
    if None in times.values():
        _spread_unaligned_slots(document, times)
    spans = {}
    for name, (first, last) in slots.items():
        start, end = times.get(first), times.get(last)
        if start is None or end is None or end < start:
            raise FileError(path, f"annotation {shown(name)} has no valid times; align it in ELAN")
        spans[name] = start, end
    return spans


def _spread_unaligned_slots(document: Element, times: dict[str, float | None]) -> None:
    """Space the untimed slots of a subdivision evenly, as ELAN shows them."""
    for tier in sorted(document.iter("TIER"), key=_depths(document).__getitem__):
        links = [
            (element.get("TIME_SLOT_REF1", ""), element.get("TIME_SLOT_REF2", ""))
            for element in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        following = dict(links)
        for first, _ in links:
            if (start := times.get(first)) is None:
                continue
            chain = [following.pop(first, "")]
            while times.get(chain[-1]) is None and chain[-1] in following:
                chain.append(following.pop(chain[-1]))
            if (end := times.get(chain[-1])) is not None:
                for step, slot in enumerate(chain[:-1], 1):
                    times[slot] = start + (end - start) * step / len(chain)


def _depths(document: Element) -> dict[Element, int]:
    """How many ancestors each tier has, counted up to a depth that no real document reaches."""
    parents = {tier.get("TIER_ID"): tier.get("PARENT_REF") for tier in document.iter("TIER")}
    depths = {}
    for tier in document.iter("TIER"):
        depths[tier], name = 0, tier.get("PARENT_REF")
        while name is not None and depths[tier] < 32:
            depths[tier], name = depths[tier] + 1, parents.get(name)
    return depths


def _add_referring_spans(document: Element, spans: dict[str, _Span]) -> None:
    """Annotations of one tier that refer to the same parent share its time equally."""
    families: dict[str, list[list[Element]]] = defaultdict(list)
    for tier in document.iter("TIER"):
        children = defaultdict(list)
        for element in tier.iter("REF_ANNOTATION"):
            children[element.get("ANNOTATION_REF", "")].append(element)
        for parent, elements in children.items():
            families[parent].append(elements)
    timed = list(spans)
    for parent in timed:  # grows as children get their times
        start, end = spans[parent]
        for elements in families.pop(parent, ()):
            names = _in_sequence(elements)
            cuts = [start + (end - start) * i / len(names) for i in range(len(names))]
            spans.update(zip(names, pairwise([*cuts, end]), strict=True))
            timed += names


def _in_sequence(elements: list[Element]) -> list[str]:
    after = {
        element.get("PREVIOUS_ANNOTATION"): element.get("ANNOTATION_ID", "") for element in elements
    }
    names: list[str] = []
    while (name := after.pop(names[-1] if names else None, None)) is not None:
        names.append(name)
    return names if len(names) == len(elements) else [n.get("ANNOTATION_ID", "") for n in elements]


def _writable_tiers(tiers: tuple[Tier, ...]) -> Iterator[tuple[str, list[Interval]]]:
    """Tiers as ELAN can hold them: with distinct names, no overlaps and no negative times."""
    taken: set[str] = set()
    for number, tier in enumerate(tiers, 1):
        rows = [
            Interval(
                start := max(0, round(row.start * 1000)),
                max(start + 1, round(row.end * 1000)),
                row.label,
            )
            for row in tier.intervals
        ]
        for i, lane in enumerate(split_overlaps(rows)):
            name = overlap_tier_name(_NOT_IN_XML.sub("\ufffd", tier.name or f"tier {number}"), i)
            while name in taken:
                name += f" {len(taken) + 1}"
            taken.add(name)
            yield name, lane
