"""A corpus's audio, speaker by speaker."""

from collections.abc import Iterable

from phonokern.corpus.records import Recording
from phonokern.frontend.base import Segment


def segments_by_speaker(recordings: Iterable[Recording]) -> dict[str, list[Segment]]:
    """The audio of each speaker's utterances in `recordings`, in order, by the speaker's name."""
    found: dict[str, list[Segment]] = {}
    for recording in recordings:
        for one in recording.utterances:
            found.setdefault(one.speaker, []).append(Segment(recording.path, one.start, one.end))
    return found
