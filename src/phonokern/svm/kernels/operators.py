"""Kernels on the graph {(x, Tx)} of a linear operator T (Beschorner 2014, equations 1.38 to 1.46).

All are common kernels after a matrix, so they run as compiled code and can be stored.
"""

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Kernel, Linear

_FORMS = ("graph", "metric", "inverse")


def operator_map(operator: Array, weight: float | None = 0.5, form: str = "graph") -> Array:
    """Build the linear map behind an operator's kernel.

    Parameters
    ----------
    operator : ndarray of shape (n_outputs, n_features)
        The linear operator T.
    weight : float, default=0.5
        From 0 to 1, in M = (1 - weight) I + weight T'T. None gives M = I + T'T.
    form : {"graph", "metric", "inverse"}, default="graph"
        Which map F to use. "graph" stacks I on T, so that F'F = M. "metric" is F = M. For
        "inverse", F'F is the inverse of M.

    Returns
    -------
    ndarray
        The matrix F, with n_features columns.
    """
    operator = np.asarray(operator, np.float64)
    if operator.ndim != 2 or not np.isfinite(operator).all():
        raise ValueError(f"the operator must be a finite matrix, got shape {operator.shape}")
    if form not in _FORMS:
        raise ValueError(f"form must be one of {', '.join(_FORMS)}, not {form!r}")
    if weight is not None and not 0 <= weight <= 1:
        raise ValueError(f"weight must lie between 0 and 1, not {weight!r}")
    plain, mapped = (1, 1) if weight is None else (1 - weight, weight)
    graph = np.vstack([np.sqrt(plain) * np.eye(operator.shape[1]), np.sqrt(mapped) * operator])
    if form == "graph":
        return graph
    metric = graph.T @ graph
    return metric if form == "metric" else np.linalg.inv(np.linalg.cholesky(metric))


def operator_kernel(
    operator: Array, weight: float | None = 0.5, form: str = "graph", outer: Kernel | None = None
) -> Kernel:
    """Build a kernel on the graph of a linear operator.

    Parameters
    ----------
    operator : ndarray of shape (n_outputs, n_features)
        The linear operator T.
    weight : float, default=0.5
        From 0 to 1, in M = (1 - weight) I + weight T'T. None gives M = I + T'T.
    form : {"graph", "metric", "inverse"}, default="graph"
        Which map F to use. "graph" stacks I on T, so that F'F = M. "metric" is F = M. For
        "inverse", F'F is the inverse of M.
    outer : Kernel, optional
        The kernel on the mapped rows. By default it is linear, which gives x'Mz for "graph".

    Returns
    -------
    Kernel
        outer(Fx, Fz).
    """
    return (outer or Linear()).after(operator_map(operator, weight, form))
