"""Words for people to read, which are only ever written: plain text and SubRip subtitles."""

from phonokern.formats.records import Annotation, Interval
from phonokern.formats.tiers import main_intervals, one_line

_CUE_CHARACTERS = 42
_CUE_SECONDS = 6.0
_PAUSE_SECONDS = 0.7


def dump_plain(annotation: Annotation, name: str) -> bytes:
    """Write the words, or else the phones, as one line of text without times.

    Parameters
    ----------
    annotation : Annotation
        The labels to write.
    name : str
        The recording's name, which this format does not hold.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    labels = [row.label for row in main_intervals(annotation, "words", "phones")]
    return (one_line(" ".join(labels) or annotation.text or "") + "\n").encode(errors="replace")


def dump_srt(annotation: Annotation, name: str) -> bytes:
    """Write the words, or else the phones, as SubRip subtitles of one line each.

    A new cue starts at a pause, or where the line would grow too long to read.

    Parameters
    ----------
    annotation : Annotation
        The labels to write.
    name : str
        The recording's name, which this format does not hold.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    cues: list[Interval] = []
    for row in main_intervals(annotation, "words", "phones"):
        # Players take <...> and {...} for markup, and SubRip has no escapes.
        label = one_line(row.label).translate(str.maketrans("<>{}", "‹›()"))
        if (
            cues
            and row.start - cues[-1].end < _PAUSE_SECONDS
            and row.end - cues[-1].start <= _CUE_SECONDS
            and len(cues[-1].label) + len(label) < _CUE_CHARACTERS
        ):
            last = cues.pop()
            cues.append(Interval(last.start, max(last.end, row.end), f"{last.label} {label}"))
        else:
            cues.append(Interval(row.start, row.end, label))
    blocks = (
        f"{number}\n{_clock(cue.start)} --> {_clock(cue.end)}\n{cue.label}\n\n"
        for number, cue in enumerate(cues, 1)
    )
    return "".join(blocks).encode(errors="replace")


def _clock(seconds: float) -> str:
    whole, milliseconds = divmod(max(0, round(seconds * 1000)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{milliseconds:03}"
