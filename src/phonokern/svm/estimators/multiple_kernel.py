"""Classifiers that learn how to combine several kernels."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from phonokern.core.parallel import stop_if_cancelled, workers
from phonokern.core.types import Array
from phonokern.svm.compute.points import GramPoints
from phonokern.svm.estimators import kernel_learning
from phonokern.svm.estimators.search import single_kernel_task
from phonokern.svm.estimators.svc import SVC
from phonokern.svm.estimators.wrapper import SVCWrapper
from phonokern.svm.fitting import TrainingTask, threads, with_coupling
from phonokern.svm.kernels.algebra import weighted_sum
from phonokern.svm.kernels.base import RBF, Kernel, Linear, Precomputed, Rows, require_positive
from phonokern.svm.kernels.spectra import nearest_semidefinite
from phonokern.svm.multiclass.calibration import held_out_masks, held_out_sigmoid
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine
from phonokern.svm.multiclass.results import ResultTable, SubproblemResult
from phonokern.svm.multiclass.subproblems import BinarySubproblem, Scheduler, TrainingRows
from phonokern.svm.multiclass.training import (
    KernelGroup,
    assemble,
    degenerate_result,
)
from phonokern.svm.multiclass.validation import splits_of
from phonokern.svm.solver.decomposition import SolverSettings

_METHODS = ("margin", "grid", "separation", "proportional")
_MOST_MAX_MIN_ROWS = 4000  # in one subproblem, whose matrix needs an eigendecomposition


class MultipleKernelSVC(SVCWrapper):
    """An `SVC` on a weighted sum of kernels, whose weights are learned.

    Parameters
    ----------
    estimator : SVC, optional
        The settings to train with; by default those of `SVC()`. It is cloned, not changed.
    kernels : sequence of Kernel, default=(RBF(), Linear())
        The kernels to combine. They replace that of `estimator`.
    method : {"margin", "grid", "separation", "proportional"}, default="margin"
        "margin" optimises the SVM's own objective, with the trace of the sum fixed at the number of
        rows. The others give weights that sum to 1: "grid" cross-validates a grid of them,
        "separation" minimises the spread of the classes over their distance, and "proportional"
        follows each kernel's cross-validated accuracy above `threshold`.
    cv : int, splitter or iterable of splits, default=5
        The folds for "grid" and "proportional", as in scikit-learn.
    threshold : float, optional
        For "proportional", the accuracy from 0 to 1 at which a kernel gets no weight; by default
        the share of the largest class.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        The weight of each kernel.
    kernel_ : Kernel
        The weighted sum.
    estimator_ : SVC
        The classifier, fitted with `kernel_`.
    """

    def __init__(
        self,
        estimator: SVC | None = None,
        *,
        kernels: Sequence[Kernel] = (RBF(), Linear()),
        method: str = "margin",
        cv: Any = 5,
        threshold: float | None = None,
    ) -> None:
        self.estimator, self.kernels, self.method = estimator, kernels, method
        self.cv, self.threshold = cv, threshold

    def fit(self, X: Rows, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the weights, and train the classifier with their sum of kernels.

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
        MultipleKernelSVC
            This estimator, fitted.
        """
        if self.method not in _METHODS:
            raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {self.method!r}")
        kernels = _checked(self.kernels)
        svc = self._unfitted().set_params(kernel=kernels[0])
        task = single_kernel_task(svc, X, y, sample_weight)
        with threads(svc.n_jobs), workers():
            self.weights_ = self._learn(task, kernels, groups)
        self.kernel_ = weighted_sum(kernels, self.weights_)
        self.estimator_ = svc.set_params(kernel=self.kernel_).fit(X, y, sample_weight)
        return self

    def _learn(self, task: TrainingTask, kernels: list[Kernel], groups: Any) -> Array:
        if self.method == "margin":
            return kernel_learning.by_margin(task, kernels)
        if self.method == "separation":
            return kernel_learning.by_separation(task, kernels)
        splits = splits_of(self.cv, task.data, groups)
        if self.method == "grid":
            return kernel_learning.by_grid(task, kernels, splits)
        return kernel_learning.by_proportion(task, kernels, splits, self.threshold)


class MaxMinSVC(SVCWrapper):
    """Train on (K1 + K2) / 2 + tau Y |K1 - K2| Y (de Diego et al. 2004), made semi-definite.

    At tau = 0.5, that is the larger kernel within a class and the smaller across classes. For a
    new row, the second term favours either label alike, so the mean kernel alone decides.

    Parameters
    ----------
    estimator : SVC, optional
        The settings to train with; by default those of `SVC()`. It is cloned, not changed.
    kernels : sequence of Kernel, default=(RBF(), Linear())
        The two kernels, K1 and K2. They replace that of `estimator`.
    tau : float, default=0.5
        The weight of the term that depends on the labels Y, from 0.

    Attributes
    ----------
    estimator_ : SVC
        The fitted classifier, whose kernel is the mean of the two.
    """

    def __init__(
        self,
        estimator: SVC | None = None,
        *,
        kernels: Sequence[Kernel] = (RBF(), Linear()),
        tau: float = 0.5,
    ) -> None:
        self.estimator, self.kernels, self.tau = estimator, kernels, tau

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Train the classifier. A binary subproblem may have 4,000 rows at most.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.
        y : array-like of shape (n_samples,)
            The class of each sample.
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies C for each sample. A sample of weight 0 takes no part.

        Returns
        -------
        MaxMinSVC
            This estimator, fitted.
        """
        require_positive("tau", self.tau, or_zero=True)
        if len(kernels := _checked(self.kernels)) != 2:
            raise ValueError(f"need two kernels, not {len(kernels)}")
        svc = self._unfitted().set_params(kernel=weighted_sum(kernels, [0.5, 0.5]))
        task = single_kernel_task(svc, X, y, sample_weight)
        data, [(kernel, subproblems)], settings = task.data, task.plan, task.settings
        if (size := max(subproblem.size(data) for subproblem in subproblems)) > _MOST_MAX_MIN_ROWS:
            raise ValueError(f"a machine takes at most {_MOST_MAX_MIN_ROWS:,} rows, not {size:,}")
        folds = task.folds()
        with threads(svc.n_jobs), workers():
            results = {
                c.number: self._solve_subproblem(c, data, settings, folds) for c in subproblems
            }
        kind = Machine if subproblems[0].second is None else PairwiseMachine
        fit = assemble(kind, data, [KernelGroup(kernel, ResultTable.of(results.items()))], folds)
        self.estimator_ = svc._adopt(with_coupling(fit, task.given), task.given)
        return self

    def _solve_subproblem(
        self,
        subproblem: BinarySubproblem,
        data: TrainingRows,
        settings: SolverSettings,
        folds: Array | None,
    ) -> SubproblemResult:
        stop_if_cancelled()
        ids = subproblem.ids(data)
        signs = np.where(data.labels[ids] == subproblem.first, 1.0, -1.0)
        if result := degenerate_result(signs):
            return result
        first, second = (kernel(data.rows[ids]) for kernel in self.kernels)
        mean, costs = (first + second) / 2, subproblem.cost * data.weights[ids]
        gram = nearest_semidefinite(mean + self.tau * np.outer(signs, signs) * abs(first - second))
        problem = Scheduler(data, GramPoints(Precomputed(), gram, np.float64), settings).problem(
            np.arange(len(ids))
        )
        solution = problem.solve(signs, costs)
        result = SubproblemResult.of(problem, solution, gram)
        result = result._replace(support=ids[result.support])
        if folds is None:
            return result
        scores, folds = mean @ solution.beta + solution.bias, folds[ids]
        for held in held_out_masks(folds):
            rest = problem.solve(signs, np.where(held, 0, costs), solution)
            scores[held] = mean[held] @ rest.beta + rest.bias
        return result._replace(sigmoid=held_out_sigmoid(scores, signs, data.weights[ids], folds))


def _checked(kernels: Any) -> list[Kernel]:
    if not isinstance(kernels, list | tuple) or not all(isinstance(k, Kernel) for k in kernels):
        raise ValueError(f"kernels must be a list of Kernel objects, not {kernels!r}")
    if not kernels:
        raise ValueError("kernels is empty")
    return list(kernels)
