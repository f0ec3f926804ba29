"""What the alignment benchmarks share: their corpora, and the trial of wrong transcripts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from common import labelled, referee

import phonokern

CORPORA = ("timit_sample", "voxangeles")


def untouched(shared: Path, name: str) -> list[Path]:
    """The speakers or languages on which no setting was chosen."""
    folders = sorted(labelled(shared, name).iterdir())
    step = 2 if name == "timit_sample" else 1  # TIMIT's come as a woman and a man per region
    return [folder for place, folder in enumerate(folders) if place // step % 2]


def untimed(shared: Path, name: str, out: Path) -> Path:
    """The referee's input in `out`: audio, and the phones really said, without their times."""
    if not out.exists():
        referee(shared, "untimed", labelled(shared, name), out)
    return out


def flagged_shares(model: object, corpus: object) -> list[str]:
    """Of recordings given another's transcript at random, and of those with their own.

    A transcript that is too long for the audio is refused, which counts as flagged.
    """
    order = np.random.default_rng(0).permutation(len(corpus.recordings))
    mixed = [corpus.recordings[place] for place in order]
    wrong = tuple(
        replace(own, utterances=(replace(own.utterances[0], text=other.utterances[0].text),))
        for own, other in zip(mixed, mixed[1:] + mixed[:1], strict=True)
        if own.utterances[0].text != other.utterances[0].text
    )
    shares = []
    for recordings in (wrong, corpus.recordings):
        results = phonokern.align(model, replace(corpus, recordings=recordings))
        passed = len(results.annotations.keys() - results.flagged)
        shares.append(f"{1 - passed / len(recordings):.1%}")
    return shares


def development(shared: Path, name: str) -> set[Path]:
    """The audio on which settings were chosen: a quarter of the speakers, languages or files."""
    root = labelled(shared, name)
    audio = sorted(path for path in root.glob("*/*") if path.suffix in (".wav", ".flac"))
    folders = sorted(root.iterdir())
    if name == "griko":
        return set(audio[::4])
    chosen = [folders[n] for n in (0, 5, 8, 13)] if name == "timit_sample" else folders[::4]
    return {path for path in audio if path.parent in chosen}
