"""Pairs that are solved in bulk get the answers of the general solver."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from svm_problems import clouds

from phonokern.svm import SVC, NuSVC, SVCSearchCV
from phonokern.svm.multiclass import small_pairs, training


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(C=3),
        SVC(loss="squared_hinge", class_weight="balanced"),
        SVC(kernel="linear", probability=True),
        SVC(probability=True, calibration="holdout", pair_params={(1, 2): {"C": 0.1}}),
        SVC(kernel=rbf_kernel, cache_size=0.5),
        NuSVC(nu=0.1, probability=True),
    ],
)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_they_agree(estimator, is_sparse, monkeypatch):
    monkeypatch.setattr(small_pairs, "_BLOCK_ROWS", 64)
    monkeypatch.setattr(small_pairs, "_LARGEST_CLASS", 50)
    X, y, new = clouds(400, 20, 20)
    y = y.clip(0, 15)  # the last class is not small
    X = sparse.csr_matrix(X * (abs(X) > 1.7)) if is_sparse else X
    weights = np.random.default_rng(0).uniform(0.5, 2, 400) * (y != 3)
    estimator.set_params(tol=1e-4)
    bulk = estimator.fit(X, y, weights).machine_
    monkeypatch.setattr(training, "solve_small_pairs", lambda *_, **__: [])
    single = estimator.fit(X, y, weights).machine_
    np.testing.assert_allclose(bulk.scores(new), single.scores(new), atol=0.01)
    if single.sigmoids is not None:
        np.testing.assert_allclose(bulk.probabilities(new), single.probabilities(new), atol=0.02)


def test_a_search_over_many_small_classes_scores_as_a_grid_search_does():
    X, y, _ = clouds(300, 8, 30)
    ours = SVCSearchCV(Cs=[0.3, 3], gammas=[0.02, 0.1], cv=3).fit(X, y)
    theirs = GridSearchCV(SVC(), {"C": [0.3, 3], "gamma": [0.02, 0.1]}, cv=3).fit(X, y)
    scores = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    np.testing.assert_allclose(*scores, atol=0.004)
