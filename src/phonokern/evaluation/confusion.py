"""Which labels were taken for which."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from phonokern.core.types import Array

NOTHING = ""  # the partner of a deleted or inserted label


@dataclass(frozen=True)
class Confusions:
    """How often each (reference, found) pair of labels occurred."""

    counts: Counter[tuple[str, str]]

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Confusions":
        return cls(Counter(pairs))

    def labels(self, most: int | None = None) -> list[str]:
        """The labels of both sides, sorted, or only the `most` frequent; never NOTHING."""
        seen: Counter[str] = Counter()
        for pair, count in self.counts.items():
            for label in pair:
                seen[label] += count
        del seen[NOTHING]
        return sorted(label for label, _ in seen.most_common(most))

    def matrix(self, labels: Sequence[str]) -> Array:
        """Counts with a row for each reference label and a column for each found label."""
        rows = [[self.counts[said, found] for found in labels] for said in labels]
        return np.array(rows, dtype=np.int64).reshape(len(labels), len(labels))

    def commonest_errors(self, most: int) -> list[tuple[str, str, int]]:
        errors = [(*pair, count) for pair, count in self.counts.items() if pair[0] != pair[1]]
        return sorted(errors, key=lambda error: (-error[2], error))[:most]
