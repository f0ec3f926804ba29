"""Word error, time and memory of `--acoustic sme` on AN4, with three choices of centres.

    python benchmarks/sme.py

Each command runs in a process of its own on one core, with AN4's own unigram language model.
"""

import tempfile
from pathlib import Path

from common import PHONOKERN, SHARED, referee, row, table, time_command

from phonokern import read_corpus

AN4 = SHARED / "data/an4/etc"
SYSTEMS = [
    "--acoustic sme",
    "--acoustic sme --sme centres=none",
    "--acoustic sme --sme preset=thesis --sme rows=10000",
]


def main():
    seen, test = AN4 / "an4_train.fileids", AN4 / "an4_test.fileids"
    duration = sum(one.duration for one in read_corpus(test, need="audio").recordings)
    table("`train` with", "Word error, %", "Training, CPU s", "GB", "Recognition / real time")
    for options in SYSTEMS:
        with tempfile.TemporaryDirectory() as folder:
            model, out = Path(folder, "model"), Path(folder, "out")
            training = time_command(*PHONOKERN, "train", seen, model, *options.split(), "-j1")
            hearing = time_command(
                *PHONOKERN, "recognize", model, test, out, "--lm", AN4 / "an4.lm", "-j1"
            )
            errors = referee(SHARED, "words", test.with_suffix(".transcription"), out)
        cost = f"{training['cpu']:.0f}", f"{training['gigabytes']:.2f}"
        row(
            f"`{options}`", f"{errors['error_rate']:.1f}", *cost, f"{hearing['cpu'] / duration:.3f}"
        )


if __name__ == "__main__":
    main()
