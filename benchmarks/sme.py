"""Word error and time of `--acoustic sme` on AN4, with three choices of centres.

    python benchmarks/sme.py

The systems share one Gaussian system, as `train` would make it for each of them. They then run side
by side, each on one thread, and recognise with AN4's own unigram language model.
"""

import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from shutil import copytree

from common import SHARED, referee, table, time_call

import phonokern
from phonokern.asr.training import Recipe, train_recognizer
from phonokern.core.parallel import workers
from phonokern.formats.checkpoints import Workspace
from phonokern.lexicon.dictionary import prepare_dictionary
from phonokern.lexicon.learning import prepare_for_training
from phonokern.search.hmm import Topology
from phonokern.tasks.model import SpeechModel

AN4, RATE = SHARED / "data/an4/etc", 16000
SEEN, TEST = AN4 / "an4_train.fileids", AN4 / "an4_test.fileids"
SYSTEMS = [{}, {"centres": "none"}, {"preset": "thesis", "rows": 10000}]


def trained(acoustic, options, workspace):
    """A model with a recogniser alone. It resumes after the stages that `workspace` holds."""
    corpus = phonokern.read_corpus(SEEN)
    corpus, words = prepare_for_training(corpus, prepare_dictionary(corpus.lexicon))
    recipe = Recipe(acoustic, options, Topology())
    recognizer, _ = train_recognizer(corpus, words, RATE, recipe, workspace)
    return SpeechModel(RATE, recognizer.phones, words, {"recognizer": recognizer.to_arrays()})


def figures(gaussians, options):
    logging.getLogger("phonokern").setLevel(logging.ERROR)
    test = phonokern.read_corpus(TEST, need="audio")
    with tempfile.TemporaryDirectory() as folder, workers(1):
        workspace, out = Workspace(Path(folder, "model"), None), Path(folder, "out")
        copytree(gaussians, workspace.folder, dirs_exist_ok=True)
        training, model = time_call(trained, "sme", options, workspace)
        recognition, _ = time_call(phonokern.recognize, model, test, out, lm=AN4 / "an4.lm")
        errors = referee(SHARED, "words", TEST.with_suffix(".transcription"), out)["error_rate"]
    name = "".join(["--acoustic sme", *(f" --sme {key}={value}" for key, value in options.items())])
    speed = recognition / sum(one.duration for one in test.recordings)
    return f"`{name}`", f"{errors:.1f}", f"{training:.0f}", f"{speed:.3f}"


def main():
    logging.getLogger("phonokern").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder, "model"), None)
        seconds, _ = time_call(trained, "gmm", {}, workspace)
        (workspace.folder / "acoustic.stage").unlink()
        print(f"The Gaussian system takes {seconds:.0f} CPU s to train.")
        header = (
            "`train` with",
            "Word error, %",
            "Further training, CPU s",
            "Recognition / real time",
        )
        with ProcessPoolExecutor(len(SYSTEMS), get_context("spawn")) as pool:
            table(*header, rows=pool.map(partial(figures, workspace.folder), SYSTEMS))


if __name__ == "__main__":
    main()
