"""The kernel of a state's SVMs."""

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.settings import SmeSettings
from phonokern.svm.kernels.algebra import Exponential
from phonokern.svm.kernels.base import RBF, Kernel, Linear


def scale_gamma(vectors: Array) -> float:
    """Choose an RBF kernel's gamma from the spread of the data.

    Parameters
    ----------
    vectors : ndarray of shape (n_samples, n_features)
        The feature vectors.

    Returns
    -------
    float
        One over the vectors' total variance, or 1 if they are all equal.
    """
    return 1 / (float(vectors.var(axis=0, dtype=np.float64).sum()) or 1)


def kernel_for(vectors: Array, settings: SmeSettings) -> Kernel:
    """Choose the kernel of one state's SVMs.

    Parameters
    ----------
    vectors : ndarray of shape (n_samples, n_features)
        The mapped training windows, whose dot product is already the graph kernel.
    settings : SmeSettings
        Its `gamma` and `form` are used.

    Returns
    -------
    Kernel
        The exponential of the dot product for form="exponential", and otherwise an RBF kernel.
    """
    gamma = settings.gamma * scale_gamma(vectors)
    return Exponential(gamma * Linear()) if settings.form == "exponential" else RBF(gamma)
