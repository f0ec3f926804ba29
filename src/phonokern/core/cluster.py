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
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker
from distributed.comm import get_address_host_port

from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.progress import log

_CONNECT_SECONDS = 5
_LARGE_BYTES = 2**16
_AHEAD = 4  # calls for each thread; bounds the results that wait in the workers' memory
_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}  # a model is meant


class Cluster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._sent: dict[bytes, Future] = {}  # the parcel of each large array of the latest map

    def threads(self) -> list[str]:
        """The address of a worker for each of its threads, with the workers taking turns."""
        counts = self._client.nthreads()
        turns = range(max(counts.values(), default=0))
        return [address for turn in turns for address, count in counts.items() if turn < count]

    def require_shared(self, path: Path) -> None:
        for address, found in self._client.run(os.path.exists, path.absolute()).items():
            if not found:
                cause = "put it on storage that every machine has under the same name"
                raise FileError(path.absolute(), f"the worker {address} cannot see this; {cause}")

    def map(
        self, function: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]
    ) -> Iterator[Any]:
        if not (threads := self.threads()):
            log.warning("the scheduler has no workers; waiting for `dask worker`")
        name, parcels = f"phonokern-{uuid.uuid4().hex}", self._send((function, shared))
        pending: deque[Future] = deque()
        for number, item in enumerate(items):
            # Dask runs a few tasks where their input lies, and spreads only a long series.
            hint = threads[number % len(threads)] if number < 2 * len(threads) else None
            options = {"key": (name, number), "workers": hint, "allow_other_workers": bool(hint)}
            pending.append(self._client.submit(_call, _pickled(item), *parcels, **options))
            if len(pending) > _AHEAD * max(1, len(threads)):
                yield pickle.loads(pending.popleft().result())
            if number % 100 == 99:  # workers come and go
                threads = self.threads()
        while pending:
            yield pickle.loads(pending.popleft().result())

    def _send(self, value: object) -> list[Future]:
        """A parcel with `value`, then earlier ones that already hold some of its arrays."""
        large: list[tuple[bytes, memoryview]] = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if (data := buffer.raw()).nbytes >= _LARGE_BYTES:
                large.append((hashlib.sha256(data).digest(), data))
            return data.nbytes < _LARGE_BYTES

        body, digests = _pickled(value, is_small), [digest for digest, _ in large]
        fresh = {digest: bytearray(data) for digest, data in large if digest not in self._sent}
        # A task's result, unlike scattered data, is made again if the workers that hold it die.
        content, key = pickle.dumps((body, digests, fresh)), f"parcel{uuid.uuid4().hex}"
        parcel = self._client.submit(_Parcel.unpickled, content, key=(key, 0))
        self._sent = {digest: self._sent.get(digest, parcel) for digest in digests}
        return list(dict.fromkeys([parcel, *self._sent.values()]))


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """Failures become our errors only on the way out: the work must not take them for bad input."""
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
        except KilledWorker:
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


def _require_same_version(client: Client) -> None:
    own = version("phonokern")
    for address, found in client.run(version, "phonokern", on_error="return").items():
        if found != own:
            raise PhonokernError(f"the worker {address} lacks phonokern {own}; install it there")


class _Parcel:
    """What the calls of one map share. A worker fetches it once, and opens it once."""

    def __init__(self, body: bytes, digests: list[bytes], arrays: dict[bytes, bytearray]) -> None:
        self._body, self._digests, self._arrays = body, digests, arrays
        self._opened: Any = None

    @classmethod
    def unpickled(cls, content: bytes) -> "_Parcel":
        return cls(*pickle.loads(content))

    def __sizeof__(self) -> int:
        """Dask counts this against a worker's memory."""
        return len(self._body) + sum(map(len, self._arrays.values()))

    def __reduce__(self) -> Any:
        return _Parcel, (self._body, self._digests, self._arrays)

    def opened(self, earlier: Sequence["_Parcel"]) -> Any:
        if self._opened is None:
            arrays = {d: a for parcel in (*earlier, self) for d, a in parcel._arrays.items()}
            self._opened = pickle.loads(self._body, buffers=map(arrays.get, self._digests))
        return self._opened


def _call(item: bytes, parcel: _Parcel, *earlier: _Parcel) -> bytes:
    function, shared = parcel.opened(earlier)
    return _pickled(function(pickle.loads(item), *shared))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):  # a worker has a working folder of its own
            return Path, (str(value.absolute()),)
        return super().reducer_override(value)


def _pickled(value: object, is_small: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    """Dask's own pickling would hand back read-only arrays, which compiled code refuses."""
    file = io.BytesIO()
    _Pickler(file, protocol=5, buffer_callback=is_small).dump(value)
    return file.getvalue()
