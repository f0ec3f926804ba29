"""Runs every benchmark in turn, and prints the tables of docs/measurements.md.

    python benchmarks/everything.py [--peers BIN] [--whisper MODEL] [--plots FOLDER]

BIN is the bin folder of a conda environment with the Montreal Forced Aligner, which brings Kaldi.
Without it those two are left out. MODEL is faster-whisper's name or folder for Whisper base.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import SHARED, WALL, time_call


def plan(options, model):
    """Each script with its arguments. The first ones also compile what the others need."""
    plots = options.plots or model.parent
    yield ["commands"]
    yield ["align_accuracy", "--plot", plots / "corrections.png"]
    yield from ([f"align_{name}"] for name in ("speed", "long", "untidy", "checking"))
    yield from ([name] for name in ("english_words", "measure", "segments", "sme"))
    yield from ([name] for name in ("speakers", "strangers"))
    yield from (["diarization", part] for part in ("turns", "hours"))
    yield from ([name] for name in ("first_run", "encoder", "mfcc", "readers"))
    yield ["scaling", "--keep", model]
    yield ["large_inputs", model]
    yield ["diarization", "words", model, "--lm", SHARED / "data/librispeech/trigram.arpa.gz"]
    kaldi = ["--kaldi", options.peers] if options.peers else []
    yield ["recognition", *kaldi, "--whisper", options.whisper, "--plot", plots / "minutes.png"]
    yield from ([name] for name in ("svm", "svm_wide"))
    if options.peers:
        yield ["align_mfa", "--mfa", options.peers / "mfa"]


def main():
    parser = argparse.ArgumentParser(description="Measure every figure.")
    parser.add_argument("--peers", type=Path, help="the folder of MFA's and Kaldi's programs")
    parser.add_argument("--whisper", default="base", help="faster-whisper's model")
    parser.add_argument("--plots", type=Path, help="where to keep the plots, such as docs")
    options, failed = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name, *arguments in plan(options, Path(folder, "model")):
            print(f"\n## {name}.py", flush=True)
            command = [sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]
            seconds, result = time_call(subprocess.run, command, clock=WALL)
            print(f"\n{name}.py took {seconds:.0f} s", file=sys.stderr)
            if result.returncode:
                failed.append(f"{name}.py")
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
