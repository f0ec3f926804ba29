"""Speech detection that holds in noise and music.

Spectral cues settle what is plainly speech or plainly not. Where a loud background leaves doubt,
the pretrained encoder decides: its states follow the phones of speech, in any language, and hardly
follow anything else. scripts/fit_speech_detection.py fits the weights of both logistic regressions.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.special import expit

from phonokern.core.parallel import parallel_map
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.weights import EncoderUnavailableError
from phonokern.frontend.mfcc import resample
from phonokern.speakers.speech_cues import FRAME_RATE, LEVEL, PROMINENCE, frame_cues, state_changes

ENCODER_LAYERS = (3,)

# A row for each context of `in_context`, and a column for each cue.
_SPECTRAL_WEIGHTS = (
    (0.19, 0.19, -0.17, 0.28, 0.38, 0.24, -1.01, -0.02, 0.18, 1.58, -0.82),
    (0.30, 0.44, 0.18, 0.34, 2.85, 1.92, -5.30, 1.59, 0.38, -3.15, -0.98),
    (-0.83, 0.13, -0.27, -0.09, 1.59, 0.16, 4.56, -0.51, 3.56, 5.05, -3.97),
)
_SPECTRAL_BIAS = -3.46
_ENCODER_WEIGHTS = (
    (0.52, -4.96, 11.12, 8.25),
    (0.32, -18.40, 16.32, 7.13),
    (-0.83, -22.45, 3.19, 3.14),
)
_ENCODER_BIAS = -17.72

_POSSIBLE = 0.1  # a frame less likely than this to be speech is no reason to run the encoder
# Speech is clear where it stands 10 dB above the background and has a pause 30 dB down nearby.
_CLEAR_PROMINENCE, _PAUSE_LEVEL, _PAUSE_REACH = 2.3, -7.0, 4 * FRAME_RATE + 1
_DOUBTFUL_FRAMES = 25  # so many in a window send it to the encoder
_WINDOW, _CONTEXT = 6 * FRAME_RATE, FRAME_RATE // 2


class Detection(NamedTuple):
    """What is found in each frame. Frame i is centred on i / FRAME_RATE seconds.

    Attributes
    ----------
    probabilities : ndarray of shape (frames,)
        That the frame is speech.
    prominence : ndarray of shape (frames,)
        Its log power over that of the background, averaged over bands.
    """

    probabilities: Array
    prominence: Array


def detect_speech(audio: Audio, *, use_encoder: bool = True) -> Detection:
    """Find the speech in a block of audio.

    Parameters
    ----------
    audio : Audio
        Up to a few minutes, at any rate and gain.
    use_encoder : bool, default=True
        Whether the encoder judges doubtful audio. It is downloaded when first needed; if that
        fails, a warning says so and the spectral cues decide alone.

    Returns
    -------
    Detection
    """
    cues = frame_cues(audio)
    if not len(cues):
        return Detection(cues[:, PROMINENCE], cues[:, PROMINENCE])
    spectral = in_context(cues)
    probabilities = _logistic(spectral, _SPECTRAL_WEIGHTS, _SPECTRAL_BIAS)
    has_pause = minimum_filter1d(spectral[:, 0, LEVEL], _PAUSE_REACH) < _PAUSE_LEVEL
    clear = has_pause & (spectral[:, -1, PROMINENCE] > _CLEAR_PROMINENCE)
    doubtful = (probabilities > _POSSIBLE) & ~clear
    windows = [
        slice(first, min(first + _WINDOW, len(cues)))
        for first in range(0, len(cues), _WINDOW)
        if doubtful[first : first + _WINDOW].sum() >= _DOUBTFUL_FRAMES
    ]
    if windows and use_encoder and (encoder := _encoder()):
        audio = resample(audio, encoder.rate)
        judged = parallel_map(_judge, windows, audio, cues, encoder)
        for window, own in zip(windows, judged, strict=True):
            probabilities[window] = own
    return Detection(probabilities, cues[:, PROMINENCE])


def in_context(cues: Array) -> Array:
    """Average cues over 0.1 s, over 0.4 s, and over the loud frames of a second.

    Parameters
    ----------
    cues : ndarray of shape (frames, n_cues)
        The first is each frame's log power over the background.

    Returns
    -------
    ndarray of shape (frames, 3, n_cues)
    """

    def mean(values: Array, frames: int) -> Array:
        return np.asarray(uniform_filter1d(values, frames, axis=0, mode="nearest"))

    weights = np.square(cues[:, [PROMINENCE]]) + 0.05
    loud = mean(cues * weights, FRAME_RATE + 1) / mean(weights, FRAME_RATE + 1)
    return np.stack([mean(cues, 5), mean(cues, 21), loud], axis=1)


def encoder_cues(samples: Array, cues: Array, encoder: EncoderFrontEnd) -> Array:
    """The (frames, 4) cues by which the `encoder` judges `samples`, given their spectral `cues`."""
    return np.hstack(
        [cues[:, [PROMINENCE]], state_changes(encoder.load().states(samples)[: len(cues)])]
    )


def _judge(window: slice, audio: Audio, cues: Array, encoder: EncoderFrontEnd) -> Array:
    first, stop = max(window.start - _CONTEXT, 0), min(window.stop + _CONTEXT, len(cues))
    hop = audio.rate // FRAME_RATE
    samples = np.pad(audio.samples[first * hop : stop * hop], (0, hop))
    own = in_context(encoder_cues(samples, cues[first:stop], encoder))
    return _logistic(own, _ENCODER_WEIGHTS, _ENCODER_BIAS)[
        window.start - first : window.stop - first
    ]


def _logistic(cues: Array, weights: tuple[tuple[float, ...], ...], bias: float) -> Array:
    return np.asarray(expit(np.tensordot(cues, weights) + bias), np.float32)


@cache
def _encoder() -> EncoderFrontEnd | None:
    try:
        return EncoderFrontEnd.named(layers=ENCODER_LAYERS)
    except EncoderUnavailableError as error:
        log.warning(f"Music may be taken for speech, because {error}")
        return None
