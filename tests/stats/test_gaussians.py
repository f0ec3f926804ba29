"""Mixtures, linear maps and state tying against SciPy, scikit-learn and planted answers."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from phonokern.asr.gmm.tree import ContextStats, tie_states
from phonokern.search.hmm import LEFT, PHONE, Topology
from phonokern.sme.reduction import reduction_for
from phonokern.sme.settings import SmeSettings
from phonokern.stats.em import even_schedule, split_and_fit
from phonokern.stats.fmllr import FmllrStats, adapt, no_adaptation
from phonokern.stats.gmm import Gmm
from phonokern.stats.lda import LdaStats


def mixtures(rng, sizes, dimensions=4):
    first = np.r_[0, np.cumsum(sizes)].astype(np.int32)
    weights = np.concatenate([rng.dirichlet([5] * size) for size in sizes])
    shape = (first[-1], dimensions)
    parts = weights, rng.normal(0, 3, shape), rng.uniform(0.5, 2, shape)
    return Gmm(first, *(part.astype(np.float32) for part in parts))


def drawn(rng, gmm, count):
    chosen = rng.choice(len(gmm.weights), count, p=gmm.weights / gmm.weights.sum())
    frames = rng.normal(gmm.means[chosen], np.sqrt(gmm.variances[chosen]))
    return frames.astype(np.float32), gmm.gaussian_states[chosen].astype(np.int32)


def test_scores_are_log_likelihoods():
    rng = np.random.default_rng(0)
    gmm = mixtures(rng, rng.integers(1, 5, 20))
    frames, states = drawn(rng, gmm, 30)[0], np.array([17, 3, 4])
    densities = norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances)).sum(axis=2)
    expected = np.transpose(
        [
            logsumexp(densities, b=gmm.weights * (gmm.gaussian_states == s), axis=1)
            for s in range(20)
        ]
    )
    assert gmm.scores(frames) == pytest.approx(expected, abs=1e-3)
    assert gmm.scores(frames, states) == pytest.approx(expected[:, states], abs=1e-3)


def test_splitting_and_reestimating_finds_planted_mixtures():
    rng = np.random.default_rng(1)
    truth, gmm = mixtures(rng, [2, 2]), Gmm.flat(2, 4)
    frames, states = drawn(rng, truth, 8000)
    schedule = [None, *even_schedule(4, splits=1, iterations=40)]
    gmm = split_and_fit(
        gmm, lambda g: g.statistics(frames, states), schedule, lambda: np.bincount(states)
    )
    assert np.sort(gmm.means, axis=0) == pytest.approx(np.sort(truth.means, axis=0), abs=0.2)


def test_discriminants_are_scikit_learns():
    rng = np.random.default_rng(2)
    frames, states = drawn(rng, mixtures(rng, [1] * 5), 5000)
    halves = (LdaStats.of(frames[n::2], states[n::2], 5) for n in (0, 1))
    ours = frames @ (next(halves) + next(halves)).discriminants(2)[0]
    theirs = LinearDiscriminantAnalysis(n_components=2).fit_transform(frames, states)
    assert np.abs(ours - ours.mean(axis=0)) == pytest.approx(np.abs(theirs), abs=0.05)


def test_the_lda_before_an_sme_machine_is_scikit_learns():
    rng = np.random.default_rng(5)
    frames, states = drawn(rng, mixtures(rng, [1] * 3), 3000)
    ours = reduction_for(frames, states, SmeSettings(reduction="lda")).apply(frames)
    theirs = LinearDiscriminantAnalysis().fit_transform(frames, states)
    assert np.abs(ours) == pytest.approx(np.abs(theirs), rel=2e-3, abs=1e-3)


@pytest.mark.parametrize("rows", [6, 200])
def test_that_lda_copes_with_few_rows_and_with_constant_or_repeated_columns(rows):
    labels = np.arange(rows) % 3
    varied = np.random.default_rng(6).normal(5 * labels[:, None], 1, (rows, 8))
    frames = np.column_stack([varied, varied, np.ones(rows)]).astype(np.float32)
    first = reduction_for(frames, labels, SmeSettings(reduction="lda")).apply(frames)[:, 0]
    assert abs(np.corrcoef(first, labels)[0, 1]) > 0.95


@pytest.mark.parametrize(("count", "undone"), [(30_000, (0.95, 1)), (10, (0, 0.5))])
def test_adaptation_undoes_a_speaker_only_as_far_as_there_is_evidence(count, undone):
    rng = np.random.default_rng(3)
    gmm = mixtures(rng, [1] * 12)
    clean, states = drawn(rng, gmm, count)
    distorted = adapt(clean, no_adaptation(4) + rng.normal(0, 0.15, (4, 5)).astype(np.float32))
    stats = FmllrStats.prior(gmm) + FmllrStats.for_speaker(gmm, distorted, distorted, states)
    left = (
        np.abs(adapt(distorted, stats.estimate()) - clean).mean() / np.abs(distorted - clean).mean()
    )
    assert undone[0] < 1 - left < undone[1]


def test_the_tree_finds_the_one_context_that_matters():
    rng = np.random.default_rng(4)
    contexts = rng.integers([2, 2, 0, 2, 0], [6, 6, 4, 6, 3], (30_000, 5))
    nasalised = (contexts[:, PHONE] == 2) & (contexts[:, LEFT] >= 4)
    sounds = np.array([0, 0, 0, 1, 8, 9])[contexts[:, PHONE]] + 3 * nasalised
    frames = rng.normal(sounds[:, None], 1, (len(sounds), 6)).astype(np.float32)
    states = tie_states(ContextStats.of(frames, contexts), 6, Topology(), 100).states(contexts)
    assert len(set(states)) == 4 * 3 + 3
    assert not set(states[nasalised]) & set(states[~nasalised])
