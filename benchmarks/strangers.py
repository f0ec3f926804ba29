"""How often `identify` names an enrolled voice rightly, and how often it names a stranger.

    python benchmarks/strangers.py

Each speaker enrols on their first sentences, and is tried on up to 25 of the others.
"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from common import row, table
from sessions import speakers_in

import phonokern

ENROLMENT_SECONDS = 20


def linked(folder, files):
    for name, paths in files.items():
        (folder / name).mkdir(parents=True)
        for path in paths:
            (folder / name / path.name).symlink_to(path)
    return folder


def main():
    everyone = {
        "LibriSpeech": speakers_in("librispeech/test"),
        "Mboshi": speakers_in("mboshi/test"),
        "TIMIT": speakers_in("timit_sample/corpus"),
    }
    # Mboshi's test split is in order of recording. Its training split is shuffled.
    mixed, shuffled = "Mboshi, several occasions", speakers_in("mboshi/train_1h")
    everyone[mixed] = {n: shuffled[n][:25] + own[-25:] for n, own in everyone["Mboshi"].items()}
    # LibriSpeech has only four test speakers, so untried training speakers make up the eight.
    others = dict(list(speakers_in("librispeech/train").items())[:6])
    plans = [
        ("LibriSpeech", 2, 2),
        ("Mboshi", 2, 3),
        (mixed, 2, 3),
        ("TIMIT", 2, 4),
        ("LibriSpeech", 8, 2),
        ("TIMIT", 8, 2),
    ]
    table("Corpus", "Enrolled", "Enrolled voices right", "Strangers named", "Several voices")
    for corpus, count, sets in plans:
        files, enrolments = everyone[corpus], {}
        for name, paths in (files | others).items():
            ends = np.cumsum([soundfile.info(path).duration for path in paths])
            enrolments[name] = paths[
                : min(ends.searchsorted(ENROLMENT_SECONDS) + 1, len(paths) // 2)
            ]
        trials = {name: paths[len(enrolments[name]) :][-25:] for name, paths in files.items()}
        names, right, named, several = list(files), [], [], []
        for number in range(sets):
            order = (
                np.random.default_rng(number).permutation(names)
                if names[3:]
                else np.roll(names, number)
            )
            known = [*order[:2], *others] if count >= len(names) else order[:count]
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                phonokern.enroll(
                    linked(folder / "a", {n: enrolments[n] for n in known}), folder / "m"
                )
                result = phonokern.identify(folder / "m", linked(folder / "b", trials))
            for path, said, _ in result.answers:
                truth = Path(path).parent.name
                right.append(said == truth) if truth in known else named.append(said != "unknown")
                several.append(path in result.several_voices)
        row(
            corpus,
            count,
            *(f"{np.mean(own):.1%} of {len(own):,}" for own in (right, named, several)),
        )


if __name__ == "__main__":
    main()
