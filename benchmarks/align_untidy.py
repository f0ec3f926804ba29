"""Untidy audio: long pauses, opening music, tightly cut words, and field speech with no times.

    python benchmarks/align_untidy.py [--development]

`--development` uses only the part of each corpus on which settings may be chosen.
"""

import argparse
import logging
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile
from align_common import development
from common import SHARED, labelled, row, table

import phonokern
from phonokern.corpus.words import is_silence

RATE = 16000
SENTENCES = 4  # in each file with pauses
MISPLACED = 1.0  # seconds


def recordings(shared, name, only_development):
    found = phonokern.read_corpus(labelled(shared, name)).recordings
    chosen = development(shared, name)
    return [one for one in found if one.path in chosen or not only_development]


def spoken(intervals):
    return [one for one in intervals if not is_silence(one.label)]


def music(seconds, rng):
    """Chords of a sawtooth with vibrato, and a drum."""
    times = np.arange(RATE // 2) / RATE
    wobbling, bars = times + 2e-4 * np.sin(2 * np.pi * 6 * times), []
    for root in 110 * 2 ** (rng.integers(12, size=2 * seconds) / 12):
        chord = sum(root * ratio * wobbling % 1 - 0.5 for ratio in (1, 1.26, 1.5, 2))
        bars.append(chord + rng.normal(size=len(times)) * np.exp(-40 * times))
    return 0.02 * np.concatenate(bars)


def join(parts, path):
    """Write recordings and arrays as one file with one transcript; return its words' times."""
    times, words = [], []
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for part in parts:
            if not isinstance(part, np.ndarray):
                own, offset = spoken(part.utterances[0].words), file.frames / RATE
                times += [(word.start + offset, word.end + offset) for word in own]
                words += [word.label for word in own]
                part = phonokern.read_audio(part.path).samples
            file.write(part)
    path.with_suffix(".txt").write_text(" ".join(words), encoding="utf-8")
    return np.array(times)


def errors(annotation, expected):
    return np.abs([word[:2] for word in annotation.tier("words").intervals] - expected)


def interruptions(model, timit, work):
    rng = np.random.default_rng(0)

    def room(seconds):
        return rng.normal(0, 2e-4, seconds * RATE)

    cases = {
        "Pauses of 10 s, with room noise": lambda: ([], room(10)),
        "Pauses of 40 s, with room noise": lambda: ([], room(40)),
        "Pauses of 10 s, digitally silent": lambda: ([], np.zeros(10 * RATE)),
        "Pauses of 10 s, with loud noise": lambda: ([], 30 * room(10)),
        "45 s of silence first": lambda: ([room(45)], room(0)),
        "10 s of music first": lambda: ([music(10, rng)], room(0)),
        "40 s of music first": lambda: ([music(40, rng)], room(0)),
    }
    speakers = [list(own) for _, own in groupby(timit, lambda one: one.path.parent)]
    for number, (title, make) in enumerate(cases.items()):
        expected, folder = {}, work / str(number)
        for name, own in enumerate(speakers):
            opening, pause = make()
            parts = [part for one in own[-SENTENCES:] for part in (pause, one)]
            expected[str(name)] = join([*opening, *parts[1:]], folder / f"{name}.wav")
        results = phonokern.align(model, folder)
        found = [errors(results.annotations[name], times) for name, times in expected.items()]
        misplaced = sum(own.max() > MISPLACED for own in found)
        share = np.mean(np.concatenate(found) <= 0.05)
        row(title, len(found), misplaced, len(results.flagged), f"{share:.1%}")


def tight_words(model, timit, work):
    """Each word of a quarter second or more, cut out at its edges."""
    work.mkdir()
    for number, one in enumerate(timit[::2]):
        samples = phonokern.read_audio(one.path).samples
        for place, word in enumerate(one.utterances[0].words):
            if word.end - word.start >= 0.25:
                path = work / f"{number}-{place}.wav"
                soundfile.write(path, samples[int(word.start * RATE) : int(word.end * RATE)], RATE)
                path.with_suffix(".txt").write_text(word.label)
    results = phonokern.align(model, work)
    return len(results.annotations), len(results.flagged)


def field_speech(griko, work):
    """Four minutes under one transcript, beside the same utterances as separate files."""
    own = griko[: np.searchsorted(np.cumsum([one.duration for one in griko]), 240)]
    cases = {
        "Joined": {"all": join(own, work / "Joined" / "all.wav")},
        "Separate": {str(n): join([r], work / "Separate" / f"{n}.wav") for n, r in enumerate(own)},
    }
    for title, expected in cases.items():
        shares = []
        for model in "any", phonokern.train(work / title, only="aligner").model:
            results = phonokern.align(model, work / title).annotations
            found = np.concatenate([errors(results[name], expected[name]) for name in expected])
            shares.append(f"{np.mean(found <= 0.1):.1%}")
        row(title, *shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    logging.getLogger("phonokern").setLevel(logging.ERROR)
    timit = recordings(options.shared, "timit_sample", options.development)
    griko = recordings(options.shared, "griko", options.development)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        table("TIMIT, `english`", "Files", "With a misplaced word", "Flagged", "Within 50 ms")
        interruptions("english", timit, work)
        table("Tightly cut words", "Flagged", rows=[tight_words("english", timit, work / "tight")])
        table("Griko, word edges within 100 ms", "`any`", "After `train`")
        field_speech(griko, work)


if __name__ == "__main__":
    main()
