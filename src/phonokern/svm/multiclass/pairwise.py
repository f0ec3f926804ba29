"""The fitted one-vs-one classifier, free of scikit-learn."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.compute.lanes import LANES, padded
from phonokern.svm.compute.points import SparseWeights
from phonokern.svm.kernels.base import Rows
from phonokern.svm.multiclass.coupling import couple_hastie, couple_wu, vote
from phonokern.svm.multiclass.machine import Machine

SMALL_CLASS = 50  # with fewer rows, a class's sigmoids decide worse than the SVM itself
_LEAD = 1e-4  # of the class with most votes, over those with which it shares its probability


@dataclass(eq=False)
class PairwiseMachine(Machine):
    """A `Machine` with one score for each pair of classes: (0, 1), (0, 2) ... (1, 2) ...

    A score is positive where the first class of its pair wins.

    Parameters
    ----------
    coupling : {"wu", "hastie"}, default="wu"
        How the probabilities of the pairs become those of the classes. The other parameters are
        those of `Machine`, and come first.
    votes_decide_small : bool, default=False
        Whether the class with most votes is made the most probable, wherever it or the class that
        it displaces has fewer than `SMALL_CLASS` training rows.
    """

    coupling: str = "wu"
    votes_decide_small: bool = False

    scheme: ClassVar[str] = "pairs"

    @staticmethod
    def score_count(classes: int) -> int:
        """Return the number of pairs among so many classes."""
        return classes * (classes - 1) // 2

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
        sigmoids, is_small = self._fitted_sigmoids(), self.class_sizes < SMALL_CLASS

        def couple(scores: Array) -> Array:
            scores, out = _with_all_lanes(scores), np.empty((len(scores), self.classes, LANES))
            if self.coupling == "hastie":
                couple_hastie(scores, sigmoids, self.class_sizes.astype(np.float64), out)
            else:
                couple_wu(scores, sigmoids, self.classes, out)
            if self.votes_decide_small and self.classes > 2 and is_small.any():
                _follow_votes(out, scores, is_small)
            return out

        return self._each_block(X, self.classes, couple)

    def for_posteriors(self) -> Self:
        """Return the machine with plain coupling, for probabilities that feed a later decision."""
        return replace(self, votes_decide_small=False)

    def _count_votes(self, X: Rows, margin_share: float) -> Array:
        def count(scores: Array) -> Array:
            if scores.shape[2] < LANES and not margin_share:
                winners = np.where(scores[0].T > 0, *_pairs_of(self.classes))
                return np.array([np.bincount(own, None, self.classes) for own in winners]).T[None]
            out = np.empty((len(scores), self.classes, LANES))
            vote(_with_all_lanes(scores), self.classes, margin_share, out)
            return out

        return self._each_block(X, self.classes, count)

    def to_arrays(self) -> dict[str, Array]:
        """Store the machine and its coupling; see `Machine.to_arrays`."""
        marks = {"hastie": self.coupling == "hastie", "votes_decide_small": self.votes_decide_small}
        return super().to_arrays() | {name: np.ones(1, np.uint8) for name in marks if marks[name]}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        """Rebuild the machine and its coupling; see `Machine.from_arrays`."""
        return replace(
            super().from_arrays(arrays),
            coupling="hastie" if "hastie" in arrays else "wu",
            votes_decide_small="votes_decide_small" in arrays,
        )


@lru_cache(maxsize=4)
def _pairs_of(classes: int) -> tuple[Array, ...]:
    """The first class of each pair, and the second."""
    return np.triu_indices(classes, 1)


def _with_all_lanes(scores: Array) -> Array:
    if scores.shape[2] == LANES:
        return scores
    panels = np.zeros((*scores.shape[:2], LANES))
    panels[:, :, : scores.shape[2]] = scores
    return panels


def _follow_votes(probabilities: Array, scores: Array, is_small: Array) -> None:
    """Pool the winner's probability with those that exceed it, in (panel, class, lane) arrays."""
    votes = np.empty_like(probabilities)
    vote(scores, len(is_small), 0.0, votes)
    winners, likeliest = votes.argmax(axis=1), probabilities.argmax(axis=1)
    panels, lanes = np.nonzero((winners != likeliest) & (is_small[winners] | is_small[likeliest]))
    rows, own = probabilities[panels, :, lanes], (np.arange(len(lanes)), winners[panels, lanes])
    ahead = rows >= rows[own][:, None]
    rows = np.where(ahead, rows.mean(axis=1, where=ahead, keepdims=True), rows)
    rows[own] *= 1 + _LEAD
    probabilities[panels, :, lanes] = rows / rows.sum(axis=1, keepdims=True)


def pair_number(first: Any, second: Any, classes: int) -> Any:
    """Return the position of a pair's score, or those of arrays of pairs; `first` < `second`."""
    return first * (2 * classes - first - 1) // 2 + second - first - 1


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
    first, second = (side[weights.outputs] for side in _pairs_of(classes))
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
    pairs = pair_number(np.minimum(own, other), np.maximum(own, other), classes)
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
