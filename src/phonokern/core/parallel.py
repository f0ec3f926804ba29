"""One way to spread work, over local threads or an existing Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, TypeVar

from threadpoolctl import ThreadpoolController

from phonokern.core.errors import PhonokernError
from phonokern.core.progress import track

if TYPE_CHECKING:
    from phonokern.core.cluster import Cluster

R = TypeVar("R")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)
_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the enclosed work on `jobs` local cores (default: all), or on a Dask scheduler."""
    if jobs is not None and jobs < 1:
        raise PhonokernError(f"jobs must be at least 1, not {jobs}")
    with _connected(scheduler) if scheduler else nullcontext(_cluster.get()) as cluster:
        jobs_token, cluster_token = _jobs.set(jobs or _jobs.get()), _cluster.set(cluster)
        try:
            with _one_blas_thread():
                yield
        finally:
            _jobs.reset(jobs_token)
            _cluster.reset(cluster_token)


def job_count() -> int:
    """The number of local threads that work may use."""
    return _jobs.get() or _core_count()


def worker_count() -> int:
    """How many of `parallel_map`'s calls run at once."""
    cluster = _cluster.get()
    return max(1, len(cluster.threads())) if cluster else job_count()


def require_shared(path: Path) -> None:
    """Raise FileError if there is a cluster, and one of its workers cannot see `path`."""
    if cluster := _cluster.get():
        cluster.require_shared(path)


def stop_if_cancelled() -> None:
    """For long work on a worker thread, which Ctrl-C does not reach."""
    cancelled = _cancelled.get()
    if cancelled and cancelled.is_set():
        raise CancelledError


def parallel_map(
    function: Callable[..., R], items: Sequence[Any], *shared: Any, title: str | None = None
) -> Iterator[R]:
    """Yield `function(item, *shared)` for each item, in order.

    `function` is a module-level function that changes none of its arguments and spends its time
    outside the GIL. `shared` goes to each worker of a cluster once, and paths arrive absolute.
    """
    cluster = _cluster.get()
    results = (
        cluster.map(_alone, items, (function, *shared))
        if cluster
        else _on_threads(function, items, shared)
    )
    return track(results, title, len(items)) if title else results


def _on_threads(
    function: Callable[..., R], items: Sequence[Any], shared: tuple[Any, ...]
) -> Iterator[R]:
    jobs = min(job_count(), len(items))
    if jobs <= 1:
        with _one_blas_thread():
            yield from (function(item, *shared) for item in items)
        return
    cancelled = Event()
    pool = ThreadPoolExecutor(jobs, initializer=_start_thread, initargs=(cancelled,))
    pending: deque[Future[R]] = deque()
    try:
        with _one_blas_thread():
            for item in items:
                pending.append(pool.submit(function, item, *shared))
                if len(pending) > 4 * jobs:  # bounds the results that wait in memory
                    yield _awaited(pending.popleft())
            while pending:
                yield _awaited(pending.popleft())
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _awaited(future: Future[R]) -> R:
    """Wakes now and then: on Windows, Ctrl-C does not end a wait."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


def _start_thread(cancelled: Event) -> None:
    _jobs.set(1)  # a worker's own parallel calls stay on its thread
    _cancelled.set(cancelled)


def _alone(item: Any, function: Callable[..., R], *shared: Any) -> R:
    """One call on a cluster's worker."""
    _one_blas_thread()  # for good: a thread that restored the number would do so for the others
    with workers(jobs=1):
        return function(item, *shared)


def _connected(address: str) -> AbstractContextManager["Cluster"]:
    try:
        from phonokern.core.cluster import connected
    except ImportError:
        raise PhonokernError("a scheduler needs Dask: pip install 'phonokern[dask]'") from None
    return connected(address)


def _one_blas_thread() -> Any:
    """Threads of our own beat BLAS's, and give the same sums whatever their number."""
    return _blas("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")


@cache
def _blas(_scipy_loaded: bool) -> ThreadpoolController:
    """Slow to make, and sees only the libraries loaded so far; SciPy brings a BLAS of its own."""
    import numpy  # noqa: F401

    return ThreadpoolController()


@cache
def _core_count() -> int:
    from joblib import cpu_count

    return int(cpu_count())
