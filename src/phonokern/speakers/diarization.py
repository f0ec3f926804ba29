"""Who speaks when: from a recording's speech to its turns."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from phonokern.core.types import Array
from phonokern.frontend.base import Segment
from phonokern.frontend.blocks import segment_blocks
from phonokern.speakers.clustering import cluster_speakers
from phonokern.speakers.embedding import STEP, Speech, find_speech
from phonokern.speakers.speech_cues import FRAME_RATE
from phonokern.speakers.turn_embedding import embed_voiced
from phonokern.speakers.turns import Turn

# Speech needs a frame above the first probability, and lasts while it stays above the second.
_ONSET, _OFFSET = 0.75, 0.25
# Frames of margin. Speech begins sharply but fades out, and the less it stands out, the sooner.
_BEFORE, _AFTER_BY_PROMINENCE = 4, ((2.5, 5.5), (13, 7))
_LONGEST_PAUSE, _SHORTEST_SPEECH, _SHORTEST_TURN = 16, 6, 12  # frames
_SEARCH = 1  # steps by which a change of speaker may move into the speech, to a quieter place


def turns_in(
    segment: Segment,
    rate: int,
    speakers: int | None = None,
    fewest: int = 1,
    *,
    use_encoder: bool = True,
) -> list[Turn]:
    """Diarise a stretch of a recording, of any length.

    Parameters
    ----------
    segment : Segment
        The audio. FileError is raised if it is damaged or wholly silent.
    rate, use_encoder
        As for `find_speech`.
    speakers, fewest
        As for `find_turns`.

    Returns
    -------
    list of Turn
        With times from the start of the recording.
    """
    speech = find_speech(
        segment_blocks(segment, allow_silence=False), rate, use_encoder=use_encoder
    )
    return [
        Turn(segment.start + start, min(segment.start + end, segment.end), speaker)
        for start, end, speaker in find_turns(speech, rate, speakers, fewest)
    ]


def find_turns(
    speech: Speech, rate: int, speakers: int | None = None, fewest: int = 1
) -> list[Turn]:
    """Part speech by speaker.

    Parameters
    ----------
    speech : Speech
        From `find_speech`.
    rate : int
        The one that `find_speech` was given.
    speakers : int, optional
        How many people speak. By default it is estimated.
    fewest : int, default=1
        The estimate is at least this, if the speech can be parted so far.

    Returns
    -------
    list of Turn
        In time order. They do not overlap.
    """
    if len(speech.positions) < STEP:
        return []
    steps = embed_voiced(speech, rate)
    owners = _frame_owners(speech, steps.positions, cluster_speakers(steps, speakers, fewest))
    turns: list[tuple[int, int, int]] = []
    for first, stop in _speech_runs(speech):
        cuts = [first, *(first + 1 + np.flatnonzero(np.diff(owners[first:stop]))), stop]
        for start, end in pairwise(cuts):
            if turns and turns[-1][2] == owners[start] and start - turns[-1][1] <= _LONGEST_PAUSE:
                start = turns.pop()[0]
            turns.append((start, end, owners[end - 1]))
    numbers: dict[int, int] = {}
    return [
        Turn(int(start) / FRAME_RATE, int(end) / FRAME_RATE, numbers.setdefault(own, len(numbers)))
        for start, end, own in turns
        if end - start >= _SHORTEST_TURN
    ]


def _speech_runs(speech: Speech) -> list[list[int]]:
    smoothed = uniform_filter1d(speech.probabilities, 5)
    runs: list[list[int]] = []
    edges = np.flatnonzero(np.diff(smoothed > _OFFSET, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        if stop - first >= _SHORTEST_SPEECH and smoothed[first:stop].max() > _ONSET:
            after = round(np.interp(speech.prominence[first:stop].max(), *_AFTER_BY_PROMINENCE))
            first, stop = max(first - _BEFORE, 0), min(stop + after, len(smoothed))
            runs.append([runs.pop()[0] if runs and first <= runs[-1][1] else first, stop])
    return runs


def _frame_owners(speech: Speech, positions: Array, labels: Array) -> Array:
    """The speaker of every frame. A change falls at the least speech-like place nearby."""
    loudness = uniform_filter1d(speech.prominence * speech.probabilities, 5)
    changes, cuts = np.flatnonzero(np.diff(labels)) + 1, [0]
    for row in changes.tolist():
        first = max(positions[max(row - _SEARCH, 0), 0], cuts[-1])
        last = positions[min(row + _SEARCH, len(labels)) - 1, -1]
        cuts.append(first + loudness[first : last + 1].argmin())
    return np.repeat(labels[np.r_[0, changes]], np.diff(cuts, append=len(loudness)))
