"""What `SVC` and `NuSVC` share: classes, votes and probabilities."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from phonokern.core.types import Array
from phonokern.svm.estimators import parameters
from phonokern.svm.estimators.attributes import ClassifierAttributes
from phonokern.svm.estimators.base import BaseSVM, sample_weights, threads
from phonokern.svm.kernels.base import Rows
from phonokern.svm.multiclass.calibration import calibration_folds
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine
from phonokern.svm.multiclass.subproblems import TrainingRows
from phonokern.svm.multiclass.training import Plan
from phonokern.svm.solver.decomposition import SolverSettings


class TrainingTask(NamedTuple):
    """What `SVC.fit` makes of its arguments and the parameters.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    plan : sequence of (Kernel, Subproblems)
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


def _has_probabilities(svc: Any) -> bool:
    if not svc.probability or svc.probability == "deprecated":
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseSVC(ClassifierMixin, ClassifierAttributes, BaseSVM):
    """The base of `SVC` and `NuSVC`."""

    break_ties: bool
    calibration: str
    class_weight: Any
    coupling: str
    decision_function_shape: str
    random_state: Any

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
        rows, y, given = self._checked(X, y)
        data = self._training_set(rows, y, sample_weight)
        scale = self._gamma_scale(data)
        plan = parameters.plan_of(given, data, self.classes_, scale)
        return TrainingTask(data, plan, parameters.solver_settings(given), scale)

    def _training_set(self, rows: Rows, y: Array, sample_weight: Any) -> TrainingRows:
        if y.dtype.kind not in "iubU":
            check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        weights = sample_weights(sample_weight, len(y))
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if not (np.isfinite(self.class_weight_) & (self.class_weight_ >= 0)).all():
            raise ValueError("class weights must be finite, and not negative")
        costs = weights.clip(0) * self.class_weight_[labels]
        data = TrainingRows(rows, labels, costs, len(self.classes_), weights)
        if (left := np.count_nonzero(data.sizes)) < 2:
            raise ValueError(f"need two classes with a weight above zero; got {left} class")
        return data

    def _folds(self, data: TrainingRows) -> Array | None:
        if not hasattr(self, "predict_proba"):
            return None
        random = check_random_state(0 if self.random_state is None else self.random_state)
        return calibration_folds(data, self.calibration, random)

    def _configured(self, machine: Machine) -> Machine:
        if not isinstance(machine, PairwiseMachine):
            return machine
        is_calibrated = machine.sigmoids is not None
        return replace(machine, coupling=self.coupling, votes_decide_small=is_calibrated)
