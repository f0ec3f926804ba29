"""scikit-learn's SVC is LIBSVM, which makes it the oracle here."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC as Libsvm
from svm_problems import clouds, dense, objectives

from phonokern.svm import SVC

pytestmark = pytest.mark.filterwarnings("error")


def gram_of(svc, X):
    X = dense(X).astype(np.float64)
    if svc.kernel == "rbf":
        return np.exp(-svc._gamma * cdist(X, X, "sqeuclidean"))
    if svc.kernel == "linear":
        return (X - X.mean(axis=0)) @ (X - X.mean(axis=0)).T
    parameters = {"gamma": svc._gamma, "degree": svc.degree, "coef0": svc.coef0}
    return pairwise_kernels(X, metric=svc.kernel, filter_params=True, **parameters)


def assert_agrees(X, y, new, weights=None, shift=0, **settings):
    """With a `shift`, ours gets rows that are moved by it, which must not matter."""
    settings["decision_function_shape"] = "ovo"
    moved, moved_new = (X + shift, new + shift) if shift else (X, new)
    ours = SVC(**settings).fit(moved, y, weights)
    theirs = Libsvm(**settings | {"tol": 1e-5, "cache_size": 200}).fit(X, y, weights)
    gram = gram_of(theirs, X)
    np.testing.assert_allclose(objectives(ours, gram), objectives(theirs, gram), rtol=1e-3)
    scores = theirs.decision_function(new).reshape(new.shape[0], -1)
    is_clear = abs(scores).min(axis=1) > 0.01 * min(np.median(abs(scores)), 1) + 0.005
    np.testing.assert_array_equal(ours.predict(moved_new)[is_clear], theirs.predict(new)[is_clear])
    return is_clear.mean()


@pytest.mark.parametrize("seed", range(40))
def test_random_problems(seed):
    rng = np.random.default_rng(seed)
    X, y, new = clouds(rng.integers(10, 500), rng.integers(1, 40), rng.integers(2, 6), seed, 0.5)
    if seed % 5 == 0:
        X, new = (sparse.csr_matrix(rows * (abs(rows) > 1.4)) for rows in (X, new))
    settings = {
        "kernel": ["rbf", "linear", "poly", "rbf"][seed % 4],
        "C": 10 ** rng.uniform(-1, 1.5),
        "gamma": ["scale", "auto", 0.05][seed % 3],
        "coef0": rng.random(),
        "class_weight": [None, "balanced", {0: 3}][rng.integers(3)],
        "shrinking": bool(rng.integers(2)),
    }
    weights = rng.uniform(0.1, 3, len(y)) if rng.integers(2) else None
    X = X.astype(np.float32) if rng.integers(2) else X
    assert assert_agrees(X, y, new, weights, **settings) > 0.5


@pytest.mark.parametrize("cache_size", [200, 0.2])
def test_many_classes_of_many_features(cache_size):
    X, y, new = clouds(700, 150, 12, spread=0.2)
    assert assert_agrees(X, y.clip(0, 9), new, cache_size=cache_size) > 0.4


def test_hashed_features():
    X, y, new = clouds(features=40)
    spread = sparse.csr_matrix((np.ones(40), (range(40), np.arange(40) * 25_013)))
    X[:, -3:] = 0  # features that only new rows have
    X, new = (sparse.csr_matrix(rows * (abs(rows) > 1.4)) @ spread for rows in (X, new))
    ours, theirs = (kind(gamma=0.02).fit(X, y).decision_function(new) for kind in (SVC, Libsvm))
    assert np.quantile(abs(ours - theirs), 0.99) < 1e-3


def test_sigmoid_kernel():
    assert assert_agrees(*clouds(), kernel="sigmoid", gamma=0.02, coef0=-0.5) > 0.9


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("shift", [1e3, 1e6, 1e9])
def test_a_large_offset(kernel, shift):
    assert assert_agrees(*clouds(), shift=shift, kernel=kernel, gamma=0.2) > 0.9


def test_a_large_offset_in_sparse_rows():
    X, y, new = clouds(features=30)
    X, new = (np.column_stack([r * (r > 1.5), r[:, 0] + 1e4]) for r in (X, new))
    assert assert_agrees(sparse.csr_matrix(X), y, sparse.csr_matrix(new), gamma=0.1) > 0.9


@pytest.mark.parametrize("settings", [{}, {"gamma": 1e-2}, {"gamma": 1e-4}, {"kernel": "poly"}])
def test_unscaled_features(settings):
    X, y, new = clouds(classes=2)
    X, new = (rows * [1e-3, 1, 30, 1e3, 1e4] for rows in (X, new))
    assert assert_agrees(X, y, np.vstack([X, new]), **settings) > 0.4


def test_unscaled_features_under_the_linear_kernel():
    X, y, new = clouds(120, 3, 2)
    assert assert_agrees(X * [0.01, 1, 30], y, new * [0.01, 1, 30], kernel="linear") > 0.9


@pytest.mark.parametrize("wild", [1e5, 1e12])
def test_one_wild_row(wild):
    X, y, new = clouds()
    X[0] *= wild
    assert assert_agrees(X, y, new, gamma=0.2) > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_rows_so_scattered_that_few_are_neighbours(seed):
    X, y, _ = clouds(300, 1, 2, seed)
    assert assert_agrees(X * 1e4, y, X * 1e4, gamma=0.1) > 0.9


def test_groups_that_lie_far_apart():
    X, y, new = clouds()
    apart = 1e4 * (np.arange(len(y)) % 2)[:, None]
    assert assert_agrees(X + apart, y, new + apart, gamma=0.2) > 0.9


@pytest.mark.parametrize("C", [1, 1e4])
def test_duplicate_rows_with_opposite_labels(C):
    X, y, new = clouds(200, classes=2)
    assert assert_agrees(np.vstack([X, X[:80]]), np.r_[y, 1 - y[:80]], new, C=C) > 0.8


@pytest.mark.parametrize(
    ("C", "gamma"),
    [
        (1e-9, 0.2),
        (1e-4, 0.2),
        (1e5, 0.2),
        (1e12, 1),
        (1, 1e-9),
        (1e4, 1e-5),
        (1, 1e3),
        (1e6, 1e12),
    ],
)
def test_huge_and_tiny_settings(C, gamma):
    X, y, new = clouds(202, classes=2)
    assert assert_agrees(X[1:], y[1:], np.vstack([X, new]), C=C, gamma=gamma) > 0.4


def test_a_class_of_one():
    X, y, new = clouds()
    y[7] = 9
    assert assert_agrees(X, y, new, C=10) > 0.9


def test_rows_that_are_all_alike():
    assert assert_agrees(np.ones((100, 3)), np.arange(100) % 3 > 0, np.ones((5, 3))) == 1


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_problem_far_larger_than_the_cache(is_sparse, kernel):
    X, y, new = clouds(3000, 12, 2, spread=0.4)
    if is_sparse:
        X, new = (sparse.csr_matrix(rows * (abs(rows) > 1.3)) for rows in (X, new))
    assert assert_agrees(X, y, new[:300], cache_size=1, kernel=kernel, C=0.5) > 0.9


def test_rounding_that_cannot_be_beaten_gets_a_warning():
    X, y, _ = clouds(100, classes=2)
    with pytest.warns(ConvergenceWarning, match="Rounding errors"):
        svc = SVC(C=1e18).fit(np.vstack([X, X]), np.r_[y, 1 - y])
    assert svc.fit_status_ == 1


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_fitted_attributes(classes, form):
    X, y, new = clouds(90, classes=classes)
    ours, theirs = (k(kernel="linear", tol=1e-8).fit(form(X), y) for k in (SVC, Libsvm))
    names = [n for n in dir(theirs) if n.endswith("_") and n[0] != "_" and "prob" not in n]
    assert {"coef_", "dual_coef_", "intercept_", "n_support_", "shape_fit_"} < set(names)
    for name in set(names) - {"n_iter_"}:
        mine, wanted = getattr(ours, name), getattr(theirs, name)
        assert sparse.issparse(mine) == sparse.issparse(wanted), name
        np.testing.assert_allclose(dense(mine), dense(wanted), atol=1e-3, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    np.testing.assert_allclose(
        ours.decision_function(new), theirs.decision_function(new), atol=1e-4
    )


def test_parameters_and_defaults_are_scikit_learns():
    theirs = Libsvm().get_params()
    assert not hasattr(SVC(**theirs).fit(*clouds()[:2]), "predict_proba")
    assert (theirs | {"probability": False}).items() <= SVC().get_params().items()


@pytest.mark.parametrize("break_ties", [False, True])
def test_ties_fall_as_they_do_in_scikit_learn(break_ties):
    X, y, new = clouds(200, classes=6, spread=0.2)
    ours, theirs = (k(break_ties=break_ties, tol=1e-8).fit(X, y) for k in (SVC, Libsvm))
    np.testing.assert_array_equal(ours.predict(new), theirs.predict(new))


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e7), (1e60, 0), (1e-60, 0), (1, 300)])
def test_kernel_values_beyond_float32(scale, shift):
    X, y, new = clouds()
    wanted = Libsvm(gamma=0.2, decision_function_shape="ovo").fit(X, y).decision_function(new)

    def kernel(A, B):
        return scale * np.exp(-0.2 * cdist(A, B, "sqeuclidean")) + shift

    settings = {"C": 1 / scale, "decision_function_shape": "ovo"}
    called = SVC(kernel=kernel, **settings).fit(X, y).decision_function(new)
    looked_up = SVC(kernel="precomputed", **settings).fit(kernel(X, X), y)
    np.testing.assert_allclose(called, wanted, atol=5e-3)
    np.testing.assert_allclose(looked_up.decision_function(kernel(new, X)), wanted, atol=5e-3)


@pytest.mark.parametrize("cache_size", [200, 0.1])
def test_precomputed_and_callable_kernels(cache_size):
    X, y, new = clouds()

    def kernel(A, B):
        return np.exp(-0.2 * cdist(A, B, "cityblock"))

    wanted = Libsvm(kernel=kernel, decision_function_shape="ovo").fit(X, y).decision_function(new)
    settings = {"decision_function_shape": "ovo", "cache_size": cache_size}
    called = SVC(kernel=kernel, **settings).fit(X, y).decision_function(new)
    looked_up = SVC(kernel="precomputed", **settings).fit(kernel(X, X), y)
    np.testing.assert_allclose(called, wanted, atol=5e-3)
    np.testing.assert_allclose(looked_up.decision_function(kernel(new, X)), wanted, atol=5e-3)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_very_few_rows_get_what_they_get_among_many(kernel, form, count):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(12), 6)
    X, new = form(rng.normal(size=(12, 4))[y] + rng.normal(size=(72, 4))), rng.normal(size=(40, 4))
    plain, sure = (SVC(kernel=kernel, probability=one).fit(X, y) for one in (False, True))
    for method in (plain.predict, plain.decision_function, sure.predict_proba):
        apart = [method(form(new[n : n + count])) for n in range(0, len(new), count)]
        np.testing.assert_allclose(np.concatenate(apart), method(form(new)), atol=1e-4)
