"""Support vector regression and the one-class SVM, with scikit-learn's interface."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin
from sklearn.utils import check_array

from phonokern.core.types import Array
from phonokern.svm.estimators.base import BaseSVM, sample_weights
from phonokern.svm.fitting import fit_single_score, threads
from phonokern.svm.kernels.base import Rows
from phonokern.svm.parameters import Parameters


class _SingleScoreSVM(BaseSVM):
    def _train(
        self, given: Parameters, rows: Rows, targets: Array | None, sample_weight: Any
    ) -> Self:
        weights = sample_weights(sample_weight, rows.shape[0])
        return self._adopt(fit_single_score(self._kind, given, rows, targets, weights), given)

    def _scores(self, X: Rows) -> Array:
        rows = self._rows(X)
        with threads(self.n_jobs):
            return self.machine_.scores(rows)[:, 0]


class _Regressor(RegressorMixin, _SingleScoreSVM):
    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Train the regressor.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples; their (n_samples, n_samples) matrix for a precomputed kernel.
        y : array-like of shape (n_samples,)
            The value to predict for each sample.
        sample_weight : array-like of shape (n_samples,), optional
            The number of samples that each counts as. A sample of weight 0 takes no part.

        Returns
        -------
        SVR or NuSVR
            This estimator, fitted.
        """
        self.__dict__.pop("_fit", None)
        rows, y, given = self._checked(X, y)
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return self._train(given, rows, targets, sample_weight)

    def predict(self, X: Rows) -> Array:
        """Predict values.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            The value of the regression function at each sample.
        """
        return self._scores(X)


class SVR(_Regressor):
    """A support vector regressor that takes the place of `sklearn.svm.SVR`.

    Parameters
    ----------
    C : float, default=1.0
        The penalty on errors beyond `epsilon`. A smaller value regularises more.
    epsilon : float, default=0.1
        The largest error that costs nothing, in the units of y.
    kernel, degree, gamma, coef0
        The kernel and its settings, as for `SVC`.
    shrinking, tol, cache_size, verbose, max_iter, n_jobs
        The solver's settings, as for `SVC`.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
        The support vectors; empty for a precomputed kernel.
    dual_coef_ : {ndarray, sparse matrix} of shape (1, n_SV)
        Their coefficients.
    coef_ : {ndarray, sparse matrix} of shape (1, n_features)
        The weights of the features, for the linear kernel only.
    intercept_ : ndarray of shape (1,)
        The bias.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    n_iter_ : int
        The iterations that the solver took.
    fit_status_, shape_fit_, n_features_in_, feature_names_in_, machine_
        As for `SVC`.
    """

    _kind = "SVR"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.epsilon = C, epsilon
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter, self.n_jobs = verbose, max_iter, n_jobs


class NuSVR(_Regressor):
    """A regressor that takes the place of `sklearn.svm.NuSVR`: `SVR` that finds its own epsilon.

    Its fitted attributes are those of `SVR`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the samples err by more than epsilon, and at least this share are
        support vectors.
    C : float, default=1.0
        The penalty on errors beyond epsilon. A smaller value regularises more.
    kernel, degree, gamma, coef0
        The kernel and its settings, as for `SVC`.
    shrinking, tol, cache_size, verbose, max_iter, n_jobs
        The solver's settings, as for `SVC`.
    """

    _kind = "NuSVR"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self.nu, self.C = nu, C
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter, self.n_jobs = verbose, max_iter, n_jobs


class OneClassSVM(OutlierMixin, _SingleScoreSVM):
    """A detector of outliers that takes the place of `sklearn.svm.OneClassSVM`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training samples are outliers, and at least this share are support
        vectors.
    kernel, degree, gamma, coef0
        The kernel and its settings, as for `SVC`.
    shrinking, tol, cache_size, verbose, max_iter, n_jobs
        The solver's settings, as for `SVC`.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        What `decision_function` subtracts from `score_samples`. The others are those of `SVR`.
    """

    _kind = "OneClassSVM"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter, self.n_jobs = verbose, max_iter, n_jobs

    def fit(self, X: Rows, y: Any = None, sample_weight: Any = None) -> Self:
        """Train the detector.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples; their (n_samples, n_samples) matrix for a precomputed kernel.
        y : ignored
            It is there for scikit-learn's pipelines.
        sample_weight : array-like of shape (n_samples,), optional
            The number of samples that each counts as. A sample of weight 0 takes no part.

        Returns
        -------
        OneClassSVM
            This estimator, fitted.
        """
        self.__dict__.pop("_fit", None)
        rows, _, given = self._checked(X, None)
        return self._train(given, rows, None, sample_weight)

    @property
    def offset_(self) -> Array:
        """What `decision_function` subtracts from `score_samples`."""
        return -self.intercept_

    def decision_function(self, X: Rows) -> Array:
        """Compute the decision values.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            Negative for an outlier.
        """
        return self._scores(X)

    def score_samples(self, X: Rows) -> Array:
        """Score how typical samples are.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            The decision values without their bias.
        """
        return self._scores(X) + self.offset_

    def predict(self, X: Rows) -> Array:
        """Tell outliers from inliers.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 for an outlier, and else +1.
        """
        rows = self._rows(X)
        with threads(self.n_jobs):
            return self.machine_.predict(rows)
