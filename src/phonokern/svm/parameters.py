"""Checks the estimators' parameters, and turns them into kernels and subproblems."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels import base as kernels
from phonokern.svm.kernels.base import Kernel, Rows, is_sparse
from phonokern.svm.multiclass.pairwise import pair_number
from phonokern.svm.multiclass.subproblems import Subproblems, TrainingRows
from phonokern.svm.multiclass.training import Plan
from phonokern.svm.solver.decomposition import SolverSettings

Parameters = Mapping[str, Any]
_Rule = tuple[str, Callable[[Any], bool]]
_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
_PER_PAIR = ("C", "kernel", "gamma", "degree", "coef0")
_BLOCK_VALUES = 2**16
DEFAULTS: dict[str, Any] = {
    "C": 1.0,
    "nu": 0.5,
    "epsilon": 0.1,
    "kernel": "rbf",
    "degree": 3,
    "gamma": "scale",
    "coef0": 0.0,
    "shrinking": True,
    "probability": False,
    "tol": 1e-3,
    "cache_size": 200,
    "class_weight": None,
    "verbose": False,
    "max_iter": -1,
    "decision_function_shape": "ovr",
    "break_ties": False,
    "random_state": None,
    "multi_class": "ovo",
    "loss": "hinge",
    "pair_params": None,
    "calibration": "cv",
    "coupling": "wu",
    "warm_start": False,
    "n_jobs": None,
}
_OF_KERNELS = {"kernel", "degree", "gamma", "coef0"}
_OF_ALL = _OF_KERNELS | {"shrinking", "tol", "cache_size", "verbose", "max_iter", "n_jobs"}
_OF_PROBABILITIES = {"probability", "calibration", "coupling", "random_state"}
_OF_CLASSIFIERS = _OF_PROBABILITIES | {"class_weight", "decision_function_shape", "break_ties"}
# The parameters that each estimator has. For the others, the defaults hold.
NAMES = {
    "SVC": _OF_ALL | _OF_CLASSIFIERS | {"C", "multi_class", "loss", "pair_params", "warm_start"},
    "NuSVC": _OF_ALL | _OF_CLASSIFIERS | {"nu"},
    "SVR": _OF_ALL | {"C", "epsilon"},
    "NuSVR": _OF_ALL | {"C", "nu"},
    "OneClassSVM": _OF_ALL | {"nu"},
}


def _is_among(value: Any, *choices: str) -> bool:
    return isinstance(value, str) and value in choices


def _choice(*choices: str) -> _Rule:
    return " or ".join(map(repr, choices)), lambda value: _is_among(value, *choices)


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


_POSITIVE: _Rule = "a finite number above 0", lambda value: _is_finite(value) and value > 0
_FLAG: _Rule = "True or False", lambda value: isinstance(value, bool | np.bool_)
_RULES: dict[str, _Rule] = {
    "C": ("above 0, or inf for a hard margin", lambda v: isinstance(v, Real) and float(v) > 0),
    "kernel": (
        f"a Kernel, a function or one of {', '.join(_KERNELS)}",
        lambda v: callable(v) or _is_among(v, *_KERNELS),
    ),
    "degree": ("a whole number from 0", lambda v: isinstance(v, Integral) and int(v) >= 0),
    "gamma": (
        "'scale', 'auto' or a finite number from 0",
        lambda v: _is_among(v, "scale", "auto") or (_is_finite(v) and v >= 0),
    ),
    "coef0": ("a finite number", _is_finite),
    "nu": ("above 0 and at most 1", lambda v: _is_finite(v) and 0 < v <= 1),
    "epsilon": ("a finite number from 0", lambda v: _is_finite(v) and v >= 0),
    "shrinking": _FLAG,
    # scikit-learn's own default, which arrives with `SVC(**theirs.get_params())`
    "probability": (_FLAG[0], lambda v: _FLAG[1](v) or _is_among(v, "deprecated")),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "class_weight": (
        "None, 'balanced' or a dict",
        lambda v: v is None or isinstance(v, dict) or _is_among(v, "balanced"),
    ),
    "max_iter": ("a whole number from -1", lambda v: isinstance(v, Integral) and int(v) >= -1),
    "decision_function_shape": _choice("ovr", "ovo"),
    "break_ties": _FLAG,
    "multi_class": _choice("ovo", "ovr", "joint", "joint_lp"),
    "loss": _choice("hinge", "squared_hinge"),
    "pair_params": ("None or a dict", lambda v: v is None or isinstance(v, dict)),
    "calibration": _choice("cv", "holdout"),
    "coupling": _choice("wu", "hastie"),
    "warm_start": _FLAG,
    "n_jobs": ("None or a whole number but 0", lambda v: v is None or _is_count(v)),
}


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and value != 0


def check_parameters(given: Parameters, owner: str) -> None:
    """Check each parameter, and that they fit together.

    Parameters
    ----------
    given : mapping
        The estimator's parameters, by name.
    owner : str
        The name of the estimator's class, for the message.

    Raises
    ------
    ValueError
        With the name of a wrong parameter and the values that it may take.
    """
    _check_each(given, owner)
    scheme = given["multi_class"]
    if scheme != "ovo" and (given["pair_params"] or given["decision_function_shape"] == "ovo"):
        raise ValueError("pair_params and decision_function_shape='ovo' need multi_class='ovo'")
    if scheme.startswith("joint") and given["loss"] != "hinge":
        raise ValueError("the joint machines need loss='hinge'")
    for pair, own in (given["pair_params"] or {}).items():
        if not isinstance(own, dict) or own.keys() - _PER_PAIR:
            raise ValueError(f"pair_params[{pair!r}] must be a dict of {', '.join(_PER_PAIR)}")
        _check_each(own, owner)
        if is_precomputed(given | own) != is_precomputed(given):  # type: ignore[operator]
            raise ValueError("either all pairs have a precomputed kernel, or none")


def _check_each(given: Parameters, owner: str) -> None:
    for name in given.keys() & _RULES.keys():
        wanted, holds = _RULES[name]
        if not holds(given[name]):
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {wanted}, not {given[name]!r}"
            )


def is_precomputed(given: Parameters) -> bool:
    """Tell whether X will be a kernel matrix.

    Parameters
    ----------
    given : mapping
        The estimator's parameters, by name.

    Returns
    -------
    bool
        True for ``kernel="precomputed"``.
    """
    return _is_among(given["kernel"], "precomputed")


def wants_probabilities(given: Parameters) -> bool:
    """Whether the parameters `given` ask for class probabilities."""
    return bool(given["probability"]) and given["probability"] != "deprecated"


def check_shape(given: Parameters, rows: Rows) -> None:
    """Raise ValueError if the parameters `given` cannot train on `rows` of this shape."""
    if is_precomputed(given) and is_sparse(rows):
        raise ValueError("Sparse precomputed kernels are not supported.")
    if is_precomputed(given) and rows.shape[0] != rows.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix, not {rows.shape}")
    if not rows.shape[1]:
        raise ValueError("the rows have no features")


def solver_settings(given: Parameters) -> SolverSettings:
    """Pick out the parameters that concern the solver.

    Parameters
    ----------
    given : mapping
        The estimator's parameters, by name.

    Returns
    -------
    SolverSettings
        The tolerance, cache size, iteration limit, shrinking and loss.
    """
    return SolverSettings(
        float(given["tol"]),
        int(given["cache_size"] * 2**20),
        None if given["max_iter"] == -1 else int(given["max_iter"]),
        bool(given["shrinking"]),
        given["loss"] == "squared_hinge",
    )


def kernel_of(given: Parameters, scale: Callable[[], float], features: int) -> Kernel:
    """Build the kernel that the parameters describe.

    Parameters
    ----------
    given : mapping
        The estimator's parameters, by name.
    scale : callable
        Computes the value of gamma="scale".
    features : int
        The number of features, for gamma="auto".

    Returns
    -------
    Kernel
        The kernel.
    """
    name, gamma, coef0 = given["kernel"], given["gamma"], float(given["coef0"])
    if callable(name):
        return name if isinstance(name, Kernel) else kernels.FromFunction(name)
    if name in ("linear", "precomputed"):
        return kernels.Linear() if name == "linear" else kernels.Precomputed()
    gamma = scale() if gamma == "scale" else 1 / features if gamma == "auto" else float(gamma)
    if name == "poly":
        return kernels.Polynomial(int(given["degree"]), gamma, coef0)
    return kernels.RBF(gamma) if name == "rbf" else kernels.Sigmoid(gamma, coef0)


def plan_of(
    given: Parameters, data: TrainingRows, classes: Array, scale: Callable[[], float]
) -> Plan:
    """Split a classification into binary subproblems. Two classes always make just one.

    Parameters
    ----------
    given : mapping
        The estimator's parameters, by name.
    data : TrainingRows
        The training rows, with their classes and weights.
    classes : ndarray of shape (n_classes,)
        The class labels, to which `pair_params` refers.
    scale : callable
        Computes the value of gamma="scale".

    Returns
    -------
    list of (Kernel, Subproblems)
        The subproblems, grouped by kernel.
    """
    cost, features = float(given["C"]), data.rows.shape[1]
    common = kernel_of(given, scale, features)
    if given["multi_class"] != "ovo" and len(classes) > 2:
        return [(common, Subproblems.of_classes(len(classes), cost))]
    pairs = Subproblems.of_pairs(len(classes), cost)
    if not given["pair_params"]:
        return [(common, pairs)]
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    distinct, places = [common], np.zeros(len(pairs), np.int64)
    for pair, own in given["pair_params"].items():
        if not isinstance(pair, tuple) or len(pair) != 2 or len(numbers.keys() & set(pair)) != 2:
            raise ValueError(f"pair_params has {pair!r}, which is not a pair of classes in y")
        merged = {**given, **own}
        if (kernel := kernel_of(merged, scale, features)) not in distinct:
            distinct.append(kernel)
        first, second = sorted(numbers[label] for label in pair)
        number = pair_number(first, second, len(classes))
        places[number], pairs.costs[number] = distinct.index(kernel), merged["C"]
    return [(distinct[place], pairs.select(places == place)) for place in np.unique(places)]


def scale_gamma(rows: Rows, repeats: Array) -> float:
    """Compute gamma="scale".

    Parameters
    ----------
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.
    repeats : ndarray of shape (n_rows,)
        The number of rows that each stands for.

    Returns
    -------
    float
        1 / (n_features * variance), or 1 if the values do not vary.
    """
    count = repeats.sum() * rows.shape[1]
    if is_sparse(rows):
        shares = np.repeat(repeats, np.diff(rows.indptr))
        mean = shares @ rows.data / count
        gaps = rows.data - mean
        squares = np.einsum("i,i,i", shares, gaps, gaps) + (count - shares.sum()) * mean**2
    else:
        mean = repeats @ rows.sum(axis=1, dtype=np.float64) / count
        step = max(_BLOCK_VALUES // rows.shape[1], 1)
        blocks = (slice(start, start + step) for start in range(0, len(rows), step))
        squares = sum(repeats[b] @ kernels.squared_norms(rows[b] - mean) for b in blocks)
    if not np.isfinite(squares):
        raise ValueError("X holds values so large that their variance overflows: scale them")
    return float(repeats.sum() / squares) if squares > 1e-30 * count * mean**2 else 1.0
