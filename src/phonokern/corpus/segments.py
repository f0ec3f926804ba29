"""A corpus's audio, speaker by speaker."""

from collections.abc import Iterable

from phonokern.corpus.records import Recording
from phonokern.frontend.cepstra import Segment


def segments_by_speaker(recordings: Iterable[Recording]) -> dict[str, list[Segment]]:
    found: dict[str, list[Segment]] = {}
    for recording in recordings:
        for one in recording.utterances:
            found.setdefault(one.speaker, []).append(Segment(recording.path, one.start, one.end))
    return found
