"""Sessions of several speakers, joined from sentences that each of them recorded alone.

They are not natural conversations: nobody speaks over anyone else. Silero's detector marks the
speech of each clean sentence, so the reference favours neither phonokern nor its peer.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import SHARED

from phonokern.formats.audio import read_audio
from phonokern.frontend.mfcc import resample

RATE = 16000
# The folder of each corpus's speakers, and how many of them take part in each session.
CORPORA = {
    "test": {
        "LibriSpeech": ("librispeech/test", (1, 2, 3, 4)),
        "Mboshi": ("mboshi/test", (1, 2, 3, 3)),
        "TIMIT": ("timit_sample/corpus", (1, 2, 4, 6)),
    },
    "dev": {
        "LibriSpeech": ("librispeech/train", (1, 2, 3, 4, 8)),
        "Mboshi": ("mboshi/train_1h", (1, 2, 3, 3)),
        "AN4": ("an4/wav/an4_clstk", (1, 2, 2, 3, 4, 6)),
    },
}
# Each condition, and the most seconds that one speaker has in it.
CONDITIONS = {"sentences": 60, "short turns": 60, "noise": 60, "music": 60, "long": 240}
BACKGROUND_DECIBELS = 10  # below the speech


class Session(NamedTuple):
    """Samples at RATE, and the (start, end, speaker) of all the speech in them."""

    samples: np.ndarray
    turns: list[tuple[float, float, str]]


def speakers_in(folder):
    """The audio files of each speaker under a folder of the shared data."""
    audio = (".opus", ".flac", ".wav")
    folders = sorted(path for path in (SHARED / "data" / folder).iterdir() if path.is_dir())
    return {own.name: sorted(p for p in own.rglob("*") if p.suffix in audio) for own in folders}


def samples_of(path):
    return resample(read_audio(path), RATE).samples


@cache
def _silero():
    from silero_vad import load_silero_vad

    return load_silero_vad(sequence=True)


@cache
def sentence(path):
    """A sentence's samples, at the level of every other, and a flag on those that are speech."""
    from silero_vad import get_speech_timestamps_sequence

    samples = samples_of(path)
    speech = np.zeros(len(samples), bool)
    for span in get_speech_timestamps_sequence(samples, _silero(), min_silence_duration_ms=500):
        speech[span["start"] : span["end"]] = True
    return samples * (0.05 / samples[speech if speech.any() else ~speech].std()), speech


def _turns_of(files, short, seconds, rng):
    """About `seconds` of one speaker, as whole sentences or cut into turns of 1 to 5 s."""
    turns = []
    for number in rng.permutation(len(files)):
        samples, speech = sentence(files[number])
        cuts = np.cumsum(rng.integers(RATE, 5 * RATE, 40)) if short else np.array([], int)
        cuts = cuts[cuts < len(samples) - RATE]
        turns += zip(np.split(samples, cuts), np.split(speech, cuts), strict=True)
        if sum(len(own) for own, _ in turns) > seconds * RATE:
            break
    return turns


def _background(condition, length, music, rng):
    if condition == "music":
        tune = samples_of(music[rng.integers(len(music))])
        sound = np.resize(np.roll(tune, rng.integers(len(tune))), length)
    else:  # pink noise, whose level wanders
        spectrum = np.fft.rfft(rng.normal(size=length))
        sound = np.fft.irfft(spectrum / np.sqrt(np.arange(len(spectrum)) + length / 400), length)
        sound *= 1 + 0.4 * np.sin(np.arange(length) / RATE)
    return sound / sound.std()


def join(speakers, condition, rng, music=(), scale=1, decibels=BACKGROUND_DECIBELS):
    """Join a session of `speakers`, a dict of their files. Some speak a third as long as others.

    Under noise or music, one turn in eight is followed by 3 to 8 s of the background alone.
    `scale` multiplies each speaker's time, and the background lies `decibels` below the speech.
    """
    short, noisy = condition == "short turns", condition in ("noise", "music")
    seconds = scale * CONDITIONS[condition]
    turns = [
        (name, *turn)
        for place, (name, files) in enumerate(speakers.items())
        for turn in _turns_of(files, short, seconds / (3 if place % 3 == 1 else 1), rng)
    ]
    pieces, found, now = [], [], 0
    for number in rng.permutation(len(turns)):
        name, samples, speech = turns[number]
        edges = np.flatnonzero(np.diff(speech, prepend=False, append=False)).reshape(-1, 2)
        found += [((now + start) / RATE, (now + end) / RATE, name) for start, end in edges]
        gap = rng.uniform(3, 8) if noisy and rng.random() < 1 / 8 else rng.uniform(0, 0.5)
        pieces += [samples, np.zeros(0 if short else int(gap * RATE))]
        now += len(samples) + len(pieces[-1])
    samples = np.concatenate(pieces)
    if noisy:
        samples += _background(condition, len(samples), music, rng) * 0.05 * 10 ** (-decibels / 20)
    return Session(samples.clip(-1, 1).astype(np.float32), found)


def sessions(split, music: Path | None = None, seed=0, only=None, **options):
    """Yield the corpus, the condition and the Session of each session of a split; see `join`."""
    tunes = sorted(music.iterdir()) if music else []
    for corpus, (folder, counts) in CORPORA[split].items():
        if only not in (None, corpus):
            continue
        speakers = speakers_in(folder)
        for number, condition in enumerate(CONDITIONS):
            if condition == "music" and not tunes:
                continue
            rng = np.random.default_rng([seed, number])
            for count in counts:
                chosen = rng.choice(list(speakers), count, replace=False).tolist()
                own = {name: speakers[name] for name in chosen}
                yield corpus, condition, join(own, condition, rng, tunes, **options)
