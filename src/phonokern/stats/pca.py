"""Principal component analysis (PCA) with partial whitening."""

import numpy as np

from phonokern.core.types import Array


def principal_axes(rows: Array, dimensions: int, whitening: float = 0.3) -> Array:
    """The projection of centred rows on their main axes, scaled to a total variance of 1.

    Parameters
    ----------
    rows : ndarray of shape (rows, width)
        With mean 0.
    dimensions : int
        The number of axes to keep, or `width` if that is less.
    whitening : float, default=0.3
        Each axis is scaled by its variance to minus this power: 0 keeps the variances in
        proportion, and 0.5 makes them equal.

    Returns
    -------
    ndarray of shape (width, dimensions)
        float32, with the axis of most variance first.
    """
    variances, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / max(len(rows), 1))
    variances, axes = variances[::-1][:dimensions], axes[:, ::-1][:, :dimensions]
    variances = variances.clip(0) + 1e-4 * variances.mean() + 1e-12  # there may be few rows
    scales = variances**-whitening
    return np.asarray(axes * (scales / np.sqrt(variances @ scales**2)), np.float32)
