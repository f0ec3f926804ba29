"""The shared-basis network against finite differences, and its estimator against SVC."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_circles
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from phonokern.svm import BasisClassifier
from phonokern.svm.network.residual import ResidualNetwork


def plain_scores(network, rows):
    """The formula, for one stream, in double precision."""

    def rms_norm(hidden):
        return np.c_[hidden / np.sqrt((hidden**2).mean(axis=1, keepdims=True)), np.ones(len(rows))]

    hidden = np.c_[rows, np.ones(len(rows))] @ network.input_weights.T
    for layer, lag in enumerate(network.lags):
        padded, (before, now, after) = np.pad(hidden, ((lag, lag), (0, 0))), network.taps[layer]
        mixed = before * padded[: len(rows)] + now * hidden + after * padded[2 * lag :]
        kernel = np.maximum(rms_norm(mixed if lag else hidden) @ network.up_weights[layer], 0) ** 2
        hidden = hidden + kernel @ network.down_weights[layer].T
    return rms_norm(hidden) @ network.output_weights


def test_scores_and_gradients_follow_the_formula():
    rng, streams = np.random.default_rng(0), 2
    network = ResidualNetwork.random(5, 3, 6, 9, (1, 0, 2), rng)
    network.output_weights[:] *= 50
    rows, upstream = (
        rng.standard_normal((14, 5), np.float32),
        rng.standard_normal((14, 3), np.float32),
    )
    exact = ResidualNetwork(
        *(a.astype(float) for a in [*vars(network).values()][:-1]), network.lags
    )

    def loss():
        return sum(
            (plain_scores(exact, rows[s::streams]) * upstream[s::streams]).sum()
            for s in range(streams)
        )

    activations = network.forward(rows, streams)
    assert activations.scores[1::streams] == pytest.approx(
        plain_scores(exact, rows[1::streams]), abs=1e-4
    )
    for matrix, gradient in zip(
        exact.matrices(), network.backward(activations, upstream), strict=True
    ):
        before, nudge = loss(), 1e-7 * rng.standard_normal(matrix.shape)
        matrix += nudge
        assert (gradient * nudge).sum() == pytest.approx(loss() - before, rel=1e-2, abs=1e-10)


def test_digits_are_as_good_as_an_exact_svm_whatever_the_threads(tmp_path):
    X, y = load_digits(return_X_y=True)
    np.save(tmp_path / "rows.npy", X[::2])
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    one, two = (BasisClassifier(random_state=0, n_jobs=n).fit(mapped, y[::2]) for n in (1, 2))
    assert np.array_equal(one.predict_proba(X), two.predict_proba(X))
    assert one.score(X[1::2], y[1::2]) > SVC().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) - 0.02


def test_rings_far_from_the_origin_are_told_apart():
    X, y = make_circles(600, noise=0.05, factor=0.5, random_state=0)
    X = 1e7 + np.c_[X, np.zeros(len(X))]
    fitted = BasisClassifier(random_state=0).fit(X[:400], np.where(y[:400], "in", "out"))
    assert fitted.score(X[400:], np.where(y[400:], "in", "out")) > 0.98


def test_it_keeps_the_contract_of_an_estimator():
    check_estimator(BasisClassifier(n_centres=16, n_layers=1, rank=6, random_state=0), on_skip=None)
