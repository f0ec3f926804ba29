"""Runs `parallel_map`'s calls on an existing Dask cluster. Dask does all the scheduling."""

import hashlib
import io
import logging
import os
import pickle
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker
from distributed.comm import get_address_host_port

from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.progress import log

_CONNECT_SECONDS = 5
_MOST_LOSSES = 4  # of the scattered data, with no result in between
_AHEAD = 4  # calls for each thread; bounds the results that wait in the workers' memory
_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}  # items may be large


class Cluster:
    """A connection to a Dask cluster, as `connected` makes it.

    Parameters
    ----------
    client : Client
        The connected client.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._scattered: dict[bytes, Future] = {}  # the latest map's arguments, by digest

    def threads(self) -> list[str]:
        """List the threads of the cluster.

        Returns
        -------
        list of str
            A worker's address for each of its threads, with the workers taking turns.
        """
        counts = self._client.nthreads()
        turns = range(max(counts.values(), default=0))
        return [address for turn in turns for address, count in counts.items() if turn < count]

    def require_shared(self, paths: Sequence[Path]) -> None:
        """Check that every worker can read some files or folders.

        Parameters
        ----------
        paths : sequence of Path
            The files or folders.

        Raises
        ------
        FileError
            If a worker cannot see one of them.
        """
        self._wait_for_a_worker()
        names = [str(path.absolute()) for path in paths]
        for address, unseen in self._client.run(_unreadable, names).items():
            if unseen:
                others = f" or {len(unseen) - 1:,} other file(s)" if unseen[1:] else ""
                cause = "put it on storage that every machine has under the same name"
                raise FileError(unseen[0], f"the worker {address} cannot see this{others}; {cause}")

    def map(
        self, function: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]
    ) -> Iterator[Any]:
        """Run `function(item, *shared)` on the workers, for each item.

        Parameters
        ----------
        function : callable
            The function to call.
        items : sequence of object
            The first argument of each call.
        shared : tuple
            The other arguments. They are scattered, and the next map reuses any that are unchanged.

        Yields
        ------
        object
            The results, in the order of `items`.
        """
        arguments = [_pickled(value) for value in (function, *shared)]
        done = losses = 0
        while done < len(items):
            try:
                for result in self._results(items, done, self._scatter(arguments)):
                    yield result
                    done, losses = done + 1, 0
            except CancelledError:
                # Dask cannot rebuild scattered data whose workers have died. It cancels the
                # calls that need it, so we scatter again and go on from the first missing result.
                if not _still_answers(self._client):
                    raise
                self._scattered, losses = {}, losses + 1
                if losses == _MOST_LOSSES:
                    raise _WorkersKeepDying from None

    def _wait_for_a_worker(self) -> None:
        if not self.threads():
            log.warning("the scheduler has no workers; waiting for `dask worker`")
            self._client.wait_for_workers(1)

    def _scatter(self, arguments: list[bytes]) -> list[Future]:
        """Send the pickled arguments that the cluster does not hold since the last map."""
        self._wait_for_a_worker()
        digests = [hashlib.sha256(argument).digest() for argument in arguments]
        held = {d: future for d, future in self._scattered.items() if future.status == "finished"}
        new = {
            d: _SharedArgument(a) for d, a in zip(digests, arguments, strict=True) if d not in held
        }
        if new:
            try:
                futures = self._client.scatter(list(new.values()), hash=False)
            except OSError as error:  # a worker died as the data was on its way
                raise CancelledError from error
            held.update(zip(new, futures, strict=True))
        self._scattered = {digest: held[digest] for digest in digests}
        return [held[digest] for digest in digests]

    def _results(self, items: Sequence[Any], first: int, arguments: list[Future]) -> Iterator[Any]:
        name, threads = f"phonokern-{uuid.uuid4().hex}", self.threads()
        pending: deque[Future] = deque()
        for number, item in enumerate(islice(items, first, None)):
            # Dask runs a few tasks where their input lies, and spreads only a long series.
            hint = threads[number % len(threads)] if number < 2 * len(threads) else None
            options = {"key": (name, number), "workers": hint, "allow_other_workers": bool(hint)}
            pending.append(self._client.submit(_call, _pickled(item), *arguments, **options))
            if len(pending) > _AHEAD * max(1, len(threads)):
                yield pickle.loads(pending.popleft().result())
            if number % 100 == 99:  # workers come and go
                threads = self.threads()
        while pending:
            yield pickle.loads(pending.popleft().result())


class _WorkersKeepDying(Exception):
    """What Dask's `KilledWorker` means, for calls that we have submitted again ourselves."""


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """Connect to a Dask scheduler for the length of a `with` block.

    Dask's failures become `PhonokernError` only as the block ends, so that the work inside does not
    mistake them for a bad input file.

    Parameters
    ----------
    address : str
        The scheduler's address, such as ``tcp://HOST:8786``.

    Yields
    ------
    Cluster
        The connection.

    Raises
    ------
    PhonokernError
        If the scheduler does not answer or is lost, or a worker has another version of phonokern.
    """
    try:
        get_address_host_port(address)  # a client with a malformed address cannot even be closed
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise PhonokernError(
            f"no Dask scheduler answers at {address}; give the address that `dask scheduler` "
            "prints, such as tcp://HOST:8786"
        ) from None
    again = "repeat the command to resume"
    with client, dask.config.set(_SETTINGS):
        _require_same_version(client)
        try:
            yield Cluster(client)
        except (KilledWorker, _WorkersKeepDying):
            cause = "the same task killed several workers, probably for want of memory"
            raise PhonokernError(f"{cause}; give them more, and {again}") from None
        except Exception as error:
            if not isinstance(error, CancelledError) and _still_answers(client):
                raise
            # Dask would print a traceback as we cut its attempts to reconnect short.
            logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
            raise PhonokernError(f"the scheduler at {address} was lost; {again}") from None


def _still_answers(client: Client) -> bool:
    """A call can fail before the client has noticed that its scheduler is gone."""
    try:
        return client.status == "running" and client.nthreads() is not None
    except Exception:  # Dask raises several kinds, by how far the loss has got
        return False


def _unreadable(paths: list[str]) -> list[str]:
    return [path for path in paths if not os.access(path, os.R_OK)]


def _require_same_version(client: Client) -> None:
    own = version("phonokern")
    for address, found in client.run(version, "phonokern", on_error="return").items():
        if found != own:
            raise PhonokernError(f"the worker {address} lacks phonokern {own}; install it there")


class _SharedArgument:
    """A scattered argument. It travels as `_pickled` made it, and a worker unpickles it once."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self._pickled)

    def __sizeof__(self) -> int:
        """Dask counts this against a worker's memory: the pickle and the value."""
        return 2 * len(self._pickled)

    def __reduce__(self) -> Any:
        return _SharedArgument, (self._pickled,)


def _call(item: bytes, function: _SharedArgument, *shared: _SharedArgument) -> bytes:
    return _pickled(function.value(pickle.loads(item), *(argument.value for argument in shared)))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):  # a worker has a working folder of its own
            return Path, (str(value.absolute()),)
        return super().reducer_override(value)


def _pickled(value: object) -> bytes:
    """Dask's own pickling would hand back read-only arrays, which compiled code refuses."""
    file = io.BytesIO()
    _Pickler(file, protocol=5).dump(value)
    return file.getvalue()
