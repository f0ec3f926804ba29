"""The nu-support vector classifier (Schölkopf et al. 2000), with scikit-learn's interface."""

from typing import Any, Self

from phonokern.svm.estimators.classifier import BaseSVC
from phonokern.svm.fitting import TrainingTask, fit_nu_svc
from phonokern.svm.kernels.base import Rows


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

    _kind = "NuSVC"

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
        return self._adopt(fit_nu_svc(task, task.folds()), task.given)
