"""Word error, time and memory of `--acoustic sme` on AN4, beside `gmm` and `pairwise`.

    python benchmarks/sme.py

Each command runs in a process of its own on one core, with AN4's own unigram language model.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from phonokern import read_corpus

SHARED = Path(__file__).resolve().parents[2] / "shared"
AN4 = SHARED / "data/an4/etc"
THESIS = "--acoustic sme --sme preset=thesis --sme rows=10000"
SYSTEMS = [
    "--acoustic gmm",
    "--acoustic pairwise",
    "--acoustic sme",
    "--acoustic sme --sme centres=none",
    THESIS,
    f"{THESIS} --sme silence=true --sme frames=adapted",
]


def measured(*arguments):
    """The command's CPU seconds and its peak memory in GB."""
    command = [sys.executable, "-m", "phonokern", *arguments, "--jobs", "1"]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main():
    test = AN4 / "an4_test.fileids"
    duration = sum(one.duration for one in read_corpus(test, need="audio").recordings)
    print("| `train` with | Word error, % | Training, CPU s | GB | Recognition / real time |")
    print("|---|---|---|---|---|")
    for options in SYSTEMS:
        with tempfile.TemporaryDirectory() as folder:
            model, out = Path(folder, "model"), Path(folder, "out")
            seconds, memory = measured("train", AN4 / "an4_train.fileids", model, *options.split())
            hearing = measured("recognize", model, test, out, "--lm", AN4 / "an4.lm")[0]
            said = test.with_suffix(".transcription")
            referee = [sys.executable, SHARED / "tools/referee.py", "words", said, out]
            errors = json.loads(subprocess.check_output(referee))["error_rate"]
        figures = f"{errors:.1f} | {seconds:.0f} | {memory:.2f} | {hearing / duration:.3f}"
        print(f"| `{options}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
