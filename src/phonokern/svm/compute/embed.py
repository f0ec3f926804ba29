"""Chooses the fastest `Points` that can serve a kernel on some rows."""

from typing import Any

import numpy as np

from phonokern.svm.compute.dense import DensePoints, LinearPoints
from phonokern.svm.compute.points import GramPoints, Points
from phonokern.svm.compute.sparse import SparseLinearPoints, SparsePoints
from phonokern.svm.kernels.base import Kernel, Linear, Precomputed, Rows, is_sparse

_DENSE_ENOUGH = 0.3  # above this share of entries, dense rows are no larger than sparse ones


def embed(kernel: Kernel, rows: Rows, dtype: Any) -> Points:
    """Prepare rows for computing a kernel on them.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.
    dtype : {np.float32, np.float64}
        The precision of compiled kernels. The others are always float64.

    Returns
    -------
    Points
        The fastest kind that suits the kernel and the density of the rows.

    Raises
    ------
    ValueError
        If the kernel's values would overflow.
    """
    if isinstance(kernel, Precomputed):
        return GramPoints(kernel, rows, dtype)
    terms = kernel.terms()
    if not terms:
        return Points(kernel, rows)
    size, is_linear = rows.shape[0] * rows.shape[1], isinstance(kernel, Linear)
    points: Points
    if not is_sparse(rows) or rows.nnz >= _DENSE_ENOUGH * size:
        points = (LinearPoints if is_linear else DensePoints)(kernel, rows, dtype)
    else:
        points = (SparseLinearPoints if is_linear else SparsePoints)(kernel, rows, dtype)
    if not np.isfinite(points.magnitude):
        raise ValueError(
            "the kernel's values overflow: scale the features, or lower gamma or degree"
        )
    return points
