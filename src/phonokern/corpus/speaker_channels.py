"""Finding the channel that each speaker was recorded on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of, segments_by_speaker
from phonokern.corpus.tier_content import joined_runs
from phonokern.formats.audio import read_channels
from phonokern.formats.channels import mixing_weights
from phonokern.formats.records import Interval
from phonokern.frontend.base import Segment
from phonokern.frontend.sampling import Sampling

_SAMPLING = Sampling(30.0, piece_seconds=3.0)
_LEAST_OVERLAP = 1.3  # speakers at a time, on average, for them to count as talking at once
_MOST_LOUDNESS_CORRELATION = 0.6  # microphones in one room rise and fall together more than that
_MOST_CORRELATION = 0.8  # between channels that hold different sound
# How many decibels a channel must favour a speaker by: if the channels differ, and if they do not.
_SOME_LEAD, _CLEAR_LEAD = 1.0, 3.0


def with_speaker_channels(recording: Recording) -> Recording:
    """Give each speaker of a recording with several channels their own, if they have one.

    A speaker has the channel that their utterances make loudest, compared with those of the others.
    If that does not tell, as when all talk at once, channels that differ are dealt out as in MFA:
    the first half of the speakers have the first of two.

    Parameters
    ----------
    recording : Recording
        The recording. Channels that the corpus states are kept.

    Returns
    -------
    Recording
        With the channels filled in, or unchanged if they are better mixed.
    """
    speakers = recording.speakers
    is_stated = any(one.channel is not None for one in recording.utterances)
    if recording.channels < 2 or len(speakers) < 2 or is_stated:
        return recording
    segments = segments_by_speaker([recording])
    try:
        heard = [
            np.vstack([_every_channel(piece) for piece in _SAMPLING.choose(segments[name])])
            for name in speakers
        ]
    except FileError:  # it is reported where the audio is used
        return recording
    live = np.flatnonzero(mixing_weights(heard, recording.rate))
    turns = [Interval(one.start, one.end, "") for one in recording.utterances]
    covered = sum(run.end - run.start for run in joined_runs(turns))
    at_once = sum(turn.end - turn.start for turn in turns) > _LEAST_OVERLAP * covered
    if len(live) < 2 or not (chosen := _channels([own[:, live] for own in heard], at_once)):
        return recording
    channels = dict(zip(speakers, live[chosen].tolist(), strict=True))
    utterances = (replace(one, channel=channels[one.speaker]) for one in recording.utterances)
    return replace(recording, utterances=tuple(utterances))


def channels_differ(recording: Recording) -> bool:
    """Whether two channels of the `recording` grow loud and quiet at different times."""
    if recording.channels < 2:
        return False
    try:
        samples = np.vstack([_every_channel(p) for p in _SAMPLING.choose([segment_of(recording)])])
    except FileError:  # it is reported where the audio is used
        return False
    live = samples[:, np.flatnonzero(mixing_weights([samples], recording.rate))]
    width = recording.rate // 20
    if live.shape[1] < 2 or len(live) < 2 * width:
        return False
    loudness = live[: len(live) // width * width].reshape(-1, width, live.shape[1]).std(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(np.corrcoef(loudness.T).min() < _MOST_LOUDNESS_CORRELATION)


def _every_channel(piece: Segment) -> Array:
    if piece.audio is None or piece.audio.channels is None:
        return read_channels(piece.path, piece.start, piece.end)
    numbers = range(piece.audio.channels.shape[1])
    return np.column_stack([piece._replace(channel=n).read().samples for n in numbers])


def _channels(heard: Sequence[Array], at_once: bool) -> list[int]:
    """Each speaker's channel, from their samples of shape (n, channels); none if it is unclear."""
    covariances = [
        np.cov(samples.T, bias=True) + 1e-12 * np.eye(samples.shape[1]) for samples in heard
    ]
    levels = 10 * np.log10([np.diag(covariance) for covariance in covariances])
    # Neither a loud speaker nor a channel's gain says who is where. Halfway between the extremes is
    # used, not the mean, as one microphone may serve more speakers than another.
    levels -= levels.mean(axis=1, keepdims=True)
    levels -= (levels.max(axis=0) + levels.min(axis=0)) / 2
    ranked = np.sort(levels, axis=1)
    lead = (ranked[:, -1] - ranked[:, -2]).min()
    total = np.sum(covariances, axis=0)
    correlation = np.abs(total) / np.sqrt(np.outer(np.diag(total), np.diag(total)))
    speakers, channels = levels.shape
    differ = np.triu(correlation, 1).max() < _MOST_CORRELATION
    if lead > (_SOME_LEAD if differ else _CLEAR_LEAD):
        return levels.argmax(axis=1).tolist()
    # Where turns are apart and no channel favours anyone, the speakers share the microphones.
    if differ and speakers % channels == 0 and at_once:
        return [number * channels // speakers for number in range(speakers)]
    return []
