"""One state's classifier: an optional reduction, then pairwise SVMs or a forest."""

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

Augmenter = Callable[[Array], list[Array]]  # from row numbers to altered copies of those rows
_VIRTUAL_WEIGHT = 0.25


@dataclass(frozen=True)
class StateClassifier:
    """A probabilistic classifier: of the phones in one state or, as the gate, of the states.

    Attributes
    ----------
    class_sizes : ndarray of shape (n_classes,)
        The number of training rows in each class. A class without any gets probability 0.
    reduction : Reduction or None
        The dimension reduction that is applied first, if any.
    machine : PairwiseMachine or Forest or None
        None if fewer than two classes have training rows.
    """

    class_sizes: Array
    reduction: Reduction | None
    machine: PairwiseMachine | Forest | None

    @classmethod
    def fit(
        cls,
        vectors: Array,
        labels: Array,
        class_count: int,
        settings: SmeSettings,
        augment: Augmenter | None = None,
    ) -> Self:
        """Train the classifier.

        Parameters
        ----------
        vectors : ndarray of shape (n_samples, n_features)
            The feature vectors.
        labels : ndarray of shape (n_samples,)
            The classes, from 0 to `class_count` - 1.
        class_count : int
            The number of classes, including any without training rows.
        settings : SmeSettings
            The model's settings.
        augment : callable, optional
            From row indices to a list of altered copies of those rows. With `settings.virtual`, the
            support vectors' copies are added and the SVMs are trained again.

        Returns
        -------
        StateClassifier
            The trained classifier.
        """
        class_sizes = np.bincount(labels, minlength=class_count).astype(np.int32)
        if np.count_nonzero(class_sizes) < 2:
            return cls(class_sizes, None, None)
        labels = np.unique(labels, return_inverse=True)[1]
        reduction = reduction_for(vectors, labels, settings)
        reduce = reduction.apply if reduction else np.asarray
        vectors = reduce(vectors)
        if settings.learner != "svm":
            return cls(class_sizes, reduction, Forest.fit(vectors, labels))

        from phonokern.svm import SVC

        kernel = kernel_for(vectors, settings)
        svm = SVC(
            C=settings.C, kernel=kernel, probability=True, calibration="holdout", random_state=0
        )
        machine = svm.fit(vectors, labels).machine_
        if settings.virtual and augment:
            copies = [reduce(copy) for copy in augment(svm.support_)]
            weights = np.repeat(
                [1, _VIRTUAL_WEIGHT], [len(labels), len(copies) * len(svm.support_)]
            )
            labels = np.concatenate([labels, np.tile(labels[svm.support_], len(copies))])
            svm.set_params(probability=False).fit(np.vstack([vectors, *copies]), labels, weights)
            # Keep the first fit's calibration: held-out copies of training rows would make
            # new sigmoids overconfident.
            machine = replace(svm.machine_, sigmoids=machine.sigmoids)
        return cls(class_sizes, reduction, cast(PairwiseMachine, machine).for_posteriors())

    @property
    def class_count(self) -> int:
        """The number of classes, including any without training rows."""
        return len(self.class_sizes)

    @property
    def classes(self) -> Array:
        """The indices of the classes that had training rows."""
        return np.flatnonzero(self.class_sizes)

    def probabilities(self, vectors: Array) -> Array:
        """Estimate class probabilities.

        Parameters
        ----------
        vectors : ndarray of shape (n_samples, n_features)
            The feature vectors.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Each row sums to 1, unless no class had training rows.
        """
        probabilities = np.zeros((len(vectors), self.class_count), np.float32)
        if self.reduction:
            vectors = self.reduction.apply(vectors)
        probabilities[:, self.classes] = self.machine.probabilities(vectors) if self.machine else 1
        return probabilities

    def to_arrays(self) -> Arrays:
        """Convert the classifier for a model file.

        Returns
        -------
        dict of ndarray
            Named arrays that `from_arrays` reads.
        """
        parts = {"reduction": self.reduction.to_arrays()} if self.reduction else {}
        if self.machine:
            kind = "forest" if isinstance(self.machine, Forest) else "svm"
            parts[kind] = self.machine.to_arrays()
        return {"sizes": self.class_sizes} | nested(**parts)

    @classmethod
    def from_arrays(cls, arrays: Arrays, class_count: int, features: int) -> Self:
        """Check stored arrays, and restore the classifier.

        Parameters
        ----------
        arrays : dict of ndarray
            What `to_arrays` returned.
        class_count : int
            The number of classes that it must have.
        features : int
            The length of the vectors that it must take.

        Returns
        -------
        StateClassifier
            The stored classifier.

        Raises
        ------
        ValueError
            If the arrays do not fit each other or the given sizes.
        """
        class_sizes = checked(arrays, "sizes", np.int32, (class_count,), (0, np.inf))
        if np.count_nonzero(class_sizes) < 2:
            return cls(class_sizes, None, None)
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
        if (machine.classes, machine.features) != (np.count_nonzero(class_sizes), features):
            raise ValueError("a state's machine does not match its phones or its vectors")
        return cls(class_sizes, reduction, machine)
