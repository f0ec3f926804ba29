"""Writing ELAN documents: a new one, or the user's own with tiers and annotations added."""

import mimetypes
import os
import re
from bisect import bisect_right, insort
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from phonokern.core.progress import log
from phonokern.formats.elan import (
    EXACT_TIMES,
    annotation_spans,
    annotations_of,
    media_offset,
    parse_document,
)
from phonokern.formats.records import Annotation, ElanDocument, Interval, Tier
from phonokern.formats.text import composed
from phonokern.formats.tiers import overlap_tier_name, split_overlaps
from phonokern.formats.watermark import own_times

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
# The order in which the schema wants the children of a document, and those of its header.
_ORDER = (
    *("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE"),
    *("CONSTRAINT", "MEDIA_DESCRIPTOR", "LINKED_FILE_DESCRIPTOR", "PROPERTY"),
)
_INCLUDED = "Included_In"
_INCLUDED_DESCRIPTION = "Time-aligned annotations inside their parent's interval; gaps are allowed"
_LAST_ID = "lastUsedAnnotationId"
_LINKS = {
    "MEDIA_DESCRIPTOR": ("MEDIA_URL", "RELATIVE_MEDIA_URL"),
    "LINKED_FILE_DESCRIPTOR": ("LINK_URL", "RELATIVE_LINK_URL"),
}


def dump_elan(annotation: Annotation, name: str) -> bytes:
    """Write an ELAN document, with times in whole milliseconds.

    If the annotation has a `document`, all of that is kept. A tier that the document has by name
    gives its labels to the empty annotations of the same times, and adds the intervals that are
    new, with any parent annotations that they need. Other tiers are added, under their `parent` if
    they lie within its annotations.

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
    source = annotation.document
    root = parse_document(source.data, source.path, comments=True) if source else _empty_document()
    editor = _Editor(root, source.path if source else Path(name))
    own = dict(editor.tiers)
    names = {tier.name for tier in annotation.tiers}
    numbered = enumerate(annotation.tiers, 1)
    for number, tier in sorted(numbered, key=lambda pair: pair[1].parent in names - {None}):
        rows = editor.in_milliseconds(tier.intervals)
        if (element := own.pop(tier.name or "", None)) is None:
            editor.add_tier(replace(tier, name=tier.name or f"tier {number}"), rows)
        elif unplaced := [row for row in rows if not editor.put(element, row)]:
            spare = overlap_tier_name(tier.name or "", 1)
            editor.add_tier(replace(tier, name=spare, parent=None), unplaced)
    editor.finish()
    _link_media(root, annotation)
    _list_exact_times(root, annotation.tiers)
    return _serialised(root)


def with_tiers_renamed(document: ElanDocument, names: dict[str, str]) -> ElanDocument:
    """Copy a `document` with the new `names` of some tiers, by their old ones."""
    root = parse_document(document.data, document.path, comments=True)
    for tier in root.iter("TIER"):
        for key in ("TIER_ID", "PARENT_REF"):
            if (old := composed(tier.get(key, ""), document.path)) in names:
                tier.set(key, names[old])
    return document._replace(data=_serialised(root))


def with_labels_changed(document: ElanDocument, change: Callable[[str], str]) -> ElanDocument:
    """Copy a `document`, with `change(label)` in place of the label of each annotation."""
    root = parse_document(document.data, document.path, comments=True)
    for value in root.iter("ANNOTATION_VALUE"):
        value.text = value.text and change(value.text)
    return document._replace(data=_serialised(root))


def with_only_tiers(document: ElanDocument, names: Collection[str | None]) -> ElanDocument:
    """Copy a `document` with only the tiers of these `names`, and those that have children."""
    root = parse_document(document.data, document.path, comments=True)
    tiers = {composed(tier.get("TIER_ID", ""), document.path): tier for tier in root.iter("TIER")}
    parents = {tier.get("PARENT_REF") for tier in tiers.values()}
    gone = [n for n, tier in tiers.items() if n not in names and tier.get("TIER_ID") not in parents]
    if not gone:
        return document
    root[:] = [child for child in root if child not in map(tiers.get, gone)]
    slots = {e.get(f"TIME_SLOT_REF{n}") for e in root.iter("ALIGNABLE_ANNOTATION") for n in (1, 2)}
    order = _child(root, "TIME_ORDER")
    order[:] = [slot for slot in order if slot.get("TIME_SLOT_ID") in slots]
    return document._replace(data=_serialised(root))


class _Placed(NamedTuple):
    start: int
    end: int
    element: Element


class _Editor:
    """Adds to a document, and keeps its identifiers unique and its constraints met."""

    def __init__(self, root: Element, path: Path) -> None:
        self._root, self._path, self._offset = root, path, media_offset(root, path)
        self.tiers = {composed(t.get("TIER_ID", ""), path): t for t in root.findall("TIER")}
        self._types = {t.get("LINGUISTIC_TYPE_ID"): t for t in root.findall("LINGUISTIC_TYPE")}
        spans = annotation_spans(root, path)
        self._placed = {
            tier: sorted(
                (
                    _Placed(round(start), round(end), element)
                    for element in annotations_of(tier)
                    for start, end in [spans[element.get("ANNOTATION_ID", "")]]
                ),
                key=_times,
            )
            for tier in self.tiers.values()
        }
        self._order, self._header = _child(root, "TIME_ORDER"), _child(root, "HEADER")
        self._stated = self._header.find(f"PROPERTY[@NAME='{_LAST_ID}']")
        stated = "" if self._stated is None else self._stated.text or ""
        self._last_id = _highest([*spans, stated])
        self._slot_ids = count(1 + _highest(slot.get("TIME_SLOT_ID", "") for slot in self._order))
        self._grown: set[Element] = set()

    def in_milliseconds(self, rows: Sequence[Interval]) -> list[Interval]:
        """Times count from the media's offset, and ELAN has none below zero."""
        shifted = [
            Interval(
                start := max(0, round(row.start * 1000 - self._offset)),
                max(start + 1, round(row.end * 1000 - self._offset)),
                _xml_safe(row.label),
            )
            for row in rows
            if not self._offset or row.end * 1000 >= self._offset
        ]
        if lost := len(rows) - len(shifted):
            log.warning(f"{self._path}: {lost:,} label(s) before its media offset are left out")
        return shifted

    def add_tier(self, tier: Tier, rows: list[Interval]) -> None:
        parent = self._aligned_ancestor(tier.parent)
        for number, lane in enumerate(split_overlaps(rows)):
            name = overlap_tier_name(_xml_safe(tier.name or ""), number)
            while name in self.tiers:
                name += f" {len(self.tiers) + 1}"
            element = Element("TIER", TIER_ID=name)
            fits = parent is not None and all(self._holder(parent, row) for row in lane)
            attributes = {
                "LINGUISTIC_TYPE_REF": self._aligned_type(_INCLUDED if fits else None),
                "PARENT_REF": parent.get("TIER_ID") if parent is not None and fits else None,
                "PARTICIPANT": tier.participant,
                "ANNOTATOR": tier.annotator,
            }
            element.attrib |= {k: _xml_safe(v) for k, v in attributes.items() if v}
            _insert(self._root, element)
            self.tiers[name], self._placed[element] = element, []
            for row in lane:
                self._add_aligned(element, row)

    def put(self, tier: Element, row: Interval) -> bool:
        """Give a label to one of the user's tiers. False if it cannot go there."""
        placed = self._placed[tier]
        near = bisect_right(placed, (row.start + 1, row.end + 1), key=_times)
        for start, end, element in reversed(placed[max(0, near - 64) : near]):
            if abs(start - row.start) <= 1 and abs(end - row.end) <= 1:
                value = _child(element, "ANNOTATION_VALUE")
                if not (label := composed(element.findtext(value.tag, ""), self._path).strip()):
                    value.text = row.label
                if label in ("", row.label):
                    return True
        return self._add(tier, row) is not None

    def finish(self) -> None:
        """Put the new slots and annotations in time order, and record the last identifier."""
        slots = list(self._order)
        # An unaligned slot has no time, and stays after the slot that it follows.
        keys, time = [], "0"
        for slot in slots:
            time = slot.get("TIME_VALUE") or time
            keys.append(float(time.replace(",", ".")))
        if self._grown:
            self._order[:] = [slots[n] for n in sorted(range(len(slots)), key=keys.__getitem__)]
        for tier in self._grown:
            starts = {element: start for start, _, element in self._placed[tier]}
            tier[:] = sorted(
                tier, key=lambda wrapper: max((starts.get(e, 0) for e in wrapper), default=0)
            )
        if self._stated is None:
            self._stated = SubElement(self._header, "PROPERTY", NAME=_LAST_ID)
        self._stated.text = str(self._last_id)

    def _add(self, tier: Element, row: Interval, depth: int = 0) -> Element | None:
        placed = self._placed[tier]
        before = bisect_right(placed, (row.end, -1), key=_times)
        if (before and placed[before - 1].end > row.start) or depth > len(self.tiers):
            return None
        if (parent := self._parent(tier)) is None:
            return self._add_aligned(tier, row)
        constraint = self._constraint(tier)
        if holder := self._holder(parent, row):
            if constraint != _INCLUDED and _times(holder) != row[:2]:
                return None
            above: Element | None = holder.element
        else:
            above = self._add(parent, row._replace(label=""), depth + 1)
        if above is None:
            return None
        if constraint == _INCLUDED:
            return self._add_aligned(tier, row)
        if constraint == "Time_Subdivision":  # it shares the slots of its parent's ends
            slots = {key: above.get(key, "") for key in ("TIME_SLOT_REF1", "TIME_SLOT_REF2")}
            return self._new(tier, row, "ALIGNABLE_ANNOTATION", slots)
        link = {"ANNOTATION_REF": above.get("ANNOTATION_ID", "")}
        return self._new(tier, row, "REF_ANNOTATION", link)

    def _add_aligned(self, tier: Element, row: Interval) -> Element:
        slots = {}
        for key, time in (("TIME_SLOT_REF1", row.start), ("TIME_SLOT_REF2", row.end)):
            slots[key] = f"ts{next(self._slot_ids)}"
            SubElement(self._order, "TIME_SLOT", TIME_SLOT_ID=slots[key], TIME_VALUE=str(time))
        return self._new(tier, row, "ALIGNABLE_ANNOTATION", slots)

    def _new(self, tier: Element, row: Interval, tag: str, links: dict[str, str]) -> Element:
        self._last_id += 1
        attributes = {"ANNOTATION_ID": f"a{self._last_id}", **links}
        element = SubElement(SubElement(tier, "ANNOTATION"), tag, attributes)
        SubElement(element, "ANNOTATION_VALUE").text = row.label
        insort(self._placed[tier], _Placed(int(row.start), int(row.end), element), key=_times)
        self._grown.add(tier)
        return element

    def _holder(self, tier: Element, row: Interval) -> _Placed | None:
        placed = self._placed[tier]
        after = bisect_right(placed, (row.start + 1, -1), key=_times)
        return placed[after - 1] if after and placed[after - 1].end >= row.end else None

    def _parent(self, tier: Element) -> Element | None:
        name = tier.get("PARENT_REF")
        return None if name is None else self.tiers.get(composed(name, self._path))

    def _constraint(self, tier: Element) -> str | None:
        kind = self._types.get(tier.get("LINGUISTIC_TYPE_REF"))
        return None if kind is None else kind.get("CONSTRAINTS")

    def _aligned_ancestor(self, name: str | None) -> Element | None:
        """Only a tier with times of its own can be the parent of one with times."""
        tier = None if name is None else self.tiers.get(name)
        for _ in self.tiers:
            if tier is None or not (self._constraint(tier) or "").startswith("Symbolic"):
                return tier
            tier = self._parent(tier)
        return None

    def _aligned_type(self, constraint: str | None) -> str:
        """A type of free text with times, and with none of the user's vocabularies."""
        wanted = {"GRAPHIC_REFERENCES": "false", "TIME_ALIGNABLE": "true"}
        if constraint:
            wanted["CONSTRAINTS"] = constraint
            if self._root.find(f"CONSTRAINT[@STEREOTYPE='{constraint}']") is None:
                described = {"DESCRIPTION": _INCLUDED_DESCRIPTION, "STEREOTYPE": constraint}
                _insert(self._root, Element("CONSTRAINT", described))
        name = "aligned" if constraint else "default-lt"
        while name in self._types and self._types[name].attrib != wanted | {
            "LINGUISTIC_TYPE_ID": name
        }:
            name += "-phonokern"
        if name not in self._types:
            self._types[name] = Element("LINGUISTIC_TYPE", wanted, LINGUISTIC_TYPE_ID=name)
            _insert(self._root, self._types[name])
        return name


def _list_exact_times(root: Element, tiers: Sequence[Tier]) -> None:
    """Put the watermark in the header, so that a correction in ELAN can be told from our times."""
    header = _child(root, "HEADER")
    for old in header.findall("PROPERTY"):
        if old.get("NAME", "").startswith(EXACT_TIMES):
            header.remove(old)
    for tier in tiers:
        own = own_times({time for row in tier.intervals for time in row[:2]})
        if own and not own.rounded:
            listed = Element("PROPERTY", NAME=_xml_safe(f"{EXACT_TIMES}{tier.name}"))
            listed.text = " ".join(f"{time:.10f}" for time in sorted(own.times))
            _insert(header, listed)


def _link_media(root: Element, annotation: Annotation) -> None:
    """Keep every link, and make its relative path count from where the document is written."""
    header = _child(root, "HEADER")
    audio = Path(annotation.media) if annotation.media else None
    if audio and header.find("MEDIA_DESCRIPTOR") is None:
        is_video = (mimetypes.guess_type(audio)[0] or "").startswith("video")
        sound = "audio/x-wav" if audio.suffix.lower() == ".wav" else "audio/*"
        kind = "video/*" if is_video else sound
        _insert(header, Element("MEDIA_DESCRIPTOR", MEDIA_URL=_plain_url(audio), MIME_TYPE=kind))
    origin = annotation.document.path.parent if annotation.document else None
    for tag, (absolute, relative) in _LINKS.items():
        for link in header.findall(tag):
            targets = _targets(link.get(absolute, ""), link.get(relative, ""), origin, audio)
            if (target := next(filter(os.path.isfile, targets), None)) is None:
                continue
            if link.get(absolute) == target.absolute().as_uri():
                link.set(absolute, _plain_url(target))
            if annotation.folder and (way := _relative_url(target, annotation.folder)):
                link.set(relative, way)


def _targets(url: str, relative: str, origin: Path | None, audio: Path | None) -> Iterator[Path]:
    """The places where a linked file may be, the likeliest first."""
    for spell in (str, unquote):
        place = spell(url or relative).replace("\\", "/")
        name = place.rpartition("/")[2]
        if audio and composed(audio.name, audio) == composed(name, audio):
            yield audio
        if origin:
            yield origin / spell(relative).removeprefix("file:").replace("\\", "/")
            yield origin / name


def _plain_url(path: Path) -> str:
    """ELAN takes what follows `file://` as a path, and does not decode `%20`."""
    place = _xml_safe(path.absolute().as_posix())
    return "file:" + (place if place.startswith("//") else "///" + place.lstrip("/"))


def _relative_url(target: Path, folder: str) -> str | None:
    try:
        way = Path(os.path.relpath(target, folder)).as_posix()
    except ValueError:  # on another Windows drive
        return None
    return _xml_safe(way if way.startswith("../") else f"./{way}")


def _xml_safe(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)


def _empty_document() -> Element:
    today = datetime.now(UTC).strftime("%Y-%m-%dT00:00:00Z")
    root = Element(
        "ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="", DATE=today, FORMAT="3.0", VERSION="3.0"
    )
    SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    return root


def _child(parent: Element, tag: str) -> Element:
    if (element := parent.find(tag)) is None:
        _insert(parent, element := Element(tag))
    return element


def _insert(parent: Element, element: Element) -> None:
    earlier = _ORDER[: _ORDER.index(element.tag) + 1] if element.tag in _ORDER else ()
    places = (number for number, child in enumerate(parent, 1) if child.tag in earlier)
    parent.insert(max(places, default=0), element)


def _highest(identifiers: Iterable[str]) -> int:
    numbers = (re.search(r"[0-9]{1,18}$", name.strip()) for name in identifiers)
    return max((int(number[0]) for number in numbers if number), default=0)


def _times(placed: _Placed) -> tuple[int, int]:
    return placed.start, placed.end


def _serialised(root: Element) -> bytes:
    indent(root, "    ")
    return bytes(tostring(root, encoding="UTF-8", xml_declaration=True)) + b"\n"
