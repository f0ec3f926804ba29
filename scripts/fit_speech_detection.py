"""Fit the weights with which speech is told from silence, noise and music.

    python scripts/fit_speech_detection.py CORPUS [--scenes 400]

CORPUS holds clean speech; the present weights come from LibriSpeech's training speakers. Each scene
puts excerpts of it, at various speeds and in various rooms, over synthetic noise or music. The
weights of two logistic regressions are printed, for phonokern/speakers/detection.py.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_closing
from scipy.signal import fftconvolve
from sklearn.linear_model import LogisticRegression

from phonokern.core.types import Array
from phonokern.corpus.read import read_corpus
from phonokern.formats.audio import read_audio
from phonokern.formats.records import Audio
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.mfcc import resample
from phonokern.frontend.vad import EnergyVad
from phonokern.speakers.detection import ENCODER_LAYERS, encoder_cues, in_context
from phonokern.speakers.speech_cues import FRAME_RATE, frame_cues

RATE = 16000
HOP = RATE // FRAME_RATE
LENGTH = 12 * RATE  # of a scene
CLEAN_VAD = EnergyVad(0.4, max_range=45)
Rng = np.random.Generator


def coloured(samples: Array, rng: Rng, decibels: float) -> Array:
    """`samples` through a random smooth filter, whose gains vary by about `decibels`."""
    knots = 10 ** (rng.normal(0, decibels, 8) / 20)
    gains = np.interp(np.sqrt(np.linspace(0, 1, 129)), np.linspace(0, 1, 8), knots)
    return fftconvolve(samples, np.roll(np.fft.irfft(gains), 64)[:128])[64 : 64 + len(samples)]


def in_room(samples: Array, rng: Rng) -> Array:
    """`samples` with the reverberation of a random room."""
    response = rng.normal(size=RATE // 2) * np.exp(-np.arange(RATE // 2) / rng.uniform(200, 1800))
    response *= rng.uniform(0, 1) ** 2 / np.linalg.norm(response)
    response[0] = 1
    return fftconvolve(samples, response)[: len(samples)]


def noise(rng: Rng) -> Array:
    """Coloured noise, steady or in gusts, and sometimes with mains hum."""
    knots = rng.normal(0, rng.choice([0, 0.2, 0.6]), rng.integers(4, 60))
    gusts = np.exp(np.interp(np.linspace(0, len(knots), LENGTH), np.arange(len(knots)), knots))
    sound = coloured(rng.normal(size=LENGTH), rng, 8) * gusts
    hum = np.sign(np.sin(2 * np.pi * rng.uniform(50, 120) * np.arange(LENGTH) / RATE))
    return sound / sound.std() + hum * (rng.random() < 0.2)


def knocks(rng: Rng, onsets: Array) -> Array:
    """Bursts of noise that die away, as from drums, steps or handling."""
    sound = np.zeros(LENGTH + RATE)
    kinds = [
        coloured(rng.normal(size=RATE), rng, 14) * np.exp(-np.arange(RATE) / rng.uniform(100, 2400))
        for _ in range(3)
    ]
    for onset in onsets.astype(int):
        kind = kinds[rng.integers(3)]
        sound[onset : onset + RATE] += kind / kind.std() * rng.uniform(0.3, 1)
    return sound[:LENGTH] / sound.std()


def instrument(rng: Rng, beat: float) -> Array:
    """A line of random notes, struck or held, with or without vibrato."""
    partials = np.arange(1, 25)
    timbre = partials ** -rng.uniform(0.3, 2.5) * rng.uniform(0.2, 1, len(partials))
    lowest, decay = 55 * 2 ** rng.uniform(0, 3), rng.choice([0.15, 0.4, 1.0, 10.0])
    vibrato, ring = rng.choice([0, 0, 0.005, 0.015]), rng.choice([0.8, 1, 2])
    sound, onset, cycle = np.zeros(2 * LENGTH), 0, np.linspace(0, 2 * np.pi, 512, endpoint=False)
    while onset < LENGTH:
        length = int(beat * rng.choice([1, 1, 2, 2, 4]))
        seconds = np.arange(int(ring * length)) / RATE
        hertz = lowest * 2 ** (rng.integers(15) / 12)
        wave = (timbre * (partials * hertz < RATE / 2)) @ np.sin(np.outer(partials, cycle))
        cycles = hertz * (seconds + vibrato * np.sin(35 * seconds) / 35)
        shape = np.exp(-seconds / decay) * np.minimum(seconds, seconds[::-1]).clip(0, 0.015)
        sound[onset : onset + len(seconds)] += wave[(cycles * 512).astype(int) % 512] * shape
        onset += length
    return sound[:LENGTH] / sound.std()


def music(rng: Rng) -> Array:
    """One to six instruments, mostly with drums."""
    beat = RATE * rng.uniform(0.1, 0.45)
    parts = [instrument(rng, beat) * rng.uniform(0.4, 1) for _ in range(rng.integers(1, 7))]
    drums = knocks(rng, np.arange(0, LENGTH, beat)) * max(0, rng.uniform(-1, 2.5))
    return in_room(np.sum(parts, axis=0) + drums, rng)


def talk(paths: list[Path], rng: Rng) -> tuple[Array, Array]:
    """Excerpts of speech, from single words to sentences, and a flag on each frame of it."""
    audio = read_audio(paths[rng.integers(len(paths))])
    source = resample(Audio(audio.samples, int(audio.rate * rng.uniform(0.8, 1.25))), RATE).samples
    source = source[: len(source) // HOP * HOP].reshape(-1, HOP) / source.std()
    spoken = CLEAN_VAD.is_speech(10 * np.log10(source.var(axis=1) + 1e-10))
    spoken = binary_closing(spoken, np.ones(10))
    rows, flags = np.zeros((LENGTH // HOP, HOP)), np.zeros(LENGTH // HOP, bool)
    now = rng.integers(150)
    while now < len(rows):
        length = min(int(20 * 15 ** rng.random()), len(source), len(rows) - now)
        first = rng.integers(len(source) - length + 1)
        rows[now : now + length] = source[first : first + length] * rng.uniform(0.4, 1)
        flags[now : now + length] = spoken[first : first + length]
        now += length + int(10 * 25 ** rng.random())
    return coloured(in_room(rows.ravel(), rng), rng, 4), flags


def scene(paths: list[Path], encoder: EncoderFrontEnd, rng: Rng) -> tuple[Array, Array, Array]:
    """The spectral and the encoder's cues of a random scene, and whether each frame is speech."""
    speech, flags = talk(paths, rng)
    kind = rng.choice(["clean", "noise", "music", "knocks"], p=[0.15, 0.25, 0.45, 0.15])
    if kind == "knocks":
        background = knocks(rng, rng.integers(LENGTH, size=rng.integers(3, 30))) + noise(rng) / 20
    else:
        background = music(rng) if kind == "music" else noise(rng)
    gain = 10 ** (-rng.uniform(*((30, 80) if kind == "clean" else (0, 22))) / 20)
    level = speech[np.repeat(flags, HOP)].std() if flags.any() else 1
    if rng.random() < 0.15:  # the background alone
        speech, flags = speech * 0, flags & False
    samples = speech + background * (gain * level / background.std())
    audio = Audio(samples.astype(np.float32), RATE)
    if rng.random() < 0.2:  # as over a telephone
        audio = resample(resample(audio, 8000), RATE)
    cues = frame_cues(audio)
    return in_context(cues), in_context(encoder_cues(audio.samples, cues, encoder)), flags


def print_fit(name: str, cues: Array, flags: Array) -> None:
    """Fit three quarters of the frames, and print the weights and their error on the others."""
    rows = cues.reshape(len(cues), -1)
    held_out, scale = len(rows) // 4, rows.std(axis=0)
    fit = LogisticRegression(C=0.01, max_iter=1000).fit(rows[held_out:] / scale, flags[held_out:])
    print(f"# frame error {1 - fit.score(rows[:held_out] / scale, flags[:held_out]):.1%}")
    print(f"_{name}_WEIGHTS = (")
    for weights in (fit.coef_[0] / scale).reshape(cues.shape[1:]):
        print(f"    ({', '.join(f'{weight:.2f}' for weight in weights)}),")
    print(f")\n_{name}_BIAS = {fit.intercept_[0]:.2f}")


def main() -> None:
    """Print the fitted weights."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="clean speech")
    parser.add_argument("--scenes", type=int, default=400)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    paths = [one.path for one in read_corpus(options.corpus, need="audio").recordings]
    encoder = EncoderFrontEnd.named(layers=ENCODER_LAYERS)
    scenes = [scene(paths, encoder, rng) for _ in range(options.scenes)]
    spectral, encoded, flags = (np.concatenate(own)[::4] for own in zip(*scenes, strict=True))
    print_fit("SPECTRAL", spectral, flags)
    print_fit("ENCODER", encoded, flags)


if __name__ == "__main__":
    main()
