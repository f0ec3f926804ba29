"""Reading ELAN annotation documents (.eaf)."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import (
    Element,
    ParseError,
    TreeBuilder,
    XMLParser,
    fromstring,
)

from phonokern.core.errors import FileError
from phonokern.formats.records import Annotation, ElanDocument, Interval, Tier
from phonokern.formats.text import composed, decode_text, shown
from phonokern.formats.tiers import (
    make_annotation,
    make_tier,
    parse_time,
)

_Span = tuple[float, float]
# ELAN rounds to milliseconds but keeps the header's properties. One with this name, followed by a
# tier's, lists the watermarked times of that tier in full.
EXACT_TIMES = "phonokern times of "
_EXACT_TIME = re.compile(r"\b[0-9]{1,6}\.[0-9]{10}\b")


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
    document = parse_document(data, path)
    spans, offset = annotation_spans(document, path), media_offset(document, path)
    slots = document.iter("TIME_SLOT")
    unaligned = {slot.get("TIME_SLOT_ID") for slot in slots if not slot.get("TIME_VALUE")}
    properties = {p.get("NAME"): p.text or "" for p in document.iterfind("HEADER/PROPERTY")}

    def interval(element: Element, exact: dict[int, float]) -> Interval:
        if (span := spans.get(name := element.get("ANNOTATION_ID", ""))) is None:
            raise FileError(path, f"annotation {shown(name)} refers to one that is missing")
        label = composed(element.findtext("ANNOTATION_VALUE", ""), path).strip()
        if not exact:
            return Interval((span[0] + offset) / 1000, (span[1] + offset) / 1000, label)
        start, end = (exact.get(round(ms + offset), (ms + offset) / 1000) for ms in span)
        return Interval(start, max(start, end), label)

    def tier_of(tier: Element) -> Tier:
        def attribute(key: str) -> str | None:
            return composed(tier.get(key, ""), path) or None

        listed = _EXACT_TIME.findall(properties.get(EXACT_TIMES + tier.get("TIER_ID", ""), ""))
        exact = {round(float(time) * 1000): float(time) for time in listed}
        elements = annotations_of(tier)
        shared = any(e.get("PREVIOUS_ANNOTATION") for e in tier.iter("REF_ANNOTATION")) or (
            bool(unaligned) and any(e.get("TIME_SLOT_REF1") in unaligned for e in elements)
        )
        return replace(
            make_tier(
                attribute("TIER_ID") or "", [interval(e, exact) for e in elements], points=False
            ),
            parent=attribute("PARENT_REF"),
            participant=(attribute("PARTICIPANT") or "").strip() or None,
            annotator=attribute("ANNOTATOR"),
            linguistic_type=attribute("LINGUISTIC_TYPE_REF") or "",
            timed=not shared,
        )

    annotation = make_annotation(map(tier_of, document.findall("TIER")))
    return replace(annotation, document=ElanDocument(data, path.absolute()))


def annotations_of(tier: Element) -> list[Element]:
    """The ALIGNABLE_ANNOTATION and REF_ANNOTATION elements of a `tier`."""
    return [*tier.iter("ALIGNABLE_ANNOTATION"), *tier.iter("REF_ANNOTATION")]


def annotation_spans(document: Element, path: Path) -> dict[str, _Span]:
    """The milliseconds of each annotation in the `document` read from `path`, by identifier."""
    spans = _aligned_spans(document, _slot_times(document, path), path)
    _add_referring_spans(document, spans)
    return spans


def parse_document(data: bytes, path: Path, *, comments: bool = False) -> Element:
    """The XML in `data`, which is from `path`, with or without its `comments`."""
    # Decoded as any text is, since editors change the encoding but not its declaration.
    # The entity keeps a label's leading combining mark from composing with the ">" before it.
    text = decode_text(data.replace(b">\xcc\xb8", b">&#x338;"), path).lstrip()
    if "<!DOCTYPE" in text:  # the only place where entities, and so their expansion, can begin
        raise FileError(path, "declares a DOCTYPE or XML entities, as ELAN never does; remove them")
    try:
        document = fromstring(text, XMLParser(target=TreeBuilder(insert_comments=comments)))
    except ParseError as error:
        cause = f"the XML is truncated or damaged ({str(error).partition(':')[0]})"
        raise FileError(path, cause, error.position[0]) from None
    if document.tag != "ANNOTATION_DOCUMENT":
        raise FileError(path, "is XML, but not an ELAN annotation document")
    return document


def media_offset(document: Element, path: Path) -> float:
    """The milliseconds of audio that precede time 0 in the `document` read from `path`."""
    media = document.findall("HEADER/MEDIA_DESCRIPTOR")
    audio = [item for item in media if item.get("MIME_TYPE", "").startswith("audio")] or media
    same_name = [item for item in audio if Path(item.get("MEDIA_URL", "")).stem == path.stem]
    return _milliseconds((same_name or audio)[0].get("TIME_ORIGIN", "0"), path) if media else 0


def _milliseconds(value: str, path: Path) -> float:
    if len(value) < 10 and value.isdecimal():  # as nearly all are
        return float(value)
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
