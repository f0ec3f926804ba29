"""The base of estimators that end by fitting one `SVC`, and then answer as it does."""

from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from phonokern.core.types import Array
from phonokern.svm.estimators.svc import SVC
from phonokern.svm.kernels.base import Rows


def _has_probabilities(wrapper: "SVCWrapper") -> bool:
    return hasattr(wrapper.estimator, "predict_proba")


class SVCWrapper(ClassifierMixin, BaseEstimator):
    """An estimator whose `fit` leaves an `SVC` in `estimator_`, which then predicts."""

    estimator: SVC | None  # the settings; None for the defaults
    estimator_: SVC

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._unfitted()).input_tags
        return tags

    def _unfitted(self) -> SVC:
        if self.estimator is not None and not isinstance(self.estimator, SVC):
            raise ValueError(f"estimator must be phonokern's SVC, not {type(self.estimator)}")
        return SVC() if self.estimator is None else clone(self.estimator)

    def _fitted(self) -> SVC:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    @property
    def classes_(self) -> Array:
        """The class labels."""
        return self._fitted().classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in `fit`."""
        return self._fitted().n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features, if X had any."""
        return self._fitted().feature_names_in_

    def predict(self, X: Rows) -> Array:
        """Classify samples with the fitted `SVC`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            The class of each.
        """
        return self._fitted().predict(X)

    def decision_function(self, X: Rows) -> Array:
        """Compute the decision values of the fitted `SVC`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray
            As `SVC.decision_function` gives them.
        """
        return self._fitted().decision_function(X)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Rows) -> Array:
        """Compute the probability of each class, if `estimator` has ``probability=True``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self._fitted().predict_proba(X)
