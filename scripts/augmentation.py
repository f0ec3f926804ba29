"""Makes labelled speech sound like field recordings: other voices, rooms, noise and bands."""

from typing import NamedTuple

import numpy as np
import soxr
from scipy.signal import fftconvolve

RATE = 16000
LIBRISPEECH, ESPEAK, NO_SPEECH = "LibriSpeech", "espeak-ng", "no speech"


class Clip(NamedTuple):
    """Samples at 16 kHz, the phones that tile them ("" is a pause), and their edges in seconds."""

    source: str
    speaker: str
    samples: np.ndarray
    phones: list
    edges: np.ndarray


def augmented(clip, others, rng):
    """`clip` under random conditions. The babble is made of `others`."""
    factor = rng.uniform(0.85, 1.2)  # of all durations; the formants fall as they grow
    samples = soxr.resample(clip.samples.astype(np.float32), RATE, RATE * factor)
    clip = clip._replace(samples=samples / samples.std(), edges=clip.edges * factor)
    if rng.random() < 0.4:
        clip = _padded(clip, rng)
    samples = clip.samples
    if rng.random() < 0.5:
        samples = _reverberated(samples, rng)
    if rng.random() < 0.75:
        noise = _babble if rng.random() < 0.2 else _music if rng.random() < 0.1 else _noise
        decibels = rng.uniform(5 if noise is _noise else 14, 35)
        samples = samples + _unit(noise(len(samples), others, rng)) * 10 ** (-decibels / 20)
    samples = _equalised(samples, rng)
    return clip._replace(samples=(0.5 * samples / np.abs(samples).max()).astype(np.float32))


def excerpt(clip, rng):
    """A few phones of `clip`, cut out tightly as the words of a word list often are."""
    first = rng.integers(max(len(clip.phones) - 4, 1))
    end = min(first + rng.integers(4, 12), len(clip.phones))
    edges = clip.edges[first : end + 1]
    samples = clip.samples[round(edges[0] * RATE) : round(edges[-1] * RATE)]
    return clip._replace(samples=samples, phones=clip.phones[first:end], edges=edges - edges[0])


def no_speech(rng):
    """A few seconds of music or noise, labelled as one pause."""
    count = int(rng.uniform(2, 8) * RATE)
    samples = _unit((_music if rng.random() < 0.6 else _noise)(count, (), rng))
    return Clip(NO_SPEECH, "", samples, [""], np.array([0, count / RATE]))


def _padded(clip, rng):
    """With a longer pause at each end, and now and then loud music or noise before the speech."""
    before, after = (rng.uniform(0.1, 0.8, 2) * RATE).astype(int)
    lead = np.zeros(before)
    if rng.random() < 0.15:
        lead = np.append(no_speech(rng).samples[: 2 * RATE] * rng.uniform(0.2, 1), lead)
    samples = np.concatenate([lead, clip.samples, np.zeros(after)])
    edges = np.array([0, *(clip.edges + len(lead) / RATE), len(samples) / RATE])
    phones = ["", *clip.phones, ""]
    kept = [n for n, phone in enumerate(phones) if n == 0 or phone or phones[n - 1]]
    return Clip(*clip[:2], samples, [phones[n] for n in kept], edges[[*kept, -1]])


def _reverberated(samples, rng):
    decay, direct_decibels = rng.uniform(0.15, 0.9), rng.uniform(-2, 15)  # seconds to fall by 60 dB
    times = np.arange(int(decay * RATE)) / RATE
    tail = _shaped(rng.normal(size=len(times)), lambda hertz: 1 / (1 + hertz / 2500))
    tail *= 10 ** (-3 * times / decay) * (times > rng.uniform(0.003, 0.02))
    tail *= 10 ** (-direct_decibels / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return _unit(fftconvolve(samples, tail)[: len(samples)])


def _equalised(samples, rng):
    """An uneven microphone, and for a third of the clips a narrow band."""
    ripple = rng.normal(0, 4, 7)  # dB
    narrow = rng.random() < 0.33
    low, high = (rng.uniform(50, 350), rng.uniform(3000, 6000)) if narrow else (20, 8500)

    def gains(hertz):
        decibels = np.interp(np.log(hertz + 100), np.linspace(5, 9, len(ripple)), ripple)
        band = (1 + (low / (hertz + 1)) ** 4) * (1 + (hertz / high) ** 60)
        return 10 ** (decibels / 20) / band

    return _shaped(samples, gains)


def _noise(count, _others, rng):
    """Hiss or rumble that swells and fades, with mains hum or knocks at times."""
    slope, times = rng.uniform(0, 1.1), np.arange(count) / RATE
    noise = _unit(_shaped(rng.normal(size=count), lambda hertz: (hertz + 60) ** -slope))
    swell = rng.normal(0, rng.uniform(0, 0.5), int(2 * times[-1]) + 2)
    noise *= np.exp(np.interp(2 * times, np.arange(len(swell)), swell))
    if rng.random() < 0.2:
        hum = 2 * np.pi * rng.choice([50, 60]) * times
        noise += sum(rng.random() * np.sin(harmonic * hum) for harmonic in (1, 2, 3, 5))
    for start in rng.integers(count, size=rng.poisson(0.3 * times[-1])):
        ringing = times[: min(count - start, RATE // 4)]
        noise[start : start + len(ringing)] *= 1 + 12 * np.exp(-ringing / rng.uniform(0.003, 0.04))
    return noise


def _babble(count, others, rng):
    chosen = (others[n].samples.astype(np.float32) for n in rng.integers(len(others), size=4))
    return sum(_unit(np.resize(np.roll(one, rng.integers(len(one))), count)) for one in chosen)


def _music(count, _others, rng):
    """A few parts, each plucked or held, with a timbre and a beat of its own."""
    music = np.zeros(count)
    for _ in range(rng.integers(1, 4)):
        length, lowest = int(rng.uniform(0.12, 1.2) * RATE), rng.uniform(80, 500)
        times, harmonics = np.arange(length) / RATE, np.arange(1, rng.integers(2, 10))
        timbre = rng.random(len(harmonics)) / harmonics
        envelope = np.exp(-times * rng.choice([0, 3, 10])) * np.minimum(times / 0.01, 1)
        for start in range(0, count, length):
            phases = 2 * np.pi * lowest * 2 ** (rng.integers(13) / 12) * np.outer(times, harmonics)
            note = np.sin(phases.astype(np.float32)) @ timbre * envelope
            music[start : start + length] += note[: count - start]
    return music


def _shaped(samples, gains):
    """Filtered with no delay, by `gains`, a function of the frequency in Hz."""
    size = 2 ** int(np.ceil(np.log2(len(samples) + 512)))
    spectrum = np.fft.rfft(samples.astype(np.float32), size)
    spectrum *= gains(np.fft.rfftfreq(size, 1 / RATE).astype(np.float32))
    return np.fft.irfft(spectrum, size)[: len(samples)]


def _unit(samples):
    return samples / (samples.std() + 1e-9)
