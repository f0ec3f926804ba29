"""A grid search for C and gamma that shares kernel values among folds and settings."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from phonokern.core.parallel import spread, workers
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.svm.estimators.svc import SVC
from phonokern.svm.estimators.wrapper import SVCWrapper
from phonokern.svm.fitting import TrainingTask, threads
from phonokern.svm.kernels.base import (
    RBF,
    Kernel,
    Precomputed,
    Rows,
    is_sparse,
    require_positive,
    squared_distances,
)
from phonokern.svm.multiclass.subproblems import TrainingRows
from phonokern.svm.multiclass.validation import Metric, accuracy, cross_validate, splits_of
from phonokern.svm.solver.decomposition import SolverSettings

_GAMMA_FACTORS = (1 / 16, 1 / 4, 1, 4, 16)  # times gamma="scale"
_WORTH_A_TABLE = 300  # features; with fewer, a distance is computed faster than it is looked up
_ROWS_AT_ONCE = 256


class SVCSearchCV(SVCWrapper):
    """Choose C and gamma by cross-validation, and fit an `SVC` with them to all rows.

    Ties go to the smaller C, and then to the smaller gamma.

    Parameters
    ----------
    estimator : SVC, optional
        The settings to train with; by default those of `SVC()`. It is cloned, not changed.
    Cs : sequence of float, default=(0.1, 1.0, 10.0, 100.0)
        The values of C to try.
    gammas : sequence of float, optional
        The values of gamma to try, for the kernels "rbf", "poly" and "sigmoid" only. By default
        they are gamma="scale" times 1/16, 1/4, 1, 4 and 16.
    cv : int, splitter or iterable of splits, default=5
        As in scikit-learn. A number means so many stratified folds.
    metric : callable, optional
        ``metric(y_true, y_pred)`` is maximised; by default it is accuracy.
    refit : bool, default=True
        Whether to fit the best setting to all rows, which prediction needs.

    Attributes
    ----------
    best_params_ : dict
        The chosen C, and gamma if the kernel has one.
    best_score_ : float
        Their mean score over the folds.
    best_estimator_, estimator_ : SVC
        The classifier, fitted with them to all rows.
    cv_results_ : dict
        The parameters and test scores of every setting, named as `GridSearchCV` names them.
    """

    def __init__(
        self,
        estimator: SVC | None = None,
        *,
        Cs: Sequence[float] = (0.1, 1.0, 10.0, 100.0),
        gammas: Sequence[float] | None = None,
        cv: Any = 5,
        metric: Metric | None = None,
        refit: bool = True,
    ) -> None:
        self.estimator, self.Cs, self.gammas = estimator, Cs, gammas
        self.cv, self.metric, self.refit = cv, metric, refit

    @property
    def best_estimator_(self) -> SVC:
        """The classifier, fitted to all rows with `best_params_`."""
        return self._fitted()

    def fit(self, X: Rows, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the search, and train the classifier with the best setting.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.
        y : array-like of shape (n_samples,)
            The class of each sample.
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies C for each sample. A sample of weight 0 takes no part.
        groups : array-like of shape (n_samples,), optional
            The group of each sample, such as its speaker, for a splitter like `GroupKFold`.

        Returns
        -------
        SVCSearchCV
            This estimator, fitted.
        """
        svc = self._unfitted()
        task = single_kernel_task(svc, X, y, sample_weight)
        costs, gammas = _grid("Cs", self.Cs), []
        if isinstance(svc.kernel, str) and svc.kernel in ("rbf", "poly", "sigmoid"):
            usual = self.gammas is None
            gammas = _grid(
                "gammas", np.multiply(_GAMMA_FACTORS, task.scale()) if usual else self.gammas
            )
        splits, subproblems = splits_of(self.cv, task.data, groups), task.plan[0][1]
        metric = self._by_class_number(svc.classes_)
        with threads(svc.n_jobs), workers():
            results = [
                cross_validate(data, kernel, subproblems, settings, costs, splits, metric)
                for data, kernel, settings in track(
                    _candidates(task, gammas), "Searching", max(len(gammas), 1)
                )
            ]
        if not all(trusted for _, trusted in results):
            message = "The solver stopped short for some of the values: scale X, or lower Cs."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        others = [{"gamma": gamma} for gamma in gammas] or [{}]
        params = [{"C": cost, **other} for cost in costs for other in others]
        scores = np.stack([own for own, _ in results], axis=1).reshape(len(params), len(splits))
        self.cv_results_ = {
            "params": params,
            **{f"param_{name}": np.array([own[name] for own in params]) for name in params[0]},
            **{f"split{fold}_test_score": own for fold, own in enumerate(scores.T)},
            "mean_test_score": scores.mean(axis=1),
            "std_test_score": scores.std(axis=1),
        }
        best = int(scores.mean(axis=1).argmax())
        self.best_params_, self.best_score_ = params[best], float(scores[best].mean())
        if self.refit:
            self.estimator_ = svc.set_params(**self.best_params_).fit(X, y, sample_weight)
        return self

    def _by_class_number(self, classes: Array) -> Callable[[Array, Array], float]:
        if not (metric := self.metric):
            return accuracy
        return lambda truth, predicted: metric(classes[truth], classes[predicted])


def single_kernel_task(svc: SVC, X: Rows, y: Any, sample_weight: Any) -> TrainingTask:
    """Prepare training for a tool that needs binary subproblems under one kernel and one C.

    Parameters
    ----------
    svc : SVC
        The settings. Its `classes_` and other facts about the input are set here.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, one in each row.
    y : array-like of shape (n_samples,)
        The class of each sample.
    sample_weight : array-like of shape (n_samples,) or None
        Multiplies C for each sample.

    Returns
    -------
    TrainingTask
        The validated rows, the subproblems and the solver settings.

    Raises
    ------
    ValueError
        If `svc` is a joint machine or has `pair_params`.
    """
    task = svc._task(X, y, sample_weight)
    if svc.multi_class not in ("ovo", "ovr") or svc.pair_params:
        raise ValueError("this needs multi_class='ovo' or 'ovr', and no pair_params")
    return task


def _grid(name: str, values: Any) -> list[float]:
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must be a list of numbers, not {values!r}")
    for value in values:
        require_positive(f"each of {name}", value)
    return sorted(set(map(float, values)))


def _candidates(
    task: TrainingTask, gammas: list[float]
) -> Iterator[tuple[TrainingRows, Kernel, SolverSettings]]:
    data, settings = task.data, task.settings
    kernel: Any = task.plan[0][0]
    count, features = data.rows.shape
    left = settings.cache_bytes - 8 * count**2
    is_costly = features >= _WORTH_A_TABLE and len(gammas) > 1
    if not (isinstance(kernel, RBF) and is_costly and left > settings.cache_bytes // 4):
        for candidate in [replace(kernel, gamma=gamma) for gamma in gammas] or [kernel]:
            yield data, candidate, settings
        return
    distances = _distances(data.rows)
    table = np.empty_like(distances)
    for gamma in gammas:
        # The floor keeps the values clear of denormal numbers, which are slow.
        np.exp(np.multiply(distances, -gamma, out=table).clip(-60, out=table), out=table)
        yield replace(data, rows=table), Precomputed(), replace(settings, cache_bytes=left)


def _distances(rows: Rows) -> Array:
    count, rows = rows.shape[0], rows.astype(np.float64, copy=False)
    table = np.empty((count, count), np.float32)

    def fill(first: int, stop: int) -> None:
        for start in range(first * _ROWS_AT_ONCE, stop * _ROWS_AT_ONCE, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            table[part, start:] = block = squared_distances(rows[part], rows[start:])
            table[start:, part] = block.T

    spread(fill, -(-count // _ROWS_AT_ONCE), count * (rows.nnz if is_sparse(rows) else rows.size))
    np.fill_diagonal(table, 0)
    return table
