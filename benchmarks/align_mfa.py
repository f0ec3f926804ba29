"""Train and align beside the Montreal Forced Aligner, on two cores each and the same input.

MFA takes minutes. With --work, its results there are used again.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

from align_common import untimed
from common import PHONOKERN, SHARED, labelled, referee, row, table, time_command


def run_mfa(program: Path, source: Path, work: Path) -> dict[str, dict[str, float]]:
    record = work / "times.json"
    if not record.exists():
        work.mkdir(exist_ok=True)
        search = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"PATH": search, "MFA_ROOT_DIR": str(work / "root")}
        inputs = source / "corpus", source / "lexicon.dict", work / "model.zip"
        training = time_command(program, "train", *inputs, "-j", 2, "--clean", env=env)
        aligning = time_command(
            program, "align", *inputs, work / "aligned", "-j", 2, "--clean", env=env
        )
        record.write_text(json.dumps({"train": training, "align": aligning}))
    return json.loads(record.read_text())


def run_ours(source: Path, work: Path) -> dict[str, dict[str, float]]:
    shutil.rmtree(work, ignore_errors=True)
    corpus, lexicon, model = source / "corpus", source / "lexicon.dict", work / "model"
    return {
        "train": time_command(
            *PHONOKERN, "train", corpus, model, "--lexicon", lexicon, "--only=aligner", "-j", 2
        ),
        "align": time_command(*PHONOKERN, "align", model, corpus, work / "aligned", "-j", 2),
    }


def compare(shared: Path, names: list[str], program: Path, work: Path) -> None:
    heads = "Within 10 ms", "20 ms", "50 ms", "Failed", "Train, wall s", "CPU s"
    table("Corpus", "System", *heads, "Align, wall s", "CPU s")
    for name in names:
        source = untimed(shared, name, work / name)
        folders = {"MFA": source / "mfa", "phonokern": source / "phonokern"}
        times = run_mfa(program, source, folders["MFA"]), run_ours(source, folders["phonokern"])
        seconds = [[one[step][clock] for step in one for clock in ("wall", "cpu")] for one in times]
        for (system, folder), own in zip(folders.items(), seconds, strict=True):
            found = referee(shared, "boundaries", labelled(shared, name), folder / "aligned")
            shares = (f"{found[f'within_{limit}ms']:.1f}%" for limit in (10, 20, 50))
            row(name, system, *shares, found["failed_recordings"], *(f"{s:.1f}" for s in own))
        ratios = (f"{theirs / ours:.1f}x" for theirs, ours in zip(*seconds, strict=True))
        row(name, "MFA's time over ours", *[""] * 4, *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["voxangeles"], help="or timit_sample")
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--mfa", type=Path, default=shutil.which("mfa"), help="the mfa program")
    parser.add_argument("--work", type=Path, help="a folder in which to keep the runs")
    options = parser.parse_args()
    if options.mfa is None:
        parser.error("install montreal-forced-aligner from conda-forge, and give --mfa")
    with tempfile.TemporaryDirectory() as scratch:
        compare(
            options.shared,
            options.corpora,
            options.mfa.absolute(),
            (options.work or Path(scratch)).absolute(),
        )


if __name__ == "__main__":
    main()
