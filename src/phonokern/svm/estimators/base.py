"""What all five of scikit-learn's kernel machines share: their input, warnings and attributes."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from phonokern.core.types import Array
from phonokern.svm import parameters
from phonokern.svm.estimators.attributes import FittedAttributes
from phonokern.svm.fitting import convergence_warning
from phonokern.svm.kernels.base import Kernel, Rows, as_dense, is_sparse
from phonokern.svm.multiclass.training import TrainingResult

FLOATS = [np.float64, np.float32]


class BaseSVM(FittedAttributes, BaseEstimator):
    """The base of `SVC`, `NuSVC`, `SVR`, `NuSVR` and `OneClassSVM`."""

    _kind: ClassVar[str]  # which of the five this is, also in a subclass of the user's
    kernel: Any
    n_jobs: int | None
    verbose: bool | int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = parameters.is_precomputed(vars(self))
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def _checked(self, X: Rows, y: Any) -> tuple[Rows, Array, dict[str, Any]]:
        """The rows, the targets and the parameters by name, ready for training."""
        given = parameters.DEFAULTS | self.get_params(deep=False)
        parameters.check_parameters(given, type(self).__name__)
        self._items = None
        if callable(self.kernel) and not isinstance(self.kernel, Kernel) and not _is_matrix(X):
            check_consistent_length(X, y)
            self._items, given["kernel"] = X, "precomputed"
            y = None if is_outlier_detector(self) else column_or_1d(y, warn=True)
            rows = check_array(as_dense(self.kernel(X, X)))
        else:
            if parameters.is_precomputed(given) and is_sparse(X):
                raise TypeError("Sparse precomputed kernels are not supported.")
            checked = validate_data(self, X, y, accept_sparse="csr", dtype=FLOATS)
            rows, y = (checked, None) if y is None else checked
        parameters.check_shape(given, rows)
        if is_sparse(rows) and not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        self.shape_fit_ = rows.shape
        return rows, y, given

    def _adopt(self, fit: TrainingResult, given: parameters.Parameters) -> Self:
        self._fit = fit
        if self.verbose:
            name = type(self).__name__
            print(f"[{name}] {fit.steps.sum():,} steps, {len(fit.support):,} support vectors")
        if cause := convergence_warning(self._kind, given, fit):
            warnings.warn(cause, ConvergenceWarning, stacklevel=4)
        return self

    def _rows(self, X: Rows) -> Rows:
        if not hasattr(self, "_fit"):
            check_is_fitted(self)
        if self._items is not None:
            return as_dense(self.kernel(X, self._items))
        # scikit-learn's checks take longer than a small prediction, so plain input skips them.
        is_plain = type(X) is np.ndarray and X.dtype in FLOATS and X.ndim == 2 and len(X)
        if (
            is_plain
            and X.shape[1] == self.n_features_in_
            and not hasattr(self, "feature_names_in_")
        ):
            return X
        is_dense = parameters.is_precomputed(vars(self))
        return validate_data(
            self, X, accept_sparse=not is_dense and "csr", dtype=FLOATS, reset=False
        )


def sample_weights(given: Any, count: int) -> Array:
    """Check the `sample_weight` of a call with `count` rows, and return one float for each."""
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
