import numpy as np
import pytest

from phonokern.frontend.normalise import Moments, speaker_moments
from phonokern.frontend.transforms import add_autocorrelation, add_deltas, splice, stack

FRAMES = np.random.default_rng(0).normal(3, 2, (20, 4)).astype(np.float32)


def test_a_parabola_has_its_derivatives_as_deltas():
    times = np.arange(12.0)[:, None]
    found = add_deltas(times**2)
    np.testing.assert_allclose(found[4:-4, 1:], [[2 * t, 2] for t in range(4, 8)])
    assert found[0, 1] == pytest.approx((1 - 0 + 2 * (4 - 0)) / 10)


def test_splicing_repeats_the_edges():
    frames = np.arange(3)[:, None]
    assert splice(frames, (-2, 0, 1)).tolist() == [[0, 0, 1], [0, 1, 2], [0, 2, 2]]
    assert splice(frames, (-1, 1), rows=np.array([2])).tolist() == [[1, 2]]


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize(
    ("transform", "width"), [(add_deltas, 12), (stack, 12), (add_autocorrelation, 16)]
)
def test_few_frames_keep_their_number(transform, width, count):
    found = transform(FRAMES[:count])
    assert (found.shape, found.dtype) == ((count, width), np.float32)


def test_autocorrelation_equals_numpys():
    early, late = FRAMES[4:7, 2], FRAMES[5:8, 2]
    expected = np.correlate(early, late, "full") / np.linalg.norm(early) / np.linalg.norm(late)
    np.testing.assert_allclose(add_autocorrelation(FRAMES, all_lags=True)[5, 6::4], expected, 1e-5)
    np.testing.assert_allclose(add_autocorrelation(FRAMES)[5, 6::4], expected[1:4], 1e-5)


def test_moments_of_pieces_normalise_the_whole():
    pieces = [("a", FRAMES[:7]), ("b", FRAMES * 9), ("a", FRAMES[7:]), ("a", FRAMES[:0])]
    moments = speaker_moments((speaker, Moments.of(frames)) for speaker, frames in pieces)
    expected = (FRAMES - FRAMES.mean(axis=0)) / FRAMES.std(axis=0)
    np.testing.assert_allclose(moments["a"].normalise(FRAMES), expected, atol=1e-5)
    np.testing.assert_allclose(moments["a"].weighing(3).normalise(FRAMES), expected, atol=1e-5)


def test_constant_frames_normalise_to_zero():
    frames = np.full((5, 2), 7.3, np.float32)
    assert not Moments.of(frames).normalise(frames).any()
