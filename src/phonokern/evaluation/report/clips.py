"""The audio that the page holds: clips around the places to look at, for as long as they fit."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
import soundfile

from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map, workers
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.evaluation.report.places import Place
from phonokern.frontend.base import Segment
from phonokern.frontend.mfcc import resample

RATE = 16000
# Clip n of a recording starts at n times this, and the page shows this much at once.
CLIP_SECONDS = 6
_MOST_CLIPS = 300  # bounds the time, where audio is so quiet that it takes little room
_STEPS = 2**10  # on each side of zero. Their noise is too faint for the spectrogram to show.

Clip = tuple[float, str]  # the peak, and the audio scaled to a peak of 1, as FLAC in base64
_Wanted = tuple[str, int, int | None]  # a recording's name, a clip's number and a channel


def speaker_channels(recordings: Iterable[Recording]) -> dict[tuple[str, str], int]:
    """The channel of each speaker who has one, by the names of the recording and the speaker."""
    return {
        (recording.name, recording.local_name(one.speaker)): one.channel
        for recording in recordings
        for one in recording.utterances
        if one.channel is not None
    }


def clips(
    recordings: Mapping[str, Recording], places: Iterable[Place], budget: float
) -> dict[str, dict[str, Clip]]:
    """Encode the audio around the places, and then that of the rest of the recordings.

    Parameters
    ----------
    recordings : Mapping[str, Recording]
        Those that have audio, by name, in the order of preference.
    places : iterable of Place
        The worst first.
    budget : float
        The most characters of base64 to make.

    Returns
    -------
    dict[str, dict[str, Clip]]
        By the recording's name and the clip's number. The clip of a place is of its speaker's own
        channel if there is one, under a key such as "3/1". Audio that cannot be read is left out.
    """
    channels = speaker_channels(recordings.values())
    around = (
        (place.recording, number, channels.get((place.recording, place.speaker)))
        for place in places
        if place.recording in recordings
        for number in _shown(place.start, recordings[place.recording].duration)
    )
    rest = ((name, n, None) for name, one in recordings.items() for n in _numbers(0, one.duration))
    wanted = list(_first_distinct(chain(around, rest)))
    segments = [_segment(recordings[name], number, channel) for name, number, channel in wanted]
    found: dict[str, dict[str, Clip]] = {}
    with workers():
        for (name, n, channel), clip in zip(wanted, parallel_map(_clip, segments), strict=True):
            if clip:
                if (budget := budget - len(clip[1])) < 0:
                    break
                found.setdefault(name, {})[str(n) if channel is None else f"{n}/{channel}"] = clip
    return found


def _shown(time: float, duration: float) -> range:
    """The clips under the view of a place that starts at `time`, as `viewStart` in viewer.js."""
    start = max(0, min(time - CLIP_SECONDS / 3, duration - CLIP_SECONDS))
    return _numbers(start, min(start + CLIP_SECONDS, duration))


def _numbers(start: float, end: float) -> range:
    return range(int(start // CLIP_SECONDS), int(np.ceil(end / CLIP_SECONDS)))


def _first_distinct(keys: Iterable[_Wanted]) -> Iterator[_Wanted]:
    seen: set[_Wanted] = set()
    for key in keys:
        if len(seen) == _MOST_CLIPS:
            return
        if key not in seen:
            seen.add(key)
            yield key


def _segment(recording: Recording, number: int, channel: int | None) -> Segment:
    start = number * CLIP_SECONDS
    end = min(start + CLIP_SECONDS, recording.duration)
    return segment_of(recording)._replace(start=start, end=end, channel=channel)


def _clip(segment: Segment) -> Clip | None:
    try:
        samples = resample(segment.read(), RATE).samples
    except FileError:
        return None
    if not len(samples):
        return None
    peak, file = max(float(np.abs(samples).max()), 1e-9), io.BytesIO()
    coarse = np.rint(samples / peak * (_STEPS - 1)).astype(np.int16) * np.int16(2**15 // _STEPS)
    soundfile.write(file, coarse, RATE, "PCM_16", format="FLAC")  # FLAC drops the unused bits
    return peak, base64.b64encode(file.getvalue()).decode()
