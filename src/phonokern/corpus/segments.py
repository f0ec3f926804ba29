"""Where the audio of a recording's utterances is."""

from collections.abc import Iterable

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


def segments_by_speaker(recordings: Iterable[Recording]) -> dict[str, list[Segment]]:
    """The audio of each speaker's utterances in `recordings`, in order, by the speaker's name."""
    found: dict[str, list[Segment]] = {}
    for recording in recordings:
        for one in recording.utterances:
            found.setdefault(one.speaker, []).append(segment_of(recording, one))
    return found
