"""Word error, time and memory of `--acoustic sme` on AN4, with three choices of centres.

    python benchmarks/sme.py

Each command runs in a process of its own on one core, two at a time. Only the recogniser is
trained, and it is given AN4's own unigram language model.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import PHONOKERN, SHARED, referee, table, time_command

from phonokern import read_corpus

AN4 = SHARED / "data/an4/etc"
SYSTEMS = [
    "--acoustic sme",
    "--acoustic sme --sme centres=none",
    "--acoustic sme --sme preset=thesis --sme rows=10000",
]
SEEN, TEST = AN4 / "an4_train.fileids", AN4 / "an4_test.fileids"


def figures(options):
    duration = sum(one.duration for one in read_corpus(TEST, need="audio").recordings)
    with tempfile.TemporaryDirectory() as folder:
        model, out = Path(folder, "model"), Path(folder, "out")
        choices = f"{options} --only recognizer --encoder none -j1".split()
        training = time_command(*PHONOKERN, "train", SEEN, model, *choices)
        recognition = time_command(
            *PHONOKERN, "recognize", model, TEST, out, "--lm", AN4 / "an4.lm", "-j1"
        )
        errors = referee(SHARED, "words", TEST.with_suffix(".transcription"), out)
    cost = f"{training['cpu']:.0f}", f"{training['gigabytes']:.2f}"
    speed = f"{recognition['cpu'] / duration:.3f}"
    return f"`{options}`", f"{errors['error_rate']:.1f}", *cost, speed


def main():
    header = "`train` with", "Word error, %", "Training, CPU s", "GB", "Recognition / real time"
    with ThreadPoolExecutor(2) as pool:
        table(*header, rows=pool.map(figures, SYSTEMS))


if __name__ == "__main__":
    main()
