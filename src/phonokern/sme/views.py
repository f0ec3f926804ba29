"""The linear feature maps of the graph kernel, made from one state's templates."""

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.centres import correlation_matrix
from phonokern.sme.kernels import scale_gamma
from phonokern.sme.settings import SmeSettings
from phonokern.svm.kernels.base import Linear
from phonokern.svm.kernels.operators import operator_map

_MAX_MIXING_ROWS = 1500
_RIDGE = 0.02


def phone_maps(templates: Array, windows: Array, phones: Array, settings: SmeSettings) -> Array:
    """Build the linear maps under which one state's dot product is the graph kernel.

    Parameters
    ----------
    templates : ndarray of shape (n_phones, n_clusters, window, n_coefficients)
        One state's templates, from `state_templates`.
    windows : ndarray of shape (n_windows, window * n_coefficients)
        The state's training windows, stacked.
    phones : ndarray of shape (n_windows,)
        The phone of each window.
    settings : SmeSettings
        The model's settings.

    Returns
    -------
    ndarray of shape (n_phones or 1, window * n_coefficients, n_features)
        A map for each phone's centres, or one that serves all phones.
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
        maps = [_triangular_factor(_mixed(maps, windows, phones))]
    elif len(maps) == 1 and settings.learner != "forest":
        maps = [_triangular_factor(maps[0])]
    return np.ascontiguousarray(np.transpose(maps, (0, 2, 1)), np.float32)


def _triangular_factor(matrix: Array) -> Array:
    """A matrix of no more rows than columns that keeps all distances and dot products."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _mixed(maps: list[Array], windows: Array, phones: Array) -> Array:
    """The map of the best sum of the plain kernel and every phone's graph kernel."""
    from phonokern.svm import SVC, MultipleKernelSVC

    maps = [np.eye(windows.shape[1]), *map(_triangular_factor, maps)]
    stride = len(windows) // _MAX_MIXING_ROWS + 1
    if len(np.unique(phones[::stride])) < 2:
        return maps[0]
    kernels = [Linear().after(own) for own in maps]
    mkl = MultipleKernelSVC(SVC(C=0.1), kernels=kernels, method="separation")
    weights = mkl.fit(windows[::stride], phones[::stride]).weights_
    return np.vstack([np.sqrt(weight) * own for weight, own in zip(weights, maps, strict=True)])


def all_correlations(templates: Array) -> Array:
    """Build the operator that correlates a window with every template.

    Correlations are summed over the coefficients, and scaled to the size of the window.

    Parameters
    ----------
    templates : ndarray of shape (n_phones, n_clusters, window, n_coefficients)
        One state's templates, from `state_templates`.

    Returns
    -------
    ndarray of shape (n_outputs, window * n_coefficients)
        The operator, in a compact form that keeps all dot products.
    """
    window, width = templates.shape[2:]
    filters = np.vstack(
        [
            correlation_matrix(one).reshape(-1, width, window * width).sum(axis=1)
            for one in templates.reshape(-1, window, width)
        ]
    )
    # Normalise the filters, or the large centres of silence and sibilants would dominate.
    filters /= np.linalg.norm(filters, axis=1, keepdims=True).clip(1e-6)
    return _triangular_factor(filters) * np.sqrt(window * width / len(filters))


def scatter_whitening(templates: Array, windows: Array, phones: Array) -> Array:
    """Build the operator that whitens the scatter of windows about their nearest own template.

    Parameters
    ----------
    templates : ndarray of shape (n_phones, n_clusters, window, n_coefficients)
        One state's templates, from `state_templates`.
    windows : ndarray of shape (n_windows, window * n_coefficients)
        The state's training windows, stacked.
    phones : ndarray of shape (n_windows,)
        The phone of each window.

    Returns
    -------
    ndarray of shape (window * n_coefficients, window * n_coefficients)
        The operator, scaled to keep the windows' total variance.
    """
    width = windows.shape[1]
    if len(windows) < 2:
        return np.eye(width)
    residuals = windows[:, None] - templates.reshape(len(templates), -1, width)[phones]
    nearest = np.square(residuals).sum(axis=2).argmin(axis=1)
    residuals = residuals[np.arange(len(residuals)), nearest]
    scatter = (residuals.T @ residuals).astype(np.float64)
    ridge = (_RIDGE + width / len(windows)) * np.trace(scatter) / width + 1e-6
    operator = np.linalg.inv(np.linalg.cholesky(scatter + ridge * np.eye(width)))
    return operator * np.sqrt(scale_gamma(windows @ operator.T) / scale_gamma(windows))


def mapped(windows: Array, maps: Array, centre_phones: Array) -> Array:
    """Map stacked windows to feature vectors.

    Parameters
    ----------
    windows : ndarray of shape (n_windows, window * n_coefficients)
        Stacked frames.
    maps : ndarray of shape (n_phones or 1, window * n_coefficients, n_features)
        From `phone_maps`.
    centre_phones : ndarray of shape (n_windows,)
        The phone whose map each window gets. It is ignored if there is one map.

    Returns
    -------
    ndarray of shape (n_windows, n_features)
        The feature vectors.
    """
    if len(maps) == 1:
        return windows @ maps[0]
    vectors = np.empty((len(windows), maps.shape[2]), np.float32)
    for phone in np.unique(centre_phones):
        vectors[centre_phones == phone] = windows[centre_phones == phone] @ maps[phone]
    return vectors
