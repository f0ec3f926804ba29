"""The kernel of a state's SVMs."""

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.settings import SmeSettings
from phonokern.svm.kernels.algebra import Exponential
from phonokern.svm.kernels.base import RBF, Kernel, Linear


def width_for(vectors: Array) -> float:
    """The gamma of an RBF kernel that suits the vectors' spread."""
    return 1 / (float(vectors.var(axis=0, dtype=np.float64).sum()) or 1)


def kernel_for(vectors: Array, settings: SmeSettings) -> Kernel:
    """The vectors are mapped already, so their dot product is the graph kernel."""
    gamma = settings.gamma * width_for(vectors)
    return Exponential(gamma * Linear()) if settings.form == "exponential" else RBF(gamma)
