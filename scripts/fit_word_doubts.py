"""Fit the two logistic models of src/phonokern/alignment/word_doubts.py, and print their weights.

    PYTHONPATH=benchmarks python scripts/fit_word_doubts.py [--shared FOLDER]

It uses the development quarter of benchmarks/align_checking.py and nothing else. Each recording is
aligned by the starter, and by aligners trained on that quarter's transcripts with and without the
encoder. The corpus's times say which edges came out wrong; wrong words are put in at random.
"""

import argparse
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from align_checking import LEXICONS, STARTERS, development, spelled, with_wrong_word, word_pool
from common import SHARED
from sklearn.linear_model import LogisticRegression

import phonokern
from phonokern.alignment.paths import best_path
from phonokern.alignment.word_doubts import FAR, word_predictors
from phonokern.corpus.segments import segment_of
from phonokern.search.vocabulary import Vocabulary
from phonokern.tasks.model import as_model, lexicon_for

# TIMIT's quarter has half as many words as Griko's and a tenth as many errors, but surer times.
CORPUS_WEIGHTS = {"timit_sample": 16.0, "griko": 1.0}
SWAPS = {"timit_sample": 4, "griko": 1}
SOFTNESS = 10  # few edges are far out, so one that is nearly so counts as partly out


def judged(model, recordings, swaps):
    """Yield a recording's name, its words' predictors and times, and any wrong word's place."""
    aligner, random, pool = model.aligner, np.random.default_rng(1), word_pool(recordings)
    vocabulary = Vocabulary(aligner.labels, lexicon_for(model, None, None))

    def pronounced(text):
        return list(map(vocabulary.pronunciations, vocabulary.tokeniser.words(text)))

    pronounced(" ".join(pool))
    refiner = aligner.refiner(vocabulary.phones)
    for recording in recordings:
        audio = aligner.front_end.read(segment_of(recording))
        features = aligner.transform.apply(audio)
        versions = [with_wrong_word(recording, pool, random) for _ in range(swaps)]
        for one, wrong in [(recording, None), *versions]:
            words = pronounced(text := one.utterances[0].text)
            path = best_path(refiner.models, features, words)
            if len(path.phones) and len(words) == len(text.split()):
                positions, signs = refiner.refine(features, path)
                sure = aligner.boundary_calibration.probabilities(signs)
                found = word_predictors(refiner.models, vocabulary.phones, features, path, sure)
                own = [np.flatnonzero(path.words == n)[[0, -1]] + [0, 1] for n in range(len(words))]
                yield one.name, found, audio.clock.boundary_seconds(positions)[own], wrong


def fitted(examples):
    """The weights for (predictors, targets from 0 to 1, weight) examples."""
    names = list(examples[0][0])
    rows = np.concatenate([np.column_stack([x[n].ravel() for n in names]) for x, _, _ in examples])
    targets = np.concatenate([y.ravel() for _, y, _ in examples])
    weights = np.concatenate([np.full(y.size, weight) for _, y, weight in examples])
    mean, scale = rows.mean(axis=0), rows.std(axis=0)
    both, classes = np.tile((rows - mean) / scale, (2, 1)), np.repeat([1, 0], len(rows))
    shares = np.append(targets * weights, (1 - targets) * weights)
    machine = LogisticRegression(C=0.1).fit(both, classes, shares)
    slopes = machine.coef_[0] / scale
    values = np.append(machine.intercept_ - slopes @ mean, slopes).round(2).tolist()
    return dict(zip(["intercept", *names], values, strict=True))


def examples_of(shared, work):
    """Those for the edges, and those for the wrong words."""
    edges, words = [], []
    for name, starter in STARTERS.items():
        corpus, truth = spelled(shared, name, work / name)
        own = development(name, corpus.recordings)
        corpus = replace(corpus, recordings=tuple(r for r in corpus.recordings if r.name in own))
        options = {"lexicon": LEXICONS[name], "only": "aligner"}
        trained = (phonokern.train(corpus, **options, **o).model for o in ({}, {"encoder": "none"}))
        for model, share in zip((as_model(starter), *trained), (1, 1, 0.5), strict=True):
            weight = share * CORPUS_WEIGHTS[name]
            for one, found, times, wrong in judged(model, corpus.recordings, SWAPS[name]):
                if wrong is None:
                    errors = np.maximum(np.abs(times - truth[one]), 1e-3)
                    edges.append((found.edges, 1 / (1 + (FAR / errors) ** SOFTNESS), weight))
                else:
                    words.append((found.words, np.arange(len(times)) == wrong, share))
    return edges, words


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    logging.getLogger("phonokern").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        edges, words = examples_of(parser.parse_args().shared, Path(scratch))
    print(f"EDGE_WEIGHTS = {fitted(edges)}\nWORD_WEIGHTS = {fitted(words)}")


if __name__ == "__main__":
    main()
