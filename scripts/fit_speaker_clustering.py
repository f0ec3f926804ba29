"""Fit the weights by which two clusters of a recording are judged one speaker or two.

    python scripts/fit_speaker_clustering.py [--music FOLDER]

It joins the development sessions of benchmarks/sessions.py, which hold no test audio, and clusters
them with the present weights. The pairs that it meets on the way train a logistic regression, whose
weights are printed, for MERGE_WEIGHTS in phonokern/speakers/clustering.py. The present ones had
ten tunes from Debian's frozen-bubble-data and extremetuxracer-data, not the benchmark's.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import resample
from phonokern.speakers.clustering import MERGE_WEIGHTS, PairCues, merge_rounds
from phonokern.speakers.embedding import STEP, find_speech
from phonokern.speakers.speech_cues import FRAME_RATE
from phonokern.speakers.turn_embedding import embed_voiced

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
from sessions import RATE, Session, sessions

SPARE_CLUSTERS = 4  # rounds with more than this many too many are far from any decision
PURITY = 0.65
# Each draw of the sessions: a factor for the speakers' time, the background's decibels, the rate.
DRAWS = (1, 10, RATE), (0.5, 10, RATE), (1, 20, RATE), (0.25, 10, RATE), (0.5, 20, 8000)


def labelled_pairs(session: Session, rate: int) -> Iterator[Array]:
    """Rows of a pair's cues, whether it is two speakers, and its weight: the speech at stake."""
    speech, turns = find_speech([resample(Audio(session.samples, RATE), rate)], rate), session.turns
    names = sorted({name for _, _, name in turns})
    truth = np.zeros((len(speech.probabilities), len(names)))
    for start, end, name in turns:
        truth[int(start * FRAME_RATE) : int(end * FRAME_RATE), names.index(name)] = 1
    steps = embed_voiced(speech, rate).without_repeats()
    truth = truth[steps.positions[:, STEP // 2]]
    for labels, cues, log_odds in merge_rounds(steps, MERGE_WEIGHTS):
        if len(log_odds) <= len(names) + SPARE_CLUSTERS:
            shares = np.eye(len(log_odds))[labels].T @ truth
            pure, main = shares.max(axis=1) > PURITY * shares.sum(axis=1), shares.argmax(axis=1)
            a, b = np.nonzero(np.triu(np.outer(pure, pure), 1))
            sizes = np.bincount(labels) / len(log_odds)
            yield np.c_[cues[:, a, b].T, main[a] != main[b], np.minimum(sizes[a], sizes[b])]


def fitted(rows: Array) -> PairCues:
    """The weights that fit `rows` from `labelled_pairs`."""
    cues, two_speakers, weights = rows[:, :-3], rows[:, -2], rows[:, -1] / rows[:, -1].mean()
    fit = LogisticRegression(C=100, max_iter=1000).fit(cues, two_speakers, weights)
    return PairCues(*np.r_[fit.coef_[0], fit.intercept_].round(2).tolist())


def main() -> None:
    """Print the fitted weights."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--music", type=Path, help="a folder of instrumental music")
    options = parser.parse_args()
    rows = [
        pairs
        for seed, (scale, decibels, rate) in enumerate(DRAWS)
        for _, _, one in sessions("dev", options.music, seed, scale=scale, decibels=decibels)
        for pairs in labelled_pairs(one, rate)
    ]
    print(fitted(np.vstack(rows)))


if __name__ == "__main__":
    main()
