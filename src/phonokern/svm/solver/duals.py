"""The dual problems of all five machines, in the one form that the solver takes.

It maximises targets . beta - tube * |beta| - beta' K beta / 2. Each row's beta is the sum of a
positive and a negative part, which share the row's kernel values and its residual: the target
less the decision value without the bias. The solver keeps the sum of beta as it was at the start,
or for the nu machines the sum of each part.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from phonokern.core.compiled import compiled
from phonokern.core.types import Array

# Rows of `variables`. The bounds are LOWER <= NEGATIVE <= 0 <= POSITIVE <= UPPER.
POSITIVE, NEGATIVE, UPPER, LOWER, RIDGE, TUBE = range(6)
# A side is the set of variables whose sum is fixed: POSITIVE, NEGATIVE or BOTH together.
BOTH = 2


class Dual(NamedTuple):
    """A dual problem, and a feasible point to start from.

    Parameters
    ----------
    variables : ndarray of shape (6, n_rows)
        The two parts of beta, their bounds, what is added to the kernel's diagonal, and the
        half-width of the tube in which an error costs nothing.
    targets : ndarray of shape (n_rows,)
        The linear term.
    sides : tuple of int, default=(BOTH,)
        The sets of variables whose sums are fixed.
    is_scaled : bool, default=False
        Whether the solution is to be divided by its margin, as that of nu-SVC is.
    """

    variables: Array
    targets: Array
    sides: tuple[int, ...] = (BOTH,)
    is_scaled: bool = False


def beta_of(variables: Array) -> Array:
    """Return the dual coefficients, of shape (n_rows,), that a `Dual`'s variables stand for."""
    return variables[POSITIVE] + variables[NEGATIVE]


def set_beta(variables: Array, beta: Array) -> None:
    """Split dual coefficients of shape (n_rows,) into the two parts of a `Dual`'s variables."""
    variables[POSITIVE], variables[NEGATIVE] = np.maximum(beta, 0), np.minimum(beta, 0)


def classification(signs: Array, costs: Array, squared_slack: bool, nu: float = 0.0) -> Dual:
    """Set up C-SVC or nu-SVC.

    Parameters
    ----------
    signs : ndarray of shape (n_rows,)
        The label of each row, +1 or -1.
    costs : ndarray of shape (n_rows,)
        The penalty C of each row, or under nu-SVC its weight. A row of cost 0 is held out.
    squared_slack : bool
        Whether the loss is the squared hinge.
    nu : float, default=0.0
        The nu of nu-SVC; 0 asks for C-SVC.

    Returns
    -------
    Dual
        The problem.
    """
    variables = class_variables(signs, costs, squared_slack, nu)
    if nu:
        return Dual(variables, np.zeros(len(signs)), (POSITIVE, NEGATIVE), is_scaled=True)
    return Dual(variables, signs)


def regression(targets: Array, costs: Array, epsilon: float) -> Dual:
    """Set up epsilon-SVR.

    Parameters
    ----------
    targets : ndarray of shape (n_rows,)
        The value to predict for each row.
    costs : ndarray of shape (n_rows,)
        The penalty C of each row.
    epsilon : float
        The largest error that costs nothing.

    Returns
    -------
    Dual
        The problem.
    """
    variables = np.zeros((6, len(targets)))
    variables[UPPER], variables[LOWER], variables[TUBE] = costs, -costs, epsilon
    return Dual(variables, targets)


def nu_regression(targets: Array, costs: Array, nu: float) -> Dual:
    """Set up nu-SVR. The two parts start out equal and opposite, so that beta is 0.

    Parameters
    ----------
    targets : ndarray of shape (n_rows,)
        The value to predict for each row.
    costs : ndarray of shape (n_rows,)
        The penalty C of each row.
    nu : float
        The most that may lie outside the tube, as a share of the rows.

    Returns
    -------
    Dual
        The problem.
    """
    variables = regression(targets, costs, 0.0).variables
    for side in (POSITIVE, NEGATIVE):
        fill_side(variables, side, nu * costs.sum() / 2, np.arange(len(costs)))
    return Dual(variables, targets, (POSITIVE, NEGATIVE))


def one_class(targets: Array, weights: Array, nu: float) -> Dual:
    """Set up the one-class SVM.

    Parameters
    ----------
    targets : ndarray of shape (n_rows,)
        The linear term: zero, unless it makes up for rows that were centred.
    weights : ndarray of shape (n_rows,)
        The weight of each row.
    nu : float
        The most that may be outliers, as a share of the rows.

    Returns
    -------
    Dual
        The problem.
    """
    variables = np.zeros((6, len(weights)))
    variables[UPPER] = weights
    fill_side(variables, POSITIVE, nu * weights.sum(), np.arange(len(weights)))
    return Dual(variables, targets, (POSITIVE,))


@compiled
def class_variables(signs: Array, costs: Array, squared_slack: bool, nu: float) -> Array:
    """The variables of `classification`, for compiled code.

    Squared slack is solved as a hard margin, with RIDGE = 1 / 2C added to the kernel's diagonal.
    """
    variables, above, below = np.zeros((6, len(signs))), 0.0, 0.0
    for t in range(len(signs)):
        is_soft = squared_slack and costs[t] > 0
        limit = signs[t] * (np.inf if is_soft else costs[t])
        variables[RIDGE, t] = 0.5 / costs[t] if is_soft else 0
        variables[LOWER, t], variables[UPPER, t] = min(limit, 0), max(limit, 0)
        above, below = above + variables[UPPER, t], below - variables[LOWER, t]
    if nu:
        # Holding rows out can leave a class too light for nu.
        total, order = min(nu * (above + below) / 2, min(above, below)), np.arange(len(signs))
        for side in range(2):
            fill_side(variables, side, total, order)
    return variables


@compiled
def fill_side(variables: Array, side: int, total: float, order: Array) -> None:
    """Put rows at their bounds, in the given order, until one side's size is `total`."""
    sign = 1.0 if side == POSITIVE else -1.0
    crumb = 1e-12 * total  # what rounding leaves over would pass for a free variable
    for t in order:
        bound = sign * variables[UPPER + side, t]
        size = bound if total > bound - crumb else total if total > crumb else 0.0
        variables[side, t] = sign * size
        total -= size


@register_jitable(forceinline=True)
def move_costs(variables: Array, t: int, side: int) -> tuple[Any, Any]:
    """What a rise and a fall of row t gain on top of its residual; -inf if it cannot move so."""
    tube, positive, negative = variables[TUBE, t], variables[POSITIVE, t], variables[NEGATIVE, t]
    grows_up = -tube if (side != NEGATIVE) & (positive < variables[UPPER, t]) else -np.inf
    grows_down = -tube if (side != POSITIVE) & (negative > variables[LOWER, t]) else -np.inf
    return (
        tube if (side != POSITIVE) & (negative < 0) else grows_up,
        tube if (side != NEGATIVE) & (positive > 0) else grows_down,
    )


@compiled
def gap_and_bias(variables: Array, residual: Array, side: int) -> tuple[float, float, float]:
    """Return a side's top gradient that can rise, its bottom one that can fall, and its bias."""
    top, bottom, total, free = -np.inf, np.inf, 0.0, 0
    for t in range(len(residual)):
        rise, fall = move_costs(variables, t, side)
        top, bottom = max(top, residual[t] + rise), min(bottom, residual[t] - fall)
        is_free = rise + fall == 0
        total += residual[t] + rise if is_free else 0.0
        free += is_free
    middle = bottom if top == -np.inf else top if bottom == np.inf else (top + bottom) / 2
    return top, bottom, total / free if free else middle


@compiled
def violations(variables: Array, residual: Array, side: int, top: float, bottom: float) -> Array:
    """By how much each row's rise (first line) and fall (second) would beat the best partner."""
    found = np.empty((2, len(residual)))
    for t in range(len(residual)):
        rise, fall = move_costs(variables, t, side)
        found[0, t], found[1, t] = residual[t] + rise - bottom, top - (residual[t] - fall)
    return found
