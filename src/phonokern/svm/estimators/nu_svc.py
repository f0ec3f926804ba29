"""The nu-support vector classifier (Schölkopf et al. 2000), with scikit-learn's interface."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from phonokern.core.parallel import workers
from phonokern.core.types import Array
from phonokern.svm.estimators.base import threads
from phonokern.svm.estimators.classifier import BaseSVC, TrainingTask
from phonokern.svm.kernels.base import Rows
from phonokern.svm.multiclass.subproblems import Subproblems, TrainingRows
from phonokern.svm.multiclass.training import train


class NuSVC(BaseSVC):
    """A classifier that takes the place of `sklearn.svm.NuSVC`: `SVC` with `nu` instead of `C`.

    Its fitted attributes are those of `SVC`.

    Parameters
    ----------
    nu : float, default=0.5
        In each pair of classes, at most this share of the samples violate the margin, and at least
        this share are support vectors. It cannot exceed twice the share of the smaller class.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's samples. scikit-learn's `NuSVC` ignores it.
    probability, calibration, coupling, random_state, decision_function_shape, break_ties
        The probabilities and the decisions, as for `SVC`.
    kernel, degree, gamma, coef0
        The kernel and its settings, as for `SVC`.
    shrinking, tol, cache_size, verbose, max_iter, n_jobs
        The solver's settings, as for `SVC`.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        calibration: str = "cv",
        coupling: str = "wu",
        n_jobs: int | None = None,
    ) -> None:
        self.nu, self.probability = nu, probability
        self.class_weight, self.decision_function_shape = class_weight, decision_function_shape
        self.break_ties, self.random_state = break_ties, random_state
        self.calibration, self.coupling = calibration, coupling
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.verbose, self.max_iter, self.n_jobs = verbose, max_iter, n_jobs

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Train the classifier.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples; their (n_samples, n_samples) matrix for a precomputed kernel.
        y : array-like of shape (n_samples,)
            The class of each sample.
        sample_weight : array-like of shape (n_samples,), optional
            The number of samples that each counts as. A sample of weight 0 takes no part.

        Returns
        -------
        NuSVC
            This estimator, fitted.
        """
        self.__dict__.pop("_fit", None)
        return self._train(self._task(X, y, sample_weight))

    def _train(self, task: TrainingTask) -> Self:
        data, [(kernel, pairs)], settings, _ = task
        plan = [(kernel, self._with_nu(pairs, data))]
        with threads(self.n_jobs), workers():
            fit = train(data, plan, settings, self._folds(data))
        return self._adopt(fit)

    def _with_nu(self, pairs: Subproblems, data: TrainingRows) -> Subproblems:
        weighted = np.bincount(data.labels, data.weights, data.classes)
        plain = np.divide(weighted, self.class_weight_, out=0 * weighted, where=weighted > 0)
        most, most_if_plain = _largest_nu(pairs, weighted), _largest_nu(pairs, plain)
        limits = np.maximum(most, most_if_plain)
        if self.nu > (1 + 1e-12) * limits.min():
            first, second = pairs.firsts[limits.argmin()], pairs.seconds[limits.argmin()]
            names = " and ".join(map(repr, self.classes_[[first, second]].tolist()))
            raise ValueError(
                f"specified nu is infeasible: the sizes of the classes {names} allow at most "
                f"{limits.min():.3g}. Lower nu, or give class_weight='balanced'."
            )
        nus = np.minimum(self.nu, most)  # as scikit-learn accepts any class weights
        # Scaling all weights changes only what tol means, so the lighter class's come to 1 a row.
        rows = np.bincount(data.labels, data.repeats, data.classes)
        scales = np.divide(rows, weighted, out=np.ones(data.classes), where=weighted > 0)
        is_lighter = weighted[pairs.firsts] <= weighted[pairs.seconds]
        costs = scales[np.where(is_lighter, pairs.firsts, pairs.seconds)]
        return replace(pairs, nus=nus, costs=costs)

    def _why_unsolved(self) -> str:
        return "No margin is left, as the classes overlap more than nu allows: raise nu."


def _largest_nu(pairs: Subproblems, totals: Array) -> Array:
    """A pair with an empty class needs no solving, and so allows any nu."""
    first, second = totals[pairs.firsts], totals[pairs.seconds]
    lighter = np.minimum(first, second)
    return np.divide(2 * lighter, first + second, out=np.ones(len(pairs)), where=lighter > 0)
