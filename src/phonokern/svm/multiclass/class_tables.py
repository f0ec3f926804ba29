"""The kernel values within each class, which all of its pairs need and so compute only once."""

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.compute.dense import DensePoints
from phonokern.svm.compute.lanes import padded
from phonokern.svm.compute.points import Points

_FEWEST_CLASSES = 8
_CHEAPEST = 100  # multiply-adds; a cheaper value is computed as fast as it is read from memory


def class_tables(points: Points, classes: list[Array], most_bytes: int) -> dict[int, Array]:
    """Compute the kernel matrix within each class, where that saves time.

    Parameters
    ----------
    points : Points
        The rows, prepared for their kernel.
    classes : list of ndarray
        The row numbers of each class.
    most_bytes : int
        The memory allowed. The smaller classes get it first.

    Returns
    -------
    dict of int to ndarray of shape (size, padded(size))
        The matrices, by class number. There are none for few classes or a cheap kernel.
    """
    if not isinstance(points, DensePoints) or points.cost < _CHEAPEST:
        return {}
    order = np.argsort([len(ids) for ids in classes], kind="stable")
    values = np.cumsum([len(classes[k]) * padded(len(classes[k])) for k in order])
    chosen = [
        int(k) for k in order[values * points.dtype.itemsize <= most_bytes] if len(classes[k])
    ]
    if len(classes) < _FEWEST_CLASSES or not chosen:
        return {}
    tables = {k: np.empty((len(classes[k]), padded(len(classes[k]))), points.dtype) for k in chosen}
    for k, table in tables.items():
        ids = classes[k]
        points.filler(ids)(ids, table.ravel(), np.arange(len(ids)) * table.shape[1])
    return tables
