"""The support vector classifier, with scikit-learn's interface."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from phonokern.core.types import Array
from phonokern.svm import parameters
from phonokern.svm.estimators.base import FLOATS, sample_weights
from phonokern.svm.estimators.classifier import BaseSVC
from phonokern.svm.fitting import TrainingTask, fit_svc
from phonokern.svm.kernels.base import Rows, is_sparse
from phonokern.svm.multiclass.training import TrainingResult, WarmStart


class SVC(BaseSVC):
    """A support vector classifier that takes the place of `sklearn.svm.SVC`.

    The parameters up to `random_state`, and the fitted attributes but `machine_`, are those of
    scikit-learn.

    Parameters
    ----------
    C : float, default=1.0
        The penalty on margin violations. A smaller value regularises more; `inf` asks for a hard
        margin.
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", a `Kernel`, or a function ``f(X, Y)`` that returns the
        kernel matrix. With "precomputed", each row of X holds its kernel values with all training
        samples.
    degree : int, default=3
        The degree of the "poly" kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The coefficient of "rbf", "poly" and "sigmoid". "scale" is 1 / (n_features * X.var()), and
        "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant term of "poly" and "sigmoid".
    shrinking : bool, default=True
        Whether the solver sets aside, for a time, the samples that cannot move.
    probability : bool, default=False
        Whether to fit Platt's sigmoids for `predict_proba`. `predict` then gives the most probable
        class.
    tol : float, default=0.001
        The solver stops when the optimality conditions hold to this tolerance.
    cache_size : float, default=200
        The memory for kernel values, in MB, for all threads together.
    class_weight : dict or "balanced", optional
        Multiplies C for each class. "balanced" weighs a class in inverse proportion to its size.
    verbose : bool, default=False
        Whether to print the numbers of iterations and support vectors after a fit.
    max_iter : int, default=-1
        The most iterations for each subproblem. With -1, the solver gives up only after millions.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class or for each pair of classes.
    break_ties : bool, default=False
        Whether `predict` breaks a tie of votes by the decision values, and not in favour of the
        first class.
    random_state : int or RandomState, optional
        Seeds the folds for the probabilities. By default they are always the same.
    multi_class : {"ovo", "ovr", "joint", "joint_lp"}, default="ovo"
        A machine for each pair of classes, one for each class against the rest, or Weston and
        Watkins's single machine as a quadratic or a linear programme.
    loss : {"hinge", "squared_hinge"}, default="hinge"
        Whether C multiplies the sum of the slacks or of their squares.
    pair_params : dict, optional
        From a pair of labels to a dict of its own C, kernel, gamma, degree or coef0.
    calibration : {"cv", "holdout"}, default="cv"
        Fit the probabilities to five folds, or to one held-out 30%.
    coupling : {"wu", "hastie"}, default="wu"
        How the probabilities of the pairs become those of the classes: by Wu, Lin and Weng's
        method, or Hastie and Tibshirani's.
    warm_start : bool, default=False
        Start from the last solution, which helps if X begins with the same rows.
    n_jobs : int, optional
        The number of threads; by default all cores. Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    class_weight_ : ndarray of shape (n_classes,)
        The factor on C for each class.
    support_ : ndarray of shape (n_SV,)
        The row numbers of the support vectors, class by class.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
        The support vectors; empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : {ndarray, sparse matrix} of shape (n_classes - 1, n_SV)
        The dual coefficients times their signs, in LIBSVM's layout. One-vs-rest and joint machines
        have a row for each class.
    coef_ : {ndarray, sparse matrix} of shape (n_scores, n_features)
        The weights of the features, for the linear kernel only. There is a score for each pair of
        classes under "ovo", and else for each class.
    intercept_ : ndarray of shape (n_scores,)
        The bias of each score.
    probA_, probB_ : ndarray of shape (n_scores,)
        The parameters of Platt's sigmoids; empty without `probability`.
    n_iter_ : ndarray of shape (n_scores,)
        The iterations that each score took.
    fit_status_ : int
        1 if the solver stopped short or rounding exceeded `tol`, and else 0.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the features, if X had any.
    machine_ : Machine
        The predictor alone. It needs no scikit-learn, and can be stored as arrays.
    """

    _kind = "SVC"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multi_class: str = "ovo",
        loss: str = "hinge",
        pair_params: dict[tuple[Any, Any], dict[str, Any]] | None = None,
        calibration: str = "cv",
        coupling: str = "wu",
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0 = C, kernel, degree, gamma, coef0
        self.shrinking, self.probability, self.tol = shrinking, probability, tol
        self.cache_size, self.class_weight, self.verbose = cache_size, class_weight, verbose
        self.max_iter, self.decision_function_shape = max_iter, decision_function_shape
        self.break_ties, self.random_state, self.multi_class = break_ties, random_state, multi_class
        self.loss, self.pair_params, self.calibration = loss, pair_params, calibration
        self.coupling, self.warm_start, self.n_jobs = coupling, warm_start, n_jobs

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Train the classifier.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples; their (n_samples, n_samples) matrix for a precomputed kernel.
        y : array-like of shape (n_samples,)
            The class of each sample.
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies C for each sample. A sample of weight 0 takes no part.

        Returns
        -------
        SVC
            This estimator, fitted.
        """
        earlier = self.__dict__.pop("_fit", None), getattr(self, "classes_", ())
        self.__dict__.pop("_seen", None)
        task = self._task(X, y, sample_weight)
        starts = self._starts(task, *earlier) if self.warm_start else None
        return self._train(task, task.folds(), starts)

    def grow(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those of earlier calls, and go on from the last solution.

        All rows are kept, so the result is that of one `fit` on them all. After a call of
        `fit`, which keeps no rows, it starts afresh.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The new samples.
        y : array-like of shape (n_samples,)
            The class of each sample.
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies C for each sample. A sample of weight 0 takes no part.

        Returns
        -------
        SVC
            This estimator, fitted to all rows so far.
        """
        if parameters.is_precomputed(vars(self)):
            raise ValueError("a precomputed kernel cannot grow: use warm_start=True with fit")
        seen, classes = getattr(self, "_seen", None), getattr(self, "classes_", ())
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=FLOATS, reset=seen is None)
        weights = sample_weights(sample_weight, len(y))
        if seen is None:
            X, y, earlier = X.copy(), y.copy(), None
        else:
            X, y, weights = (
                stacked([seen[0], X]),
                np.append(seen[1], y),
                np.append(seen[2], weights),
            )
            earlier = self._fit
        grown = copy(self)  # so that a refused batch leaves the machine as it was
        task = grown._task(X, y, weights)
        grown._train(task, task.folds(), grown._starts(task, earlier, classes))
        self.__dict__.update(vars(grown), _seen=(X, y, weights))
        return self

    def _starts(
        self, task: TrainingTask, fit: TrainingResult | None, classes: Any
    ) -> list[WarmStart] | None:
        scores = sum(len(subproblems) for _, subproblems in task.plan)
        if fit is None or fit.weights.width != scores or not np.array_equal(classes, self.classes_):
            return None
        return fit.starts(len(task.data.labels))

    def _train(
        self, task: TrainingTask, folds: Array | None, starts: Sequence[WarmStart] | None
    ) -> Self:
        return self._adopt(fit_svc(task, folds, starts), task.given)


def stacked(parts: Sequence[Rows]) -> Rows:
    """Stack blocks of rows.

    Parameters
    ----------
    parts : sequence of ndarray or sparse matrix
        Blocks of equal width.

    Returns
    -------
    ndarray or sparse matrix
        All rows, as a CSR matrix if any block is sparse.
    """
    if any(map(is_sparse, parts)):
        return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")
    return np.vstack(parts)
