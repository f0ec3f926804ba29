"""The fitted attributes of `sklearn.svm`, worked out when asked for."""

from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Linear, Precomputed, Rows, as_dense, is_sparse
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine, class_layout
from phonokern.svm.multiclass.training import TrainingResult


class FittedAttributes:
    """The fitted attributes of every estimator. Its docstring gives their shapes."""

    _fit: TrainingResult

    @property
    def machine_(self) -> Machine:
        """The predictor alone. It needs no scikit-learn, and can be stored as arrays."""
        return self._fit.machine

    @property
    def support_(self) -> Array:
        """The row numbers of the support vectors, class by class."""
        return self._fit.support.astype(np.int32)

    @property
    def support_vectors_(self) -> Rows:
        """The support vectors; empty for a precomputed kernel."""
        if isinstance(self.machine_.expansions[0].kernel, Precomputed):
            return np.empty((0, 0))
        return self._fit.vectors.astype(np.float64, copy=False)

    @property
    def n_support_(self) -> Array:
        """The number of support vectors in each class."""
        return np.bincount(self._fit.labels, minlength=self.machine_.classes).astype(np.int32)

    @property
    def dual_coef_(self) -> Rows:
        """The dual coefficients times their signs, with a column for each support vector."""
        if isinstance(self.machine_, PairwiseMachine):
            table = class_layout(self._fit.weights, self.machine_.classes)[1]
        else:
            table = self._fit.weights.as_sparse().toarray()
        return self._like_input(self._sign * table.T)

    @property
    def intercept_(self) -> Array:
        """The bias of each score."""
        return self._sign * self.machine_.bias

    @property
    def coef_(self) -> Rows:
        """Each score's weights of the features, for the linear kernel only."""
        expansions = self.machine_.expansions
        if not all(isinstance(expansion.kernel, Linear) for expansion in expansions):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._like_input(self._sign * expansions[0].normals.T)

    @property
    def n_iter_(self) -> Any:
        """The iterations that the solver took."""
        return int(self._fit.steps[0])

    @property
    def fit_status_(self) -> int:
        """1 if the solver stopped short, else 0."""
        return int(not self._fit.is_solved)

    @property
    def _sign(self) -> int:
        return 1

    def _like_input(self, matrix: Any) -> Rows:
        vectors = self._fit.vectors
        return type(vectors)(matrix) if is_sparse(vectors) else as_dense(matrix)


class ClassifierAttributes(FittedAttributes):
    """Those of a classifier. With two classes, the second is the positive one."""

    @property
    def probA_(self) -> Array:
        """The a of each sigmoid 1 / (1 + exp(a * score + b))."""
        return np.empty(0) if self.machine_.sigmoids is None else self.machine_.sigmoids[:, 0]

    @property
    def probB_(self) -> Array:
        """The b of each sigmoid 1 / (1 + exp(a * score + b))."""
        return np.empty(0) if self.machine_.sigmoids is None else self.machine_.sigmoids[:, 1]

    @property
    def n_iter_(self) -> Array:
        """The iterations that each score took."""
        return self._fit.steps

    @property
    def _sign(self) -> int:
        return -1 if len(self.machine_.bias) == 1 else 1
