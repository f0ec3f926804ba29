"""Fit the logistic models of alignment/timing_doubts.py and word_doubts.py; print their weights.

    PYTHONPATH=benchmarks python scripts/fit_word_doubts.py [--shared FOLDER]

It uses the development quarter of benchmarks/align_checking.py. Each recording is aligned by the
starter, and by aligners trained on that quarter's transcripts with and without the encoder. The
corpus's times say which edges came out wrong; wrong words are put in at random. Few edges are far
out, so the timing also learns from slowed and noisy copies, and from VoxAngeles's single words.
"""

import argparse
import logging
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from align_checking import LEXICONS, STARTERS, development, spelled, with_wrong_word, word_pool
from common import SHARED, labelled
from scipy.signal import lfilter, resample_poly
from sklearn.linear_model import LogisticRegression

import phonokern
from phonokern.alignment.paths import best_path
from phonokern.alignment.timing_doubts import FAR, edge_predictors
from phonokern.alignment.word_doubts import word_predictors
from phonokern.alignment.word_posteriors import VIEWS
from phonokern.corpus.segments import segment_of
from phonokern.corpus.words import is_silence
from phonokern.formats.records import Audio
from phonokern.search.vocabulary import Vocabulary
from phonokern.tasks.model import as_model, lexicon_for

# TIMIT's quarter has half as many words as Griko's and a tenth as many errors, but surer times.
CORPUS_WEIGHTS = {"timit_sample": 4.0, "griko": 1.0, "voxangeles": 0.5}
COPY_WEIGHT = 0.6  # of a slowed or noisy copy
SLOWING, NOISE_DB, BABBLERS = (23, 20), (8, 18), 3
SWAPS = {"timit_sample": 4, "griko": 1}
SOFTNESS = 8  # few edges are far out, so one that is nearly so counts as partly out
EDGE_PENALTY, WORD_PENALTY = 200, 10  # L2, on standardised predictors
POSTERIOR_PENALTY = 80  # less, as the posteriors hold good in any kind of speech


class Judge:
    """Aligns with `model`, whose `vocabulary` must meet every phone before the first alignment."""

    def __init__(self, model):
        self.aligner, self._refiner = model.aligner, None
        self.vocabulary = Vocabulary(self.aligner.labels, lexicon_for(model, None, None))

    def pronounced(self, text):
        """The pronunciations of each word."""
        return list(map(self.vocabulary.pronunciations, self.vocabulary.tokeniser.words(text)))

    def predictors(self, audio, words):
        """Those of the edges and of the words, and the words' times; None if they do not fit."""
        refiner = self._refiner = self._refiner or self.aligner.refiner(self.vocabulary.phones)
        features = self.aligner.transform.apply(audio)
        path = best_path(refiner.models, features, words)
        if not len(path.phones):
            return None
        positions, signs = refiner.refine(features, path)
        sure = self.aligner.boundary_calibration.probabilities(signs)
        return (
            edge_predictors(refiner.models, refiner.labels, features, path, positions, sure),
            word_predictors(refiner.models, features, path),
            audio.clock.boundary_seconds(positions)[path.word_extents() + np.array([0, 1])],
        )

    def edge_examples(self, audio, words, truth, weight):
        """A list of at most one example."""
        found = self.predictors(audio, words) if len(words) == len(truth) else None
        if not found:
            return []
        errors = np.maximum(np.abs(found[2] - truth), 1e-3)
        return [(found[0], 1 / (1 + (FAR / errors) ** SOFTNESS), weight)]


def copies(recordings):
    """For each recording: itself slowed, in babble and in hiss, each with its factor of time."""
    random = np.random.default_rng(0)
    sounds = [soundfile.read(one.path, dtype="float32") for one in recordings]
    for samples, rate in sounds:
        others = (sounds[n][0] for n in random.integers(len(sounds), size=BABBLERS))
        babble = sum(
            np.resize(np.roll(one, random.integers(len(one))) / one.std(), len(samples))
            for one in others
        )
        hiss = lfilter([1], [1, -0.8], random.normal(size=len(samples)))
        versions = [(resample_poly(samples, *SLOWING), SLOWING[0] / SLOWING[1])]
        for noise in (babble, hiss):
            size = samples.std() / noise.std() * 10 ** (-random.uniform(*NOISE_DB) / 20)
            versions.append((samples + size * noise, 1))
        yield [(Audio(one.astype(np.float32), rate), factor) for one, factor in versions]


def sentence_examples(shared, name, work):
    """Those for the edges, and those for the wrong words, from a development quarter."""
    corpus, truth = spelled(shared, name, work / name)
    own = development(name, corpus.recordings)
    corpus = replace(corpus, recordings=tuple(r for r in corpus.recordings if r.name in own))
    train = partial(phonokern.train, corpus, lexicon=LEXICONS[name], only="aligner")
    starter, pool = as_model(STARTERS[name]), word_pool(corpus.recordings)
    edges, words, altered = [], [], list(copies(corpus.recordings))
    for model, share in ((starter, 1), (train().model, 1), (train(encoder="none").model, 0.5)):
        judge, random, weight = Judge(model), np.random.default_rng(1), CORPUS_WEIGHTS[name]
        judge.pronounced(" ".join(pool))
        for one, versions in zip(corpus.recordings, altered, strict=True):
            audio = model.aligner.front_end.read(segment_of(one))
            said, times = judge.pronounced(one.utterances[0].text), truth[one.name]
            edges += judge.edge_examples(audio, said, times, share * weight)
            # A model trained on clean speech is lost in hiss, and would swamp the other examples.
            for sound, factor in versions[: None if model is starter else 2 * (share == 1)]:
                heard = model.aligner.front_end.compute(sound)
                edges += judge.edge_examples(heard, said, factor * times, COPY_WEIGHT * weight)
            for _ in range(SWAPS[name]):
                changed, place = with_wrong_word(one, pool, random)
                wrong = judge.pronounced(changed.utterances[0].text)
                if len(wrong) == len(times) and (found := judge.predictors(audio, wrong)):
                    words.append((found[1], np.arange(len(wrong)) == place, share))
    return edges, words


def single_word_examples(shared):
    """Those for the edges of VoxAngeles's words, whose phones the starter is given."""
    judge, said = Judge(as_model("any")), []
    for one in phonokern.read_corpus(labelled(shared, "voxangeles")).recordings:
        phones = [phone for phone in one.utterances[0].phones if not is_silence(phone.label)]
        word = [(tuple(judge.vocabulary.number(phone.label) for phone in phones), 1.0)]
        said.append((one, [word], np.array([[phones[0].start, phones[-1].end]])))
    read, weight = judge.aligner.front_end.read, CORPUS_WEIGHTS["voxangeles"]
    found = (judge.edge_examples(read(segment_of(one)), *rest, weight) for one, *rest in said)
    return [example for some in found for example in some]


def stacked(examples):
    """The names, rows, targets and weights of (predictors, targets from 0 to 1, weight) triples."""
    names = [name for name in examples[0][0].values if name != "intercept"]
    rows = [np.column_stack([x.values[name].ravel() for name in names]) for x, _, _ in examples]
    targets = np.concatenate([y.ravel() for _, y, _ in examples])
    weights = np.concatenate([np.full(y.size, weight) for _, y, weight in examples])
    return ["intercept", *names], np.concatenate(rows), targets, weights


def regression(rows, targets, weights, penalties):
    """The intercept and the slopes of a logistic regression with soft targets."""
    mean, scale = rows.mean(axis=0), (rows.std(axis=0) + 1e-9) * np.sqrt(penalties)
    both, classes = np.tile((rows - mean) / scale, (2, 1)), np.repeat([1, 0], len(rows))
    shares = np.append(targets * weights, (1 - targets) * weights)
    machine = LogisticRegression(solver="newton-cholesky").fit(both, classes, shares)
    slopes = machine.coef_[0] / scale
    return np.append(machine.intercept_ - slopes @ mean, slopes)


def edge_weights(examples):
    """Ends before a pause share the other edges' weights, but for a penalised difference."""
    names, rows, targets, weights = stacked(examples)
    fading = np.concatenate([x.before_pause.ravel() for x, _, _ in examples])
    centre = rows[fading].mean(axis=0)
    extra = np.column_stack([np.ones(len(rows)), rows - centre]) * fading[:, None]
    own = [POSTERIOR_PENALTY if name.startswith(VIEWS) else EDGE_PENALTY for name in names[1:]]
    penalties = own + [EDGE_PENALTY] * len(names)
    found = regression(np.hstack([rows, extra]), targets, weights, penalties)
    common, difference = np.split(found, 2)
    difference[0] -= difference[1:] @ centre
    pairs = np.column_stack([common, common + difference]).round(2).tolist()
    return dict(zip(names, map(tuple, pairs), strict=True))


def word_weights(examples):
    """The weights for wrong words."""
    names, *data = stacked(examples)
    return dict(zip(names, regression(*data, WORD_PENALTY).round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    shared = parser.parse_args().shared
    logging.getLogger("phonokern").setLevel(logging.ERROR)
    edges, words = single_word_examples(shared), []
    with tempfile.TemporaryDirectory() as scratch:
        for name in STARTERS:
            more_edges, more_words = sentence_examples(shared, name, Path(scratch))
            edges, words = edges + more_edges, words + more_words
    print(f"EDGE_WEIGHTS = {edge_weights(edges)}\nWORD_WEIGHTS = {word_weights(words)}")


if __name__ == "__main__":
    main()
