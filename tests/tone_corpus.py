"""A tiny corpus in TIMIT's layout, whose phones are pairs of tones in noise."""

import numpy as np
import soundfile

RATE = 16000
TONES = {
    "aa": (700, 1200),
    "ae": (650, 1800),
    "ix": (450, 1900),
    "iy": (300, 2400),
    "s": (5000, 6500),
}


def write_tone_corpus(folder, speakers=4, sentences=3, phones=16, seed=0):
    rng = np.random.default_rng(seed)
    for speaker in range(speakers):
        (folder / f"speaker{speaker}").mkdir(parents=True)
        scale = rng.uniform(0.97, 1.03)
        for sentence in range(sentences):
            labels = ["h#", *rng.permutation(np.resize(list(TONES), phones)), "h#"]
            lengths = rng.integers(1100, 2200, len(labels))
            pieces = [
                rng.normal(0, 0.003, length)
                + sum(
                    0.2 * np.sin(2 * np.pi * scale * hz * np.arange(length) / RATE)
                    for hz in TONES.get(label, ())
                )
                for label, length in zip(labels, lengths, strict=True)
            ]
            stem = folder / f"speaker{speaker}" / f"sx{sentence}"
            soundfile.write(stem.with_suffix(".wav"), np.concatenate(pieces), RATE)
            rows = zip(lengths.cumsum() - lengths, lengths.cumsum(), labels, strict=True)
            stem.with_suffix(".phn").write_text(
                "".join(f"{a} {b} {label}\n" for a, b, label in rows)
            )
    return folder
