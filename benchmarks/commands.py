"""Wall time of every command from a cold process, and of its function in a warm one.

    python benchmarks/commands.py

The tiny input is the demo's test folder, one minute. The large one is LibriSpeech's test set; for
`classify` it is timit_sample, and for `svm` 30,000 rows. All settings are the defaults. Accuracy is
measured elsewhere.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from common import PHONOKERN, SHARED, WALL, labelled, row, table, time_call, time_command

import phonokern
from phonokern.tasks.demo import CORPUS as DEMO

LIBRI = SHARED / "data/librispeech"


def svm_file(path, rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 20))
    y = (X[:, :4] ** 2).argmax(axis=1)
    path.write_text(
        "".join(
            f"{label} {' '.join(f'{k}:{v:.4f}' for k, v in enumerate(values, 1))}\n"
            for label, values in zip(y, X, strict=True)
        )
    )
    return path


def jobs(folder, corpus, lexicon, timed_corpus, lm, rows):
    """Each command, its arguments and its options. Later ones use what earlier ones wrote."""
    model, data = folder / "model", svm_file(folder / "data.svm", rows)
    return [
        ("check", [corpus], {"lexicon": lexicon}),
        ("train", [corpus, model], {"lexicon": lexicon}),
        ("align english", [corpus, folder / "english"], {}),
        ("align any", [corpus, folder / "any"], {}),
        ("align", [model, corpus, folder / "aligned"], {}),
        ("measure", [corpus, folder / "table.csv"], {"labels": folder / "aligned"}),
        ("recognize", [model, corpus, folder / "heard"], {}),
        ("classify", [model, timed_corpus, folder / "classified"], {}),
        ("score", [corpus, folder / "heard"], {}),
        ("speakers enroll", [corpus, folder / "voices"], {}),
        ("speakers identify", [folder / "voices", corpus], {}),
        ("speakers diarize", [corpus, folder / "turns"], {}),
        ("features", [corpus, folder / "features"], {}),
        ("lm", [corpus, folder / "lm.arpa"], {}),
        ("convert", [folder / "aligned", folder / "converted"], {"format": "eaf"}),
        ("inspect", [lm or folder / "lm.arpa"], {}),
        ("svm train", [data, folder / "svm"], {}),
        ("svm predict", [folder / "svm", data], {}),
    ]


def through_the_shell(name, arguments, options):
    flags = [f"--{option}={value}" for option, value in options.items()]
    return time_command(*PHONOKERN, *name.split(), *arguments, *flags)["wall"]


def through_python(name, arguments, options):
    function, *starter = name.removeprefix("speakers ").replace("svm ", "svm_").split()
    return time_call(getattr(phonokern, function), *starter, *arguments, clock=WALL, **options)[0]


def libsvm(folder, sizes):
    """LIBSVM's programs, at their defaults, on the rows that ours get."""
    for title, steps in (("train", ["model"]), ("predict", ["model", "out"])):
        data = (svm_file(folder / f"{rows}.svm", rows) for rows in sizes)
        runs = [[path, *(path.with_suffix(f".{step}") for step in steps)] for path in data]
        tiny, large = (time_command(f"svm-{title}", *run)["wall"] for run in runs)
        row(f"LIBSVM's `svm-{title}`", f"{tiny:.2f}", "", f"{large:.2f}", "")


def main():
    with tempfile.TemporaryDirectory() as name:
        tiny = DEMO / "test", DEMO / "lexicon.dict", DEMO / "test", None, 200
        timit = labelled(SHARED, "timit_sample")
        large = LIBRI / "test", LIBRI / "lexicon.dict", timit, LIBRI / "trigram.arpa.gz", 30_000
        runs = [(through_python, tiny)]  # not reported: it compiles and imports
        runs += [
            (way, size) for size in (tiny, large) for way in (through_the_shell, through_python)
        ]
        columns = []
        for way, size in runs:
            planned = jobs(Path(tempfile.mkdtemp(dir=name)), *size)
            columns.append([f"{way(*job):.2f}" for job in planned])
        table("Seconds", "Tiny: command", "Function", "Large: command", "Function")
        for job, *cells in zip(planned, *columns[1:], strict=True):
            row(f"`{job[0]}`", *cells)
        if shutil.which("svm-train"):
            libsvm(Path(name), (tiny[-1], large[-1]))
        row("`--help`", f"{time_command(*PHONOKERN, '--help')['wall']:.2f}", "", "", "")


if __name__ == "__main__":
    main()
