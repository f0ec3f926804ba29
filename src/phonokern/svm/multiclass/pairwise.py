"""The fitted one-vs-one classifier, free of scikit-learn."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.compute.lanes import LANES, padded
from phonokern.svm.compute.points import SparseWeights
from phonokern.svm.kernels.base import Rows
from phonokern.svm.multiclass.coupling import couple_hastie, couple_wu, vote
from phonokern.svm.multiclass.machine import Machine


@dataclass(eq=False)
class PairwiseMachine(Machine):
    """A `Machine` with one score for each pair of classes: (0, 1), (0, 2) ... (1, 2) ...

    Parameters
    ----------
    coupling : {"wu", "hastie"}, default="wu"
        How the probabilities of the pairs become those of the classes. The other parameters are
        those of `Machine`, and come first.
    """

    coupling: str = "wu"

    scheme: ClassVar[str] = "pairs"

    @staticmethod
    def score_count(classes: int) -> int:
        """Return the number of pairs among so many classes."""
        return classes * (classes - 1) // 2

    def pair_scores(self, X: Rows) -> Array:
        """Compute the decision value of each pair.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_rows, n_pairs)
            Positive where the first class of the pair wins.
        """
        return self.scores(X)

    def votes(self, X: Rows) -> Array:
        """Count the votes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The number of pairs that each class wins.
        """
        return self._count_votes(X, margin_share=0.0)

    def class_scores(self, X: Rows) -> Array:
        """Rank the classes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The votes, plus or minus up to 1/3 for the summed decision values, which breaks ties.
        """
        return self._count_votes(X, margin_share=1 / 3)

    def predict(self, X: Rows) -> Array:
        """Classify rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The samples, one in each row.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of the most probable class if there are sigmoids, and else of the first with
            most votes.
        """
        ranks = self.votes(X) if self.sigmoids is None else self.probabilities(X)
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
            The probabilities, coupled from each pair's sigmoid.

        Raises
        ------
        ValueError
            If the machine has no sigmoids.
        """
        sigmoids = self._fitted_sigmoids()

        def couple(scores: Array) -> Array:
            out = np.empty((len(scores), self.classes, LANES))
            if self.coupling == "hastie":
                couple_hastie(scores, sigmoids, self.class_sizes.astype(np.float64), out)
            else:
                couple_wu(scores, sigmoids, self.classes, out)
            return out

        return self._each_block(X, self.classes, couple)

    def _count_votes(self, X: Rows, margin_share: float) -> Array:
        def count(scores: Array) -> Array:
            out = np.empty((len(scores), self.classes, LANES))
            vote(scores, self.classes, margin_share, out)
            return out

        return self._each_block(X, self.classes, count)

    def to_arrays(self) -> dict[str, Array]:
        """Store the machine and its coupling; see `Machine.to_arrays`."""
        marks = {"hastie": np.ones(1, np.uint8)} if self.coupling == "hastie" else {}
        return super().to_arrays() | marks

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        """Rebuild the machine and its coupling; see `Machine.from_arrays`."""
        machine = super().from_arrays(arrays)
        return replace(machine, coupling="hastie") if "hastie" in arrays else machine


def class_layout(weights: SparseWeights, classes: int) -> tuple[Array, Array]:
    """Convert dual coefficients to LIBSVM's layout.

    Parameters
    ----------
    weights : SparseWeights
        The coefficients, of shape (n_SV, n_pairs).
    classes : int
        The number of classes.

    Returns
    -------
    owners : ndarray of shape (n_SV,)
        The class of each support vector.
    table : ndarray of shape (n_SV, classes - 1)
        Its coefficient against each other class.
    """
    first, second = (side[weights.outputs] for side in np.triu_indices(classes, 1))
    is_first, sources = weights.values > 0, weights.sources
    owners = np.zeros(len(weights.starts) - 1, np.int64)
    owners[sources] = np.where(is_first, first, second)
    table = np.zeros((len(owners), classes - 1))
    table[sources, np.where(is_first, second - 1, first)] = weights.values
    return owners, table


def from_class_layout(owners: Array, table: Array) -> SparseWeights:
    """Convert dual coefficients from LIBSVM's layout.

    Parameters
    ----------
    owners : ndarray of shape (n_SV,)
        The class of each support vector.
    table : ndarray of shape (n_SV, n_classes - 1)
        Its coefficient against each other class.

    Returns
    -------
    SparseWeights
        The coefficients, of shape (n_SV, n_pairs).
    """
    classes = table.shape[1] + 1
    sources, columns = np.nonzero(table)
    own = owners[sources]
    other = columns + (columns >= own)
    first, second = np.minimum(own, other), np.maximum(own, other)
    pairs = first * (2 * classes - first - 1) // 2 + second - first - 1
    shape = len(table), PairwiseMachine.score_count(classes)
    return SparseWeights.of_entries(sources, pairs, table[sources, columns], shape)


def majority_vote(scores: Array, classes: int) -> Array:
    """Turn the decision values of the pairs into classes.

    Parameters
    ----------
    scores : ndarray of shape (n_rows, n_pairs)
        Positive where the first class of the pair wins.
    classes : int
        The number of classes.

    Returns
    -------
    ndarray of shape (n_rows,)
        The number of the first class with most votes.
    """
    panels = np.zeros((padded(len(scores)), scores.shape[1]))
    panels[: len(scores)] = scores
    panels = np.ascontiguousarray(panels.reshape(-1, LANES, scores.shape[1]).transpose(0, 2, 1))
    votes = np.empty((len(panels), classes, LANES))
    vote(panels, classes, 0.0, votes)
    return votes.argmax(axis=1).ravel()[: len(scores)]
