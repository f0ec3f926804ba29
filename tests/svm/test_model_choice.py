"""The search, multiple kernel learning and the estimates of risk, against brute force."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.svm import SVC as Libsvm
from svm_problems import clouds, objectives

from phonokern import svm
from phonokern.svm import RBF, SVC, Linear, MaxMinSVC, MultipleKernelSVC, SVCSearchCV

KERNELS = [RBF(0.3).on([0, 1]), Linear().on([2, 3, 4])]
SHARES = np.linspace(0, 1, 21)


@pytest.mark.parametrize(
    ("features", "classes", "kernel", "cv"),
    [
        (5, 2, "rbf", 4),
        (5, 4, "poly", ShuffleSplit(2, train_size=0.5, test_size=0.3, random_state=0)),
        (5, 3, "linear", 3),
        (400, 3, "rbf", 3),
    ],
)
def test_the_search_scores_as_a_plain_grid_search_does(features, classes, kernel, cv):
    X, y, new = clouds(300, features, classes, spread=1.5 / features**0.5)
    grid = {"C": [0.1, 1, 10], "gamma": np.array([0.3, 2]) / features}
    ours = SVCSearchCV(SVC(kernel=kernel), Cs=grid["C"], gammas=grid["gamma"], cv=cv).fit(X, y)
    if kernel == "linear":
        del grid["gamma"]
    theirs = GridSearchCV(Libsvm(kernel=kernel), grid, cv=cv).fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for name in ("mean_test_score", "split1_test_score"):
        np.testing.assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=0.012)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.004)
    refitted = SVC(kernel=kernel, **ours.best_params_).fit(X, y)
    np.testing.assert_array_equal(ours.predict(new), refitted.predict(new))


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_the_search_takes_groups_a_metric_and_a_class_missing_from_a_fold():
    X, y, _ = clouds()
    groups = np.where(y == 2, 0, np.arange(300) % 3)
    options = {"Cs": [1], "gammas": [0.2], "cv": GroupKFold(3), "metric": balanced_accuracy_score}
    found = SVCSearchCV(**options).fit(X, y, groups=groups).best_score_
    options = {"cv": GroupKFold(3), "groups": groups, "scoring": "balanced_accuracy"}
    assert found == pytest.approx(cross_val_score(Libsvm(gamma=0.2), X, y, **options).mean())


@pytest.mark.parametrize("classes", [2, 3])
def test_margin_weights_minimise_the_objective_at_a_fixed_trace(classes):
    X, y, _ = clouds(150, classes=classes)
    grams = np.array([kernel(X) for kernel in KERNELS])
    traces = grams.trace(axis1=1, axis2=2) / len(X)

    def objective(weights):
        gram = np.tensordot(weights, grams, 1)
        return objectives(Libsvm(kernel="precomputed").fit(gram, y), gram).sum()

    weights = MultipleKernelSVC(kernels=KERNELS).fit(X, y).weights_
    assert weights @ traces == pytest.approx(1)
    assert objective(weights) < 1.001 * min(objective([s, 1 - s] / traces) for s in SHARES)


def test_separation_weights_minimise_the_feature_space_measure():
    X, y, _ = clouds(150, classes=2)

    def measure(weights):
        gram = svm.weighted_sum(KERNELS, weights)(X)
        along = gram[:, y == 0].mean(axis=1) - gram[:, y == 1].mean(axis=1)
        first, second = along[y == 0], along[y == 1]
        return (first.std() + second.std()) / (first.mean() - second.mean())

    weights = MultipleKernelSVC(kernels=KERNELS, method="separation").fit(X, y).weights_
    assert weights.sum() == pytest.approx(1)
    assert measure(weights) <= min(measure([s, 1 - s]) for s in SHARES) + 1e-9


def accuracy(kernel, X, y):
    return cross_val_score(Libsvm(kernel="precomputed"), kernel(X), y).mean()


def test_the_grid_finds_the_best_of_its_weights():
    X, y, _ = clouds(150)
    found = MultipleKernelSVC(kernels=KERNELS, method="grid").fit(X, y)
    best = max(accuracy(svm.weighted_sum(KERNELS, [s, 1 - s]), X, y) for s in SHARES[1:-1])
    assert accuracy(found.kernel_, X, y) >= best - 1e-9


def test_the_grid_covers_three_kernels():
    X, y, _ = clouds(150)
    found = MultipleKernelSVC(kernels=[RBF(1e6), *KERNELS], method="grid").fit(X, y)
    assert found.weights_.sum() == pytest.approx(1)
    assert accuracy(found.kernel_, X, y) >= accuracy(KERNELS[0] / 2 + KERNELS[1] / 2, X, y)


def test_proportional_weights_follow_accuracy_above_the_threshold():
    X, y, _ = clouds(150)
    kernels = [*KERNELS, RBF(1e6)]
    gains = np.array([accuracy(kernel, X, y) - 0.4 for kernel in kernels]).clip(0)
    found = MultipleKernelSVC(kernels=kernels, method="proportional", threshold=0.4).fit(X, y)
    np.testing.assert_allclose(found.weights_, gains / gains.sum(), atol=0.02)
    assert found.weights_[2] == 0


@pytest.mark.parametrize("method", ["margin", "proportional"])
def test_kernels_on_noise_get_little_weight(method):
    X, y, _ = clouds(200, 2, 3, spread=2)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(200, 4))])
    kernels = [RBF(0.3).on(columns) for columns in ([2, 3], [0, 1], [4, 5])]
    found = MultipleKernelSVC(kernels=kernels, method=method).fit(X, y)
    assert accuracy(found.kernel_, X, y) > accuracy(kernels[1], X, y) - 0.03
    assert found.weights_.argmax() == 1


def test_max_min_gives_the_label_that_scores_best_when_tried():
    X, y, new = clouds(120, classes=2)
    signs, (first, second) = 2 * y - 1, (kernel(X) for kernel in KERNELS)
    gram = np.where(y[:, None] == y, np.maximum(first, second), np.minimum(first, second))
    values, axes = np.linalg.eigh(gram)
    theirs = Libsvm(kernel="precomputed", tol=1e-6).fit(axes * values.clip(0) @ axes.T, y)
    first, second = (kernel(new, X) for kernel in KERNELS)
    larger, smaller = np.maximum(first, second), np.minimum(first, second)
    tried = [s * theirs.decision_function(np.where(signs == s, larger, smaller)) for s in (-1, 1)]
    found = MaxMinSVC(kernels=KERNELS).fit(X, y).decision_function(new)
    np.testing.assert_allclose(found, (tried[1] - tried[0]) / 2, atol=0.01)


@pytest.mark.parametrize("classes", [2, 3])
def test_leave_one_out_is_what_training_without_each_row_gives(classes):
    X, y, _ = clouds(90, classes=classes, spread=0.6)
    wanted = cross_val_predict(Libsvm(gamma=0.3, C=5, tol=1e-6), X, y, cv=LeaveOneOut())
    np.testing.assert_array_equal(svm.leave_one_out(SVC(gamma=0.3, C=5, tol=1e-6), X, y), wanted)


def test_risks_describe_the_machine_and_bound_its_errors():
    X, y, new = clouds(400, 3, 2, seed=1, spread=1.5)
    settings = {"kernel": "linear", "C": 0.05}
    (risk,), theirs = svm.risks(SVC(**settings), X, y), Libsvm(**settings).fit(X, y)
    assert risk.margin == pytest.approx(2 / np.linalg.norm(theirs.coef_), rel=0.01)
    assert risk.training_error == pytest.approx(1 - theirs.score(X, y))
    sphere = minimize(
        lambda c: np.linalg.norm(X - c, axis=1).max(), X.mean(axis=0), method="Nelder-Mead"
    )
    assert risk.radius == pytest.approx(sphere.fun, rel=0.01)
    left_out = np.mean(svm.leave_one_out(SVC(**settings), X, y) != y)
    assert left_out <= risk.leave_one_out_bound <= risk.support_vectors / 400
    assert risk.vc_dimension == 4
    assert 1 - theirs.score(new, y) < risk.vc_bound < 0.5


def test_the_vc_bound_follows_vapniks_formula():
    assert svm.vc_bound(0.1, 1000, 10) == pytest.approx(0.1 + np.sqrt((62.98317 + 4.38203) / 1000))
