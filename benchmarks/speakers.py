"""Accuracy, calibration and time of `phonokern speakers`, beside a GMM-UBM on the same files.

    python benchmarks/speakers.py [CORPUS ...]

Each speaker is enrolled on their first 10 s, and tried on every whole second of their last ten
recordings. Then every fourth speaker is left out of the enrolment, to play a stranger.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from common import SHARED, table, time_call

from phonokern.evaluation.bootstrap import bootstrap_percent
from phonokern.formats.audio import read_audio
from phonokern.studies.speaker_id import RATE, cepstra, gmm_ubm, protocol
from phonokern.tasks.speakers import UNKNOWN, enroll, identify

DATA = SHARED / "data"
CORPORA = ["librispeech/train", "an4/etc/an4_test.fileids", "timit_sample/corpus"]
BANDS = ((0, 0.6), (0.6, 0.9), (0.9, 0.99), (0.99, 1))
TRIAL_SECONDS = (1, 5)
TABLES = {
    "Everyone enrolled, with `unknown` ruled out: accuracy in %, and CPU seconds": (
        ["Speakers", "Trials", "phonokern", "GMM-UBM", "Enrol + identify", "GMM-UBM, in all"]
    ),
    "Answers that are right, by their probability": [f"{low} to {high}" for low, high in BANDS],
    "Enrolled voices named rightly / strangers answered unknown": (
        [f"{seconds} s" for seconds in TRIAL_SECONDS]
    ),
}


def write(folder, pieces):
    for speaker, own in pieces.items():
        (folder / speaker).mkdir(parents=True)
        for number, samples in enumerate(own):
            soundfile.write(folder / speaker / f"{number:04}.wav", samples, RATE, "FLOAT")
    return folder


def write_trials(folder, material, seconds):
    pieces = {}
    for speaker, own in material.items():
        rows = np.array([trial.samples for trial in own.trials])
        pieces[speaker] = rows[: len(rows) // seconds * seconds].reshape(-1, seconds * RATE)
    return write(folder / f"trials{seconds}", pieces)


def outcome(answers):
    truth = np.array([Path(answer.path).parent.name for answer in answers])
    return truth, *map(np.array, list(zip(*answers, strict=True))[1:])


def peer(enrolment, trials):
    files = [sorted(folder.glob("*/*.wav")) for folder in (enrolment, trials)]
    guesses = gmm_ubm(*([cepstra(read_audio(path)) for path in paths] for paths in files))
    names = [np.array([path.parent.name for path in paths]) for paths in files]
    return bootstrap_percent(names[0][guesses] == names[1], names[1])


def enrolled(folder, material, names):
    write(folder, {name: [material[name].enrolment.samples] for name in names})
    enroll(folder, folder.with_suffix(".model"))
    return folder.with_suffix(".model")


def measure(corpus, folder):
    """Rows for each of TABLES."""
    material = protocol(corpus)
    trials = {seconds: write_trials(folder, material, seconds) for seconds in TRIAL_SECONDS}
    enrolling, model = time_call(enrolled, folder / "all", material, material)
    identifying, result = time_call(identify, model, trials[1], unknown_prior=0)
    truth, said, probability = outcome(result.answers)
    peer_seconds, baseline = time_call(peer, folder / "all", trials[1])
    accuracy = [
        len(material),
        f"{len(truth):,}",
        bootstrap_percent(said == truth, truth),
        baseline,
        f"{enrolling:.1f} + {identifying:.1f}",
        f"{peer_seconds:.1f}",
    ]
    bands = ((low < probability) & (probability <= high) for low, high in BANDS)
    calibration = [
        f"{np.mean((said == truth)[band]):.1%} of {band.sum():,}" if band.any() else ""
        for band in bands
    ]
    known = [name for number, name in enumerate(material, 1) if number % 4]
    model, strangers = enrolled(folder / "most", material, known), []
    for seconds in TRIAL_SECONDS:
        result = identify(model, trials[seconds])
        truth, said, _ = outcome(result.answers)
        inside = np.isin(truth, known)
        right, refused = (said == truth)[inside], said[~inside] == UNKNOWN
        strangers.append(f"{right.mean():.1%} / {refused.mean():.0%}")
    return accuracy, calibration, strangers


def main():
    parser = argparse.ArgumentParser(description="Measure speaker identification.")
    parser.add_argument("corpora", nargs="*", type=Path, default=[DATA / name for name in CORPORA])
    options, rows = parser.parse_args(), {}
    for corpus in options.corpora:
        with tempfile.TemporaryDirectory() as folder:
            rows[corpus.as_posix().removeprefix(f"{DATA.as_posix()}/")] = measure(
                corpus, Path(folder)
            )
    for number, (title, columns) in enumerate(TABLES.items()):
        print(f"\n{title}")
        table("Corpus", *columns, rows=([name, *own[number]] for name, own in rows.items()))


if __name__ == "__main__":
    main()
