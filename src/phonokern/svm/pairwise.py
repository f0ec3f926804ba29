"""The fitted one-vs-one classifier, free of scikit-learn."""

from typing import ClassVar

import numpy as np

from phonokern.core.types import Array
from phonokern.svm import coupling
from phonokern.svm.kernels import Rows
from phonokern.svm.lanes import LANES
from phonokern.svm.machine import Machine


class PairwiseMachine(Machine):
    """One score for each pair of classes, in the order (0, 1), (0, 2) ... (1, 2) ..."""

    scheme: ClassVar[str] = "pairs"

    @staticmethod
    def score_count(classes: int) -> int:
        return classes * (classes - 1) // 2

    def pair_scores(self, X: Rows) -> Array:
        """(rows, pairs), positive where the first class of the pair wins."""
        return self.scores(X)

    def votes(self, X: Rows) -> Array:
        """(rows, classes): how many pairs each class wins."""
        return self._tally(X, margin_share=0.0)

    def class_scores(self, X: Rows) -> Array:
        """The votes, with ties broken by the summed scores."""
        return self._tally(X, margin_share=1 / 3)

    def predict(self, X: Rows) -> Array:
        ranks = self.votes(X) if self.sigmoids is None else self.probabilities(X)
        return ranks.argmax(axis=1)

    def probabilities(self, X: Rows) -> Array:
        """(rows, classes), coupled from each pair's sigmoid."""
        sigmoids = self._fitted_sigmoids()

        def couple(scores: Array) -> Array:
            out = np.empty((len(scores), self.classes, LANES))
            coupling.couple_wu(scores, sigmoids, self.classes, out)
            return out

        return self._each_block(X, self.classes, couple)

    def _tally(self, X: Rows, margin_share: float) -> Array:
        def count(scores: Array) -> Array:
            out = np.empty((len(scores), self.classes, LANES))
            coupling.vote(scores, self.classes, margin_share, out)
            return out

        return self._each_block(X, self.classes, count)
