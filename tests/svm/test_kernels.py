from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.decomposition import KernelPCA
from sklearn.svm import SVC as Libsvm
from svm_problems import clouds

from phonokern import svm
from phonokern.svm import RBF, SVC, Constant, Linear, Polynomial, Sigmoid
from phonokern.svm.compute.embed import embed
from phonokern.svm.compute.points import CompiledPoints

RNG = np.random.default_rng(0)
T = RNG.normal(size=(5, 3))
M = 0.7 * np.eye(3) + 0.3 * T.T @ T


def rbf(x, z, gamma):
    return np.exp(-gamma * np.sum((x - z) ** 2))


def subsets(x, z, size):
    return sum(np.prod((x * z)[list(chosen)]) for chosen in combinations(range(len(x)), size))


COMPILED = [
    (Linear(), lambda x, z: x @ z),
    (Polynomial(2, 0.5, 3), lambda x, z: (0.5 * x @ z + 3) ** 2),
    (Sigmoid(0.1, -1), lambda x, z: np.tanh(0.1 * x @ z - 1)),
    (np.float64(2) * RBF(0.3) + Constant(4), lambda x, z: 2 * rbf(x, z, 0.3) + 4),
    (RBF(1).on([0]) * Linear().on(slice(1, 3)), lambda x, z: rbf(x[0], z[0], 1) * x[1:] @ z[1:]),
    ((RBF(1) + Linear() / 4) ** 2, lambda x, z: (rbf(x, z, 1) + x @ z / 4) ** 2),
    (RBF(1).after(np.tanh), lambda x, z: rbf(np.tanh(x), np.tanh(z), 1)),
    (svm.polynomial_in(RBF(1), [2, 0, 3]), lambda x, z: 2 + 3 * rbf(x, z, 1) ** 2),
    (svm.quadratic_form(M), lambda x, z: x @ M @ z),
    (svm.operator_kernel(T, 0.3), lambda x, z: x @ M @ z),
    (svm.operator_kernel(T, None), lambda x, z: x @ z + (T @ x) @ (T @ z)),
    (svm.operator_kernel(T, 0.3, "inverse"), lambda x, z: x @ np.linalg.solve(M, z)),
    (svm.operator_kernel(T, 0.3, "metric", RBF(0.1)), lambda x, z: rbf(M @ x, M @ z, 0.1)),
    (svm.operator_kernel(T, 0.3, outer=RBF(1)), lambda x, z: np.exp(-(x - z) @ M @ (x - z))),
]
OTHERS = [
    (svm.Exponential(0.2 * Linear()), lambda x, z: np.exp(0.2 * x @ z)),
    (svm.Normalised(Linear()), lambda x, z: x @ z / np.sqrt((x @ x) * (z @ z))),
    (svm.Conformal(RBF(1), lambda X: X[:, 0]), lambda x, z: x[0] * rbf(x, z, 1) * z[0]),
    (svm.DistanceDecay(0.5, "cityblock"), lambda x, z: np.exp(-0.5 * abs(x - z).sum())),
    (svm.AllSubsets(), lambda x, z: sum(subsets(x, z, size) for size in range(4))),
    (svm.Anova(2), lambda x, z: subsets(x, z, 2)),
    (svm.Kronecker(), lambda x, z: float((x == z).all())),
    (svm.Sinc().on([1]), lambda x, z: np.sinc(x[1] - z[1])),
    (
        svm.Bergman().after(lambda X: X[:, :2] / 9),
        lambda x, z: (1 / np.pi / (1 - complex(*x[:2]) * complex(z[0], -z[1]) / 81) ** 2).real,
    ),
]


@pytest.mark.parametrize(("kernel", "formula"), COMPILED + OTHERS)
def test_a_kernel_follows_its_formula_in_calls_and_in_training(kernel, formula):
    X, y, new = clouds(70, 3, 2)
    rows = np.vstack([X, new[:5]])
    wanted = np.array([[formula(x, z) for z in X] for x in rows])
    np.testing.assert_allclose(kernel(rows, X), wanted, atol=1e-9)
    assert svm.is_positive_semidefinite(kernel(X)) != isinstance(kernel, Sigmoid)
    theirs = Libsvm(kernel="precomputed", tol=1e-6).fit(wanted[:70], y).decision_function(wanted)
    ours = SVC(kernel=kernel, tol=1e-4).fit(X, y).decision_function(rows)
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("kernel", [kernel for kernel, _ in COMPILED])
def test_sums_and_products_of_common_kernels_are_compiled(kernel):
    assert isinstance(embed(kernel, clouds(features=3)[0], np.float32), CompiledPoints)


def test_composed_kernels_on_sparse_rows_match_dense_ones():
    rows = sparse.random(400, 5000, 0.004, "csr", random_state=0)
    y = np.arange(400) % 3
    kernel = RBF(0.1).on(range(2000)) * Polynomial(2) + 0.5 * Linear().on(slice(1000, None)) + 1
    assert isinstance(embed(kernel, rows, np.float32), CompiledPoints)
    svc = SVC(kernel=kernel, decision_function_shape="ovo", tol=1e-4).fit(rows[:300], y[:300])
    gram = kernel(rows.toarray(), rows[:300].toarray())
    theirs = Libsvm(kernel="precomputed", decision_function_shape="ovo", tol=1e-5)
    wanted = theirs.fit(gram[:300], y[:300]).decision_function(gram)
    np.testing.assert_allclose(svc.decision_function(rows), wanted, atol=1e-3)
    np.testing.assert_allclose(svc.decision_function(rows.toarray()), wanted, atol=1e-3)


def test_the_basis_kernel_reproduces_the_functions_of_its_span():
    nodes, weights = np.polynomial.legendre.leggauss(8)
    powers = np.vander(nodes, 3)
    kernel = svm.basis_kernel(lambda X: np.vander(X[:, 0], 3), powers.T * weights @ powers)
    integral = kernel([[0.4]], nodes[:, None]) @ (weights * (nodes**2 - nodes))
    assert integral == pytest.approx(0.4**2 - 0.4)


@pytest.mark.parametrize(
    "build",
    [
        lambda: -1 * RBF(),
        lambda: RBF(np.nan),
        lambda: RBF() ** 0.5,
        lambda: RBF().on([9])(np.eye(3)),
        lambda: svm.polynomial_in(RBF(), [1, -1]),
        lambda: svm.quadratic_form([[1, 2], [2, 1]]),
        lambda: svm.operator_map(T, 2),
        lambda: svm.Bergman()([[1.0]]),
        lambda: svm.DistanceDecay(metric="seuclidean"),
    ],
)
def test_what_would_be_no_kernel_is_refused(build):
    with pytest.raises(ValueError, match=r"must|need|not|only"):
        build()


def test_the_mercer_maps_dot_products_are_the_kernel():
    X, _, new = clouds(40, 3)
    features = svm.mercer_map(Polynomial(2), X)
    assert len(features.eigenvalues) == 10  # the monomials of degree 0 to 2
    np.testing.assert_allclose(features(new) @ features(X).T, Polynomial(2)(new, X), atol=1e-8)


def test_kernel_pca_is_scikit_learns():
    X, _, new = clouds(60)
    wanted = KernelPCA(4, kernel="rbf", gamma=0.1).fit(X).transform(new)
    np.testing.assert_allclose(svm.kernel_pca(RBF(0.1), X, 4)(new), wanted, atol=1e-8)


def test_fisher_features_are_the_gradient_of_the_log_likelihood():
    X, y, _ = clouds(200, 2, 2)
    kernel = svm.fisher_kernel(X, y, gaussians=2)
    features = kernel.view(X).reshape(200, 4, 5) * np.sqrt(20 * kernel.shares[:, None])

    def log_likelihood(means, spreads):
        return np.log(norm.pdf(X[:, None], means, spreads).prod(axis=2) @ kernel.shares)

    step = np.zeros((4, 2))
    step[2, 1] = 1e-7 * kernel.spreads[2, 1]
    before = log_likelihood(kernel.means, kernel.spreads)
    by_mean = (log_likelihood(kernel.means + step, kernel.spreads) - before) / 1e-7
    by_spread = (log_likelihood(kernel.means, kernel.spreads + step) - before) / 1e-7
    np.testing.assert_allclose(features[:, 2, 2], by_mean, atol=1e-5)
    np.testing.assert_allclose(features[:, 2, 4] * np.sqrt(2), by_spread, atol=1e-5)
