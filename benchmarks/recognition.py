"""Word error, time and memory of the recognisers, beside Kaldi's speaker-adapted recipe.

    python benchmarks/recognition.py [mboshi] [an4] [librispeech] [timit] [--acoustic NAME]...
        [--kaldi BIN] [--whisper MODEL] [--plot PNG]

The peers run on LibriSpeech. BIN holds Kaldi's programs; see ../shared/PEERS.md. Every system gets
two jobs. Our times include decoding the audio, training the aligner and classifier, and building
the graph with no cache. MODEL is faster-whisper's name or folder for Whisper base, which is timed
in int8. The models other than `kernel` are trained with `--encoder none`. For AN4, `align` is run
too, and Praat opens the result.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

from common import (
    PHONOKERN,
    SHARED,
    WALL,
    copied,
    labelled,
    referee,
    row,
    table,
    time_call,
    time_command,
)
from huggingface_hub.constants import HF_HOME
from rapidfuzz.distance import Levenshtein

import phonokern
from phonokern.formats.audio import read_audio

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
MBOSHI = SHARED / "data/mboshi"
# The acoustic models that each corpus compares, unless --acoustic names others.
KINDS = {
    "mboshi": ["kernel"],
    "an4": ["kernel", "network", "gmm", "pairwise", "sme"],
    "librispeech": ["kernel"],
    "timit": ["kernel", "network"],
}
SURE = "Words above 0.9: right, % (of all)"
KALDI_WEIGHT = "15"  # its recipe's default


def ours(command, *arguments, **options):
    return time_command(*PHONOKERN, command, *arguments, "--jobs=2", **options)


def model_options(kind):
    return "--acoustic", kind, *(() if kind == "kernel" else ("--encoder", "none"))


def sure_words(result, corpus):
    """For each recognised word, whether its confidence is above 0.9 and whether it is right."""

    def plain(text):
        return "".join(c if c.isalnum() or c == "'" or c > "\u02ff" else " " for c in text.lower())

    found = []
    for recording in phonokern.read_corpus(corpus).recordings:
        said = plain(recording.utterances[0].text or "").split()
        heard = result.annotations[recording.name].tiers[0].intervals
        edits = Levenshtein.editops(said, [word.label for word in heard])
        wrong = {edit.dest_pos for edit in edits if edit.tag != "delete"}
        found += [(word.confidence > 0.9, n not in wrong) for n, word in enumerate(heard)]
    return found


def share_right(words):
    sure = [right for is_sure, right in words if is_sure]
    return f"{100 * sum(sure) / max(len(sure), 1):.1f} ({len(sure)} of {len(words)})"


def faster_whisper(whisper, test):
    """Greedy decoding of English with no timestamps, its quickest setting, on two workers."""
    from concurrent.futures import ThreadPoolExecutor

    from faster_whisper import WhisperModel

    def run():
        model = WhisperModel(whisper, "cpu", compute_type="int8", cpu_threads=1, num_workers=2)
        options = {"language": "en", "beam_size": 1, "temperature": 0, "without_timestamps": True}

        def transcribe(recording):  # its own reader fails with PyAV 19; the corpus is at 16 kHz
            return list(model.transcribe(read_audio(recording.path).samples, **options)[0])

        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(transcribe, phonokern.read_corpus(test).recordings))

    row("faster-whisper base, int8", "", "", f"{time_call(run, clock=WALL)[0]:.0f}", "", "")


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
    row("Kaldi", found["word_error_by_lm_weight"][KALDI_WEIGHT], *map(seconds, costs), "", "")
    return costs


def words(name, kinds, programs, whisper, folder):
    (corpus, *lexicon), (test, *lm), said = CORPORA[name]
    table(name, "Word error, %", "Training, s (CPU s)", "Recognition, s (CPU s)", "Peak GB", SURE)
    if whisper:
        faster_whisper(whisper, test)
    peer = kaldi(name, programs, folder) if programs else [None, None]
    for kind in kinds:
        model, out = folder / f"{kind}.model", folder / kind
        # An empty cache, so that the decoding graph is built. The encoder is not fetched again.
        uncached = os.environ | {
            "XDG_CACHE_HOME": str(folder / f"{kind}.cache"),
            "HF_HOME": HF_HOME,
        }
        costs = [
            ours("train", corpus, model, *lexicon, *model_options(kind)),
            ours("recognize", model, test, out, *lm, env=uncached),
        ]
        errors = referee(SHARED, "words", said, out)["error_rate"]
        peak = max(cost["gigabytes"] for cost in costs)
        sure = share_right(sure_words(phonokern.recognize(model, test, lm=lm[1]), test))
        row(f"`{kind}`", errors, *map(seconds, costs, peer), f"{peak:.2f}", sure)
        if kind == "network":
            cost = ours("recognize", model, test, out, *lm, "--second-pass")
            errors = referee(SHARED, "words", said, out)["error_rate"]
            row("`network`, `--second-pass`", errors, "", seconds(cost), "", "")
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
    table("timit_sample", "Phone error, %", SURE)
    for kind in kinds:
        judged = []
        for fold in range(4):
            unheard, place = speakers[4 * fold : 4 * fold + 4], folder / f"{kind}{fold}"
            heard = copied([one for one in speakers if one not in unheard], place / "train")
            ours("train", heard, place / "model", "--only=recognizer", *model_options(kind))
            ours(
                "recognize",
                place / "model",
                copied(unheard, place / "test"),
                folder / kind,
                "--phones",
            )
            judged += sure_words(
                phonokern.recognize(place / "model", place / "test"), place / "test"
            )
        errors = referee(SHARED, "phones", corpus, folder / kind)["error_rate"]
        row(f"`{kind}`", errors, share_right(judged))


def letters(kinds, folder, plot):
    """Mboshi from its spelling alone, after more and more of its training speech."""
    small, large = (phonokern.read_corpus(MBOSHI / name) for name in ("train_10min", "train_1h"))
    parts = [(small, 4), (small, 2), (small, 1), (large, 3), (large, 1)]
    table("mboshi", "Minutes", "Letter error, %", "With spaces", "Training, CPU s", SURE)
    curves = {}
    for kind, (whole, every) in product(kinds, parts if plot else parts[2::2]):
        corpus, out = (
            replace(whole, recordings=whole.recordings[::every]),
            folder / f"{kind}{len(whole.recordings) // every}",
        )
        options = {
            "only": "recognizer",
            "acoustic": kind,
            "encoder": None if kind == "kernel" else "none",
        }
        cost, training = time_call(phonokern.train, corpus, **options)
        result = phonokern.recognize(training.model, MBOSHI / "test", out)
        found = referee(SHARED, "letters", MBOSHI / "test", out)
        minutes = sum(recording.duration for recording in corpus.recordings) / 60
        curves.setdefault(kind, []).append((minutes, found["error_rate"]))
        sure = share_right(sure_words(result, MBOSHI / "test"))
        row(
            f"`{kind}`",
            f"{minutes:.1f}",
            found["error_rate"],
            found["with_spaces"],
            f"{cost:.0f}",
            sure,
        )
    if plot:
        draw(curves, plot)


def draw(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((5.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for kind, points in curves.items():
        axes.plot(*zip(*points, strict=True), marker="o", label=kind)
        for minutes, error in points:
            axes.annotate(
                f"{error:.0f}", (minutes, error), xytext=(3, 5), textcoords="offset points"
            )
    axes.set(xscale="log", xlabel="Minutes of transcribed Mboshi", ylabel="Letters wrong, %")
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    axes.set_xticks([2.5, 5, 10, 20, 60], ["2.5", "5", "10", "20", "60"])
    axes.minorticks_off()
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description="Measure the recognisers.")
    parser.add_argument("corpora", nargs="*", default=list(KINDS))
    parser.add_argument("--acoustic", action="append", help="an acoustic model to try")
    parser.add_argument("--kaldi", type=Path, help="the folder of Kaldi's programs")
    parser.add_argument("--whisper", metavar="MODEL", help="time this faster-whisper model too")
    parser.add_argument("--plot", type=Path, help="draw Mboshi's error against minutes here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for corpus in options.corpora:
            folder, kinds = Path(name, corpus), options.acoustic or KINDS[corpus]
            folder.mkdir()
            if corpus == "timit":
                phones(kinds, folder)
            elif corpus == "mboshi":
                letters(kinds, folder, options.plot)
            elif corpus == "an4":
                words(corpus, kinds, None, None, folder)
            else:
                words(corpus, kinds, options.kaldi, options.whisper, folder)


if __name__ == "__main__":
    main()
