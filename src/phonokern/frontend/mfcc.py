"""Mel-frequency cepstral coefficients (MFCCs)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from phonokern.core.errors import PhonokernError
from phonokern.core.types import Array, Seconds
from phonokern.formats.records import Audio
from phonokern.frontend.base import Clock

_INT16_SCALE = 32768.0
_BLOCK_FRAMES = 256  # few enough to stay in the processor's cache
_WARP_LOW_HZ, _WARP_TOP_MARGIN_HZ = 100.0, 500.0  # the knees of Kaldi's vocal-tract warp


@dataclass(frozen=True)
class MfccSettings:
    """How samples become frames. The defaults are Kaldi's, without dither.

    `style="htk"` computes as HCopy does: a Hamming window, no removal of the mean, magnitudes in
    place of powers, and C0 on the scale of the other coefficients. C0 comes first in both.

    Parameters
    ----------
    rate : int, default=16000
        The sample rate that audio is brought to, in Hz.
    window, hop : float, default=0.025 and 0.010
        The length of a frame, and the time from one frame to the next, in seconds.
    filters : int, default=23
        The number of mel filters.
    coefficients : int, default=13
        The number of cepstral coefficients, C0 included.
    low_hz, high_hz : float, default=20 and None
        The band that the filters cover. None is half the rate.
    warp : float, default=1
        The VTLN warp factor. Below 1 the filters move up, which suits a short vocal tract.
    preemphasis : float, default=0.97
        The coefficient of the pre-emphasis filter.
    lifter : int, default=22
        The length of the sine lifter; 0 for none.
    style : {"kaldi", "htk"}, default="kaldi"
        Whose conventions to follow.
    """

    rate: int = 16000
    window: Seconds = 0.025
    hop: Seconds = 0.010
    filters: int = 23
    coefficients: int = 13
    low_hz: float = 20.0
    high_hz: float | None = None
    warp: float = 1.0
    preemphasis: float = 0.97
    lifter: int = 22
    style: Literal["kaldi", "htk"] = "kaldi"

    def __post_init__(self) -> None:
        rules = {
            "the rate must be from 1,000 to 384,000 Hz": 1000 <= self.rate <= 384000,
            "the window must be from 2 to 500 ms": 0.002 <= self.window <= 0.5,
            "the hop must be from 1 ms to the length of the window": (
                0.001 <= self.hop <= self.window
            ),
            "there must be from 1 to 256 filters": 1 <= self.filters <= 256,
            "there must be from 1 coefficient to as many as filters": (
                1 <= self.coefficients <= self.filters
            ),
            "the band must lie between 0 Hz and half the rate": (
                0 <= self.low_hz < self.top_hz <= self.rate / 2
            ),
            "the warp must be from 0.7 to 1.4": 0.7 <= self.warp <= 1.4,
            "the style must be kaldi or htk": self.style in ("kaldi", "htk"),
        }
        for rule, holds in rules.items():
            if not holds:
                raise PhonokernError(f"feature settings: {rule}")

    @property
    def top_hz(self) -> float:
        """The upper edge of the band."""
        return self.rate / 2 if self.high_hz is None else self.high_hz

    @property
    def window_samples(self) -> int:
        """The window in whole samples."""
        return int(self.window * self.rate + 1e-6)

    @property
    def hop_samples(self) -> int:
        """The hop in whole samples."""
        return int(self.hop * self.rate + 1e-6)

    @property
    def fft_size(self) -> int:
        """The smallest power of two that holds a window."""
        return 1 << (self.window_samples - 1).bit_length()

    @property
    def clock(self) -> Clock:
        """The times of the frames."""
        return Clock(self.rate, self.hop_samples, self.window_samples / 2)


PRESETS = {
    "kaldi": MfccSettings(),
    "htk": MfccSettings(filters=26, low_hz=0.0, style="htk"),
    "thesis": MfccSettings(filters=40, low_hz=133.33, high_hz=6855.4976, lifter=0),
}


def mfcc(audio: Audio, settings: MfccSettings) -> Array:
    """Compute MFCCs.

    Parameters
    ----------
    audio : Audio
        Samples at any rate.
    settings : MfccSettings
        The analysis.

    Returns
    -------
    ndarray of shape (frames, coefficients)
        float32, with C0 first. Audio shorter than one window has no frames.
    """
    samples = resample(audio, settings.rate).samples
    count = max(0, (len(samples) - settings.window_samples) // settings.hop_samples + 1)
    bank, cosines = _filter_bank(settings), _cosines(settings)
    cepstra = np.empty((count, settings.coefficients), np.float32)
    for first, spectra in _spectra(samples, count, settings):
        energies = spectra @ bank
        # The floor is about the rounding noise of 16-bit audio, so digital silence is no outlier.
        np.log(np.maximum(energies, 1, out=energies), out=energies)
        np.matmul(energies, cosines, out=cepstra[first : first + len(spectra)])
    return cepstra


def warp_matrix(settings: MfccSettings, warp: float) -> Array:
    """The linear approximation of a VTLN warp, which needs no second pass over the audio.

    Parameters
    ----------
    settings : MfccSettings
        The analysis that gave the cepstra.
    warp : float
        The warp factor.

    Returns
    -------
    ndarray of shape (coefficients, coefficients)
        `cepstra @ matrix` is close to the cepstra under that warp.
    """
    plain, warped = _filter_bank(settings), _filter_bank(replace(settings, warp=warp))
    peaks, wanted = (np.arange(len(bank)) @ bank / bank.sum(axis=0) for bank in (plain, warped))
    cosines = _cosines(settings)
    envelopes = [np.interp(wanted, peaks, envelope) for envelope in np.linalg.pinv(cosines)]
    return (np.array(envelopes) @ cosines).astype(np.float32)


def resample(audio: Audio, rate: int) -> Audio:
    """`audio` as float32 samples at `rate` Hz."""
    samples = np.asarray(audio.samples, dtype=np.float32)
    return Audio(samples if audio.rate == rate else soxr.resample(samples, audio.rate, rate), rate)


def _spectra(samples: Array, count: int, settings: MfccSettings) -> Iterator[tuple[int, Array]]:
    """Blocks of power (HTK: magnitude) spectra, each with the index of its first frame."""
    width, hop = settings.window_samples, settings.hop_samples
    htk, emphasis = settings.style == "htk", np.float32(settings.preemphasis)
    taper = _taper(settings)
    averager = np.full(width, (1 - emphasis) / width, np.float32)
    padded = np.zeros((min(count, _BLOCK_FRAMES), settings.fft_size), np.float32)
    for first in range(0, count, _BLOCK_FRAMES):
        rows = padded[: count - first]
        block = samples[first * hop : (first + len(rows) - 1) * hop + width]
        emphasised = block.copy()
        emphasised[1:] -= emphasis * block[:-1]
        frames, plain = rows[:, :width], sliding_window_view(block, width)[::hop]
        frames[:] = sliding_window_view(emphasised, width)[::hop]
        frames[:, 0] = plain[:, 0] * (1 - emphasis)  # a frame does not see the sample before it
        if not htk:
            frames -= np.einsum("fs,s->f", plain, averager)[:, None]
        rows *= taper
        # With the default norm NumPy would convert to float64. The taper undoes the division.
        magnitudes = np.abs(np.fft.rfft(rows, norm="forward"))
        yield first, magnitudes if htk else np.square(magnitudes, out=magnitudes)


@lru_cache(maxsize=16)
def _taper(settings: MfccSettings) -> Array:
    width, size = settings.window_samples, settings.fft_size
    shape = np.hamming(width) if settings.style == "htk" else np.hanning(width) ** 0.85
    return np.pad(shape * _INT16_SCALE * size, (0, size - width)).astype(np.float32)


@lru_cache(maxsize=64)
def _filter_bank(settings: MfccSettings) -> Array:
    """(bins, filters): triangles of peak 1, evenly spaced and linear on the mel scale."""
    low, top, size = settings.low_hz, settings.top_hz, settings.fft_size
    corners = np.linspace(_mel(low), _mel(top), settings.filters + 2)
    if settings.warp != 1:
        warp = settings.warp
        lower_knee = max(_WARP_LOW_HZ, 1.5 * low) * max(1, warp)
        upper_knee = (top - _WARP_TOP_MARGIN_HZ) * min(1, warp)
        moved = [low, lower_knee / warp, upper_knee / warp, top]
        corners = _mel(
            np.interp(700 * np.expm1(corners / 1127), [low, lower_knee, upper_knee, top], moved)
        )
    bins = np.arange(size // 2 + 1)
    mels = _mel(bins * settings.rate / size)[:, None]
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bank = np.minimum((mels - left) / (peak - left), (right - mels) / (right - peak)).clip(0)
    if settings.style == "htk":
        per_hz = size / settings.rate
        bank[(bins < int(low * per_hz + 1.5)) | (bins > int(top * per_hz - 0.5))] = 0
    return bank.astype(np.float32)


@lru_cache(maxsize=16)
def _cosines(settings: MfccSettings) -> Array:
    """(filters, coefficients): the cosine transform and the lifter in one matrix."""
    order, count = np.arange(settings.coefficients), settings.filters
    cosines = np.sqrt(2 / count) * np.cos(np.pi * np.outer(np.arange(count) + 0.5, order) / count)
    if settings.style != "htk":
        cosines[:, 0] /= np.sqrt(2)
    if settings.lifter:
        cosines *= 1 + settings.lifter / 2 * np.sin(np.pi * order / settings.lifter)
    return cosines.astype(np.float32)


def _mel(hertz: ArrayLike) -> Array:
    return 1127 * np.log1p(np.asarray(hertz) / 700)
