"""Builds small corpora for tests."""

import numpy as np
import soundfile

from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.textgrid import dump_textgrid


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def put_audio(path, seconds=1.0, rate=16000, level=0.3):
    path.parent.mkdir(parents=True, exist_ok=True)
    wave = level * np.sin(2 * np.pi * 220 * np.arange(round(seconds * rate)) / rate)
    soundfile.write(path, np.clip(wave, -1, 1), rate)
    return path


def annotation(tiers, end=1.0):
    """From {tier name: [(start, end, label), ...]}."""
    made = (
        Tier(
            name,
            tuple(Interval(*row) for row in rows if row[2]),
            blanks=tuple(Interval(*row) for row in rows if not row[2]),
        )
        for name, rows in tiers.items()
    )
    return Annotation(tuple(made), end)


def put_grid(path, tiers, end=1.0):
    return put(path, dump_textgrid(annotation(tiers, end), path.stem))


def rows(intervals):
    return [(round(row.start, 6), round(row.end, 6), row.label) for row in intervals]
