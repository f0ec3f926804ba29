"""One state's machine: an optional reduction, then pairwise SVMs or a forest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array
from phonokern.sme.forest import Forest
from phonokern.sme.kernels import kernel_for
from phonokern.sme.reduction import Reduction, reduction_for
from phonokern.sme.settings import SmeSettings
from phonokern.svm.multiclass.pairwise import PairwiseMachine

Variants = Callable[[Array], list[Array]]  # from row numbers to altered copies of those rows
_VIRTUAL_WEIGHT = 0.25


@dataclass(frozen=True)
class Learner:
    sizes: Array  # the training rows of each class; a class without any gets probability 0
    reduction: Reduction | None
    machine: PairwiseMachine | Forest | None  # None for fewer than two classes

    @classmethod
    def fit(
        cls,
        vectors: Array,
        labels: Array,
        count: int,
        settings: SmeSettings,
        variants: Variants | None = None,
    ) -> Self:
        sizes = np.bincount(labels, minlength=count).astype(np.int32)
        if np.count_nonzero(sizes) < 2:
            return cls(sizes, None, None)
        labels = np.unique(labels, return_inverse=True)[1]
        reduction = reduction_for(vectors, labels, settings)
        reduce = reduction.apply if reduction else np.asarray
        vectors = reduce(vectors)
        if settings.learner != "svm":
            return cls(sizes, reduction, Forest.fit(vectors, labels))

        from phonokern.svm import SVC

        kernel = kernel_for(vectors, settings)
        svm = SVC(
            C=settings.C, kernel=kernel, probability=True, calibration="holdout", random_state=0
        )
        machine = svm.fit(vectors, labels).machine_
        if settings.virtual and variants:
            copies = [reduce(copy) for copy in variants(svm.support_)]
            weights = np.repeat(
                [1, _VIRTUAL_WEIGHT], [len(labels), len(copies) * len(svm.support_)]
            )
            labels = np.concatenate([labels, np.tile(labels[svm.support_], len(copies))])
            svm.set_params(probability=False).fit(np.vstack([vectors, *copies]), labels, weights)
            # Held-out copies of training rows would make new sigmoids too sure.
            machine = replace(svm.machine_, sigmoids=machine.sigmoids)
        return cls(sizes, reduction, cast(PairwiseMachine, machine))

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def classes(self) -> Array:
        return np.flatnonzero(self.sizes)

    def probabilities(self, vectors: Array) -> Array:
        """(rows, count)"""
        found = np.zeros((len(vectors), self.count), np.float32)
        if self.reduction:
            vectors = self.reduction.apply(vectors)
        found[:, self.classes] = self.machine.probabilities(vectors) if self.machine else 1
        return found

    def to_arrays(self) -> Arrays:
        parts = {"reduction": self.reduction.to_arrays()} if self.reduction else {}
        if self.machine:
            parts["forest" if isinstance(self.machine, Forest) else "svm"] = (
                self.machine.to_arrays()
            )
        return {"sizes": self.sizes} | nested(**parts)

    @classmethod
    def from_arrays(cls, arrays: Arrays, count: int, features: int) -> Self:
        sizes = checked(arrays, "sizes", np.int32, (count,), (0, np.inf))
        if np.count_nonzero(sizes) < 2:
            return cls(sizes, None, None)
        reduction = None
        if stored := part(arrays, "reduction"):
            reduction = Reduction.from_arrays(stored, features)
            features = reduction.matrix.shape[1]
        machine: PairwiseMachine | Forest
        if stored := part(arrays, "forest"):
            machine = Forest.from_arrays(stored)
        else:
            machine = PairwiseMachine.from_arrays(part(arrays, "svm"))
            if machine.sigmoids is None:
                raise ValueError("a state's machine has no probabilities")
        if (machine.classes, machine.features) != (np.count_nonzero(sizes), features):
            raise ValueError("a state's machine does not match its phones or its vectors")
        return cls(sizes, reduction, machine)
