import numpy as np
import pytest
from scipy import stats

from phonokern.evaluation.bootstrap import Estimate, bootstrap_percent


def test_speakers_of_equal_size_give_the_t_interval_of_their_rates():
    errors = np.array([20, 24, 31, 27, 18])
    estimate = bootstrap_percent(errors, list("abcde"), totals=100)
    expected = stats.t.interval(0.95, 4, errors.mean(), stats.sem(errors))
    assert estimate.value == 24
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=0.3)


def test_more_items_from_the_same_speakers_do_not_narrow_the_interval():
    hits, speakers = [1, 1, 1, 0, 1, 0, 1, 1, 0, 1], list("aabbccddee")
    assert bootstrap_percent(hits * 50, speakers * 50) == bootstrap_percent(hits, speakers)


def test_the_interval_stays_within_its_limits():
    assert bootstrap_percent([1, 0], ["a", "b"]) == Estimate(50, 0, 100)


def test_one_speaker_gives_no_interval():
    assert str(bootstrap_percent([1, 0, 0, 0], ["a"] * 4)) == "25.0"


def test_a_speaker_with_only_insertions_leaves_the_interval_finite():
    estimate = bootstrap_percent([2, 1], ["a", "b"], totals=[0, 10], limits=(0, np.inf))
    assert estimate.value == 30
    assert np.isfinite(estimate.high)
