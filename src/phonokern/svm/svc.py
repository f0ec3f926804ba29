"""The support vector classifier, with scikit-learn's interface."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import _check_sample_weight, validate_data

from phonokern.core.parallel import workers
from phonokern.core.types import Array
from phonokern.svm import kernels
from phonokern.svm.contests import Contest, TrainingSet
from phonokern.svm.kernels import Kernel, Rows
from phonokern.svm.solver import SolverSettings
from phonokern.svm.training import calibration_folds, train


class SVC(ClassifierMixin, BaseEstimator):
    """A support vector classifier that takes the place of `sklearn.svm.SVC`."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        random_state: Any = None,
        calibration: str = "cv",
        multi_class: str = "ovo",
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0 = C, kernel, degree, gamma, coef0
        self.probability, self.tol, self.cache_size, self.class_weight = (
            probability,
            tol,
            cache_size,
            class_weight,
        )
        self.random_state, self.calibration, self.multi_class, self.n_jobs = (
            random_state,
            calibration,
            multi_class,
            n_jobs,
        )

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=[np.float64, np.float32])
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64)
        weights = (
            weights * compute_class_weight(self.class_weight, classes=self.classes_, y=y)[labels]
        )
        k = len(self.classes_)
        data = TrainingSet(X, labels, weights, k)
        gamma = self.gamma
        if gamma == "scale":
            gamma = 1 / (X.shape[1] * float(X.var()))
        kernel = (
            self.kernel
            if isinstance(self.kernel, Kernel)
            else {
                "rbf": kernels.RBF(gamma),
                "linear": kernels.Linear(),
                "poly": kernels.Polynomial(self.degree, gamma, self.coef0),
            }[self.kernel]
        )
        pairs = (
            combinations(range(k), 2)
            if self.multi_class == "ovo"
            else [(a, None) for a in range(k)]
        )
        contests = [Contest(n, a, b, self.C) for n, (a, b) in enumerate(pairs)]
        folds = (
            calibration_folds(data, self.calibration, check_random_state(self.random_state or 0))
            if self.probability
            else None
        )
        with workers(self.n_jobs):
            fit = train(
                data,
                [(kernel, contests)],
                SolverSettings(self.tol, int(self.cache_size * 2**20)),
                folds,
            )
        self.machine_, self.support_ = fit.machine, fit.support
        self.n_iter_ = np.array([outcome.steps for outcome in fit.outcomes])
        return self

    def predict(self, X: Rows) -> Array:
        return self.classes_[self.machine_.predict(X)]

    def predict_proba(self, X: Rows) -> Array:
        return self.machine_.probabilities(X)

    def decision_function(self, X: Rows) -> Array:
        return (
            -self.machine_.scores(X)[:, 0]
            if len(self.classes_) == 2
            else self.machine_.class_scores(X)
        )
