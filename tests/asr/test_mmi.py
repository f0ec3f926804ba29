"""The sequence loss against a sum over every path, and against finite differences."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from phonokern.asr.network.mmi import FRAME_SHARE, STREAMS, DenominatorGraph, Numerator, slopes

STEPS, UNITS, STATES, LEAK, TOLERANCE = 4, 3, 5, 0.1, 2


def problem(seed):
    rng = np.random.default_rng(seed)
    sources, targets = np.array([[0, 0, 1, 2, 2], [1, 2, 2, 0, 2]], np.int32)
    shares, chances, priors = (rng.random(n, np.float32) for n in (UNITS, 5, STATES))
    states = rng.integers(0, STATES, (UNITS, 2), np.int32)
    rivals = DenominatorGraph(states, shares / shares.sum(), sources, targets, chances, priors)
    said = Numerator(states[rng.integers(0, UNITS, 30)], np.r_[0, rng.integers(3, 9, 30).cumsum()])
    frames = rng.integers(0, 60, STREAMS) + 3 * np.arange(STEPS)[:, None]
    return rng.normal(0, 2, (STEPS, STREAMS, STATES)).astype(np.float32), rivals, said, frames


def rival_score(scores, rivals):
    follows = np.tile(LEAK * rivals.shares.astype(float), (UNITS, 1))
    follows[rivals.sources, rivals.targets] += rivals.chances
    paths = []
    for unit, *moves in itertools.product(range(UNITS), *[[None, *range(UNITS)]] * STEPS):
        total = np.log(rivals.shares[unit], dtype=float)
        for row, entered in zip(scores, moves, strict=True):
            if entered is not None:
                total, unit = total + np.log(follows[unit, entered]), entered
            total += row[rivals.states[unit, int(entered is None)]]
        paths.append(total)
    return logsumexp(paths)


def said_score(scores, said, frames):
    paths = []
    for first, *stays in itertools.product(range(-1, len(said.states) - STEPS), *[[0, 1]] * STEPS):
        phones = first + np.cumsum(1 - np.array(stays))
        begun = said.starts[phones] <= frames + TOLERANCE
        if phones[0] >= 0 and (begun & (said.starts[phones + 1] > frames - TOLERANCE)).all():
            paths.append(scores[np.arange(STEPS), said.states[phones, stays]].sum())
    return logsumexp(paths)


@pytest.mark.parametrize("seed", range(2))
def test_the_loss_and_its_slopes_are_those_of_every_path(seed):
    scores, rivals, said, frames = problem(seed)
    loss, found = slopes(scores, rivals, said, frames, TOLERANCE)
    scores, nudges = scores.astype(float), np.random.default_rng(seed).normal(0, 1e-6, scores.shape)

    def losses(own, times):
        rival, right = rival_score(own, rivals), said_score(own, said, times)
        by_frame = logsumexp(own, b=rivals.priors, axis=1).sum() - right
        return rival - right, rival - right + FRAME_SHARE * by_frame + 5e-5 * (own**2).sum()

    plain = [losses(scores[:, s], frames[:, s]) for s in range(STREAMS)]
    assert loss == pytest.approx(sum(pair[0] for pair in plain), rel=1e-4)
    for s in (0, 7, STREAMS - 1):
        change = losses(scores[:, s] + nudges[:, s], frames[:, s])[1] - plain[s][1]
        assert (found[:, s] * nudges[:, s]).sum() == pytest.approx(change, rel=1e-2)


def test_a_stretch_with_more_phones_than_steps_teaches_nothing():
    scores, rivals, said, frames = problem(0)
    frames[:, 3] = 30 * np.arange(STEPS)
    loss, found = slopes(scores, rivals, said, frames, TOLERANCE)
    assert np.isfinite(loss)
    assert not found[:, 3].any()
    assert found[:, 4].any()
