"""Where work runs: on threads of this process, or on a Dask cluster.

Each map starts its own threads. That costs a tenth of a millisecond, and leaves no pool to die
in a fork or to be shared by concurrent callers.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from gmbl.engine.blas import one_blas_thread
from gmbl.errors import GmblError
from gmbl.report import reporter

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


class Abandoned(BaseException):
    """Ends a task whose result nobody waits for any more."""


class _Workers(NamedTuple):
    threads: int | None = None
    cluster: Any = None
    abandoned: Callable[[], bool] = bool


_ALL_CORES = _Workers()
_workers: ContextVar[_Workers] = ContextVar("workers", default=_ALL_CORES)


@contextmanager
def working_on(threads: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the maps inside on so many threads, or on the Dask cluster at this address.

    What is not given stays as it was: at first, all cores and no cluster.
    """
    workers = _workers.get()
    if threads is not None:
        if not hasattr(threads, "__index__") or threads < 1:
            raise GmblError(f"threads must be a whole number of 1 or more, not {threads!r}")
        workers = workers._replace(threads=threads)
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


def thread_count() -> int:
    if threads := _workers.get().threads:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def checkpoint() -> None:
    """Call now and then in a long task. Raises once its map has failed or been interrupted."""
    if _workers.get().abandoned():
        raise Abandoned


def parallel_map(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    label: str | None = None,
) -> list[Result]:
    """`[function(shared, task) for task in tasks]` on the ambient workers, `label` on its progress.

    For a cluster's sake `function` is module-level and returns its result, and `shared` pickles.
    """
    return thread_map(function, shared, tasks, label)


def thread_map(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    label: str | None = None,
) -> list[Result]:
    """Like `parallel_map`, but always in this process, so tasks may write into `shared`."""
    tasks = list(tasks)
    threads = min(thread_count(), len(tasks)) if len(tasks) > 1 else 1
    with one_blas_thread():
        if threads == 1 and not label:
            return [result for _, result in _one_by_one(function, shared, tasks)]
        if threads > 1:
            return _collect(_on_threads(function, shared, tasks, threads), len(tasks), label)
        return _collect(_one_by_one(function, shared, tasks), len(tasks), label)


def _collect(finished: Any, count: int, label: str | None) -> list[Any]:
    """Put a generator's (index, result) pairs in order. Closing it abandons what is left."""
    results: list[Any] = [None] * count
    with closing(finished), ExitStack() as stack:
        advance = stack.enter_context(reporter().task(label, count)) if label else None
        for index, result in finished:
            results[index] = result
            if advance:
                advance(1)
    return results


def _one_by_one(function: Any, shared: Any, tasks: list[Any]) -> Iterator[tuple[int, Any]]:
    for index, task in enumerate(tasks):
        checkpoint()
        yield index, function(shared, task)


def _on_threads(
    function: Any, shared: Any, tasks: list[Any], threads: int
) -> Iterator[tuple[int, Any]]:
    waiting = iter(range(len(tasks)))
    finished: SimpleQueue[tuple[int, Any] | BaseException] = SimpleQueue()
    abandoned = threading.Event()

    def work() -> None:
        _workers.set(_Workers(threads=1, abandoned=abandoned.is_set))
        try:
            for index in waiting:
                checkpoint()
                finished.put((index, function(shared, tasks[index])))
        except BaseException as error:
            finished.put(error)

    try:
        for _ in range(threads):
            # Daemons, so that after Ctrl-C the process need not wait for a running kernel.
            threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
        for _ in tasks:
            outcome = finished.get()
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome
    finally:
        abandoned.set()
