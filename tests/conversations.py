"""Conversations joined from single sentences, with the truth about them."""

import numpy as np
import soundfile

from phonokern.formats.audio import read_audio
from phonokern.formats.records import Interval
from phonokern.tasks.demo import CORPUS

RATE = 16000


def sentences(voices, count, split="train", first=0):
    """The demo's files for `count` turns of each of `voices`, who take turns."""
    files = [sorted((CORPUS / split / voice).glob("*.flac"))[first:][:count] for voice in voices]
    return [path for round_ in zip(*files, strict=True) for path in round_]


def join(paths, out, pause=0.8):
    """Write the `paths` as one recording. Returns each speaker's sentences, with their texts."""
    pieces, turns, now, rng = [], {}, 0.0, np.random.default_rng(0)
    for path in paths:
        samples, text = read_audio(path).samples, path.with_suffix(".txt")
        loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 12)[[0, -1]] / RATE
        said = text.read_text("utf-8").strip() if text.exists() else ""
        turns.setdefault(path.parent.name, []).append(Interval(*(now + loud).tolist(), said))
        pieces += [
            samples,
            rng.normal(0, samples[: RATE // 20].std(), round(pause * RATE)),
        ]  # room tone
        now += len(samples) / RATE + pause
    out.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(out, np.concatenate(pieces), RATE)
    return turns


def speaker_at(turns, row):
    """Who is speaking nearest to the middle of `row`."""
    middle = (row.start + row.end) / 2
    return min(turns, key=lambda name: min(max(a - middle, middle - b) for a, b, *_ in turns[name]))
