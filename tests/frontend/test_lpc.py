import numpy as np
import pytest
import soxr
from scipy.signal import lfilter
from synthetic_vowels import RATE, vowel

from phonokern.formats.records import Audio
from phonokern.frontend.lpc import resonances


@pytest.mark.parametrize("order", [4, 9, 10, 16])
def test_the_poles_are_those_of_numpys_least_squares_and_roots(order):
    samples = lfilter([1], [1, -1.2, 0.8], np.random.default_rng(order).normal(size=8000))
    times = np.linspace(0.1, 0.9, 20)
    hertz, bandwidths = resonances(Audio(samples, 8000), times, order, window=0.05)
    emphasised = lfilter([1, -np.exp(-2 * np.pi * 50 / 8000)], [1], samples)
    for time, *found in zip(times, hertz, bandwidths, strict=True):
        rows = round(time * 8000 - 200) + np.arange(400)[:, None] - np.arange(order + 1)
        lagged = emphasised[rows] * np.sqrt(np.hanning(402)[1:-1, None])
        roots = np.roots([1, *np.linalg.lstsq(lagged[:, 1:], -lagged[:, 0])[0]])
        roots = np.array(sorted(roots[roots.imag > 0], key=np.angle))
        expected = np.full((2, order // 2), np.nan)
        expected[:, : len(roots)] = np.angle(roots), -2 * np.log(np.abs(roots))
        np.testing.assert_allclose(found, expected * 8000 / (2 * np.pi), rtol=0.01)


def test_robust_prediction_is_not_drawn_to_a_harmonic():
    samples = vowel(300, (480, 2400, 3400), np.random.default_rng(0), source="impulses")
    audio = Audio(soxr.resample(samples, RATE, 13000), 13000)
    plain, robust = resonances(audio, [0.125, 0.125], 10, robustness=[0, 10])[0][:, 0]
    assert abs(robust - 480) < 0.6 * abs(plain - 480)


def test_silence_has_no_resonances():
    assert np.isnan(resonances(Audio(np.zeros(800), 8000), [-1, 0.05, 9], 10)).all()
