"""The log-mel spectrogram that Whisper takes."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonokern.core.types import Array

RATE, _WINDOW, HOP = 16000, 400, 160
_RANGE = 8.0  # powers of ten below the peak, under which everything is equally quiet


def log_mel(samples: Array, bands: int, peak: float | None = None) -> Array:
    """Compute the spectrogram.

    Parameters
    ----------
    samples : ndarray of shape (samples,)
        float32 audio at 16 kHz, longer than one window.
    bands : int
        The number of mel bands: 80, or 128 for Whisper large-v3.
    peak : float, optional
        Scale the audio so that its loudest band has this log10 power. By default it is as it is.

    Returns
    -------
    ndarray of shape (bands, samples // 160)
    """
    padded = np.pad(samples, _WINDOW // 2, mode="reflect")
    frames = sliding_window_view(padded, _WINDOW)[::HOP][: len(samples) // HOP]
    # With the default norm NumPy would convert to float64. The taper undoes the division.
    spectra = np.fft.rfft(frames * _taper(), norm="forward")
    logs = np.log10(np.maximum(_filter_bank(bands) @ np.square(np.abs(spectra)).T, 1e-20))
    logs = np.maximum(logs, -10) if peak is None else logs + (peak - logs.max())
    return np.asarray((np.maximum(logs, logs.max() - _RANGE) + 4) / 4, np.float32)


@cache
def _taper() -> Array:
    return (np.hanning(_WINDOW + 1)[:-1] * _WINDOW).astype(np.float32)


@cache
def _filter_bank(bands: int) -> Array:
    """Triangles of equal area on Slaney's mel scale: linear to 1 kHz, logarithmic above."""
    per_log_hertz = 27 / np.log(6.4)
    mels = np.linspace(0, 15 + per_log_hertz * np.log(RATE / 2000), bands + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) / per_log_hertz))
    left, peak, right = (corners[first : first + bands, None] for first in range(3))
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    triangles = np.minimum((hertz - left) / (peak - left), (right - hertz) / (right - peak))
    return np.asarray(triangles.clip(0) * 2 / (right - left), np.float32)
