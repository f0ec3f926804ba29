"""Weighted sums of kernel values with support vectors: the costly part of every prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.compute.dense import DensePoints
from phonokern.svm.compute.embed import embed
from phonokern.svm.compute.lanes import LANES
from phonokern.svm.compute.points import CompiledPoints, GramPoints, Points, SparseWeights
from phonokern.svm.kernels.base import Kernel, Linear, Precomputed, Rows, as_dense, is_sparse
from phonokern.svm.kernels.storage import dump_kernel, load_kernel

_FLOAT32_SAFE = 1e30
_FEW = 2  # rows


@dataclass(eq=False)
class Expansion:
    """Support vectors under one kernel, with their weights in each output.

    Parameters
    ----------
    kernel : Kernel
        The kernel.
    vectors : {ndarray, sparse matrix} of shape (n_SV, n_features)
        The support vectors. For a precomputed kernel, one column with their training row numbers.
    weights : SparseWeights
        The dual coefficients, of shape (n_SV, n_outputs).
    precision : {np.float32, np.float64}
        The precision of the kernel values.
    """

    kernel: Kernel
    vectors: Rows
    weights: SparseWeights
    precision: Any

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def points(self) -> Points:
        """The support vectors, prepared for the kernel."""
        if isinstance(self.kernel, Precomputed):
            columns = self.vectors[:, 0].astype(np.int64)
            return GramPoints(self.kernel, np.empty((0, 0)), np.float64, columns)
        return embed(self.kernel, self.vectors, self.precision)

    @cached_property
    def normals(self) -> Rows:
        """For the linear kernel, each output's one weight vector, as a column."""
        weights = self.weights.as_sparse()
        if is_sparse(self.vectors):
            normals = self.vectors.T @ weights
            is_small = normals.shape[0] * normals.shape[1] < 8 * normals.nnz + 2**20
            return as_dense(normals) if is_small else normals.tocsr()
        # Centred, so that a large offset does not cancel; an output's weights sum to about 0.
        centre = self.vectors.sum(axis=0, dtype=np.float64) / max(len(self.vectors), 1)
        totals = weights.sum(axis=0)
        totals[abs(totals) < 1e-9 * abs(weights).sum(axis=0)] = 0
        return np.ascontiguousarray(
            (weights.T @ (self.vectors - centre)).T + np.outer(centre, totals)
        )

    @cached_property
    def work(self) -> float:
        """Multiply-adds for one row."""
        if isinstance(self.kernel, Linear):
            return 4.0 * (min(self.vectors.shape[1], 1000) + 20) * self.weights.width
        return self.vectors.shape[0] * self.points.cost + 4.0 * len(self.weights.values)

    @property
    def is_thread_safe(self) -> bool:
        """Whether `sums` may run on several threads, as a user's kernel function may not."""
        return isinstance(self.kernel, Linear) or isinstance(self.points, CompiledPoints)

    def sums(self, rows: Rows) -> Array:
        """Compute the outputs, without any bias.

        Parameters
        ----------
        rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_panels, n_outputs, LANES)
            The weighted sums of kernel values; see `by_row`. For very few rows, the panel has only
            their lanes: with many classes, the idle ones would cost more than all else.
        """
        count = rows.shape[0]
        lanes = count if count <= _FEW else LANES
        if isinstance(self.kernel, Linear):
            sums = np.zeros((count + -count % lanes, self.weights.width))
            sums[:count] = as_dense(rows @ self.normals)
            return np.ascontiguousarray(sums.reshape(-1, lanes, sums.shape[1]).transpose(0, 2, 1))
        points, targets = self.points, self.points.like(rows)
        if points.dtype == np.float32 and not targets.magnitude < _FLOAT32_SAFE:
            points = embed(self.kernel, self.vectors, np.float64)
            targets = points.like(rows)
        if count <= _FEW and isinstance(points, DensePoints) and isinstance(targets, DensePoints):
            return points.sums_for_few(self.weights, targets)
        sources = np.arange(self.vectors.shape[0])
        return points.sums(sources, self.weights, targets, np.arange(count))[:, :, :lanes]

    def to_arrays(self) -> dict[str, Array]:
        """Return the named arrays that `from_arrays` reads."""
        arrays = {
            "kernel": np.frombuffer(dump_kernel(self.kernel), np.uint8),
            "bits": np.array([8 * np.dtype(self.precision).itemsize]),
            "weight_starts": self.weights.starts,
            "weight_outputs": self.weights.outputs.astype(np.int32),
            "weights": self.weights.values,
        }
        if not is_sparse(self.vectors):
            return arrays | {"vectors": np.ascontiguousarray(self.vectors)}
        return arrays | {
            "vector_starts": self.vectors.indptr,
            "vector_features": self.vectors.indices,
            "vector_values": self.vectors.data,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], features: int, outputs: int) -> "Expansion":
        """Rebuild a stored expansion, and check all that compiled code will trust.

        Parameters
        ----------
        arrays : dict[str, ndarray]
            What `to_arrays` gave.
        features : int
            The number of features in a row.
        outputs : int
            The number of outputs.

        Returns
        -------
        Expansion
            The expansion.

        Raises
        ------
        ValueError
            If an array is damaged.
        KeyError
            If one is missing.
        """
        kernel = load_kernel(arrays["kernel"].tobytes())
        starts, columns, values = _checked_csr(
            arrays["weight_starts"], arrays["weight_outputs"], arrays["weights"], outputs
        )
        weights = SparseWeights(starts, columns, values.astype(np.float64), outputs)
        shape = len(starts) - 1, 1 if isinstance(kernel, Precomputed) else features
        if "vectors" in arrays:
            vectors = arrays["vectors"]
            require(np.isfinite(vectors).all(), "a support vector is not finite")
        else:
            from scipy.sparse import csr_array

            parts = (arrays[f"vector_{part}"] for part in ("starts", "features", "values"))
            starts, columns, values = _checked_csr(*parts, features)  # type: ignore[call-arg, arg-type]
            vectors = csr_array((values, columns, starts), (len(starts) - 1, features))
        require(vectors.shape == shape, f"support vectors of shape {vectors.shape}, not {shape}")
        if isinstance(kernel, Precomputed):
            require(((vectors >= 0) & (vectors < features)).all(), "a row number is out of range")
        else:
            _check_kernel_runs(kernel, vectors[:1])
        precision = np.float32 if arrays["bits"].tolist() == [32] else np.float64
        return cls(kernel, vectors, weights, precision)


def require(holds: Any, fault: str) -> None:
    """Check a fact about a stored machine.

    Parameters
    ----------
    holds : bool
        Whether it is true.
    fault : str
        What is wrong otherwise, for the message.

    Raises
    ------
    ValueError
        If it is not true.
    """
    if not holds:
        raise ValueError(f"the stored machine is damaged: {fault}")


def _check_kernel_runs(kernel: Kernel, row: Rows) -> None:
    try:
        with np.errstate(all="ignore"):
            kernel(row)
    except Exception as error:  # its fields may hold any JSON
        raise ValueError(f"the stored kernel is damaged: {error!r}") from None


def _checked_csr(
    starts: Array, columns: Array, values: Array, width: int
) -> tuple[Array, Array, Array]:
    require(starts.ndim == columns.ndim == 1 and len(starts), "a sparse matrix has a wrong shape")
    require(starts.dtype.kind == columns.dtype.kind == "i", "an index is no whole number")
    starts, columns = starts.astype(np.int64), columns.astype(np.int64)
    ordered = starts[0] == 0 and starts[-1] == len(columns) and (np.diff(starts) >= 0).all()
    require(ordered and values.shape == columns.shape, "a sparse matrix's parts do not agree")
    require(((columns >= 0) & (columns < width)).all(), "an index is out of range")
    require(np.isfinite(values).all(), "a value is not finite")
    return starts, columns, values
