"""A segment of audio as a spectrogram and a WAV file, both ready to embed."""

import base64
import io
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from phonokern.core.types import Array
from phonokern.frontend.base import Segment
from phonokern.frontend.mfcc import resample

_RATE = 16000
_WINDOW, _HOP, _FFT_SIZE = 128, 40, 256  # 8 ms window: wideband, so formants show
_RANGE_DB = 45


class Media(NamedTuple):
    """A segment of audio, encoded for embedding in a page.

    Attributes
    ----------
    jpeg : str
        The spectrogram, in base64.
    wav : str
        The audio at 16 kHz, in base64.
    """

    jpeg: str
    wav: str


def media(segment: Segment) -> Media:
    """Read a segment of audio, normalise its peak and encode it.

    Parameters
    ----------
    segment : Segment
        The audio to read.

    Returns
    -------
    Media
        Its spectrogram and its audio.
    """
    samples = resample(segment.read(), _RATE).samples
    samples = 0.9 * samples / max(np.abs(samples).max(initial=0), 1e-9)
    sound, picture = io.BytesIO(), io.BytesIO()
    soundfile.write(sound, samples, _RATE, "PCM_16", format="WAV")
    Image.fromarray(spectrogram(samples)).save(picture, "JPEG", quality=70)
    return Media(*(base64.b64encode(data.getvalue()).decode() for data in (picture, sound)))


def spectrogram(samples: Array) -> Array:
    """Draw a wideband spectrogram.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Audio at 16 kHz.

    Returns
    -------
    ndarray of shape (129, n_frames)
        Grey levels as uint8, dark where loud. The top row is 8 kHz, and columns are 2.5 ms apart.
    """
    padded = np.pad(samples, (_WINDOW - _HOP) // 2)
    padded = np.pad(padded, (0, max(0, _WINDOW - len(padded))))
    padded[1:] -= 0.95 * padded[:-1]
    frames = sliding_window_view(padded, _WINDOW)[::_HOP] * np.blackman(_WINDOW)
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames, _FFT_SIZE)) + 1e-9)
    below_top = (max(np.percentile(decibels, 99.8), -60) - decibels) / _RANGE_DB
    return (255 * below_top.clip(0, 1).T[::-1]).astype(np.uint8)
