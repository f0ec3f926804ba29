"""One way to spread work, over local threads or an existing Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from phonokern.core.errors import PhonokernError
from phonokern.core.progress import track

R = TypeVar("R")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)
_CONNECT_SECONDS = 5


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the enclosed work on `jobs` local cores (default: all), or on a Dask scheduler."""
    if jobs is not None and jobs < 1:
        raise PhonokernError(f"jobs must be at least 1, not {jobs}")
    client = _connect(scheduler) if scheduler else None
    jobs_token = _jobs.set(jobs or _jobs.get())
    cluster_token = _cluster.set(client or _cluster.get())
    try:
        with _one_blas_thread():
            yield
    finally:
        _jobs.reset(jobs_token)
        _cluster.reset(cluster_token)
        if client:
            client.close()


def job_count() -> int:
    """The number of local threads that work may use."""
    return _jobs.get() or _core_count()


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
    outside the GIL. `shared` goes to each worker of a cluster once.
    """
    client = _cluster.get()
    results = (
        _on_cluster(client, function, items, shared)
        if client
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
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _start_thread(cancelled: Event) -> None:
    _jobs.set(1)  # a worker's own parallel calls stay on its thread
    _cancelled.set(cancelled)


def _on_cluster(
    client: Any, function: Callable[..., R], items: Sequence[Any], shared: tuple[Any, ...]
) -> Iterator[R]:
    import cloudpickle

    # A task's result, unlike scattered data, is rebuilt if the workers that hold it die.
    common = client.submit(cloudpickle.loads, cloudpickle.dumps(shared), pure=False)
    ahead = 4 * max(1, sum(client.nthreads().values()))
    pending: deque[Any] = deque()
    for item in items:
        pending.append(client.submit(_call_alone, function, item, common, pure=False))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _call_alone(function: Callable[..., R], item: Any, shared: tuple[Any, ...]) -> R:
    with workers(jobs=1):
        return function(item, *shared)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise PhonokernError("a scheduler needs Dask: install phonokern's `dask` extra") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PhonokernError(f"no Dask scheduler answers at {address}: {error}") from None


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
