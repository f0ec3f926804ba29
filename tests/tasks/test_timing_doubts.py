"""The chance that a word's start or end is far out."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import phonokern
from phonokern.alignment import word_posteriors
from phonokern.alignment.paths import best_path
from phonokern.alignment.timing_doubts import EDGE_WEIGHTS, FAR, edge_predictors
from phonokern.corpus.segments import segment_of
from phonokern.corpus.words import is_silence
from phonokern.search.vocabulary import Vocabulary
from phonokern.tasks.demo import CORPUS
from phonokern.tasks.model import lexicon_for


@pytest.fixture(scope="module")
def aligned(demo):
    """The refiner, and the features and path of the demo's longest sentence."""
    model = phonokern.SpeechModel.load(demo.folder / "synthetic.model")
    recordings = phonokern.read_corpus(CORPUS / "test").recordings
    one = max(recordings, key=lambda one: len(one.utterances[0].text.split()))
    aligner = model.aligner
    vocabulary = Vocabulary(aligner.labels, lexicon_for(model, None, None))
    words = list(map(vocabulary.pronunciations, vocabulary.tokeniser.words(one.utterances[0].text)))
    refiner = aligner.refiner(vocabulary.phones)
    features = aligner.transform.apply(aligner.front_end.read(segment_of(one)))
    return refiner, features, best_path(refiner.models, features, words)


def predictors(aligned, shift=0):
    """With every inner boundary moved by `shift` seconds."""
    refiner, features, path = aligned
    positions = refiner.refine(features, path).positions
    positions[1:-1] += shift * features.frame_rate
    sure = np.full(len(positions), 0.9)
    return edge_predictors(refiner.models, refiner.labels, features, path, positions, sure)


def test_every_weight_has_its_predictor(aligned):
    assert predictors(aligned).values.keys() == EDGE_WEIGHTS.keys()


def test_edges_that_are_moved_far_are_doubted_and_the_direction_is_known(aligned):
    right, late = predictors(aligned), predictors(aligned, 1.3 * FAR)
    assert np.median(right.probabilities()) < 0.1 < 0.4 < np.median(late.probabilities())
    # An edge that is late belongs further out if it is a start, and further in if it is an end.
    outward = late.values["all_outward"] > late.values["all_inward"]
    assert (outward == [True, False]).all()


def test_weighing_a_few_words_at_a_time_changes_little(aligned, monkeypatch):
    whole = predictors(aligned, FAR / 2).probabilities()
    monkeypatch.setattr(word_posteriors, "_CHUNK_WORDS", 1)
    assert len(whole) > 3
    assert predictors(aligned, FAR / 2).probabilities() == pytest.approx(whole, abs=0.01)


def test_the_cepstral_view_is_the_marginal_gaussian(aligned):
    refiner, features, _ = aligned
    models, frames, phones = refiner.models, features.coarse(), np.array([2, 3])
    kept, covariance = models.transform.front_end.width, np.linalg.inv(models.precision)
    means = models.weights[phones, :, :-1].reshape(6, -1) @ covariance + models.centre
    gaussians = (multivariate_normal(mean[:kept], covariance[:kept, :kept]) for mean in means)
    logs = np.column_stack([one.logpdf(frames[:, :kept]) for one in gaussians])
    expected = np.maximum(logs - logs.max(axis=1, keepdims=True), word_posteriors._WORST_RATIO)
    found = word_posteriors._view_scores(models, frames, phones)[2].reshape(expected.shape)
    assert found / word_posteriors._ACOUSTIC_SCALES[2] == pytest.approx(expected, abs=0.02)


@pytest.mark.usefixtures("encoder")
def test_the_top_of_the_list_is_mostly_far_out_in_field_speech(shared_data):
    said, found = phonokern.read_corpus(shared_data / "griko/corpus").recordings[::4], []
    for one in said:
        truth = [word for word in one.utterances[0].words if not is_silence(word.label)]
        results = phonokern.align("any", one.path, text=" ".join(word.label for word in truth))
        for ours, theirs in zip(results.annotation.tier("words").intervals, truth, strict=True):
            risks = [c.risk for c in results.checks if c.start < ours.end and ours.start < c.end]
            error = max(abs(ours.start - theirs.start), abs(ours.end - theirs.end))
            found.append((max(risks, default=0), error > FAR))
    top = sorted(found, key=lambda pair: -pair[0])[: len(found) // 10]
    assert np.mean([is_out for _, is_out in top]) > 0.55  # of all words, 16% are
