"""Kernel machines for speech. Each command of the program is a function of the same name here."""


def _lazy() -> tuple:
    """The names are in __init__.pyi. Even the loader waits, so that the program starts at once."""
    import lazy_loader

    return lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    get, _, names = _lazy()
    globals()[name] = names if name == "__all__" else get(name)
    return globals()[name]


def __dir__() -> list[str]:
    return _lazy()[1]()
