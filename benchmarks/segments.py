"""Accuracy, calibration and time of `classify`, beside scikit-learn's SVC.

    python benchmarks/segments.py

TIMIT is scored by the referee over four folds of speakers. Every fourth word of VoxAngeles is
held out, and every fourth of the formants' speakers. Times are CPU seconds on one thread, for
features, fitting and labelling, once each system has loaded its code.
"""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import SHARED, referee, row, table, time_call
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import phonokern
from phonokern.formats.records import Annotation, Tier
from phonokern.frontend.mfcc import MfccSettings, mfcc
from phonokern.frontend.normalise import Moments, speaker_moments
from phonokern.frontend.transforms import add_deltas
from phonokern.sme.phone_sets import fold_39
from phonokern.studies.vowel_sets import read_vowels

TIMIT = SHARED / "data/timit_sample/corpus"
PEER = "scikit-learn"
SYSTEMS = {
    "whisper-base": "With whisper-base",
    "none": "With `--encoder none`",
    PEER: "scikit-learn's `SVC(C=10)` on averaged MFCCs",
}
TIMES = "CPU s", "Speed / scikit-learn's"
BANDS = ((0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1))


def speaker(recording):
    return recording.utterances[0].speaker


def split(corpus, is_tested):
    tested = np.array(is_tested)
    sides = (np.flatnonzero(side) for side in (~tested, tested))
    return [replace(corpus, recordings=tuple(corpus.recordings[n] for n in s)) for s in sides]


def labels(corpus):
    return np.array([phone.label for r in corpus.recordings for phone in r.utterances[0].phones])


def peer_vectors(corpus):
    """MFCCs with deltas over each third and the 30 ms on each side, and the log duration."""
    settings, rows = MfccSettings(), []
    frames = [add_deltas(mfcc(phonokern.read_audio(r.path), settings)) for r in corpus.recordings]
    moments = speaker_moments(zip(map(speaker, corpus.recordings), map(Moments.of, frames)))  # noqa: B905
    for recording, own in zip(corpus.recordings, frames, strict=True):
        own = moments[speaker(recording)].normalise(own)
        for start, end, *_ in recording.utterances[0].phones:
            times = [start - 0.03, *np.linspace(start, end, 4), end + 0.03]
            edges = settings.clock.frame_positions(times).round().astype(int).clip(0, len(own) - 1)
            means = [own[edges[n] : max(edges[n + 1], edges[n] + 1)].mean(0) for n in range(5)]
            rows.append(np.hstack([*means, np.log(end - start)]))
    return np.array(rows)


def peer(seen, new, fold=str):
    machine = make_pipeline(StandardScaler(), SVC(C=10))
    machine.fit(peer_vectors(seen), [str(fold(label)) for label in labels(seen)])
    return machine.predict(peer_vectors(new))


def ours(seen, new, encoder, out=None):
    """The segments, and the CPU time of training and classifying."""
    fitting, trained = time_call(phonokern.train, seen, only="classifier", encoder=encoder, jobs=1)
    labelling, found = time_call(phonokern.classify, trained.model, new, out, jobs=1)
    return found.segments, fitting + labelling


def warm_up():
    corpus = phonokern.read_corpus(TIMIT, need="phone_times")
    few = split(corpus, np.arange(len(corpus.recordings)) < 3)[1]
    ours(few, few, "whisper-base")
    peer(few, few)


def timit(encoder):
    corpus = phonokern.read_corpus(TIMIT, need="phone_times")
    speakers, hits, answers, seconds = sorted(set(map(speaker, corpus.recordings))), [], [], []
    with tempfile.TemporaryDirectory() as out:
        for held in np.split(np.array(speakers), 4):
            seen, new = split(corpus, [speaker(r) in held for r in corpus.recordings])
            new = split(new, [r.path.stem not in ("sa1", "sa2") for r in new.recordings])[1]
            if encoder == PEER:
                took, guesses = time_call(peer, seen, new, fold_39)
                hits += [
                    fold_39(a) == b for a, b in zip(labels(new), guesses, strict=True) if a != "q"
                ]
            else:
                segments, took = ours(seen, new, encoder, Path(out, held[0]))
                answers += [
                    (s.probability, s.label == a)
                    for s, a in zip(segments, labels(new), strict=True)
                ]
            seconds.append(took)
        accuracy = (
            100 * np.mean(hits) if hits else referee(SHARED, "segments", TIMIT, out)["accuracy"]
        )
    return accuracy, sum(seconds), answers


def voxangeles(encoder):
    corpus = phonokern.read_corpus(SHARED / "data/voxangeles/corpus", need="phone_times")
    seen, new = split(corpus, np.arange(len(corpus.recordings)) % 4 == 3)
    if encoder == PEER:
        seconds, guesses = time_call(peer, seen, new)
        return 100 * np.mean((guesses == labels(new))[labels(new) != ""]), seconds, []
    segments, seconds = ours(seen, new, encoder)
    said = {(r.name, p.start): p.label for r in new.recordings for p in r.utterances[0].phones}
    answers = [(s.probability, s.label == a) for s in segments if (a := said[s.recording, s.start])]
    return 100 * np.mean(answers, axis=0)[1], seconds, answers


def bands(answers):
    probabilities, right = np.transpose(answers)
    found = (right[(low < probabilities) & (probabilities <= high)] for low, high in BANDS)
    return [f"{band.mean():.0%} of {len(band):,}" for band in found]


def coding(count):
    """TIMIT's reduced ix against its full ih, learned from the first `count` such tokens."""
    corpus = phonokern.read_corpus(TIMIT, need="phone_times")
    corpus = split(corpus, [r.path.stem in ("sa1", "sa2") for r in corpus.recordings])[0]
    codes, truth, recordings = {"ix": "reduced", "ih": "full"}, [], []
    for recording in corpus.recordings:
        rows = []
        for phone in recording.utterances[0].phones:
            if phone.label in codes:
                truth.append(codes[phone.label])
                rows.append(phone._replace(label=truth[-1] if len(truth) <= count else "?"))
        tiers = Annotation((Tier("variant", tuple(rows)),), recording.duration)
        recordings.append(replace(recording, annotation=tiers))
    found = phonokern.classify(None, replace(corpus, recordings=tuple(recordings)), learn="variant")
    answers = [
        (s.probability, s.label == a) for s, a in zip(found.segments, truth[count:], strict=True)
    ]
    shares = found.agreement.share, *np.mean(answers, axis=0)[::-1]
    return count, len(answers), *(f"{share:.0%}" for share in shares)


def peterson_barney():
    path = SHARED / "data/peterson_barney/pb52.csv"
    vowels, found = read_vowels(path), phonokern.study("vowels", path, jobs=1).table.rows
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [0.01, 0.03, 0.1, 0.3, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=GroupKFold(3))
    for title, classifier, accuracy, _ in found:
        if classifier == "SVM":
            rows, hits = vowels.features[title], []
            for seen, new in vowels.folds(len(rows)):
                search.fit(rows[seen], vowels.labels[seen], groups=vowels.speakers[seen])
                hits += list(search.predict(rows[new]) == vowels.labels[new])
            yield title, f"{accuracy.value:.1f}", f"{100 * np.mean(hits):.1f}"


def main():
    logging.getLogger("phonokern").setLevel(logging.ERROR)
    warm_up()
    found = {name: (timit(name), voxangeles(name)) for name in SYSTEMS}
    table(
        "Classifier", *(cell for data in ("TIMIT, %", "VoxAngeles, %") for cell in (data, *TIMES))
    )
    for name, both in found.items():
        cells = []
        for (accuracy, seconds, _), (_, peer_seconds, _) in zip(both, found[PEER], strict=True):
            cells += [accuracy, seconds, peer_seconds / seconds]
        row(SYSTEMS[name], *(f"{value:.1f}" for value in cells))
    table("Right, by probability", *(f"{low} to {high}" for low, high in BANDS))
    for title, (*_, answers) in zip(("TIMIT", "VoxAngeles"), found["whisper-base"], strict=True):
        row(title, *bands(answers))
    header = "Coded", "Left to code", "Printed estimate", "Right", "Mean probability"
    table(*header, rows=map(coding, (30, 100, 200)))
    table("Peterson and Barney", "`study vowels`, %", "Tuned SVC, %", rows=peterson_barney())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
