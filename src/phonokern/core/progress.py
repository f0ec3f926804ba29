"""Progress and messages. The library is silent; the command line plugs in a display."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str, int], Iterator[Any]]

log = logging.getLogger("phonokern")
display: ContextVar[Display | None] = ContextVar("display", default=None)


def track(steps: Iterable[T], title: str, total: int) -> Iterator[T]:
    """Iterate under a progress bar, where one is shown.

    Parameters
    ----------
    steps : iterable
        What to iterate over.
    title : str
        The title of the bar.
    total : int
        The number of items in `steps`.

    Returns
    -------
    iterator
        The items of `steps`.
    """
    show = display.get()
    return show(steps, title, total) if show else iter(steps)
