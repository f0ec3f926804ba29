from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonokern.formats.records import Interval
from phonokern.formats.watermark import (
    began_word,
    changed_phones,
    is_marked,
    own_times,
    retimed,
    watermark,
)


def tier(times):
    return [Interval(a, b, f"p{n}") for n, (a, b) in enumerate(pairwise(times))]


def marked_times(count=40, start=0.2, seed=0):
    times = (start + np.cumsum(np.random.default_rng(seed).uniform(0.01, 0.2, count))).tolist()
    return list(watermark([], tier(times), 0, times[-1] + 1).values())


@given(st.floats(0, 80_000), st.lists(st.floats(1e-5, 0.3), min_size=1, max_size=30))
def test_marked_times_keep_their_order_stay_near_and_are_known_again(start, lengths):
    times = [start, *(start + np.cumsum(lengths)).tolist()]
    moved = watermark([], tier(times), times[0], times[-1])
    found = np.array([moved[time] for time in times])
    assert (np.diff(found) > 0).all() and start - 1e-6 < found[0] and found[-1] <= times[-1]
    assert np.abs(found - times)[1:-1].max(initial=0) < 0.0055
    assert all(is_marked(float(repr(time))) for time in found.tolist())


def test_the_mark_never_changes():
    words, phones = [Interval(0.5, 1.0, "été")], tier([0.5, 0.75, 1.0])
    assert list(watermark(words, phones, 0, 2).values()) == [0.5002572517, 0.7501080026, 0.999214]


def test_a_time_with_room_moves_by_under_three_milliseconds_and_without_bias():
    times = np.cumsum(np.random.default_rng(0).uniform(0.01, 0.2, 3000)).tolist()
    shifts = np.subtract(list(watermark([], tier(times), 0, 1e4).values()), times)
    assert np.abs(shifts).max() < 0.003 and abs(shifts.mean()) < 1e-4


@pytest.mark.parametrize("decimals", [17, 9, 7, 6])
@pytest.mark.parametrize("start", [0.2, 9000])
def test_exactly_the_moved_time_is_the_users(decimals, start):
    times = marked_times(start=start)
    times[7] += 0.004
    times = [round(time, decimals) for time in times]
    assert own_times(times) == (frozenset(times) - {times[7]}, False, False)


@pytest.mark.parametrize(
    "save",
    [lambda t: round(t, 3), lambda t: int(t * 1000) / 1000, lambda t: round(t * 8000) / 8000],
    ids=["rounded", "truncated", "samples"],
)
def test_times_that_lost_their_digits_are_still_known(save):
    times = list(map(save, marked_times(12)))
    assert own_times(times)[:2] == (frozenset(times), True)


@pytest.mark.parametrize("rate", [100, 1000, 16_000, 44_100, 10**6, 10**15])
def test_a_persons_times_are_not_taken_for_ours(rate):
    random = np.random.default_rng(0)
    tiers = (np.cumsum(random.uniform(0.02, 0.2, random.integers(2, 60))) for _ in range(500))
    assert sum(bool(own_times((np.rint(one * rate) / rate).tolist())) for one in tiers) <= 1


def test_changed_labels_leave_a_trace():
    phones, words = tier([0.1, 0.2, 0.3, 0.4, 0.5]), [Interval(0.1, 0.5, "cat")]
    moved = watermark(words, phones, 0, 1)
    phones = retimed(phones, moved)
    assert not changed_phones(phones)
    assert began_word(moved[0.1], "", "cat") and not began_word(moved[0.1], "", "hat")
    renamed = [*phones[:2], phones[2]._replace(label="x"), phones[3]]
    assert changed_phones(renamed) == {phones[1].start, phones[2].start}
    assert changed_phones(phones[:2] + phones[3:]) == {phones[1].start}
