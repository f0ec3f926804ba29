"""The exact searches against the enumeration of every path."""

from itertools import combinations, product

import numpy as np
import pytest

from phonokern.search.boundary_chain import BARRED, boundary_posteriors
from phonokern.search.phone_graph import transcript_graph
from phonokern.search.trellis import Trellis

FRAMES = 11
WORDS = [[((2,), 0.7), ((3, 2), 0.3)], [((4,), 1.0)]]


def arc_sequences(trellis, vertex=0, room=FRAMES // 3):
    if vertex == trellis.end:
        yield ()
    for arc in np.flatnonzero(trellis.sources == vertex) if room else ():
        yield from ((arc, *rest) for rest in arc_sequences(trellis, trellis.targets[arc], room - 1))


def every_path(trellis, scores, stay, joins):
    for arcs in arc_sequences(trellis):
        for cuts in combinations(range(1, FRAMES), 3 * len(arcs) - 1):
            bounds, shares = [0, *cuts, FRAMES], np.zeros(scores.shape)
            total = trellis.weights[list(arcs)].sum() + joins[bounds[3::3]].sum()
            for place, (arc, part) in enumerate(product(arcs, range(3))):
                column, (first, end) = trellis.columns[arc], bounds[place : place + 2]
                shares[first:end, column, part] = 1
                total += (end - first - 1) * np.log(stay[column]) + np.log(1 - stay[column])
            yield total + (shares * scores).sum(), arcs, bounds[:-1], shares


@pytest.mark.parametrize("seed", range(3))
def test_both_searches_agree_with_enumeration(seed):
    random, trellis = np.random.default_rng(seed), Trellis.of(transcript_graph(WORDS, -0.5))
    scores = random.normal(0, 1.5, (FRAMES, 4, 3)).astype(np.float32)
    given = scores, random.uniform(0.2, 0.8, 4), random.normal(size=FRAMES + 1)
    paths = list(every_path(trellis, *given))
    chances = np.exp([path[0] for path in paths])
    chances /= chances.sum()

    shares, visits = trellis.occupancy(*given)
    assert shares == pytest.approx(np.tensordot(chances, [p[3] for p in paths], 1), abs=1e-5)
    counts = [np.bincount(trellis.columns[list(p[1])], minlength=4) for p in paths]
    assert visits == pytest.approx(chances @ counts, abs=1e-5)
    arcs, firsts = trellis.best_path(*given)
    assert (tuple(arcs), firsts.ravel().tolist()) == paths[chances.argmax()][1:3]


def test_too_few_frames_give_no_path_unless_the_end_is_open():
    trellis = Trellis.of(transcript_graph(WORDS, None))
    given = np.zeros((5, 3, 3), np.float32), np.full(3, 0.5), np.zeros(6)
    assert not trellis.occupancy(*given)[0].any()
    assert not len(trellis.best_path(*given)[0])
    assert len(trellis.best_path(*given, open_end=True)[0]) == 1


def test_boundary_chances_agree_with_enumeration():
    random = np.random.default_rng(0)
    candidates = np.array([[0, 0, 0], [3, 5, 7], [6, 8, 11], [15, 15, 15]])
    own, scores = random.normal(size=(4, 3)), random.normal(size=(15, 2, 3))
    own[[0, -1], 1:] = BARRED
    columns, durations = np.array([0, 1, 0]), np.array([[1.5, 2.0], [1.2, 4.0], [0.0, 0.0]])
    expected = np.zeros((4, 3))
    for picks in product([0], range(3), range(3), [0]):
        bounds = candidates[range(4), picks]
        if np.diff(bounds).min() >= 2:
            total = own[range(4), picks].sum()
            for first, end, column, (mean, precision) in zip(
                bounds, bounds[1:], columns, durations, strict=False
            ):
                edge = round((end - first) / 3)
                parts = [0] * edge + [1] * (end - first - 2 * edge) + [2] * edge
                total += scores[range(first, end), column, parts].sum()
                total -= precision / 2 * (np.log(end - first) - mean) ** 2
            expected[range(4), picks] += np.exp(total)
    found = boundary_posteriors(candidates, own, scores, columns, durations)
    assert found == pytest.approx(expected / expected[0].sum(), abs=1e-5)
