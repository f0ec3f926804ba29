"""Where the audio of a recording's utterances is."""

import hashlib
from collections.abc import Iterable, Iterator

from phonokern.core.types import Array, Seconds
from phonokern.corpus.records import Recording, Utterance
from phonokern.frontend.base import Segment


def segment_of(recording: Recording, utterance: Utterance | None = None) -> Segment:
    """Find an utterance's audio, with its channel and any samples that are in memory.

    Parameters
    ----------
    recording : Recording
        The recording.
    utterance : Utterance, optional
        One of its utterances. By default, the whole recording with its channels mixed.

    Returns
    -------
    Segment
        Its `read()` gives the samples, and `_replace(start=..., end=...)` another stretch.
    """
    if utterance is None:
        return Segment(recording.path, 0.0, recording.duration, None, recording.audio)
    return Segment(
        recording.path, utterance.start, utterance.end, utterance.channel, recording.audio
    )


def audio_digest(recording: Recording) -> str:
    """A hash of the audio of `recording`, whatever its file's dates; "" if that cannot be read."""
    if recording.audio:
        return str(recording.audio.digest)
    try:
        with recording.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # a task finds that out when it decodes the audio
        return ""


def segments_by_speaker(recordings: Iterable[Recording]) -> dict[str, list[Segment]]:
    """The audio of each speaker's utterances in `recordings`, in order, by the speaker's name."""
    found: dict[str, list[Segment]] = {}
    for recording in recordings:
        for speaker in recording.speakers:
            found.setdefault(speaker, [])
        for one in recording.utterances:
            found[one.speaker].append(segment_of(recording, one))
    return found


def runs_of(times: Array, gap: Seconds, longest: Seconds) -> Iterator[slice]:
    """Group intervals whose audio is worth reading together.

    Parameters
    ----------
    times : ndarray of shape (intervals, 2)
        Their starts and ends in seconds, in order.
    gap, longest : float
        A run ends at a longer gap than `gap` seconds, or before it would last over `longest`.

    Yields
    ------
    slice
        The rows of each run. Together they are all the rows.
    """
    first = 0
    for number in range(1, len(times) + 1):
        if (
            number == len(times)
            or times[number, 0] - times[number - 1, 1] > gap
            or times[number, 1] - times[first, 0] > longest
        ):
            yield slice(first, number)
            first = number
