"""Confusion counts between reference and hypothesis labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from phonokern.core.types import Array

NOTHING = ""  # the missing side of a deletion or insertion


@dataclass(frozen=True)
class Confusions:
    """A sparse confusion matrix.

    Attributes
    ----------
    counts : Counter[tuple[str, str]]
        How often each (reference, hypothesis) pair of labels occurred.
    """

    counts: Counter[tuple[str, str]]

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Confusions":
        """Count pairs of labels.

        Parameters
        ----------
        pairs : Iterable[tuple[str, str]]
            The (reference, hypothesis) pairs. NOTHING is the missing side of a deletion or
            insertion.

        Returns
        -------
        Confusions
            Their counts.
        """
        return cls(Counter(pairs))

    def labels(self, limit: int | None = None) -> list[str]:
        """List the labels of both sides.

        Parameters
        ----------
        limit : int, optional
            Keep only this many of the most frequent.

        Returns
        -------
        list of str
            The labels, sorted and without NOTHING.
        """
        frequencies: Counter[str] = Counter()
        for pair, count in self.counts.items():
            for label in pair:
                frequencies[label] += count
        del frequencies[NOTHING]
        return sorted(label for label, _ in frequencies.most_common(limit))

    def matrix(self, labels: Sequence[str]) -> Array:
        """Lay the counts out as a dense matrix.

        Parameters
        ----------
        labels : sequence of str
            The labels of the rows, and of the columns.

        Returns
        -------
        ndarray of shape (n_labels, n_labels)
            Counts, with reference labels in rows and hypothesis labels in columns.
        """
        rows = [
            [self.counts[reference, hypothesis] for hypothesis in labels] for reference in labels
        ]
        return np.array(rows, dtype=np.int64).reshape(len(labels), len(labels))

    def commonest_errors(self, limit: int) -> list[tuple[str, str, int]]:
        """List the most frequent pairs of unequal labels.

        Parameters
        ----------
        limit : int
            The greatest number of pairs to list.

        Returns
        -------
        list[tuple[str, str, int]]
            (reference, hypothesis, count), the most frequent first.
        """
        errors = [(*pair, count) for pair, count in self.counts.items() if pair[0] != pair[1]]
        return sorted(errors, key=lambda error: (-error[2], error))[:limit]
