from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from svm_problems import clouds

from phonokern.svm import SVC
from phonokern.svm.multiclass.calibration import FOLD, fit_sigmoid, held_out_sigmoid


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_sigmoid_minimises_platts_loss(scale):
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=500), rng.uniform(0.5, 2, 500)
    positive = rng.random(500) < expit(3 * scores - 1)
    count = positive.sum()
    targets = np.where(positive, (count + 1) / (count + 2), 1 / (500 - count + 2))

    def loss(line):
        logits = line[0] * scores + line[1]
        return weights @ (targets * logits + np.logaddexp(0, -logits))

    a, b = fit_sigmoid(scores * scale, positive, weights)
    np.testing.assert_allclose([a * scale, b], minimize(loss, [0, 0]).x, atol=1e-3)


def pairwise_probabilities():
    X, y, new = clouds(400, classes=7)
    machine = SVC(probability=True).fit(X, y.clip(0, 4)).machine_
    first, second = np.triu_indices(5, 1)
    r = np.zeros((40, 5, 5))
    a, b = machine.sigmoids.T
    r[:, first, second] = expit(-a * machine.scores(new[:40]) - b)
    r[:, second, first] = 1 - r[:, first, second]
    return machine, new[:40], r


def test_wus_coupling_solves_its_linear_system():
    machine, rows, pairs = pairwise_probabilities()
    for found, r in zip(machine.probabilities(rows), pairs, strict=True):
        wanted = np.linalg.solve(np.diag((r**2).sum(axis=0)) - r * r.T + 1, np.ones(5))
        np.testing.assert_allclose(found, wanted / wanted.sum(), atol=1e-4)


def test_hasties_coupling_minimises_the_weighted_divergence():
    machine, rows, pairs = pairwise_probabilities()
    sizes = machine.class_sizes[:, None] + machine.class_sizes
    for found, r in zip(
        replace(machine, coupling="hastie").probabilities(rows), pairs, strict=True
    ):

        def divergence(logs, r=r):
            return np.sum(sizes * r * np.logaddexp(0, logs - logs[:, None]))

        np.testing.assert_allclose(found, softmax(minimize(divergence, np.zeros(5)).x), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"calibration": "holdout"},
        {"coupling": "hastie"},
        {"multi_class": "ovr"},
        {"multi_class": "joint"},
    ],
)
def test_probabilities_are_fair_on_new_rows_and_agree_with_predict(classes, settings):
    X, y, new = clouds(600, classes=classes, spread=0.9)
    y = np.array(["z", "a", "m", "b"])[y]
    # These settings learn the training rows by heart, so only held-out scores can calibrate.
    svc = SVC(probability=True, C=10, gamma=1, **settings).fit(X, y)
    found = svc.predict_proba(new)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_array_equal(svc.classes_[found.argmax(axis=1)], svc.predict(new))
    assert found.max(axis=1).mean() == pytest.approx(svc.score(new, y), abs=0.1)
    assert log_loss(y, found) < 0.9 * np.log(classes)


@pytest.mark.parametrize("each", [1, 2, 5])
def test_tiny_classes_still_get_the_right_label(each):
    X, y, new = clouds(3 * each, spread=8)
    assert SVC(probability=True).fit(X, y).predict(new).tolist() == y.tolist()


def test_class_weights_reach_the_probabilities():
    X, y, new = clouds(1000, 2, 10, spread=0.5)
    rare = y == 0
    plain, balanced = (
        SVC(probability=True, class_weight=weight).fit(X, rare).predict(new)[rare].mean()
        for weight in (None, "balanced")
    )
    assert plain < 0.2 < 0.5 < balanced


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("rare", [1, 4, 5, 20])
def test_probabilities_never_overrule_the_svm_on_a_small_class(rare, class_weight):
    X, y, new = clouds(400, classes=2, seed=rare, spread=0.7)
    kept = np.r_[np.flatnonzero(y == 0), np.flatnonzero(y == 1)[:rare]]
    plain, calibrated = (
        SVC(probability=wanted, class_weight=class_weight).fit(X[kept], y[kept]).predict(new)
        for wanted in (False, True)
    )
    np.testing.assert_array_equal(calibrated, plain)


@pytest.mark.parametrize(("scheme", "classes"), [("ovo", 30), ("ovr", 30), ("joint", 6)])
def test_probabilities_cost_no_accuracy_on_many_small_classes(scheme, classes):
    X, y, new = clouds(60 * classes, 12, classes, spread=0.8)
    kept = np.concatenate([np.flatnonzero(y == k)[: 3 + k % 9] for k in range(classes)])
    settings = {"multi_class": scheme, "class_weight": "balanced", "C": 3}
    plain, calibrated = (
        SVC(probability=wanted, **settings).fit(X[kept], y[kept]).predict(new)
        for wanted in (False, True)
    )
    np.testing.assert_array_equal(calibrated, plain)


@pytest.mark.parametrize(("rows", "offset", "learnt"), [(4000, 1, 1), (4000, 0.02, 0), (90, 1, 0)])
def test_only_a_threshold_that_many_rows_clearly_call_for_is_learnt(rows, offset, learnt):
    rng = np.random.default_rng(0)
    scores, folds = rng.normal(size=rows), np.ones(rows, FOLD)
    signs = np.where(rng.random(rows) < expit(2 * scores - offset), 1.0, -1.0)
    _, b = held_out_sigmoid(scores, signs, np.ones(rows), folds)
    assert b == pytest.approx(learnt, rel=0.1)
