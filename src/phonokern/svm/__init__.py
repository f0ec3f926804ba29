"""Kernels, solvers, multi-class schemes, probabilities and kernel learning; knows no speech."""

import lazy_loader

# Lazy, so that prediction does not load scikit-learn. The names are in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
