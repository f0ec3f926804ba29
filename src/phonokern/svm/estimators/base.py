"""What all five of scikit-learn's kernel machines share: their input, warnings and attributes."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from phonokern.core.parallel import job_count, workers
from phonokern.core.types import Array
from phonokern.svm.estimators import parameters
from phonokern.svm.estimators.attributes import FittedAttributes
from phonokern.svm.kernels.base import Kernel, Rows, as_dense, is_sparse
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.subproblems import TrainingRows
from phonokern.svm.multiclass.training import TrainingResult

FLOATS = [np.float64, np.float32]


class BaseSVM(FittedAttributes, BaseEstimator):
    """The base of `SVC`, `NuSVC`, `SVR`, `NuSVR` and `OneClassSVM`."""

    kernel: Any
    max_iter: int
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
        if parameters.is_precomputed(given) and rows.shape[0] != rows.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix, not {rows.shape}")
        if is_sparse(rows) and not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        self.shape_fit_ = rows.shape
        return rows, y, given

    @staticmethod
    def _gamma_scale(data: TrainingRows) -> Callable[[], float]:
        """Computes the value of gamma="scale" when it is first needed."""
        return cache(partial(parameters.scale_gamma, data.rows, data.repeats))

    def _adopt(self, fit: TrainingResult) -> Self:
        self._fit = replace(fit, machine=self._configured(fit.machine))
        if self.verbose:
            name = type(self).__name__
            print(f"[{name}] {fit.steps.sum():,} steps, {len(fit.support):,} support vectors")
        if 0 <= self.max_iter <= fit.steps.max() and self.fit_status_:
            cause = (
                f"Solver terminated early (max_iter={self.max_iter}). Scale X or raise max_iter."
            )
            warnings.warn(cause, ConvergenceWarning, stacklevel=4)
        elif self.fit_status_:
            warnings.warn(self._why_unsolved(), ConvergenceWarning, stacklevel=4)
        return self

    def _configured(self, machine: Machine) -> Machine:
        return machine

    def _why_unsolved(self) -> str:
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
