"""The weights of a convex combination of kernels, by four of the methods in Beschorner 2014, 1.8.

With more than two classes, each criterion is summed over the two-class machines.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.compute.embed import embed
from phonokern.svm.compute.points import Points, SparseWeights, by_row
from phonokern.svm.fitting import TrainingTask
from phonokern.svm.kernels.algebra import weighted_sum
from phonokern.svm.kernels.base import Kernel
from phonokern.svm.multiclass.subproblems import TrainingRows
from phonokern.svm.multiclass.training import WarmStart, train
from phonokern.svm.multiclass.validation import Split, cross_validate

_SHARES = np.r_[5:91:5, 91:100] / 100  # of the first of two kernels
_LATTICE = 6  # with more kernels, weights are multiples of one over this
_MOST_ON_A_GRID = 5


def by_grid(task: TrainingTask, kernels: Sequence[Kernel], splits: list[Split]) -> Array:
    """Choose the point of a grid of weights that does best in cross-validation.

    Parameters
    ----------
    task : TrainingTask
        The training rows, subproblems and solver settings.
    kernels : sequence of Kernel
        The kernels to combine.
    splits : list of (ndarray, ndarray)
        The training and test row numbers of each fold.

    Returns
    -------
    ndarray of shape (n_kernels,)
        The weights, which sum to 1.
    """
    if len(kernels) > _MOST_ON_A_GRID:
        raise ValueError(f"a grid takes at most {_MOST_ON_A_GRID} kernels, not {len(kernels)}")
    if len(kernels) == 2:
        grid = np.column_stack([_SHARES, 1 - _SHARES])
    else:
        end = _LATTICE + len(kernels) - 1
        bars = combinations(range(end), len(kernels) - 1)
        grid = np.array([np.diff([-1, *own, end]) - 1 for own in bars]) / _LATTICE
    return grid[np.argmax([_accuracy(task, weighted_sum(kernels, own), splits) for own in grid])]


def by_proportion(
    task: TrainingTask, kernels: Sequence[Kernel], splits: list[Split], threshold: float | None
) -> Array:
    """Weigh each kernel by how far its own cross-validated accuracy exceeds a threshold.

    Parameters
    ----------
    task : TrainingTask
        The training rows, subproblems and solver settings.
    kernels : sequence of Kernel
        The kernels to combine.
    splits : list of (ndarray, ndarray)
        The training and test row numbers of each fold.
    threshold : float or None
        An accuracy from 0 to 1; None means the share of the largest class.

    Returns
    -------
    ndarray of shape (n_kernels,)
        The weights, which sum to 1. If no kernel exceeds the threshold, the best one gets it all.
    """
    scores = np.array([_accuracy(task, kernel, splits) for kernel in kernels])
    if threshold is None:
        threshold = task.data.sizes.max() / task.data.sizes.sum()
    gains = (scores - threshold).clip(0)
    return gains / gains.sum() if gains.any() else np.eye(len(kernels))[scores.argmax()]


def _accuracy(task: TrainingTask, kernel: Kernel, splits: list[Split]) -> float:
    subproblems = task.plan[0][1]
    scores, _ = cross_validate(
        task.data, kernel, subproblems, task.settings, [subproblems[0].cost], splits
    )
    return float(scores.mean())


def by_margin(task: TrainingTask, kernels: Sequence[Kernel]) -> Array:
    """The weights that minimise the SVM's objective (Lanckriet et al. 2004, Bach et al. 2004).

    The combination's trace is held at the number of rows. The objective is convex in the weights,
    and its gradient is had from the solution (Rakotomamonjy et al. 2008).

    Parameters
    ----------
    task : TrainingTask
        The training rows, subproblems and solver settings.
    kernels : sequence of Kernel
        The kernels to combine.

    Returns
    -------
    ndarray of shape (n_kernels,)
        The weights.
    """
    data, subproblems = task.data, task.plan[0][1]
    each = [_uncentred(kernel, data) for kernel in kernels]
    traces = np.array([points.diagonal[data.weights > 0].mean() for points in each])
    if not (traces > 0).all():
        raise ValueError("every kernel needs a trace above zero")
    starts: list[WarmStart] | None = None

    def objective(shares: Array) -> tuple[float, Array]:
        nonlocal starts
        kernel = weighted_sum(kernels, shares.clip(0) / traces)
        starts = train(data, [(kernel, subproblems)], task.settings, None, starts).starts(
            len(data.labels)
        )
        lengths = (
            np.array([sum(_squared_weight_norm(points, *own) for own in starts) for points in each])
            / traces
        )
        gain = sum(abs(beta).sum() for _, beta in starts)
        if task.settings.squared_slack:
            gain -= (
                sum(beta**2 @ (0.25 / data.weights[ids]) for ids, beta in starts)
                / subproblems[0].cost
            )
        value = gain - shares @ lengths / 2
        return np.log(value), -lengths / 2 / value

    return _minimise_on_simplex(objective, len(kernels), 1e-6) / traces


def _squared_weight_norm(points: Points, ids: Array, beta: Array) -> float:
    """|w|² of one machine."""
    return float(
        points.sums(ids, SparseWeights.column(beta), points, ids).ravel()[: len(ids)] @ beta
    )


def by_separation(task: TrainingTask, kernels: Sequence[Kernel]) -> Array:
    """Minimise the feature space measure of Nguyen and Ho (2008).

    It is the spread of two classes along the line between their means, over that line's length.

    Parameters
    ----------
    task : TrainingTask
        The training rows, subproblems and solver settings.
    kernels : sequence of Kernel
        The kernels to combine.

    Returns
    -------
    ndarray of shape (n_kernels,)
        The weights, which sum to 1.
    """
    data = task.data
    classes = [members for members in data.members if len(members)]
    ids, sizes = np.concatenate(classes), np.array([len(members) for members in classes])
    labels = np.repeat(np.arange(len(classes)), sizes)
    shares = SparseWeights(np.arange(len(ids) + 1), labels, 1 / sizes[labels], len(classes))
    each = (_uncentred(kernel, data) for kernel in kernels)
    # (kernel, row, class): the dot product with the class's mean
    similarity = np.stack([by_row(own.sums(ids, shares, own, ids), len(ids)) for own in each])
    along = similarity[:, np.arange(len(ids)), labels, None] - similarity
    blocks = np.split(along, np.cumsum(sizes)[:-1], axis=1)
    means = np.stack([block.mean(axis=1) for block in blocks], axis=1)
    centred = (block - block.mean(axis=1, keepdims=True) for block in blocks)
    variances = np.stack([np.einsum("jrc,krc->cjk", own, own) / own.shape[1] for own in centred])
    first, second = np.triu_indices(len(classes), 1)
    lengths = (means[:, first, second] + means[:, second, first]).T
    variances = np.stack([variances[first, second], variances[second, first]])
    # The measure ignores a common factor, so the search may weigh kernels of equal size.
    units = abs(lengths).mean(axis=0) + 1e-300
    lengths, variances = lengths / units, variances / units / units[:, None]

    def measure(weights: Array) -> tuple[float, Array]:
        half_gradients, length = variances @ weights, (lengths @ weights).clip(1e-12)[:, None]
        deviations = np.sqrt((half_gradients @ weights).clip(1e-24))[..., None]
        ratios = deviations.sum(axis=0) / length
        gradient = ((half_gradients / deviations).sum(axis=0) - ratios * lengths) / length
        return np.log(ratios.sum()), gradient.sum(axis=0) / ratios.sum()

    weights = _minimise_on_simplex(measure, len(kernels), 1e-10) / units
    return weights / weights.sum()


def _uncentred(kernel: Kernel, data: TrainingRows) -> Points:
    """A bare linear kernel would be moved to the rows' centre, which changes its trace."""
    return embed(1.0 * kernel, data.rows, np.float64)


def _minimise_on_simplex(
    function: Callable[[Array], tuple[float, Array]], size: int, tolerance: float
) -> Array:
    from scipy.optimize import LinearConstraint, minimize

    found = minimize(
        function,
        np.full(size, 1 / size),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * size,
        constraints=LinearConstraint(np.ones(size), 1, 1),
        options={"ftol": tolerance, "maxiter": 50},
    )
    weights = np.where(found.x > 1e-6, found.x, 0)
    return weights / weights.sum()
