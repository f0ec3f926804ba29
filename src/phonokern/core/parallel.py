"""Parallel work, on one pool of local threads or on an existing Dask cluster.

`parallel_map` runs independent calls and yields their results. `spread` splits one array
operation among the local threads, and is cheap enough for work of a millisecond.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import Context, ContextVar
from functools import cache, lru_cache
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, TypeVar

from threadpoolctl import ThreadpoolController

from phonokern.core.errors import PhonokernError
from phonokern.core.progress import track

if TYPE_CHECKING:
    from phonokern.core.cluster import Cluster

R = TypeVar("R")

# Work is counted in multiply-adds; a core does about 10**11 in a second.
_WORTH_THREADS = 4e7
_LONGEST_PIECE = 4e9

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)
# Set only on the threads of the pool.
_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Choose where the work inside a `with` block runs, and limit BLAS to one thread.

    Parameters
    ----------
    jobs : int, optional
        The number of local threads; by default that of an enclosing block, or else all cores.
    scheduler : str, optional
        The address of a Dask scheduler to run the calls of `parallel_map`.

    Raises
    ------
    PhonokernError
        If `jobs` is below 1, or the cluster cannot be used.
    """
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
    """Count the local threads that work may use.

    Returns
    -------
    int
        The number that `workers` set, or that of the cores; 1 inside a parallel call.
    """
    return _jobs.get() or _core_count()


def worker_count() -> int:
    """Count the calls of `parallel_map` that run at once.

    Returns
    -------
    int
        The threads of the cluster if there is one, or else `job_count()`.
    """
    cluster = _cluster.get()
    return max(1, len(cluster.threads())) if cluster else job_count()


def require_shared(*paths: Path) -> None:
    """Check that all workers of the cluster, if there is one, can read some paths.

    Parameters
    ----------
    *paths : Path
        Files or folders.

    Raises
    ------
    FileError
        If a worker cannot see one of them.
    """
    if cluster := _cluster.get():
        cluster.require_shared(paths)


def stop_if_cancelled() -> None:
    """End a long call on a thread of the pool, which Ctrl-C does not reach.

    Raises
    ------
    CancelledError
        If the `parallel_map` that made the call has been interrupted or has failed.
    """
    cancelled = _cancelled.get()
    if cancelled and cancelled.is_set():
        raise CancelledError


def parallel_map(
    function: Callable[..., R], items: Sequence[Any], *shared: Any, title: str | None = None
) -> Iterator[R]:
    """Call `function(item, *shared)` for each item, on local threads or on the cluster.

    Parameters
    ----------
    function : callable
        A module-level function that changes none of its arguments and spends its time outside the
        GIL.
    items : sequence of object
        The first argument of each call.
    *shared : object
        The other arguments. They go to each worker of a cluster once, and paths arrive absolute.
    title : str, optional
        The title of a progress bar; by default there is none.

    Returns
    -------
    iterator
        The results, in the order of `items`. Only a few calls run ahead of the reader.
    """
    cluster = _cluster.get()
    results = (
        cluster.map(_on_worker, items, (function, *shared))
        if cluster
        else _on_threads(function, items, shared)
    )
    return track(results, title, len(items)) if title else results


def is_worth_threads(work: float) -> bool:
    """Tell whether `spread` would use several threads.

    Parameters
    ----------
    work : float
        The cost of the whole operation, in multiply-adds.

    Returns
    -------
    bool
        True if there are threads to use, and the work outweighs the cost of waking them.
    """
    return work > _WORTH_THREADS and job_count() > 1


def spread(function: Callable[[int, int], None], count: int, work: float) -> None:
    """Split one operation into pieces, run them on local threads, and wait for them.

    Each piece is brief, so that Ctrl-C is noticed soon.

    Parameters
    ----------
    function : callable
        Called as ``function(start, stop)``. The pieces must write to disjoint parts of any shared
        array. Their sizes vary with the number of threads, so the result must not depend on them.
    count : int
        The pieces cover ``range(count)`` once.
    work : float
        The cost of the whole operation, in multiply-adds.
    """
    jobs = job_count() if is_worth_threads(work) else 1
    size = -(-count // max(int(work / _LONGEST_PIECE), 1 if jobs == 1 else 4 * jobs))
    starts = list(range(0, count, max(size, 1)))

    def run_pieces() -> None:
        token = _jobs.set(1)
        try:
            while starts:
                stop_if_cancelled()
                try:
                    start = starts.pop()
                except IndexError:  # another thread took the last one
                    return
                function(start, min(start + size, count))
        finally:
            starts.clear()  # after an error, the other threads stop too
            _jobs.reset(token)

    if jobs == 1:
        run_pieces()
        return
    pool, cancelled = _pool(os.getpid(), jobs), _cancelled.get() or Event()
    others = [_submit(pool, cancelled, run_pieces) for _ in range(jobs - 1)]
    try:
        run_pieces()  # the caller works too, so a busy pool delays nothing
    finally:
        started = _cancel_or_finish(others)
    for other in started:
        other.result()


def _on_threads(
    function: Callable[..., R], items: Sequence[Any], shared: tuple[Any, ...]
) -> Iterator[R]:
    jobs = job_count()
    # A thread of the pool must not wait for the pool: all of them might be doing so.
    if min(jobs, len(items)) <= 1 or _cancelled.get():
        with _one_blas_thread():
            yield from (function(item, *shared) for item in items)
        return
    pool, cancelled = _pool(os.getpid(), jobs), Event()
    pending: deque[Future[R]] = deque()
    with _one_blas_thread():
        try:
            for item in items:
                pending.append(_submit(pool, cancelled, function, item, *shared))
                if len(pending) > 4 * jobs:  # bounds the results that wait in memory
                    yield _first_result(pending)
            while pending:
                yield _first_result(pending)
        finally:
            cancelled.set()
            _cancel_or_finish(pending)


@lru_cache(maxsize=1)
def _pool(_process_id: int, jobs: int) -> ThreadPoolExecutor:
    """Kept, as starting threads is slow. A fork has no threads, so it needs a pool of its own."""
    return ThreadPoolExecutor(jobs, thread_name_prefix="phonokern")


def _submit(
    pool: ThreadPoolExecutor, cancelled: Event, function: Callable[..., R], *arguments: Any
) -> Future[R]:
    def call() -> R:
        _jobs.set(1)  # the call's own parallel work stays on its thread
        _cancelled.set(cancelled)
        return function(*arguments)

    return pool.submit(Context().run, call)  # a new context, as the thread outlives the call


def _cancel_or_finish(futures: Iterable[Future[R]]) -> list[Future[R]]:
    """Cancel the calls that have not started. Wait for the others, and return them."""
    started = [future for future in futures if not future.cancel()]
    wait(started)
    return started


def _first_result(pending: deque[Future[R]]) -> R:
    while not pending[0].done():
        wait([pending[0]], timeout=0.2)  # on Windows, Ctrl-C does not interrupt a wait
    return pending.popleft().result()


def _on_worker(item: Any, function: Callable[..., R], *shared: Any) -> R:
    """One call on a cluster's worker."""
    _one_blas_thread()  # never restored, as the limit is shared by all threads of the process
    with workers(jobs=1):
        return function(item, *shared)


def _connected(address: str) -> AbstractContextManager["Cluster"]:
    try:
        from phonokern.core.cluster import connected
    except ImportError:
        raise PhonokernError("a scheduler needs Dask: pip install 'phonokern[dask]'") from None
    return connected(address)


def _one_blas_thread() -> Any:
    """Limit BLAS to one thread: ours are faster, and their number does not change the sums."""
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
