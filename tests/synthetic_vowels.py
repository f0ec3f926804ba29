"""Vowels with known formants, from a source and a cascade of resonators."""

import numpy as np
import soxr
from scipy.signal import lfilter

RATE = 16000
_FINE_RATE = 48000  # so that pulses fall between samples, and no resonance is folded back


def vowel(f0, formants, rng, seconds=0.25, bandwidths=(70, 90, 140), source="rosenberg", snr=40):
    """A steady vowel at RATE, whose f0 falls by 6% and is `f0` at the middle.

    Above the three `formants` come those of a uniform tube of about the speaker's length.
    """
    count = round(seconds * _FINE_RATE)
    phase = np.cumsum(f0 * np.linspace(1.03, 0.97, count)) / _FINE_RATE + rng.random()
    if source == "impulses":
        flow = lfilter(
            [1], np.poly([0.987, 0.987]), np.diff(np.floor(phase), prepend=phase[0] // 1)
        )
    else:
        rise, fall = rng.uniform(0.35, 0.5), rng.uniform(0.12, 0.2)
        part = phase % 1
        closing = np.cos(np.pi / 2 * np.clip((part - rise) / fall, 0, 1))
        flow = np.where(part < rise, (1 - np.cos(np.pi * part / rise)) / 2, closing)
    spacing = 1000 * (f0 / 125) ** 0.35 * rng.uniform(0.95, 1.05)
    fourth = max(3.5 * spacing, formants[2] + 0.45 * spacing)
    higher = np.arange(fourth, _FINE_RATE / 2, spacing)
    samples = np.diff(flow, prepend=flow[0])
    samples = _resonated(samples, [*formants, *higher], [*bandwidths, *(0.06 * higher)], _FINE_RATE)
    return _finished(soxr.resample(samples, _FINE_RATE, RATE), rng, snr)


def five_formant_vowel(f0, formants, rng, seconds=0.25, bandwidths=(70, 90, 140), snr=40):
    """A plainer vowel: flat f0, impulses on whole samples, and nothing above F5."""
    samples = np.zeros(round(seconds * RATE))
    samples[np.arange(0, len(samples) - 1, RATE / f0).round().astype(int)] = 1
    fourth = max(3500 * (f0 / 125) ** 0.35, formants[2] + 500)
    hertz, widths = [*formants, fourth, fourth + 1000], [*bandwidths, 200, 250]
    return _finished(_resonated(lfilter([1], [1, -0.97], samples), hertz, widths, RATE), rng, snr)


def _resonated(samples, formants, bandwidths, rate):
    for hertz, width in zip(formants, bandwidths, strict=True):
        pole = np.exp((2j * np.pi * hertz - np.pi * width) / rate)
        samples = lfilter([abs(1 - pole) ** 2], [1, -2 * pole.real, abs(pole) ** 2], samples)
    return samples


def _finished(samples, rng, snr):
    samples = (samples - samples.mean()) * np.minimum(1, np.hanning(len(samples)) * 20)
    return 0.1 * (samples / samples.std() + rng.normal(0, 10 ** (-snr / 20), len(samples)))
