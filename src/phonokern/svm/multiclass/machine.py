"""Fitted classifiers, free of scikit-learn. Classes are numbered from 0."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from phonokern.core.parallel import is_worth_threads, spread, workers
from phonokern.core.types import Array
from phonokern.svm.compute.lanes import LANES, padded
from phonokern.svm.compute.points import by_row
from phonokern.svm.kernels.base import Rows, is_sparse
from phonokern.svm.multiclass.expansion import Expansion, require

_VALUES_AT_ONCE = 2**18


@dataclass(eq=False)
class Machine:
    """A classifier with one score for each class, as one-vs-rest and joint training give it.

    Parameters
    ----------
    class_sizes : ndarray of shape (n_classes,)
        The number of training rows in each class.
    features : int
        The number of features in a row.
    expansions : list of Expansion
        One for each kernel. A score is the sum of its outputs in them all, plus its bias.
    bias : ndarray of shape (n_scores,)
        The bias of each score.
    sigmoids : ndarray of shape (n_scores, 2), optional
        The (a, b) of each score's probability 1 / (1 + exp(a * score + b)).
    """

    class_sizes: Array
    features: int
    expansions: list[Expansion]
    bias: Array
    sigmoids: Array | None = None

    scheme: ClassVar[str] = "classes"
    fewest_classes: ClassVar[int] = 2

    @property
    def classes(self) -> int:
        """The number of classes."""
        return len(self.class_sizes)

    @staticmethod
    def score_count(classes: int) -> int:
        """Return the number of scores of a machine with so many classes."""
        return classes

    def scores(self, X: Rows) -> Array:
        """Compute the decision values.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_rows, n_scores)
            The value of each score.
        """
        return self._each_block(X, len(self.bias), lambda scores: scores)

    def class_scores(self, X: Rows) -> Array:
        """Rank the classes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The score of each class, the largest for the likeliest.
        """
        return self.scores(X)

    def predict(self, X: Rows) -> Array:
        """Classify rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of the most probable class if there are sigmoids, and else of the
            highest-scoring one.
        """
        ranks = self.scores(X) if self.sigmoids is None else self.probabilities(X)
        return ranks.argmax(axis=1)

    def probabilities(self, X: Rows) -> Array:
        """Compute the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The values of the sigmoids, normalised to sum to 1.

        Raises
        ------
        ValueError
            If the machine has no sigmoids.
        """
        a, b = self._fitted_sigmoids().T
        logs = -np.logaddexp(0, self.scores(X) * a + b)
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def _fitted_sigmoids(self) -> Array:
        if self.sigmoids is None:
            raise ValueError("this machine was trained without probabilities")
        return self.sigmoids

    def _each_block(self, X: Rows, width: int, finish: Callable[[Array], Array]) -> Array:
        """(rows, width): what `finish` makes of the (panel, score, lane) scores."""
        rows = self._checked(X)
        count = rows.shape[0]
        out = np.empty((count, width))
        step = 2 * padded(_VALUES_AT_ONCE // 2 // max(len(self.bias), min(self.features, 1024)) + 1)

        def run(first_panel: int, stop_panel: int) -> None:
            stop = min(stop_panel * LANES, count)
            for start in range(first_panel * LANES, stop, step):
                end = min(start + step, stop)
                block = rows if end - start == count else rows[start:end]
                scores = self.expansions[0].sums(block)
                for expansion in self.expansions[1:]:
                    scores += expansion.sums(block)
                scores += self.bias[:, None]
                out[start:end] = by_row(finish(scores), end - start)

        work = count * (sum(expansion.work for expansion in self.expansions) + 50 * len(self.bias))
        if is_worth_threads(work) and all(e.is_thread_safe for e in self.expansions):
            with workers():
                spread(run, padded(count) // LANES, work)
        else:
            run(0, padded(count) // LANES)
        if not np.isfinite(out).all():
            raise ValueError("X holds values so large that the kernel overflows")
        return out

    def _checked(self, X: Rows) -> Rows:
        rows = X.tocsr() if is_sparse(X) else np.asarray(X)
        if rows.ndim != 2 or rows.shape[1] != self.features:
            raise ValueError(f"need rows of {self.features} features, got shape {rows.shape}")
        if rows.dtype not in (np.float32, np.float64):
            rows = rows.astype(np.float64)
        if not np.isfinite(rows.data if is_sparse(rows) else rows).all():
            raise ValueError("X holds NaN or infinity")
        return rows

    def to_arrays(self) -> dict[str, Array]:
        """Store the machine as plain numeric arrays.

        Returns
        -------
        dict[str, ndarray]
            All that `from_arrays` needs.

        Raises
        ------
        ValueError
            If a kernel holds a function.
        """
        arrays = {
            "scheme": np.frombuffer(self.scheme.encode(), np.uint8),
            "class_sizes": self.class_sizes,
            "counts": np.array([self.features, len(self.expansions)]),
            "bias": self.bias,
        }
        if self.sigmoids is not None:
            arrays["sigmoids"] = self.sigmoids
        for number, expansion in enumerate(self.expansions):
            arrays |= {f"{name}_{number}": part for name, part in expansion.to_arrays().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        """Rebuild a stored machine.

        Parameters
        ----------
        arrays : dict[str, ndarray]
            What `to_arrays` gave.

        Returns
        -------
        Machine
            The machine.

        Raises
        ------
        ValueError
            If the arrays are damaged, or are those of another kind of machine.
        """
        try:
            return cls._from_arrays(arrays)
        except KeyError as error:
            raise ValueError(f"the stored machine is damaged: it lacks {error}") from None

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> Self:
        require(arrays["scheme"].tobytes() == cls.scheme.encode(), f"it is not of {cls.scheme}")
        sizes, counts = arrays["class_sizes"], arrays["counts"]
        require(sizes.ndim == 1 and len(sizes) >= cls.fewest_classes, "it has too few classes")
        require(sizes.dtype.kind == "i" and sizes.min() >= 0, "a class's size is wrong")
        require(counts.shape == (2,) and counts.min() > 0, "its counts are wrong")
        scores, (features, parts) = cls.score_count(len(sizes)), map(int, counts)
        tables: dict[str, Any] = {}
        for name, shape in (("bias", (scores,)), ("sigmoids", (scores, 2))):
            if name == "bias" or name in arrays:
                tables[name] = table = np.array(arrays[name], np.float64, order="C")
                require(table.shape == shape, f"{name} of shape {table.shape}, not {shape}")
                require(np.isfinite(table).all(), f"{name} not finite")
        expansions = []
        for number in range(parts):
            suffix = f"_{number}"
            own = {k.removesuffix(suffix): v for k, v in arrays.items() if k.endswith(suffix)}
            expansions.append(Expansion.from_arrays(own, features, scores))
        return cls(sizes, features, expansions, **tables)
