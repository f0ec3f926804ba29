"""Random minibatches of labelled frames, streamed from disk, and frames that are not speech."""

from collections.abc import Iterator, Sequence

import numpy as np

from phonokern.asr.kernel.features import ProjectedEncoder
from phonokern.asr.store import Chunk, frame_count
from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.search.hmm import ALONE, PHONE, POSITION, SILENCE, Hmm

_FRAMES_IN_MEMORY = 800_000  # half a gigabyte
_NOISE_RATE = 16000
_NOISE_SECONDS = (1.5,) * 14 + (5, 8, 11, 14, 17, 17)  # the encoder hears long noise differently


def minibatches(
    chunks: Sequence[Chunk],
    noise: Array,
    front_end: ProjectedEncoder,
    hmm: Hmm,
    size: int,
    random: np.random.Generator,
) -> Iterator[tuple[Array, Array]]:
    """Yield rows and their states without end. A few chunks are in memory at a time.

    Parameters
    ----------
    chunks : sequence of Chunk
        Aligned examples.
    noise : ndarray of shape (frames, width)
        From `noise_frames`. They join the examples as silence.
    front_end : ProjectedEncoder
        Makes the rows.
    hmm : Hmm
        Its states are the classes.
    size : int
        The rows in a minibatch.
    random : Generator
    """
    silence = np.zeros((len(noise), 5), np.int16)
    silence[:, [PHONE, POSITION, -1]] = SILENCE, ALONE, 1
    loads, frames, states = -(-frame_count(chunks) // _FRAMES_IN_MEMORY), noise, silence
    while True:
        for load in np.array_split(random.permutation(len(chunks)), min(loads, len(chunks))):
            if loads > 1 or frames is noise:
                aligned = (pair for number in load for pair in chunks[number].aligned())
                pairs = [(noise, silence), *((own.astype(np.float16), c) for own, c in aligned)]
                frames = np.concatenate([own for own, _ in pairs])
                states = hmm.states(np.concatenate([contexts for _, contexts in pairs]))
                del pairs
            order = random.permutation(len(frames))
            for chosen in np.array_split(order, max(len(order) // size, 1)):
                yield front_end.rows(frames, chosen), states[chosen]


def noise_frames(front_end: ProjectedEncoder) -> Array:
    """Frames of synthetic noise by `front_end`, from which the machine learns that it is no speech.

    The pauses of the training speech do not teach this: a recording of noise alone is brought to
    the level of speech, and has its own mean taken off.
    """
    random, frames = np.random.default_rng(0), []
    for seconds in _NOISE_SECONDS:
        values = front_end.compute(Audio(_noise(random, seconds), _NOISE_RATE)).values
        mean, kept = values.mean(axis=0, dtype=np.float32), values[:: round(seconds**0.5)]
        frames += [kept - share * mean for share in (0.0, 0.5, 0.95)]
    return np.concatenate(frames, dtype=np.float16)


def _noise(random: np.random.Generator, seconds: float) -> Array:
    """Of a random colour, perhaps with a swell, a hum or clicks."""
    times = np.arange(round(seconds * _NOISE_RATE)) / _NOISE_RATE
    spectrum = np.fft.rfft(random.standard_normal(len(times)))
    octaves = np.log2(np.arange(len(spectrum)) + 30.0)
    bumps = np.interp(octaves, np.linspace(5, 14, 8), random.normal(0, 0.5, 8))
    samples = np.fft.irfft(spectrum * 2 ** (bumps - random.uniform(0, 1.1) * octaves))
    samples /= samples.std()
    swells, hums, clicks = random.random(3) < 0.3
    if swells:
        samples *= 1 + 0.7 * np.sin(2 * np.pi * random.uniform(0.3, 3) * times)
    if hums:
        tones = random.choice([50, 60, random.uniform(100, 900)]) * np.arange(1, 6)
        samples += 4 * random.random(5) @ np.sin(2 * np.pi * tones[:, None] * times)
    if clicks:
        samples[random.integers(len(times), size=5)] += 40
    return (samples / np.abs(samples).max()).astype(np.float32)
