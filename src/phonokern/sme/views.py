"""How a stacked window becomes a vector, given one state's templates."""

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.centres import correlation_matrix
from phonokern.sme.kernels import width_for
from phonokern.sme.settings import SmeSettings
from phonokern.svm.kernels.base import Linear
from phonokern.svm.kernels.operators import operator_map

_MOST_MIXING_ROWS = 1500
_RIDGE = 0.02


def phone_maps(templates: Array, windows: Array, phones: Array, settings: SmeSettings) -> Array:
    """(maps, window's length, vector's length): one for each phone, or one that serves all.

    `templates` is (phones, clusters, window, coefficients); `windows` and `phones` are the state's
    training set.
    """
    if settings.centres == "none":
        return np.eye(windows.shape[1], dtype=np.float32)[None]
    if settings.centres == "scatter":
        operators = [scatter_whitening(templates, windows, phones)]
    elif settings.centres == "all":
        operators = [all_correlations(templates)]
    else:
        operators = [np.vstack([correlation_matrix(one) for one in own]) for own in templates]
    form = "graph" if settings.form == "exponential" else settings.form
    maps = [operator_map(operator, settings.weight, form) for operator in operators]
    if settings.centres == "mixed":
        maps = [_folded(_mixed(maps, windows, phones))]
    elif len(maps) == 1 and settings.learner != "forest":
        maps = [_folded(maps[0])]
    return np.ascontiguousarray(np.transpose(maps, (0, 2, 1)), np.float32)


def _folded(matrix: Array) -> Array:
    """A matrix of no more rows than columns that keeps all distances and dot products."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _mixed(maps: list[Array], windows: Array, phones: Array) -> Array:
    """The map of the best sum of the plain kernel and every phone's graph kernel."""
    from phonokern.svm import SVC, MultipleKernelSVC

    maps = [np.eye(windows.shape[1]), *map(_folded, maps)]
    step = len(windows) // _MOST_MIXING_ROWS + 1
    if len(np.unique(phones[::step])) < 2:
        return maps[0]
    kernels = [Linear().after(own) for own in maps]
    learner = MultipleKernelSVC(SVC(C=0.1), kernels=kernels, method="separation")
    weights = learner.fit(windows[::step], phones[::step]).weights_
    return np.vstack([np.sqrt(weight) * own for weight, own in zip(weights, maps, strict=True)])


def all_correlations(templates: Array) -> Array:
    """An operator that correlates a window with every template, summed over the coefficients.

    It is scaled to the size of the window.
    """
    window, width = templates.shape[2:]
    filters = np.vstack(
        [
            correlation_matrix(one).reshape(-1, width, window * width).sum(axis=1)
            for one in templates.reshape(-1, window, width)
        ]
    )
    # Filters of equal length, or silence and the sibilants would drown the other phones.
    filters /= np.linalg.norm(filters, axis=1, keepdims=True).clip(1e-6)
    return _folded(filters) * np.sqrt(window * width / len(filters))


def scatter_whitening(templates: Array, windows: Array, phones: Array) -> Array:
    """An operator that shrinks the directions in which windows stray from their own centres.

    It is scaled to keep the windows' total variance.
    """
    width = windows.shape[1]
    if len(windows) < 2:
        return np.eye(width)
    strays = windows[:, None] - templates.reshape(len(templates), -1, width)[phones]
    strays = strays[np.arange(len(strays)), np.square(strays).sum(axis=2).argmin(axis=1)]
    scatter = (strays.T @ strays).astype(np.float64)
    ridge = (_RIDGE + width / len(windows)) * np.trace(scatter) / width + 1e-6
    operator = np.linalg.inv(np.linalg.cholesky(scatter + ridge * np.eye(width)))
    return operator * np.sqrt(width_for(windows @ operator.T) / width_for(windows))


def mapped(windows: Array, maps: Array, choices: Array) -> Array:
    """Each window under the map of the phone that `choices` names for it."""
    if len(maps) == 1:
        return windows @ maps[0]
    vectors = np.empty((len(windows), maps.shape[2]), np.float32)
    for phone in np.unique(choices):
        vectors[choices == phone] = windows[choices == phone] @ maps[phone]
    return vectors
