"""Kernel machines for speech. Each command of the program is a function of the same name here."""

import lazy_loader

# Lazy, so that `--help` and `phonokern.svm` load only what they use. The names are in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
