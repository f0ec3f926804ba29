"""Ctrl-C ends the program soon and without a traceback, wherever it arrives.

A plain KeyboardInterrupt does not do that. Extension modules turn it into an ImportError or a
SystemError, callbacks from compiled code print it and carry on, and a long compiled call delays it.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_GRACE_SECONDS = 2.0  # for tidying up; files are written whole, so it is safe to stop anywhere
_SHOW_CURSOR = b"\x1b[?25h"  # a progress bar hides it


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """Take over Ctrl-C for the rest of the process. After it, any error is a KeyboardInterrupt."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        sys.excepthook = sys.unraisablehook = threading.excepthook = _ignore
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, interrupt)
        reader, writer = socket.socketpair()
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.detach())
        threading.Thread(target=_watch, args=(reader,), daemon=True).start()
    try:
        yield
    except Exception:
        if interrupted:
            raise KeyboardInterrupt from None
        raise


def _ignore(*_: object) -> None:
    pass


def _watch(signals: socket.socket) -> None:
    """Python writes each signal's number here at once, even while compiled code runs."""
    if bytes([signal.SIGINT]) not in iter(lambda: signals.recv(1), b""):
        return
    time.sleep(_GRACE_SECONDS)
    with suppress(OSError):
        os.write(2, (_SHOW_CURSOR if os.isatty(2) else b"") + b"\nAborted!\n")
    os._exit(1)
