"""The machines beyond LIBSVM's, each against its own definition."""

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC as Libsvm
from svm_problems import clouds

from phonokern.svm import RBF, SVC, VirtualSVC
from phonokern.svm.multiclass import joint
from phonokern.svm.solver import decomposition as solver


def test_one_vs_rest():
    X, y, new = clouds(classes=4)
    wanted = OneVsRestClassifier(Libsvm()).fit(X, y).decision_function(new)
    found = SVC(multi_class="ovr").fit(X, y).decision_function(new)
    np.testing.assert_allclose(found, wanted, atol=5e-3)


def joint_slack(scores, y):
    return (scores + 2 - scores[np.arange(len(y)), y, None]).clip(0).sum() - 2 * len(y)


@pytest.mark.parametrize("rows", [90, 900])
@pytest.mark.parametrize(
    ("kernel", "C"), [(RBF(0.2), 1), (RBF(0.2), 30), (RBF(1), 1e-3), ("linear", 1)]
)
def test_the_joint_machine_closes_its_duality_gap(rows, kernel, C):
    X, y, _ = clouds(rows, classes=5)
    X, y = X + 1000, y.clip(0, 3)
    svc = SVC(multi_class="joint", kernel=kernel, C=C).fit(X, y)
    beta, vectors = svc.dual_coef_, svc.support_vectors_
    vectors = vectors - 1000
    gram = vectors @ vectors.T if kernel == "linear" else kernel(vectors)
    length, is_own = np.trace(beta @ gram @ beta.T), np.arange(4)[:, None] == y[svc.support_]
    alpha = -beta[~is_own]
    assert 0 <= alpha.min() <= alpha.max() <= C
    np.testing.assert_allclose(beta.sum(axis=0), 0, atol=0.01 * C)
    np.testing.assert_allclose(beta.sum(axis=1), 0, atol=1e-9)
    primal = length / 2 + C * joint_slack(svc.decision_function(X), y)
    assert primal == pytest.approx(2 * alpha.sum() - length / 2, rel=2e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_linear_programme_reaches_the_optimum_of_the_whole(classes):
    X, y, _ = clouds(150, classes=classes)
    gram, own = RBF(0.2)(X), np.eye(classes)[y]
    rows, rivals = np.nonzero(own == 0)
    sides = own[rows] - np.eye(classes)[rivals]
    constraints = np.hstack([gram[rows] * sides[:, y], np.eye(len(rows)), sides])
    costs = np.r_[np.ones(150), np.full(len(rows), 3), np.zeros(classes)]
    bounds = [(0, None)] * (150 + len(rows)) + [(None, None)] * classes
    wanted = linprog(costs, -constraints, np.full(len(rows), -2), bounds=bounds).fun
    svc = SVC(multi_class="joint_lp", gamma=0.2, C=3).fit(X, y)
    found = svc.dual_coef_.sum() + 3 * joint_slack(svc.machine_.scores(X), y)
    assert found == pytest.approx(wanted, rel=1e-5)
    assert svc.score(X, y) > 0.8


def test_a_hard_margin_is_the_widest_that_separates():
    X, y = np.array([[0, 0], [0, 1], [0.001, 0], [0.001, 1], [5, 3]]), [0, 0, 1, 1, 1]
    svc = SVC(kernel="linear", C=np.inf).fit(X, y)
    np.testing.assert_allclose(svc.coef_, [[2000, 0]], atol=1)
    X, y, _ = clouds(classes=2, spread=0.3)
    margins = (2 * y - 1) * SVC(C=np.inf, gamma=0.5).fit(X, y).decision_function(X)
    assert margins.min() == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("scheme", ["ovo", "joint"])
def test_a_hard_margin_that_cannot_be_had_gets_a_warning(scheme, monkeypatch):
    monkeypatch.setattr(solver, "_DEFAULT_MAX_STEPS", 100_000)
    monkeypatch.setattr(joint, "_DEFAULT_MAX_STEPS", 100_000)
    with pytest.warns(ConvergenceWarning, match="does not separate"):
        SVC(kernel="linear", C=np.inf, multi_class=scheme).fit(*clouds(100, 2, spread=0.3)[:2])


def test_squared_slack_is_a_hard_margin_with_a_larger_diagonal():
    X, y, new = clouds(classes=2)
    gram = RBF(0.2)(X) + np.eye(len(X)) / (2 * 3)
    wanted = Libsvm(kernel="precomputed", C=1e9).fit(gram, y).decision_function(RBF(0.2)(new, X))
    found = SVC(loss="squared_hinge", C=3, gamma=0.2).fit(X, y).decision_function(new)
    np.testing.assert_allclose(found, wanted, atol=5e-3)


def test_each_pair_may_have_its_own_parameters():
    X, y, new = clouds()
    y = np.array(["a", "b", "c"])[y]
    own = {("c", "a"): {"C": 20, "gamma": 1}, ("b", "c"): {"kernel": "linear"}}
    svc = SVC(gamma=0.1, pair_params=own, decision_function_shape="ovo").fit(X, y)
    for number, (pair, settings) in enumerate({("a", "b"): {}, **own}.items()):
        rows = np.isin(y, pair)
        wanted = Libsvm(**{"gamma": 0.1, **settings}).fit(X[rows], y[rows]).decision_function(new)
        np.testing.assert_allclose(svc.decision_function(new)[:, number], -wanted, atol=0.01)
    np.testing.assert_array_equal(svc.support_vectors_, X[svc.support_])


@pytest.mark.parametrize("scheme", ["ovo", "ovr", "joint"])
def test_a_warm_start_saves_steps_and_changes_no_answer(scheme):
    X, y, new = clouds(600)
    settings = {"C": 10, "gamma": 0.2, "multi_class": scheme, "tol": 1e-4}
    cold = SVC(**settings).fit(X, y)
    warm = SVC(**settings, warm_start=True).fit(X, y).fit(X, y)
    assert warm.n_iter_.sum() < cold.n_iter_.sum() / 2
    for rows, labels in ((new[:400], y[:400] % 2), (X[::-1], y), (new[:100], y[:100]), (X, y)):
        warm.fit(rows, labels)
    np.testing.assert_allclose(warm.machine_.scores(new), cold.machine_.scores(new), atol=0.01)


def test_a_growing_set_ends_where_one_fit_would():
    X, y, new = clouds(600)
    y[:200] %= 2
    svc = SVC()
    for part in np.split(np.arange(600), [200, 400, 599]):
        svc.grow(X[part], y[part])
    whole = SVC().fit(X, y)
    np.testing.assert_allclose(svc.machine_.scores(new), whole.machine_.scores(new), atol=0.01)
    assert svc.n_iter_.sum() < whole.n_iter_.sum() / 2


def test_a_refused_batch_loses_no_rows():
    X, y, _ = clouds()
    svc = SVC().grow(X[:200], y[:200])
    with pytest.raises(ValueError, match="continuous"):
        svc.grow(X[200:], y[200:] + 0.5)
    assert svc.grow(X[200:], y[200:]).shape_fit_ == X.shape


def test_virtual_support_vectors_teach_an_invariance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y, seen = abs(X[:, 0]) > 0.7, X[:, 0] > 0
    plain = SVC(gamma=1, C=10).fit(X[seen], y[seen])
    virtual = VirtualSVC(SVC(gamma=1, C=10, probability=True), transforms=np.negative)
    virtual.fit(X[seen], y[seen])
    assert plain.score(X[~seen], y[~seen]) < 0.8 < 0.9 < virtual.score(X[~seen], y[~seen])
    rows, labels = np.vstack([X[seen], -plain.support_vectors_]), y[seen]
    wanted = Libsvm(gamma=1, C=10).fit(rows, np.r_[labels, labels[plain.support_]])
    np.testing.assert_allclose(virtual.decision_function(X), wanted.decision_function(X), atol=0.01)
