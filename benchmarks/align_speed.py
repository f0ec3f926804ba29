"""The time that `align english` takes, beside PocketSphinx on all cores.

    pip install pocketsphinx
    python benchmarks/align_speed.py [--minutes 60] [--only files,long,wrong,cold]

The speech is the TIMIT sample, copied until it lasts long enough: as separate sentences, as one
recording with one transcript, and as that recording with its words in reverse order.
"""

import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import soundfile
from common import PHONOKERN, SHARED, WALL, labelled, referee, row, table, time_call, time_command

RATE = 16000


def write_corpora(sentences, minutes, work):
    """The sentences in a folder for each core, and joined."""
    words = []
    with soundfile.SoundFile(work / "long.wav", "w", RATE, 1, "PCM_16") as joined:
        for number, path in enumerate(cycle(sentences)):
            if joined.frames >= 60 * minutes * RATE:
                break
            copy = work / "files" / str(number % os.cpu_count()) / f"{number}.wav"
            copy.parent.mkdir(parents=True, exist_ok=True)
            for suffix in (".wav", ".txt"):
                shutil.copyfile(path.with_suffix(suffix), copy.with_suffix(suffix))
            joined.write(soundfile.read(path, dtype="int16")[0])
            words += path.with_suffix(".txt").read_text().split()
    (work / "long.txt").write_text(" ".join(words))
    (work / "wrong.txt").write_text(" ".join(reversed(words)))
    shutil.copyfile(work / "long.wav", work / "wrong.wav")


def ours(title, corpus, out):
    cost = time_command(*PHONOKERN, "align", "english", corpus, out)
    row(title, *(f"{cost[name]:.2f}" for name in ("wall", "cpu", "gigabytes")))


def sphinx(title, shared, folders, work):
    def run(folder):
        peer = shared / "tools" / "sphinx_peer.py"
        return time_command(sys.executable, peer, folder, work / "sphinx" / folder.name)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        wall, costs = time_call(lambda: list(pool.map(run, folders)), clock=WALL)
    sums = (sum(cost[name] for cost in costs) for name in ("cpu", "gigabytes"))
    row(title, *(f"{value:.2f}" for value in (wall, *sums)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--only", default="files,long,wrong,cold")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, cases = Path(scratch), options.only.split(",")
        referee(options.shared, "spelled", labelled(options.shared, "timit_sample"), work / "in")
        sentences = sorted(work.glob("in/*/*.wav"))
        write_corpora(sentences, options.minutes, work)
        one = min(sentences, key=lambda path: abs(soundfile.info(path).duration - 6))
        time_command(*PHONOKERN, "align", "english", one, work / "warm")
        table("Work", "Wall s", "CPU s", "Peak GB")
        if "cold" in cases:
            ours(f"One file of {soundfile.info(one).duration:.1f} s", one, work / "cold")
            (work / "one").mkdir()
            for path in (one, one.with_suffix(".txt")):
                shutil.copyfile(path, work / "one" / path.name)
            sphinx("PocketSphinx, that file", options.shared, [work / "one"], work)
        if "files" in cases:
            ours("Sentences", work / "files", work / "out")
            sphinx("PocketSphinx, sentences", options.shared, list(work.glob("files/*")), work)
        for case, title in {"long": "One recording", "wrong": "A wrong transcript"}.items():
            if case in cases:
                ours(title, work / f"{case}.wav", work / case)


if __name__ == "__main__":
    main()
