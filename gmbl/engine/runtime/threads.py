"""Maps over threads of this process, which Ctrl-C can always end.

Each map starts its own threads. That costs a tenth of a millisecond, and leaves no pool to die
in a fork or to be shared by concurrent callers. While they run, BLAS is held to one thread: more
would fight ours, and round differently.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from gmbl.report import reporter

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")
Finished = Generator[tuple[int, Any], None, None]  # (index of a task, result), in any order

_MANY_TERMS = 400
_MANY_ROWS = 500_000


class Abandoned(BaseException):
    """Ends a task whose result nobody waits for any more."""


class _Setting(NamedTuple):
    threads: int | None = None
    abandoned: Callable[[], bool] | None = None  # given inside a task


_ALL_CORES = _Setting()
_setting: ContextVar[_Setting] = ContextVar("threads", default=_ALL_CORES)


@contextmanager
def using_threads(count: int, abandoned: Callable[[], bool] | None = None) -> Iterator[None]:
    token = _setting.set(_Setting(count, abandoned or _setting.get().abandoned))
    try:
        yield
    finally:
        _setting.reset(token)


def thread_count() -> int:
    if count := _setting.get().threads:
        return count
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def inside_task() -> bool:
    return _setting.get().abandoned is not None


def checkpoint() -> None:
    """Call now and then in a long task. Raises once its map has failed or been interrupted."""
    if (abandoned := _setting.get().abandoned) and abandoned():
        raise Abandoned


def short_slices(start: int, stop: int, size: int) -> Iterator[slice]:
    """Cut up work of unknown cost, for a loop body that Ctrl-C cannot interrupt.

    Slices begin at `size` and grow while the body is quick, so results must not depend on them.
    """
    while start < stop:
        checkpoint()
        began = time.perf_counter()
        yield slice(start, min(start + size, stop))
        start += size
        if time.perf_counter() - began < 0.01:
            size *= 8


def thread_map(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    label: str | None = None,
) -> list[Result]:
    """`[function(shared, task) for task in tasks]`, with progress shown under `label`.

    Maps inside a task run on that task's thread.
    """
    tasks = list(tasks)
    threads = min(thread_count(), len(tasks)) if len(tasks) > 1 else 1
    with one_blas_thread():
        if threads > 1:
            return collect(_on_threads(function, shared, tasks, threads), len(tasks), label)
        if label and not inside_task():
            return collect(_one_by_one(function, shared, tasks), len(tasks), label)
        return [result for _, result in _one_by_one(function, shared, tasks)]


def interruptibly(function: Callable[..., Result], *arguments: Any) -> Result:
    """Make a call that may be deaf to Ctrl-C for long, on a thread that can be left behind."""
    return collect(_on_threads(lambda _, task: function(*task), None, [arguments], 1), 1, None)[0]


def with_terms(terms: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, whose time grows with the cube of `terms`."""
    checkpoint()
    return interruptibly(function, *arguments) if terms > _MANY_TERMS else function(*arguments)


def with_rows(rows: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, which sorts so many rows."""
    return interruptibly(function, *arguments) if rows > _MANY_ROWS else function(*arguments)


def collect(finished: Finished, count: int, label: str | None) -> list[Any]:
    """Put results in task order. If interrupted, closing `finished` abandons what is left."""
    results: list[Any] = [None] * count
    with closing(finished), ExitStack() as stack:
        advance = stack.enter_context(reporter().task(label, count)) if label else None
        for index, result in finished:
            results[index] = result
            if advance:
                advance(1)
    return results


def _one_by_one(function: Any, shared: Any, tasks: list[Any]) -> Finished:
    for index, task in enumerate(tasks):
        checkpoint()
        yield index, function(shared, task)


def _on_threads(function: Any, shared: Any, tasks: list[Any], threads: int) -> Finished:
    waiting = iter(range(len(tasks)))
    finished: SimpleQueue[tuple[int, Any] | BaseException] = SimpleQueue()
    abandoned = threading.Event()

    def work() -> None:
        try:
            with using_threads(1, abandoned.is_set):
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
            outcome = _wait_for(finished)
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome
    finally:
        abandoned.set()


def _wait_for(queue: SimpleQueue[Result]) -> Result:
    while True:
        with suppress(Empty):  # an endless wait can sleep through Ctrl-C
            return queue.get(timeout=0.1)


_blas_lock = threading.Lock()
_blas_users = 0
_blas_limits = ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so it lasts until the last concurrent user leaves."""
    global _blas_users
    if os.environ.get("OPENBLAS_NUM_THREADS") == os.environ.get("MKL_NUM_THREADS") == "1":
        yield
        return
    with _blas_lock:
        if _blas_users == 0:
            _blas_limits.enter_context(
                _blas_libraries("scipy.linalg" in sys.modules).limit(limits=1)
            )
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limits.close()


@cache
def _blas_libraries(scipy_is_loaded: bool) -> Any:
    """Looking takes milliseconds, so it is repeated only once scipy has brought its own BLAS."""
    import numpy  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _renew_blas_lock() -> None:
    global _blas_lock
    _blas_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_blas_lock)
