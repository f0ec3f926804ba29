"""SVR, NuSVR, NuSVC and OneClassSVM against scikit-learn's, which are LIBSVM."""

import numpy as np
import pytest
import sklearn.svm
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from svm_problems import clouds, dense

import phonokern.svm
from phonokern.svm import RBF, SVR, Linear, NuSVC, NuSVR, OneClassSVM

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ["SVR", "NuSVR", "NuSVC", "OneClassSVM"]


def problem(name, rows=200, features=5, seed=0, classes=3):
    X, y, new = clouds(rows, features, classes, seed)
    if name.endswith("SVR"):
        y = np.sin(X[:, 0]) + y / 2 + np.random.default_rng(seed).normal(0, 0.2, rows)
    return X, y, new


def values(machine, rows):
    return getattr(machine, "decision_function", machine.predict)(rows)


def assert_agrees(name, X, y, new, weights=None, **settings):
    if name == "NuSVC":
        settings["decision_function_shape"] = "ovo"
    ours = getattr(phonokern.svm, name)(**settings).fit(X, y, weights)
    exact = settings | {"tol": 1e-6, "cache_size": 200}
    theirs = getattr(sklearn.svm, name)(**exact).fit(X, y, weights)
    wanted = values(theirs, new)
    np.testing.assert_allclose(values(ours, new), wanted, atol=0.01 * max(wanted.std(), 1))
    return ours, theirs


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(12))
def test_random_problems(name, seed):
    rng = np.random.default_rng(seed)
    X, y, new = problem(name, rng.integers(30, 400), rng.integers(4, 30), seed, rng.integers(2, 7))
    X, new = X + 1, new + 1  # so that a linear one-class machine has an origin to keep away from
    if seed % 5 == 0:
        X, new = (sparse.csr_matrix(rows * (abs(rows) > 2.2)) for rows in (X, new))
    settings = {"kernel": ["rbf", "linear", "poly"][seed % 3], "coef0": 1, "shrinking": seed != 3}
    settings |= {"epsilon": rng.random() / 3} if name == "SVR" else {"nu": rng.uniform(0.5, 0.7)}
    if name.endswith("SVR"):
        settings["C"] = 10 ** rng.uniform(-1, 0.5)
    weights = rng.uniform(0.7, 1.5, len(y)) if seed % 2 else None
    assert_agrees(name, X, y, new, weights, tol=1e-4, **settings)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("cache_size", [200, 1])
def test_problems_that_start_from_a_sample_and_use_working_sets(name, cache_size):
    X, y, new = problem(name, 2600, 8, classes=2)
    assert_agrees(name, X, y, new[:300], cache_size=cache_size)


@pytest.mark.parametrize("name", NAMES)
def test_the_fitted_attributes_are_libsvms(name):
    X, y, new = problem(name, 60, classes=2)
    ours, theirs = assert_agrees(name, X + 2, y, new, kernel="linear")
    for attribute in ("support_", "support_vectors_", "n_support_", "dual_coef_", "coef_"):
        found, wanted = getattr(ours, attribute), getattr(theirs, attribute)
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted, atol=2e-3)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-3, atol=1e-3)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)


@pytest.mark.parametrize("name", NAMES)
def test_every_way_of_giving_a_kernel(name):
    X, y, new = problem(name)
    assert_agrees(name, rbf_kernel(X), y, rbf_kernel(new, X), kernel="precomputed")
    assert_agrees(name, X, y, new, kernel=laplacian_kernel)
    assert_agrees(name, X, y, new, kernel=RBF(0.2) + 0.1 * Linear().on([0, 1]))
    assert_agrees(name, X, y, new, kernel="sigmoid", gamma=0.01)


def test_targets_far_from_zero_and_widely_spread_keep_their_digits():
    X, y, new = problem("SVR", 500)
    for kind, settings in ((SVR, {"epsilon": 1e3}), (NuSVR, {})):
        ours = kind(C=1e4, **settings).fit(X, 1e4 * y + 1e9)
        exact = kind(C=1e4, tol=1e-6, **settings).fit(X, 1e4 * y)
        np.testing.assert_allclose(ours.predict(new) - 1e9, exact.predict(new), atol=0.05)


def test_nu_regression_whose_tube_closes():
    X, y, new = problem("NuSVR", 80)
    assert_agrees("NuSVR", X, y, new, nu=1.0, C=100)


def test_targets_inside_the_tube_need_no_support_vectors():
    X, y, new = problem("SVR")
    for rows in (X, sparse.csr_matrix(X * (X > 2))):
        svr = SVR(epsilon=100).fit(rows, y)
        assert dense(svr.dual_coef_).shape == (1, 0)
        np.testing.assert_allclose(svr.predict(new), (y.min() + y.max()) / 2, atol=1e-4)


@pytest.mark.parametrize("nu", [0.02, 0.3, 1.0])
def test_nu_bounds_the_outliers_and_the_support_vectors(nu):
    X, _, _ = clouds(500)
    detector = OneClassSVM(nu=nu).fit(X)
    assert (detector.decision_function(X) < -1e-4).mean() <= nu <= len(detector.support_) / 500
    np.testing.assert_allclose(
        detector.score_samples(X),
        rbf_kernel(X, detector.support_vectors_, 1 / (5 * X.var())) @ detector.dual_coef_[0],
        atol=1e-3,
    )


def test_an_infeasible_nu_is_explained_and_class_weights_mend_it():
    X, y, new = clouds(300, classes=10, spread=2)
    rare = y == 0
    with pytest.raises(ValueError, match=r"infeasible.*at most 0\.2\b"):
        NuSVC().fit(X, rare)
    ours = NuSVC(class_weight="balanced", gamma=0.1).fit(X, rare)
    theirs = sklearn.svm.NuSVC(gamma=0.1).fit(X, rare, np.where(rare, 9, 1))
    np.testing.assert_allclose(values(ours, new), values(theirs, new), atol=0.01)


def test_a_nu_that_leaves_no_margin_is_reported():
    X, y, _ = clouds(300, 2, 2, spread=0.1)
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        NuSVC(nu=0.05, kernel="linear").fit(X, y)


@pytest.mark.parametrize("name", NAMES)
def test_stopping_early_warns(name):
    X, y, _ = problem(name)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        assert getattr(phonokern.svm, name)(max_iter=3).fit(X, y).fit_status_ == 1


def test_a_linear_one_class_machine_around_the_origin_ends_soon():
    X = np.random.default_rng(0).normal(size=(3000, 25))
    detector = OneClassSVM(kernel="linear").fit(X)
    assert detector.n_iter_ < 2000
    assert abs(detector.decision_function(X)).max() < 0.01  # the best normal is 0
