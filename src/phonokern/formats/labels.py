"""The table of label formats, and reading a file of any of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.types import StrPath
from phonokern.formats import (
    audacity,
    ctm,
    elan,
    elan_writing,
    htk_labels,
    subtitles,
    textgrid,
    timit,
)
from phonokern.formats.esps_labels import has_esps_header
from phonokern.formats.records import Annotation, AudioInfo
from phonokern.formats.rttm import dump_rttm, parse_rttm
from phonokern.formats.text import collector_paused, plain_suffix, read_bytes

_Parse = Callable[[bytes, Path], Annotation | dict[str, Annotation]]


@dataclass(frozen=True)
class LabelFormat:
    """How one format of label file is named, written and read.

    Attributes
    ----------
    suffix : str
        The suffix of the files that are written, with its dot.
    dump : callable
        Takes an annotation and the recording's name, and returns the file's content.
    parse : callable or None
        Takes a file's content and path. It returns an annotation, or a dict of them if the file
        names its recordings. None for a format that is only written.
    tiered : bool
        Whether the format holds any number of named tiers.
    """

    suffix: str
    dump: Callable[[Annotation, str], bytes]
    parse: _Parse | None
    tiered: bool = False


LABEL_FORMATS = {
    "textgrid": LabelFormat(".TextGrid", textgrid.dump_textgrid, textgrid.parse_textgrid, True),
    "eaf": LabelFormat(".eaf", elan_writing.dump_elan, elan.parse_elan, True),
    "audacity": LabelFormat(".txt", audacity.dump_audacity, audacity.parse_audacity),
    "htk": LabelFormat(".lab", htk_labels.dump_htk, htk_labels.parse_htk),
    "mlf": LabelFormat(".mlf", htk_labels.dump_mlf, htk_labels.parse_mlf),
    "ctm": LabelFormat(".ctm", ctm.dump_ctm, ctm.parse_ctm),
    "rttm": LabelFormat(".rttm", dump_rttm, parse_rttm),
    "timit": LabelFormat(".phn", timit.dump_timit, timit.parse_timit),
    "wrd": LabelFormat(".wrd", partial(timit.dump_timit, role="words"), timit.parse_timit),
    "txt": LabelFormat(".txt", subtitles.dump_plain, None),
    "srt": LabelFormat(".srt", subtitles.dump_srt, None),
}
# Where two formats share a suffix, the earlier one is used.
FORMAT_BY_SUFFIX = {form.suffix.lower(): form for form in reversed(LABEL_FORMATS.values())}
FORMAT_BY_SUFFIX[".rec"] = LABEL_FORMATS["htk"]


def label_format(name: str) -> LabelFormat:
    """Look up a label format.

    Parameters
    ----------
    name : str
        A key of `LABEL_FORMATS`, in any case.

    Returns
    -------
    LabelFormat
        The format.

    Raises
    ------
    PhonokernError
        If there is no such format. The message lists the choices.
    """
    if name.lower() not in LABEL_FORMATS:
        raise PhonokernError(f"unknown format {name!r}; choose from {', '.join(LABEL_FORMATS)}")
    return LABEL_FORMATS[name.lower()]


@takes_encoding
def read_labels(
    path: StrPath, audio: AudioInfo | None = None, *, encoding: str | None = None
) -> Annotation:
    """Read the labels of one recording.

    Parameters
    ----------
    path : str or Path
        A TextGrid, ELAN, Audacity, HTK, master label, CTM or TIMIT file. Its first lines decide the
        format where they announce one, and otherwise its suffix does.
    audio : AudioInfo, optional
        The header of the recording. TIMIT files count in samples, at this rate or else 16 kHz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".

    Returns
    -------
    Annotation
        The tiers, with times in seconds. A file without times gives `text` and no tiers.

    Raises
    ------
    PhonokernError
        If the file cannot be parsed, or labels more than one recording.
    """
    recordings = read_label_sets(path, audio)
    if len(recordings) > 1:
        raise FileError(Path(path), f"holds labels of {len(recordings)} recordings, not of one")
    return next(iter(recordings.values()), Annotation((), 0.0))


def read_label_sets(path: StrPath, audio: AudioInfo | None = None) -> dict[str, Annotation]:
    """Read a label file that may cover several recordings, as CTM and master label files do.

    Parameters
    ----------
    path : str or Path
        The label file.
    audio : AudioInfo, optional
        As for `read_labels`.

    Returns
    -------
    dict of str to Annotation
        The labels by recording name. Where the format names no recording, the key is the file's
        stem.
    """
    path = Path(path)
    data = read_bytes(path)
    return parse_label_sets(data, path, _format_of(data, path), audio)


@collector_paused()
def parse_label_sets(
    data: bytes, path: Path, form: LabelFormat, audio: AudioInfo | None = None
) -> dict[str, Annotation]:
    """Parse a label file of a known format.

    Parameters
    ----------
    data : bytes
        The file's content.
    path : Path
        The file, which error messages name.
    form : LabelFormat
        The format to parse it as.
    audio : AudioInfo, optional
        As for `read_labels`.

    Returns
    -------
    dict of str to Annotation
        As for `read_label_sets`.
    """
    if form.parse is None:
        raise FileError(path, f"{form.suffix} files can be written but not read")
    if form.parse is timit.parse_timit:
        return {path.stem: timit.parse_timit(data, path, audio)}
    found = form.parse(data, path)
    return found if isinstance(found, dict) else {path.stem: found}


def format_by_content(data: bytes) -> LabelFormat | None:
    """Recognise a TextGrid, ELAN, ESPS or master label file by its first lines.

    Parameters
    ----------
    data : bytes
        The file's content.

    Returns
    -------
    LabelFormat or None
        The format, or None if the file does not announce one.
    """
    head = data[:800].replace(b"\0", b"")  # UTF-16 keeps ASCII as it is, between zeros
    if has_esps_header(head.replace(b"\r\n", b"\n").decode("ascii", "replace")):
        return LABEL_FORMATS["htk"]
    marks = {
        "textgrid": (b'"ooTextFile', b"ooBinaryFile", b'"Praat chronological'),
        "eaf": (b"<ANNOTATION_DOCUMENT",),
        "mlf": (b"#!MLF!#",),
    }
    first_lines = b"".join(head.lstrip().splitlines()[:2])
    found = (name for name, signs in marks.items() if any(s in first_lines for s in signs))
    return next((LABEL_FORMATS[name] for name in found), None)


def _format_of(data: bytes, path: Path) -> LabelFormat:
    form = format_by_content(data) or FORMAT_BY_SUFFIX.get(plain_suffix(path))
    if form is None:
        known = ", ".join(form.suffix for form in LABEL_FORMATS.values() if form.parse)
        raise FileError(path, f"is not a label file of a known kind ({known})")
    return form
