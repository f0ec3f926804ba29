"""Wall time of every command from a cold process, and of its function in a warm one.

    python benchmarks/commands.py

The tiny input is the demo's test folder, one minute. The large one is LibriSpeech's test set; for
`classify` it is timit_sample, and for `svm` 30,000 rows. Accuracy is measured elsewhere.
"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from common import PHONOKERN, SHARED, WALL, labelled, row, table, time_call, time_command

import phonokern

LIBRI = SHARED / "data/librispeech"
FUNCTIONS = {
    "speakers enroll": "enroll",
    "speakers identify": "identify",
    "svm train": "svm_train",
    "svm predict": "svm_predict",
}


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
        ("train", [corpus, model], {"lexicon": lexicon, "encoder": "none"}),
        ("align", [model, corpus, folder / "aligned"], {}),
        ("recognize", [model, corpus, folder / "heard"], {}),
        ("classify", [model, timed_corpus, folder / "classified"], {}),
        ("score", [corpus, folder / "heard"], {}),
        ("speakers enroll", [corpus, folder / "voices"], {}),
        ("speakers identify", [folder / "voices", corpus], {}),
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
    function = getattr(phonokern, FUNCTIONS.get(name, name))
    return time_call(function, *arguments, clock=WALL, **options)[0]


def start_up(demo):
    voice = sorted((demo / "train/voice01").glob("*.flac"))[:3]
    samples = np.concatenate([soundfile.read(path)[0] for path in voice])
    soundfile.write(demo / "one.wav", samples, 16000)
    text = " ".join(path.with_suffix(".txt").read_text().strip() for path in voice)
    align = ["align", demo / "synthetic.model", demo / "one.wav", f"--text={text}"]
    table("From a cold process", "Seconds, best of three")
    row("`--help`", f"{min(time_command(*PHONOKERN, '--help')['wall'] for _ in range(3)):.2f}")
    best = min(time_command(*PHONOKERN, *align, demo / f"one{n}")["wall"] for n in range(3))
    row(f"`align`, one file of {len(samples) / 16000:.0f} s", f"{best:.2f}")


def main():
    with tempfile.TemporaryDirectory() as name:
        demo = phonokern.demo(Path(name, "demo")).folder
        tiny = demo / "test", demo / "lexicon.dict", demo / "test", None, 200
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
        start_up(demo)
        table("Seconds", "Tiny: command", "Function", "Large: command", "Function")
        for job, *cells in zip(planned, *columns[1:], strict=True):
            row(f"`{job[0]}`", *cells)


if __name__ == "__main__":
    main()
