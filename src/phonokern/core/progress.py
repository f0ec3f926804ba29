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
    """Yield `steps`, under a progress bar where one is shown."""
    show = display.get()
    return show(steps, title, total) if show else iter(steps)
