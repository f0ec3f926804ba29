"""The sequence loss against a sum over every path, and against finite differences."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from phonokern.asr.network.mmi import (
    CROSS_ENTROPY_WEIGHT,
    STREAMS,
    DenominatorGraph,
    Numerator,
    loss_and_gradient,
)

FRAMES, UNITS, STATES, LEAK, TOLERANCE = 4, 3, 5, 0.1, 2


def problem(seed):
    rng = np.random.default_rng(seed)
    sources, targets = np.array([[0, 0, 1, 2, 2], [1, 2, 2, 0, 2]], np.int32)
    unit_priors, probabilities, priors = (rng.random(n, np.float32) for n in (UNITS, 5, STATES))
    states = rng.integers(0, STATES, (UNITS, 2), np.int32)
    denominator = DenominatorGraph(
        states, unit_priors / unit_priors.sum(), sources, targets, probabilities, priors
    )
    numerator = Numerator(
        states[rng.integers(0, UNITS, 30)], np.r_[0, rng.integers(3, 9, 30).cumsum()]
    )
    frames = rng.integers(0, 60, STREAMS) + 3 * np.arange(FRAMES)[:, None]
    return (
        rng.normal(0, 2, (FRAMES, STREAMS, STATES)).astype(np.float32),
        denominator,
        numerator,
        frames,
    )


def denominator_score(scores, denominator):
    follows = np.tile(LEAK * denominator.unit_priors.astype(float), (UNITS, 1))
    follows[denominator.sources, denominator.targets] += denominator.probabilities
    paths = []
    for unit, *moves in itertools.product(range(UNITS), *[[None, *range(UNITS)]] * FRAMES):
        total = np.log(denominator.unit_priors[unit], dtype=float)
        for row, entered in zip(scores, moves, strict=True):
            if entered is not None:
                total, unit = total + np.log(follows[unit, entered]), entered
            total += row[denominator.states[unit, int(entered is None)]]
        paths.append(total)
    return logsumexp(paths)


def numerator_score(scores, numerator, frames):
    paths = []
    for first, *stays in itertools.product(
        range(-1, len(numerator.states) - FRAMES), *[[0, 1]] * FRAMES
    ):
        phones = first + np.cumsum(1 - np.array(stays))
        begun = numerator.starts[phones] <= frames + TOLERANCE
        if phones[0] >= 0 and (begun & (numerator.starts[phones + 1] > frames - TOLERANCE)).all():
            paths.append(scores[np.arange(FRAMES), numerator.states[phones, stays]].sum())
    return logsumexp(paths)


@pytest.mark.parametrize("seed", range(2))
def test_the_loss_and_its_gradient_are_those_of_every_path(seed):
    scores, denominator, numerator, frames = problem(seed)
    loss, gradient = loss_and_gradient(scores, denominator, numerator, frames, TOLERANCE)
    scores, nudges = scores.astype(float), np.random.default_rng(seed).normal(0, 1e-6, scores.shape)

    def losses(own, times):
        everything, reference = (
            denominator_score(own, denominator),
            numerator_score(own, numerator, times),
        )
        by_frame = logsumexp(own, b=denominator.priors, axis=1).sum() - reference
        return (
            everything - reference,
            everything - reference + CROSS_ENTROPY_WEIGHT * by_frame + 5e-5 * (own**2).sum(),
        )

    plain = [losses(scores[:, s], frames[:, s]) for s in range(STREAMS)]
    assert loss == pytest.approx(sum(pair[0] for pair in plain), rel=1e-4)
    for s in (0, 7, STREAMS - 1):
        change = losses(scores[:, s] + nudges[:, s], frames[:, s])[1] - plain[s][1]
        assert (gradient[:, s] * nudges[:, s]).sum() == pytest.approx(change, rel=1e-2)


def test_a_segment_with_more_phones_than_output_frames_has_no_gradient():
    scores, denominator, numerator, frames = problem(0)
    frames[:, 3] = 30 * np.arange(FRAMES)
    loss, gradient = loss_and_gradient(scores, denominator, numerator, frames, TOLERANCE)
    assert np.isfinite(loss)
    assert not gradient[:, 3].any()
    assert gradient[:, 4].any()
