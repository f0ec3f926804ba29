"""Virtual support vectors (Schölkopf, Burges and Vapnik 1996): invariance taught by example."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from phonokern.svm.estimators.svc import SVC, stacked
from phonokern.svm.estimators.wrapper import SVCWrapper
from phonokern.svm.kernels.base import Precomputed, Rows, require_positive
from phonokern.svm.multiclass.subproblems import TrainingRows

Transform = Callable[[Rows], Rows]


class VirtualSVC(SVCWrapper):
    """Fit, add altered copies of the support vectors to the training rows, and fit again.

    Parameters
    ----------
    estimator : SVC, optional
        The settings to train with; by default those of `SVC()`. It is cloned, not changed.
    transforms : callable or sequence of callable, default=()
        Each maps rows to as many rows of the same classes, as a shift in time or a change of voice
        would.
    weight : float, default=1.0
        Multiplies C for the copies.

    Attributes
    ----------
    estimator_ : SVC
        The classifier of the second fit. Its `support_` numbers the copies after the rows of X.
    """

    def __init__(
        self,
        estimator: SVC | None = None,
        *,
        transforms: Transform | Sequence[Transform] = (),
        weight: float = 1.0,
    ) -> None:
        self.estimator, self.transforms, self.weight = estimator, transforms, weight

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Train the classifier, first without the copies and then with them.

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
        VirtualSVC
            This estimator, fitted.
        """
        require_positive("weight", self.weight)
        svc = self._unfitted()
        task = svc._task(X, y, sample_weight)
        if isinstance(task.plan[0][0], Precomputed):
            raise ValueError("virtual support vectors need rows of features, not a kernel matrix")
        data, first = task.data, svc._train(task, None, None)._fit
        transforms = [self.transforms] if callable(self.transforms) else self.transforms
        copies = [_altered(first.vectors, transform) for transform in transforms]
        count = len(data.labels)
        sources = np.concatenate([np.arange(count), *[first.support] * len(copies)])
        weights = data.weights[sources]
        weights[count:] *= self.weight
        rows = stacked([data.rows, *copies])
        grown = TrainingRows(rows, data.labels[sources], weights, data.classes)
        # A copy is held out with its source, or the probabilities would be overconfident.
        folds = task.folds()
        if folds is not None:
            folds = folds[sources]
            folds["distinct"][count:] = 0
        self.estimator_ = svc._train(task._replace(data=grown), folds, first.starts(count))
        return self


def _altered(vectors: Rows, transform: Transform) -> Rows:
    copy = check_array(transform(vectors.copy()), accept_sparse="csr", input_name="transform(X)")
    if copy.shape != vectors.shape:
        raise ValueError(f"a transform turned rows of shape {vectors.shape} into {copy.shape}")
    return copy
