"""Reaching a cluster, and sending each worker the data and the user's code just once."""

import pickle
import sys
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from weakref import WeakValueDictionary

import btcore
from btcore.errors import BtcoreError, SettingError, needs_extra
from btcore.modules import is_users

_QUEUED_EACH = 3
_ORIGINALS: WeakValueDictionary[str, Any] = WeakValueDictionary()
_UNPACKING = threading.Lock()

Remote = Callable[[Iterable[tuple[Any, Any]]], Iterator[tuple[Any, Any]]]


class WorkerLostError(BtcoreError):
    """A task ended the worker that ran it, as often as the scheduler allows."""


class _Parcel:
    """A function, unpacked once on each worker so that its classes compile once."""

    def __init__(self, token: str, version: str, packed: bytes) -> None:
        self._sent = token, version, packed
        self._function: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, self._sent

    def call(self, data: Any, task: Any) -> Any:
        token, version, packed = self._sent
        with _UNPACKING:
            if self._function is None:
                if version != (own := btcore.__version__):
                    raise SettingError(
                        f"A worker has btcore {own}, and this is {version}. Install the same."
                    )
                # Unpacking in the caller's own process would overwrite its classes' methods.
                self._function = _ORIGINALS.get(token) or pickle.loads(packed)
        return self._function(data, task)


def _packed(value: Any) -> bytes:
    """Users' modules go by value: workers may lack them, or hold them as they were yesterday."""
    import cloudpickle

    already = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name not in already and is_users(name) and getattr(module, "__name__", None) == name
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        raise SettingError(
            f"This work cannot be sent to a cluster: {error}. Make that object in setup."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._shared: dict[int, tuple[Any, Any]] = {}

    @property
    def threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def _submit(self, name: str, function: Any, *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"btcore-{name}-{uuid.uuid4().hex}"
            return self._client.submit(function, *arguments, key=key)

    def _sent(self, name: str, value: Any, unpack: Callable[..., Any], *arguments: Any) -> Any:
        """As a task's result and not scattered, so that it outlives the workers that hold it."""
        if id(value) not in self._shared:
            self._shared[id(value)] = value, self._submit(name, unpack, *arguments, _packed(value))
        return self._shared[id(value)][1]

    def remote(self, function: Callable[[Any, Any], Any], data: Any) -> Remote:
        """Maps (label, task) pairs to (label, `function(data, task)`), as they finish."""
        from distributed import KilledWorker, as_completed

        _ORIGINALS[token := uuid.uuid4().hex] = function
        shared = self._sent("data", data, pickle.loads)
        parcel = self._sent("code", function, _Parcel, token, btcore.__version__)

        def run(tasks: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
            waiting, most = iter(tasks), _QUEUED_EACH * self.threads
            labels: dict[Any, Any] = {}
            running = as_completed(loop=self._client.loop)
            try:
                while True:
                    for label, task in islice(waiting, most - len(labels)):
                        future = self._submit("work", _Parcel.call, parcel, shared, task)
                        labels[future] = label
                        running.add(future)
                    if not labels:
                        return
                    future = next(running)
                    try:
                        outcome = future.result()
                    except KilledWorker:
                        outcome = WorkerLostError(
                            "Each worker that tried this died. Out of memory?"
                        )
                    yield labels.pop(future), outcome
            finally:
                if labels:
                    self._client.cancel(list(labels))

        return run


@contextmanager
def connected(cluster: Any) -> Iterator[Cluster | None]:
    """A client that is passed in stays open. One that is made here for an address is closed."""
    if cluster is None or isinstance(cluster, Cluster):
        yield cluster
        return
    with needs_extra("dask", "A cluster"):
        from distributed import Client
    if isinstance(cluster, Client):
        yield Cluster(cluster)
        return
    address = getattr(cluster, "scheduler_address", cluster)
    if not isinstance(address, str) or not address:
        raise SettingError(f"cluster={cluster!r}: give a Dask client, or a scheduler's address.")
    try:
        client = Client(cluster, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(
            f"No Dask scheduler answers at {address}: {error}. Check the address."
        ) from None
    with client:
        yield Cluster(client)
