"""Word error, time and memory of the recognisers, beside Kaldi's speaker-adapted recipe.

    python benchmarks/recognition.py [an4] [librispeech] [timit] [--acoustic NAME]... [--kaldi BIN]

BIN holds Kaldi's programs; see ../shared/PEERS.md. Every system gets two jobs. Our times include
decoding the audio, training the aligner and classifier, and building the graph with no cache.
For AN4, `align` is run too, and Praat opens the result.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import PHONOKERN, SHARED, copied, labelled, referee, row, table, time_command

AN4, LIBRI = SHARED / "data/an4/etc", SHARED / "data/librispeech"
CORPORA = {  # the arguments of train, of recognize, and the reference
    "an4": (
        [AN4 / "an4_train.fileids"],
        [AN4 / "an4_test.fileids", "--lm", AN4 / "an4.lm"],
        AN4 / "an4_test.transcription",
    ),
    "librispeech": (
        [LIBRI / "train", "--lexicon", LIBRI / "lexicon.dict"],
        [LIBRI / "test", "--lm", LIBRI / "trigram.arpa.gz"],
        LIBRI / "test",
    ),
}
KALDI_WEIGHT = "15"  # its recipe's default


def ours(command, *arguments, **options):
    return time_command(*PHONOKERN, command, *arguments, "--jobs=2", **options)


def seconds(cost, peer=None):
    ratios = f", {cost['wall'] / peer['wall']:.2f}x" if peer else ""
    return f"{cost['wall']:.0f} ({cost['cpu']:.0f}){ratios}"


def kaldi(name, programs, folder):
    command = [sys.executable, SHARED / "tools/kaldi_peer.py", name, programs, folder / "kaldi"]
    found = json.loads(subprocess.check_output(command))
    costs = [
        {unit: found[task][f"{unit}_s"] for unit in ("wall", "cpu")}
        for task in found
        if task != "word_error_by_lm_weight"
    ]
    row("Kaldi", found["word_error_by_lm_weight"][KALDI_WEIGHT], *map(seconds, costs), "")
    return costs


def words(name, kinds, programs, folder):
    (corpus, *lexicon), (test, *lm), said = CORPORA[name]
    table(name, "Word error, %", "Training, s (CPU s)", "Recognition, s (CPU s)", "Peak GB")
    peer = kaldi(name, programs, folder) if programs else [None, None]
    for kind in kinds:
        model, out = folder / f"{kind}.model", folder / kind
        uncached = os.environ | {"XDG_CACHE_HOME": str(folder / f"{kind}.cache")}
        costs = [
            ours("train", corpus, model, *lexicon, "--acoustic", kind),
            ours("recognize", model, test, out, *lm, env=uncached),
        ]
        errors = referee(SHARED, "words", said, out)["error_rate"]
        peak = max(cost["gigabytes"] for cost in costs)
        row(f"`{kind}`", errors, *map(seconds, costs, peer), f"{peak:.2f}")
        if kind == "network":
            cost = ours("recognize", model, test, out, *lm, "--second-pass")
            errors = referee(SHARED, "words", said, out)["error_rate"]
            row("`network`, `--second-pass`", errors, "", seconds(cost), "")
    if name == "an4" and shutil.which("praat"):
        ours("align", model, test, folder / "aligned")
        grids = sorted((folder / "aligned").rglob("*.TextGrid"))
        script = folder / "open.praat"
        script.write_text("".join(f'Read from file: "{grid}"\nRemove\n' for grid in grids))
        time_command("praat", "--run", script)
        print(f"\nPraat opened the {len(grids)} TextGrids that `align` wrote for the test set.")


def phones(kinds, folder):
    """Four folds of four speakers, each recognised by a model trained on the others' times."""
    corpus = labelled(SHARED, "timit_sample")
    speakers = sorted(corpus.iterdir())
    table("timit_sample", "Phone error, %")
    for kind in kinds:
        for fold in range(4):
            unheard, place = speakers[4 * fold : 4 * fold + 4], folder / f"{kind}{fold}"
            heard = copied([one for one in speakers if one not in unheard], place / "train")
            ours("train", heard, place / "model", "--acoustic", kind)
            ours(
                "recognize",
                place / "model",
                copied(unheard, place / "test"),
                folder / kind,
                "--phones",
            )
        row(f"`{kind}`", referee(SHARED, "phones", corpus, folder / kind)["error_rate"])


def main():
    parser = argparse.ArgumentParser(description="Measure the recognisers.")
    parser.add_argument("corpora", nargs="*", default=[*CORPORA, "timit"])
    parser.add_argument("--acoustic", action="append", help="by default, all four")
    parser.add_argument("--kaldi", type=Path, help="the folder of Kaldi's programs")
    options = parser.parse_args()
    kinds = options.acoustic or ["network", "gmm", "pairwise", "sme"]
    with tempfile.TemporaryDirectory() as name:
        ours("demo", Path(name, "demo"))  # compiles what is needed
        for corpus in options.corpora:
            folder = Path(name, corpus)
            folder.mkdir()
            if corpus == "timit":
                phones(kinds, folder)
            else:
                words(corpus, kinds, options.kaldi, folder)


if __name__ == "__main__":
    main()
