"""Progress bars and messages, all on stderr."""

import io
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from phonokern.core import progress


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # Looked up on each call: a live progress bar swaps sys.stderr to keep itself below.
        click.echo(prefix + record.getMessage(), file=sys.stderr)


class _Bars:
    """Shows the outermost loop only, as a bar on a terminal and as one line in a log."""

    def __init__(self) -> None:
        self.busy, self._logged = False, ""

    def __call__(self, steps: Iterable[Any], title: str, total: int) -> Iterator[Any]:
        if self.busy:
            yield from steps
            return
        self.busy = True
        try:
            yield from self._show(steps, title, total)
        finally:
            self.busy = False

    def _show(self, steps: Iterable[Any], title: str, total: int) -> Iterable[Any]:
        if not sys.stderr.isatty():
            if title != self._logged:
                progress.log.info(title)
            self._logged = title
            return steps
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        return track(steps, escape(f"{title:<32}"), total, console=Console(stderr=True))


@contextmanager
def terminal() -> Iterator[None]:
    """Show the library's progress and messages while a command runs."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot take IPA
        sys.stdout.reconfigure(errors="backslashreplace")
    handler, level = _Messages(), progress.log.level
    progress.log.addHandler(handler)
    progress.log.setLevel(logging.INFO)
    token = progress.display.set(_Bars())
    try:
        yield
    finally:
        progress.display.reset(token)
        progress.log.removeHandler(handler)
        progress.log.setLevel(level)
