"""What `SVC` and `NuSVC` share: classes, votes and probabilities."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from phonokern.core.types import Array
from phonokern.svm import parameters
from phonokern.svm.estimators.attributes import ClassifierAttributes
from phonokern.svm.estimators.base import BaseSVM, sample_weights
from phonokern.svm.fitting import TrainingTask, threads
from phonokern.svm.kernels.base import Rows


def _has_probabilities(svc: Any) -> bool:
    if not parameters.wants_probabilities(vars(svc)):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseSVC(ClassifierMixin, ClassifierAttributes, BaseSVM):
    """The base of `SVC` and `NuSVC`."""

    break_ties: bool
    decision_function_shape: str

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
        if y.dtype.kind not in "iubU":
            check_classification_targets(y)
        task = TrainingTask.of(given, rows, y, sample_weights(sample_weight, len(y)))
        self.classes_, self.class_weight_ = task.classes, task.class_weights
        return task
