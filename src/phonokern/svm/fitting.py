"""Trains each of the five machines from scikit-learn's parameters, on rows known to be sound.

The estimators check their input and call this. So does `svm train`, whose readers have checked the
rows already, and which need not wait for scikit-learn to be imported.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.parallel import job_count, workers
from phonokern.core.types import Array
from phonokern.svm import parameters
from phonokern.svm.kernels.base import Rows
from phonokern.svm.multiclass.calibration import calibration_folds
from phonokern.svm.multiclass.joint import train_joint
from phonokern.svm.multiclass.joint_lp import train_joint_lp
from phonokern.svm.multiclass.pairwise import PairwiseMachine
from phonokern.svm.multiclass.subproblems import Subproblems, TrainingRows
from phonokern.svm.multiclass.training import Plan, TrainingResult, WarmStart, train
from phonokern.svm.parameters import Parameters
from phonokern.svm.single_score import train_one_class, train_regression
from phonokern.svm.solver import duals
from phonokern.svm.solver.decomposition import SolverSettings


class TrainingTask(NamedTuple):
    """A classification that is ready to be solved.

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
    given : mapping
        The estimator's parameters, by name.
    classes : ndarray of shape (n_classes,)
        The class labels.
    class_weights : ndarray of shape (n_classes,)
        The factor on C for each class.
    """

    data: TrainingRows
    plan: Plan
    settings: SolverSettings
    scale: Callable[[], float]
    given: Parameters
    classes: Array
    class_weights: Array

    @classmethod
    def of(cls, given: Parameters, rows: Rows, y: Array, weights: Array) -> "TrainingTask":
        """Number the classes `y` of some `rows`, weigh them, and split them into subproblems."""
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        class_weights = _class_weights(given["class_weight"], classes, y)
        costs = weights.clip(0) * class_weights[labels]
        data = TrainingRows(rows, labels, costs, len(classes), weights)
        if (left := np.count_nonzero(data.sizes)) < 2:
            raise ValueError(f"need two classes with a weight above zero; got {left} class")
        scale = _gamma_scale(data)
        plan = parameters.plan_of(given, data, classes, scale)
        settings = parameters.solver_settings(given)
        return cls(data, plan, settings, scale, given, classes, class_weights)

    def folds(self) -> Array | None:
        """Draw the folds to fit probabilities on; None if no probabilities are wanted."""
        if not parameters.wants_probabilities(self.given):
            return None
        seed = self.given["random_state"] or 0
        random = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)
        return calibration_folds(self.data, self.given["calibration"], random)


def fit_svc(
    task: TrainingTask, folds: Array | None, starts: Sequence[WarmStart] | None = None
) -> TrainingResult:
    """Train the machine of an `SVC`.

    Parameters
    ----------
    task : TrainingTask
        The rows and the parameters.
    folds : ndarray of shape (n_rows,) or None
        The folds to fit probabilities on; None fits none.
    starts : sequence of WarmStart, optional
        For each score, the row numbers and dual coefficients to start from.

    Returns
    -------
    TrainingResult
        The machine, and the facts about its training.
    """
    data, given, kernel = task.data, task.given, task.plan[0][0]
    with threads(given["n_jobs"]), workers():
        if given["multi_class"] == "joint_lp":
            return train_joint_lp(data, kernel, given["C"], folds)
        if given["multi_class"] == "joint" and data.classes > 2:
            return train_joint(data, kernel, given["C"], task.settings, folds, starts)
        return with_coupling(train(data, task.plan, task.settings, folds, starts), given)


def fit_nu_svc(task: TrainingTask, folds: Array | None) -> TrainingResult:
    """Train the machine of a `NuSVC`; the parameters are those of `fit_svc`."""
    [(kernel, pairs)] = task.plan
    with threads(task.given["n_jobs"]), workers():
        fit = train(task.data, [(kernel, _with_nu(pairs, task))], task.settings, folds)
    return with_coupling(fit, task.given)


def fit_single_score(
    estimator: str, given: Parameters, rows: Rows, targets: Array | None, weights: Array
) -> TrainingResult:
    """Train a regressor or a one-class machine.

    Parameters
    ----------
    estimator : {"SVR", "NuSVR", "OneClassSVM"}
        The kind of machine.
    given : mapping
        Its parameters, by name.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.
    targets : ndarray of shape (n_rows,) or None
        The value to predict for each row; None for the one-class machine.
    weights : ndarray of shape (n_rows,)
        The number of samples that each row counts as.

    Returns
    -------
    TrainingResult
        The machine, and the facts about its training.
    """
    if estimator == "NuSVR" and np.isinf(given["C"]):
        raise ValueError("The 'C' parameter of NuSVR must be finite")
    if not (weights > 0).any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")
    data = TrainingRows(rows, np.zeros(len(weights), np.int64), weights.clip(0), 1, weights)
    kernel = parameters.kernel_of(given, _gamma_scale(data), rows.shape[1])
    settings, nu = parameters.solver_settings(given), float(given["nu"])
    with threads(given["n_jobs"]), workers():
        if targets is None:
            return train_one_class(data, kernel, settings, nu)
        formulate = (
            partial(duals.nu_regression, nu=nu)
            if estimator == "NuSVR"
            else partial(duals.regression, epsilon=float(given["epsilon"]))
        )
        return train_regression(data, kernel, settings, targets, given["C"], formulate)


def with_coupling(fit: TrainingResult, given: Parameters) -> TrainingResult:
    """Tell a one-vs-one machine how the parameters `given` turn its scores into probabilities."""
    if not isinstance(machine := fit.machine, PairwiseMachine):
        return fit
    is_calibrated = machine.sigmoids is not None
    coupled = replace(machine, coupling=given["coupling"], votes_decide_small=is_calibrated)
    return replace(fit, machine=coupled)


def convergence_warning(estimator: str, given: Parameters, fit: TrainingResult) -> str | None:
    """Explain why a solver stopped short.

    Parameters
    ----------
    estimator : str
        The name of the estimator's class.
    given : mapping
        Its parameters, by name.
    fit : TrainingResult
        What its training gave.

    Returns
    -------
    str or None
        The cause and the remedy; None if every subproblem was solved.
    """
    if fit.is_solved:
        return None
    if 0 <= (most := given["max_iter"]) <= fit.steps.max():
        return f"Solver terminated early (max_iter={most}). Scale X or raise max_iter."
    if estimator == "NuSVC":
        return "No margin is left, as the classes overlap more than nu allows: raise nu."
    if estimator == "SVC" and np.isinf(given["C"]):
        return "The kernel does not separate the classes, as C=inf needs: give a finite C."
    if not fit.accurate.all():
        return (
            "Rounding errors exceed tol, as C or the kernel's values are so large: "
            "scale X, or lower C, gamma or degree."
        )
    return "The solver gave up, as the problem is badly conditioned: scale X or lower C."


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


def _gamma_scale(data: TrainingRows) -> Callable[[], float]:
    return cache(partial(parameters.scale_gamma, data.rows, data.repeats))


def _class_weights(class_weight: Any, classes: Array, y: Array) -> Array:
    if class_weight is None:
        return np.ones(len(classes))
    from sklearn.utils.class_weight import compute_class_weight  # slow to import

    weights = compute_class_weight(class_weight, classes=classes, y=y)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("class weights must be finite, and not negative")
    return weights


def _with_nu(pairs: Subproblems, task: TrainingTask) -> Subproblems:
    data, nu = task.data, task.given["nu"]
    weighted = np.bincount(data.labels, data.weights, data.classes)
    plain = np.divide(weighted, task.class_weights, out=0 * weighted, where=weighted > 0)
    most, most_if_plain = _largest_nu(pairs, weighted), _largest_nu(pairs, plain)
    limits = np.maximum(most, most_if_plain)
    if nu > (1 + 1e-12) * limits.min():
        first, second = pairs.firsts[limits.argmin()], pairs.seconds[limits.argmin()]
        names = " and ".join(map(repr, task.classes[[first, second]].tolist()))
        raise ValueError(
            f"specified nu is infeasible: the sizes of the classes {names} allow at most "
            f"{limits.min():.3g}. Lower nu, or give class_weight='balanced'."
        )
    nus = np.minimum(nu, most)  # as scikit-learn accepts any class weights
    # Scaling all weights changes only what tol means, so the lighter class's come to 1 a row.
    rows = np.bincount(data.labels, data.repeats, data.classes)
    scales = np.divide(rows, weighted, out=np.ones(data.classes), where=weighted > 0)
    is_lighter = weighted[pairs.firsts] <= weighted[pairs.seconds]
    costs = scales[np.where(is_lighter, pairs.firsts, pairs.seconds)]
    return replace(pairs, nus=nus, costs=costs)


def _largest_nu(pairs: Subproblems, totals: Array) -> Array:
    """A pair with an empty class needs no solving, and so allows any nu."""
    first, second = totals[pairs.firsts], totals[pairs.seconds]
    lighter = np.minimum(first, second)
    return np.divide(2 * lighter, first + second, out=np.ones(len(pairs)), where=lighter > 0)
