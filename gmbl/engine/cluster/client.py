"""Sends maps to a Dask cluster in chunks, and turns its failures into clear errors."""

import logging
import pickle
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

import dask.config
from distributed import Client, KilledWorker

from gmbl.engine.cluster import remote
from gmbl.engine.cluster.parcels import Parcels, pack
from gmbl.engine.threads import Finished
from gmbl.errors import GmblError

CONNECT_SECONDS = 3
WORKER_SECONDS = 20  # for a worker to start, or to be restarted
_CHUNKS_A_THREAD = 16  # enough to even out the load; each costs the scheduler a millisecond
_ATTEMPTS = 10
_WORKERS_DIE = (
    "workers died again and again on the same work, most likely for lack of memory; "
    "give them a higher --memory-limit, and see their logs"
)
_INSTALL = "install this same gmbl on the scheduler and on every worker, and restart them"


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._sent: set[str] = set()
        with ExitStack() as stack:
            stack.enter_context(_without_dask_logs())
            self._client = _connect(address)
            stack.callback(self._client.close)
            with self._clear_errors():
                self._check_scheduler()
                self._deliver({})
            self._to_close = stack.pop_all()

    def close(self) -> None:
        if self._sent and self._client.status == "running":
            with suppress(OSError):
                self._client.run(remote.forget, self._sent, on_error="ignore", callback_timeout=0.5)
        self._to_close.close()

    def run(self, function: Any, shared: Any, tasks: list[Any]) -> Finished:
        parcels: Parcels = {}
        job = pack((function, shared), parcels)
        running: dict[Any, int] = {}
        attempts: Counter[int] = Counter()
        done: SimpleQueue[Any] = SimpleQueue()

        def submit(start: int) -> None:
            attempts[start] += 1
            if attempts[start] > _ATTEMPTS:
                raise GmblError(_WORKERS_DIE)
            chunk = pickle.dumps(tasks[start : start + size], protocol=5)
            arguments = job, list(parcels), chunk, remote.release()
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                future = self._client.submit(remote.run_chunk, *arguments, pure=False)
            running[future] = start
            future.add_done_callback(done.put)

        with self._clear_errors():
            size = 1 + len(tasks) // (_CHUNKS_A_THREAD * self._wait_for_threads())
            self._deliver(parcels)
            try:
                for start in range(0, len(tasks), size):
                    submit(start)
                while running:
                    future = self._next(done)
                    results, start = future.result(), running.pop(future)
                    if results is None:  # it ran on a worker that has only just joined
                        self._deliver(parcels)
                        submit(start)
                    else:
                        yield from enumerate(results, start)
            finally:
                for future in running:
                    future.release()

    def _check_scheduler(self) -> None:
        try:
            _check_release("the scheduler", self._client.run_on_scheduler(remote.release))
        except (ImportError, AttributeError) as error:
            raise _not_installed("the scheduler", error) from error

    def _deliver(self, parcels: Parcels) -> None:
        """Check each worker, and send it the parcels that it lacks."""
        lacking = {}
        for worker, answer in self._on_workers(remote.prepare, list(parcels)).items():
            _check_release(f"the worker at {worker}", answer[0])
            lacking[worker] = answer[1]
        self._sent.update(parcels)
        for name, parcel in parcels.items():
            if workers := [worker for worker, names in lacking.items() if name in names]:
                self._on_workers(remote.receive, name, parcel, workers=workers)

    def _on_workers(self, function: Any, *arguments: Any, **options: Any) -> dict[str, Any]:
        """The answers of the workers that are still alive."""
        answers = self._client.run(function, *arguments, on_error="return", **options)
        alive = {at: answer for at, answer in answers.items() if not isinstance(answer, OSError)}
        for worker, answer in alive.items():
            if isinstance(answer, Exception):
                if function is remote.prepare:
                    raise _not_installed(f"the worker at {worker}", answer)
                raise GmblError(f"the worker at {worker} cannot take the data: {answer}")
        return alive

    def _next(self, done: SimpleQueue[Any]) -> Any:
        while True:
            with suppress(Empty):
                return done.get(timeout=0.5)
            self._wait_for_threads()

    def _wait_for_threads(self) -> int:
        deadline = time.monotonic() + WORKER_SECONDS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise GmblError(
                    f"the cluster at {self._address} has had no workers for {WORKER_SECONDS} "
                    f"seconds; start one with: dask worker {self._address}"
                )
            time.sleep(0.1)
        return threads

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise GmblError(_WORKERS_DIE) from error
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise GmblError(f"the connection to the cluster at {self._address} was lost") from error


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """They are tracebacks of the failures that we report ourselves."""
    logger, silence = logging.getLogger("distributed.client"), lambda record: False
    logger.addFilter(silence)
    try:
        yield
    finally:
        logger.removeFilter(silence)


def _connect(address: str) -> Any:
    example = "such as tcp://10.0.0.5:8786"
    if not isinstance(address, str) or not address.strip():
        raise GmblError(f"a scheduler is given by its address, {example}, not {address!r}")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="gmbl")
    except OSError as error:
        raise GmblError(
            f"no Dask scheduler answers at {address}; check the address, or start one there "
            "(see gmbl help cluster)"
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise GmblError(
            f"cannot use {address} as a scheduler address, {example}: {error}"
        ) from error


def _check_release(who: str, theirs: str) -> None:
    if theirs != remote.release():
        raise GmblError(f"{who} has gmbl {theirs}, but this is {remote.release()}; {_INSTALL}")


def _not_installed(who: str, error: Exception) -> GmblError:
    return GmblError(f"{who} cannot load gmbl ({error}); {_INSTALL}")
