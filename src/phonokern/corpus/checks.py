"""The checks that `check`, `train` and `align` share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError, Problem
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import log
from phonokern.core.types import Array, Seconds
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.roles import TURN_PAUSE
from phonokern.corpus.segments import segment_of
from phonokern.corpus.tier_content import joined_runs
from phonokern.formats.records import Audio, Interval
from phonokern.frontend.blocks import SILENT_RANGE

_CLIPPED_SHARE = 0.001
_MOST_NAMED = 5  # recordings, and stretches of each
_MIN_RATE_RATIO = 0.9
_BAND_SECONDS = 5  # of speech, from which the band of a recording is judged
# From 3 kHz to 5 kHz, the power of wideband speech falls by about 10 dB. A fall of over 30 dB means
# that it was low-pass filtered.
_LOW_PASS_RATIO = 10 ** (-30 / 10)


class AudioCheck(NamedTuple):
    """What decoding a recording showed.

    Attributes
    ----------
    problems : list of Problem
        One for a damaged file, or one for each silent utterance. These cannot be used.
    warnings : list of Problem
        One if the audio is clipped.
    is_upsampled : bool
        Whether it is telephone-band audio that was saved at a higher sample rate.
    """

    problems: list[Problem]
    warnings: list[Problem]
    is_upsampled: bool


def drop_narrowband(
    corpus: Corpus, rate: int, advice: str = "train one with --rate {rate}"
) -> Corpus:
    """Leave out recordings whose sample rate is too low for a model.

    Parameters
    ----------
    corpus : Corpus
        The recordings.
    rate : int
        The model's sample rate in Hz. A recording needs at least 90% of it.
    advice : str, default "train one with --rate {rate}"
        The remedy that ends each message; `{rate}` stands for the recording's rate.

    Returns
    -------
    Corpus
        The other recordings, with a problem for each one that was left out.
    """
    problems = [
        Problem(
            recording.path,
            f"its sample rate of {recording.rate} Hz is too low for this {rate} Hz model; "
            + advice.format(rate=recording.rate),
        )
        for recording in corpus.recordings
        if is_narrowband(recording, rate)
    ]
    return corpus.keeping(
        [one for one in corpus.recordings if not is_narrowband(one, rate)], problems
    )


def is_narrowband(recording: Recording, rate: int) -> bool:
    """Whether `recording` lacks much of the band of a model with this sample `rate`, in Hz."""
    return recording.rate < _MIN_RATE_RATIO * rate


def upsampling_warnings(recordings: Sequence[Recording]) -> list[Problem]:
    """Look for telephone-band audio that was saved at a higher sample rate.

    Parameters
    ----------
    recordings : sequence of Recording
        The recordings, of which the first five seconds of speech are decoded.

    Returns
    -------
    list of Problem
        One warning that counts all such recordings, or none.
    """
    return narrow_band_warnings(recordings, parallel_map(_is_upsampled, recordings))


def narrow_band_warnings(
    recordings: Sequence[Recording], are_upsampled: Iterable[bool]
) -> list[Problem]:
    """One warning that counts those of the `recordings` that `are_upsampled`, or none."""
    found = list(compress(recordings, are_upsampled))
    cause = (
        f"has no sound above 4 kHz in spite of its sample rate ({len(found):,} of the "
        f"{len(recordings):,} looked at are so); `align english` and `align any` take it as it "
        "is, but a model of your own must be trained on its like, or with --rate 8000"
    )
    return [Problem(one.path, cause) for one in found[:1]]


def check_audio(recording: Recording) -> AudioCheck:
    """Decode a recording's utterances to find damage, silence, clipping and a narrow band.

    Parameters
    ----------
    recording : Recording
        The recording.

    Returns
    -------
    AudioCheck
        What was found.
    """
    problems, clipped, total, is_upsampled = [], 0, 0, False
    try:
        for utterance in recording.utterances:
            loudest = 0.0
            for block in segment_of(recording, utterance).blocks():
                is_upsampled = is_upsampled if total else _lacks_high_band(block)
                loudest = max(loudest, np.ptp(block.samples))
                clipped, total = clipped + _clipped(block.samples), total + len(block.samples)
            if loudest < SILENT_RANGE:
                problems.append(Problem(recording.path, _silent(recording, utterance)))
    except FileError as error:
        return AudioCheck([error.problem], [], False)
    if clipped <= _CLIPPED_SHARE * total:
        return AudioCheck(problems, [], is_upsampled)
    cause = f"{clipped / total:.1%} of the samples are clipped; record at a lower level if you can"
    return AudioCheck(problems, [Problem(recording.path, cause)], is_upsampled)


def mixed_rate_warnings(corpus: Corpus) -> list[Problem]:
    """Look for differing sample rates.

    Parameters
    ----------
    corpus : Corpus
        The recordings.

    Returns
    -------
    list of Problem
        One warning for each rate but the commonest.
    """
    by_rate: dict[int, list[Recording]] = defaultdict(list)
    for recording in corpus.recordings:
        by_rate[recording.rate].append(recording)
    usual, *others = sorted(by_rate, key=lambda rate: (-len(by_rate[rate]), -rate)) or [0]
    return [
        Problem(
            by_rate[rate][0].path,
            f"mixed sample rates: {len(by_rate[rate]):,} recording(s), this among them, at {rate} "
            f"Hz and {len(by_rate[usual]):,} at {usual} Hz; "
            + (
                "the narrower audio lacks the band that tells fricatives apart, so use wider "
                "originals if there are any"
                if min(rate, usual) < 16000
                else "they are resampled, so nothing needs doing"
            ),
        )
        for rate in others
    ]


def warn_of_unmarked_stretches(recordings: Sequence[Recording]) -> None:
    """Name what the speakers' tiers leave unused of each of the `recordings`, beyond pauses."""
    found = [(one, gaps) for one in recordings if one.annotation and (gaps := _gaps(one))]
    found.sort(key=lambda pair: -_seconds(pair[1]))
    for one, gaps in found[:_MOST_NAMED]:
        longest = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MOST_NAMED])
        named = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in longest)
        more = f" and {len(gaps) - len(longest):,} shorter" if len(gaps) > len(longest) else ""
        log.warning(
            f"{one.path}: {_seconds(gaps):,.0f} s lie on no speaker's tier and are not used "
            f'({named}{more}); --tier "*=notes" takes the whole recording'
        )
    if others := [gaps for _, gaps in found[_MOST_NAMED:]]:
        seconds = sum(map(_seconds, others))
        log.warning(f"nor are {seconds:,.0f} s of {len(others):,} more recording(s) with tiers")


def describe_utterance(recording: Recording, utterance: Utterance) -> str:
    """Name an utterance as the subject of a message.

    Parameters
    ----------
    recording : Recording
        The recording that holds it.
    utterance : Utterance
        The utterance.

    Returns
    -------
    str
        "the audio" if it is the whole recording, and otherwise a phrase with its times.
    """
    if utterance.start == 0 and utterance.end == recording.duration:
        return "the audio"
    return f"the stretch from {utterance.start:g} s to {utterance.end:g} s"


def _gaps(recording: Recording) -> list[tuple[Seconds, Seconds]]:
    runs = joined_runs(Interval(one.start, one.end, "") for one in recording.utterances)
    edges = [0.0, *(time for run in runs for time in run[:2]), recording.duration]
    gaps = zip(edges[::2], edges[1::2], strict=True)
    return [(start, end) for start, end in gaps if end - start > TURN_PAUSE]


def _seconds(gaps: list[tuple[Seconds, Seconds]]) -> Seconds:
    return sum(end - start for start, end in gaps)


def _silent(recording: Recording, utterance: Utterance) -> str:
    return f"{describe_utterance(recording, utterance)} is silent; record or export it again"


def _is_upsampled(recording: Recording) -> bool:
    first = recording.utterances[0]
    end = min(first.end, first.start + _BAND_SECONDS)
    try:
        return _lacks_high_band(segment_of(recording, first)._replace(end=end).read())
    except FileError:  # it is reported where the audio is used
        return False


def _lacks_high_band(audio: Audio) -> bool:
    if audio.rate < 11025:
        return False
    samples = audio.samples[: _BAND_SECONDS * audio.rate]
    width = audio.rate // 100  # so that bin n lies at 100 n Hz
    frames = samples[: len(samples) // width * width].reshape(-1, width)
    power = (np.abs(np.fft.rfft(frames * np.blackman(width))) ** 2).sum(axis=0)
    return bool(power[45:70].mean() < _LOW_PASS_RATIO * power[24:33].min())


def _clipped(samples: Array) -> int:
    """Count repeated samples at a peak near full scale; an unclipped wave has no flat top."""
    peak = max(samples.max(), -samples.min())
    if peak < 0.9:
        return 0
    at_peak = np.abs(samples) >= 0.99 * peak
    return int(np.count_nonzero(at_peak[1:] & (samples[1:] == samples[:-1])))
