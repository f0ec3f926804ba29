"""A random forest grown by scikit-learn and kept as arrays, so that a model file can hold it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.parallel import job_count
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array

_TREES = 60
_LEAF_ROWS = 3


@dataclass(frozen=True)
class Forest:
    """A random forest as flat arrays.

    A link is a node's index, or ~class for a leaf. Links lead to later nodes only.

    Attributes
    ----------
    roots : ndarray of shape (n_trees,)
        The link to each tree's root.
    nodes : ndarray of shape (n_nodes, 3)
        Each node's feature, and its links for values up to and above its threshold.
    thresholds : ndarray of shape (n_nodes,)
        Each node's threshold.
    features : int
        The length of a feature vector.
    classes : int
        The number of classes.
    """

    roots: Array
    nodes: Array
    thresholds: Array
    features: int
    classes: int

    @classmethod
    def fit(cls, vectors: Array, labels: Array) -> Self:
        """Grow the forest.

        Parameters
        ----------
        vectors : ndarray of shape (n_samples, n_features)
            The feature vectors.
        labels : ndarray of shape (n_samples,)
            The classes, numbered from 0 without gaps.

        Returns
        -------
        Forest
            The trained forest.
        """
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            _TREES, min_samples_leaf=_LEAF_ROWS, n_jobs=job_count(), random_state=0
        ).fit(vectors, labels)
        roots, nodes, thresholds, count = [], [], [], 0
        for tree in (estimator.tree_ for estimator in forest.estimators_):
            inner = tree.children_left >= 0
            links = np.where(inner, count + inner.cumsum() - 1, ~tree.value[:, 0].argmax(axis=1))
            columns = tree.feature, links[tree.children_left], links[tree.children_right]
            roots.append(links[0])
            nodes.append(np.column_stack(columns)[inner])
            thresholds.append(tree.threshold[inner])
            count += inner.sum()
        return cls(
            np.array(roots, np.int32),
            np.concatenate(nodes, dtype=np.int32),
            np.concatenate(thresholds),
            vectors.shape[1],
            len(forest.classes_),
        )

    def probabilities(self, vectors: Array) -> Array:
        """Estimate class probabilities from the trees' votes.

        Parameters
        ----------
        vectors : ndarray of shape (n_samples, n_features)
            The feature vectors.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Each class's share of the votes, smoothed by one more vote spread over all classes.
        """
        rows = np.ascontiguousarray(vectors, np.float32)
        votes = _votes(self.roots, self.nodes, self.thresholds, rows, self.classes)
        return (votes + 1 / self.classes) / (len(self.roots) + 1)

    def to_arrays(self) -> Arrays:
        """Convert the forest for a model file.

        Returns
        -------
        dict of ndarray
            Named arrays that `from_arrays` reads.
        """
        sizes = np.array([self.features, self.classes], np.int32)
        return {"roots": self.roots, "nodes": self.nodes, "cuts": self.thresholds, "sizes": sizes}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Check stored arrays, and restore the forest.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` returned.

        Returns
        -------
        Forest
            The stored forest.

        Raises
        ------
        ValueError
            If a link or a feature is out of range, or a tree would loop.
        """
        features, classes = checked(arrays, "sizes", np.int32, (2,), (1, 1e6)).tolist()
        thresholds = checked(arrays, "cuts", np.float64, (None,))
        count = len(thresholds)
        nodes = checked(arrays, "nodes", np.int32, (count, 3), (-classes, np.inf))
        split_features, links = nodes[:, 0], nodes[:, 1:]
        is_forward = (links > np.arange(count)[:, None]) & (links < count)
        if not (
            ((split_features >= 0) & (split_features < features)).all()
            and (is_forward | (links < 0)).all()
        ):
            raise ValueError("a forest's trees are inconsistent")
        roots = checked(arrays, "roots", np.int32, (None,), (-classes, count - 1))
        return cls(roots, nodes, thresholds, features, classes)


@compiled
def _votes(roots: Array, nodes: Array, thresholds: Array, rows: Array, classes: int) -> Array:
    votes = np.zeros((len(rows), classes))
    for root in roots:
        for row in range(len(rows)):
            link = root
            while link >= 0:
                link = nodes[link, 1 if rows[row, nodes[link, 0]] <= thresholds[link] else 2]
            votes[row, ~link] += 1
    return votes
