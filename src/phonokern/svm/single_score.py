"""The machines that have one score and no classes: regression and the one-class SVM."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel, Rows
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.results import SubproblemResult
from phonokern.svm.multiclass.subproblems import BinarySubproblem, Subproblems, TrainingRows
from phonokern.svm.multiclass.training import TrainingResult, assemble, solve_subproblems
from phonokern.svm.solver import duals
from phonokern.svm.solver.decomposition import DualProblem, SolverSettings
from phonokern.svm.solver.precision import linear_origin

_BOUNDARY_SLACK = 1e-9  # relative to the bias; it keeps rounding from making an outlier


@dataclass(eq=False)
class RegressionMachine(Machine):
    """A `Machine` whose one score is its prediction. Its one "class" holds all training rows."""

    scheme: ClassVar[str] = "regression"
    fewest_classes: ClassVar[int] = 1

    @staticmethod
    def score_count(classes: int) -> int:
        """Return 1."""
        return 1

    def predict(self, X: Rows) -> Array:
        """Return the predicted value, of shape (n_rows,), for rows of (n_rows, n_features)."""
        return self.scores(X)[:, 0]


@dataclass(eq=False)
class OneClassMachine(RegressionMachine):
    """A `Machine` whose one score is negative for an outlier."""

    scheme: ClassVar[str] = "one_class"

    def predict(self, X: Rows) -> Array:
        """Return -1 for each outlier among rows of shape (n_rows, n_features), and else +1."""
        return np.where(self.scores(X)[:, 0] < 0, -1, 1)


def train_regression(
    data: TrainingRows,
    kernel: Kernel,
    settings: SolverSettings,
    targets: Array,
    cost: float,
    formulate: Callable[[Array, Array], duals.Dual],
) -> TrainingResult:
    """Train a support vector regressor.

    Parameters
    ----------
    data : TrainingRows
        The training rows and their weights, all in class 0.
    kernel : Kernel
        The kernel.
    settings : SolverSettings
        The solver's tolerance and limits.
    targets : ndarray of shape (n_rows,)
        The value to predict for each row.
    cost : float
        The penalty C.
    formulate : callable
        Makes the dual from the rows' targets and costs, as `duals.regression` does.

    Returns
    -------
    TrainingResult
        A `RegressionMachine`, and the facts about its training.
    """
    solve = partial(_solve_regression, targets=targets, formulate=formulate)
    part = solve_subproblems(data, kernel, Subproblems.of_classes(1, float(cost)), settings, solve)
    return assemble(RegressionMachine, data, [part])


def train_one_class(
    data: TrainingRows, kernel: Kernel, settings: SolverSettings, nu: float
) -> TrainingResult:
    """Train a one-class SVM (Schölkopf et al. 2001).

    Parameters
    ----------
    data : TrainingRows
        The training rows and their weights, all in class 0.
    kernel : Kernel
        The kernel.
    settings : SolverSettings
        The solver's tolerance and limits.
    nu : float
        The most that may be outliers, as a share of the rows.

    Returns
    -------
    TrainingResult
        A `OneClassMachine`, and the facts about its training.
    """
    solve = partial(_solve_one_class, nu=nu)
    part = solve_subproblems(data, kernel, Subproblems.of_classes(1, 1.0), settings, solve)
    return assemble(OneClassMachine, data, [part])


def _solve_regression(
    subproblem: BinarySubproblem,
    problem: DualProblem,
    _signs: Array,
    data: TrainingRows,
    targets: Array,
    formulate: Callable[[Array, Array], duals.Dual],
) -> list[SubproblemResult]:
    dual = formulate(targets[problem.ids], subproblem.cost * data.weights[problem.ids])
    return [SubproblemResult.of(problem, problem.solve_dual(dual), data.rows)]


def _solve_one_class(
    _subproblem: BinarySubproblem,
    problem: DualProblem,
    _signs: Array,
    data: TrainingRows,
    nu: float,
) -> list[SubproblemResult]:
    weights, origin = data.weights[problem.ids], linear_origin(problem.points)
    targets = np.zeros(len(weights))
    if origin is not None:  # beta does not sum to 0, so centring the rows left a linear term
        targets -= nu * weights.sum() * ((data.rows @ origin)[problem.ids] - origin @ origin)
    solution = problem.solve_dual(duals.one_class(targets, weights, nu))
    # Rows on the boundary count as inliers, or more than nu of the rows could be outliers.
    bias = (targets - solution.sums)[solution.beta < weights].max(initial=solution.bias)
    bias = bias + _BOUNDARY_SLACK * abs(bias) if solution.converged else solution.bias
    return [SubproblemResult.of(problem, solution._replace(bias=bias), data.rows)]
