"""Runs every benchmark in turn, and prints the tables of the docs. It takes about two hours.

    python benchmarks/everything.py [--peers BIN]

BIN is the bin folder of a conda environment with the Montreal Forced Aligner, which brings Kaldi.
Without it those two are left out, as is any Python peer that is not installed.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import PHONOKERN, SHARED, time_command

LIBRI = SHARED / "data/librispeech"


def plan(peers, model):
    yield ["recognition", *(["--kaldi", peers] if peers else [])]
    for name in ("accuracy", "long", "untidy", "speed", "checking"):
        yield [f"align_{name}"]
    if peers:
        yield ["align_mfa", "--mfa", peers / "mfa"]
    yield from ([name] for name in ("svm", "svm_wide", "segments", "sme", "speakers"))
    yield from ([name] for name in ("encoder", "mfcc", "readers", "commands", "scaling"))
    yield ["first_run"]
    yield ["english_words"]
    time_command(*PHONOKERN, "train", LIBRI / "train", model, "--lexicon", LIBRI / "lexicon.dict")
    yield ["large_inputs", model]
    yield ["strangers"]
    yield from (["diarization", part] for part in ("turns", "hours"))
    yield ["diarization", "words", model, "--lm", LIBRI / "trigram.arpa.gz"]


def main():
    parser = argparse.ArgumentParser(description="Measure every figure.")
    parser.add_argument("--peers", type=Path, help="the folder of MFA's and Kaldi's programs")
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        for name, *arguments in plan(parser.parse_args().peers, Path(folder, "model")):
            print(f"\n## {name}.py", flush=True)
            script = Path(__file__).with_name(f"{name}.py")
            if subprocess.run([sys.executable, script, *arguments]).returncode:
                failed.append(script.name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
