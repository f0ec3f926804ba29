"""The support vector classifier, with scikit-learn's interface."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from phonokern.core.parallel import job_count, workers
from phonokern.core.types import Array
from phonokern.svm.estimators import parameters
from phonokern.svm.estimators.attributes import FittedAttributes
from phonokern.svm.kernels.base import Kernel, Rows, as_dense, is_sparse
from phonokern.svm.multiclass.calibration import calibration_folds
from phonokern.svm.multiclass.joint import train_joint
from phonokern.svm.multiclass.joint_lp import train_joint_lp
from phonokern.svm.multiclass.pairwise import PairwiseMachine
from phonokern.svm.multiclass.subproblems import TrainingRows
from phonokern.svm.multiclass.training import Plan, TrainingResult, WarmStart, train
from phonokern.svm.solver.decomposition import SolverSettings

_FLOATS = [np.float64, np.float32]


class TrainingTask(NamedTuple):
    """What `SVC.fit` makes of its arguments and the parameters.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    plan : sequence of (Kernel, list of BinarySubproblem)
        The binary subproblems, grouped by kernel.
    settings : SolverSettings
        The solver's tolerance and limits.
    scale : callable
        Computes the value of gamma="scale" when it is first needed.
    """

    data: TrainingRows
    plan: Plan
    settings: SolverSettings
    scale: Callable[[], float]


def _has_probabilities(svc: "SVC") -> bool:
    if not svc.probability or svc.probability == "deprecated":
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVC(ClassifierMixin, FittedAttributes, BaseEstimator):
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = parameters.is_precomputed(vars(self))
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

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
        return self._train(task, self._folds(task.data), starts)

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
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS, reset=seen is None)
        weights = _sample_weights(sample_weight, len(y))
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
        grown._train(task, grown._folds(task.data), grown._starts(task, earlier, classes))
        self.__dict__.update(vars(grown), _seen=(X, y, weights))
        return self

    def decision_function(self, X: Rows) -> Array:
        """Compute the decision values.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, one value that is positive for the second. Otherwise one for each
            class, or under ``decision_function_shape="ovo"`` one for each pair that is positive for
            its first class.
        """
        rows, machine = self._rows(X), self.machine_
        with threads(self.n_jobs):
            if machine.classes > 2:
                by_pair = self.decision_function_shape == "ovo"
                return machine.scores(rows) if by_pair else machine.class_scores(rows)
            scores = machine.scores(rows)
        return -scores[:, 0] if scores.shape[1] == 1 else (scores[:, 1] - scores[:, 0]) / 2

    def predict(self, X: Rows) -> Array:
        """Classify samples.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            The class with most votes or the highest score; with `probability`, the most probable
            one.
        """
        rows, machine = self._rows(X), self.machine_
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        with threads(self.n_jobs):
            if self.break_ties and machine.sigmoids is None:
                return self.classes_[machine.class_scores(rows).argmax(axis=1)]
            return self.classes_[machine.predict(rows)]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Rows) -> Array:
        """Compute the probability of each class. This needs ``probability=True``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        rows = self._rows(X)
        with threads(self.n_jobs):
            return self.machine_.probabilities(rows)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Rows) -> Array:
        """Compute the log probability of each class. This needs ``probability=True``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Natural logarithms, in the order of `classes_`.
        """
        return np.log(self.predict_proba(X).clip(np.finfo(float).tiny))

    def _task(self, X: Rows, y: Any, sample_weight: Any) -> TrainingTask:
        given = self.get_params(deep=False)
        parameters.check_parameters(given)
        self._items = None
        if callable(self.kernel) and not isinstance(self.kernel, Kernel) and not _is_matrix(X):
            check_consistent_length(X, y)
            self._items, y, given["kernel"] = X, column_or_1d(y, warn=True), "precomputed"
            rows = check_array(as_dense(self.kernel(X, X)))
        else:
            if parameters.is_precomputed(given) and is_sparse(X):
                raise TypeError("Sparse precomputed kernels are not supported.")
            rows, y = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS)
        if parameters.is_precomputed(given) and rows.shape[0] != rows.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix, not {rows.shape}")
        if is_sparse(rows) and not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        data, weights = self._training_set(rows, y, sample_weight)
        self.shape_fit_ = rows.shape
        scale = cache(partial(parameters.scale_gamma, rows, weights))
        plan = parameters.plan_of(given, data, self.classes_, scale)
        return TrainingTask(data, plan, parameters.solver_settings(given), scale)

    def _training_set(self, rows: Rows, y: Array, sample_weight: Any) -> tuple[TrainingRows, Array]:
        if y.dtype.kind not in "iubU":
            check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        weights = _sample_weights(sample_weight, len(y))
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if not (np.isfinite(self.class_weight_) & (self.class_weight_ >= 0)).all():
            raise ValueError("class weights must be finite, and not negative")
        costs = weights.clip(0) * self.class_weight_[labels]
        data = TrainingRows(rows, labels, costs, len(self.classes_))
        if (left := np.count_nonzero(data.sizes)) < 2:
            raise ValueError(f"need two classes with a weight above zero; got {left} class")
        return data, weights

    def _starts(
        self, task: TrainingTask, fit: TrainingResult | None, classes: Any
    ) -> list[WarmStart] | None:
        scores = sum(len(subproblems) for _, subproblems in task.plan)
        if fit is None or fit.weights.width != scores or not np.array_equal(classes, self.classes_):
            return None
        return fit.starts(len(task.data.labels))

    def _folds(self, data: TrainingRows) -> Array | None:
        if not hasattr(self, "predict_proba"):
            return None
        random = check_random_state(0 if self.random_state is None else self.random_state)
        return calibration_folds(data.members, len(data.labels), self.calibration, random)

    def _train(
        self, task: TrainingTask, folds: Array | None, starts: Sequence[WarmStart] | None
    ) -> Self:
        data, plan, settings, _ = task
        with threads(self.n_jobs), workers():
            if self.multi_class == "joint_lp":
                fit = train_joint_lp(data, plan[0][0], self.C, folds)
            elif self.multi_class == "joint" and data.classes > 2:
                fit = train_joint(data, plan[0][0], self.C, settings, folds, starts)
            else:
                fit = train(data, plan, settings, folds, starts)
        return self._adopt(fit)

    def _adopt(self, fit: TrainingResult) -> Self:
        if isinstance(fit.machine, PairwiseMachine):
            fit.machine = replace(fit.machine, coupling=self.coupling)
        self._fit = fit
        if self.verbose:
            print(f"[SVC] {fit.steps.sum():,} steps, {len(fit.support):,} support vectors")
        if self.fit_status_:
            warnings.warn(self._why_stopped(), ConvergenceWarning, stacklevel=4)
        return self

    def _why_stopped(self) -> str:
        if 0 <= self.max_iter <= self._fit.steps.max():
            return f"Solver terminated early (max_iter={self.max_iter}). Scale X or raise max_iter."
        if np.isinf(self.C):
            return "The kernel does not separate the classes, as C=inf needs: give a finite C."
        if not self._fit.accurate.all():
            return (
                "Rounding errors exceed tol, as C or the kernel's values are so large: "
                "scale X, or lower C, gamma or degree."
            )
        return "The solver gave up, as the problem is badly conditioned: scale X or lower C."

    def _rows(self, X: Rows) -> Rows:
        if not hasattr(self, "_fit"):
            check_is_fitted(self)
        if self._items is not None:
            return as_dense(self.kernel(X, self._items))
        # scikit-learn's checks take longer than a small prediction, so plain input skips them.
        is_plain = type(X) is np.ndarray and X.dtype in _FLOATS and X.ndim == 2 and len(X)
        if (
            is_plain
            and X.shape[1] == self.n_features_in_
            and not hasattr(self, "feature_names_in_")
        ):
            return X
        is_dense = parameters.is_precomputed(vars(self))
        return validate_data(
            self, X, accept_sparse=not is_dense and "csr", dtype=_FLOATS, reset=False
        )


def threads(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Apply scikit-learn's `n_jobs` to a `with` block.

    Parameters
    ----------
    n_jobs : int or None
        The number of threads: -1 means all, -2 all but one, and None changes nothing.

    Returns
    -------
    context manager
        It sets the number of threads while it is open.
    """
    if n_jobs is None:
        return nullcontext()
    return workers(n_jobs if n_jobs > 0 else max(job_count() + 1 + n_jobs, 1))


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


def _sample_weights(given: Any, count: int) -> Array:
    if given is None or np.isscalar(given):
        given = np.full(count, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    return weights


def _is_matrix(X: Any) -> bool:
    """A kernel function may also want strings, row numbers, gaps or a data frame, as they are."""
    if not isinstance(X, np.ndarray):
        return is_sparse(X)
    return X.ndim == 2 and X.dtype.kind == "f" and bool(np.isfinite(X).all())
