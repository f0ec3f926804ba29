"""Which phone labels count as the same in scoring: TIMIT's 39 classes, and the user's own map."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from phonokern.core.errors import FileError
from phonokern.core.types import StrPath
from phonokern.corpus.records import Recording
from phonokern.corpus.words import is_silence
from phonokern.formats.records import Interval
from phonokern.formats.text import read_text
from phonokern.sme.phone_sets import SILENCE, fold_39

PhoneClass = Callable[[str], str | None]  # None: the phone is not scored
PhoneMap = Mapping[str, str | None]

_CLOSURES = frozenset(["bcl", "dcl", "gcl", "pcl", "tcl", "kcl"])
_KALDI_CLOSURES = ("cl", "vcl")  # of the 48 classes that systems are often trained on
_STRESS = re.compile(r"(?<=[a-z])[012]$")  # as in CMUdict; TIMIT marks none


def is_timit(recordings: Sequence[Recording]) -> bool:
    """Tell whether a corpus uses TIMIT's phone labels.

    Parameters
    ----------
    recordings : sequence of Recording
        The reference's recordings.

    Returns
    -------
    bool
        True if `h#` occurs, or at least three of TIMIT's closure labels.
    """
    labels = {row.label.lower() for r in recordings for one in r.utterances for row in one.phones}
    return "h#" in labels or len(labels & _CLOSURES) > 2


def phone_classes(recordings: Sequence[Recording], phone_map: PhoneMap | None = None) -> PhoneClass:
    """Make the function that gives the class of a phone label, on either side.

    Parameters
    ----------
    recordings : sequence of Recording
        The reference's recordings. If they have TIMIT's labels, these are folded after the map.
    phone_map : mapping, optional
        From `read_phone_map`.

    Returns
    -------
    callable
        From a label to its class, which is "sil" for silence and None if it is not scored.
    """
    folds, mapped = is_timit(recordings), phone_map or {}

    @cache
    def phone_class(label: str) -> str | None:
        if (found := mapped.get(_plain(label), _plain(label))) is None:
            return None
        if is_silence(found) or (folds and found.lower() in _KALDI_CLOSURES):
            return SILENCE
        return fold_39(_STRESS.sub("", found.lower())) if folds else found

    return phone_class


def read_phone_map(
    source: StrPath | PhoneMap, phones: Iterable[Interval]
) -> tuple[PhoneMap, list[str]]:
    """Read which phone labels count as one.

    Parameters
    ----------
    source : path-like or mapping
        A text file in which each line lists labels that are the same phone, parted by white space
        or, in a .csv file, by commas or semicolons. A label alone on a line is not scored. A
        mapping gives for each label the same phone's other label, or None.
    phones : iterable of Interval
        Those of the reference and of the results.

    Returns
    -------
    classes : mapping
        The class of each label: the last label of its line, or None. Lines that share a label make
        one class.
    notes : list of str
        Sentences that name the labels which are not scored, and those which no phone has.
    """
    lines, found = _lines(source), set(map(_plain, {phone.label for phone in phones}))
    unused = dict.fromkeys(x for line in lines for x in line if not (x in found or is_silence(x)))
    classes: dict[str, str | None] = {}
    for line in lines:
        # A column of remarks such as "vowel" must not make one class of all the lines that have it.
        labels = used if len(used := [x for x in line if x not in unused]) > 1 else line
        merged = {classes.setdefault(label, label) for label in labels}
        name = classes[labels[-1]] if labels[1:] and None not in merged else None
        classes = {label: name if old in merged else old for label, old in classes.items()}
    left_out = [label for label, name in classes.items() if name is None and label in found]
    listed = ("are not scored", left_out), ("occur on neither side", unused)
    return classes, [
        f"These labels of the phone map {fate}: {' '.join(own)}" for fate, own in listed if own
    ]


def _lines(source: StrPath | PhoneMap) -> list[list[str]]:
    if isinstance(source, Mapping):
        lines = [[label, other] if other else [label] for label, other in source.items()]
    else:
        field = r'[^\s,;"]+' if Path(source).suffix.lower() == ".csv" else r"\S+"
        lines = [re.findall(field, line) for line in read_text(source).splitlines()]
        if not any(lines):
            raise FileError(source, "lists no phones; put those that count as one on a line")
    return [list(map(_plain, line)) for line in lines if line]


def _plain(label: str) -> str:
    return unicodedata.normalize("NFC", "".join(label.split()))
