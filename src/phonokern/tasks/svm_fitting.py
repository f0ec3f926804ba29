"""The machine behind each `svm train --type`, and the search for its settings."""

import warnings
from typing import Any, NamedTuple

import numpy as np

import phonokern.svm
from phonokern.core.errors import PhonokernError
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.svm import fitting, parameters
from phonokern.svm.kernels.base import Rows
from phonokern.svm.multiclass.machine import Machine

_COSTS = np.array([0.1, 1, 10, 100])  # times the spread of the targets
_GAMMAS = np.array([1 / 16, 1 / 4, 1, 4])  # times gamma="scale"
_WIDE_TARGETS = 10  # a spread that the default C of 1 cannot follow


class SvmType(NamedTuple):
    """The name of an estimator in `phonokern.svm`, and what `read_csv_rows` reads as its labels."""

    estimator: str
    targets: str


class Fitted(NamedTuple):
    """A trained machine.

    Attributes
    ----------
    machine : Machine
        The predictor.
    classes : ndarray of shape (n_classes,)
        The label of each of its classes; empty unless it is a classifier.
    support_vectors : int
        The number of its support vectors.
    chosen : dict of str to float
        What the search chose.
    score : float or None
        The accuracy of that choice, or its root mean squared error.
    """

    machine: Machine
    classes: Array
    support_vectors: int
    chosen: dict[str, float]
    score: float | None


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
    for name in sorted(settings.keys() - parameters.NAMES[TYPES[kind].estimator]):
        owners = ", ".join(own for own in TYPES if name in parameters.NAMES[TYPES[own].estimator])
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
) -> Fitted:
    """Train a machine, and log any warnings.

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
    Fitted
        The machine, and what the search chose.
    """
    (estimator, target_kind), targets = TYPES[kind], np.asarray(labels)
    given = parameters.DEFAULTS | settings
    parameters.check_parameters(given, estimator)
    parameters.check_shape(given, rows)
    is_regression = target_kind == "numbers"
    chosen, score = _search(kind, rows, targets, settings) if search else ({}, None)
    if is_regression and not search and "C" not in settings and targets.std() > _WIDE_TARGETS:
        log.warning(
            f"The labels have a spread of {targets.std():.3g}, which C = 1 cannot follow; "
            "raise C to about that, or give --search"
        )
    given |= chosen
    weights, classes = np.ones(rows.shape[0]), np.empty(0)
    if target_kind == "classes":
        task = fitting.TrainingTask.of(given, rows, targets, weights)
        train = fitting.fit_svc if kind == "svc" else fitting.fit_nu_svc
        result, classes = train(task, task.folds()), task.classes
    else:
        values = targets.astype(np.float64) if is_regression else None
        result = fitting.fit_single_score(estimator, given, rows, values, weights)
    if cause := fitting.convergence_warning(estimator, given, result):
        log.warning(cause)
    return Fitted(result.machine, classes, len(result.support), chosen, score)


def _search(
    kind: str, rows: Rows, targets: Array, settings: dict[str, Any]
) -> tuple[dict[str, float], float]:
    """The best settings, and their accuracy or RMS error. Only this needs scikit-learn."""
    from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold

    estimator = getattr(phonokern.svm, TYPES[kind].estimator)(**settings)
    is_regression = TYPES[kind].targets == "numbers"
    folds = (KFold if is_regression else StratifiedKFold)(5, shuffle=True, random_state=0)
    if kind == "svc":
        searcher = phonokern.svm.SVCSearchCV(estimator, cv=folds, refit=False)
    else:
        grid = {"C": _COSTS * (targets.std() or 1)} if is_regression else {}
        if estimator.kernel != "linear":
            grid["gamma"] = _GAMMAS * parameters.scale_gamma(rows, np.ones(len(targets)))
        scoring = "neg_root_mean_squared_error" if is_regression else "accuracy"
        searcher = GridSearchCV(
            estimator, grid, scoring=scoring, cv=folds, refit=False, error_score="raise"
        )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        searcher.fit(rows, targets)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        log.warning(message)
    chosen = {name: float(value) for name, value in searcher.best_params_.items()}
    return chosen, abs(float(searcher.best_score_))
