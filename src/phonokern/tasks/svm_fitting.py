"""The estimator behind each `svm train --type`, and the search for its settings."""

import warnings
from typing import Any, NamedTuple

import numpy as np

import phonokern.svm
from phonokern.core.errors import PhonokernError
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.svm.kernels.base import Rows

_COSTS = np.array([0.1, 1, 10, 100])  # times the spread of the targets
_GAMMAS = np.array([1 / 16, 1 / 4, 1, 4])  # times gamma="scale"
_WIDE_TARGETS = 10  # a spread that the default C of 1 cannot follow


class SvmType(NamedTuple):
    """The name of an estimator in `phonokern.svm`, and what `read_csv_rows` reads as its labels."""

    estimator: str
    targets: str


TYPES = {
    "svc": SvmType("SVC", "classes"),
    "nu-svc": SvmType("NuSVC", "classes"),
    "svr": SvmType("SVR", "numbers"),
    "nu-svr": SvmType("NuSVR", "numbers"),
    "one-class": SvmType("OneClassSVM", "optional"),
}


def check_settings(kind: str, search: bool, settings: dict[str, Any]) -> None:
    """Check that the arguments of `svm_train` fit together.

    Parameters
    ----------
    kind : str
        The type of machine.
    search : bool
        Whether C and gamma are to be chosen.
    settings : dict
        The estimator's parameters.

    Raises
    ------
    PhonokernError
        If they do not.
    """
    if kind not in TYPES:
        raise PhonokernError(f"type must be one of {', '.join(TYPES)}, not {kind!r}")
    for name in sorted(settings.keys() - _estimator(kind).get_params().keys()):
        owners = ", ".join(other for other in TYPES if name in _estimator(other).get_params())
        cause = (
            f"is for the types {owners}, not for {kind}" if owners else "is no setting of an SVM"
        )
        raise PhonokernError(f"{name} {cause}")
    if search and kind == "one-class":
        raise PhonokernError("a one-class machine has no labels for a search to score")
    if search and settings.keys() & {"C", "gamma"}:
        raise PhonokernError("the search chooses C and gamma, so leave them out")


def fit(
    kind: str, rows: Rows, labels: Array | None, search: bool, settings: dict[str, Any]
) -> tuple[Any, dict[str, float], float | None]:
    """Fit an estimator, and log its warnings.

    Parameters
    ----------
    kind : str
        A key of `TYPES`.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples.
    labels : ndarray of shape (n_rows,) or None
        Their classes or values.
    search : bool
        Whether to choose C and gamma by cross-validation.
    settings : dict
        The estimator's parameters.

    Returns
    -------
    estimator : object
        The fitted estimator.
    chosen : dict of str to float
        What the search chose.
    score : float or None
        The accuracy of that choice, or its root mean squared error.
    """
    estimator, targets = _estimator(kind).set_params(**settings), np.asarray(labels)
    is_regression = TYPES[kind].targets == "numbers"
    if is_regression and not search and "C" not in settings and targets.std() > _WIDE_TARGETS:
        log.warning(
            f"The labels have a spread of {targets.std():.3g}, which C = 1 cannot follow; "
            "raise C to about that, or give --search"
        )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if search:
            found = _searcher(kind, estimator, rows, targets).fit(rows, labels)
            chosen = {name: float(value) for name, value in found.best_params_.items()}
            result: Any = found.best_estimator_, chosen, abs(float(found.best_score_))
        else:
            result = estimator.fit(rows, labels), {}, None
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        log.warning(message)
    return result


def _estimator(kind: str) -> Any:
    return getattr(phonokern.svm, TYPES[kind].estimator)()


def _searcher(kind: str, estimator: Any, rows: Rows, targets: Array) -> Any:
    from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold

    from phonokern.svm.estimators.parameters import scale_gamma

    is_regression = TYPES[kind].targets == "numbers"
    folds = (KFold if is_regression else StratifiedKFold)(5, shuffle=True, random_state=0)
    if kind == "svc":
        return phonokern.svm.SVCSearchCV(estimator, cv=folds)
    grid = {"C": _COSTS * (targets.std() or 1)} if is_regression else {}
    if estimator.kernel != "linear":
        grid["gamma"] = _GAMMAS * scale_gamma(rows, np.ones(len(targets)))
    scoring = "neg_root_mean_squared_error" if is_regression else "accuracy"
    return GridSearchCV(estimator, grid, scoring=scoring, cv=folds, error_score="raise")
