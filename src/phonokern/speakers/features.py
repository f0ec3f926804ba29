"""Two views of a voice, frame by frame. Neither changes with the recording's volume."""

from dataclasses import replace

import numpy as np

from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import MfccSettings, mfcc, resample
from phonokern.frontend.transforms import add_deltas

FRAMES_PER_SECOND = 100
WIDEST_RATE, NARROWEST_RATE = 16000, 8000

_RATE = WIDEST_RATE
_TOP_SHARE = 0.925  # of the band; above it, a spectrum tells only which resampler was used
_ENVELOPE = MfccSettings(window=0.04, filters=78, coefficients=30, low_hz=0)
_BRIEF = MfccSettings(window=0.02, filters=40, coefficients=24, low_hz=0)
# Long enough to resolve the first harmonics, and so the pitch.
_HARMONICS = MfccSettings(4000, window=0.128, filters=80, coefficients=40, low_hz=0, high_hz=1000)
_SLOPES = 6

_SPLIT = _ENVELOPE.coefficients - 1 + _SLOPES
WIDTH = _SPLIT + _BRIEF.coefficients - 1 + _HARMONICS.coefficients - 1
VIEWS = (slice(0, _SPLIT), slice(_SPLIT, WIDTH))


def voice_frames(audio: Audio, rate: int = WIDEST_RATE) -> Array:
    """(frames, WIDTH) float32 from the band that `rate` holds, without digital silence."""
    samples = resample(resample(audio, rate), _RATE).samples
    if not samples.any():
        return np.empty((0, WIDTH), np.float32)
    # At one level, the floor under the log energies cuts off the same part of every spectrum.
    samples = samples * np.float32(0.1 / np.sqrt(np.square(samples).mean(dtype=np.float64) + 1e-30))
    count = len(samples) * FRAMES_PER_SECOND // _RATE
    spectra = (replace(one, high_hz=_TOP_SHARE * rate / 2) for one in (_ENVELOPE, _BRIEF))
    envelope, brief, harmonics = (
        _centred_mfcc(samples, settings)[:count] for settings in (*spectra, _HARMONICS)
    )
    slopes = add_deltas(envelope[:, :_SLOPES])[:, _SLOPES : 2 * _SLOPES]
    frames = np.hstack([envelope[:, 1:], slopes, brief[:, 1:], harmonics[:, 1:]])
    return frames[brief[:, 0] > 0]


def _centred_mfcc(samples: Array, settings: MfccSettings) -> Array:
    padded = np.pad(samples, round(settings.window * _RATE / 2), mode="reflect")
    return mfcc(Audio(padded, _RATE), settings)
