"""The scaling of features that `svm train --standardise` stores with its model."""

from typing import NamedTuple

import numpy as np

from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.svm.kernels.base import Rows, is_sparse


class FeatureScaling(NamedTuple):
    """The centre and spread of the features that training saw. Others are left as they are.

    Parameters
    ----------
    features : ndarray of shape (n_seen,)
        Their column numbers, in rising order.
    centre, spread : ndarray of shape (n_seen,)
        What is subtracted from each, and what it is then divided by.
    """

    features: Array
    centre: Array
    spread: Array

    @classmethod
    def of(cls, rows: Rows) -> "FeatureScaling":
        """Measure rows of shape (n_rows, n_features). Sparse ones are not centred, to stay so."""
        if not is_sparse(rows):
            spread = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
            return cls(np.arange(rows.shape[1]), rows.mean(axis=0), spread)
        features, places = np.unique(rows.indices.astype(np.int64), return_inverse=True)
        if not len(features):
            return cls(features, np.empty(0), np.empty(0))
        count = rows.shape[0]
        mean, zeros = np.bincount(places, rows.data) / count, count - np.bincount(places)
        squares = np.bincount(places, (rows.data - mean[places]) ** 2) + zeros * mean**2
        spread = np.sqrt(squares / count)
        is_constant = spread <= count * np.finfo(float).eps * abs(mean)
        return cls(features, np.zeros(len(features)), np.where(is_constant, 1, spread))

    def apply(self, rows: Rows) -> Rows:
        """Return a scaled copy of rows of shape (n_rows, n_features); sparse ones must be CSR."""
        scaled = rows.astype(np.float64)
        if is_sparse(rows):
            is_seen = np.isin(rows.indices, self.features)
            scaled.data[is_seen] /= self.spread[self.features.searchsorted(rows.indices[is_seen])]
        else:
            scaled[:, self.features] = (rows[:, self.features] - self.centre) / self.spread
        return scaled

    def to_arrays(self) -> Arrays:
        """Return the named arrays that `from_arrays` reads."""
        return {"scaling": np.stack([self.centre, self.spread]), "scaled_features": self.features}

    @classmethod
    def from_arrays(cls, arrays: Arrays, width: int) -> "FeatureScaling | None":
        """Read the scaling of a model of `width` features, or return None if it has none."""
        if "scaling" not in arrays:
            return None
        shape = np.shape(arrays["scaling"])[-1:]
        features = checked(arrays, "scaled_features", np.int64, shape, (0, width - 1))
        return cls(features, *checked(arrays, "scaling", np.float64, (2, len(features))))
