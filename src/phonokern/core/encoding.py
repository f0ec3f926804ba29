"""The code page in which the caller says that older text files are written."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from phonokern.core.errors import PhonokernError

P = ParamSpec("P")
R = TypeVar("R")

_code_page: ContextVar[str | None] = ContextVar("code_page", default=None)


def code_page() -> str | None:
    """The encoding for files that are not Unicode, or None if the caller named none."""
    return _code_page.get()


@contextmanager
def using_code_page(encoding: str | None) -> Iterator[None]:
    """Read files that are not Unicode in `encoding`, for a `with` block. None changes nothing."""
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        examples = "cp1252, cp1251, mac_roman, shift_jis or gbk"
        raise PhonokernError(
            f"{encoding!r} is not an encoding; name one such as {examples}"
        ) from None
    token = _code_page.set(encoding or code_page())
    try:
        yield
    finally:
        _code_page.reset(token)


def takes_encoding(function: Callable[P, R]) -> Callable[P, R]:
    """Apply the keyword `encoding` of `function` to every text file that a call of it reads."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with using_code_page(str(kwargs.get("encoding") or "")):
            return function(*args, **kwargs)

    return call
