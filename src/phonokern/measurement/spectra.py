"""Measures from short spectra: intensity, spectral moments, and the band that a recording holds."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from phonokern.core.types import Array, Seconds
from phonokern.formats.records import Audio

MOMENTS_BAND = (500, 11025)  # Hz: above voicing and rumble, and alike for all rates from 22,050 up

_INTENSITY_WINDOW: Seconds = 0.04
_REFERENCE_PRESSURE = 2e-5  # as in Praat, which takes a sample of 1 for a pascal
_SPECTRUM_WINDOW: Seconds = 0.015
_MOMENT_FRAMES = np.linspace(0.25, 0.75, 9)
_NARROWEST_BAND, _CLIFF_HZ, _CLIFF_DB = 3300, 700, 25


def intensities(audio: Audio, times: Array) -> Array:
    """The level in dB of 40 ms of `audio` around each of `times`; NaN in digital silence."""
    frames = _windowed(audio, times, _INTENSITY_WINDOW)
    power = np.square(frames).sum(axis=-1) / np.square(np.hanning(frames.shape[-1])).sum()
    return 10 * np.log10(np.where(power > 0, power, np.nan) / _REFERENCE_PRESSURE**2)


def spectral_moments(audio: Audio, times: Array) -> Array:
    """The moments of each phone's power spectrum, averaged over its middle half.

    Parameters
    ----------
    audio : Audio
        Holds the phones.
    times : ndarray of shape (phones, 2)
        Their starts and ends, in seconds from the start of `audio`.

    Returns
    -------
    ndarray of shape (phones, 4)
        The centre of gravity and standard deviation in Hz, the skewness and the excess kurtosis,
        within MOMENTS_BAND. They are NaN in digital silence.
    """
    hertz, powers = _powers(audio, times[:, :1] + np.diff(times) * _MOMENT_FRAMES)
    inside = (MOMENTS_BAND[0] <= hertz) & (hertz <= MOMENTS_BAND[1])
    hertz, powers = hertz[inside], powers.mean(axis=1)[:, inside]
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = powers / powers.sum(axis=1, keepdims=True)
        centre = shares @ hertz
        second, third, fourth = (
            (shares * (hertz - centre[:, None]) ** n).sum(axis=1) for n in (2, 3, 4)
        )
        return np.column_stack([centre, second**0.5, third / second**1.5, fourth / second**2 - 3])


def band_limit(audio: Audio) -> float:
    """The frequency in Hz above which `audio` was filtered away, or else half its sample rate.

    A telephone call or a low bit rate leaves such an edge, on which LPC would spend its poles.
    """
    hertz, powers = _powers(audio, np.linspace(0, audio.duration, 100))
    levels = 10 * np.log10(powers.mean(axis=0) + 1e-30)
    above, width = np.maximum.accumulate(levels[::-1])[::-1], round(_CLIFF_HZ / hertz[1])
    drops = (above[:-width] - above[width:]) * (hertz[width:] > _NARROWEST_BAND)
    if not len(drops) or drops.max() < _CLIFF_DB:
        return audio.rate / 2
    top = int(np.argmax(drops >= _CLIFF_DB))
    edge = top + int(np.argmax(above[top:] < above[top] - 10))
    return float(max(round(hertz[edge], -2), _NARROWEST_BAND))


def _powers(audio: Audio, times: Array) -> tuple[Array, Array]:
    frames = _windowed(audio, times, _SPECTRUM_WINDOW)
    size = scipy.fft.next_fast_len(frames.shape[-1], real=True)
    return np.fft.rfftfreq(size, 1 / audio.rate), np.abs(scipy.fft.rfft(frames, size)) ** 2


def _windowed(audio: Audio, times: Array, window: Seconds) -> Array:
    """(*times.shape, samples): Hann-windowed frames, each without its mean."""
    length = round(window * audio.rate)
    frames = sliding_window_view(np.pad(audio.samples, length), length)
    frames = frames[np.rint(times * audio.rate + length / 2).astype(int).clip(0, len(frames) - 1)]
    return (frames - frames.mean(axis=-1, keepdims=True)) * np.hanning(length)
