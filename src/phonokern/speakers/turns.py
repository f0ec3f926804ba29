"""What diarisation gives. It is apart from the work, which is slow to import."""

from typing import NamedTuple

from phonokern.core.types import Seconds

MOST_SPEAKERS = 64


class Turn(NamedTuple):
    """A stretch of one person's speech, with no pause of much over half a second.

    Attributes
    ----------
    start, end : float
        Seconds from the start of the audio.
    speaker : int
        Speakers are numbered from 0 in the order in which they first speak.
    """

    start: Seconds
    end: Seconds
    speaker: int
