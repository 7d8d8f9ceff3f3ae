"""Maps on a Dask cluster, with its failures turned into clear errors.

Tasks go out in chunks. What they share is taken apart, so that its large parts travel to a worker
only once. Each large array is a *parcel* of its own. So is each object whose class sets
`stays_on_workers`, which keeps what it has derived (a tree, say) from one map to the next. The
rest is a pickle that refers to them. Parcels are named after their content, so a changed array is
never mistaken for the one that was sent before.

Workers keep parcels in this module and not as Dask futures, because Dask thins out the copies of
a future whenever its workers pause, and loses it with the last worker that holds it.
"""

import hashlib
import io
import logging
import pickle
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import dask.config
import numpy as np
from distributed import Client, KilledWorker, get_worker
from distributed import __version__ as dask_version
from distributed.comm import resolve_address

import gmbl
from gmbl.engine.runtime.threads import Abandoned, Finished, thread_map, using_threads
from gmbl.errors import GmblError

Parcels = dict[str, np.ndarray | bytes]

_LARGE_BYTES = 1 << 14
CONNECT_SECONDS = 3
WORKER_SECONDS = 20  # for a worker to start, or to be restarted
_CHUNKS_A_THREAD = 16  # enough to even out the load; each costs the scheduler a millisecond
_ATTEMPTS = 10
_WORKERS_DIE = (
    "workers died again and again on the same work, most likely for lack of memory; "
    "give them a higher --memory-limit, and see their logs"
)
_SAME_DASK = "install the same version of dask and distributed on every machine"
_INSTALL = "install this same gmbl on the scheduler and on every worker, and restart them"


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._sent: set[str] = set()
        self._other_dasks: list[str] = []
        with ExitStack() as stack:
            stack.enter_context(_without_dask_logs())
            self._client = _connect(address)
            stack.callback(self._client.close)
            with self._clear_errors():
                self._other_dasks = _other_dasks(self._client.get_versions())
                self._check_scheduler()
                self._deliver({})
            self._to_close = stack.pop_all()

    def close(self) -> None:
        if self._sent and self._client.status == "running":
            with suppress(OSError):
                self._client.run(forget, self._sent, on_error="ignore", callback_timeout=0.5)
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
                raise self._failure(_WORKERS_DIE)
            chunk = pickle.dumps(tasks[start : start + size], protocol=5)
            arguments = job, list(parcels), chunk, release()
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                future = self._client.submit(run_chunk, *arguments, pure=False)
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
            _check_release("the scheduler", self._client.run_on_scheduler(release))
        except (ImportError, AttributeError) as error:
            raise _not_installed("the scheduler", error) from error

    def _deliver(self, parcels: Parcels) -> None:
        """Check each worker, and send it the parcels that it lacks."""
        lacking = {}
        for worker, answer in self._on_workers(prepare, list(parcels)).items():
            _check_release(f"the worker at {worker}", answer[0])
            lacking[worker] = answer[1]
        self._sent.update(parcels)
        for name, parcel in parcels.items():
            if workers := [worker for worker, names in lacking.items() if name in names]:
                self._on_workers(receive, name, parcel, workers=workers)

    def _on_workers(self, function: Any, *arguments: Any, **options: Any) -> dict[str, Any]:
        """The answers of the workers that are still alive."""
        answers = self._client.run(function, *arguments, on_error="return", **options)
        alive = {at: answer for at, answer in answers.items() if not isinstance(answer, OSError)}
        for worker, answer in alive.items():
            if isinstance(answer, Exception):
                if function is prepare:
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
                raise self._failure(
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
            raise self._failure(_WORKERS_DIE) from error
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise self._failure(
                f"the connection to the cluster at {self._address} was lost"
            ) from error

    def _failure(self, text: str) -> GmblError:
        """Different versions of Dask often work together, so only a failure brings them up."""
        if self._other_dasks:
            versions = " and ".join(self._other_dasks)
            return GmblError(
                f"the cluster at {self._address} failed, most likely because Dask is version "
                f"{dask_version} here, but {versions}; {_SAME_DASK}"
            )
        return GmblError(text)


class _Client(Client):
    def __del__(self) -> None:
        """`Cluster` closes it. Dask's own attempt waits for seconds if connecting has failed."""


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """They are tracebacks of the failures that we report ourselves."""
    with ExitStack() as stack:
        for name in ("distributed.client", "distributed.batched"):
            logger, silence = logging.getLogger(name), lambda record: False
            logger.addFilter(silence)
            stack.callback(logger.removeFilter, silence)
        yield


def _connect(address: str) -> Any:
    example = "such as tcp://10.0.0.5:8786"
    if not isinstance(address, str) or not address.strip():
        raise GmblError(f"a scheduler is given by its address, {example}, not {address!r}")
    is_plain = False  # a well-formed address that needs no set-up, as TLS does
    try:
        is_plain = resolve_address(address).startswith("tcp://")
        return _Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="gmbl")
    except OSError as error:
        raise GmblError(
            f"no Dask scheduler answers at {address}; check the address, or start one there "
            "(see gmbl help cluster)"
        ) from error
    except Exception as error:
        if is_plain:
            raise GmblError(
                f"the scheduler at {address} does not understand this machine's Dask, version "
                f"{dask_version} ({error}); {_SAME_DASK}"
            ) from error
        raise GmblError(
            f"cannot use {address} as a scheduler address, {example}: {error}"
        ) from error


def _other_dasks(versions: dict[str, Any]) -> list[str]:
    """Such as "2025.1.0 on a worker", from the answer of `Client.get_versions`."""
    places = [("the scheduler", versions["scheduler"])]
    places += [("a worker", each) for each in versions["workers"].values()]
    found = {(each["packages"].get("distributed"), place) for place, each in places}
    ours = versions["client"]["packages"]["distributed"]
    return sorted(f"{version} on {place}" for version, place in found if version != ours)


def _check_release(who: str, theirs: str) -> None:
    if theirs != release():
        raise GmblError(f"{who} has gmbl {theirs}, but this is {release()}; {_INSTALL}")


def _not_installed(who: str, error: Exception) -> GmblError:
    return GmblError(f"{who} cannot load gmbl ({error}); {_INSTALL}")


def pack(value: Any, parcels: Parcels) -> bytes:
    """Pickle the value, adding its parts to `parcels`, each after the parts that it refers to."""

    class Packer(pickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            if part is value:
                return None
            if (
                type(part) is np.ndarray
                and part.nbytes >= _LARGE_BYTES
                and part.dtype.kind in "biuf"
            ):
                label = f"{part.dtype} {part.shape} {part.strides}".encode()
                return _add(parcels, part, label, part.ravel(order="K").data)
            if getattr(type(part), "stays_on_workers", False):
                content = pack(part, parcels)
                return _add(parcels, content, b"object", content)
            return None

    stream = io.BytesIO()
    Packer(stream, protocol=5).dump(value)
    return stream.getvalue()


def unpack(content: np.ndarray | bytes, part_named: Callable[[str], Any]) -> Any:
    if isinstance(content, np.ndarray):
        # Anything else would be another type to numba, and compile again.
        return np.require(content, requirements=["ALIGNED", "WRITEABLE"])

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return part_named(name)

    return Unpacker(io.BytesIO(content)).load()


def _add(parcels: Parcels, parcel: np.ndarray | bytes, label: bytes, content: Any) -> str:
    digest = hashlib.sha256(label)
    digest.update(content)
    name = digest.hexdigest()
    parcels[name] = parcel
    return name


# What follows runs on the workers.

_SPARE_PARTS = 16  # kept for later maps, beside those of the current one

_parts: OrderedDict[str, Any] = OrderedDict()  # least recently used first
_lock = threading.Lock()


@cache
def release() -> str:
    """The version, with a digest of the sources, since clones of one version can differ."""
    digest = hashlib.sha256()
    for path in sorted(Path(gmbl.__file__).parent.rglob("*.py"), key=Path.as_posix):
        if path.with_name("__init__.py").exists():  # a wheel also holds the examples' scripts
            digest.update(path.read_text(encoding="utf-8").encode())
    return f"{gmbl.__version__} (sources {digest.hexdigest()[:8]})"


def prepare(names: list[str]) -> tuple[str, list[str]]:
    """Make room for a map's parcels. Returns this worker's release, and the names it lacks."""
    with _lock:
        for name in _parts.keys() & names:
            _parts.move_to_end(name)
        lacking = [name for name in names if name not in _parts]
        while len(_parts) + len(lacking) > len(names) + _SPARE_PARTS:
            _parts.popitem(last=False)
    return release(), lacking


def receive(name: str, parcel: Any) -> None:
    with _lock, suppress(KeyError):  # another client has just cleared a part; ours will resend
        _parts[name] = unpack(parcel, _parts.__getitem__)


def forget(names: set[str]) -> None:
    with _lock:
        for name in names:
            _parts.pop(name, None)


def run_chunk(job: bytes, names: list[str], tasks: bytes, our_release: str) -> list[Any] | None:
    """The results of the tasks, or None if this worker has not been prepared for them."""
    with _lock:
        if release() != our_release or not all(name in _parts for name in names):
            return None
        function, shared = unpack(job, _parts.__getitem__)
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    with suppress(Abandoned), using_threads(1, abandoned=lambda: state.state == "cancelled"):
        return thread_map(function, shared, pickle.loads(tasks))
    return None
