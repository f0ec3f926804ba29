"""Threads for one step of one problem, which write to disjoint parts of shared arrays."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import cache

from phonokern.core.parallel import job_count, stop_if_cancelled

# Work is counted in multiply-adds; a core does about 10**11 in a second.
_WORTH_THREADS = 4e7
_LONGEST_PIECE = 4e9
_is_spread: ContextVar[bool] = ContextVar("is_spread", default=False)


def is_worth_threads(work: float) -> bool:
    return work > _WORTH_THREADS and job_count() > 1 and not _is_spread.get()


def spread(function: Callable[[int, int], None], count: int, work: float) -> None:
    """Cover range(count) with calls of `function(start, stop)`, each brief enough for Ctrl-C."""
    jobs = job_count() if is_worth_threads(work) else 1
    size = -(-count // max(int(work / _LONGEST_PIECE), 1 if jobs == 1 else 4 * jobs))
    starts = list(range(0, count, max(size, 1)))

    def drain() -> None:
        token = _is_spread.set(True)
        try:
            while starts:
                stop_if_cancelled()
                try:
                    start = starts.pop()
                except IndexError:  # another thread took the last one
                    return
                function(start, min(start + size, count))
        finally:
            starts.clear()
            _is_spread.reset(token)

    if jobs == 1:
        drain()
        return
    others = [_helpers(os.getpid()).submit(drain) for _ in range(jobs - 1)]
    try:
        drain()
    finally:
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()


@cache
def _helpers(_process: int) -> ThreadPoolExecutor:
    """Kept, as starting a thread takes longer than many a step. A forked process needs its own."""
    return ThreadPoolExecutor(os.cpu_count())
