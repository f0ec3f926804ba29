import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from phonokern.speakers.matching import PLAIN_WIDTH, VoicePredictor

SPECTRUM = 89


def speech_of(speaker, frames, seed):
    """Spectra that follow from three phonetic coordinates, in a way of the speaker's own."""
    rng = np.random.default_rng(seed)
    phones = rng.normal(size=(frames, 3))
    spectra = phones @ np.random.default_rng(speaker).normal(size=(3, SPECTRUM))
    contexts = np.tile(phones, (PLAIN_WIDTH - SPECTRUM) // 3)
    return np.hstack([spectra + rng.normal(size=spectra.shape), contexts], dtype=np.float32)


@pytest.fixture(scope="module")
def predictor():
    return VoicePredictor.fit(speech_of(1, 300, seed=10), 16000)


def test_the_weights_are_those_of_kernel_ridge_regression(predictor):
    spectra = speech_of(1, 300, seed=10)[:, :SPECTRUM]
    peer = KernelRidge(0.5, kernel="rbf", gamma=1)
    peer.fit(predictor.basis.centres.astype(float), spectra - spectra.mean(axis=0))
    np.testing.assert_allclose(predictor.weights, peer.dual_coef_, atol=0.01)


def test_another_channel_moves_the_offsets_and_not_the_cosines(predictor):
    trial = speech_of(1, 100, seed=11)
    here = predictor.cues(trial)
    trial[:, :SPECTRUM] += np.random.default_rng(0).normal(0, 2, SPECTRUM).astype(np.float32)
    there, stranger = predictor.cues(trial), predictor.cues(speech_of(2, 100, seed=11))
    assert there[:6] == pytest.approx(here[:6], abs=1e-4)
    assert there.fine_offset > here.fine_offset + 2
    assert there.fine_cosine > stranger.fine_cosine + 0.1
