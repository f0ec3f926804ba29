import numpy as np
import pytest

from phonokern.core.errors import PhonokernError
from phonokern.frontend.stationarity import Stationarity


def test_an_autoregressive_process_has_its_known_moments():
    tracks = np.random.default_rng(0).normal(size=(20000, 5, 2))
    for time in range(1, 5):
        tracks[:, time] = 0.6 * tracks[:, time - 1] + 0.8 * tracks[:, time]
    tracks[:, :, 1] = 3 * tracks[:, :, 1] + 3 * np.arange(5)
    found = Stationarity.of(tracks)
    np.testing.assert_allclose(found.autocorrelation(2), np.full((3, 2), 0.36), atol=0.03)
    np.testing.assert_allclose(found.autocovariance(1), [[0.6, 5.4]] * 4, rtol=0.06)
    np.testing.assert_allclose(found.drift, [0, 2 / 3], atol=0.01)


def test_one_realisation_is_refused():
    with pytest.raises(PhonokernError, match="two realisations"):
        Stationarity.of(np.zeros((1, 5, 2)))
