"""Boundary accuracy with and without corrections, and how well the confidences point at errors.

    pip install pocketsphinx
    python benchmarks/align_accuracy.py [--only words|phones] [--plot FILE]

`words` is the ordinary case: the starter, and `train` on audio and transcripts with no times.
`phones` gives the aligner the phones that were really said, which a user seldom has. There, only
the aligner's stage of `train` is repeated for each row: no other stage affects `align`.
"""

import argparse
import csv
import logging
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from align_common import CORPORA, development, flagged_shares, untouched
from common import SHARED, copied, labelled, referee, row, table, time_command

import phonokern
from phonokern.alignment.corpus_training import train_aligner
from phonokern.alignment.starter import starter_encoder
from phonokern.corpus.words import is_silence
from phonokern.lexicon.learning import prepare_for_training
from phonokern.tasks.model import prepare_dictionary, starter_model

MINUTES = (0.25, 0.5, 1, 2, 4)
FOLDS = 4


def only(corpus, keep):
    return replace(corpus, recordings=tuple(filter(keep, corpus.recordings)))


def folder_of(recording):
    return recording.path.parent.name


class Trial:
    """One corpus, as it is labelled and as the referee gives it without times."""

    def __init__(self, shared, name, work, blank):
        self.shared, self.name, self.work, self.blank = shared, name, work, blank
        referee(shared, "untimed", labelled(shared, name), work / "in")
        self.timed = phonokern.read_corpus(labelled(shared, name), need="text")
        self.untimed = phonokern.read_corpus(work / "in" / "corpus", need="text")
        self.lexicon = prepare_dictionary(work / "in" / "lexicon.dict")
        self.half = copied(untouched(shared, name), work / "half")
        folders = sorted(set(map(folder_of, self.timed.recordings)))
        self.folds = [set(fold) for fold in np.array_split(folders, FOLDS)]

    def trained(self, corpus, lexicon):
        aligner, _ = train_aligner(
            *prepare_for_training(corpus, lexicon), 16000, encoder=starter_encoder()
        )
        return replace(self.blank, parts={"aligner": aligner.to_arrays()}, lexicon=self.lexicon)

    def from_transcripts(self, out):
        model = self.trained(self.untimed, self.lexicon)
        phonokern.align(model, self.untimed, self.work / out)
        return model

    def by_folds(self, out, model_from):
        """Each fold is aligned by what `model_from` makes of the other folds' times."""
        for fold in self.folds:
            model = model_from(only(self.timed, lambda r, fold=fold: folder_of(r) not in fold))
            unseen = only(self.untimed, lambda r, fold=fold: folder_of(r) in fold)
            phonokern.align(model, unseen, self.work / out, lexicon=self.lexicon)

    def scores(self, out, reference=None):
        reference = reference or labelled(self.shared, self.name)
        return referee(self.shared, "boundaries", reference, self.work / out)

    def report(self, title, out):
        whole, half = self.scores(out), self.scores(out, self.half)
        shares = [whole[f"within_{limit}ms"] for limit in (10, 20, 50)] + [half["within_20ms"]]
        cells = *(f"{share:.1f}%" for share in shares), whole["failed_recordings"]
        row(self.name, title, *cells, f"{self.caught(out):.0%}")

    def caught(self, out):
        """The share of errors over 50 ms that lie in the least confident tenth of boundaries."""
        found = []
        for recording in only(self.timed, lambda r: r.path.stem not in ("sa1", "sa2")).recordings:
            path = self.work / out / f"{recording.name}.confidence.csv"
            rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
            sure = {r["start"]: float(r["confidence"]) for r in rows if r["kind"] == "boundary"}
            truth = [p for p in recording.utterances[0].phones if not is_silence(p.label)]
            starts = {phone.start for phone in truth}
            for phone, ours in zip(truth, (r for r in rows if r["kind"] == "phone"), strict=True):
                edges = [(phone.start, ours["start"]), (phone.end, ours["end"])]
                for time, guess in edges[: 1 if phone.end in starts else 2]:
                    found.append((sure[guess], abs(float(guess) - time) > 0.05))
        wrong = np.array([gross for _, gross in sorted(found, key=lambda pair: pair[0])])
        return wrong[: len(wrong) // 10].sum() / wrong.sum()

    def curve(self, model):
        """Within 20 ms, when `train --from` is given so many minutes of the other folds' times."""
        shares = [self.scores("untimed")["within_20ms"]]
        for minutes in MINUTES:

            def corrected(corpus, minutes=minutes):
                order = np.random.default_rng(0).permutation(len(corpus.recordings))
                ends = np.cumsum([corpus.recordings[place].duration for place in order])
                chosen = tuple(corpus.recordings[n] for n in order[ends <= 60 * minutes])
                return phonokern.train(replace(corpus, recordings=chosen), start_from=model).model

            self.by_folds(f"curve{minutes}", corrected)
            shares.append(self.scores(f"curve{minutes}")["within_20ms"])
        return shares


def plot(curves, path):
    from matplotlib.figure import Figure

    axes = Figure((6.4, 3.6), layout="constrained").subplots()
    for name, shares in curves.items():
        axes.plot((0, *MINUTES), shares, marker="o", label=name)
    axes.set(xlabel="Minutes of corrected recordings", ylabel="Boundaries within 20 ms (%)")
    axes.grid(alpha=0.3)
    axes.legend()
    axes.figure.savefig(path, dpi=110)


def starter_and_trained(shared, work):
    """Align each corpus by the starter, with and without the encoder, and after training."""
    cases = {
        "timit_sample": ("english", "spelled", "wordtimes"),
        "griko": ("any", "spelled", "wordtimes"),
        "voxangeles": ("any", "untimed", "boundaries"),
    }
    table("Corpus", "System", "20 ms", "50 ms", "100 ms", "Mean ms", "Unseen part", "Flagged")
    for name, (starter, given, rule) in cases.items():
        corpus, reference, lexicon = work / name / given, labelled(shared, name), None
        referee(shared, given, reference, corpus)
        if given == "untimed":
            corpus, lexicon = corpus / "corpus", corpus / "lexicon.dict"
        unseen = copied(sorted(reference.iterdir()), work / name / "unseen")
        for audio in development(shared, name):
            for path in (unseen / audio.parent.name).glob(f"{audio.stem}.*"):
                path.unlink()

        def report(system, out, flagged="", name=name, rule=rule, unseen=unseen):
            whole, part = (referee(shared, rule, r, out) for r in (labelled(shared, name), unseen))
            shares = (f"{whole[f'within_{limit}ms']:.1f}%" for limit in (20, 50, 100))
            main = part["within_50ms" if name == "griko" else "within_20ms"]
            row(name, system, *shares, f"{whole['mean_ms']:.1f}", f"{main:.1f}%", flagged)

        start = starter if starter == "english" else None
        models = {
            f"`{starter}`": starter,
            "Without the encoder": starter_model(starter, None),
            "After `train`": phonokern.train(
                corpus, lexicon=lexicon, only="aligner", start_from=start
            ).model,
        }
        for number, (system, model) in enumerate(models.items()):
            out = work / name / str(number)
            report(system, out, len(phonokern.align(model, corpus, out, lexicon=lexicon).flagged))
        if name == "timit_sample" and find_spec("pocketsphinx"):
            time_command(sys.executable, shared / "tools/sphinx_peer.py", corpus, work / "sphinx")
            report("PocketSphinx", work / "sphinx")


def phone_boundaries(shared, work, picture):
    """Train and align with the phones that were really said as the transcripts."""
    blank = replace(starter_model("any", None), is_starter=False)
    trials = [Trial(shared, name, work / name, blank) for name in CORPORA]
    heads = "Within 10 ms", "20 ms", "50 ms", "20 ms, untouched half", "Failed"
    table("Corpus", "Trained on", *heads, "Gross errors in the least confident tenth")
    models = []
    for trial in trials:
        models.append(trial.from_transcripts("untimed"))
        trial.report("its phone strings", "untimed")
        trial.by_folds("folds", lambda corpus, trial=trial: trial.trained(corpus, {}))
        trial.report("other folds' times", "folds")
    table("Corpus", "Wrong transcripts flagged", "Right ones flagged")
    for trial, model in zip(trials, models, strict=True):
        row(trial.name, *flagged_shares(model, trial.untimed))
    if picture:
        table("Minutes corrected", *map(str, (0, *MINUTES)))
        curves = {t.name: t.curve(model) for t, model in zip(trials, models, strict=True)}
        for name, shares in curves.items():
            row(name, *(f"{share:.1f}%" for share in shares))
        plot(curves, picture)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--plot", type=Path, help="draw accuracy against minutes corrected here")
    parser.add_argument("--only", choices=["words", "phones"], help="one of the two cases")
    options = parser.parse_args()
    logging.getLogger("phonokern").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "phones":
            starter_and_trained(options.shared, Path(scratch))
        if options.only != "words":
            phone_boundaries(options.shared, Path(scratch), options.plot)


if __name__ == "__main__":
    main()
