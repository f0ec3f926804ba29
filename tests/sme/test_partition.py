import itertools

import numpy as np
import pytest

from phonokern.sme.centres import correlation_matrix, section_centres, state_templates
from phonokern.sme.partition import CLASSES, learned
from phonokern.sme.phone_sets import fold_38, fold_39
from phonokern.sme.windows import PhoneSpan, SegmentedFrames, cut_windows, stacked

TIMIT = """aa ae ah ao aw ax ax-h axr ay b bcl ch d dcl dh dx eh el em en eng epi er ey f g gcl h#
hh hv ih ix iy jh k kcl l m n ng nx ow oy p pau pcl q r s sh t tcl th uh uw ux v w y z zh""".split()  # noqa: SIM905


def one_phone(frames, **options):
    return cut_windows(
        [SegmentedFrames(np.array(frames, np.float32), [PhoneSpan(0, len(frames), 0)], 0)],
        **options,
    )


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (1, ""),
        (2, ""),
        (3, "SME"),
        (4, "SMM MME"),
        (5, "SMM MMM MME"),
        (13, "SSS SSS SSM SMM MMM MMM MMM MME MEE EEE EEE"),
    ],
)
def test_windows_are_named_as_in_the_thesis(length, expected):
    assert " ".join(CLASSES[c] for c in one_phone(np.zeros((length, 1))).classes) == expected


def test_with_edges_every_frame_has_a_window():
    windows = one_phone(np.zeros((3, 1)), edges=True)
    assert [CLASSES[c] for c in windows.classes] == ["SSM", "SME", "MEE"]


def test_the_learned_partition_is_the_best_of_all():
    frames = np.random.default_rng(0).normal(size=(11, 3))

    def scatter(cuts):
        return sum(((part - part.mean(axis=0)) ** 2).sum() for part in np.split(frames, cuts))

    best = min(itertools.combinations(range(1, 11), 2), key=scatter)
    assert tuple(np.flatnonzero(np.diff(learned(frames))) + 1) == best


def test_templates_follow_the_class_names_and_average_to_three_states():
    centres = section_centres(one_phone([[0], [2], [4], [4], [6], [14]], edges=True), 1)
    assert centres.ravel().tolist() == [1, 4, 10]
    assert state_templates(centres, 7)[1].ravel().tolist() == [1, 1, 4]
    assert state_templates(centres, 8, window=5)[7].ravel().tolist() == [1, 1, 4, 10, 10]
    assert state_templates(centres, 3).reshape(3, 3).tolist() == [
        [1, 1, 2.5],
        [3, 4, 6],
        [7, 10, 10],
    ]
    assert state_templates(centres, 3, pure=True).reshape(3, 3)[:, 2].tolist() == [1, 4, 10]


def test_clusters_find_two_ways_of_saying_a_phone():
    windows = one_phone([[0], [9]] * 6, edges=True)
    assert sorted(section_centres(windows, 1, clusters=2)[0, :, 1, 0]) == [0, 9]


@pytest.mark.parametrize("window", [3, 5])
def test_the_matrix_cross_correlates_each_coefficient(window):
    template, frames = np.random.default_rng(0).normal(size=(2, window, 4))
    found = correlation_matrix(template) @ stacked(frames, np.array([window // 2]), window)[0]
    expected = [np.correlate(template[:, c], frames[:, c], "full") for c in range(4)]
    np.testing.assert_allclose(found.reshape(-1, 4).T, expected, atol=1e-5)


def test_the_foldings_have_their_published_sizes():
    assert len(TIMIT) == 61
    assert len({fold_39(label) for label in TIMIT} - {None}) == 39
    assert len({fold_38(label) for label in TIMIT} - {None}) == 38
