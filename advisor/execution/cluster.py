"""Workers on a Dask cluster. A Dask worker only relays each job, to processes like the local ones.

So a crash or a hang is handled alike, each search imports the user's files afresh, and a job can be stopped.
"""

import importlib.metadata
import logging
import multiprocessing
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import cloudpickle
lazy import distributed
lazy from distributed import KilledWorker, Reschedule, get_worker

from advisor.errors import InputError, ServerError
from advisor.execution.processes import Death, DeathError, Processes

_PACKAGE = "rl-advisor"
_ANSWER_SECONDS = 3.0  # at the start
_BEAT_SECONDS, _LEASE_SECONDS = 2.0, 20.0
_PATIENCE_SECONDS = 300.0  # with a cluster that has lost every worker


class Cluster(Executor):
    def __init__(self, address: str) -> None:
        if not find_spec("distributed"):
            raise InputError('--scheduler needs Dask. Install it with: pip install "distributed"')
        warnings.filterwarnings("ignore", "Sending large graph")  # a trial carries its weights
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # we report its errors, once
        self._address, self._search, self._version = address, uuid.uuid4().hex, importlib.metadata.version(_PACKAGE)
        with self._reaching("cannot be reached"):
            distributed.comm.get_address_host_port(address)
            self._client = distributed.Client(address, timeout=_ANSWER_SECONDS, set_as_default=False)
        try:
            self._check()
        except BaseException:
            self._client.close()
            raise
        self._pending, self._deaths = set[Future[Any]](), list[Death]()
        self._failure: Exception | None = None
        self._closing = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def count(self) -> int:
        """Now, as workers come and go."""
        return max(1, sum(self._threads.values()))

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        return self._send(cloudpickle.dumps((function, arguments)), None)

    def submit_to_each(self, function: Callable[..., Any], *arguments: Any) -> list[Future[Any]]:
        parcel = cloudpickle.dumps((function, arguments))
        return [self._send(parcel, [worker]) for worker, threads in self._threads.items() for _ in range(threads)]

    def take_deaths(self) -> list[Death]:
        return [self._deaths.pop(0) for _ in range(len(self._deaths))]

    def shutdown(self, *_: Any, **__: Any) -> None:
        self._closing.set()
        with suppress(Exception):  # if the cluster is gone, its leases run out
            self._client.run(_release, self._search, on_error="ignore", callback_timeout=5)
        self._client.close(timeout=5)

    def _check(self) -> None:
        with self._reaching("has no workers"):
            self._client.wait_for_workers(1, timeout=_ANSWER_SECONDS)
            self._threads: dict[str, int] = self._client.nthreads()
        versions = self._client.run(importlib.metadata.version, _PACKAGE, on_error="return")
        with self._reaching(f"lacks {_PACKAGE}"):
            versions[self._address] = self._client.run_on_scheduler(importlib.metadata.version, _PACKAGE)
        for place, theirs in versions.items():
            _require_version(place, theirs if isinstance(theirs, str) else "no version", self._version)

    @contextmanager
    def _reaching(self, trouble: str) -> Iterator[None]:
        try:
            yield
        except ValueError:
            raise InputError(f"{self._address!r} is not an address such as tcp://head:8786.") from None
        except OSError, ImportError, RuntimeError, AssertionError, KeyError:
            raise ServerError(f"The Dask scheduler at {self._address} {trouble}.") from None

    def _send(self, parcel: bytes, workers: list[str] | None) -> Future[Any]:
        """As bytes, because the scheduler would otherwise compile the kernels of every trial that it passes on."""
        if self._failure:
            raise self._failure
        future: Future[Any] = Future()
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        executor = self._client.get_executor(pure=False, workers=workers, allow_other_workers=bool(workers))
        with self._reaching("was lost"):
            relayed = executor.submit(_relay, self._search, self._version, parcel)
        relayed.add_done_callback(lambda _: self._settle(future, relayed))
        return future

    def _settle(self, future: Future[Any], relayed: Future[bytes]) -> None:

        with suppress(InvalidStateError):
            try:
                future.set_result(pickle.loads(relayed.result()))
            except KilledWorker:
                future.set_exception(DeathError(Death("its Dask worker was lost each time")))
            except BaseException as error:
                future.set_exception(self._lost() if relayed.cancelled() else error)

    def _lost(self, what: str = "was lost") -> ServerError:
        return ServerError(f"The Dask scheduler at {self._address} {what}.")

    def _watch(self) -> None:
        """Renews the leases, hears of workers that died, and fails every job if the cluster is gone."""
        last_staffed = time.monotonic()
        while not (self._failure or self._closing.wait(_BEAT_SECONDS)):
            with suppress(Exception):  # a worker that is dying does not answer
                self._threads = self._client.nthreads()
                answers = self._client.run(_renew, self._search, on_error="ignore", callback_timeout=3 * _BEAT_SECONDS)
                self._deaths += [Death(*death) for deaths in answers.values() for death in deaths]
                last_staffed = time.monotonic() if answers else last_staffed
            if self._client.status == "closed":
                self._failure = self._lost()
            elif time.monotonic() - last_staffed > _PATIENCE_SECONDS:
                self._failure = self._lost(f"has had no workers for {_PATIENCE_SECONDS:g} s")
        for future in list(self._pending) if self._failure else ():
            with suppress(InvalidStateError):
                future.set_exception(self._failure)


def _require_version(place: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        raise ServerError(f"{place} runs {theirs} of {_PACKAGE}, and this machine {ours}. Install the same everywhere.")


# The rest runs in a Dask worker.
@dataclass
class _Lease:
    """The processes of one search. They end when its coordinator falls silent."""

    processes: Processes
    renewed: float = field(default_factory=time.monotonic)


_leases: dict[str, _Lease] = {}
_lock = threading.Lock()


def _relay(search: str, version: str, parcel: bytes) -> bytes:

    with _lock:
        if search not in _leases:
            _require_version(get_worker().address, importlib.metadata.version(_PACKAGE), version)  # it may be new
            multiprocessing.current_process().daemon = False  # a daemon may have no children
            _leases[search] = _Lease(Processes(get_worker().state.nthreads))
            threading.Thread(target=_expire, args=(search,), daemon=True).start()
        lease = _leases[search]
    try:
        return lease.processes.submit(_unpack_and_run, parcel).result()
    except BaseException:
        if _leases.get(search) is lease:
            raise
        raise Reschedule from None  # if the coordinator was only held up, it still wants this


def _unpack_and_run(parcel: bytes) -> bytes:
    function, arguments = pickle.loads(parcel)
    return cloudpickle.dumps(function(*arguments))


def _renew(search: str) -> list[Death]:
    if not (lease := _leases.get(search)):
        return []
    lease.renewed = time.monotonic()
    return lease.processes.take_deaths()


def _release(search: str) -> None:
    if lease := _leases.get(search):
        lease.renewed = -_LEASE_SECONDS


def _expire(search: str) -> None:
    while time.monotonic() - _leases[search].renewed < _LEASE_SECONDS:
        time.sleep(0.2)
    _leases.pop(search).processes.shutdown()
